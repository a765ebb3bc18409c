// Runs that failed, notes on those that did not, and the checks that were skipped.

#include <fmt/core.h>

#include "core/tensor.h"
#include "render/wording/kernel/words.h"

namespace whydiff::kernel_facts {
namespace {

std::string text_of(const PrecisionObstacle& obstacle) {
  using Kind = PrecisionObstacle::Kind;
  switch (obstacle.kind) {
    case Kind::no_real: return "the source does not use REAL";
    case Kind::result_is_not_real: return obstacle.detail + " is not of type REAL";
    case Kind::no_device_has_double: return "neither device has double precision";
    case Kind::reference_lacks_double: return "the reference has no double precision";
    case Kind::target_lacks_double: return "the target has no double precision";
    case Kind::does_not_build: return "the source does not build with REAL as the other float type";
    case Kind::overruns: return "it writes past the end of a buffer with REAL as the other float type";
    case Kind::dies: return "with REAL as the other float type it " + obstacle.detail;
    case Kind::computes_something_else: break;
  }
  return "the double build does not compute the same thing as the float one";
}

}  // namespace

void word(const BuildFailed& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = "The compiler says:";
  wording.details = fact.log;
  wording.evidence.push_back({"log", fact.log});
  wording.advice = "Correct the source, or its options.";
}

void word(const RunDied& /*fact*/, const Finding& finding, Wording& wording) {
  wording.advice =
      finding.cause == Cause::hang
          ? "Look for a loop that never ends, or a barrier that some work items miss. If it is only slow, raise "
            "--timeout."
          : "Check the kernel's indices against the shapes in the case; `whydiff doctor` checks the driver.";
}

void word(const Overrun& /*fact*/, const Finding& finding, Wording& wording) {
  wording.summary = fmt::format("The target writes past the end of {}, and the reference does not.", finding.tensor);
  wording.advice = "Check the target's indices, and its global size.";
}

void word(const ExperimentDied& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      fmt::format("Both runs finished, but with a slightly changed state or another build, a device {}.", fact.message);
  for (const std::string& line : fact.log) wording.details.push_back("It printed: " + line);
  wording.advice =
      "Check that the kernel is safe for states near its own: floats are shrunk by up to 0.2%, and where the sides "
      "differ, some are halved or set to zero.";
}

void word(const ConvertedArgument& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("{} was converted from {} to {}, which the kernel takes.", fact.file,
                                name_of(fact.from), name_of(fact.to));
}

void word(const ChosenWorkGroup& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      fmt::format("The work-group size was {}; `local = [...]` in the case file sets it.", shape_text(fact.size));
}

void word(const IdleState& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format(
      "The reference leaves {} as it started{}. If it should change, check `global`, and whether it needs a `next`.",
      fact.name, fact.items ? " in " + counted(*fact.items, "item") : "");
}

void word(const NeverWritten& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      fmt::format("Neither side writes {} of the {} results.", with_commas(fact.count), with_commas(fact.total));
}

void word(const NonFiniteEnd& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("The reference ends with NaN or Inf in {}.", counted(fact.count, "result"));
}

void word(const ExcusedFlips& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format(
      "Ignored {} at the edge of a branch, where changing the input's last bits moves the reference just as far.",
      counted(fact.count, "difference"));
}

void word(const SensitiveToContraction& /*fact*/, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      "The target's steps are within rounding only with contract=off: the kernel is sensitive to fused "
      "multiply-adds, which OpenCL allows.";
}

void word(const BorrowedDouble& /*fact*/, const Finding& /*finding*/, Wording& wording) {
  wording.summary = "One device has no double precision, so both double builds ran on the other.";
}

void word(const NoDoubleReference& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format(
      "Skipped the checks that need a double build, as {}. {}", text_of(fact.obstacle),
      fact.has_floats ? "Rounding noise was estimated from the float builds instead, which can miss a smaller defect."
                      : "The integer results had to equal those of a build of the reference.");
}

void word(const NoDoubleTarget& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("Skipped the comparison in double, as {}.", text_of(fact.obstacle));
}

void word(const OnlyFloatsDiffer& /*fact*/, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      "Skipped the comparison in double: the sources differ there only in what stays a float, such as 0.1f.";
}

void word(const NoSettlingRuns& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      fact.failure
          ? fmt::format("Skipped the search for transient chaos: in a longer run, the device {}.", *fact.failure)
          : "Skipped the search for transient chaos, whose longer runs would be too slow.";
}

}  // namespace whydiff::kernel_facts
