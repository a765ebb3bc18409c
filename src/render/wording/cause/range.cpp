#include <fmt/core.h>

#include "render/wording/cause/kinds.h"
#include "render/wording/outputs.h"
#include "render/wording/region.h"

namespace whydiff::cause_facts {
namespace {

using Holder = OutOfRange::Holder;

/// In the text. The evidence has them all.
constexpr std::size_t kMostListed = 24;

void word_result(const OutOfRange& fact, const Finding& finding, Wording& wording) {
  const std::string_view type = name_of(fact.type);
  const FloatFormat& format = format_of(fact.type);
  const std::string share = share_text(fact.values);
  const std::string_view ending = fact.values.count == 1 ? "s" : "";
  wording.summary =
      finding.cause == Cause::overflow
          ? fmt::format("{} overflow{} {}{}: the true values reach {:g}, and {} ends at {:g}.", share, ending, type,
                        where_text(fact.values), fact.largest_true_value.value_or(0), type, format.largest)
          : fmt::format("{} underflow{} {}{}: below {:.2g} it loses digits, and then gives zero.", share, ending, type,
                        where_text(fact.values), format.smallest_normal);
  add_location(fact.values, wording.evidence);
  wording.advice = finding.nodes.empty() ? "Scale this input down, or keep it and what reads it in f32 or bf16."
                                         : range_advice(finding.cause, fact.type, finding.nodes.back());
}

void word_accumulator(const OutOfRange& fact, const Finding& finding, Wording& wording) {
  wording.summary =
      fmt::format("The sum overflows its {} accumulator, which ends at {:g}, though the result fits. That spoils {}{}.",
                  name_of(fact.type), format_of(fact.type).largest, share_text(fact.values), where_text(fact.values));
  add_location(fact.values, wording.evidence);
  wording.evidence.push_back({"accumulator", true});
  wording.advice = fmt::format("Have {} accumulate in f32, scale its input down, or split the sum into shorter ones.",
                               finding.nodes.back());
}

void word_operand(const OutOfRange& fact, const Finding& finding, Wording& wording) {
  const bool overflows = finding.cause == Cause::overflow;
  const double limit = overflows ? format_of(fact.type).largest : format_of(fact.type).smallest_normal;
  const std::string_view holder = fact.holder == Holder::inner_tensor        ? "inner tensor"
                                  : fact.holder == Holder::constant          ? "constant"
                                  : fact.holder == Holder::unrecorded_tensor ? "unrecorded tensor"
                                                                             : "input";
  const std::string size = fact.only_value ? fmt::format(", {:g},", *fact.only_value)
                           : overflows && fact.largest_true_value
                               ? fmt::format(", which reaches {:g},", *fact.largest_true_value)
                               : "";
  wording.summary = fmt::format("The {} \"{}\"{} is too {} for {}, {} {:g}. That spoils {} of \"{}\".", holder,
                                fact.name, size, overflows ? "large" : "small", name_of(fact.type),
                                overflows ? "which ends at" : "which loses digits below", limit,
                                share_text(fact.values), finding.tensor);
  wording.evidence.push_back({fact.holder == Holder::constant ? "constant" : "operand", fact.name});
  wording.advice =
      fact.holder == Holder::constant
          ? fmt::format(
                "Replace the constant by one that {} holds (a size of at {} {:g}), or keep {} and what reads "
                "its result in f32.",
                name_of(fact.type), overflows ? "most" : "least", limit, finding.nodes.back())
          : range_advice(finding.cause, fact.type, finding.nodes.back());
}

}  // namespace

void word(const OutOfRange& fact, const Finding& finding, Wording& wording) {
  wording.evidence.push_back({"type", std::string(name_of(fact.type))});
  switch (fact.holder) {
    case Holder::result: word_result(fact, finding, wording); break;
    case Holder::accumulator: word_accumulator(fact, finding, wording); break;
    default: word_operand(fact, finding, wording);
  }
  if (finding.cause == Cause::overflow && fact.largest_true_value)
    wording.evidence.push_back({"largest_true_value", *fact.largest_true_value});
}

void word(const LossFails& fact, const Finding& finding, Wording& wording) {
  wording.details.push_back(fmt::format(
      "Confirmed: with only this {}{} added to a float64 run, {} too.", name_of(finding.cause),
      fact.companions.empty() ? "" : " and those in " + listed(fact.companions, 3), outputs_fail(fact.outputs)));
}

void word(const LossMoves& fact, const Finding& /*finding*/, Wording& wording) {
  wording.details.push_back(fmt::format(
      "Confirmed: with only this overflow added to a float64 run, the outputs have a relative error of {:.2g}.{}",
      fact.error, fact.fails_with_later_ones ? " With the later ones they fail." : ""));
  wording.evidence.insert(wording.evidence.end(),
                          {{"relative_l2_alone", fact.error}, {"fails_with_later_ones", fact.fails_with_later_ones}});
}

void word(const AlsoTooLarge& fact, const Finding& /*finding*/, Wording& wording) {
  wording.details.push_back(fmt::format("Later tensors that are too large as well: {}.", listed(fact.tensors, 3)));
  wording.evidence.push_back({"also_too_large", fact.tensors});
}

void word(const OverflowingNodes& fact, const Finding& /*finding*/, Wording& wording) {
  wording.details.push_back(
      fmt::format("In all, {} overflow: {}.", counted(fact.nodes.size(), "node"), listed(fact.nodes, kMostListed)));
  wording.evidence.push_back({"overflowing_nodes", fact.nodes});
}

}  // namespace whydiff::cause_facts
