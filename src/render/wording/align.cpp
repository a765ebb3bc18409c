#include <fmt/core.h>

#include "align/facts.h"
#include "render/wording/families.h"
#include "render/wording/name_pairs.h"

namespace whydiff {
namespace {

using namespace align_facts;

std::string text_of(const SharedWords& words) {
  Names parts;
  if (!words.start.empty()) parts.push_back(fmt::format("\"{}\" at the start", words.start));
  if (!words.end.empty()) parts.push_back(fmt::format("\"{}\" at the end", words.end));
  return joined(parts, " and ");
}

std::string text_of(const Conversion& conversion, const std::string& reshaping) {
  Names steps;
  if (conversion.read_as) steps.push_back(fmt::format("read as {}", name_of(*conversion.read_as)));
  if (conversion.transposed_from != formats::Layout::plain) {
    steps.push_back(fmt::format("transposed from {}", name_of(conversion.transposed_from)));
  }
  if (conversion.was_padded) steps.emplace_back("stripped of padding");
  if (conversion.is_reshaped) steps.push_back(reshaping);
  return joined(steps, " and ");
}

std::string_view text_of(Basis basis) {
  switch (basis) {
    case Basis::shapes: return "the shapes show";
    case Basis::values: return "the values show";
    case Basis::other_tensors: return "the dump's other tensors show";
    default: return "--map says";
  }
}

std::string_view text_of(Unbound::Why why) {
  switch (why) {
    case Unbound::Why::unknown: return "match no tensor or node of the model";
    case Unbound::Why::ambiguous: return "are ambiguous, since each fits several of the model's tensors";
    default: return "are left out, since other files name the same tensors";
  }
}

void word(const SidesToldApart& fact, Wording& wording) {
  const auto shown = [](const std::string& mark) { return mark.empty() ? "the rest" : "\"" + mark + "\""; };
  wording.summary = fmt::format("In {}, {} was taken as the reference and {} as the target.", fact.dump,
                                shown(fact.reference_mark), shown(fact.target_mark));
}

void word(const RunsPaired& fact, Wording& wording) {
  wording.summary = fmt::format("Runs were paired by number or in order: {}.", listed(linked(fact.runs, " = ")));
}

void word(const TimestampsIgnored& /*fact*/, Wording& wording) {
  wording.summary = "Names were paired without their timestamps.";
}

void word(const ShapesInNamesIgnored& /*fact*/, Wording& wording) {
  wording.summary = "Names were paired without the shapes that they end in.";
}

void word(const WordsIgnored& fact, Wording& wording) {
  Names parts;
  if (fact.reference != SharedWords()) parts.push_back(text_of(fact.reference) + " of the reference's");
  if (fact.target != SharedWords()) parts.push_back(text_of(fact.target) + " of the target's");
  wording.summary = fmt::format("Names were paired without {}.", joined(parts, " and "));
}

void word(const PairedInOrder& fact, Wording& wording) {
  wording.summary = fmt::format("Names that recur under different numbers on the two sides were paired in order: {}.",
                                listed(fact.names));
}

void word(const AmbiguousNames& fact, Wording& wording) {
  wording.summary =
      fmt::format("Not compared, since several tensors go by each name: {}. Give matching tensors the same file name.",
                  listed(fact.names));
}

void word(const BoundWithoutWords& fact, Wording& wording) {
  wording.summary = fmt::format("Names in {} were matched without {}.", fact.dump, text_of(fact.words));
}

void word(const BoundByNickname& fact, Wording& wording) {
  wording.summary = fmt::format("In {}, these names were taken to mean the model's only input or output: {}.",
                                fact.dump, listed(linked(fact.entries, " for ")));
}

void word(const Unbound& fact, Wording& wording) {
  wording.summary = fmt::format("In {}, these {}: {}.", fact.dump, text_of(fact.why), listed(fact.entries));
}

void word(const NumbersOnlyCount& fact, Wording& wording) {
  wording.summary = fmt::format(
      "The numbers that name the files of {} seem to count them, not to name tensors. Name each after its tensor.",
      fact.dump);
}

void word(const KnownByValues& fact, Wording& wording) {
  wording.summary =
      fmt::format("The compiler fused or renamed tensors of {}, so they were identified by their values: {}.",
                  fact.dump, listed(linked(fact.entries, " is "), 3));
}

void word(const OtherMeaning& fact, Wording& wording) {
  wording.summary =
      fmt::format("In {}, these hold other values than their names say, after compilation, so they are left out: {}.",
                  fact.dump, listed(fact.entries));
}

void word(const UnitAxesIgnored& fact, Wording& wording) {
  wording.summary = fmt::format("In the {}, these were compared ignoring axes of size 1, such as the batch's: {}.",
                                name_of(fact.side), listed(fact.tensors, fact.shown));
}

void word(const Refitted& fact, Wording& wording) {
  wording.summary = fmt::format("In the {}, these were {}, as {}: {}.", name_of(fact.side),
                                text_of(fact.conversion, "reshaped to match the other side"), text_of(fact.basis),
                                listed(fact.tensors, fact.shown));
}

void word(const LeftInDoubt& fact, Wording& wording) {
  wording.summary = fmt::format("Not compared: {}", error_of(fact.first).what());
  if (fact.others > 0) wording.summary += fmt::format(" The same holds for {}.", counted(fact.others, "other tensor"));
}

void word(const InputConverted& fact, Wording& wording) {
  wording.summary =
      fmt::format("For the input \"{}\", {} was {}{}.", fact.input, fact.origin,
                  text_of(fact.conversion, "given the shape " + shape_text(fact.shape)),
                  fact.is_layout_assumed ? ", in the model's own layout (--input-layout gives another)" : "");
}

void word(const UnpairedColumns& fact, Wording& wording) {
  Names parts;
  for (const auto& [name, side] : {std::pair("reference", &fact.reference), {"target", &fact.target}}) {
    Names quoted;
    for (const std::string& heading : side->headings) quoted.push_back(fmt::format("\"{}\"", heading));
    for (const std::string& heading : side->of_words) quoted.push_back(fmt::format("the words in \"{}\"", heading));
    if (!quoted.empty()) parts.push_back(fmt::format("{} of the {}", listed(quoted), name));
  }
  wording.summary = fmt::format("Some columns are on one side only: {}.", joined(parts, "; "));
  wording.advice =
      "Give each column the same heading on both sides, and remove those that should not be compared. If one file has "
      "no heading line, columns pair by position.";
}

}  // namespace

bool word_align_fact(const Fact& fact, const Finding& /*finding*/, Wording& wording) {
  return visit_in<AlignFact>(fact, [&](const auto& kind) { word(kind, wording); });
}

}  // namespace whydiff
