#include "commands/generate/gguf/pair.h"

#include <algorithm>

#include "commands/generate/gguf/conversion.h"
#include "commands/generate/gguf/examination.h"
#include "commands/generate/gguf/weight_costs.h"
#include "commands/generate/step_search.h"
#include "exact/layout.h"
#include "findings/facts/generation.h"
#include "findings/verdict.h"
#include "metrics/alike.h"

namespace whydiff::generation {
namespace {

using namespace generation_facts;

/// The twin's weights are tried on so many of the last tokens, some fifty times over.
constexpr std::int64_t kTokensTried = 16;
/// Of a key on the logits. Less may be the order of a GPU's sums.
constexpr double kLeastEffect = 1e-4;
/// Settings cure a step if they leave at most this share of its KL.
constexpr double kShareLeft = 0.25;

class GgufPair final : public Pair {
 public:
  GgufPair(const GenerateRequest& request, const Options& options)
      : timeout_(options.timeout),
        file_(ggml::read_gguf(request.model)),
        twin_(request.target_model.empty() ? std::nullopt : std::optional(ggml::read_gguf(request.target_model))),
        reference_(file_, reference_spec(request), options.timeout),
        target_(twin_ ? *twin_ : file_, parse_spec(request.target.value_or("llama")), options.timeout) {}

  Decoder& decoder(WrongSide side) override { return side == WrongSide::target ? target_ : reference_; }
  void reserve(std::int64_t tokens) override {
    reference_.reserve(tokens_ = tokens);
    target_.reserve(tokens);
  }
  Tokens tokenize(const std::string& text) override { return reference_.tokenize(text); }
  Names spell(const std::vector<Tokens>& texts) override {
    Names spelled(texts.size());
    std::ranges::transform(texts, spelled.begin(), [&](const Tokens& tokens) { return reference_.spell(tokens); });
    return spelled;
  }
  bool watch_layers() override {
    reference_.keep_layers(true);
    target_.keep_layers(true);
    return true;
  }

  Report examine(const Transcript& transcript, std::int64_t step, const Options& options) override {
    Report report = examine_side(target_, WrongSide::target, transcript, step, options);
    report.reference = reference_.identity();
    // Logits that are the very same were made in the same way.
    const bool is_same = step < std::ssize(transcript.steps) && transcript.steps[step].error == 0;
    if (!is_same && std::ranges::none_of(report.findings, is_fault)) add_reference(transcript, step, options, report);
    for (Finding& finding : report.findings) {
      if (is_same && finding.wrong_side) finding.wrong_side = WrongSide::both;
    }
    add_unreplayed(report);
    report.notes.emplace_back(GenerationFact{RowsAgainstExact{}});
    decide(report);
    return report;
  }

  std::vector<Finding> find_twin_faults(const Transcript& transcript, double /*rounding*/) override {
    if (!twin_) return {};
    const Tokens tokens = transcript.script.through(std::ssize(transcript.steps) - 1);
    const auto logits_of = [&](const ggml::Gguf& file, const std::string& key, const ggml::Metadatum* value) {
      LlamaDecoder trial(file, reference_.spec(), timeout_);
      if (value != nullptr) trial.override_key(key, *value);
      trial.reserve(tokens_);
      trial.forget();
      return trial.feed(tokens, Decoder::Logits::last).logits;
    };
    std::map<const ggml::Gguf*, Tensor> plain;
    return find_conversion_faults(
        file_, *twin_, [&](const ggml::Gguf& file, const std::string& key, const ggml::Metadatum& value) {
          if (!plain.contains(&file)) plain[&file] = logits_of(file, key, nullptr);
          try {
            return level_between(plain.at(&file), logits_of(file, key, &value)) > kLeastEffect;
          } catch (const Refusal&) {
            // The other file loads with it, so the two differ in what it describes.
            return true;
          }
        });
  }

  std::optional<Finding> explain(const Transcript& transcript, std::int64_t step, const Options& options) override {
    if (std::optional<Finding> cured = try_reference_settings(transcript, step, options)) return cured;
    if (!twin_) return std::nullopt;
    const Tokens tokens = transcript.script.through(step);
    const Tokens last =
        reference_.pieces_of(exact::part_of(tokens, std::max<std::int64_t>(std::ssize(tokens) - kTokensTried, 0)))
            .back();
    reference_.begin(true);
    if (last.size() < tokens.size())
      reference_.feed(exact::part_of(tokens, 0, std::ssize(tokens) - std::ssize(last)), Decoder::Logits::last);
    RecordedRun run(reference_.record(last), file_, options);
    return find_costly_weights(run, *twin_, options.requirement.max_relative_l2);
  }

