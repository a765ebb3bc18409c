#include "render/wording/suggestions.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"
#include "findings/facts/cause.h"
#include "findings/facts/fix.h"
#include "findings/facts/onset.h"
#include "findings/facts/search.h"
#include "findings/facts/soak.h"
#include "findings/facts/twin.h"
#include "findings/requantization.h"
#include "render/wording/command_line.h"

namespace whydiff {
namespace {

class Suggester {
 public:
  Suggester(const Report& report, const Finding& finding, Wording& wording)
      : report_(report), given_(*report.invocation), finding_(finding), wording_(wording) {}

  void suggest() {
    if (const auto* repair = fact<FixFact, fix_facts::Requantized>()) return after_repair(*repair);
    if (fact<TwinFact, twin_facts::QuantizationCost>() != nullptr) return requantize();
    if (const auto* soaked = fact<SoakFact, soak_facts::FollowsInput>()) return run_alone(soaked->origin);
    if (const auto* chaos = fact<OnsetFact, onset_facts::MayBeChaos>()) return compare_over_time(*chaos);
    const auto* variation = fact<SearchFact, search_facts::Variation>();
    if (variation != nullptr && variation->kind == search_facts::Variation::Kind::rare) return soak();
    if (compares_one_result()) return look_inside();
    // Both of these deal with the whole model, so once is enough.
    if (&finding_ != report_.findings.data() || given_.model.empty() || !is_repeatable()) return;
    if (const std::optional<DType> type = narrow_type()) return convert(*type);
    if (is_runtime_fault() && given_.options.reproducer.empty()) reproduce();
  }

 private:
  template <typename Family, typename Kind>
  const Kind* fact() const {
    return find_fact<Family, Kind>(finding_.facts);
  }

  bool is_repeatable() const {
    return report_.command == "run" || report_.command == "compare" || report_.command == "generate";
  }

  /// Adds `lead` to the advice if all the commands can be printed, and else `otherwise`.
  void offer(const std::string& lead, const std::vector<CommandLine>& lines, const std::string& otherwise = "") {
    const bool has_text = std::ranges::all_of(lines, [](const CommandLine& line) { return line.text().has_value(); });
    if (const std::string& words = has_text ? lead : otherwise; !words.empty()) wording_.advice += " " + words;
    if (!has_text) return;
    for (const CommandLine& line : lines) wording_.commands.push_back(*line.text());
  }

  /// The start of a `fix`. The inputs that a dump holds are in no form that `--input` is sure to read.
  CommandLine with_samples(CommandLine line) const {
    line.inputs(given_).prompts(given_).limits(given_).resources(given_);
    return line.only_if(given_.prompt_ids.empty() && (report_.command != "compare" || given_.inputs.gives_any()));
  }

  std::string about_made_up_inputs() const {
    return given_.inputs.gives_any() || !given_.prompts.empty() ? "" : ", best with real inputs added as --input";
  }

  /// The 16-bit type to blame, if `fix` can keep the nodes that suffer from it in f32.
  std::optional<DType> narrow_type() const {
    if (!given_.is_onnx || report_.command == "generate" || finding_.wrong_side == WrongSide::reference) return {};
    std::optional<DType> type;
    if (const auto* loss = fact<CauseFact, cause_facts::OutOfRange>()) type = loss->type;
    if (const auto* constant = fact<TwinFact, twin_facts::UnfitConstant>()) type = constant->type;
    const auto* sum = fact<CauseFact, cause_facts::Accumulated>();
    if (sum != nullptr && sum->kind == cause_facts::Accumulated::Kind::rounding) type = sum->precision;
    const std::optional<DeviceModel>& device = report_.target.arithmetic;
    if (needs_arithmetic() && device->storage != Number::f16 && device->storage != Number::bf16) return {};
    return type == DType::f16 || type == DType::bf16 ? type : std::nullopt;
  }

  /// Whether the target loses more than the plain 16-bit device that `fix` assumes.
  bool needs_arithmetic() const {
    const std::optional<DeviceModel>& device = report_.target.arithmetic;
    return device && (device->accumulator == Number::f16 || device->accumulator == Number::bf16 ||
                      device->rounding == Rounding::toward_zero || device->subnormals == Subnormals::flushed);
  }

  void convert(DType type) {
    std::vector<CommandLine> lines;
    CommandLine fix = CommandLine("fix").path(given_.model);
    if (needs_arithmetic()) {
      lines.push_back(repeated(report_.command, given_).flag("--json", given_.unused.report));
      fix.flag("--like", given_.unused.report);
    } else {
      fix.flag("--precision", std::string(name_of(type)));
    }
    lines.push_back(
        with_samples(fix).flag("-o", type == DType::f16 ? given_.unused.f16_model : given_.unused.bf16_model));
    const std::string job = fmt::format("a copy in {} that keeps the nodes that need it in f32", name_of(type));
    offer(fmt::format("To {}write {}{}:", needs_arithmetic() ? "save how the target computes, and " : "", job,
                      about_made_up_inputs()),
          lines,
          fmt::format("Given the model and its inputs{}, `whydiff fix` writes {}.",
                      needs_arithmetic() ? ", and this report's JSON as --like" : "", job));
  }

  void requantize() {
    if (!given_.is_onnx) return;
    CommandLine fix = CommandLine("fix").models(given_);
    const bool names_runtime = report_.command != "compare" && !report_.target.library.empty();
    if (names_runtime) fix.target(given_);
    offer(fmt::format("To find the cheapest repair{}:", about_made_up_inputs()),
          {with_samples(fix).flag("-o", given_.unused.repaired_model)},
          "Given both models and real inputs, `whydiff fix` finds the cheapest repair.");
  }

