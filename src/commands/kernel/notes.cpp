#include "commands/kernel/notes.h"

#include <algorithm>

namespace whydiff::kernel {

using namespace kernel_facts;

void note_arguments(const Program& program, const Build& build, Facts& notes) {
  for (std::size_t i = 0; i < program.arguments.size(); ++i) {
    const Argument& argument = program.arguments[i];
    const DType type = build.signature().parameters[i].dtype;
    if (argument.file.empty() || argument.value.dtype() == type) continue;
    notes.emplace_back(KernelFact{ConvertedArgument{argument.file, argument.value.dtype(), type}});
  }
  if (!build.chosen_group().empty()) notes.emplace_back(KernelFact{ChosenWorkGroup{build.chosen_group()}});
}

void note_idle_states(const Build& reference, const Frames& run, Facts& notes) {
  const Row start = state_row(reference.start(), reference.layout());
  for (const Layout::Result& result : reference.layout().results) {
    if (result.state != result.argument) continue;
    std::vector<bool> is_idle(result.count / result.width, true);
    for (const Row& row : {run.row(0), run.row(run.size() / 2), run.row(run.size() - 1)}) {
      for (std::size_t e = 0; e < result.count; ++e) {
        if (!same_bits(row[result.first + e], start[result.first + e])) is_idle[e / result.width] = false;
      }
    }
    const std::int64_t idle = std::ranges::count(is_idle, true);
    if (idle == 0) continue;
    notes.emplace_back(
        KernelFact{IdleState{result.name, idle < std::ssize(is_idle) ? std::optional(idle) : std::nullopt}});
  }
}

void note_results(const Study& study, const StepChecks& steps, Facts& notes) {
  if (study.unwritten.by_both > 0) {
    notes.emplace_back(KernelFact{NeverWritten{study.unwritten.by_both, static_cast<std::int64_t>(study.layout.size)}});
  }
  const Row last = study.reference_run.row(study.reference_run.size() - 1);
  if (const auto count = std::ranges::count_if(last, [](double value) { return !std::isfinite(value); }); count > 0) {
    notes.emplace_back(KernelFact{NonFiniteEnd{count}});
  }
  if (steps.native.flips > 0 && !steps.any_wrong()) notes.emplace_back(KernelFact{ExcusedFlips{steps.native.flips}});
}

}  // namespace whydiff::kernel
