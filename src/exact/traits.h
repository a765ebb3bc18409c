#pragma once

#include <optional>
#include <vector>

#include "exact/kind.h"
#include "ir/graph.h"

/// What operators say of themselves in the evaluator's tables. Analyses ask here, and never for an operator's name.
/// Each answer costs one hash lookup. An operator without a row has no trait, except where that is said.
namespace whydiff::traits {

Kind kind_of(const Node& node);

// What it does

inline bool is_constant(const Node& node) { return kind_of(node) == Kind::constant; }
/// Whether its values are fixed by the model, and only their number by its input.
inline bool fills(const Node& node) { return kind_of(node) == Kind::fill; }
inline bool reads_only_shape(const Node& node) { return kind_of(node) == Kind::shape; }
/// Whether each result is a copy of a value, whatever that value is. Rounding before and after it are the same.
inline bool only_moves(const Node& node) { return kind_of(node) == Kind::move; }
/// It takes the new type from `cast_type`, or else from its second input.
inline bool is_cast(const Node& node) { return kind_of(node) == Kind::cast; }
/// Whether it contains matrix products.
inline bool multiplies(const Node& node) { return kind_of(node) == Kind::product; }
/// Whether the values of a row share one rounded statistic, as in softmax and the norms.
inline bool normalizes(const Node& node) { return kind_of(node) == Kind::normalization; }

/// The type that a cast names. Nothing for other nodes.
std::optional<DType> cast_type(const Node& node);
/// Whether its result is its input, shape and all.
bool copies(const Node& node);
/// Whether its result holds each value of its data exactly once.
bool rearranges(const Node& node);
/// Whether each result depends only on the values at its own place. Runtimes fuse chains of these into activations.
bool is_elementwise(const Node& node);
/// Whether it multiplies its two inputs, element by element.
bool scales(const Node& node);
/// Whether it only scales and shifts each channel, so that it can be folded into the weights of a product before it.
bool scales_channels(const Node& node);
/// Whether it is a convolution with no strides or dilations, whose second input is the filter.
bool convolves_densely(const Node& node);
/// Whether it gives evenly spaced numbers, such as positions.
bool counts(const Node& node);
/// Whether its input is an angle, of which the absolute error matters however large it is.
bool is_periodic(const Node& node);
/// Whether its inputs decide if it draws random numbers. `draws_random_numbers` knows those that always do.
bool may_draw_random_numbers(const Node& node);
/// Whether it can be made to compute in f16 by giving it f16 inputs.
bool can_run_in_f16(const Node& node, std::int64_t opset);

// Its inputs

/// Whether it only moves or casts values, and takes some from this input.
bool passes_on(const Node& node, std::size_t input);
/// Whether this input is a setting, such as a scale or an exponent, which a device does not store in its own precision.
bool is_setting(const Node& node, std::size_t input);
/// Whether this float input may have another type than the result.
bool has_own_type(const Node& node, std::size_t input);
/// Whether this input is a factor of a matrix product.
bool is_factor(const Node& node, std::size_t input);
/// The axis of such a factor that per-channel quantization scales by. Nothing if it has none.
std::optional<std::int64_t> output_channel_axis(const Node& node, std::size_t input, std::int64_t rank);
/// The axis of the first input along which this input picks by position. It may count from the end.
std::optional<std::int64_t> indexed_axis(const Node& node, std::size_t input);
/// The input that lists all of the result's extents, if the node is given one.
std::optional<std::size_t> result_shape_input(const Node& node);

// Its results

/// The output that holds what it computes: a classifier's scores come after its labels.
std::size_t main_output(const Node& node);
/// Whether it interpolates between values, so that an integer result may legally be either neighbour of the true one.
bool blends(const Node& node);

// Quantization

/// Whether it rounds its result to a grid of integers.
bool quantizes(const Node& node);
/// Whether that is all it does, with the scale as its second input and the zero point as its third.
bool is_quantizer(const Node& node);
/// It has its scale and zero point in the same places.
inline bool dequantizes(const Node& node) { return kind_of(node) == Kind::dequantizer; }
/// Whether it rounds its operands to a grid that it chooses at run time, and gives real numbers.
bool quantizes_operands(const Node& node);
/// Whether it makes, reads or computes with quantized values.
bool is_quantized(const Node& node);
/// Whether it only quantizes, dequantizes, selects or moves values, so that there is no integer kernel to fuse it into.
bool only_converts_or_moves(const Model& model, const Node& node);
/// The input that holds the scale of its quantized result. The next holds the zero point.
std::optional<std::size_t> result_scale_input(const Node& node);

// How it rounds

/// Whether it only selects, compares or moves values, or leaves the arithmetic to the nodes inside it.
bool is_exact(const Model& model, const Node& node);
/// Whether it is exact on integers while its result is small enough for the type.
bool keeps_integers(const Node& node);
/// Whether it adds terms of either sign, which may be far larger than their sum.
bool may_cancel(const Node& node);
/// Whether a tiny change to its input can change its output by a whole step.
bool has_steps(const Node& node);
/// Whether some finite values, such as negative ones, give it NaN or Inf.
bool has_limited_domain(const Node& node);
/// Whether the specification says how its result can be free of an input's NaN.
bool may_discard_nan(const Node& node);
/// Whether kernels compute it with a polynomial or a table. Assumed of a vendor's operator that has no row.
bool is_approximated(const Node& node);
/// Whether such an approximation has an absolute error, as of a number near 1, however small the result is. Assumed
/// likewise.
bool has_absolute_error(const Node& node);
/// Whether its library lets kernels hold its values in f16, whatever their type.
bool may_work_in_half(const Node& node);
/// The same for its running sums.
bool may_sum_in_half(const Node& node);
/// Whether each result takes several operations, apart from those of a sum, which a kernel may round one by one.
bool has_formula(const Node& node);
/// Whether it computes a coordinate or an angle, whose rounding moves the result in proportion to the axis's length.
bool rounds_coordinates(const Node& node);

/// The most terms that are summed for one value of the result, not counting a bias; 0 if it is no sum. Several thousand
/// are assumed of a vendor's operator that does not say. Only inputs that hold indices, axes or extents need elements.
/// Before opset 13, a softmax spans several axes.
double terms_summed(const Node& node, const std::vector<Tensor>& inputs, const Shape& output,
                    std::int64_t opset = INT64_MAX);

}  // namespace whydiff::traits
