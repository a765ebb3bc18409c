#pragma once

#include "device/device_model.h"
#include "exact/evaluate.h"
#include "ir/edges.h"

namespace whydiff {

/// The tensors that depend on the values of the inputs, not just on their shapes.
NameSet data_tensors(const Graph& graph);

/// The float tensors that only decide shapes and settings. Compilers fold them, so no device stores them.
NameSet folded_tensors(const Graph& graph);

/// The type in which a device of this `precision` stores a float tensor. See mixes_types for `is_mixed`.
DType emulated_type(DType declared, DType precision, bool is_mixed);

/// A quantized model has its own grids, and an integer device adds none to them.
DeviceModel running(const Model& model, DeviceModel device);

/// How the device holds constants. Only the factors of products get an integer grid of their own.
Number constants_type(const DeviceModel& device);

struct SimulationOptions {
  /// Whether the model has chosen its f32 tensors, even if mixes_types cannot tell.
  bool is_mixed = false;
  /// Told of a constant that was too large, with its largest size, each time that it is clamped.
  std::function<void(const std::string& tensor, double peak)> on_clamped;
};

/// Hooks that make exact this device. Each operator multiplies and sums as the device does, computes the rest exactly,
/// and stores its result. Folded nodes, and those that a mixed model keeps in f32, store and sum in their own types.
/// The hooks and their copies serve one node at a time.
exact::Hooks simulating(const DeviceModel& device, const Model& model, const SimulationOptions& options = {});

}  // namespace whydiff
