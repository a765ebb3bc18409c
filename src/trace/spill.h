#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include "core/recording.h"

namespace whydiff {

/// Keeps tensors: in memory up to a limit, then in a temporary file. Several threads may use it.
class Spill {
 public:
  explicit Spill(std::int64_t memory);

  /// Its room in memory is free again once the entry and its copies are gone.
  TensorEntry keep(const std::string& name, const Tensor& tensor);

 private:
  struct Store;

  std::shared_ptr<Store> store_;
};

}  // namespace whydiff
