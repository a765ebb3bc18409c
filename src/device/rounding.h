#pragma once

#include <span>

#include "device/device_model.h"
#include "exact/evaluate.h"

namespace whydiff {

/// Rounds to a float format, with the device's rounding, subnormals and overflow. i8 rounds to one symmetric grid that
/// just holds the values.
void round_values(std::span<double> values, Number number, const DeviceModel& device);
/// The same for a tensor of any type. The result is f64.
Tensor rounded_by(const Tensor& tensor, Number number, const DeviceModel& device);

/// With finite values moved into the format's range. The result is f64.
Tensor clamped_to(const Tensor& tensor, const FloatFormat& format);

/// The device's operands and accumulator. A `phase` from 1 to 2 shifts the values that running sums can take, which
/// gives the errors of a like device that happens to round otherwise.
exact::Sums sums_of(const DeviceModel& device, double phase = 1);

}  // namespace whydiff
