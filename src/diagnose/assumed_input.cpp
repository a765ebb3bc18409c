#include "diagnose/assumed_input.h"

#include <fmt/core.h>

#include <algorithm>

#include "diagnose/input_mismatch.h"

namespace whydiff {
namespace {

bool has_fact(const Finding& finding, std::string_view key) {
  return std::ranges::count(finding.evidence, key, &Fact::key) > 0;
}

std::optional<Finding> try_usual_mistakes(const Examination& examination, const Check& check,
                                          const std::string& input) {
  const Tensor assumed = examination.replayer.recorded(input);
  for (const Tensor& mistaken : usual_mistakes(assumed)) {
    Recording recording = examination.replayer.recording();
    recording[input] = entry_of(input, mistaken);
    if (examination.replayer.with(recording).check(check.tensor).outcome == Check::Outcome::healthy) {
      return find_input_mismatch(assumed, mistaken, examination.requirement, true);
    }
  }
  return std::nullopt;
}

}  // namespace

void doubt_assumed_input(const Examination& examination, const Check& check, Finding& finding) {
  const Names leaves = examination.replayer.leaves_of(check.nodes);
  const auto input = std::ranges::find_first_of(leaves, examination.side.assumed_inputs);
  if (input == leaves.end() || finding.cause != Cause::wrong_operator) return;
  if (std::optional<Finding> mismatch = try_usual_mistakes(examination, check, *input)) {
    mismatch->tensor = *input;
    mismatch->examples.clear();
    mismatch->details.push_back(fmt::format("The {}'s dump lacks that input, but with this change its \"{}\" is right.",
                                            name_of(examination.side.which), check.tensor));
    finding = std::move(*mismatch);
    return;
  }
  finding.details.push_back(fmt::format(
      "This dump has no usable \"{}\". If that input was not the same on both sides, it is the cause instead.",
      *input));
  if (has_fact(finding, "pattern") || has_fact(finding, "where")) return;
  finding.cause = Cause::divergence;
  finding.wrong_side.reset();
  finding.summary =
      "The error starts here, or in the input: on the other side's input, this result is wrong beyond rounding.";
  finding.advice = "Dump the input too, or give it with --input, then compare again.";
}

}  // namespace whydiff
