#pragma once

#include "commands/pytorch/trace.h"

// The questions that Python asks while a model runs, and while it searches a compiler. All go to the replay's own test.

namespace whydiff::pytorch {

/// Whether a result is so near the true one that the call's inputs need not be looked at.
bool is_clearly_right(const CallDescription& call, const Tensor& due, const Tensor& got);

/// The worst check of the results of a trace of one call, whose `expected` are the true ones.
Check::Outcome check_call(Trace& trace);

/// Whether an error is well beyond `usual`, which rounding gave another run. Nothing stands for a wrong shape.
bool is_far_worse(const std::optional<Metrics>& error, const std::optional<Metrics>& usual);

/// The outputs whose error is far worse than that of `rounded`, the worst first.
Names suspect_outputs(const Trace& trace);

/// Judges an output by all of the calls behind it together, as for a run that showed nothing else.
Check::Outcome check_output(Trace& trace, const std::string& output);

/// Strict about the shape.
std::optional<Metrics> error_of(const Tensor& expected, const Tensor& got);

}  // namespace whydiff::pytorch
