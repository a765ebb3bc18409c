#include <fmt/core.h>

#include "findings/facts/kernel.h"
#include "render/sections.h"

namespace whydiff {
namespace {

using namespace kernel_facts;

std::string kernel_name(const Report& report) {
  if (report.kernel) return report.kernel->kernel;
  const Facts& facts = report.findings.at(0).facts;
  if (const auto* death = find_fact<KernelFact, RunDied>(facts)) return death->kernel;
  if (const auto* overrun = find_fact<KernelFact, Overrun>(facts)) return overrun->kernel;
  const auto* experiment = find_fact<KernelFact, ExperimentDied>(facts);
  return experiment != nullptr ? experiment->kernel : "the kernel";
}

const char* outcome_of(const Report& report) {
  switch (report.findings.at(0).cause) {
    case Cause::consistent: return report.kernel->first_difference ? "only rounding" : "equal bit for bit";
    case Cause::chaotic: return report.kernel->steps == 1 ? "chaos within one launch" : "chaos, not a defect";
    case Cause::unmeasured: return "a defect is not ruled out";
    case Cause::crash:
    case Cause::hang:
    case Cause::silent_exit: return "a run did not finish";
    case Cause::fast_math: return "a build option loses accuracy";
    default: return "a defect";
  }
}

}  // namespace

std::string kernel_headline(const Report& report) {
  if (find_fact<KernelFact, BuildFailed>(report.findings.at(0).facts) != nullptr) return "the kernel does not build";
  return fmt::format("{} on {} against {}: {}", kernel_name(report), report.target.label, report.reference.label,
                     outcome_of(report));
}

std::string trajectories_headline(const Report& report) {
  const Cause cause = report.findings.at(0).cause;
  return fmt::format("{} against {}: {}", report.target.label, report.reference.label,
                     cause == Cause::divergence   ? "the difference jumps"
                     : cause == Cause::chaotic    ? "the difference grows as chaos would"
                     : cause == Cause::consistent ? "no sign of more than rounding"
                                                  : "a defect is not ruled out");
}

}  // namespace whydiff
