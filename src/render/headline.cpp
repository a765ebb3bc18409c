#include "render/sections.h"
#include "render/wording/fix.h"

namespace whydiff {

std::string command_headline(const Report& report) {
  if (report.findings.empty()) return "";
  // These two have one even where they ended before there were results.
  if (report.command == "soak") return soak_headline(report);

  if (report.command == "fix") return fix_headline(report);

  if (report.generation) return generation_headline(report);
  if (report.doctor) return doctor_headline(*report.doctor);
  if (report.command == "kernel") return kernel_headline(report);
  if (report.kernel) return trajectories_headline(report);

  if (report.ascend) return table_headline(report);

  return "";
}

Names headline_remarks(const Report& report) {
  if (report.findings.empty()) return {};
  if (report.generation) return generation_remarks(report);
  return report.doctor && report.verdict() == Verdict::pass ? doctor_coverage(*report.doctor) : Names{};
}

bool findings_come_last(const Report& report) { return report.doctor && report.verdict() == Verdict::pass; }

}  // namespace whydiff
