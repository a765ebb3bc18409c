#pragma once

#include <string>
#include <vector>

#include "align/readings.h"

// Why a tensor cannot be fitted to its guide, and what the user can do about it.
namespace whydiff::align {

std::string untyped_problem(const Fit& fit);
std::string quantized_problem(const Fit& fit);
/// It agrees under this order of axes, which is no known layout.
std::string transposed_problem(const Fit& fit, const Shape& order);
std::string ambiguous_problem(const Fit& fit, const std::vector<Reading>& readings);
/// It has the right shape, and like all of its rank agrees only in this layout.
std::string habit_problem(const Fit& fit, formats::Layout layout);

}  // namespace whydiff::align
