// What the user brings from another machine: clinfo's output, or an error code.

#include <fmt/core.h>

#include "render/wording/doctor/failures.h"
#include "render/wording/doctor/words.h"
#include "runtime/opencl_errors.h"

namespace whydiff::doctor_facts {
namespace {

constexpr const char* kRunThere = "Run `whydiff doctor` on that machine.";

void say(std::string summary, std::string advice, Wording& wording) {
  wording.summary = std::move(summary);
  wording.advice = std::move(advice);
  add_layer(Layer::opencl, wording);
}

const char* text_of(Suspicion::Of suspect) {
  switch (suspect) {
    case Suspicion::Of::driver_ended_clinfo:
      return "If the paste is whole, a driver ended clinfo there, and hides those after it.";
    case Suspicion::Of::two_copies:
      return "Two copies of a runtime in one process can break each other. Nothing here proves that these do.";
    case Suspicion::Of::emulator_first:
      return "The emulator comes first, so a program that takes the first device gets it.";
    case Suspicion::Of::level_zero: break;
  }
  return "SYCL and oneDNN reach an Intel GPU through Level Zero, which clinfo does not show. It is the first suspect "
         "for error -999.";
}

}  // namespace

void word(const PastedFailure& fact, const Finding& /*finding*/, Wording& wording) {
  say(fmt::format("clinfo's step \"{}\"{} returned {}.", fact.call, fact.platform.empty() ? "" : " on " + fact.platform,
                  opencl_error_text(fact.code)),
      fmt::format("{} `whydiff doctor --explain {}` says more of the code.", kRunThere, fact.code), wording);
  wording.evidence.push_back({"step", fact.call});
  wording.evidence.push_back({"code", std::int64_t{fact.code}});
  wording.evidence.push_back({"platform", fact.platform});
}

void word(const NoPlatform& /*fact*/, const Finding& /*finding*/, Wording& wording) {
  say("clinfo found no OpenCL platform: no driver is registered, or none loads and finds its hardware.",
      fmt::format("{} It tells these apart.", kRunThere), wording);
}

void word(const NoPastedDevice& /*fact*/, const Finding& /*finding*/, Wording& wording) {
  say("No platform lists a device.",
      fmt::format(
          "Check that the user is in the group that owns /dev/dri/renderD*, and that the driver suits the GPU. {}",
          kRunThere),
      wording);
}

void word(const UnavailableDevice& fact, const Finding& /*finding*/, Wording& wording) {
  say(fmt::format("{} says that it is not available.", fact.name), kRunThere, wording);
}

void word(const EmptyPlatform& fact, const Finding& /*finding*/, Wording& wording) {
  say(fmt::format("The platform {} lists no device.", fact.name), "Nothing, unless you expected a device from it.",
      wording);
  wording.evidence.push_back({"platform", fact.name});
}

void word(const NothingWasRun& /*fact*/, const Finding& /*finding*/, Wording& wording) {
  say("Nothing was run, and clinfo leaves out the drivers that fail to load, so no device is known to work.", kRunThere,
      wording);
}

void word(const SeveralRuns& /*fact*/, const Finding& /*finding*/, Wording& wording) {
  wording.summary = "The file holds more than one run of clinfo. Only the first was read.";
}

void word(const ProcessorCount& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("It shows {} device {} on {}.", fact.entries, fact.entries == 1 ? "entry" : "entries",
                                counted(fact.processors, "physical processor"));
}

void word(const CutOff& /*fact*/, const Finding& /*finding*/, Wording& wording) {
  wording.summary = "The output ends before it has listed everything that it announces.";
}

void word(const Suspicion& fact, const Finding& /*finding*/, Wording& wording) { wording.summary = text_of(fact.of); }

void word(const CodeLookedUp& /*fact*/, const Finding& /*finding*/, Wording& wording) {
  wording.summary = "The code was looked up, and nothing was run.";
  wording.advice = "Run `whydiff doctor` on the machine that gave it.";
}

void word(const LostMinusSign& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("If a minus sign was lost, -{} is {}.", fact.number, fact.name);
}

}  // namespace whydiff::doctor_facts
