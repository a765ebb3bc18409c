#include "exact/terms.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace whydiff::exact::terms {
namespace {

using Index = std::int64_t;

const Shape& shape_of(const Use& use, std::size_t input) {
  static const Shape kNone{0};
  return input < use.inputs.size() ? use.inputs[input].shape() : kNone;
}

Shape elements_of(const Use& use, std::size_t input) {
  if (input >= use.inputs.size() || use.inputs[input].data() == nullptr) return {};
  const Tensor integers = converted(use.inputs[input], DType::i64);
  return {integers.values<Index>().begin(), integers.values<Index>().end()};
}

Index counted_from_front(const Shape& shape, Index axis) { return axis < 0 ? axis + std::ssize(shape) : axis; }

/// 1 for an axis that it lacks.
Index extent_of(const Shape& shape, Index axis) {
  axis = counted_from_front(shape, axis);
  return axis >= 0 && axis < std::ssize(shape) ? shape[axis] : 1;
}

/// The elements of the axes from `first` on, and at least 1.
double count_from(const Shape& shape, Index first = 0) {
  const auto start = shape.begin() + std::clamp<Index>(counted_from_front(shape, first), 0, std::ssize(shape));
  return std::max(1.0, std::accumulate(start, shape.end(), 1.0, std::multiplies()));
}

double divisor(const Use& use, const std::string& attribute) {
  return std::max<Index>(use.node.get<Index>(attribute, 1), 1);
}

double longest_squared(const Shape& shape) { return shape.empty() ? 1 : std::pow(std::ranges::max(shape), 2); }

/// How many taps of windows that are a stride apart can land on one place.
double overlap(const Node& node, const Shape& window) {
  const Shape strides = node.get<Shape>("strides", {});
  const Shape dilations = node.get<Shape>("dilations", {});
  double count = 1;
  for (Index axis = 0; axis < std::ssize(window); ++axis) {
    const Index stride = std::max<Index>(extent_of(strides, axis), 1);
    const Index period = stride / std::gcd(stride, std::max<Index>(extent_of(dilations, axis), 1));
    count *= std::ceil(static_cast<double>(window[axis]) / period);
  }
  return count;
}

/// The most updates that share a place, and the value that was there.
double fullest(Shape places) {
  std::ranges::sort(places);
  Index most = 0;
  for (auto first = places.begin(); first != places.end();) {
    const auto last = std::upper_bound(first, places.end(), *first);
    most = std::max<Index>(most, last - first);
    first = last;
  }
  return most + 1;
}

struct Equation {
  /// Each with one '.' for an ellipsis.
  Names operands;
  std::string result;
};

Equation equation_of(const Node& node) {
  std::string text = node.get<std::string>("equation", "");
  std::erase(text, ' ');
  for (std::size_t at = text.find("..."); at != std::string::npos; at = text.find("...")) text.erase(at, 2);
  const std::size_t arrow = text.find("->");
  if (arrow != std::string::npos) return {split(text.substr(0, arrow), ','), text.substr(arrow + 2)};
  Equation equation{split(text, ',')};
  std::ranges::copy_if(text, std::back_inserter(equation.result),
                       [&](char label) { return label == '.' || std::ranges::count(text, label) == 1; });
  return equation;
}

/// Labels after an ellipsis count from the end.
Index axis_of_label(const std::string& operand, std::size_t place) {
  return static_cast<Index>(place) - (operand.find('.') < place ? std::ssize(operand) : 0);
}

}  // namespace

double each_input(const Use& use) { return use.node.inputs.size(); }
double per_result(const Use& use) { return count_from(shape_of(use, 0)) / count_from(use.output); }
double last_axis(const Use& use) { return count_from(shape_of(use, 0), -1); }
double last_two_axes(const Use& use) { return count_from(shape_of(use, 0), -2); }
double along_axis(const Use& use) { return extent_of(shape_of(use, 0), use.node.get<Index>("axis", -1)); }
double from_axis(const Use& use) { return count_from(shape_of(use, 0), use.node.get<Index>("axis", -1)); }

double softmax_row(const Use& use) {
  return use.opset >= 13 ? along_axis(use) : count_from(shape_of(use, 0), use.node.get<Index>("axis", 1));
}

double running(const Use& use) {
  const Shape axis = elements_of(use, 1);
  return axis.empty() ? std::sqrt(longest_squared(shape_of(use, 0))) : extent_of(shape_of(use, 0), axis[0]);
}

double batch_channel(const Use& use) { return extent_of(shape_of(use, 0), 0) * sample_channel(use); }
double sample_channel(const Use& use) { return count_from(shape_of(use, 0), 2); }
double sample_group(const Use& use) { return count_from(shape_of(use, 0), 1) / divisor(use, "num_groups"); }

double listed_axes(const Use& use) {
  double count = 1;
  for (const Index axis : use.node.get<Shape>("axes", {0, 2, 3})) count *= extent_of(shape_of(use, 0), axis);
  return count;
}

