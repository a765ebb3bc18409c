#include "inputs/made_up.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "core/error.h"
#include "exact/traits.h"
#include "inputs/facts.h"
#include "ir/edges.h"

namespace whydiff {
namespace {

constexpr std::int64_t kSequenceLength = 16;
/// Survives the five halvings of a common backbone.
constexpr std::int64_t kImageSide = 64;
/// For token ids whose table cannot be found; every vocabulary is larger.
constexpr std::int64_t kSafeTokenCount = 30;
constexpr std::int64_t kMostMadeUpValues = std::int64_t{1} << 30;

bool mentions(const std::string& name, std::initializer_list<std::string_view> words) {
  const std::string lower = lower_case(name);
  return std::ranges::any_of(words, [&](std::string_view word) { return lower.find(word) != std::string::npos; });
}

std::int64_t usual_extent(const Dimension& dimension, std::size_t axis, std::size_t rank) {
  if (mentions(dimension.symbol, {"batch"}) || (axis == 0 && rank > 1 && !mentions(dimension.symbol, {"seq", "len"})))
    return 1;
  if (mentions(dimension.symbol, {"channel"})) return 3;
  if (rank != 4 || mentions(dimension.symbol, {"seq", "len"})) return kSequenceLength;
  return axis == 1 && !mentions(dimension.symbol, {"height", "width"}) ? 3 : kImageSide;
}

/// The table may be stored quantized or narrow, or in a node.
std::optional<std::int64_t> stored_extent(const Graph& graph, const Edges& edges, std::string table,
                                          std::int64_t axis) {
  const Tensor* values = nullptr;
  if (const auto maker = edges.producer(table)) {
    const Node& node = graph.nodes[*maker];
    if (traits::is_constant(node)) values = node.find<Tensor>("value");
    if (traits::dequantizes(node) || traits::is_cast(node) || traits::copies(node)) table = node.inputs.at(0);
  }
  if (graph.initializers.contains(table)) values = &graph.initializers.at(table);
  const auto rank = values == nullptr ? 0 : std::ssize(values->shape());
  return rank > 0 ? std::optional(values->shape()[(axis % rank + rank) % rank]) : std::nullopt;
}

/// The rows of the smallest table that the tensor indexes, looking through operators that only move it.
std::optional<std::int64_t> table_size(const Graph& graph, const Edges& edges, const std::string& tensor) {
  std::optional<std::int64_t> smallest;
  for (const std::size_t position : edges.consumers(tensor)) {
    const Node& node = graph.nodes[position];
    std::optional<std::int64_t> size;
    for (std::size_t input = 0; input < node.inputs.size() && !size; ++input) {
      if (node.inputs[input] != tensor) continue;
      if (const auto axis = traits::indexed_axis(node, input)) {
        size = stored_extent(graph, edges, node.inputs[0], *axis);
      } else if (traits::passes_on(node, input) && !node.outputs.empty()) {
        size = table_size(graph, edges, node.outputs[0]);
      }
    }
    if (size) smallest = std::min(*size, smallest.value_or(*size));
  }
  return smallest;
}

/// The standard's distributions differ between libraries, while its engines don't.
double uniform(std::mt19937_64& engine) { return static_cast<double>(engine() >> 11) * 0x1p-53; }

std::function<double(std::int64_t)> generator_for(const Graph& graph, const ValueInfo& input, DType type,
                                                  const Shape& shape, std::int64_t sequence_length,
                                                  std::mt19937_64& engine) {
  const auto constant = [](double value) { return [value](std::int64_t) { return value; }; };
  const auto below = [&engine](double limit, double from = 0) {
    return [&engine, limit, from](std::int64_t) { return from + std::floor(uniform(engine) * (limit - from)); };
  };
  if (mentions(input.name, {"mask"})) return constant(1);
  if (is_float(type)) {
    return [&engine](std::int64_t) {
      const double radius = std::sqrt(-2 * std::log(1 - uniform(engine)));
      return radius * std::cos(2 * std::numbers::pi * uniform(engine));
    };
  }
  if (type == DType::boolean) return below(2);
  const std::optional<std::int64_t> rows = table_size(graph, Edges(graph), input.name);
  if (mentions(input.name, {"token_type", "segment"})) return constant(0);
  if (mentions(input.name, {"position"}) && !shape.empty()) {
    return [period = std::max<std::int64_t>(1, std::min(shape.back(), rows.value_or(shape.back())))](std::int64_t i) {
      return i % period;
    };
  }
  if (rows) return below(std::min<double>(*rows, std::ldexp(1, 8 * size_of(type) - 1)));
  if (mentions(input.name, {"len"})) return constant(sequence_length);
  if (mentions(input.name, {"ids", "token"})) return below(kSafeTokenCount);
  if (type == DType::u8) return below(256);
  if (type == DType::i8) return below(128, -128);
  // 1 is safe as a count, a divisor and most indices.
  return constant(1);
}

}  // namespace

Sample make_up_sample(const Model& model, const std::map<std::string, Shape>& shapes, std::uint64_t seed,
                      Facts& notes) {
  const std::vector<ValueInfo>& inputs = model.graph.inputs;
  std::map<std::string, std::int64_t> symbols;
  for (const ValueInfo& input : inputs) {
    if (!shapes.contains(input.name) || !input.dimensions) continue;
    for (std::size_t axis = 0; axis < input.dimensions->size(); ++axis)
      symbols[(*input.dimensions)[axis].symbol] = shapes.at(input.name)[axis];
  }
  std::mt19937_64 engine(seed);
  Sample sample{"made up"};
  input_facts::MadeUp note{seed};
  std::int64_t sequence_length = 1;
  for (const ValueInfo& input : inputs) {
    if (!input.dtype)
      throw Error("the input \"{}\" of {} is not a numeric tensor, which is all that whydiff can feed.", input.name,
                  model.path);
    Shape shape;
    if (shapes.contains(input.name)) {
      shape = shapes.at(input.name);
    } else if (!input.dimensions) {
      throw Error("{} declares no shape for its input \"{}\". Give --shape {}=1x3x224x224, or --input.", model.path,
                  input.name, input.name);
    } else {
      for (const Dimension& dimension : *input.dimensions) {
        symbols.erase("");
        const std::int64_t usual = usual_extent(dimension, shape.size(), input.dimensions->size());
        shape.push_back(dimension.extent >= 0 ? dimension.extent
                                              : symbols.emplace(dimension.symbol, usual).first->second);
      }
    }
    if (element_count(shape) > kMostMadeUpValues) {
      throw Error(
          "the input \"{}\" would be {}, and at most 2^30 values are made up. Give a smaller --shape, or --input.",
          input.name, shape_text(shape));
    }
    if (note.inputs.empty() && shape.size() > 1) sequence_length = shape[1];
    const auto generate = generator_for(model.graph, input, *input.dtype, shape, sequence_length, engine);
    std::vector<double> values(element_count(shape));
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = generate(i);
    sample.entries[input.name] = entry_of(input.name, Tensor::from_doubles(*input.dtype, shape, values));
    note.inputs.emplace_back(input.name, shape);
  }
  if (!inputs.empty()) notes.emplace_back(InputFact{note});
  return sample;
}

}  // namespace whydiff
