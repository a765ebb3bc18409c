#include "exact/saturated_pairs.h"

namespace whydiff::exact {
namespace {

/// A tensor before it is dequantized.
struct Quantized {
  Tensor levels;
  Tensor scale;
  Tensor zero_point;
};

/// The kernel takes unsigned activations, so runtimes shift signed ones.
Tensor as_unsigned(const Tensor& levels) {
  if (levels.dtype() != DType::i8) return levels;
  Tensor shifted = rounded_to(levels, DType::f64);
  for (double& level : shifted.writable<double>()) level += 128;
  return converted(shifted, DType::u8);
}

class FusedProducts {
 public:
  FusedProducts(const Model& model, const Edges& edges, Lookup known)
      : model_(model), edges_(edges), known_(std::move(known)) {}

  void see(const Node& node, std::size_t position, const Value& value) {
    if (node.op_type == "DequantizeLinear") seen_[node.inputs[position]] = value.tensor;
  }

  Value saturated(const Node& node, const Value& exact) const {
    if (node.op_type != "MatMul" && node.op_type != "Gemm" && node.op_type != "Conv") return exact;
    const std::optional<Quantized> data = before_dequantizing(node.inputs[0]);
    const std::optional<Quantized> weights = before_dequantizing(node.inputs[1]);
    if (!data || !weights || size_of(data->levels.dtype()) != 1 || weights->levels.dtype() != DType::i8) return exact;

    const Shape& shape = exact.tensor.shape();
    const bool convolves = node.op_type == "Conv";
    const std::int64_t channels = weights->scale.size();
    if (shape.empty() || data->scale.size() != 1 ||
        (channels != 1 && channels != (convolves ? shape[1] : shape.back())))
      return exact;
    const std::int64_t stride = convolves ? element_count({shape.begin() + 2, shape.end()}) : 1;

    const Tensor right = integer_product(node, *data, weights->levels, {});
    const Tensor wrong = integer_product(node, *data, weights->levels, {.sums = {.saturates_pairs = true}});
    const double scale = node.get("alpha", 1.0) * data->scale.at(0);
    Tensor result = rounded_to(exact.tensor, DType::f64);
    const std::span<double> values = result.writable<double>();
    for (std::int64_t i = 0; i < result.size(); ++i)
      values[i] += (wrong.at(i) - right.at(i)) * scale * weights->scale.at(i / stride % channels);
    return {result, exact.type};
  }

 private:
  std::optional<Tensor> find(const std::string& name) const {
    if (seen_.contains(name)) return seen_.at(name);
    if (model_.graph.initializers.contains(name)) return model_.graph.initializers.at(name);
    const std::optional<Value> value = known_(name);
    return value ? std::optional(value->tensor) : std::nullopt;
  }

  std::optional<Quantized> before_dequantizing(const std::string& name) const {
    const std::optional<std::size_t> maker = edges_.producer(name);
    if (!maker || model_.graph.nodes[*maker].op_type != "DequantizeLinear") return std::nullopt;
    const Names& inputs = model_.graph.nodes[*maker].inputs;
    const std::optional<Tensor> levels = find(inputs[0]);
    const std::optional<Tensor> scale = find(inputs[1]);
    if (!levels || !scale || is_float(levels->dtype())) return std::nullopt;
    const std::optional<Tensor> zero_point = inputs.size() > 2 && !inputs[2].empty()
                                                 ? find(inputs[2])
                                                 : Tensor::from_doubles(levels->dtype(), {}, std::vector{0.0});
    return zero_point ? std::optional(Quantized{*levels, *scale, *zero_point}) : std::nullopt;
  }

  Tensor run(const Node& node, const TensorMap& inputs, const Hooks& hooks = {}) const {
    const Lookup lookup = [&](const std::string& name) { return Value(inputs.at(name)); };
    return evaluate(model_, node, lookup, hooks).at(0).value().tensor;
  }

  /// The weights' zero point is left out, as it changes nothing in what saturates.
  Tensor integer_product(const Node& node, const Quantized& data, const Tensor& weights, const Hooks& hooks) const {
    const auto oriented = [&](const Tensor& operand, const std::string& flag) {
      return node.get<std::int64_t>(flag, 0) == 0 ? operand
                                                  : run({node.name, "Transpose", "", {"x"}, {"y"}}, {{"x", operand}});
    };
    Node kernel{node.name, "MatMulInteger", "", {"x", "w", "zero"}, {"y"}};
    if (node.op_type == "Conv") std::tie(kernel.op_type, kernel.attributes) = std::pair("ConvInteger", node.attributes);
    return run(kernel,
               {{"x", oriented(as_unsigned(data.levels), "transA")},
                {"w", oriented(weights, "transB")},
                {"zero", as_unsigned(data.zero_point)}},
               hooks);
  }

  const Model& model_;
  const Edges& edges_;
  Lookup known_;
  TensorMap seen_;
};

}  // namespace

Hooks with_saturated_pairs(Hooks hooks, const Model& model, const Edges& edges, Lookup known) {
  const auto products = std::make_shared<FusedProducts>(model, edges, std::move(known));
  hooks.sums.saturates_pairs = true;
  hooks.on_input = [products, next = hooks.on_input](const Node& node, std::size_t position, const Value& value) {
    products->see(node, position, value);
    return next ? next(node, position, value) : value;
  };
  hooks.on_output = [products, next = hooks.on_output](const Node& node, std::size_t position, const Value& value) {
    const Value result = products->saturated(node, value);
    return next ? next(node, position, result) : result;
  };
  return hooks;
}

}  // namespace whydiff::exact
