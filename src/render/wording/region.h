#pragma once

#include <string>

#include "findings/finding.h"
#include "findings/location.h"
#include "render/wording/wording.h"

// Words for some of a tensor's values.

namespace whydiff {

/// "4 of 65,536 values".
std::string share_text(const Location& location);
/// To follow a count: ", all in channel 1, rows 8 and 11". Empty if the values are scattered.
std::string where_text(const Location& location);
/// Adds `count` and `where`.
void add_location(const Location& location, Evidence& evidence);

/// With enough digits to show how it differs from 1.
std::string factor_text(double factor);

/// What to do about values of `subject` that overflow or underflow the type.
std::string range_advice(Cause cause, DType type, const std::string& subject);

}  // namespace whydiff
