#pragma once

#include <string>
#include <variant>

#include "core/fact.h"

namespace whydiff {

namespace platform_facts {

struct TemporaryFolderUnusable {
  std::string folder;
  /// The system's words.
  std::string reason;
  /// Empty if no other folder would do.
  std::string substitute;

  bool operator==(const TemporaryFolderUnusable&) const = default;
};

/// Tensors beyond `--memory` could not be written, and stayed in memory.
struct SpillFailed {
  std::string error;

  bool operator==(const SpillFailed&) const = default;
};

struct ReportNotWritten {
  std::string error;

  bool operator==(const ReportNotWritten&) const = default;
};

using Kinds = std::variant<TemporaryFolderUnusable, SpillFailed, ReportNotWritten>;

}  // namespace platform_facts

using PlatformFact = platform_facts::Kinds;

}  // namespace whydiff
