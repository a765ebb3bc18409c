#include <algorithm>

#include "commands/doctor/codes.h"
#include "commands/doctor/layers.h"
#include "platform/process.h"

namespace whydiff {
namespace {

/// "[opencl:cpu:0] ..." or "[level_zero:gpu][level_zero:0] ...".
bool is_device_line(const std::string& line) {
  const std::string tag = line.substr(0, line.find(']'));
  return line.starts_with('[') && tag.size() < line.size() &&
         std::ranges::any_of(Names{":cpu", ":gpu", ":acc", ":fpga", ":host", ":custom"},
                             [&](const std::string& kind) { return tag.find(kind) != std::string::npos; });
}

bool is_complaint(const std::string& line) {
  const std::string lower = lower_case(line);
  return std::ranges::any_of(Names{"exception", "error", "failed"},
                             [&](const std::string& word) { return lower.find(word) != std::string::npos; });
}

/// Nothing if it listed a device and ended well.
std::optional<ProbeFailure> judge(int status, const std::string& output, bool has_devices) {
  Names complaints = split(output, '\n');
  std::erase_if(complaints, [](const std::string& line) { return is_device_line(line) || !is_complaint(line); });
  const Names log = quoted_lines(complaints.empty() ? output : joined(complaints, "\n"));
  const auto failure = [&](Cause cause) {
    return ProbeFailure{cause, ProbeStep::run_sycl_ls, ProbeFailure::Exit{status}, {}, log};
  };
  if (log.empty()) return failure(Cause::silent_exit);
  // One backend's exception does not keep it from listing the others.
  if (status != 0 || output.find("SYCL Exception") != std::string::npos || (!has_devices && !complaints.empty())) {
    return failure(Cause::runtime_error);
  }
  if (!has_devices) return failure(Cause::no_device);
  return std::nullopt;
}

}  // namespace

LayerProbe probe_sycl(const LayerContext& context) {
  LayerProbe probe{{Layer::sycl, Health::not_installed, find_program("sycl-ls")}};
  if (probe.layer.library.empty()) return probe;
  probe.layer.health = Health::works;
  Process process({probe.layer.library});
  int status = 0;
  auto failure = attempt(ProbeStep::run_sycl_ls, [&] { status = process.wait(context.timeout, "listing devices"); });
  const std::string output = process.output();
  for (const std::string& line : split(output, '\n')) {
    if (is_device_line(line)) probe.layer.parts.push_back({quoted_lines(line)[0], Health::untested});
  }
  if (!failure) failure = judge(status, output, !probe.layer.parts.empty());
  if (!failure) return probe;

  probe.fail(*failure);
  Facts& facts = probe.findings.back().facts;
  for (const char* filter : {"ONEAPI_DEVICE_SELECTOR", "SYCL_DEVICE_FILTER", "SYCL_DEVICE_ALLOWLIST"}) {
    const std::string value = environment_variable(filter);
    if (!value.empty()) facts.emplace_back(DoctorFact{doctor_facts::SyclFilter{filter, value}});
  }
  if (output.find("-999") != std::string::npos)
    facts.emplace_back(DoctorFact{doctor_facts::PrintedCode{codes_in("-999").at(0)}});
  return probe;
}

}  // namespace whydiff
