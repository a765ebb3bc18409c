#include "commands/generate/generate.h"

#include <algorithm>
#include <cmath>

#include "causes/failure.h"
#include "commands/generate/batches.h"
#include "commands/generate/gguf/pair.h"
#include "commands/generate/onnx/pair.h"
#include "commands/generate/step_search.h"
#include "findings/facts/generation.h"
#include "findings/facts/reproducer.h"
#include "findings/invocation.h"
#include "findings/verdict.h"
#include "ir/ggml/gguf.h"
#include "judge/live_side.h"
#include "runtime/runnable.h"
#include "runtime/worker_session.h"

namespace whydiff {
namespace generation {
namespace {

using namespace generation_facts;

constexpr const char* kUsualPrompt = "Once upon a time, in a small village by the sea, there lived";
constexpr std::int64_t kMostTokens = 1 << 20;
constexpr std::array kSides{WrongSide::target, WrongSide::reference};

bool passes(const Finding& finding) { return verdict_of(finding.cause) == Verdict::pass; }
bool fails(const Finding& finding) { return verdict_of(finding.cause) == Verdict::fail; }

double roundoff_shown(const Identity& side) {
  const DeviceModel device = side.arithmetic.value_or(DeviceModel{number_of(side.precision.value_or(DType::f32))});
  return std::max({roundoff_of(device.storage), roundoff_of(device.operands), roundoff_of(device.accumulator)});
}

class Generation {
 public:
  Generation(const GenerateRequest& request, const Options& options, Pair& pair)
      : request_(request), options_(options), pair_(pair), search_(pair, transcript_, options) {
    transcript_.max_kl = results_.max_kl = request.max_kl;
  }

  Report diagnose() {
    try {
      transcript_.script.prompt = results_.prompt = prompt();
      pair_.reserve(std::ssize(results_.prompt) + request_.tokens);
      write_steps(pair_, request_.tokens, transcript_);
      is_written_ = true;
      use_both_sides();
      conclude();
    } catch (const WorkerFailure& failure) {
      blame_worker(failure);
    } catch (const Refusal& refusal) {
      if (results_.prompt.empty() || is_written_) throw;
      if (!shows_fault_of_runtime()) throw with_step(refusal);
    } catch (const BeyondExact& error) {
      if (is_written_) throw;
      throw with_step(error);
    }
    return finish();
  }

 private:
  Tokens prompt() {
    Tokens tokens = request_.prompt ? pair_.tokenize(*request_.prompt) : request_.prompt_ids.value_or(Tokens{});
    if (!request_.prompt && !request_.prompt_ids) return made_up_prompt();
    if (tokens.empty()) throw Error("the prompt has no tokens. Give some text, or ids such as --prompt-ids 1,2,3.");
    const std::int64_t vocabulary = pair_.decoder(WrongSide::reference).vocabulary().value_or(INT32_MAX);
    for (const std::int64_t token : tokens) {
      if (token < 0 || token >= vocabulary)
        throw Error("the prompt has the token {}, and {} knows only 0 to {}.", token, request_.model, vocabulary - 1);
    }
    return tokens;
  }

  Tokens made_up_prompt() {
    try {
      Tokens tokens = pair_.tokenize(kUsualPrompt);
      notes_.emplace_back(GenerationFact{MadeUpPrompt{true}});
      return tokens;
    } catch (const Refusal&) {
      throw;
    } catch (const Error&) {
      notes_.emplace_back(GenerationFact{MadeUpPrompt{false}});
      return {1, 2, 3, 4, 5, 6, 7, 8};
    }
  }

  /// All that needs the reference beside the target, so that its memory is free for the replay.
  void use_both_sides() {
    for (const WrongSide side : kSides) {
      Decoder& decoder = pair_.decoder(transcript_.active = side);
      try {
        batches_[side] = compare_with_batch(decoder, side, transcript_);
      } catch (const Refusal&) {
        // Users never ask it for several tokens after a past.
      }
      if (batches_[side].empty()) notes_.emplace_back(GenerationFact{NoBatch{decoder.identity().label}});
    }
    results_.target_tokens = own_tokens(pair_.decoder(transcript_.active = WrongSide::target), transcript_);
    if (options_.closeup && pair_.watch_layers()) add_layers(pair_, transcript_);
    spell();
    pair_.decoder(WrongSide::reference).close();
  }

  void spell() {
    const Tokens& chosen = transcript_.script.chosen;
    const std::int64_t parting = transcript_.first_different_token().value_or(std::ssize(chosen));
    const Tokens& own = results_.target_tokens;
    try {
      const Names texts = pair_.spell({results_.prompt,
                                       {chosen.begin(), chosen.begin() + parting},
                                       {chosen.begin() + parting, chosen.end()},
                                       {own.begin() + parting, own.end()}});
      results_.texts = {texts.at(0), texts.at(1), texts.at(2), texts.at(3)};
    } catch (const Error& error) {
      notes_.emplace_back(GenerationFact{NoTexts{error.what()}});
    }
  }

