#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/source.h"
#include "formats/manifest.h"
#include "platform/output.h"

namespace whydiff {

/// Writes a folder of npy files with a manifest that keeps their true names, types, roles and order.
class DumpWriter {
 public:
  /// An application that dies half way should leave the tensors that it had, which their numbered names keep in order.
  enum class Appears : std::uint8_t { whole, tensor_by_tensor };

  /// Throws if the folder exists and is not empty.
  explicit DumpWriter(const std::string& folder, Appears appears = Appears::whole);

  /// Tensors are added in execution order.
  void add(const std::string& name, std::int64_t index, Role role, const Tensor& tensor);
  std::int64_t size() const { return std::ssize(written_); }
  /// Adds the manifest. `producer` says in words what computed the tensors.
  void commit(const std::string& producer, std::optional<DType> precision,
              const std::optional<formats::MixedRun>& mixed_run = {});

 private:
  void write(const std::string& name, const std::function<void(const File&)>& content);

  std::string folder_;
  std::optional<StagedOutput> whole_;
  std::vector<formats::ManifestEntry> written_;
  /// In lower case, since a dump may be copied to a file system that ignores case.
  std::set<std::string> files_;
};

}  // namespace whydiff
