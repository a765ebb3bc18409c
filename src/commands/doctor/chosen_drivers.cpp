#include "commands/doctor/chosen_drivers.h"

#include <fmt/core.h>

#include <fstream>

#include "platform/storage.h"
#include "platform/system.h"

namespace whydiff {

ChosenDrivers::ChosenDrivers(const Names& libraries) {
  try {
    folder_.emplace(0);
  } catch (const WriteError&) {
    // The report notes it.
  }
  for (std::size_t i = 0; i < libraries.size() && folder_; ++i) {
    const auto lock = hold_off_interrupts();
    std::ofstream(folder_->path() / fmt::format("{}.icd", i)) << libraries[i] << '\n';
  }
  for (const char* variable : {"OCL_ICD_VENDORS", "OCL_ICD_FILENAMES"}) former_[variable] = find_variable(variable);
  // A full disk may be why a driver failed. Showing the loader no driver is then better than giving no report.
  // NVIDIA's loader needs the slash.
  set_variable("OCL_ICD_VENDORS", folder_ ? (folder_->path() / "").string() : "/dev/null");
  set_variable("OCL_ICD_FILENAMES", std::nullopt);
}

ChosenDrivers::~ChosenDrivers() {
  for (const auto& [variable, value] : former_) set_variable(variable, value);
}

}  // namespace whydiff
