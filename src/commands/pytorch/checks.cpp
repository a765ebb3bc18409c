#include "commands/pytorch/checks.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/thresholds.h"
#include "exact/array.h"
#include "metrics/output.h"

namespace whydiff::pytorch {
namespace {

using thresholds::kWrongScore;

/// Against the call's own budget, which is less than the whole.
constexpr double kClearScore = kWrongScore / 2;

/// The values nearest to the true ones that would round to those in `got`.
Tensor before_rounding(const Tensor& due, const Tensor& got) {
  constexpr std::uint64_t kExponent = std::uint64_t{0x7ff} << 52;
  const FloatFormat format = format_of(got.dtype());
  const exact::Reals truth(due);
  exact::Reals values = exact::Reals::copy_of(got);
  exact::in_ranges(values.size(), 1, [&](exact::Index first, exact::Index last) {
    for (exact::Index i = first; i < last; ++i) {
      const auto power_of_two = std::bit_cast<double>(std::bit_cast<std::uint64_t>(values[i]) & kExponent);
      const double half_step = std::max(power_of_two * format.unit_roundoff, format.smallest_subnormal / 2);
      const double nearest = std::min(std::max(truth[i], values[i] - half_step), values[i] + half_step);
      values[i] = std::isfinite(nearest) && std::isfinite(half_step) ? nearest : values[i];
    }
  });
  return values.tensor();
}

/// Two of the runs of a check are on the very inputs that Python has evaluated already.
void spare_plain_runs(Trace& trace) {
  Node& node = trace.model.graph.nodes.at(0);
  HostCall host = *node.host;
  exact::Values plain;
  for (const std::string& name : node.outputs)
    plain.emplace_back(exact::Value(trace.expected.at(name), load(trace.results, name).dtype()));
  host.evaluate = [&trace, &node, plain, evaluate = host.evaluate](const exact::Values& operands) {
    const auto is_unchanged = [&](const std::string& name, const std::optional<exact::Value>& operand) {
      return operand && operand->tensor.data() == trace.inputs.at(name).data();
    };
    return std::ranges::equal(node.inputs, operands, is_unchanged) ? plain : evaluate(operands);
  };
  node.host = std::make_shared<const HostCall>(std::move(host));
}

double largest_size(const SideStatistics& values) { return std::max(std::abs(values.min), std::abs(values.max)); }

}  // namespace

bool is_clearly_right(const CallDescription& call, const Tensor& due, const Tensor& got) {
  if (due.shape() != got.shape()) return false;
  if (identical(due, got)) return true;
  if (!is_float(got.dtype()) || !is_float(due.dtype())) return false;
  HostCall host = host_call_of(call);
  host.evaluate = [&](const exact::Values& /*operands*/) { return exact::Values{exact::Value(due, DType::f32)}; };
  Model model = hosted_model();
  model.graph.nodes.push_back({.outputs = {"result"}, .host = std::make_shared<const HostCall>(std::move(host))});
  Spill spill(0);
  Truth truth(model, {}, {}, spill, Options{}.timeout, Truth::Pace::when_advanced);
  const Expectation expectation(truth, {"result", {0}, truth.lookup_in(truth.tensors)}, Expectation::Noisy::when_asked);
  // Kernels for narrow types mostly compute in f32, and round once.
  const Tensor wide = size_of(got.dtype()) < size_of(DType::f32) ? before_rounding(expectation.value(), got) : got;
  const Assessment assessment = assess(expectation, expectation.value(), wide);
  return assessment.acceptable() && assessment.score <= kClearScore;
}

Check::Outcome check_call(Trace& trace) {
  spare_plain_runs(trace);
  Truth truth(trace.model, trace.inputs, {}, trace.spill, trace.options.timeout);
  const Side side = trace.side();
  const Replayer replayer(truth, side.tensors, rules_for(truth, side, trace.options));
  for (const std::string& result : trace.calls.at(0).outputs) {
    const Check check = replayer.judge(result, {}, Care::full);
    // Only the like calls of the whole run can say whether the device has this technique.
    if (check.technique) return Check::Outcome::doubtful;
    if (check.outcome != Check::Outcome::healthy) return check.outcome;
  }
  return Check::Outcome::healthy;
}

std::optional<Metrics> error_of(const Tensor& expected, const Tensor& got) {
  return expected.shape() == got.shape() ? measure_output(expected, got) : std::nullopt;
}

bool is_far_worse(const std::optional<Metrics>& error, const std::optional<Metrics>& usual) {
  if (!error || !usual) return usual.has_value();
  if (!is_float(error->reference.dtype)) return error->unequal_count > usual->unequal_count;
  if (error->non_finite_mismatches > usual->non_finite_mismatches) return true;
  // A few values may come out exact by luck.
  const double least = roundoff_of(number_of(is_float(usual->target.dtype) ? usual->target.dtype : DType::f32));
  const double spike = 2 * kWrongScore * std::max(usual->max_abs, least * largest_size(error->reference));
  return error_level(*error) > kWrongScore * std::max(error_level(*usual), least) || error->max_abs > spike;
}

Names suspect_outputs(const Trace& trace) {
  std::multimap<double, std::string, std::greater<>> suspects;
  for (const auto& [name, output] : trace.outputs) {
    if (!trace.expected.contains(name) || !trace.rounded.contains(name)) continue;
    const std::optional<Metrics> error = error_of(trace.expected.at(name), output);
    const std::optional<Metrics> usual = error_of(trace.expected.at(name), trace.rounded.at(name));
    if (!is_far_worse(error, usual)) continue;
    const double times = error ? error_level(*error) / std::max(error_level(usual.value()), kLeastRoundoff) : HUGE_VAL;
    suspects.emplace(std::isnan(times) ? HUGE_VAL : times, name);
  }
  Names names;
  for (const auto& [times, name] : suspects) names.push_back(name);
  return names;
}

Check::Outcome check_output(Trace& trace, const std::string& output) {
  Truth truth(trace.model, trace.inputs, trace.results, trace.spill, trace.options.timeout);
  Recording known{{output, entry_of(output, trace.outputs.at(output))}};
  for (const auto& [name, tensor] : trace.inputs) known[name] = entry_of(name, tensor);
  const Replayer replayer(truth, known, rules_for(truth, trace.side(), trace.options));
  const Check check = replayer.judge(output, {}, Care::full);
  // Eager mode has no such loss, or the output would be no suspect.
  const bool overflows = std::ranges::count(check.events, Cause::overflow, &RangeEvent::cause) > 0;
  return overflows ? Check::Outcome::wrong : check.outcome;
}

}  // namespace whydiff::pytorch
