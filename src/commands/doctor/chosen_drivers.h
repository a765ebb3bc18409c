#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/text.h"
#include "platform/scratch_folder.h"

namespace whydiff {

/// During its life, the ICD loader of any process that is started finds only these libraries. It changes this
/// process's environment, so no other thread may be reading that when it is made or destroyed.
class ChosenDrivers {
 public:
  explicit ChosenDrivers(const Names& libraries);
  ~ChosenDrivers();

 private:
  std::optional<ScratchFolder> folder_;
  std::map<std::string, std::optional<std::string>> former_;
};

}  // namespace whydiff
