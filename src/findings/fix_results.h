#pragma once

#include <string>
#include <vector>

#include "core/text.h"

namespace whydiff {

struct KeptNode {
  std::string node;
  std::string op_type;
  /// `overflow`, `underflow`, `rounding` or `headroom` if it was chosen; else `unsupported` or `shape`.
  std::string reason;
  /// A clause: "its result reaches 1.2e+06".
  std::string why;
  /// What became of the outputs with it in f16. Only for the first three reasons.
  std::string otherwise;
};

/// A constant that f16 cannot hold, and the nearest value that it can.
struct ClampedConstant {
  std::string tensor;
  double from = 0;
  double to = 0;
};

/// What `fix` wrote.
struct FixResults {
  std::string path;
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
};

}  // namespace whydiff
