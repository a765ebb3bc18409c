#include "ir/onnx/draws.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "ir/onnx/seeding.h"

namespace whydiff {
namespace {

/// Of each section of the pool. A prime, so that no row of a larger tensor repeats another.
constexpr std::int64_t kSectionSize = 65'521;
/// Uniform draws keep this far from 0 and 1, or bf16 would round them to values that the operator never gives.
constexpr double kMargin = 0x1p-8;
/// Dropout's draws lie in the middles of this many steps, which bf16 holds, so that no device rounds them past the
/// ratio.
constexpr double kStepsOfCoarseMask = 128;

// The first opsets with integer constants, with Range and CumSum, with axes as an input, and with the last two.
constexpr std::int64_t kOpsetOfIntegers = 9;
constexpr std::int64_t kOpsetOfRange = 11;
constexpr std::int64_t kOpsetOfReducedAxesAsInput = 13;
constexpr std::int64_t kOpsetOfAllowZero = 14;
constexpr std::int64_t kOpsetOfCastLike = 15;

double real_attribute(const onnx::NodeProto& node, std::string_view name, double otherwise) {
  const onnx::AttributeProto* attribute = find_attribute(node, name);
  return attribute != nullptr ? attribute->f() : otherwise;
}

std::int64_t integer_attribute(const onnx::NodeProto& node, std::string_view name, std::int64_t otherwise) {
  const onnx::AttributeProto* attribute = find_attribute(node, name);
  return attribute != nullptr ? attribute->i() : otherwise;
}

bool is_any(const onnx::NodeProto& node, std::initializer_list<std::string_view> op_types) {
  return std::ranges::any_of(op_types, [&](std::string_view op_type) { return is_operator(node, op_type); });
}

}  // namespace

Tensor pool_of_draws(std::uint64_t seed) {
  // The standard fixes this generator's numbers, and not those of its distributions.
  std::mt19937_64 generator(seed);
  const auto uniform = [&] { return (static_cast<double>(generator() >> 12) + 0.5) * 0x1p-52; };
  Tensor pool(DType::f32, {3 * kSectionSize});
  const std::span<float> values = pool.writable<float>();
  for (std::int64_t i = 0; i < kSectionSize; ++i) {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    values[i] = radius * std::cos(2 * std::numbers::pi * uniform());
    values[kSectionSize + i] = kMargin + (1 - 2 * kMargin) * uniform();
    values[2 * kSectionSize + i] = (std::floor(uniform() * kStepsOfCoarseMask) + 0.5) / kStepsOfCoarseMask;
  }
  return pool;
}

bool DrawingNodes::can_replace(const onnx::NodeProto& node, std::int64_t opset) {
  const auto is_the_callers = [](const onnx::AttributeProto& attribute) {
    return !attribute.ref_attr_name().empty() && attribute.name() != "seed";
  };
  if (opset < kOpsetOfIntegers || node.output_size() == 0 || std::ranges::any_of(node.attribute(), is_the_callers))
    return false;
  if (is_any(node, {"RandomNormal", "RandomUniform"})) return find_attribute(node, "shape") != nullptr;
  return !input_of(node, 0).empty() && (is_any(node, {"RandomNormalLike", "RandomUniformLike", "Bernoulli"}) ||
                                        (is_operator(node, "Multinomial") && opset >= kOpsetOfRange) ||
                                        (is_operator(node, "Dropout") && !input_of(node, 2).empty()));
}

std::string DrawingNodes::add(const std::string& op_type, Names inputs, std::map<std::string, Attribute> attributes) {
  std::string name = fmt::format("{}/{}_{}", prefix_, op_type, nodes.size());
  nodes.push_back({name, op_type, "", std::move(inputs), {name}, {}, std::move(attributes)});
  return name;
}

std::string DrawingNodes::constant(const Tensor& tensor) { return add("Constant", {}, {{"value", tensor}}); }

std::string DrawingNodes::real(double value) {
  return constant(Tensor::from_doubles(DType::f32, {}, std::vector{value}));
}

std::string DrawingNodes::cast(const std::string& tensor, DType type) {
  return add("Cast", {tensor}, {{"to", static_cast<std::int64_t>(type)}});
}

std::string DrawingNodes::cast_like(const std::string& tensor, const std::string& like) {
  return opset_ >= kOpsetOfCastLike ? add("CastLike", {tensor, like}) : cast(tensor, float_type_);
}

std::string DrawingNodes::typed(const std::string& tensor, const onnx::NodeProto& node) {
  if (find_attribute(node, "dtype") == nullptr && node.input_size() > 0) return cast_like(tensor, node.input(0));
  return add("Cast", {tensor}, {{"to", integer_attribute(node, "dtype", static_cast<std::int64_t>(DType::f32))}});
}

std::string DrawingNodes::moved(const std::string& start, std::int64_t steps) {
  const std::string distance = constant(integer_scalar(steps));
  return start.empty() ? distance : add("Add", {start, distance});
}

std::string DrawingNodes::moved(const std::string& start, std::int64_t steps, const std::string& iteration) {
  const std::string distance = add("Mul", {iteration, constant(integer_scalar(steps))});
  return start.empty() ? distance : add("Add", {start, distance});
}

std::string DrawingNodes::draw(Section section, const std::string& shape, const std::string& count) {
  std::string places;
  if (opset_ >= kOpsetOfRange) {
    places = add("Range", {constant(integer_scalar(0)), count, constant(integer_scalar(1))});
  } else {
    const std::string length = add("Reshape", {count, constant(integer_list({1}))});
    places = add("NonZero", {add("ConstantOfShape", {length}, {{"value", converted(integer_list({1}), DType::f32)}})});
  }
  places = add("Add", {places, start_});
  const std::string size = constant(integer_scalar(kSectionSize));
  places = opset_ >= kOpsetOfRange ? add("Mod", {places, size})
                                   : add("Sub", {places, add("Mul", {add("Div", {places, size}), size})});
  const std::string values = add("Gather", {pool_, moved(places, static_cast<int>(section) * kSectionSize)});
  if (opset_ < kOpsetOfAllowZero) return add("Reshape", {values, shape});
  return add("Reshape", {values, shape}, {{"allowzero", std::int64_t{1}}});
}

std::string DrawingNodes::draw_for(const onnx::NodeProto& node, Section section) {
  if (node.input_size() > 0) {
    const std::string shape = add("Shape", {node.input(0)});
    return draw(section, shape, add("Size", {node.input(0)}));
  }
  const auto& extents = find_attribute(node, "shape")->ints();
  const Shape shape(extents.begin(), extents.end());
  const std::string count = constant(integer_scalar(element_count(shape)));
  return draw(section, constant(integer_list(shape)), count);
}

Names DrawingNodes::dropout(const onnx::NodeProto& node) {
  // Outside training the ratio becomes 0, which keeps every value.
  const std::string asked = input_of(node, 1).empty() ? real(0.5) : cast(node.input(1), DType::f32);
  const std::string ratio = add("Mul", {asked, cast(node.input(2), DType::f32)});
  const std::string kept = add("Greater", {draw_for(node, Section::coarse), ratio});
  const std::string factor = add("Div", {cast(kept, DType::f32), add("Sub", {real(1), ratio})});
  return {add("Mul", {node.input(0), cast_like(factor, node.input(0))}), kept};
}

std::string DrawingNodes::multinomial(const onnx::NodeProto& node) {
  // A sample's class is the number of running sums of the probabilities that lie below its draw.
  const std::int64_t samples = integer_attribute(node, "sample_size", 1);
  const std::string probabilities = add("Softmax", {cast(node.input(0), DType::f32)}, {{"axis", std::int64_t{1}}});
  const std::string sums =
      add("Reshape", {add("CumSum", {probabilities, constant(integer_scalar(1))}), constant(integer_list({0, 1, -1}))});
  const std::string total = add("Gather", {sums, constant(integer_list({-1}))}, {{"axis", std::int64_t{2}}});
  const std::string batch = add("Gather", {add("Shape", {node.input(0)}), constant(integer_list({0}))});
  const std::string shape = add("Concat", {batch, constant(integer_list({samples, 1}))}, {{"axis", std::int64_t{0}}});
  const std::string count = add("Mul", {add("Size", {total}), constant(integer_scalar(samples))});
  const std::string draws = add("Mul", {draw(Section::uniform, shape, count), total});
  Names summed{cast(add("Less", {sums, draws}), DType::i32)};
  std::map<std::string, Attribute> attributes{{"keepdims", std::int64_t{0}}};
  if (opset_ >= kOpsetOfReducedAxesAsInput) {
    summed.push_back(constant(integer_list({2})));
  } else {
    attributes["axes"] = Shape{2};
  }
  const std::int64_t type = integer_attribute(node, "dtype", static_cast<std::int64_t>(DType::i32));
  return add("Cast", {add("ReduceSum", summed, attributes)}, {{"to", type}});
}

void DrawingNodes::replace(const onnx::NodeProto& node, const std::string& pool, const std::string& start) {
  pool_ = pool;
  start_ = start;
  const auto scaled = [&](Section section, double scale, double offset) {
    return typed(add("Add", {add("Mul", {draw_for(node, section), real(scale)}), real(offset)}), node);
  };
  Names results;
  if (is_any(node, {"RandomNormal", "RandomNormalLike"})) {
    results = {scaled(Section::normal, real_attribute(node, "scale", 1), real_attribute(node, "mean", 0))};
  } else if (is_any(node, {"RandomUniform", "RandomUniformLike"})) {
    const double low = real_attribute(node, "low", 0);
    results = {scaled(Section::uniform, real_attribute(node, "high", 1) - low, low)};
  } else if (is_operator(node, "Bernoulli")) {
    results = {typed(add("Less", {draw_for(node, Section::uniform), cast(node.input(0), DType::f32)}), node)};
  } else {
    results = is_operator(node, "Dropout") ? dropout(node) : Names{multinomial(node)};
  }
  for (int i = 0; i < std::min<int>(node.output_size(), results.size()); ++i) {
    if (node.output(i).empty()) continue;
    for (Node& each : nodes) {
      std::ranges::replace(each.inputs, results[i], node.output(i));
      std::ranges::replace(each.outputs, results[i], node.output(i));
    }
  }
}

}  // namespace whydiff
