#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/source.h"

namespace whydiff::formats {

constexpr std::string_view kManifestName = "whydiff-dump.json";

struct ManifestEntry {
  std::string name;
  /// A file directly in the manifest's folder.
  std::string file;
  std::int64_t index = 0;
  Role role = Role::unknown;
  /// Before any widening. Readers go by the file, which a user may have replaced.
  std::optional<DType> dtype;
};

/// What npy files cannot say about a dump.
struct Manifest {
  std::string producer;
  std::optional<DType> precision;
  /// In execution order.
  std::vector<ManifestEntry> tensors;
};

Manifest read_manifest(const std::string& path);
std::string manifest_text(const Manifest& manifest);

}  // namespace whydiff::formats
