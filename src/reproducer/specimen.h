#pragma once

#include "causes/replayed_side.h"
#include "ir/revision.h"

namespace whydiff {

/// How a fault shows.
enum class Symptom : std::uint8_t {
  /// An operator, or a fused group, is further off than rounding allows.
  wrong_operator,
  /// Legal errors make a tensor miss the requirement.
  missed_requirement,
  dead_worker,
};

/// A finding, and the run in which it was made.
struct Scene {
  Scene(const Truth& its_truth, const Side& its_side, const Options& given, const Finding& found);

  const Truth& truth;
  const Side& side;
  const Options& options;
  const Finding& finding;
  Symptom symptom;
  /// The node that every reproducer must have, if the finding has one.
  std::optional<std::size_t> culprit;
  /// The tensors in which the fault showed.
  NameSet spoiled;
  /// Whether the side is run again. If not, its recorded tensors stand for it.
  bool is_live;
};

/// Some of a model's nodes, with values for what they read.
struct Specimen {
  NodeList nodes;
  TensorMap inputs;
  TensorMap constants;
  Names outputs;
  /// Whether the inputs are declared with dynamic axes, as the model's are. Those get other kernels.
  bool is_dynamic = false;

  /// The outputs are declared as `expected` has them.
  Revision revision(const Model& model, const TensorMap& expected = {}) const;
};

/// Nothing if a tensor that the nodes read is not at hand.
std::optional<Specimen> cut_out(const Scene& scene, NodeList nodes, bool is_dynamic);

/// The same in f32, with a Cast to the storage and back wherever the device would store a value.
Revision with_emulated_storage(const Revision& revision, const Truth& truth, const DeviceModel& device);
/// Whether the side is emulated, and casts alone can make ONNX Runtime behave as its device.
bool is_emulated_by_casts(const Scene& scene);

}  // namespace whydiff