  void show(std::int64_t step, Report report) {
    report_ = std::move(report);
    results_.shown_step = step;
    std::erase_if(report_.findings, passes);
    for (Finding& finding : report_.findings) finding.step = step;
  }

  /// Shows the step again with a reproducer, if one is wanted of its first finding.
  void reproduce(std::int64_t step) {
    if (options_.reproducer.empty()) return;
    const Report again = search_.report_again(step, options_.reproducer);
    report_.reproducer = again.reproducer;
    std::ranges::copy_if(again.notes, std::back_inserter(notes_),
                         [](const Fact& note) { return note.in<ReproducerFact>() != nullptr; });
    has_tried_reproducer_ = true;
  }

  const Identity& shown(WrongSide side) const { return side == WrongSide::target ? report_.target : report_.reference; }
  double roundoff(WrongSide side) const {
    return std::max(pair_.decoder(side).roundoff(), roundoff_shown(shown(side)));
  }

  std::vector<Finding> twin_faults() {
    return pair_.find_twin_faults(
        transcript_, rounding_in_logits(std::max(roundoff(WrongSide::target), roundoff(WrongSide::reference))));
  }

  std::optional<Finding> cache_error() {
    std::optional<Finding> found;
    for (const WrongSide side : kSides) {
      std::optional<Finding> own = find_cache_error(batches_[side], shown(side), roundoff(side), request_.max_kl);
      if (!own) continue;
      own->wrong_side = found ? WrongSide::both : side;
      if (found) found->wrong_side = WrongSide::both;
      if (!found) found = std::move(own);
    }
    return found;
  }

  void conclude() {
    std::vector<Finding>& findings = report_.findings;
    if (const std::optional<std::int64_t> step = search_.find_first_fault()) {
      conclude_from_fault(*step);
      return;
    }
    // Any step's gap is one of the whole.
    const auto doubt = std::ranges::find_if(search_.reports(), [](const auto& examined) {
      return std::ranges::count(examined.second.findings, Cause::unmeasured, &Finding::cause) > 0;
    });
    const std::int64_t last = std::ssize(transcript_.steps) - 1;
    const std::int64_t step =
        transcript_.first_over_limit().value_or(doubt == search_.reports().end() ? last : doubt->first);
    show(step, search_.report_on(step));
    const std::optional<Finding> cache = cache_error();
    // A wrong cache also takes a twin away from its original.
    const std::vector<Finding> faults = cache ? std::vector{*cache} : twin_faults();
    if (faults.empty() && transcript_.first_over_limit()) {
      explain_drift(step);
      return;
    }
    std::erase_if(findings, fails);
    if (std::isnan(transcript_.steps[last].kl)) {
      findings = {unmeasured_finding(Gap::inputs, "", GenerationFact{NoChoice{}})};
      findings[0].step = last;
    }
    findings.insert(findings.begin(), faults.begin(), faults.end());
    if (findings.empty()) findings.push_back(passing_finding());
  }

  void conclude_from_fault(std::int64_t step) {
    show(step, search_.report_on(step));
    std::vector<Finding>& findings = report_.findings;
    std::erase_if(findings, [](const Finding& finding) { return fails(finding) && !is_fault(finding); });
    reproduce(step);
    // A kernel that is wrong for one token also disagrees with the batch, and naming it says more.
    std::optional<Finding> cache = pair_.concerns_cache(findings.front()) ? cache_error() : std::nullopt;
    if (!cache) return;
    std::tie(cache->nodes, cache->tensor, cache->step) = std::tuple(findings[0].nodes, findings[0].tensor, step);
    findings.insert(findings.begin(), std::move(*cache));
  }

  void explain_drift(std::int64_t step) {
    std::vector<Finding>& findings = report_.findings;
    if (std::optional<Finding> own = pair_.explain(transcript_, step, search_.options_for(step))) {
      std::erase_if(findings, fails);
      findings.insert(findings.begin(), std::move(*own));
    } else if (std::ranges::any_of(findings, fails)) {
      reproduce(step);
    } else {
      findings.insert(findings.begin(), {.cause = Cause::divergence, .facts = {GenerationFact{Unexplained{}}}});
    }
    findings.front().step = step;
    findings.front().facts.emplace_back(GenerationFact{OverLimit{step, transcript_.steps[step].kl, request_.max_kl}});
  }

  Finding passing_finding() const {
    const double largest = std::ranges::max(transcript_.steps, {}, &StepResult::kl).kl;
    const std::optional<std::int64_t> parting = transcript_.first_different_token();
    if (!parting) return {.facts = {GenerationFact{SameText{std::ssize(transcript_.steps), largest}}}};
    const StepResult& step = transcript_.steps[*parting];
    const NearTie tie{step.reference_probability, step.target_token_probability, largest, request_.max_kl};
    return {.cause = Cause::near_tie, .facts = {GenerationFact{tie}}, .step = parting};
  }

