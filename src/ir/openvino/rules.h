#pragma once

#include <span>
#include <string_view>

#include "ir/openvino/layers.h"

namespace whydiff::openvino {

/// A node on its way from a layer to an operator.
struct Import {
  const Layer& layer;
  const Surroundings& surroundings;
  std::int64_t version;
  Node node;
};

/// How a type of layer is imported.
struct Rule {
  std::string_view type;
  /// The opsets that brought a version of it, split by commas. A layer names the one that it belongs to.
  std::string_view versions;
  /// An ONNX operator. If empty, the layer has a row of its own, under its type.
  std::string_view op_type;
  /// All that it may have, split by spaces, as `name:kind` or `name:kind>new_name`. The kinds are int, ints, real,
  /// flag, text, word (in lower case), words, type and unused.
  std::string_view attributes;
  /// Does what the rest leaves undone. False if this use of the layer is not understood.
  bool (*adapt)(Import&) = nullptr;
};

std::span<const Rule> rules();

}  // namespace whydiff::openvino
