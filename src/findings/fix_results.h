#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/statistics.h"
#include "core/text.h"
#include "device/device_model.h"

namespace whydiff {

/// How far one output of a converted model is from the truth.
struct OutputError {
  std::string tensor;
  /// Whether it is one of the tensors that an output is joined from.
  bool is_piece = false;
  /// Empty if there is only one.
  std::string sample;
  /// Nothing if it is missing, or of another shape.
  std::optional<Metrics> metrics;
};

/// The first four are chosen. The others are left as they were.
enum class KeptFor : std::uint8_t { overflow, underflow, rounding, headroom, shape, unsupported };

/// What about a node keeps it in f32.
enum class Obstacle : std::uint8_t {
  // The size of:
  result,
  input,
  constant,
  sum,

  angles,
  /// The outputs miss their aim with it alone in f16.
  needed_digits,
  /// It is only among those that lose most.
  lost_digits,
  folded,
  other_domain,
  subgraphs,
  sequences,
  fixed_types,
  /// A runtime does not load it in f16.
  refused,
};

struct KeptNode {
  std::string node;
  std::string op_type;
  KeptFor reason = KeptFor::rounding;
  Obstacle obstacle = Obstacle::lost_digits;
  /// If the obstacle is a size.
  double peak = 0;
  /// What became of the outputs with it in f16. Only for the first three reasons.
  std::optional<OutputError> otherwise;
  /// Whether the other kept nodes stayed in f32 for that.
  bool is_tried_alone = false;

  bool is_chosen() const { return reason != KeptFor::shape && reason != KeptFor::unsupported; }
};

/// A constant that f16 cannot hold, and the nearest value that it can.
struct ClampedConstant {
  std::string tensor;
  double from = 0;
  double to = 0;
};

struct SampleCounts {
  std::int64_t fitted = 0;
  /// The search never saw these.
  std::int64_t held_back = 0;
};

struct Requantization;

/// What `fix` wrote.
struct FixResults {
  /// Empty if a quantized model could not be repaired.
  std::string path;
  DType precision = DType::f16;
  /// In execution order.
  std::vector<KeptNode> kept;
  /// The kept nodes and what only prepares their inputs, for ONNX Runtime's converter.
  Names node_block_list;
  std::vector<ClampedConstant> clamped;
  std::int64_t narrow_nodes = 0;
  std::int64_t casts = 0;
  /// The share of the arithmetic that is done in f16.
  double narrow_work = 0;
  std::int64_t trials = 0;
  /// "ONNX Runtime 1.26.0".
  Names loaded_by;
  /// The device that it was checked on, if a report gave one.
  std::optional<DeviceModel> like;
  SampleCounts samples;
  /// Set for a quantized model, which has no kept nodes.
  std::shared_ptr<const Requantization> quantized;
};

}  // namespace whydiff
