#pragma once

#include <vector>

#include "ir/graph.h"

/// How operators round.
namespace whydiff::traits {

/// Whether it only selects, compares or moves values, or leaves the arithmetic to the nodes inside it.
bool is_exact(const Model& model, const Node& node);

/// Whether a tiny change to its input can change its output by a whole step.
bool has_steps(const Node& node);

/// Whether it rounds real numbers to a grid of integers.
bool quantizes(const Node& node);

/// Whether some finite values, such as negative ones, give it NaN or Inf.
bool has_limited_domain(const Node& node);

/// Whether the specification says how its result can be free of an input's NaN.
bool may_discard_nan(const Node& node);

/// Whether kernels compute it with a polynomial or a table.
bool is_approximated(const Node& node);

/// Whether such an approximation has an absolute error, as of a number near 1, however small the result is.
bool has_absolute_error(const Node& node);

/// Whether it computes a coordinate or an angle, whose rounding moves the result in proportion to the axis's length.
bool rounds_coordinates(const Node& node);

/// How many terms are summed for each output value; 0 if it is no sum.
double terms_summed(const Node& node, const std::vector<Tensor>& inputs, const Shape& output);

}  // namespace whydiff::traits