double nearby_channels(const Use& use) {
  return std::min(use.node.get<Index>("size", 1), extent_of(shape_of(use, 0), 1));
}

double pooling_window(const Use& use) { return count_from(use.node.get<Shape>("kernel_shape", {})); }
double overlapping_blocks(const Use& use) { return overlap(use.node, elements_of(use, 2)); }

double colliding_elements(const Use& use) {
  const Shape& shape = shape_of(use, 1);
  const Index axis = counted_from_front(shape, use.node.get<Index>("axis", 0));
  const Index extent = extent_of(shape_of(use, 0), axis);
  const auto inner = static_cast<Index>(count_from(shape, axis + 1));
  const auto block = static_cast<Index>(count_from(shape, axis));
  Shape places = elements_of(use, 1);
  for (Index i = 0; i < std::ssize(places); ++i)
    places[i] = (i / block * extent + (places[i] < 0 ? places[i] + extent : places[i])) * inner + i % inner;
  return fullest(std::move(places));
}

double colliding_slices(const Use& use) {
  const Shape indices = elements_of(use, 1);
  const auto depth = static_cast<Index>(count_from(shape_of(use, 1), -1));
  Shape places(indices.size() / depth);
  for (Index i = 0; i < std::ssize(indices); ++i) {
    const Index extent = extent_of(shape_of(use, 0), i % depth);
    places[i / depth] = places[i / depth] * extent + (indices[i] < 0 ? indices[i] + extent : indices[i]);
  }
  return fullest(std::move(places));
}

double matrix_row(const Use& use) {
  return extent_of(shape_of(use, 0), use.node.get<Index>("transA", 0) != 0 ? -2 : -1);
}

double filter(const Use& use) { return count_from(shape_of(use, 1), 1); }
double quantized_filter(const Use& use) { return count_from(shape_of(use, 3), 1); }

double transposed_filter(const Use& use) {
  const Shape& weights = shape_of(use, 1);
  if (weights.size() < 2) return 0;
  return weights[0] / divisor(use, "group") * overlap(use.node, {weights.begin() + 2, weights.end()});
}

double contraction(const Use& use) {
  const auto [operands, result] = equation_of(use.node);
  std::map<char, double> summed;
  for (std::size_t input = 0; input < operands.size(); ++input) {
    const std::string& labels = operands[input];
    const Shape& shape = shape_of(use, input);
    for (std::size_t place = 0; place < labels.size(); ++place) {
      if (result.find(labels[place]) != std::string::npos) continue;
      const double extent = labels[place] == '.'
                                ? count_from(shape, place) / count_from(shape, place + shape.size() + 1 - labels.size())
                                : extent_of(shape, axis_of_label(labels, place));
      summed[labels[place]] = std::max(summed[labels[place]], extent);
    }
  }
  double count = 1;
  for (const auto& [label, extent] : summed) count *= extent;
  return count;
}

double heads_or_keys(const Use& use) {
  const Shape& queries = shape_of(use, 0);
  const double head = extent_of(queries, -1) / (queries.size() == 3 ? divisor(use, "q_num_heads") : 1);
  const Index past = shape_of(use, 4).size() == 4 ? shape_of(use, 4)[2] : 0;
  return std::max<double>(head, extent_of(shape_of(use, 1), -2) + past);
}

double input_and_state(const Use& use) { return extent_of(shape_of(use, 1), -1) + extent_of(shape_of(use, 2), -1); }
double input_coordinates(const Use& use) { return longest_squared(shape_of(use, 0)); }
double result_coordinates(const Use& use) { return longest_squared(use.output); }

std::optional<Index> matrix_channels(const Node& node, std::size_t input, Index rank) {
  if (rank < 2) return std::nullopt;
  const bool is_left = input == 0;
  const bool is_turned = node.get<Index>(is_left ? "transA" : "transB", 0) != 0;
  return is_left == is_turned ? rank - 1 : rank - 2;
}

std::optional<Index> einsum_channels(const Node& node, std::size_t input, Index rank) {
  const Equation equation = equation_of(node);
  if (input >= equation.operands.size()) return std::nullopt;
  const std::string& labels = equation.operands[input];
  for (std::size_t place = labels.size(); place-- > 0;) {
    const auto has_it = [&](const std::string& text) { return text.find(labels[place]) != std::string::npos; };
    if (labels[place] == '.' || !has_it(equation.result) || std::ranges::count_if(equation.operands, has_it) > 1)
      continue;
    const Index axis = axis_of_label(labels, place);
    if (axis >= -rank && axis < rank) return axis < 0 ? axis + rank : axis;
  }
  return std::nullopt;
}

std::optional<Index> channels_first(const Node& /*node*/, std::size_t input, Index rank) {
  return input > 0 && rank > 0 ? std::optional<Index>(0) : std::nullopt;
}

std::optional<Index> channels_second(const Node& /*node*/, std::size_t input, Index rank) {
  return input > 0 && rank > 1 ? std::optional<Index>(1) : std::nullopt;
}

}  // namespace whydiff::exact::terms
