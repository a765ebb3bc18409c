#pragma once

#include "runtime/remote/connection.h"

namespace whydiff {

/// Starts a relay through the SPEC's `via=`, and reads its greeting. Throws a LinkError that says what to do if the
/// device is out of reach, or its worker is missing or of another release.
std::unique_ptr<Connection> dial(const Spec& spec, double timeout);

/// "`ssh pi@board` ended with status 255. It printed: ..."
std::string account_of(const Spec& spec, const Connection::Broken& broken, const Names& printed);

}  // namespace whydiff
