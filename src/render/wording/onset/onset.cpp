#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "render/wording/families.h"
#include "render/wording/onset/words.h"

namespace whydiff {
namespace {

using namespace onset_facts;

/// Of a list of names in a sentence.
constexpr std::size_t kFew = 3;
constexpr std::string_view kMapAdvice =
    "Or give --map a TOML file that has, for each pair, the lines [[target]], name = \"its name in the target\" and "
    "partner = \"its name in the reference\". `whydiff inspect` lists the names.";

// Facts that stand by themselves, as a note or a row's problem.

std::string sentence(const Unreadable& fact) { return fact.message; }
std::string sentence(const AllNan& /*fact*/) { return "it is all NaN on both sides"; }

std::string sentence(const ShapesDiffer& fact) {
  return fmt::format("the reference's shape is {} and the target's is {}", shape_text(fact.reference),
                     shape_text(fact.target));
}

std::string sentence(const TooFewDecimals& fact) {
  return fmt::format("{} has too few decimals for values this small; print them with %.9g", fact.file);
}

std::string sentence(const NoOrder& fact) {
  return fact.has_only_outputs ? "The table has only outputs, so the error may start in any operator before them."
                               : "The names give no execution order, so no failing tensor is known to be the first. "
                                 "Number the files, or give --model.";
}

std::string sentence(const Respelled& fact) {
  return fmt::format("Paired under different names: {}.", listed(fact.pairs, fact.shown));
}

std::string sentence(const TypeFromPath& fact) {
  return fmt::format(
      "With no header on either side, these were taken to be {}, as their paths suggest (--dtype gives another type): "
      "{}.",
      name_of(fact.type), listed(fact.tensors, fact.shown));
}

std::string sentence(const RowCounts& fact) {
  std::string text =
      fmt::format("{} judged, {} outside the requirement", counted(fact.judged, "row"), with_commas(fact.failing));
  if (fact.without_counterpart > 0)
    text += fmt::format("; {} with no counterpart", with_commas(fact.without_counterpart));
  if (fact.without_figures > 0) text += fmt::format("; {} without figures", with_commas(fact.without_figures));
  return as_sentence(text);
}

std::string sentence(const NoDistanceColumn& /*fact*/) {
  return "The table has no RelativeEuclideanDistance, so an error of scale would not show.";
}

std::string sentence(const RowsSorted& /*fact*/) {
  return "The rows were put in the order of their Index. Ascend's advisor takes them in the order of the file.";
}

std::string sentence(const LastOperatorTakenAsOutput& fact) {
  return fmt::format("The output is taken to be the last operator{}, at index {}. --output-nodes names others.",
                     fact.skips_rows ? " that has a counterpart" : "", fact.index);
}

std::string sentence(const SeveralRuns& fact) {
  return fmt::format("The table holds {} runs, each judged by itself. The report is about run {}.", fact.count,
                     fact.shown);
}

template <typename Kind>
requires requires(const Kind& fact) { sentence(fact); }
void word(const Kind& fact, const Finding& /*finding*/, Wording& wording) { wording.summary = sentence(fact); }

// A tensor's place among the others.

void word(const Onset& fact, const Finding& finding, Wording& wording) {
  if (finding.cause == Cause::divergence) {
    wording.summary = fmt::format("The error that reaches the outputs starts here: {}.", row_error_text(fact.error));
    if (fact.before && std::holds_alternative<Metrics>(fact.error)) {
      wording.details.push_back(fmt::format("The tensor before it, \"{}\", has an error of {:.2g}.",
                                            fact.before->tensor, fact.before->error));
    }
  }
  if (fact.is_operator_input) {
    wording.details.emplace_back(
        "This is an input of the operator: a weight that differs, or the result of one that was not compared.");
  }
  if (!fact.uncompared.empty()) {
    wording.details.push_back(
        fmt::format("It may start earlier: {} could not be compared.", listed(fact.uncompared, kFew)));
    wording.evidence.push_back({"uncompared", fact.uncompared});
  }
  if (fact.is_first) {
    wording.details.emplace_back("No earlier tensor was compared, so check that both sides had the same input.");
    wording.evidence.push_back({"first_compared", true});
  }
  if (!fact.recovered.empty()) {
    wording.details.push_back(
        fmt::format("Not blamed, as the error shrank again afterwards: {}. But if what came between is on a parallel "
                    "branch, the error may start there.",
                    listed(fact.recovered, kFew)));
    wording.evidence.push_back({"recovered", fact.recovered});
  }
  if (!fact.masks.empty()) {
    wording.details.push_back(
        fmt::format("Not blamed, as only a mask's huge negative values differ, which a softmax ignores: {}. But if no "
                    "softmax follows, the error may start there.",
                    listed(fact.masks, kFew)));
    wording.evidence.push_back({"masks", fact.masks});
  }
}

void word(const Unordered& fact, const Finding& finding, Wording& wording) {
  if (finding.cause == Cause::divergence) wording.summary = fmt::format("It differs: {}.", row_error_text(fact.error));
  wording.evidence.push_back({"unordered", true});
}

void word(const MarkedOverflow& fact, const Finding& /*finding*/, Wording& wording) {
  if (fact.differs_at) {
    wording.details.push_back(
        fmt::format("The sides already differ at index {}, which may be what causes it.", *fact.differs_at));
    wording.evidence.push_back({"earlier_onset", *fact.differs_at});
  } else if (!fact.outputs_fail) {
    wording.details.emplace_back("No output is shown to miss the requirement, so it may have done no harm.");
  }
}

void word(const TableEntry& fact, const Finding& /*finding*/, Wording& wording) {
  if (!fact.reference_nodes.empty()) {
    wording.details.push_back(
        fmt::format("It stands for these operators of the reference: {}.", listed(fact.reference_nodes)));
    wording.evidence.push_back({"reference_nodes", fact.reference_nodes});
  }
  if (!fact.fail_reason.empty()) wording.details.push_back("The table says: " + as_sentence(fact.fail_reason));
  if (!fact.op_type.empty()) wording.evidence.push_back({"op_type", fact.op_type});
  if (!std::isnan(fact.cosine)) wording.evidence.push_back({"cosine", fact.cosine});
  if (!std::isnan(fact.relative_l2)) wording.evidence.push_back({"relative_l2", fact.relative_l2});
}

// Passes.

void word(const Consistent& fact, const Finding& finding, Wording& wording) {
  if (fact.is_from_table) {
    wording.summary = "Every row that has figures meets the requirement.";
  } else if (!fact.tensor.empty()) {
    wording.summary =
        fmt::format("Every compared tensor meets the requirement; the largest error is {:.2g}, in \"{}\".",
                    fact.largest_error, fact.tensor);
  } else {
    const bool has_masks = find_fact<OnsetFact, MasksLeftOut>(finding.facts) != nullptr;
    wording.summary = fmt::format("Every compared tensor is equal{}.", has_masks ? ", except for masks" : "");
  }
  wording.evidence.push_back({"largest_error", fact.largest_error});
  wording.advice =
      "If the application is still wrong, look at its pre- and post-processing, or try the inputs on which it fails.";
}

void word(const Dips& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format(
      "{} the requirement, but the outputs meet it.",
      fact.tensors.size() == 1 ? "This tensor misses" : counted(std::ssize(fact.tensors), "tensor") + " miss");
  wording.details.push_back(fmt::format("Here: {}.", row_error_text(fact.first_error)));
  wording.evidence.insert(wording.evidence.end(), {{"largest_error", fact.largest_error}, {"tensors", fact.tensors}});
  wording.advice = fact.has_non_finite
                       ? "NaN or Inf did no harm this time, but may with another input or on another device."
                       : "Nothing is needed for this input. Try others to see that the outputs always recover.";
}

void word(const MasksLeftOut& fact, const Finding& /*finding*/, Wording& wording) {
  wording.details.push_back(
      fmt::format("Masks were left out of {}: the target holds other huge negative values there, which a softmax "
                  "ignores too. If they are not masks, those values are wrong.",
                  listed(fact.tensors, kFew)));
  wording.evidence.push_back({"masks", fact.tensors});
}

void word(const LastTakenAsOutput& fact, const Finding& /*finding*/, Wording& wording) {
  wording.details.push_back(fmt::format(
      "The output is taken to be the last tensor, \"{}\". If the model has others, name them with --output-nodes.",
      fact.tensor));
  wording.evidence.push_back({"assumed_output", fact.tensor});
}

void word(const OutputMayBeUnpaired& fact, const Finding& /*finding*/, Wording& wording) {
  wording.details.push_back(fmt::format("With no order known, an output may be among what the target lacks: {}.",
                                        listed(fact.tensors, kFew)));
}

// Gaps.

void word(const DeadEnds& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      fmt::format("It misses the requirement ({}), and may be an output: no later tensor seems to be computed from it.",
                  row_error_text(fact.first_error));
  if (fact.tensors.size() > 1) {
    wording.details.push_back(
        fmt::format("Likewise: {}.", listed({fact.tensors.begin() + 1, fact.tensors.end()}, kFew)));
  }
  wording.evidence.push_back({"tensors", fact.tensors});
  wording.advice = "Name the model's outputs with --output-nodes. If this is one of them, the target fails.";
}

void word(const OutputNotCompared& /*fact*/, const Finding& finding, Wording& wording) {
  wording.summary = as_sentence("The output could not be compared: " + sentence_of(finding.facts.front()));
  wording.advice = "Check that both files hold the same tensor, or choose another with --output-nodes.";
}

void word(const NoFigures& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("The table has no figures {} the output \"{}\".",
                                fact.is_at_output ? "that settle" : "from here to", fact.output);
  if (!fact.has_counterpart) {
    wording.details.emplace_back("It has no counterpart on the other side.");
  } else if (!fact.has_reason) {
    wording.details.emplace_back(
        "Ascend writes NaN for a tensor that has NaN or Inf, is all zeros on one side, or was not dumped.");
  }
  wording.advice = "Give the two dumps to `whydiff compare`, or name other outputs with --output-nodes.";
}

void word(const FailsBeforeGap& fact, const Finding& /*finding*/, Wording& wording) {
  wording.details.push_back(
      fmt::format("The last row with figures misses the requirement; its error starts at index {}.", fact.onset));
  wording.evidence.push_back({"earlier_onset", fact.onset});
}

void word(const NothingPaired& /*fact*/, const Finding& /*finding*/, Wording& wording) {
  wording.summary = "No tensor's name in the reference matches one in the target.";
  wording.advice =
      "Give the files the same names on both sides, apart from a number and a device. " + std::string(kMapAdvice);
}

void word(const NoValues& /*fact*/, const Finding& /*finding*/, Wording& wording) {
  wording.summary = "No value was compared.";
  wording.advice = "Dump tensors that are not empty.";
}

void word(const UnpairedOutputs& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("The target has nothing to pair with the reference's output {}.", listed(fact.tensors));
  wording.advice = "Dump it on the target too, or name the tensors that decide with --output-nodes.";
}

void word(const MuchUnpaired& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format(
      "{} of the reference and {} of the target match no name on the other side, and may include the outputs. Only {} "
      "paired.",
      counted(fact.reference, "tensor"), with_commas(fact.target), with_commas(fact.paired));
  wording.advice =
      "Give the files the same names on both sides, or name the tensors that decide with --output-nodes. " +
      std::string(kMapAdvice);
}

void word(const UnreadableTensors& fact, const Finding& /*finding*/, Wording& wording) {
  const Names& messages = fact.messages;
  wording.summary = fmt::format("{} could not be read.", counted(std::ssize(messages), "tensor"));
  wording.details.assign(messages.begin(), messages.begin() + std::min<std::ptrdiff_t>(std::ssize(messages), kFew));
  wording.evidence.push_back({"problems", messages});
  wording.advice = "Replace or remove those files, then compare again.";
}

}  // namespace

bool word_onset_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  return visit_in<OnsetFact>(fact, [&](const auto& kind) { word(kind, finding, wording); });
}

}  // namespace whydiff
