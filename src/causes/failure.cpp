#include "causes/failure.h"

#include <algorithm>
#include <chrono>
#include <map>

#include "causes/fault_search.h"
#include "core/deadline.h"
#include "findings/facts/judge.h"
#include "ir/origin.h"
#include "runtime/runner_session.h"
#include "runtime/runtime_words.h"
#include "runtime/worker_session.h"

namespace whydiff {
namespace {

using search_facts::FailurePlace;
using search_facts::SettingTried;

/// The messages of a model and of its part differ in paths, in the nodes that they list, and little else.
constexpr double kLeastSharedWords = 0.6;
/// A search for a hang cannot wait for --timeout each time. It waits this many times as long as exact and an empty
/// session took together, and only its answer gets the whole timeout.
constexpr double kPatience = 10;
constexpr double kLeastWaitSeconds = 1;
constexpr int kMostStalls = 30;

/// Without "failed while loading m.onnx", which every message has.
NameSet reason_in(const WorkerFailure& failure) {
  const Names words = split(failure.what(), ' ');
  constexpr std::ptrdiff_t kPreamble = 4;
  return {words.begin() + std::min(kPreamble, std::ssize(words)), words.end()};
}

/// A runtime may plan its memory by the names of dimensions, so inputs that contradict those are not valid.
void require_one_extent_each(const Model& model, const TensorMap& inputs) {
  std::map<std::string, std::pair<std::string, std::int64_t>> first;
  for (const ValueInfo& input : model.graph.inputs) {
    if (!input.dimensions || !inputs.contains(input.name)) continue;
    const Shape& shape = inputs.at(input.name).shape();
    for (std::size_t axis = 0; axis < std::min(shape.size(), input.dimensions->size()); ++axis) {
      const std::string& symbol = (*input.dimensions)[axis].symbol;
      const auto& [other, extent] = first.try_emplace(symbol, input.name, shape[axis]).first->second;
      if (symbol.empty() || extent == shape[axis]) continue;
      throw Error(
          "the runtime failed on inputs that contradict {}: its dimension \"{}\" is {} in \"{}\" and {} in \"{}\". "
          "Give inputs that agree, or rename one of the dimensions.",
          model.path, symbol, extent, other, shape[axis], input.name);
    }
  }
}

class FailureSearch {
 public:
  FailureSearch(const FailedRun& run, double timeout)
      : run_(run), is_hang_(run.failure.event.cause == Cause::hang), timeout_(timeout), wait_(timeout) {}

  bool explain(Spill& spill, Finding& finding) {
    const auto start = std::chrono::steady_clock::now();
    if (fails_without_nodes()) {
      finding.facts.emplace_back(SearchFact{FailurePlace{FailurePlace::Kind::any_model}});
      return !run_.failure.is_refusal;
    }
    const Truth truth(run_.model, run_.inputs, {}, spill, timeout_);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    if (is_hang_) wait_ = std::min(timeout_, std::max(kLeastWaitSeconds, kPatience * taken.count()));

    const FaultTest test = [&](const Spec& spec, const std::optional<Probe>& probe) {
      return shows(truth, spec, probe);
    };
    after_other_inputs_ = !run_.earlier.empty() && test(run_.spec, {}) == false;
    FaultSearch search(truth, run_.spec, test, is_hang_ ? 1 : kRuntimeRepeats);
    FailurePlace place{FailurePlace::Kind::once, "", truth.failures.empty()};
    const bool recurs = search.experiment().control_ever_fails();
    if (run_.failure.is_refusal && !(recurs && is_runtimes_fault(truth, search))) return false;
    std::optional<Witness> witness = recurs ? search.locate({!after_other_inputs_}) : std::nullopt;
    search_facts::SettingsTried remedies = search.remedies(passes_, witness);
    if (std::exchange(wait_, timeout_) < timeout_ && witness) {
      stalls_ = 0;
      if (!seems_to_fail(search.trial(run_.spec, witness->probe))) witness.reset();
    }
    // A model that is merely slow may be quicker with any setting.
    if (is_hang_ && !witness) remedies = {};

    const bool is_rewrite = std::ranges::any_of(remedies.cures, [](const SettingTried& cure) {
      return cure.kind == SettingTried::Kind::passes || cure.kind == SettingTried::Kind::optimiser ||
             cure.kind == SettingTried::Kind::exposure;
    });
    if (is_rewrite) finding.cause = Cause::graph_rewrite;
    if (recurs) place.kind = witness ? FailurePlace::Kind::nodes : FailurePlace::Kind::not_narrowed;
    place.needs_other_inputs = recurs && after_other_inputs_;
    if (witness) {
      place.op_type = shown_type(truth.node(witness->blamed.back()));
      finding.tensor = outputs_of(run_.model.graph, {witness->blamed.back()}).front();
      const bool is_alone = witness->blamed.size() == 1 && remedies.cures.empty();
      if (is_alone && says_unimplemented(run_.failure.event.what())) {
        place.kind = FailurePlace::Kind::unimplemented;
        remedies = {};
      }
    }
    finding.facts.emplace_back(SearchFact{place});
    search.describe(witness, std::move(remedies), finding);
    return true;
  }

 private:
  std::optional<bool> is_the_failure(const std::optional<RunFailure>& failure) const {
    if (!failure) return false;
    return is_same_failure(failure->event, run_.failure.event) ? std::optional(true) : std::nullopt;
  }

