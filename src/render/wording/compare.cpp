#include <fmt/core.h>

#include "findings/facts/compare.h"
#include "render/wording/families.h"
#include "render/wording/name_pairs.h"

namespace whydiff {
namespace {

using namespace compare_facts;

void word(const RunsMissing& fact, Wording& wording) {
  wording.summary = fmt::format("The target has nothing to pair with the reference's {}.", listed(fact.runs));
  wording.advice = "Dump it on the target too, or give the folders of one run.";
}

void word(const OtherRunsDoNotPass& fact, Wording& wording) {
  Names runs;
  for (const auto& [name, cause, tensor] : fact.runs) {
    runs.push_back(tensor.empty() ? fmt::format("{} (not measured in full)", name)
                                  : fmt::format("{} ({} at {})", name, name_of(cause), tensor));
  }
  wording.summary = fmt::format("Other runs that do not pass: {}.", listed(runs));
}

void word(const BoundUnderOtherNames& fact, Wording& wording) {
  wording.summary = fmt::format("In the {}, matched to the model's tensors under other names: {}.", name_of(fact.side),
                                listed(linked(fact.entries, " = "), fact.shown));
}

void word(const ShapesUnlikeModel& fact, Wording& wording) {
  wording.summary =
      fmt::format("Not compared, as the {} has them in another shape than the model: {}. --map can give their layout.",
                  name_of(fact.side), listed(fact.tensors, fact.shown));
}

void word(const SamplesPairedWithRuns& /*fact*/, Wording& wording) {
  wording.summary = "The samples of --input were paired with the runs in order.";
}

void word(const GivenInputUnused& fact, Wording& wording) {
  wording.summary = fmt::format("--input was not used for \"{}\": the reference's dump has it.", fact.input);
}

void word(const InputMissing& fact, Wording& wording) {
  wording.summary = fmt::format(
      "Neither dump has a usable input \"{}\". Given with --input, it would settle types, shapes and layouts.",
      fact.input);
}

void word(const InputNodesUnused& /*fact*/, Wording& wording) {
  wording.summary = "--input-nodes was not used: the model names its inputs.";
}

void word(const TooCoarseToReplay& /*fact*/, Wording& wording) {
  wording.summary =
      "No operator was recomputed, since quantized values and text with few digits are too coarse for that. "
      "Dump in binary, or give a quantized model with --target-model.";
}

void word(const ExposureChangedOutput& fact, Wording& wording) {
  wording.summary = fmt::format(
      "Saving the inner tensors changed the output \"{}\", so this dump may hide a fault. `whydiff run` checks the "
      "model as it is.",
      fact.output);
}

void word(const NotDumped& fact, Wording& wording) {
  wording.summary = fmt::format("Left out, as they are not numeric tensors, or the runtime does not return them: {}.",
                                listed(fact.tensors));
}

}  // namespace

bool word_compare_fact(const Fact& fact, const Finding& /*finding*/, Wording& wording) {
  return visit_in<CompareFact>(fact, [&](const auto& kind) { word(kind, wording); });
}

}  // namespace whydiff
