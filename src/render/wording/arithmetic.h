#pragma once

#include <string>

#include "runtime/identity.h"

namespace whydiff {

/// At least its storage, if that is known.
std::optional<DeviceModel> arithmetic_of(const Identity& side);
/// "stores f16, sums in f32, and flushes tiny values to zero".
std::string arithmetic_text(const DeviceModel& device);

}  // namespace whydiff