 private:
  /// By default the target's own build, on the CPU.
  static Spec reference_spec(const GenerateRequest& request) {
    if (request.reference) return parse_spec(*request.reference);
    Spec spec = parse_spec("llama:CPU");
    for (const auto& [key, value] : parse_spec(request.target.value_or("llama")).options)
      spec = spec.with(fmt::format("{}={}", key, value));
    return spec;
  }

  void add_reference(const Transcript& transcript, std::int64_t step, const Options& options, Report& report) {
    Report own = examine_side(reference_, WrongSide::reference, transcript, step, options);
    reference_.close();
    own.reference = std::exchange(own.target, report.target);
    report.reference = own.reference;
    const bool says_more = std::ranges::any_of(own.findings, is_fault) ||
                           (own.verdict() == Verdict::fail && report.verdict() != Verdict::fail);
    if (!says_more) return;
    for (Finding& finding : own.findings) {
      if (finding.wrong_side) finding.wrong_side = WrongSide::reference;
    }
    report = std::move(own);
  }

  /// One device does not judge itself.
  static void add_unreplayed(Report& report) {
    if (report.reference.device != report.target.device) return;
    NameSet operators;
    Finding finding = unmeasured_finding(Gap::reference, "", {});
    std::string reason;
    for (const UncheckedNode& node : report.unchecked) {
      const auto* unjudged = node.reason.as<ReplayFact, replay_facts::Unjudged>();
      if (unjudged == nullptr || unjudged->reason != replay_facts::Unjudged::Reason::unsupported) continue;
      operators.insert(node.op_type);
      finding.nodes.push_back(node.node);
      if (reason.empty()) reason = unjudged->detail;
    }
    finding.facts = {GenerationFact{NotReplayed{{operators.begin(), operators.end()}, reason}}};
    if (!operators.empty()) report.findings.push_back(std::move(finding));
  }

  /// The cache's types first, since those are rounding and the others may be another model.
  std::optional<Finding> try_reference_settings(const Transcript& transcript, std::int64_t step,
                                                const Options& options) {
    const std::map<std::string, std::string>& wanted = reference_.spec().config;
    for (const auto& [keys, cause] : {std::pair(Names{"type_k", "type_v"}, Cause::quantization),
                                      {Names{"rope_freq_base", "rope_freq_scale"}, Cause::input_mismatch}}) {
      Spec spec = target_.spec();
      CuredBySettings fact;
      for (const std::string& key : keys) {
        spec.config.erase(key);
        if (wanted.contains(key)) spec.config[key] = wanted.at(key);
        if (const auto& own = target_.spec().config;
            own.contains(key) != wanted.contains(key) || (own.contains(key) && own.at(key) != wanted.at(key)))
          fact.settings.push_back(key);
      }
      if (fact.settings.empty()) continue;
      LlamaDecoder trial(target_.file(), spec, options.timeout);
      trial.reserve(tokens_);
      feed_until(trial, transcript.script, step);
      const Distribution got(trial.feed(transcript.script.fed_at(step), Decoder::Logits::last).logits);
      const Sketch& expected = transcript.sketch(WrongSide::reference, step);
      fact.kl = expected.kl_against(got);
      if (fact.kl <= transcript.max_kl && fact.kl <= kShareLeft * transcript.steps[step].kl)
        return Finding{
            .cause = cause, .wrong_side = WrongSide::target, .confirmed = true, .facts = {GenerationFact{fact}}};
    }
    return std::nullopt;
  }

  double timeout_;
  ggml::Gguf file_;
  std::optional<ggml::Gguf> twin_;
  LlamaDecoder reference_;
  LlamaDecoder target_;
  std::int64_t tokens_ = 0;
};

}  // namespace

std::unique_ptr<Pair> open_gguf_pair(const GenerateRequest& request, const Options& options) {
  return std::make_unique<GgufPair>(request, options);
}

}  // namespace whydiff::generation
