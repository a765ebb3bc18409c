#pragma once

#include "ir/onnx/editing.h"

namespace whydiff {

/// Plain nodes that stand for a random one, or that lead up to it. They read their numbers from `pool_of_draws`.
class DrawingNodes {
 public:
  /// `prefix` is for their names. `float_type` is that of the random node's first input, as far as it can be told.
  DrawingNodes(std::string prefix, std::int64_t opset, DType float_type = DType::f32)
      : prefix_(std::move(prefix)), opset_(opset), float_type_(float_type) {}

  /// Whether it is a random operator, or a Dropout that can be told to train, and can be replaced in this opset.
  static bool can_replace(const onnx::NodeProto& node, std::int64_t opset);
  /// `start` is a tensor that says where in the pool its numbers begin.
  void replace(const onnx::NodeProto& node, const std::string& pool, const std::string& start);
  /// Gives a tensor that is `steps` further than `start`, which may be "" for 0.
  std::string moved(const std::string& start, std::int64_t steps);
  /// The same, by that many steps for each iteration of a loop.
  std::string moved(const std::string& start, std::int64_t steps, const std::string& iteration);

  std::vector<Node> nodes;

 private:
  enum class Section : std::uint8_t { normal, uniform, coarse };

  std::string add(const std::string& op_type, Names inputs, std::map<std::string, Attribute> attributes = {});
  std::string constant(const Tensor& tensor);
  std::string real(double value);
  std::string cast(const std::string& tensor, DType type);
  std::string cast_like(const std::string& tensor, const std::string& like);
  std::string typed(const std::string& tensor, const onnx::NodeProto& node);
  std::string draw(Section section, const std::string& shape, const std::string& count);
  std::string draw_for(const onnx::NodeProto& node, Section section);
  Names dropout(const onnx::NodeProto& node);
  std::string multinomial(const onnx::NodeProto& node);

  std::string prefix_;
  std::int64_t opset_;
  DType float_type_;
  std::string pool_;
  std::string start_;
};

}  // namespace whydiff
