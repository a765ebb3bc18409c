#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/output.h"
#include "core/source.h"

namespace whydiff {

/// Writes a folder of npy files with a manifest that keeps their true names, types, roles and order.
class DumpWriter {
 public:
  /// Throws if the folder exists and is not empty.
  explicit DumpWriter(const std::string& folder);

  /// Tensors are added in execution order.
  void add(const std::string& name, std::int64_t index, Role role, const Tensor& tensor);
  /// Makes the folder appear. `producer` says in words what computed the tensors.
  void commit(const std::string& producer, std::optional<DType> precision);

 private:
  struct Written {
    std::string name;
    std::string file;
    std::int64_t index;
    Role role;
    DType dtype;
  };

  StagedOutput output_;
  std::vector<Written> written_;
};

}  // namespace whydiff
