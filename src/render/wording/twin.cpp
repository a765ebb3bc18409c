#include "findings/facts/twin.h"

#include <fmt/format.h>

#include <algorithm>

#include "metrics/requirement.h"
#include "render/wording/families.h"
#include "render/wording/metrics.h"
#include "render/wording/outputs.h"
#include "render/wording/region.h"
#include "render/wording/share.h"

namespace whydiff {
namespace {

using namespace twin_facts;

std::string attribute_text(const std::optional<AttributeValue>& attribute) {
  if (!attribute) return "the default";
  return std::visit(
      []<typename T>(const T& value) -> std::string {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return "another value";
        } else if constexpr (std::is_same_v<T, double>) {
          return fmt::format("{:g}", value);
        } else if constexpr (std::is_same_v<T, std::int64_t> || std::is_same_v<T, std::string>) {
          return fmt::format("{}", value);
        } else {
          return fmt::format("[{}]", fmt::join(value, ", "));
        }
      },
      *attribute);
}

std::string change_text(const ChangedAttribute& change) {
  return fmt::format("The attribute {} is {} in the converted model, and {} in the original.", change.name,
                     attribute_text(change.value), attribute_text(change.original_value));
}

std::string change_text(const ChangedConstant& change) {
  return fmt::format("The constant \"{}\" is {:g} in the converted model, and {:g} in the original.", change.name,
                     change.value, change.original_value);
}

std::string change_text(const twin_facts::ChangedWeight& change) {
  if (change.is_all_zeros)
    return fmt::format("The weight \"{}\" is all zeros in the converted model, or left out.", change.name);
  return fmt::format("The weight \"{}\" differs in the converted model by more than its type explains: {}.",
                     change.name, error_text(change.error));
}

void word(const Differs& fact, const Finding& finding, Wording& wording) {
  wording.summary =
      fmt::format("On the same inputs, the converted model computes something else here: {}.", error_text(fact.error));
  Names weights;
  for (const Change& change : fact.changes) {
    const bool is_first = &change == &fact.changes.front();
    (is_first ? wording.summary : wording.details.emplace_back()) =
        std::visit([](const auto& kind) { return change_text(kind); }, change);
    const auto* attribute = std::get_if<ChangedAttribute>(&change);
    if (attribute == nullptr) {
      weights.push_back(std::visit([](const auto& kind) { return kind.name; }, change));
    } else if (is_first) {
      wording.evidence.insert(wording.evidence.end(), {{"attribute", attribute->name},
                                                       {"value", attribute_text(attribute->value)},
                                                       {"original_value", attribute_text(attribute->original_value)}});
    }
  }
  if (!weights.empty()) wording.evidence.push_back({"weights", weights});
  wording.evidence.push_back({"relative_l2_alone", fact.effect});
  wording.details.push_back(finding.confirmed == true
                                ? fmt::format("Confirmed: with only this change, the original's outputs move by a "
                                              "relative L2 of {:.2g}, as in the converted model.",
                                              fact.effect)
                                : fmt::format("With only this change, the original's outputs move by a relative L2 of "
                                              "{:.2g}; other errors hide that.",
                                              fact.effect));
  wording.advice = fmt::format("Convert the model again: the fault is in {} itself, on any runtime.", fact.twin);
}

void word(const Untried& fact, const Finding& /*finding*/, Wording& wording) {
  wording.details.push_back(
      fmt::format("The converted model differs in {} too, which were not tried.", counted(fact.count, "later place")));
}

/// Continues a share's line and its evidence.
void add_losses(const Losses& losses, std::string& line, Evidence& evidence) {
  const double total = losses.clipping + losses.rounding + losses.weights;
  const double largest = std::max({losses.clipping, losses.rounding, losses.weights});
  const std::string mostly = largest == losses.clipping   ? "clipping"
                             : largest == losses.rounding ? "rounding"
                                                          : "weights";
  evidence.insert(evidence.end(), {{"clipping", losses.clipping / total},
                                   {"rounding", losses.rounding / total},
                                   {"weights", losses.weights / total},
                                   {"mostly", mostly},
                                   {"clipped_count", losses.clipped}});
  line += fmt::format(": clipping {:.0f}%, rounding {:.0f}%, weights {:.0f}%", 100 * losses.clipping / total,
                      100 * losses.rounding / total, 100 * losses.weights / total);
  if (largest == losses.clipping)
    line += fmt::format("; values reach {:.3g}, but the range ends at {:.3g}", losses.true_peak, losses.kept_peak);
  if (losses.are_weights_suspect)
    line += "; that is more than quantizing weights should cost, so check that they were converted right";
}

void word(const QuantizationCost& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("Quantization alone makes {} fail. The layers with the largest shares of the error:",
                                outputs_text(fact.outputs));
  std::vector<Evidence> shares;
  for (const auto& [share, losses] : fact.layers) {
    wording.details.push_back(share_line(share, fact.is_of_tokens));
    shares.push_back(share_evidence(share, fact.is_of_tokens));
    if (losses) add_losses(*losses, wording.details.back(), shares.back());
  }
  wording.evidence.push_back({"shares", shares});
  wording.details.push_back(
      fmt::format("Confirmed: {} also fails when computed in float64, so no runtime is to blame.", fact.twin));
  wording.advice = "Give these layers better ranges or more bits, or leave them in float.";
  Names nodes;
  for (const CostlyLayer& layer : fact.layers)
    nodes.insert(nodes.end(), layer.share.nodes.begin(), layer.share.nodes.end());
  wording.evidence.push_back({"keep_wider", nodes});
}

void word(const InTwinItself& fact, const Finding& finding, Wording& wording) {
  wording.details.push_back(
      fmt::format("The fault is in {} itself: it gives the same result when computed in float64.", fact.twin));
  if (finding.cause == Cause::conversion) wording.advice = "Compare this node in the two models, and convert again.";
}

void word(const UnfitConstant& fact, const Finding& finding, Wording& wording) {
  wording.summary =
      fmt::format("The constant \"{}\" reaches {:g}, outside the normal range of {}, so the conversion changed it.",
                  fact.name, fact.peak, name_of(fact.type));
  wording.evidence.insert(wording.evidence.end(), {{"constant", fact.name}, {"type", std::string(name_of(fact.type))}});
  wording.advice = range_advice(finding.cause, fact.type, fact.node);
}

}  // namespace

bool word_twin_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  return visit_in<TwinFact>(fact, [&](const auto& kind) { word(kind, finding, wording); });
}

}  // namespace whydiff
