#include "exact/traits.h"

#include <algorithm>
#include <cmath>

#include "ir/operators.h"

namespace whydiff::traits {
namespace {

/// For an operator that whydiff knows nothing about.
constexpr double kUnknownTerms = 4096;

bool compares(const Node& node) {
  return is_op(node, {"ArgMax", "ArgMin", "TopK", "Hardmax", "Equal", "Less", "LessOrEqual", "Greater",
                      "GreaterOrEqual", "Floor", "Ceil", "Round", "Sign", "ThresholdedRelu", "NonZero", "Unique"});
}

double count_of(const Shape& shape) { return static_cast<double>(std::max<std::int64_t>(element_count(shape), 1)); }

double longest_axis(const Shape& shape) { return shape.empty() ? 1 : static_cast<double>(std::ranges::max(shape)); }

/// The elements of the axes from `first` on.
double trailing(const Shape& shape, std::int64_t first) {
  const auto rank = static_cast<std::int64_t>(shape.size());
  return count_of({shape.begin() + std::clamp<std::int64_t>(first < 0 ? first + rank : first, 0, rank), shape.end()});
}

}  // namespace

bool is_exact(const Model& model, const Node& node) {
  const bool scatters = node.op_type.starts_with("Scatter") && node.get<std::string>("reduction", "none") == "none";
  const bool handles_sequences = node.op_type.find("Sequence") != std::string::npos;
  return compares(node) || scatters || handles_sequences || model.functions.contains({node.domain, node.op_type}) ||
         is_op(node, {"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Concat", "Split", "Slice",
                      "Gather", "GatherND", "GatherElements", "Expand", "Tile", "Pad", "Where", "DepthToSpace"}) ||
         is_op(node, {"SpaceToDepth", "Compress", "Trilu", "CenterCropPad", "Constant", "ConstantOfShape", "Shape",
                      "Size", "EyeLike", "OneHot", "Cast", "CastLike", "BitCast", "Dropout", "TensorScatter"}) ||
         is_op(node, {"Relu", "Clip", "Abs", "Neg", "Max", "Min", "MaxPool", "GlobalMaxPool", "MaxUnpool", "ReduceMax",
                      "ReduceMin", "IsNaN", "IsInf", "If", "Loop", "Scan", "Optional", "OptionalGetElement"});
}

bool quantizes(const Node& node) {
  return is_op(node, {"QuantizeLinear", "DynamicQuantizeLinear"}) || node.op_type.starts_with("QLinear") ||
         node.op_type == "QGemm";
}

bool has_steps(const Node& node) {
  const std::optional<DType> to = dtype_from_onnx(node.get<std::int64_t>("to", 0));
  const bool samples_nearest = is_op(node, {"GridSample"}) && node.get<std::string>("mode", "") == "nearest";
  return compares(node) || quantizes(node) || samples_nearest || (to && !is_float(*to)) ||
         is_op(node, {"Mod", "Shrink", "NonMaxSuppression"}) ||
         std::ranges::any_of(subgraphs_of(node),
                             [](const Graph* graph) { return std::ranges::any_of(graph->nodes, has_steps); });
}

bool has_limited_domain(const Node& node) {
  return is_op(node, {"Log", "Sqrt", "Pow", "Acos", "Asin", "Acosh", "Atanh", "ReduceLogSum", "Div", "Reciprocal"});
}

bool may_discard_nan(const Node& node) {
  return is_op(node, {"Where", "IsNaN", "IsInf", "Shape", "Size", "Slice", "Split", "Gather", "Compress", "Trilu"});
}

bool has_absolute_error(const Node& node) {
  return !node.domain.empty() ||
         is_op(node,
               {"Sigmoid",    "Tanh", "Erf", "Gelu", "Softplus", "Elu",   "Selu",  "Celu",  "Mish", "Swish", "Log",
                "LogSoftmax", "Sin",  "Cos", "Sinh", "Acos",     "Asinh", "Acosh", "Atanh", "LSTM", "GRU",   "RNN"}) ||
         is_op(node, {"HardSigmoid", "ReduceLogSum", "ReduceLogSumExp", "SoftmaxCrossEntropyLoss", "HannWindow",
                      "HammingWindow", "BlackmanWindow", "AffineGrid"});
}

bool is_approximated(const Node& node) {
  return has_absolute_error(node) ||
         is_op(node, {"Exp", "Pow", "Softmax", "Tan", "Cosh", "Asin", "Atan", "LRN", "LpPool", "Attention"});
}

bool rounds_coordinates(const Node& node) {
  return is_op(node, {"Resize", "Upsample", "GridSample", "RoiAlign", "DFT", "STFT", "Range"});
}

double terms_summed(const Node& node, const std::vector<Tensor>& inputs, const Shape& output) {
  if (!node.domain.empty()) return kUnknownTerms;
  if (inputs.empty()) return 0;
  const Shape& data = inputs[0].shape();
  const Shape& weights = inputs.size() > 1 ? inputs[1].shape() : data;
  if (is_op(node, {"MatMul"})) return trailing(data, -1);
  if (is_op(node, {"Gemm"})) return count_of(data) / (output.empty() ? 1 : count_of({output[0]}));
  if (is_op(node, {"Conv", "DeformConv", "CausalConvWithState"})) return trailing(weights, 1);
  if (is_op(node, {"ConvTranspose"})) return count_of(weights) / trailing(weights, 1) * trailing(weights, 2);
  if (is_op(node, {"AveragePool", "LpPool"})) return count_of(node.get<Shape>("kernel_shape", {}));
  if (node.op_type.starts_with("Reduce") || node.op_type.starts_with("Global") || node.op_type.ends_with("Loss")) {
    return count_of(data) / count_of(output);
  }
  if (is_op(node, {"LayerNormalization", "RMSNormalization"}))
    return trailing(data, node.get<std::int64_t>("axis", -1));
  if (is_op(node, {"InstanceNormalization", "GroupNormalization"})) return trailing(data, 1);
  if (is_op(node, {"MeanVarianceNormalization", "Det"})) return count_of(data);
  if (rounds_coordinates(node)) return std::pow(longest_axis(is_op(node, {"Range"}) ? output : data), 2);
  if (is_op(node, {"Einsum", "Softmax", "LogSoftmax", "CumSum", "CumProd", "LpNormalization", "LSTM", "GRU", "RNN"}) ||
      node.op_type.ends_with("Attention")) {
    return std::max(longest_axis(data), longest_axis(weights));
  }
  return 0;
}

}  // namespace whydiff::traits