  /// Looks for the node at which the next step fails. False if the step does not fail by itself.
  bool examine_failed_step() {
    const std::int64_t step = std::ssize(transcript_.steps);
    for (const WrongSide side : kSides) pair_.decoder(side).close();
    Report report = pair_.examine(transcript_, step, options_);
    if (std::ranges::none_of(report.findings, is_fault)) return false;
    show(step, std::move(report));
    return has_tried_reproducer_ = true;
  }

  void blame_worker(const WorkerFailure& failure) {
    const WrongSide side = transcript_.active;
    report_ = {.findings = {failure_finding(failure, pair_.decoder(side).identity().label, side)}};
    if (is_written_ || results_.prompt.empty()) return;
    report_.findings[0].step = std::ssize(transcript_.steps);
    try {
      examine_failed_step();
    } catch (const std::runtime_error&) {
      // The failure stands as it was first seen.
    }
  }

  /// A refusal is a finding only if the runtime is shown to be at fault.
  bool shows_fault_of_runtime() {
    try {
      return examine_failed_step();
    } catch (const Error&) {
      return false;
    }
  }

  Error with_step(const Error& error) const {
    const std::int64_t step = std::ssize(transcript_.steps);
    if (step == 0) return error;
    return Error("at step {}, with {} in the cache: {} If that is more than the model takes, lower --tokens.", step,
                 counted(std::ssize(results_.prompt) + step - 1, "token"), error.what());
  }

  Report finish() {
    report_.command = "generate";
    std::tie(report_.model, report_.target_model) = std::pair(request_.model, request_.target_model);
    for (const auto& [side, identity] :
         {std::pair(WrongSide::reference, &report_.reference), {WrongSide::target, &report_.target}}) {
      if (identity->label.empty()) *identity = pair_.decoder(side).identity();
    }
    report_.notes.insert(report_.notes.begin(), notes_.begin(), notes_.end());
    if (!options_.reproducer.empty() && !has_tried_reproducer_) {
      using enum reproducer_facts::Hindrance;
      const Finding& root = report_.findings.front();
      const bool is_in_twin =
          !request_.target_model.empty() && (root.cause == Cause::conversion || root.cause == Cause::quantization);
      report_.notes.emplace_back(ReproducerFact{reproducer_facts::NotWritten{!fails(root) ? no_fault
                                                                             : is_in_twin ? fault_in_conversion
                                                                                          : in_no_one_call}});
    }
    results_.first_different_token = transcript_.first_different_token();
    for (const auto& [step, report] : search_.reports()) results_.replayed_steps.push_back(step);
    results_.steps = std::move(transcript_.steps);
    report_.generation = std::make_shared<GenerationResults>(std::move(results_));
    decide(report_);
    return std::move(report_);
  }

  const GenerateRequest& request_;
  const Options& options_;
  Pair& pair_;
  Transcript transcript_;
  StepSearch search_;
  std::map<WrongSide, std::vector<Disagreement>> batches_;
  GenerationResults results_;
  Report report_;
  Facts notes_;
  bool is_written_ = false;
  bool has_tried_reproducer_ = false;
};

}  // namespace
}  // namespace generation

Report generate(const GenerateRequest& request, const Options& options) {
  if (request.prompt && request.prompt_ids) throw Error("give the prompt as text or as ids, not both.");
  if (request.tokens < 1 || request.tokens > generation::kMostTokens)
    throw Error("tokens must be from 1 to {}, not {}.", generation::kMostTokens, request.tokens);
  if (!(request.max_kl >= 0 && std::isfinite(request.max_kl)))
    throw Error("the limit on the KL divergence must be a number from 0 up, not {}.", request.max_kl);
  const bool is_gguf = ggml::is_gguf(request.model);
  if (!request.target_model.empty() && ggml::is_gguf(request.target_model) != is_gguf) {
    throw Error("{} and {} must both be GGUF files, or both ONNX decoders.", request.model, request.target_model);
  }
  const std::unique_ptr<generation::Pair> pair =
      is_gguf ? generation::open_gguf_pair(request, options) : generation::open_onnx_pair(request, options);
  Report report = generation::Generation(request, options, *pair).diagnose();
  Invocation given{request.model, request.target_model, request.reference.value_or(""), request.target.value_or(""), {},
                   options};
  if (request.prompt) given.prompts = {*request.prompt};
  if (request.prompt_ids) given.prompt_ids.assign(request.prompt_ids->begin(), request.prompt_ids->end());
  if (request.tokens != GenerateRequest().tokens) given.tokens = request.tokens;
  if (request.max_kl != generation::kUsualMaxKl) given.max_kl = request.max_kl;
  report.invocation = recorded(std::move(given));
  return report;
}

}  // namespace whydiff
