#pragma once

#include "ir/edges.h"
#include "ir/openvino/document.h"

namespace whydiff::openvino {

/// The opset of the ONNX operators that layers are imported as.
constexpr std::int64_t kOnnxOpset = 21;

/// What the rest of the file says about a layer's tensors.
struct Surroundings {
  const std::string& path;
  const TensorMap& constants;
  /// The tensors that some layer reads.
  const NameSet& read;
};

/// The ONNX operator that does what the layer does, or else its row in exact's table for the domain "openvino".
/// A layer whose type, version or attributes are not known gets a domain that has no table.
Node node_for(const Layer& layer, const Surroundings& surroundings);

bool is_known(const Node& node);

}  // namespace whydiff::openvino
