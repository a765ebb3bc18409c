#include "findings/facts/generation.h"

#include <fmt/core.h>

#include <algorithm>

#include "render/wording/families.h"
#include "render/wording/share.h"

namespace whydiff {
namespace {

using namespace generation_facts;

void add_evidence(Wording& wording, const Evidence& items) {
  wording.evidence.insert(wording.evidence.end(), items.begin(), items.end());
}

std::string convert_again(const std::string& twin) {
  return fmt::format("Convert the model again: the fault is in {} itself, on any runtime.", twin);
}

void word(const SameText& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("Both sides choose the same token in each of {}, and no checked operator is wrong.",
                                counted(fact.steps, "step"));
  add_evidence(wording, {{"max_kl", fact.largest_kl}});
  wording.advice = "Nothing. If the trouble comes later or with another prompt, try that with --tokens and --prompt.";
}

void word(const NearTie& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format(
      "The texts first differ where two tokens are almost equally likely: the reference gives {:.3g}% to its own "
      "token, and {:.3g}% to the target's.",
      100 * fact.own, 100 * fact.other);
  wording.details.push_back(
      fmt::format("Fed the same tokens, both give nearly the same probabilities at every step: their KL divergence is "
                  "at most {:.2g}, and the limit is {:g}.",
                  fact.largest_kl, fact.limit));
  add_evidence(
      wording,
      {{"reference_probability", fact.own}, {"target_token_probability", fact.other}, {"max_kl", fact.largest_kl}});
  wording.advice =
      "Nothing. Any change in rounding can flip such a choice, so compare probabilities in your tests, not texts.";
}

void word(const OverLimit& fact, const Finding& /*finding*/, Wording& wording) {
  wording.details.push_back(fmt::format(
      "At step {} the two sides' probabilities differ by a KL divergence of {:.3g}, and the limit is {:g} (--max-kl).",
      fact.step, fact.kl, fact.limit));
  add_evidence(wording, {{"kl", fact.kl}, {"max_kl", fact.limit}});
}

void word(const Unexplained& /*fact*/, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      "The sides' probabilities differ. No checked operator is wrong, and neither the cache nor rounding explains it.";
  wording.advice =
      "Check that both sides have the same model and settings. --html shows the layer where they start to differ.";
}

void word(const BatchDisagrees& fact, const Finding& finding, Wording& wording) {
  wording.summary = fmt::format(
      "Token by token, {} disagrees with its own run of the same tokens in one batch: the logits have a relative error "
      "of {:.2g}, where rounding explains {:.2g}.",
      fact.spec, fact.error, fact.allowed);
  add_evidence(wording, {{"spec", fact.spec}, {"relative_l2", fact.error}, {"kl", fact.kl}});
  if (finding.wrong_side == WrongSide::both) {
    wording.details.emplace_back("So does the reference, which points to the model and not to a runtime.");
    wording.advice =
        "Check how the export gets its positions and its mask from the length of the cache, and export it again.";
  } else {
    wording.advice = "Check the positions, the mask, and the layout and type in which this side keeps its cache.";
  }
}

void word(const OnlyWhenFused& fact, const Finding& finding, Wording& wording) {
  add_evidence(wording, {{"error_together", fact.together}, {"error_apart", fact.apart}});
  if (finding.cause == Cause::nondeterministic) {
    wording.summary = fmt::format(
        "While generating, the logits had a relative error of {:.2g}. Fed the same tokens again, it is {:.2g}.",
        fact.together, fact.apart);
    wording.advice = "Run it again with threads=1, and report it to llama.cpp if the result still varies.";
    return;
  }
  wording.summary = fmt::format(
      "Each node is right by itself, but run together they raise the logits' relative error from {1:.2g} to {0:.2g}.",
      fact.together, fact.apart);
  wording.details.emplace_back(
      "Confirmed: the logits are right if the nodes up to this one run separately, and wrong if this one does not.");
  wording.advice =
      "Turn off the backend's fusion, as with GGML_VK_DISABLE_FUSION=1 or GGML_CUDA_DISABLE_FUSION=1, and report it.";
}

void word(const CuredBySettings& fact, const Finding& finding, Wording& wording) {
  const bool is_cache = finding.cause == Cause::quantization;
  const std::string settings = joined(fact.settings, " and ");
  wording.summary = is_cache ? "The key-value cache's type loses too much accuracy."
                             : "The sides were given different rotary position (RoPE) settings.";
  wording.details.push_back(
      fmt::format("Confirmed: with the reference's {}, the target's KL divergence is {:.2g}.", settings, fact.kl));
  add_evidence(wording, {{"settings", fact.settings}});
  wording.advice = is_cache
                       ? "Give the cache more bits, as with q8_0 or f16. The keys usually matter more than the values."
                       : "Give both sides the same " + settings + ".";
}

void word(const ChangedKey& fact, const Finding& finding, Wording& wording) {
  const std::string value = fact.value.value_or("left out");
  const std::string original = fact.original_value.value_or("left out");
  wording.summary = fmt::format("The constant \"{}\" is {} in the converted model, and {} in the original.",
                                finding.tensor, value, original);
  if (!fact.value || !fact.original_value)
    wording.details.emplace_back("Confirmed: adding it to the file that lacks it changes the logits.");
  add_evidence(wording, {{"value", value}, {"original_value", original}});
  wording.advice = convert_again(fact.twin);
}

void word(const ChangedWeight& fact, const Finding& finding, Wording& wording) {
  Names weights{finding.tensor};
  weights.insert(weights.end(), fact.others.begin(), fact.others.end());
  add_evidence(wording, {{"weights", weights}, {"relative_l2", fact.error}});
  wording.summary =
      fact.type.empty()
          ? fmt::format("The converted model lacks the weight \"{}\", or has it in another shape.", finding.tensor)
          : fmt::format(
                "{} weight \"{}\" has a relative error of {:.2g} in the converted model, where {} explains about "
                "{:.2g}.",
                fact.row ? fmt::format("Row {} of the", *fact.row) : "The", finding.tensor, fact.error, fact.type,
                fact.typical_error);
  if (fact.is_extra)
    wording.summary = fmt::format("The converted model has a weight \"{}\", which the original lacks.", finding.tensor);
  if (fact.gain)
    wording.summary = fmt::format("The weight \"{}\" is {:.4g} times the original's in the converted model.",
                                  finding.tensor, *fact.gain);
  if (fact.is_reordered) {
    wording.details.emplace_back(
        "Its rows are right, but in the order of the other rotary convention: the converter did not permute them, or "
        "did so twice.");
    add_evidence(wording, {{"reordered", true}});
  }
  if (!fact.others.empty()) wording.details.push_back(fmt::format("The same goes for {}.", listed(fact.others, 3)));
  wording.advice = convert_again(fact.twin);
}

void word(const WeightCosts& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = "The quantized weights lose too much accuracy. These have the largest shares of the error:";
  std::vector<Evidence> shares;
  Names weights;
  for (const auto& [share, weight, type] : fact.weights) {
    wording.details.push_back(fmt::format("{:3.0f}%  {} in {}, at {} (relative error {:.2g} alone)",
                                          100 * share.fraction, weight, type, listed(share.nodes), share.error));
    Evidence& evidence = shares.emplace_back(share_evidence(share));
    evidence.insert(evidence.end(), {{"weight", weight}, {"type", type}});
    if (std::ranges::count(weights, weight) == 0) weights.push_back(weight);
  }
  add_evidence(wording, {{"shares", shares}, {"keep_wider", weights}});
  wording.details.push_back(fmt::format(
      "Confirmed: in a float64 run of the original, the weights of {} give the logits a relative error of {:.2g}.",
      fact.twin, fact.error));
  wording.advice =
      fmt::format("Give these more bits, as with `llama-quantize --tensor-type {}=q8_0`, or use an importance matrix.",
                  weights.empty() ? "NAME" : weights[0]);
}

void word(const LayerErrors& fact, const Finding& finding, Wording& wording) {
  const bool is_wrong = finding.cause == Cause::conversion;
  wording.summary =
      is_wrong ? "The converted model differs from the original by more than its types explain. That first shows in:"
               : "The quantized model's keys and values drift from the original's. They drift most in:";
  std::vector<Evidence> layers;
  for (const auto& [layer, error] : fact.layers) {
    wording.details.push_back(fmt::format("{}, to a relative error of {:.2g}",
                                          layer == fact.layer_count ? "the logits" : fmt::format("layer {}", layer),
                                          error));
    layers.push_back({{"layer", layer}, {"relative_l2", error}});
  }
  add_evidence(wording, {{"layers", layers}});
  wording.details.emplace_back(
      "The two files come from different exports, so their weights and constants could not be compared.");
  wording.advice = is_wrong
                       ? convert_again(fact.twin)
                       : "Give those layers and the ones before them more bits. To rank single weights, give the same "
                         "export in f32 as MODEL.";
}

void word(const NoChoice& /*fact*/, const Finding& /*finding*/, Wording& wording) {
  wording.summary = "The logits are NaN on both sides, so there is no text to compare.";
  wording.advice = "Look for NaN in the model's weights. --verbose shows the first tensor that has it.";
}

void word(const NotReplayed& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format(
      "whydiff cannot recompute {}, and both sides ran that on the same device, so their agreement shows nothing.",
      listed(fact.operators));
  wording.details.push_back(as_sentence(fact.reason));
  add_evidence(wording, {{"op_types", fact.operators}});
  wording.advice = "Compare two devices, such as llama:CPU and llama:Vulkan0.";
}

void word(const MadeUpPrompt& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("The prompt was made up. Give the one that goes wrong with {}.",
                                fact.is_text ? "--prompt" : "--prompt-ids");
}

void word(const NoBatch& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format(
      "On {}, the steps were not compared with the same tokens in one batch. That check of the cache needs a model "
      "that has one, gives logits for several tokens at once, and does not quantize a batch as a whole.",
      fact.spec);
}

void word(const NoTexts& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = "Tokens are shown as ids: " + fact.reason;
}

void word(const RowsAgainstExact& /*fact*/, const Finding& /*finding*/, Wording& wording) {
  wording.summary = "The tensors are compared with a float64 run of the same graph, from the same cache.";
}

}  // namespace

bool word_generation_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  return visit_in<GenerationFact>(fact, [&](const auto& kind) { word(kind, finding, wording); });
}

}  // namespace whydiff
