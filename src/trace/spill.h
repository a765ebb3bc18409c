#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include "core/recording.h"
#include "platform/file.h"

namespace whydiff {

/// Keeps tensors: in memory up to a limit, then in a temporary file.
class Spill {
 public:
  explicit Spill(std::int64_t memory) : room_(memory) {}

  TensorEntry keep(const std::string& name, const Tensor& tensor);

 private:
  std::int64_t room_;
  std::shared_ptr<File> file_;
  std::int64_t end_ = 0;
};

}  // namespace whydiff
