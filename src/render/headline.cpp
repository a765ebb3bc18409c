#include "render/sections.h"
#include "render/wording/fix.h"

namespace whydiff {

std::string command_headline(const Report& report) {
  if (report.findings.empty()) return report.headline;  // TRANSITIONAL: ""
  // These two have one even where they ended before there were results.
  if (report.command == "soak") return soak_headline(report);

  if (report.command == "fix") return fix_headline(report);

  if (report.doctor) return report.headline;  // TRANSITIONAL: doctor_headline(report)
  // `compare` too has a kernel's results, if it was given trajectories.
  if (report.kernel || report.command == "kernel") return report.headline;  // TRANSITIONAL: kernel_headline(report)

  if (report.ascend) return table_headline(report);

  return report.headline;  // TRANSITIONAL: ""
}

}  // namespace whydiff
