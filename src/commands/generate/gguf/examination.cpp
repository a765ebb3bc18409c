#include "commands/generate/gguf/examination.h"

#include <algorithm>

#include "commands/generate/gguf/reproducer.h"
#include "commands/generate/step_search.h"
#include "findings/facts/generation.h"
#include "findings/verdict.h"
#include "ir/origin.h"

namespace whydiff::generation {
namespace {

/// Two runs that round otherwise lie 1.4 times as far apart as each does from the truth.
constexpr double kBeyondOwnRounding = 3;

class Examination {
 public:
  Examination(LlamaDecoder& decoder, WrongSide side, const Transcript& transcript, std::int64_t step,
              const Options& options)
      : decoder_(decoder),
        side_(side),
        transcript_(transcript),
        step_(step),
        options_(options),
        pieces_(decoder.pieces_of(transcript.script.fed_at(step))) {}

  Report report() {
    rewind(0);
    Report report;
    for (const Tokens& piece : pieces_) {
      RecordedRun run(decoder_.record(piece), decoder_.file(), options_);
      report = run.judge_as(decoder_.identity(), options_);
      const bool is_last = &piece == &pieces_.back();
      if (is_last && std::ranges::none_of(report.findings, is_fault)) add_fault_of_fusion(run, report);
      if (!is_last && std::ranges::none_of(report.findings, is_fault)) continue;
      add_graph_reproducer(run, decoder_.spec(), options_, report);
      break;
    }
    return report;
  }

 private:
  /// Up to this piece of the step.
  void rewind(std::size_t piece) {
    decoder_.begin(true);
    for (std::int64_t step = 0; step < step_; ++step)
      decoder_.feed(transcript_.script.fed_at(step), Decoder::Logits::last);
    for (std::size_t i = 0; i < piece; ++i) decoder_.feed(pieces_[i], Decoder::Logits::last);
  }

  /// A backend fuses only nodes that it is given together, which it is not while they are recorded.
  void add_fault_of_fusion(const RecordedRun& run, Report& report) {
    if (step_ >= std::ssize(transcript_.steps)) return;
    const Distribution truth = Distribution(load(run.truth.tensors, run.logits()));
    const Distribution recorded = Distribution(load(run.tensors, run.logits()));
    const Sketch& untouched = transcript_.sketch(side_, step_);
    const double apart = Sketch(recorded).error_of(truth);
    const double together = untouched.error_of(truth);
    const double limit = std::max(kBeyondOwnRounding * apart, decoder_.roundoff());
    if (!(untouched.error_of(recorded) > limit && together > apart)) return;

    std::vector<const Node*> kernels;
    for (const Node& node : run.imported.model.graph.nodes) {
      if (run.imported.kernels.contains(node.outputs[0])) kernels.push_back(&node);
    }
    const auto is_wrong_with = [&](std::int64_t count) {
      rewind(pieces_.size() - 1);
      return Sketch(Distribution(decoder_.feed_apart(pieces_.back(), count))).error_of(recorded) > limit;
    };
    Finding finding{.cause = Cause::nondeterministic,
                    .wrong_side = WrongSide::target,
                    .facts = {GenerationFact{generation_facts::OnlyWhenFused{together, apart}}}};
    if (is_wrong_with(0)) {
      std::int64_t wrong = 0;
      std::int64_t right = std::ssize(kernels);
      while (right - wrong > 1) (is_wrong_with((wrong + right) / 2) ? wrong : right) = (wrong + right) / 2;
      finding.cause = Cause::graph_rewrite;
      finding.confirmed = true;
      finding.tensor = kernels[wrong]->outputs[0];
      // Setting a node apart from the next one also sets that apart from it.
      for (const Node* node : std::span(kernels).subspan(wrong, std::min<std::size_t>(2, kernels.size() - wrong)))
        finding.nodes.push_back(shown_name(*node));
    }
    report.findings.insert(report.findings.begin(), std::move(finding));
    decide(report);
  }

  LlamaDecoder& decoder_;
  WrongSide side_;
  const Transcript& transcript_;
  std::int64_t step_;
  const Options& options_;
  std::vector<Tokens> pieces_;
};

}  // namespace

Report examine_side(LlamaDecoder& decoder, WrongSide side, const Transcript& transcript, std::int64_t step,
                    const Options& options) {
  decoder.keep_layers(false);
  return Examination(decoder, side, transcript, step, options).report();
}

}  // namespace whydiff::generation
