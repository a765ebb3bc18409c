#include <fmt/core.h>

#include "platform/system.h"
#include "render/wording/doctor/failures.h"
#include "render/wording/doctor/loader_words.h"

namespace whydiff::doctor_facts {
namespace {

/// The reason's name for scripts, and a sentence about the loader.
using Reason = std::pair<std::string, std::string>;

Reason reason_for(const OverlookedDriver& overlooked, const HiddenDriver& fact) {
  using Kind = OverlookedDriver::Reason;
  switch (overlooked.reason) {
    case Kind::other_folder: return {"other-folder", fmt::format("It reads only {}.", fact.place)};
    case Kind::ignored_variable:
      return {"ignored-variable", fmt::format("It ignores {}, and reads {}.", overlooked.variable, fact.place)};
    case Kind::not_a_folder: return {"not-a-folder", "It takes only a folder in OCL_ICD_VENDORS."};
    case Kind::no_slash: return {"no-slash", "It needs a slash at the end of OCL_ICD_VENDORS."};
    case Kind::empty_variable:
      return {"empty-variable", "OCL_ICD_VENDORS is set and empty, which it takes for a folder's name."};
    case Kind::disabled:
      return {"disabled", fmt::format("It skips a value under {} that is not the DWORD 0.", overlooked.driver.key)};
    case Kind::no_loader: break;
  }
  return {"no-loader", fmt::format("That library has a loader's name but is not one, and reads no {}.",
                                   kOnWindows ? "registry" : ".icd file")};
}

Reason reason_for(const DriverDefect& defect, const HiddenDriver& /*fact*/) {
  using Kind = DriverDefect::Kind;
  switch (defect.kind) {
    case Kind::unresolved_symbol:
      return {"unresolved-symbol", as_sentence("It binds every symbol when it loads a driver: " + defect.detail)};
    case Kind::missing_function:
      return {"missing-function", fmt::format("It asks the driver for {}, and does not get it.", defect.detail)};
    case Kind::no_icd_extension:
      return {"no-icd-extension", "It skips a platform that does not list the extension cl_khr_icd."};
    case Kind::no_suffix: return {"no-suffix", "It skips a platform that gives no CL_PLATFORM_ICD_SUFFIX_KHR."};
    case Kind::unknown: break;
  }
  return {"unknown", defect.detail.empty() ? "The driver passes each of that loader's known checks."
                                           : "It printed: " + defect.detail};
}

}  // namespace

std::string add_remedy(const TriedRemedy& remedy, Wording& wording) {
  Names plain;
  Names quoted;
  for (const auto& [name, value] : remedy) {
    plain.push_back(fmt::format("{}={}", name, value));
    quoted.push_back(fmt::format("{}={}", name, shell_word(value)));
  }
  if (!plain.empty()) wording.evidence.push_back({"remedy", plain});
  return joined(quoted, " ");
}

void word(const HiddenDriver& fact, const Finding& finding, Wording& wording) {
  const auto [name, sentence] = std::visit([&](const auto& why) { return reason_for(why, fact); }, fact.reason);
  wording.summary = fmt::format("{} has a device, but the loader {} does not show it to programs.", fact.driver.label(),
                                fact.loader.path);
  wording.details = {sentence, fmt::format("Hidden: {}, of {}", listed(fact.devices), fact.path)};
  add_layer(Layer::icd_loader, wording);
  wording.evidence.push_back({"loader", fact.loader.path});
  wording.evidence.push_back({"reason", name});
  wording.evidence.push_back({"driver", fact.driver.label()});
  if (!fact.driver.icd.empty()) wording.evidence.push_back({"icd", fact.driver.icd});
  wording.evidence.push_back({"library", fact.path});
  const std::string variables = add_remedy(fact.remedy, wording);
  if (variables.empty()) {
    wording.advice = "Update this driver, or report this to its makers. No setting of the loader helped.";
    return;
  }
  wording.details.push_back(fmt::format("Confirmed: with {}, the loader lists it.", variables));
  wording.advice = fmt::format("Set {}.", variables);
  if (std::holds_alternative<DriverDefect>(fact.reason)) {
    wording.advice = "Update this driver. Until then, set " + variables + ".";
  } else if (finding.cause == Cause::idle_driver && !fact.place.empty() && fact.remedy.contains("OCL_ICD_VENDORS")) {
    wording.advice =
        fmt::format("If you want that device, set {}. To keep the others too, add an .icd file for it to {}.",
                    variables, fact.place);
  }
}

void word(const LatentConflict& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format(
      "{} fail if they are loaded in that order. The loader uses another order here, which may "
      "change when a driver is installed again.",
      joined(fact.labels, " and "));
}

void word(const NoOpenclLoader& /*fact*/, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      fmt::format("No {} is installed, so only a program that brings its own can reach the devices.", kOpenclLoader);
  wording.advice = kOnWindows
                       ? "Install the GPU's driver again, which brings it."
                       : "Install an ICD loader: ocl-icd-libopencl1 on Debian and Ubuntu, or ocl-icd from conda-forge.";
  add_layer(Layer::icd_loader, wording);
}

void word(const OtherLoader& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      fmt::format("The conda environment's OpenCL loader was probed. Programs from outside it use {}, which lists {}.",
                  fact.path, counted(fact.devices, "device"));
}

}  // namespace whydiff::doctor_facts
