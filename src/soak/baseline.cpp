#include "soak/baseline.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/progress.h"
#include "metrics/metrics.h"
#include "soak/distance.h"
#include "soak/thresholds.h"

namespace whydiff {
namespace {

using namespace soak_thresholds;

double quantile_of(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values.empty() ? 0 : values[static_cast<std::size_t>(share * (values.size() - 1))];
}

/// The target's outputs for each case, and then again for the first few. It has fewer if the target failed.
std::vector<TensorMap> run_in_turn(Workload& workload, const Spec& target, double timeout, Identity& identity) {
  const std::unique_ptr<Session> session = open_session(target, timeout);
  identity = session->identity();
  session->load(workload.model);
  identity = session->identity();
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

/// Judges the baseline of one output. Errors of floats are in units of each case's scale, and those of integers are the
/// share that differs.
class OutputBaseline {
 public:
  OutputBaseline(const Workload& workload, std::size_t output, Requirement requirement)
      : name_(workload.outputs[output]), requirement_(requirement) {
    for (const Case& its : workload.cases) {
      truths_.push_back(its.expected[output]);
      scales_.push_back(rms_of(truths_.back()));
    }
    is_float_ = is_float(truths_[0].dtype());
    // A small output may be near zero by chance, and its rounding errors are then no smaller.
    const double usual = std::max(quantile_of(scales_, 0.5), std::numeric_limits<double>::min());
    for (double& scale : scales_) scale = std::max(scale, usual);
    requirement_.max_mismatch = std::max(requirement.max_mismatch, kFlippedShare);
  }

  void judge(const std::vector<TensorMap>& calls, FirstCalls& first_calls) {
    const std::size_t count = truths_.size();
    std::vector<Standing> standings;
    standings.reserve(calls.size());
    for (std::size_t call = 0; call < calls.size(); ++call) standings.push_back(standing_of(call % count, calls[call]));
    const double limit = kNoiseMargin * own_error(standings, first_calls);
    const auto is_trusted = [&](std::size_t call) {
      return call < calls.size() &&
             (standings[call].is_rounding || (standings[call].passes && standings[call].error <= limit));
    };
    for (std::size_t call = 0; call < count + kRepeats; ++call) {
      if (call < count) trusted.push_back(is_trusted(call));
      if (!is_trusted(call)) continue;
      noise_ = std::max(noise_, standings[call].error);
      const std::size_t position = call % count;
      if (call >= count && trusted[position]) {
        unsteadiness_ = std::max(unsteadiness_, error_of(position, calls[position].at(name_), calls[call].at(name_)));
      }
    }
    // The reference's values are not the device's own, and without a repeat nothing is known of its steadiness.
    if (std::count(trusted.begin(), trusted.end(), false) > 0 || calls.size() <= count) {
      unsteadiness_ = std::max(unsteadiness_, noise_);
    }
  }

  ledger::Allowance allowance_of(std::size_t position, const Requirement& given) const {
    if (!is_float_) return {0, given.atol, 0, std::max(given.max_mismatch, kNoiseMargin * unsteadiness_)};
    const double scale = scales_[position];
    return {std::max(kSameness * std::max(peak_of(truths_[position]), scale), kNoiseMargin * unsteadiness_ * scale),
            std::max({given.atol, kRounding * scale, kNoiseMargin * std::max(noise_, unsteadiness_) * scale}),
            kRounding, given.max_mismatch};
  }

  /// For each case, whether its first result is right.
  std::vector<bool> trusted;

 private:
  struct Standing {
    /// Whether it meets the accuracy requirement.
    bool passes = false;
    /// Whether it is nearer than any device needs an excuse for.
    bool is_rounding = false;
    double error = HUGE_VAL;
  };

  double error_of(std::size_t position, const Tensor& expected, const Tensor& got) const {
    if (is_float_) return distance(expected, got) / scales_[position];
    const std::optional<Metrics> metrics = measure_alike(expected, got);
    return metrics ? static_cast<double>(metrics->unequal_count) / std::max<std::int64_t>(metrics->count, 1) : HUGE_VAL;
  }

  Standing standing_of(std::size_t position, const TensorMap& outputs) const {
    if (!outputs.contains(name_)) return {};
    const Tensor& truth = truths_[position];
    const Tensor& got = outputs.at(name_);
    const std::optional<Metrics> metrics = measure_alike(truth, got);
    if (!metrics) return {};
    const double error = error_of(position, truth, got);
    // Where outputs are alike, a stale one is within rounding too.
    const auto is_nearer = [&](const Tensor& other) { return kNoiseMargin * error_of(position, other, got) < error; };
    if (error > kNoiseMargin * kSameness && std::ranges::any_of(truths_, is_nearer)) return {};
    const ledger::Allowance least{0, is_float_ ? kRounding * scales_[position] : 0, is_float_ ? kRounding : 0};
    return {requirement_.met_by(*metrics),
            metrics->unequal_count == 0 || (is_float_ && places_beyond(truth, got, least).empty()), error};
  }

  /// The error that the device has by nature. The requirement is too lax to stand for it, as it lets a few damaged
  /// values through, so the worst case that meets it is run again.
  double own_error(const std::vector<Standing>& standings, FirstCalls& first_calls) const {
    std::vector<double> errors;
    std::optional<std::size_t> worst;
    for (std::size_t call = 0; call < standings.size(); ++call) {
      if (!standings[call].passes) continue;
      errors.push_back(standings[call].error);
      if (!standings[call].is_rounding && (!worst || errors.back() > standings[*worst].error)) worst = call;
    }
    if (!worst) return 0;
    const std::size_t position = *worst % truths_.size();
    const Standing again = standing_of(position, first_calls.of(position));
    return std::max(quantile_of(errors, 0), again.passes ? again.error : 0);
  }

  std::string name_;
  Requirement requirement_;
  std::vector<Tensor> truths_;
  std::vector<double> scales_;
  bool is_float_ = true;
  /// The largest error against the reference, and between two runs of a case.
  double noise_ = 0;
  double unsteadiness_ = 0;
};

bool differ_in(const Case& a, const Case& b, std::size_t output) {
  const double sameness = std::max(a.allowances[output].sameness, b.allowances[output].sameness);
  return distance(a.expected[output], b.expected[output]) > ledger::kSeparation * sameness;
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
    for (Case& its : workload.cases) its.allowances[output].varies = varies;
  }
}

/// Each value that is quantized may legally land a step away, and a network's steps add up to more than the accuracy
/// requirement allows. Whether that is too much is for `run` to say.
Requirement requirement_for(const Graph& graph, Requirement given) {
  const bool quantizes = std::ranges::any_of(graph.nodes, [](const Node& node) {
    return node.op_type.starts_with("QLinear") || node.op_type == "QuantizeLinear" ||
           node.op_type.starts_with("DynamicQuantize") || node.op_type == "FakeQuantize";
  });
  if (!quantizes) return given;
  return {std::min(given.min_cosine, kQuantizedCosine), std::max(given.max_relative_l2, kQuantizedRelativeL2),
          std::max(given.max_mismatch, kQuantizedRelativeL2), given.atol};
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
    OutputBaseline baseline(workload, output, requirement_for(workload.model.graph, options.requirement));
    baseline.judge(calls, first_calls);
    for (std::size_t position = 0; position < workload.cases.size(); ++position) {
      Case& its = workload.cases[position];
      Tensor& expected = its.expected[output];
      if (baseline.trusted[position]) {
        const std::optional<Metrics> metrics = measure_alike(expected, calls[position].at(name));
        if (metrics && !options.requirement.met_by(*metrics)) workload.shortfall = error_text(*metrics);
        expected = calls[position].at(name);
      } else {
        its.wrong_alone = position < calls.size();
        if (declared && is_compared_as_bytes(*declared)) expected = converted(expected, *declared);
      }
      its.allowances.push_back(is_compared_as_bytes(expected.dtype())
                                   ? ledger::Allowance{}
                                   : baseline.allowance_of(position, options.requirement));
    }
  }
  for (std::size_t position = 0; position < workload.cases.size(); ++position) {
    if (workload.cases[position].wrong_alone || position >= calls.size()) workload.replaced.push_back(position + 1);
  }
  drop_alike(workload);
}

}  // namespace whydiff
