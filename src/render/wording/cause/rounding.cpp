#include <fmt/core.h>

#include <array>

#include "metrics/requirement.h"
#include "render/wording/cause/kinds.h"
#include "render/wording/metrics.h"
#include "render/wording/outputs.h"
#include "render/wording/share.h"

namespace whydiff::cause_facts {

void word(const Amplified& fact, const Finding& finding, Wording& wording) {
  constexpr std::array kKinds{"near-tie", "cancellation", "sensitivity"};
  const bool flips = fact.kind == Amplified::Kind::near_tie;
  const double level = error_level(fact.error);
  const std::string how =
      flips ? "flips a near tie or crosses a threshold"
      : fact.error.non_finite_mismatches > 0
          ? "makes an input invalid for it, as a negative one is for a square root"
          : fmt::format("grows {:.3g} times{}", level / fact.input_error,
                        fact.kind == Amplified::Kind::cancellation ? ", as nearly equal terms cancel" : "");
  wording.summary = fmt::format("{} ({:.2g}) {}: {}.",
                                finding.nodes.size() == 1
                                    ? "The operator is right, but the rounding error in its inputs"
                                    : "Rounding can explain what these nodes compute, but the error in their inputs",
                                fact.input_error, how, error_text(fact.error));
  wording.evidence.insert(wording.evidence.end(),
                          {{"kind", std::string(kKinds.at(static_cast<std::size_t>(fact.kind)))},
                           {"input_error", fact.input_error},
                           {"output_error", level}});
  wording.details.push_back(fmt::format(
      "Confirmed: with only this tensor's error added to a float64 run, {} too{}.", outputs_fail(fact.outputs),
      fact.is_cured_by_correction ? "; with only this tensor corrected, it passes" : ""));
  wording.advice =
      flips ? "Compare the scores before this operator instead of its choice, or compute them in higher precision."
            : "Compute this operator and those that feed it in higher precision, or rewrite the formula so that it is "
              "stable.";
}

void word(const Accumulated& fact, const Finding& /*finding*/, Wording& wording) {
  std::string how;
  switch (fact.kind) {
    case Accumulated::Kind::rounding:
      how = fmt::format("ordinary {} rounding errors add up", name_of(fact.precision));
      wording.advice = "Keep these nodes in f32, or loosen the requirement if the application tolerates this error.";
      break;
    case Accumulated::Kind::tipped_steps:
      how = fmt::format("{} rounding pushes some quantized values to the next integer, and those jumps add up",
                        name_of(fact.precision));
      wording.advice =
          "No two devices will agree closely on this model. Compare it with the float model instead: give that as the "
          "model, and this one as --target-model.";
      break;
    case Accumulated::Kind::permitted:
      how = "activations are rounded as accuracy_level permits, and the errors add up";
      wording.advice =
          "Set accuracy_level=1 on these nodes: one large activation costs the others in its block their digits. Where "
          "the weights come from DequantizeLinear, give ONNX Runtime config.session.qdq_matmulnbits_accuracy_level=1.";
      break;
    case Accumulated::Kind::grid:
      how = "8-bit quantization errors add up";
      wording.advice = "Keep these layers in float, or calibrate them again.";
      break;
  }
  wording.summary = fmt::format("No operator was found wrong, but {} until {}. The largest shares of the error:", how,
                                outputs_fail(fact.outputs));
  std::vector<Evidence> entries;
  for (const Share& share : fact.shares) {
    wording.details.push_back(share_line(share));
    entries.push_back(share_evidence(share));
  }
  wording.evidence.push_back({"shares", entries});
  wording.details.emplace_back("Confirmed: with the operators' measured errors added to a float64 run, it fails too.");
}

}  // namespace whydiff::cause_facts