  /// A model that only hands an input back tells a broken setup from a fault. It also makes the runtime list its
  /// passes, which a load that fails does not.
  bool fails_without_nodes() {
    const Graph& graph = run_.model.graph;
    if (graph.inputs.empty() && graph.initializers.empty()) return true;
    const std::string name = graph.inputs.empty() ? graph.initializers.begin()->first : graph.inputs.front().name;
    try {
      const std::optional<RunFailure> failure = failure_of(run_.spec, [&] {
        const std::unique_ptr<Session> session = open_session(run_.spec, timeout_);
        session->load(run_.model, {{name}});
        passes_ = session->passes();
        for (int call = 0; call < kCallsBeforeFailure; ++call) session->infer(run_.inputs);
        // For a device that needs static shapes, the model is loaded only by its first run.
        passes_ = session->passes();
      });
      return is_the_failure(failure) == true;
    } catch (const Error&) {
      // A runner that ignores edits has run its own model.
      return false;
    }
  }

  /// The true values of what the probe reads, in the model's types.
  Recording known_for(const Truth& truth, const std::optional<Probe>& probe) const {
    Recording known;
    for (const auto& [name, tensor] : run_.inputs) known[name] = entry_of(name, tensor);
    const Recording outside = outside_of(truth, truth.tensors, probe);
    for (const std::size_t position : probe ? probe->nodes : NodeList{}) {
      for (const std::string& name : truth.node(position).reads()) {
        if (known.contains(name) || !outside.contains(name) || truth.edges.is_constant(name)) continue;
        known[name] = entry_of(name, converted(load(outside, name), truth.facts.at(name).type));
      }
    }
    return known;
  }

  std::optional<bool> shows(const Truth& truth, const Spec& spec, const std::optional<Probe>& probe) {
    if (stalls_ >= kMostStalls) return std::nullopt;
    const std::optional<RunFailure> failure = failure_of(spec, [&] {
      const std::unique_ptr<Session> session = open_session(spec, wait_);
      const TensorMap feed = load_probe(*session, truth, known_for(truth, probe), probe);
      for (std::size_t i = 0; after_other_inputs_ && i < run_.earlier.size(); ++i) session->infer(run_.earlier[i]);
      for (int call = 0; call < kCallsBeforeFailure; ++call) session->infer(feed);
    });
    if (failure && failure->event.cause == Cause::hang) stalls_ += is_hang_ ? 1 : kMostStalls;
    return is_the_failure(failure);
  }

  /// exact is laxer than ONNX about types and declared shapes, so ONNX Runtime's checker is asked too.
  bool is_runtimes_fault(const Truth& truth, const FaultSearch& search) const {
    require_one_extent_each(run_.model, run_.inputs);
    const bool is_ort = run_.spec.runtime == RuntimeKind::onnxruntime;
    const Spec checker = (is_ort ? run_.spec : parse_spec("ort")).with("opt=none");
    if (is_ort && seems_cured(search.trial(checker))) return true;
    if (!truth.failures.empty()) return false;
    Spec bare = run_.spec;
    bare.config.clear();
    const bool may_be_bad_setting = !run_.spec.config.empty() && bare.runtime != RuntimeKind::python;
    if (may_be_bad_setting && seems_cured(search.trial(bare))) return false;
    try {
      const std::optional<RunFailure> refusal =
          failure_of(checker, [&] { open_session(checker, timeout_)->load(run_.model); });
      return run_.model.format != ModelFormat::onnx || !refusal || !says_invalid(refusal->event.what());
    } catch (const Error&) {
      // It is not installed.
      return true;
    }
  }

  const FailedRun& run_;
  bool is_hang_;
  double timeout_;
  double wait_;
  int stalls_ = 0;
  bool after_other_inputs_ = false;
  Names passes_;
};

}  // namespace

std::optional<RunFailure> failure_of(const Spec& spec, const std::function<void()>& call) {
  try {
    call();
    return std::nullopt;
  } catch (const WorkerFailure& failure) {
    return RunFailure{failure};
  } catch (const Refusal& refusal) {
    if (spec.runtime == RuntimeKind::python) return RunFailure{runner_exception(refusal.words, refusal.doing), true};
    std::string reason = on_one_line(refusal.words);
    if (reason.ends_with('.')) reason.pop_back();
    return RunFailure{{Cause::runtime_error, fmt::format("failed while {}: {}", refusal.doing, reason), {}}, true};
  }
}

bool is_same_failure(const WorkerFailure& a, const WorkerFailure& b) {
  if (a.cause != b.cause || a.cause != Cause::runtime_error) return a.cause == b.cause;
  const NameSet ours = reason_in(a);
  const NameSet theirs = reason_in(b);
  const auto shared = std::ranges::count_if(ours, [&](const std::string& word) { return theirs.contains(word); });
  return static_cast<double>(shared) >= kLeastSharedWords * static_cast<double>(std::min(ours.size(), theirs.size()));
}

std::optional<WorkerFailure> failure_in(const Finding& finding) {
  const auto* fact = find_fact<JudgeFact, judge_facts::WorkerFailed>(finding.facts);
  return fact == nullptr ? std::nullopt : std::optional(WorkerFailure(fact->cause, fact->message, fact->log));
}

bool explain_failure(const FailedRun& run, double timeout, Spill& spill, Finding& finding) {
  try {
    return FailureSearch(run, timeout).explain(spill, finding);
  } catch (const Overdue&) {
    // Without exact's run there is nothing to search with.
    return !run.failure.is_refusal;
  }
}

}  // namespace whydiff
