#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/source.h"
#include "core/text.h"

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

/// A run that several providers shared. Nodes go by their first outputs.
struct MixedRun {
  /// The provider that the SPEC names.
  std::string asked;
  std::map<std::string, std::string> ran_on;
  /// The nodes that it runs in the untouched model, and did not run for the dump.
  Names moved;
};

/// What npy files cannot say about a dump.
struct Manifest {
  std::string producer;
  std::optional<DType> precision;
  /// In execution order.
  std::vector<ManifestEntry> tensors;
  std::optional<MixedRun> mixed_run;
};

Manifest read_manifest(const std::string& path);
/// From the manifest beside the source's files, if it has one.
std::optional<MixedRun> mixed_run_of(const TensorSource& source);
std::string manifest_text(const Manifest& manifest);

}  // namespace whydiff::formats
