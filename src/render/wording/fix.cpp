#include "render/wording/fix.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "findings/facts/fix.h"
#include "render/wording/families.h"
#include "render/wording/metrics.h"
#include "runtime/emulation.h"

namespace whydiff {
namespace {

using namespace fix_facts;

void word(const UnusableOutput& fact, const Finding& finding, Wording& wording) {
  constexpr std::array kProblems{"it depends on random numbers", "it is not a numeric tensor",
                                 "it is all NaN or Inf in f64"};
  wording.summary = fmt::format("Output \"{}\" cannot verify a conversion: {}.", finding.tensor,
                                kProblems.at(static_cast<std::size_t>(fact.why)));
  wording.advice = "Export the model in inference mode, with tensors as outputs, and give it real inputs.";
}

void word(const HarmfulCasts& /*fact*/, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      "The model's own Casts to f16 overflow, and that changes its outputs, so they cannot verify a conversion.";
  wording.advice = "Give the f32 model that this one was converted from.";
}

void word(const ChosenOnMadeUpInput& /*fact*/, const Finding& /*finding*/, Wording& wording) {
  wording.summary = "It was made for a made-up input. Real ones may be far larger, and overflow or be clipped.";
  wording.advice = "Convert it again with real inputs, and several: --input FILE or --input FOLDER.";
}

void word(const NeedsEverySample& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format(
      "Twice, the result failed on inputs that were set aside to check it, last on {}. So the file was made for all "
      "the inputs, and nothing shows that it works for new ones.",
      text_of(fact.last_miss));
  wording.advice = "Give more inputs, of every kind that the model will meet.";
}

void word(const RemedyDropped& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("The remedy {} worked in float64 but not on {}, so it was not used.",
                                name_of(fact.remedy), fact.runtime);
}

void word(const Requantized& fact, const Finding& finding, Wording& wording) {
  word_requantized(fact, finding, wording);
}

void word(const Unrepairable& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      fmt::format("Even with every node in f32, the model misses the requirement on {}.", text_of(fact.best));
  wording.advice =
      "Loosen --max-relative-l2 or --min-cosine. If the inputs or outputs are f16 and cannot hold the values, export "
      "the model in f32 "
      "and convert that.";
}

void word(const Converted& fact, const Finding& finding, Wording& wording) {
  const std::string_view type = name_of(fact.precision);
  wording.summary =
      fmt::format("{}, the written file meets the requirement on {}. At worst, {}.",
                  fact.like ? "On " + spec_for(*fact.like) : fmt::format("On a simulated device that stores {}", type),
                  samples_text(fact.samples), text_of(fact.worst));
  if (fact.all_narrow) {
    const std::string error = text_of(*fact.all_narrow);
    wording.details.push_back(finding.confirmed ? fmt::format("With every node in {}, it fails on {}.", type, error)
                                                : fmt::format("With every node in {}, it meets the requirement too "
                                                              "({}). Some stay in f32 as a margin for other inputs.",
                                                              type, error));
  }
  if (!fact.has_full_margin)
    wording.details.emplace_back(
        "Even with every node in f32 it only just meets the requirement, so other inputs may miss it.");
  add_doubt_of_one_sample(fact.samples, wording);
  if (!fact.loaded_by.empty())
    wording.details.push_back(fmt::format("It loads on {}.", joined(fact.loaded_by, " and ")));
  wording.evidence.insert(wording.evidence.end(), {{"relative_l2", fact.level}, {"margin", fact.margin}});
  wording.advice = device_check_advice("run", fact.written);
}

void word(const UnnamedNodes& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      fmt::format("A converter knows nodes by name, and these have none in the model: {}.", listed(fact.nodes, 3));
}

void word(const LittleHeadroom& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      fmt::format("\"{}\" must stay {}, which ends at {:.0f}, and reaches {:.0f}. Other inputs may overflow it.",
                  fact.tensor, name_of(fact.type), format_of(fact.type).largest, fact.peak);
}

void word(const SecondFit& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format(
      "A first attempt failed on an input that was set aside to check it ({}). This one includes that input, and was "
      "checked on others.",
      text_of(fact.miss));
}

void word(const NoKernels& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("On the CPU, {} does not load it in bf16: {}", fact.spec, fact.refusal);
}

void word(const WeightsNotInOriginal& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format(
      "The original has no weights like {}, so they stay as they are. Give the exact model that was quantized, after "
      "any preprocessing.",
      listed(fact.weights, 3));
}

void word(const FixedNodes& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("These are quantized in a form that fix cannot change: {}.", listed(fact.nodes, 3));
}

void word(const RuntimeNotTried& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fact.refusal ? fmt::format("Not tried on {}, which does not load the original either: {}",
                                               fact.spec, *fact.refusal)
                                 : fmt::format("Not tried on {}, which is not installed.", fact.spec);
}

}  // namespace

std::string text_of(const OutputError& error) {
  return fmt::format("{} \"{}\"{}: {}", error.is_piece ? "the output's source tensor" : "output", error.tensor,
                     error.sample.empty() ? "" : " of " + error.sample,
                     error.metrics ? error_text(*error.metrics) : "missing, or of another shape");
}

std::string device_check_advice(std::string_view command, const std::string& written) {
  return fmt::format(
      "Check it on your device: give `whydiff {}` the same model and inputs, {} as --target-model, and the device as "
      "--target.",
      command, written);
}

std::string samples_text(const SampleCounts& samples) {
  if (samples.held_back == 0) return samples.fitted == 0 ? "a made-up input" : counted(samples.fitted, "input");
  return fmt::format("{} set aside to check it, and on the {} that it was made for",
                     counted(samples.held_back, "input"), samples.fitted);
}

void add_doubt_of_one_sample(const SampleCounts& samples, Wording& wording) {
  if (samples.fitted != 1 || samples.held_back > 0) return;
  wording.details.emplace_back(
      "It was made for that one input, which shows little about others. Given several, fix sets some aside as a "
      "check.");
}

std::string fix_headline(const Report& report) {
  if (!report.fix) {
    return report.verdict() == Verdict::fail ? "no choice of nodes meets the requirement, so nothing was written"
                                             : "nothing was written";
  }
  const FixResults& fix = *report.fix;
  const bool is_made_up = std::ranges::any_of(report.findings, [](const Finding& finding) {
    return find_fact<FixFact, ChosenOnMadeUpInput>(finding.facts) != nullptr;
  });
  const std::string doubt = is_made_up ? ", but no real input has checked it" : "";
  if (fix.quantized) return requantization_headline(fix) + doubt;
  const auto chosen = std::ranges::count_if(fix.kept, &KeptNode::is_chosen);
  const auto others = std::ssize(fix.kept) - chosen;
  // Rounded down, so that 100% means all of it.
  return fmt::format("wrote {}, with {} kept in f32{} and {:g}% of the work in {}{}", fix.path, counted(chosen, "node"),
                     others == 0 ? "" : fmt::format(", {} more not converted,", with_commas(others)),
                     std::floor(fix.narrow_work * 1000) / 10, name_of(fix.precision), doubt);
}

std::string_view name_of(KeptFor reason) {
  constexpr std::array kNames{"overflow", "underflow", "rounding", "headroom", "shape", "unsupported"};
  return kNames.at(static_cast<std::size_t>(reason));
}

std::string why_kept(const KeptNode& kept) {
  const std::string size =
      fmt::format("{} {:.3g}", kept.reason == KeptFor::underflow ? "is at most" : "reaches", kept.peak);
  switch (kept.obstacle) {
    case Obstacle::result: return "its result " + size;
    case Obstacle::input: return "its input " + size;
    case Obstacle::constant: return "a constant that it reads " + size;
    case Obstacle::sum: return "a sum inside it " + size;
    case Obstacle::angles: return "it handles angles that grow with a position";
    case Obstacle::needed_digits: return "the outputs need its full precision";
    case Obstacle::lost_digits: return "it is among those whose rounding costs most";
    case Obstacle::folded: return "they compute shapes or settings";
    case Obstacle::other_domain: return "they are not ONNX's own operators";
    case Obstacle::subgraphs: return "they hold subgraphs";
    case Obstacle::sequences: return "they work on sequences";
    case Obstacle::fixed_types: return "ONNX or the model fixes their types";
    case Obstacle::refused: return "a runtime does not load them in f16";
  }
  return "";
}

std::string outcome_if_narrow(const KeptNode& kept) {
  if (!kept.otherwise) return "";
  return (kept.is_tried_alone ? "" : "together with the other kept nodes, ") + text_of(*kept.otherwise);
}

bool word_fix_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  return visit_in<FixFact>(fact, [&](const auto& kind) { word(kind, finding, wording); });
}

}  // namespace whydiff
