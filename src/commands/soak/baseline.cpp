#include "commands/soak/baseline.h"

#include <algorithm>

#include "commands/soak/thresholds.h"
#include "commands/soak/yardstick.h"
#include "core/error.h"
#include "core/progress.h"
#include "core/recording.h"
#include "exact/traits.h"
#include "metrics/alike.h"

namespace whydiff {
namespace {

using namespace soak_thresholds;

/// The target's outputs for each case, and then again for the first few. It has fewer if the target failed.
std::vector<TensorMap> run_in_turn(Workload& workload, const Spec& target, double timeout, Identity& identity) {
  const std::unique_ptr<Session> session = open_session(target, timeout);
  identity = session->identity();
  session->load(workload.model);
  const std::size_t count = workload.cases.size();
  std::vector<TensorMap> calls;
  try {
    while (calls.size() < count + kRepeats) {
      report_progress("taking the baseline", std::ssize(calls), count + kRepeats);
      calls.push_back(session->infer(workload.cases[calls.size() % count].inputs));
    }
  } catch (const WorkerFailure& failure) {
    workload.failure = failure;
  } catch (const Error& error) {
    if (calls.empty()) throw;
    workload.failure.emplace(Cause::runtime_error, "failed", Names{error.what()});
  }
  identity = session->identity();
  if (workload.failure) workload.failed_call = std::ssize(calls) + 1;
  return calls;
}

/// The target's outputs for a case as the first call of a new process, where nothing that came before can spoil them.
class FirstCalls {
 public:
  FirstCalls(const Workload& workload, const Spec& target, double timeout, const std::vector<TensorMap>& calls)
      : workload_(workload), target_(target), timeout_(timeout) {
    if (!calls.empty()) known_[0] = calls[0];
  }

  const TensorMap& of(std::size_t position) {
    if (known_.contains(position)) return known_[position];
    TensorMap& outputs = known_[position];
    try {
      const std::unique_ptr<Session> session = open_session(target_, timeout_);
      session->load(workload_.model);
      outputs = session->infer(workload_.cases[position].inputs);
    } catch (const std::runtime_error&) {
      outputs.clear();
    }
    return outputs;
  }

 private:
  const Workload& workload_;
  const Spec& target_;
  double timeout_;
  std::map<std::size_t, TensorMap> known_;
};

bool quantizes(const Graph& graph) {
  return std::ranges::any_of(
      graph.nodes, [](const Node& node) { return traits::quantizes(node) || traits::quantizes_operands(node); });
}

/// Each value that is quantized may legally land a step away, and a network's steps add up to more than the accuracy
/// requirement allows. Whether that is too much is for `run` to say.
bool meets_when_quantized(const Requirement& given, Metrics metrics) {
  std::erase_if(metrics.parts, [](const Part& part) { return part.level <= kQuantizedPartLevel; });
  const Requirement lax{std::min(given.min_cosine, kQuantizedCosine),
                        std::max(given.max_relative_l2, kQuantizedRelativeL2),
                        std::max(given.max_mismatch, kQuantizedRelativeL2), given.atol};
  return lax.met_by(metrics);
}

/// Sorts the baseline's results for one output into the device's own rounding, and damage.
class OutputBaseline {
 public:
  OutputBaseline(const Workload& workload, std::size_t output, Requirement requirement,
                 const std::vector<TensorMap>& calls)
      : name_(workload.outputs[output]),
        requirement_(requirement),
        is_quantized_(quantizes(workload.model.graph)),
        calls_(calls),
        trusted_(calls.size()) {
    for (const Case& its : workload.cases) truths_.push_back(its.expected[output]);
    yardstick_ = is_float(truths_[0].dtype()) ? float_yardstick(truths_) : integer_yardstick(truths_);
    requirement_.max_mismatch = std::max(requirement.max_mismatch, kFlippedShare);
  }

  void judge(FirstCalls& first_calls) {
    std::vector<std::size_t> doubtful;
    for (std::size_t call = 0; call < calls_.size(); ++call) {
      if (!is_acceptable(input_of(call), calls_[call])) continue;
      // Nothing came before the first call that could have spoilt it.
      if (call == 0 || yardstick_->is_rounding(input_of(call), result(call))) {
        trust(call);
      } else {
        doubtful.push_back(call);
      }
    }
    settle(doubtful, first_calls);
    for (std::size_t call = truths_.size(); call < calls_.size(); ++call) {
      const std::size_t input = input_of(call);
      if (!trusted_[call] || !trusted_[input]) continue;
      yardstick_->learn_unsteadiness(input, result(input), result(call));
      has_repeat_ = true;
    }
  }

  bool is_trusted(std::size_t call) const { return call < trusted_.size() && trusted_[call]; }

  ValueLimits tolerance_of(std::size_t input, const Requirement& given) const {
    // The reference's values are not the device's own, and without a repeat nothing is known of its steadiness.
    return yardstick_->tolerance(input, given, is_trusted(input) && has_repeat_);
  }

 private:
  std::size_t input_of(std::size_t call) const { return call % truths_.size(); }
  const Tensor& result(std::size_t call) const { return calls_[call].at(name_); }

  void trust(std::size_t call) {
    trusted_[call] = true;
    yardstick_->learn_error(input_of(call), result(call));
  }

