#include <fmt/core.h>

#include "render/wording/families.h"
#include "replay/facts.h"

namespace whydiff {
namespace {

using namespace replay_facts;

std::string words_for(const Unjudged& fact) {
  using Reason = Unjudged::Reason;
  switch (fact.reason) {
    case Reason::not_recorded: return "neither its result nor a later one was recorded";
    case Reason::random: return "it draws random numbers";
    case Reason::input_missing: return fmt::format("the input \"{}\" was not recorded", fact.detail);
    case Reason::input_misshapen: return "its input has gained or lost an axis";
    case Reason::input_poisoned: return "an input already holds NaN, Inf or garbage";
    case Reason::unstable_shape: return "rounding can change the shape of its output";
    case Reason::reads_undefined: return "it reads values that ONNX leaves undefined";
    case Reason::own_nan: return "it treats NaN in its own way, which the specification leaves open";
    case Reason::borrowed: return "in whydiff's float64 evaluator, " + fact.detail;
    case Reason::unsettled:
      return "it differs from ONNX Runtime, and whydiff cannot tell which is right: " + fact.detail;
    case Reason::unsupported: break;
  }
  return fact.detail;
}

std::string words_for(const Fusions& fact) {
  return fmt::format("The {} merges operators, so {} {} recomputed from earlier tensors than the recorded inputs.",
                     name_of(fact.side), listed(fact.nodes, 2), fact.nodes.size() == 1 ? "was" : "were");
}

std::string words_for(const SpoiledByExposing& fact) {
  return fmt::format(
      "The {} gets {} wrong only while the tensors just before are made outputs, which they are not in the model. "
      "So that is no fault here, but do not make those outputs, or trust a dump of them.",
      name_of(fact.side), listed(fact.nodes, 2));
}

std::string_view way_of(Technique technique) {
  switch (technique) {
    case Technique::tiles: return "in tiles, as Winograd's fast convolution does";
    case Technique::narrow_formula: return "by a formula that rounds to f16 at each operation";
    case Technique::coarse_curve: return "by a coarse approximation";
    case Technique::signed_factor: break;
  }
  return "with one factor in signed 8 bits, where values over 127 levels from the zero point do not fit";
}

std::string words_for(const UsedTechnique& fact) {
  return fmt::format("The {} computes {} {}. That is allowed, but costs accuracy{}.", name_of(fact.side),
                     listed(fact.nodes, 2), way_of(fact.technique),
                     fact.error ? fmt::format(": the relative error is up to {:.2g}", *fact.error) : "");
}

std::string words_for(const HiddenStorage& fact) {
  return fmt::format(
      "The {0}'s values are not {1} numbers, but its operators are only that precise, so it was judged as {1}. "
      "--precision overrides this.",
      name_of(fact.side), name_of(fact.type));
}

std::string words_for(const PermittedRounding& fact) {
  const std::string_view type = fact.level == 2 ? "f16" : fact.level == 3 ? "bf16" : "8-bit integers in blocks";
  const std::string nodes = listed(fact.nodes, 2);
  if (fact.grant == Grant::type_of_weights) {
    return fmt::format("The {} may round the activations of {} to {}, as ggml does for such weights. That is no fault.",
                       name_of(fact.side), nodes, type);
  }
  if (fact.grant == Grant::attribute) {
    return fmt::format(
        "With accuracy_level={}, the model lets the {} round the activations of {} to {}. That is no fault.",
        fact.level, name_of(fact.side), nodes, type);
  }
  return fmt::format(
      "The {} may round the activations of {} to {}, as ONNX Runtime does ahead of quantized weights "
      "(accuracy_level={}). That is no fault; config.session.qdq_matmulnbits_accuracy_level=1 turns it off there.",
      name_of(fact.side), nodes, type, fact.level);
}

std::string words_for(const WideTensors& fact) {
  return fmt::format("The model mixes float types, so {} kept {} of its {} in the wider types that it declares.",
                     fact.label, with_commas(fact.wide), counted(fact.floats, "float tensor"));
}

std::string words_for(const HalfComputedWide& fact) {
  return fmt::format("On the CPU, {} computes f16 models in f32, which hides overflow. emulate:f16 shows it.",
                     fact.runtime);
}

std::string percent(double share) {
  return share >= 0.1 ? fmt::format("{:.0f}%", 100 * share) : fmt::format("{:.1g}%", 100 * share);
}

std::string words_for(const Sensitivity& fact) {
  if (fact.worst_node.empty()) {
    return fmt::format("No operator was checked by itself, so an error below {} can go unnoticed.",
                       percent(fact.typical));
  }
  const std::string worst =
      fact.worst < 2 * fact.typical ? "" : fmt::format(" (at {1}, {0})", percent(fact.worst), fact.worst_node);
  return fmt::format("In most operators, the check would catch an error of about {} of the result{}.",
                     percent(fact.typical), worst);
}

}  // namespace

bool word_replay_fact(const Fact& fact, const Finding& /*finding*/, Wording& wording) {
  return visit_in<ReplayFact>(fact, [&](const auto& kind) { wording.summary = words_for(kind); });
}

}  // namespace whydiff
