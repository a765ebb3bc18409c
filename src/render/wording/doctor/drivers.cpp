#include <fmt/core.h>

#include <algorithm>

#include "render/wording/doctor/code_meanings.h"
#include "render/wording/doctor/failures.h"
#include "render/wording/doctor/words.h"
#include "runtime/opencl_errors.h"

namespace whydiff::doctor_facts {
namespace {

/// How to take it off the loader's list.
std::string removal_of(const OpenclDriver& driver) {
  if (!driver.key.empty()) return fmt::format("take it out of {} in the registry", driver.key);
  return driver.icd.empty() ? fmt::format("take {} out of OCL_ICD_VENDORS or OCL_ICD_FILENAMES", driver.library)
                            : fmt::format("move {} out of its folder", driver.icd);
}

void add_unless_empty(const char* key, const std::string& value, Wording& wording) {
  if (!value.empty()) wording.evidence.push_back({key, value});
}

void add_driver(const OpenclDriver& driver, Wording& wording) {
  add_unless_empty("driver", driver.label(), wording);
  add_unless_empty("icd", driver.icd, wording);
  add_unless_empty("registry_key", driver.key, wording);
}

void add_failed_load(const ProbeFailure& failure, Wording& wording) {
  wording.evidence.push_back({"step", std::string(name_of(failure.step))});
  wording.evidence.push_back({"error", symptom_text(failure)});
}

std::string remedy_for(const ProbeFailure& failure) {
  if (failure.cause == Cause::hang)
    return fmt::format("If the machine is only busy, raise --timeout. Else check {}.",
                       kOnWindows ? "the Event Viewer" : "the kernel's log (dmesg)");
  if (failure.step == ProbeStep::build && !failure.ended_worker()) {
    return "The kernel is valid, so check the driver's compiler packages, and that its cache folder can be written.";
  }
  const auto codes = opencl_error_codes();
  const auto known = std::ranges::find(codes, failure.code.value_or(0), &ErrorCode::number);
  // The other codes' remedies are for mistakes in a program, and the probe makes none.
  const bool is_about_machine =
      known != codes.end() && (known->name == "CL_OUT_OF_HOST_MEMORY" || known->name.ends_with("_NOT_AVAILABLE"));
  const std::string_view remedy = is_about_machine ? meaning_of_code(known->name).remedy : "";
  return std::string(remedy.empty() ? "Update this driver, or report this to its makers." : remedy);
}

}  // namespace

void word(const NoDriver& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("No OpenCL driver is registered: {}{} {}.", fact.place.empty() ? "\"\"" : fact.place,
                                fact.variable.empty() ? "" : fmt::format(", which {} names,", fact.variable),
                                kOnWindows    ? "names none, and nor does any adapter"
                                : fact.exists ? "has no readable .icd file"
                                              : "does not exist");
  add_layer(Layer::opencl, wording);
  wording.evidence.push_back({"place", fact.place});
  wording.advice = kOnWindows ? "Install your GPU's driver from its maker."
                   : fact.variable.empty()
                       ? "Install the OpenCL driver for your GPU or, for the CPU, PoCL (pocl-opencl-icd)."
                       : fmt::format("Correct or unset {}.", fact.variable);
}

void word(const UnloadableDriver& fact, const Finding& /*finding*/, Wording& wording) {
  const OpenclDriver& driver = fact.driver;
  add_failed_load(fact.failure, wording);
  if (driver.problem) {
    wording.summary = fmt::format("{} names no library: it {}.", driver.icd, reason_of(*driver.problem));
    wording.advice = fmt::format("Make it a readable file that holds the library's path, or {}.", removal_of(driver));
  } else {
    wording.summary =
        as_sentence(fmt::format("{} fails at the step \"load\": {}", driver.label(), reason_of(*fact.problem)));
    wording.details.emplace_back("The loader skips it silently, so clinfo does not show it.");
    wording.evidence.push_back({"library", fact.problem->path});
    add_load_problem(*fact.problem, wording);
    wording.advice += fmt::format(" If you don't need this driver, {}.", removal_of(driver));
  }
  add_layer(Layer::opencl, wording);
  add_driver(driver, wording);
}

void word(const StrayCharacters& fact, const Finding& /*finding*/, Wording& wording) {
  using Kind = StrayCharacters::Kind;
  wording.summary = fmt::format(
      "{} cannot be loaded: the file {}, which the loader takes as part of the library's name.", fact.driver.label(),
      fact.kind == Kind::utf16             ? "is UTF-16 and has a byte order mark"
      : fact.kind == Kind::carriage_return ? "has a Windows line ending (CRLF), with a carriage return"
      : fact.kind == Kind::more_lines      ? "has more than one line"
      : fact.kind == Kind::byte_order_mark ? "starts with a byte order mark"
                                           : "has spaces or quotes around the name");
  wording.advice =
      fmt::format("Save {} as plain text with Unix line endings, and nothing but the library's path.", fact.driver.icd);
  add_failed_load(fact.failure, wording);
  if (fact.kind != Kind::utf16) {
    wording.evidence.push_back({"library", fact.library});
    wording.details.push_back(
        fact.retry ? fmt::format("Without that, {} still fails: {}.", fact.library, symptom_text(*fact.retry))
                   : fmt::format("Confirmed: without that, {} loads.", fact.library));
  }
  add_layer(Layer::opencl, wording);
  add_driver(fact.driver, wording);
  if (fact.kind == Kind::utf16) wording.evidence.push_back({"library", fact.driver.library});
}

void word(const DriverFailure& fact, const Finding& /*finding*/, Wording& wording) {
  const ProbeFailure& failure = fact.failure;
  const std::string label = fact.driver.label();
  const std::string device = !fact.device ? "" : fact.device->empty() ? "A device" : *fact.device;
  add_failure(failure, Layer::opencl, fact.device ? fmt::format("{} ({})", device, label) : label, fact.path, wording);
  add_unless_empty("device", device, wording);
  add_driver(fact.driver, wording);
  if (!fact.device && failure.ended_worker()) {
    wording.details.emplace_back(
        "The loader asks every driver, so this affects every OpenCL program, clinfo included.");
  } else if (failure.step == ProbeStep::list_devices) {
    wording.details.emplace_back("A program that stops at this error, as clinfo does, never sees the other drivers.");
  }
  wording.advice = fmt::format("{} To work without it, {}.", remedy_for(failure), removal_of(fact.driver));
}

void word(const IdleDriver& fact, const Finding& finding, Wording& wording) {
  const std::string label = fact.driver.label();
  if (fact.gpu) {
    add_unreachable_gpu(*fact.gpu, label, wording);
  } else if (finding.cause == Cause::idle_driver) {
    wording.summary = fmt::format("{} loads, but finds no hardware that it supports. That does no harm.", label);
    wording.advice = "Nothing, unless you expected a device from it.";
  } else {
    wording.summary = fmt::format("{} loads but lists no device, and no other driver has one that works.", label);
    wording.advice = "Install the driver for your GPU or, for the CPU, PoCL (pocl-opencl-icd).";
  }
  if (finding.cause == Cause::no_device) wording.details.push_back("Library: " + fact.path);
  if (fact.refusal) wording.details.push_back(as_sentence(symptom_text(*fact.refusal)));
  for (const std::string& line : fact.log) wording.details.push_back("It printed: " + line);
  if (fact.lacks_rusticl_enable) {
    wording.advice = fmt::format(
        "Set RUSTICL_ENABLE to a driver such as llvmpipe, iris or radeonsi: rusticl lists only what that names.{}",
        finding.cause == Cause::no_device ? " If none fits: " + wording.advice : "");
  }
  wording.evidence.push_back({"step", std::string(name_of(fact.step))});
  add_layer(Layer::opencl, wording);
  add_driver(fact.driver, wording);
  add_unless_empty("library", fact.path, wording);
}

void word(const DriverConflict& fact, const Finding& finding, Wording& wording) {
  add_failure(fact.failure, Layer::opencl, fact.victim.label(), "", wording);
  wording.details.insert(wording.details.begin(),
                         {"Loaded in that order, " + wording.summary, "Libraries: " + joined(fact.libraries, ", ")});
  wording.summary = fmt::format("{} each work alone, but not in one process, which is where the loader puts them.",
                                joined(fact.labels, " and "));
  if (!finding.confirmed.value_or(false)) {
    wording.details.emplace_back("It did not happen again, so one driver may fail only now and then.");
  }
  wording.evidence.push_back({"drivers", fact.labels});
  wording.evidence.push_back({"libraries", fact.libraries});
  wording.evidence.push_back({"symptom", std::string(name_of(fact.failure.cause))});
  add_driver(fact.victim, wording);
  add_unless_empty("library", fact.path, wording);
  wording.advice = "Keep one of them, or give each program only one: set OCL_ICD_VENDORS to its .icd file.";
  if (fact.is_version_clash) {
    wording.details.emplace_back(
        "They need different releases of one library, and a process gets the first that is loaded.");
    wording.advice += " Or put the newer release in LD_PRELOAD.";
  }
}

}  // namespace whydiff::doctor_facts