  void after_repair(const fix_facts::Requantized& repair) {
    using enum fix_facts::Requantized::Outcome;
    const std::vector<RuntimeCheck>& runtimes = repair.result->runtimes;
    if (repair.outcome == written) {
      const auto missed = std::ranges::find(runtimes, false, &RuntimeCheck::passes);
      if (missed == runtimes.end()) return;
      CommandLine fix = CommandLine("fix").models(given_).flag("--target", missed->spec);
      fix.flag("--remedies", joined(given_.remedies, ",")).only_if(!given_.target_has_secrets);
      return offer(fmt::format("To repair it for {} too:", missed->runtime),
                   {with_samples(fix).flag("-o", given_.unused.repaired_model)},
                   fmt::format("For {}, repair it again with --target {}.", missed->runtime, missed->spec));
    }
    if (repair.outcome == out_of_reach && !repair.may_use_float) return;
    Invocation diagnosis = given_;
    if (repair.outcome == out_of_reach)
      std::tie(diagnosis.target, diagnosis.target_has_secrets) = std::pair("exact", false);
    // `generate` continues one prompt, has a limit only for each token, and reads no files of inputs.
    diagnosis.prompts.resize(std::min<std::size_t>(diagnosis.prompts.size(), 1));
    diagnosis.max_mean_kl.reset();
    const bool is_decoder = repair.result->after.mean_kl.has_value();
    const std::string command = is_decoder ? "generate" : "run";
    offer("To see where the error starts:",
          {repeated(command, diagnosis)
               .only_if(!is_decoder || !(given_.inputs.gives_any() || given_.has_inputs_in_memory))},
          fmt::format("Given both models, `whydiff {}` shows where the error starts.", command));
  }

  bool is_runtime_fault() const {
    if (const auto* place = fact<SearchFact, search_facts::FailurePlace>())
      return place->kind == search_facts::FailurePlace::Kind::nodes;
    if (fact<SearchFact, search_facts::Variation>() != nullptr) return !finding_.nodes.empty();
    const auto* assumed = fact<CauseFact, cause_facts::AssumedInput>();
    return fact<CauseFact, cause_facts::WrongOperator>() != nullptr && (assumed == nullptr || !assumed->may_be_cause) &&
           fact<CauseFact, cause_facts::DoubtfulInput>() == nullptr &&
           fact<TwinFact, twin_facts::InTwinItself>() == nullptr;
  }

  void reproduce() {
    offer("To write a small reproducer and a bug report:",
          {repeated(report_.command, given_).flag("--repro", given_.unused.reproducer)},
          "With a new folder as --repro, whydiff writes a small reproducer and a bug report.");
  }

  void soak() {
    const bool is_reference = finding_.wrong_side == WrongSide::reference;
    Invocation side = given_;
    if (is_reference)
      std::tie(side.target, side.target_has_secrets) = std::pair(side.reference, side.reference_has_secrets);
    if (side.target.empty()) side.target = report_.target.label;
    CommandLine line =
        CommandLine("soak").path(is_reference || side.target_model.empty() ? side.model : side.target_model);
    offer("To send them:",
          {line.target(side).inputs(side).limits(side).resources(side).only_if(report_.command == "run")},
          "`whydiff soak` sends them.");
  }

  void run_alone(const soak_facts::InputOrigin& origin) {
    // Several models share the flags for inputs, of which `run` would refuse those that are not its model's.
    if (given_.model.empty() || (!origin.seed && !origin.sample)) return;
    Invocation alone = given_;
    alone.inputs.seed = origin.seed.value_or(alone.inputs.seed);
    offer("In full:", {repeated("run", alone)});
  }

  /// Then no operator is known, to run alone or to keep in f32.
  bool compares_one_result() const {
    const bool is_located =
        fact<OnsetFact, onset_facts::Diverged>() != nullptr || fact<OnsetFact, onset_facts::NonFinite>() != nullptr ||
        fact<OnsetFact, onset_facts::Overflowed>() != nullptr || fact<OnsetFact, onset_facts::Underflowed>() != nullptr;
    return is_located && report_.tensors.size() == 1 && given_.model.empty() &&
           finding_.wrong_side != WrongSide::reference && fact<OnsetFact, onset_facts::ColumnsDiffer>() == nullptr;
  }

  void look_inside() {
    wording_.advice =
        "One tensor cannot show where the error starts. Save the inputs and the intermediate results on both sides "
        "too, and compare the two folders. If there is an ONNX model, add it as --model.";
  }

  void compare_over_time(const onset_facts::MayBeChaos& chaos) {
    if (!chaos.rows_are_steps) return;
    CommandLine line = CommandLine("compare").path(chaos.reference_path).path(chaos.target_path);
    offer("To do so:", {line.flag("--time-axis", "0").limits(given_).only_if(!given_.has_dump_in_memory)});
  }

  const Report& report_;
  const Invocation& given_;
  const Finding& finding_;
  Wording& wording_;
};

}  // namespace

Wording wording_in(const Report& report, const Finding& finding) {
  Wording wording = wording_of(finding);
  if (report.invocation) Suggester(report, finding, wording).suggest();
  return wording;
}

std::string whole_advice(const Wording& wording) {
  return wording.commands.empty() ? wording.advice
                                  : fmt::format("{} `{}`", wording.advice, joined(wording.commands, "`, then `"));
}

}  // namespace whydiff
