#include "commands/doctor/chosen_drivers.h"

#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "platform/storage.h"

namespace whydiff {

ChosenDrivers::ChosenDrivers(const Names& libraries) : on_interrupt_([this] { remove_folder(); }) {
  const auto lock = hold_off_interrupts();
  try {
    std::string pattern = temporary_folder(0) + "/whydiff-vendors-XXXXXX";
    if (mkdtemp(pattern.data()) != nullptr) folder_ = pattern;
  } catch (const WriteError&) {
    // The report notes it.
  }
  for (std::size_t i = 0; i < libraries.size() && !folder_.empty(); ++i) {
    std::ofstream(fmt::format("{}/{}.icd", folder_, i)) << libraries[i] << '\n';
  }
  for (const char* variable : {"OCL_ICD_VENDORS", "OCL_ICD_FILENAMES"}) {
    const char* value = std::getenv(variable);
    former_[variable] = value == nullptr ? std::nullopt : std::optional<std::string>(value);
  }
  // A full disk may be why a driver failed. Showing the loader no driver is then better than giving no report.
  // NVIDIA's loader needs the slash.
  setenv("OCL_ICD_VENDORS", folder_.empty() ? "/dev/null" : (folder_ + "/").c_str(), 1);
  unsetenv("OCL_ICD_FILENAMES");
}

ChosenDrivers::~ChosenDrivers() {
  for (const auto& [variable, value] : former_) {
    if (value) {
      setenv(variable.c_str(), value->c_str(), 1);
    } else {
      unsetenv(variable.c_str());
    }
  }
  remove_folder();
}

void ChosenDrivers::remove_folder() const {
  std::error_code already_gone;
  std::filesystem::remove_all(folder_, already_gone);
}

}  // namespace whydiff
