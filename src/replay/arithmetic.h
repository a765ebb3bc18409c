#pragma once

#include <optional>

#include "device/device_model.h"
#include "exact/evaluate.h"
#include "replay/permission.h"
#include "replay/precision.h"
#include "replay/weight_grid.h"

namespace whydiff {

/// A device's arithmetic, as it applies to one step.
struct Arithmetic {
  DeviceModel device;
  /// Whether a tensor that the model declares wider than the storage stays so.
  bool keeps_wide_types = false;
  /// Whether a quantized result may be one step off, as from an integer kernel that replaces several nodes.
  bool requantizes = false;
  /// Whether a kernel rounds each operation of its formula to the storage, and not just the result.
  bool rounds_inside_formulas = false;
  /// The narrowest type that the values pass through. It limits their digits, but not their range.
  DType least_precise = DType::f64;
  /// That of the result, on a device that stores integers.
  std::optional<Grid> grid;
  /// For weights that a converter narrowed.
  WeightGrid weight_grid;
  /// Recorded tensors inside the step: the device made them only for the record, and went on without them.
  NameSet fused;
  Narrowing narrowing;

  bool stores_integers() const { return device.storage == Number::i8; }
  /// A tensor that the model declares narrower than the device's storage is stored in that type.
  DType storage_of(DType declared) const;
  double roundoff_of(DType declared) const;
  double accumulator_roundoff() const;
  /// A weight or an activation as a node reads it, with the digits that the device keeps but an unlimited range.
  /// `nudge` is as for on_grid.
  exact::Value as_read(const Truth& truth, const Node& node, std::size_t position, const exact::Value& value,
                       double nudge = 0) const;
};

/// The least roundoff assumed of arithmetic: four times f32's, as kernels approximate and reorder at that level.
constexpr double kLeastRoundoff = 0x1p-22;

/// With each optional field that `changes` has set.
DeviceModel overlaid(DeviceModel device, const DeviceModel& changes);
double roundoff_of(std::optional<Number> number);
bool is_weight(const Truth& truth, const std::string& tensor);
/// Whether this input is a factor that the model has not quantized itself.
bool is_float_factor(const Truth& truth, const Node& node, std::size_t position);
/// Whether the node only prepares a shape or a setting, which compilers do ahead of the device.
bool is_folded(const Truth& truth, const Node& node);

}  // namespace whydiff