  bool is_acceptable(std::size_t input, const TensorMap& outputs) const {
    if (!outputs.contains(name_)) return false;
    const Tensor& got = outputs.at(name_);
    const std::optional<Metrics> metrics = measure_alike(truths_[input], got);
    if (!metrics) return false;
    const bool passes = is_quantized_ ? meets_when_quantized(requirement_, *metrics) : requirement_.met_by(*metrics);
    return (passes || yardstick_->is_rounding(input, got)) && !yardstick_->is_anothers(input, got);
  }

  /// The requirement lets a few damaged values through. So an error that is larger than those known counts as the
  /// device's own only if a new process has it too.
  void settle(std::vector<std::size_t> doubtful, FirstCalls& first_calls) {
    const auto excess = [&](std::size_t call) { return yardstick_->excess(input_of(call), result(call)); };
    for (int denials = 0; !doubtful.empty() && denials < kMostDenials;) {
      std::vector<double> excesses(doubtful.size());
      std::ranges::transform(doubtful, excesses.begin(), excess);
      const auto place = std::ranges::max_element(excesses) - excesses.begin();
      if (excesses[place] <= 1) break;
      const std::size_t worst = doubtful[place];
      const TensorMap& again = first_calls.of(input_of(worst));
      if (is_acceptable(input_of(worst), again)) yardstick_->learn_error(input_of(worst), again.at(name_));
      doubtful.erase(doubtful.begin() + place);
      if (excess(worst) <= 1) {
        trust(worst);
      } else {
        ++denials;
      }
    }
    std::erase_if(doubtful, [&](std::size_t call) { return excess(call) > 1; });
    for (const std::size_t call : doubtful) trust(call);
  }

  std::string name_;
  Requirement requirement_;
  bool is_quantized_;
  const std::vector<TensorMap>& calls_;
  std::vector<bool> trusted_;
  bool has_repeat_ = false;
  std::vector<Tensor> truths_;
  std::unique_ptr<Yardstick> yardstick_;
};

/// Notes the first call that the stream would have called wrong, as it may never be wrong again.
void find_wrong_call(Workload& workload, std::size_t output, const OutputBaseline& baseline,
                     const std::vector<TensorMap>& calls) {
  const std::string& name = workload.outputs[output];
  const std::size_t end = workload.wrong_call ? workload.wrong_call->number - 1 : calls.size();
  for (std::size_t call = 0; call < end; ++call) {
    const auto is_right_for = [&](const Case& its) {
      return calls[call].contains(name) &&
             is_rounding_of(its.expected[output], calls[call].at(name), its.tolerances[output]);
    };
    if (baseline.is_trusted(call) || is_right_for(workload.cases[call % workload.cases.size()])) continue;
    workload.wrong_call = {static_cast<std::int64_t>(call + 1), output,
                           std::ranges::any_of(workload.cases, is_right_for)};
    return;
  }
}

bool differ_in(const Case& a, const Case& b, std::size_t output) {
  return can_be_told_apart(a.expected[output], a.tolerances[output], b.expected[output], b.tolerances[output]);
}

void drop_alike(Workload& workload) {
  std::vector<Case> kept;
  for (Case& its : workload.cases) {
    const auto is_alike = [&](const Case& other) {
      for (std::size_t output = 0; output < workload.outputs.size(); ++output) {
        if (differ_in(its, other, output)) return false;
      }
      return true;
    };
    if (std::ranges::none_of(kept, is_alike)) kept.push_back(std::move(its));
  }
  workload.alike = std::ssize(workload.cases) - std::ssize(kept);
  workload.cases = std::move(kept);
  for (std::size_t output = 0; output < workload.outputs.size(); ++output) {
    const bool varies =
        std::ranges::any_of(workload.cases, [&](const Case& its) { return differ_in(its, workload.cases[0], output); });
    for (Case& its : workload.cases) its.tolerances[output].allowance.varies = varies;
  }
}

/// The worker compares the 8-bit floats and 4-bit integers as bytes.
bool is_compared_as_bytes(DType type) { return type > DType::bf16; }

}  // namespace

void take_baseline(Workload& workload, const Spec& target, const Options& options, Identity& identity) {
  const std::vector<TensorMap> calls = run_in_turn(workload, target, options.timeout, identity);
  FirstCalls first_calls(workload, target, options.timeout, calls);
  for (std::size_t output = 0; output < workload.outputs.size(); ++output) {
    const std::string& name = workload.outputs[output];
    const std::optional<DType> declared =
        std::ranges::find(workload.model.graph.outputs, name, &ValueInfo::name)->dtype;
    OutputBaseline baseline(workload, output, options.requirement, calls);
    baseline.judge(first_calls);
    for (std::size_t position = 0; position < workload.cases.size(); ++position) {
      Case& its = workload.cases[position];
      Tensor& expected = its.expected[output];
      if (baseline.is_trusted(position)) {
        const std::optional<Metrics> metrics = measure_alike(expected, calls[position].at(name));
        if (metrics && !options.requirement.met_by(*metrics)) workload.shortfall = metrics;
        expected = calls[position].at(name);
      } else {
        its.wrong_alone = position < calls.size();
        if (declared && is_compared_as_bytes(*declared)) expected = converted(expected, *declared);
      }
      its.tolerances.push_back(is_compared_as_bytes(expected.dtype())
                                   ? ValueLimits{}
                                   : baseline.tolerance_of(position, options.requirement));
    }
    find_wrong_call(workload, output, baseline, calls);
  }
  for (std::size_t position = 0; position < workload.cases.size(); ++position) {
    if (workload.cases[position].wrong_alone || position >= calls.size()) workload.replaced.push_back(position + 1);
  }
  drop_alike(workload);
}

}  // namespace whydiff
