#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

/// The geometry of sums and products, for operators' rows to name. None of this throws for a malformed node.
namespace whydiff::exact::terms {

struct Use {
  const Node& node;
  /// By position. Only those that hold indices, axes or extents need elements.
  const std::vector<Tensor>& inputs;
  const Shape& output;
  std::int64_t opset;
};

/// The most terms that are summed for one value of the result.
using Counter = double (*)(const Use&);

double each_input(const Use& use);
/// The first input is shared out among the results.
double per_result(const Use& use);
double last_axis(const Use& use);
double last_two_axes(const Use& use);
/// The axis that the attribute names, by default the last.
double along_axis(const Use& use);
double from_axis(const Use& use);
double softmax_row(const Use& use);
/// The axis that the second input names.
double running(const Use& use);
double batch_channel(const Use& use);
double sample_channel(const Use& use);
double sample_group(const Use& use);
double listed_axes(const Use& use);
double nearby_channels(const Use& use);
double pooling_window(const Use& use);
double overlapping_blocks(const Use& use);
double colliding_elements(const Use& use);
double colliding_slices(const Use& use);
/// The rows of the first input, which transA may turn.
double matrix_row(const Use& use);
double filter(const Use& use);
/// With the filters after the first input's scale and zero point.
double quantized_filter(const Use& use);
double transposed_filter(const Use& use);
double contraction(const Use& use);
double heads_or_keys(const Use& use);
double input_and_state(const Use& use);
/// A coordinate's rounding moves the result as much as a sum of its axis's length squared would.
double input_coordinates(const Use& use);
double result_coordinates(const Use& use);

/// The axis of a product's factor along which each slice feeds results of its own.
using ChannelFinder = std::optional<std::int64_t> (*)(const Node&, std::size_t input, std::int64_t rank);

std::optional<std::int64_t> matrix_channels(const Node& node, std::size_t input, std::int64_t rank);
std::optional<std::int64_t> einsum_channels(const Node& node, std::size_t input, std::int64_t rank);
/// For weights that hold them in their first or second axis.
std::optional<std::int64_t> channels_first(const Node& node, std::size_t input, std::int64_t rank);
std::optional<std::int64_t> channels_second(const Node& node, std::size_t input, std::int64_t rank);

}  // namespace whydiff::exact::terms
