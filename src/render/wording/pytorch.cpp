#include "findings/facts/pytorch.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "metrics/requirement.h"
#include "render/wording/cause/kinds.h"
#include "render/wording/families.h"
#include "render/wording/metrics.h"
#include "render/wording/outputs.h"

namespace whydiff {
namespace {

using namespace pytorch_facts;
using Why = Parted::Why;

constexpr std::size_t kPlacesListed = 6;

std::string place_text(const Place& place) {
  std::string text = place.op_type;
  if (place.is_backward) text += ", for the gradient of the call";
  if (!place.module.empty()) text += " in module " + place.module;
  return place.source.empty() ? text : text + " at " + place.source;
}

Evidence evidence_of(const Place& place) {
  Evidence evidence{{"op_type", place.op_type}, {"module", place.module}, {"source", place.source}};
  if (place.is_backward) evidence.push_back({"backward", true});
  return evidence;
}

/// The first of `places` is the finding's own, unless `main` says otherwise.
void add_places(const std::vector<Place>& places, const Place& main, Wording& wording) {
  std::erase_if(wording.evidence, [](const EvidenceItem& item) { return item.key == "op_type"; });
  const Evidence own = evidence_of(main);
  wording.evidence.insert(wording.evidence.begin(), own.begin(), own.end());
  std::vector<Evidence> all(places.size());
  std::ranges::transform(places, all.begin(), evidence_of);
  if (all.size() > 1) wording.evidence.push_back({"calls", all});
}

void word(const Called& fact, const Finding& /*finding*/, Wording& wording) {
  // A list that the summary announces comes first.
  wording.details.insert(wording.summary.ends_with(':') ? wording.details.end() : wording.details.begin(),
                         fmt::format("The call is {}.", place_text(fact.places.front())));
  add_places(fact.places, fact.places.front(), wording);
}

void word(const Strided& fact, const Finding& /*finding*/, Wording& wording) {
  wording.details.push_back(fmt::format("One of its tensors, of shape {}, has the strides ({}). Tried: {}.",
                                        shape_text(fact.shape), fmt::join(fact.strides, ", "),
                                        fact.is_right_when_contiguous ? "on contiguous copies the call is right"
                                                                      : "on contiguous copies it is wrong too"));
  wording.evidence.insert(wording.evidence.end(),
                          {{"strides", fact.strides}, {"right_when_contiguous", fact.is_right_when_contiguous}});
  if (fact.is_right_when_contiguous)
    wording.advice = "Give this call contiguous tensors, and report the fault to the maintainers of PyTorch.";
}

void word(const WrongDraws& /*fact*/, const Finding& /*finding*/, Wording& wording) {
  wording.summary = "This random operator's values do not have the distribution that they have on the CPU.";
  wording.advice = "Generate them on the CPU and copy them over, and report the fault to the maintainers of PyTorch.";
}

void word(const KeptInF32& fact, const Finding& finding, Wording& wording) {
  if (fact.modules.empty()) {
    // The search starts from the call's submodule.
    if (const auto* call = find_fact<PyTorchFact, Called>(finding.facts);
        call != nullptr && !call->places.front().module.empty())
      wording.details.emplace_back("Tried: keeping that submodule, or those around it, in f32 was not enough.");
    wording.advice = "Compute this line, and what reads its result, in f32. Or use bf16, which has f32's range.";
    return;
  }
  const std::string modules = (fact.modules.size() == 1 ? "module " : "modules ") + listed(fact.modules, kPlacesListed);
  wording.details.push_back(fmt::format("Tried: with {} in f32, the outputs pass.", modules));
  wording.evidence.insert(wording.evidence.end(), {{"keep_in_f32", fact.modules}, {"cast_back", fact.casts_back}});
  wording.advice =
      fmt::format("Keep {} in f32: call .float() on the weights and the inputs, turn autocast off there, and {}.",
                  modules, fact.casts_back ? "cast the result back" : "leave the result in f32");
}

void word(const Raised& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = as_sentence(
      fmt::format("The model runs in float64 on the CPU, but the target raises {}: {}", fact.type, fact.message));
  wording.evidence.insert(wording.evidence.end(), {{"exception", fact.type}, {"message", fact.message}});
  wording.advice = "Run this part in another type, on another device or uncompiled.";
}

void word(const HiddenOverflow& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format(
      "The result overflows {0}: the true values reach {1:g}, and {0} ends at {2:g}. The model's code hides that, but "
      "{3}.",
      name_of(fact.type), fact.largest_true_value, format_of(fact.type).largest, outputs_fail(fact.outputs));
  wording.evidence.insert(wording.evidence.end(),
                          {{"type", std::string(name_of(fact.type))}, {"largest_true_value", fact.largest_true_value}});
  wording.advice = "Keep this call in f32, or use bf16.";
}

void word(const OtherCode& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("Every call is right, but the model takes another path: only {} runs {}.",
                                fact.is_in_target ? "the target" : "the run in float64", fact.source);
  wording.evidence.insert(wording.evidence.end(), {{"module", fact.module}, {"source", fact.source}});
  wording.advice = "Look at the condition before that line: it depends on the type, the device or a rounded value.";
}

void word(const WrongOnce& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("A call was wrong in one run and right in the next: {}.", place_text(fact.place));
  wording.advice = "Suspect a race, or memory that was never written. Report it to the maintainers of PyTorch.";
  add_places({}, fact.place, wording);
}

void word(const WrongUnwatched& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("Each call is right while whydiff checks it, but in an ordinary run \"{}\" is wrong{}.",
                                fact.output, fact.varies ? ", and differs from run to run" : "");
  wording.advice =
      "To check calls, whydiff waits for each, fills empty tensors with zeros, and runs no compiled code. Look for a "
      "missing "
      "synchronisation, a read of torch.empty, or a compiled part, which compile=True examines.";
}

void add_subgraph(const Miscompiled& fact, Wording& wording) {
  if (fact.places.empty()) {
    wording.details.emplace_back("No graph that Dynamo captured is wrong when it is compiled by itself.");
    return;
  }
  wording.details.push_back(fmt::format("{} has {}:",
                                        fact.was_cut_short ? "The search ran out of time. The wrong subgraph then"
                                                           : "The smallest subgraph that is still wrong",
                                        counted(fact.places.size(), "call")));
  for (std::size_t i = 0; i < std::min(fact.places.size(), kPlacesListed); ++i)
    wording.details.push_back("  " + place_text(fact.places[i]));
  add_places(fact.places, fact.places.back(), wording);
}

void word(const Miscompiled& fact, const Finding& /*finding*/, Wording& wording) {
  const std::string error = !fact.error              ? " (its shape differs)"
                            : fact.error->count == 1 ? ""
                                                     : fmt::format(" ({})", error_text(*fact.error));
  wording.summary = fmt::format(
      "Compiled with {}, \"{}\" is wrong by more than rounding{}. In eager mode {}. The first wrong stage of the "
      "compiler is {}.",
      fact.backend, fact.output, error,
      fact.eager_error == 0 ? "it is right" : fmt::format("its relative error is {:.2g}", fact.eager_error),
      fact.stage);
  wording.evidence.push_back({"stage", fact.stage});
  add_subgraph(fact, wording);
  wording.advice = "Leave these lines uncompiled, with torch.compiler.disable, and report the fault.";
  if (fact.setting.empty()) return;
  wording.details.push_back(fmt::format("Tried: with {}, the whole model is right.", fact.setting));
  wording.evidence.push_back({"workaround", fact.setting});
  wording.advice = fmt::format("Use {} until this is fixed, and report the fault.", fact.setting);
}

void add_frozen_size(const Parted& fact, Wording& wording) {
  if (!fact.in_file.empty()) {
    wording.summary = fmt::format("The export froze a size: the file accepts \"{}\" only as {}, and it is {} here.",
                                  fact.in_file, fact.refusal, fact.in_module);
    wording.advice = "Export again with that axis in dynamic_shapes, or in dynamic_axes.";
    return;
  }
  wording.summary += " The export froze a size.";
  if (!fact.refusal.empty()) wording.details.push_back(as_sentence("It cannot run: " + fact.refusal));
  wording.advice = "Keep sizes out of Python's int(), len() and range(), and export again.";
}

void add_reason(const Parted& fact, const Finding& finding, Wording& wording) {
  const bool is_confirmed = finding.confirmed.value_or(false);
  switch (fact.why) {
    case Why::unknown:
      wording.advice = "Export again from this module. If the difference remains, report it to PyTorch.";
      break;
    case Why::attribute:
      wording.advice =
          "Export again. If the difference remains, correct the attribute in the file, and report it to PyTorch.";
      break;
    case Why::stale_weights:
      wording.summary += fmt::format(" The file's weight \"{}\" is not the module's {}.", fact.in_file, fact.in_module);
      if (is_confirmed) wording.details.emplace_back("Confirmed: with the module's weights, the node agrees.");
      wording.evidence.insert(wording.evidence.end(), {{"weight", fact.in_file}, {"parameter", fact.in_module}});
      wording.advice = "Export again from the weights that the module has now.";
      break;
    case Why::frozen_size: add_frozen_size(fact, wording); break;
    case Why::frozen_branch:
      wording.summary +=
          is_confirmed ? " The export froze a branch." : " The export may have frozen a branch or value.";
      if (is_confirmed) wording.details.emplace_back("Confirmed: made to take the other branch, the module agrees.");
      wording.advice = "Write the condition with torch.where or torch.cond, keep values in tensors, and export again.";
      break;
    case Why::training_mode:
      wording.summary += fact.file_trains ? " The file was exported in training mode."
                                          : " The module is in training mode, and the file is not.";
      if (is_confirmed) wording.details.emplace_back("Confirmed: in the other mode, the module agrees.");
      wording.advice = fact.file_trains ? "Call model.eval(), and export again." : "Call model.eval().";
      break;
  }
}

void word(const Parted& fact, const Finding& finding, Wording& wording) {
  constexpr std::array kWhy{"unknown", "attribute", "stale-weights", "frozen-size", "frozen-branch", "training-mode"};
  wording.summary = fmt::format("The file first differs from the module {}{}.",
                                fact.node_type.empty() ? "here" : "at this " + fact.node_type,
                                fact.error ? ": " + error_text(*fact.error) : "");
  wording.evidence.push_back({"why", std::string(kWhy.at(static_cast<std::size_t>(fact.why)))});
  if (!fact.node_type.empty()) wording.evidence.push_back({"node_type", fact.node_type});
  add_reason(fact, finding, wording);
  if (fact.pattern && (fact.why == Why::unknown || fact.why == Why::attribute)) {
    wording.details.push_back("The module's result, against the file's: " + pattern_text(*fact.pattern, true));
    add_pattern(*fact.pattern, wording.evidence);
  }
  if (fact.frozen_source.empty()) return;
  wording.details.push_back(fmt::format("Tracing fixed the outcome of the Python code at {}.", fact.frozen_source));
  wording.evidence.push_back({"frozen_source", fact.frozen_source});
}

std::pair<std::string, std::string> words_for(const Unjudgeable& fact) {
  using enum Unjudgeable::Reason;
  switch (fact.reason) {
    case unchecked_calls:
      return {
          as_sentence("Some calls could not be checked, and the whole model cannot be compared with a float64 run: " +
                      fact.detail),
          "Give these operators a kernel for float64 on the CPU, or diagnose the parts around them."};
    case nothing_compiled:
      return {"torch.compile captured no graph, so the model ran in eager mode.",
              "Set TORCH_LOGS=graph_breaks to see why, and check that TORCHDYNAMO_DISABLE is not set."};
    case random_while_compiled:
      return {"The compiled run differs, but the model draws random numbers, and the compiler may draw others.",
              "Call model.eval(), or pass the random tensors as arguments."};
    case hidden_state:
      return {
          "The model gives another answer each time, even in float64 on the CPU. It keeps state that whydiff could not "
          "put back, such as a class's attribute.",
          "Reset that state at the start of a function that calls the model, and diagnose the function."};
    case random_in_export:
      return {"The module and the file each draw their own random numbers, so their outputs cannot be compared.",
              "Pass the random tensors as arguments, and export again."};
    case outputs_unpaired:
      return {fmt::format("These outputs exist on only one side: {}.", fact.detail),
              "If the export should have them, export again: a trace freezes the length of a list. Otherwise wrap the "
              "module in one that returns just the file's outputs, in their order."};
    case file_not_evaluated: break;
  }
  return {as_sentence("The file could not be evaluated: " + fact.detail),
          "Install onnxruntime, which runs the operators that whydiff cannot."};
}

void word(const Unjudgeable& fact, const Finding& /*finding*/, Wording& wording) {
  std::tie(wording.summary, wording.advice) = words_for(fact);
}

void word(const RoughGradients& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      fmt::format("These gradients miss the accuracy limits, but rounding explains that: {}.", listed(fact.names, 3));
}

void word(const WrongOnlyInEager& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("The compiled run is right, but eager mode may be wrong in {}. Diagnose it uncompiled.",
                                place_text(fact.place));
}

}  // namespace

bool word_pytorch_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  return visit_in<PyTorchFact>(fact, [&](const auto& kind) { word(kind, finding, wording); });
}

}  // namespace whydiff
