#pragma once

#include <cstddef>
#include <string_view>

#include "exact/call.h"

namespace whydiff::exact {

/// The number of the legal answer to use: 0 unless replay is trying another. Ask only where the answers differ for
/// this use of the node. The topic and the answers are string literals that reports quote, as in
/// `{"the softmax of a row that is all -Inf", {"NaN", "zeros"}}`.
std::size_t open_answer(const Call& call, const OpenPoint& point);

/// Says that any value is legal in output number `output` wherever `places`, which has that output's shape, is not
/// zero. The operator still puts its most likely value there. Does nothing if no place is set. Without
/// Hooks::on_undefined, throws Unsupported with `why`. The node that the hook gets names that output alone.
void report_undefined(const Call& call, Index output, const Tensor& places, std::string_view why);

}  // namespace whydiff::exact
