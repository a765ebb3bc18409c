#include "findings/facts/judge.h"

#include <fmt/core.h>

#include "render/wording/families.h"
#include "render/wording/metrics.h"
#include "render/wording/outputs.h"

namespace whydiff {
namespace {

using namespace judge_facts;

void word(const WorkerFailed& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("{} {}.", fact.spec, fact.message);
  if (fact.cause == Cause::runtime_error) {
    wording.details.insert(wording.details.end(), fact.log.begin(), fact.log.end());
    wording.evidence.push_back({"traceback", fact.log});
    wording.advice =
        "If the traceback ends in your runner, correct that. Otherwise report it to the runtime's maintainers.";
    return;
  }
  for (const std::string& line : fact.log) wording.details.push_back("It printed: " + line);
  wording.evidence.push_back({"log", fact.log});
  wording.advice =
      fact.cause == Cause::hang
          ? "If the model is just slow to compile or run, raise --timeout. Otherwise report it to the runtime's "
            "maintainers."
          : "Try another version of the runtime (lib= in its SPEC) or of its driver, and report it to their "
            "maintainers.";
}

void word(const Unsteady& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      fmt::format("The {} disagrees with itself: two runs on the same input differ in \"{}\" ({}).", name_of(fact.side),
                  fact.output, fact.between_runs ? error_text(*fact.between_runs) : "in shape");
  if (fact.side == WrongSide::reference) {
    wording.summary += " The target is not to blame.";
    wording.advice = "Use a reference that gives the same result each time, such as --reference exact.";
    return;
  }
  wording.advice =
      "Suspect a race, or memory that is read before it is written. Try threads=1, and report it to the runtime's "
      "maintainers.";
  if (fact.between_runs) wording.evidence.push_back({"relative_l2_between_runs", fact.between_runs->relative_l2});
}

void word(const RandomOutputs& fact, const Finding& /*finding*/, Wording& wording) {
  if (fact.twin.empty()) {
    wording.summary = fmt::format(
        "Random numbers reach {}, and the sides are not known to have drawn the same ones. The target is not to blame.",
        outputs_text(fact.outputs));
    wording.advice =
        "Dump the results of these nodes too, export the model in inference mode, or make the random tensor an input.";
    return;
  }
  wording.summary = fmt::format("{} draws random numbers that reach {}, and the reference's model does not.", fact.twin,
                                outputs_text(fact.outputs));
  wording.advice = "Export or convert the model again, in inference mode.";
}

void word(const judge_facts::Unexplained& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("The sides disagree on {}, and the cause was not found.", outputs_text(fact.outputs));
  wording.advice = "Compare each side by itself with --reference exact, and a stricter --max-relative-l2.";
}

void word(const RanOn& fact, const Finding& finding, Wording& wording) {
  const RanOn::Share& first = fact.shares.front();
  wording.evidence.push_back({"provider", first.provider});
  if (fact.shares.size() == 1) {
    wording.details.push_back(
        fmt::format("{} ran {}.", first.provider, finding.nodes.size() == 1 ? "this node" : "these nodes"));
    return;
  }
  Names parts;
  std::vector<Evidence> entries;
  for (const auto& [provider, nodes] : fact.shares) {
    parts.push_back(fmt::format("{} ran {}", provider, listed(nodes, kNamesListed)));
    entries.push_back({{"provider", provider}, {"nodes", nodes}});
  }
  wording.details.push_back(joined(parts, "; ") + ".");
  wording.evidence.push_back({"providers", entries});
}

void word(const QuantizedGroups& fact, const Finding& /*finding*/, Wording& wording) {
  wording.details.push_back(
      fmt::format("The operator here is {}. An integer device runs it and the quantize and dequantize nodes around it "
                  "as one kernel.",
                  fact.operators.front()));
  wording.evidence.push_back({"operators", fact.operators});
}

void word(const MovedByExposing& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("making inner tensors outputs moved it from {} to {}", fact.asked, fact.provider);
}

void word(const UnseenOnDevice& fact, const Finding& finding, Wording& wording) {
  const auto& [asked, provider] = fact.move;
  wording.summary =
      fmt::format("Making inner tensors outputs moved {} from {} to {}, {}.", counted(finding.nodes.size(), "node"),
                  asked, provider,
                  fact.output.empty() ? "so none of the device's own work was checked"
                                      : fmt::format("and changed output \"{}\" by more than rounding", fact.output));
  wording.advice =
      "Dump the tensors with the device's own tools, and give `whydiff compare` those dumps, with the model as "
      "--model.";
  wording.evidence.insert(wording.evidence.end(), {{"asked", asked}, {"used", Names{provider}}});
}

void word(const DeviceUnused& fact, const Finding& /*finding*/, Wording& wording) {
  wording.evidence.insert(wording.evidence.end(), {{"spec", fact.spec}, {"asked", fact.asked}, {"used", fact.used}});
  if (!fact.ran_none) {
    wording.summary =
        fmt::format("In {}, {} does not say whether {} ran any of the model.", fact.spec, fact.runtime, fact.asked);
    wording.advice = "Name one device in the SPEC, or use a full build of the runtime with lib= there.";
    return;
  }
  const std::string others = listed(fact.used);
  wording.summary =
      fmt::format("In {}, {} ran none of the model: all of it fell back to {}.", fact.spec, fact.asked, others);
  wording.advice = fmt::format(
      "See with `whydiff doctor` whether {} works here. If it does, it supports no operator of this model with these "
      "types and shapes. To examine {} instead, name only that in the SPEC.",
      fact.asked, others);
}

void word(const PrecisionIgnored& fact, const Finding& /*finding*/, Wording& wording) {
  const std::string asked(name_of(fact.asked));
  const std::string used(name_of(fact.used));
  wording.summary = fmt::format("In {}, {} computed in {}, not in {}.", fact.spec, fact.device, used, asked);
  wording.advice =
      fmt::format("Use a device that has {}, or {} in its place. To examine this one as it is, ask for precision={}.",
                  asked, fact.asked == DType::f32 ? "exact" : "emulate:" + asked, used);
  wording.evidence.insert(wording.evidence.end(), {{"spec", fact.spec}, {"asked", asked}, {"used", Names{used}}});
}

void word(const OutputsMissing& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("The {} could not be compared.", outputs_text(fact.outputs));
  wording.advice = fact.target_is_dump
                       ? "Dump it on the target, or name the tensors that decide with --output-nodes."
                       : "Only numeric tensors are compared. Name the ones that decide with --output-nodes.";
}

void word(const VacuousOutput& /*fact*/, const Finding& /*finding*/, Wording& wording) {
  wording.summary = "The output shows nothing: it is all NaN on both sides.";
  wording.advice = "Give inputs that the model can take, with --input.";
}

const char* way_around(Unreplayed::Obstacle obstacle) {
  switch (obstacle) {
    case Unreplayed::Obstacle::missing_input: return "Dump the model's inputs too, or give them with --input.";
    case Unreplayed::Obstacle::printed_digits: return "Dump in binary, or print the values with %.9g.";
    case Unreplayed::Obstacle::twin_format:
      return "Give --target-model an ONNX model of standard operators, which whydiff can compute in float64.";
    case Unreplayed::Obstacle::operators: break;
  }
  return "Run these operators alone on both sides, with the same inputs and in higher precision.";
}

void word(const Unreplayed& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format(
      "The sides differ here by more than {} rounding explains ({}), and the operator could not be recomputed.",
      name_of(fact.precision), error_text(fact.metrics));
  if (!fact.reason.empty()) wording.details.push_back(as_sentence("The reason: " + sentence_of(fact.reason)));
  wording.advice = way_around(fact.obstacle);
}

void word(const SelfJudged& fact, const Finding& finding, Wording& wording) {
  wording.evidence.push_back({"op_types", fact.op_types});
  if (fact.are_layers) {
    wording.summary =
        fmt::format("whydiff cannot compute {} ({}) in float64, so OpenVINO was only compared with itself there.",
                    counted(finding.nodes.size(), "layer"), listed(fact.op_types, kNamesListed));
    wording.advice =
        "Compare it with another device, given as --reference, or give the ONNX model that it was converted from.";
    return;
  }
  wording.summary =
      fmt::format("whydiff cannot compute {} ({}) in float64, so ONNX Runtime was only compared with itself there.",
                  counted(finding.nodes.size(), "operator"), listed(fact.op_types, kNamesListed));
  wording.advice =
      "Compare it with another runtime, as with --reference openvino,precision=f32, or run the model as it was before "
      "these operators were put in.";
}

void word(const BarelyEmulated& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format(
      "The model mixes types, and {} kept its f32 tensors. So only {:.1f}% of its values were stored in fewer bits.",
      fact.spec, 100 * fact.narrow_share);
  wording.advice = "To see whether all of it survives, export it wholly in f32 or wholly in f16.";
}

void word(const OutsideDomain& /*fact*/, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      "The made-up inputs give this operator invalid values, such as a negative one for a logarithm, so it and those "
      "after it were not really tested.";
  wording.advice = "Give inputs that the model is meant for, with --input.";
}

void word(const NotExposed& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      fmt::format("{} would not return these inner tensors: {}.", fact.spec, listed(fact.tensors, kNamesListed));
}

void word(const Withheld& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("Not read, since {} takes nodes off the device when they are made outputs: {}.",
                                fact.spec, listed(fact.tensors, kNamesListed));
}

void word(const GroupsKept& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("Left out, so that the quantized operators run as they do in the model: {} ({}).",
                                counted(fact.tensors.size(), "tensor"), listed(fact.tensors, kNamesListed));
}

void word(const DumpedElsewhere& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      fmt::format("Making inner tensors outputs moved {} from {} to {}, which gave the results in this dump.",
                  listed(fact.nodes, kNamesListed), fact.move.asked, fact.move.provider);
}

void word(const OnlyOutputs& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format(
      "{} gives no inner tensors, so the operators were judged together. To have them judged one by one, make it load "
      "the file that it is given and return all of that file's outputs.",
      fact.spec);
}

void word(const PrecisionOnlyStated& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format(
      "The target's values are {0} numbers, but --precision allowed it the larger rounding of {1}.{2}",
      name_of(fact.seen), name_of(fact.stated),
      fact.is_dump
          ? ""
          : fmt::format(" That flag does not change how the target runs: to try the model in {0}, use --target {1}.",
                        name_of(fact.stated),
                        fact.stated == DType::f32 ? "ort" : fmt::format("emulate:{}", name_of(fact.stated))));
}

}  // namespace

bool word_judge_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  return visit_in<JudgeFact>(fact, [&](const auto& kind) { word(kind, finding, wording); });
}

}  // namespace whydiff
