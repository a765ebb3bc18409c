#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "core/file.h"
#include "core/source.h"
#include "core/statistics.h"

namespace whydiff {

/// Tensors under the model's names, read when they are needed.
using Recording = std::map<std::string, TensorEntry>;

Tensor load(const Recording& recording, const std::string& name);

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

/// An entry for a tensor that stays in memory.
TensorEntry entry_of(const std::string& name, const Tensor& tensor);

/// Whether the shapes differ at most by axes of extent 1, which dumps often drop.
bool same_extents(const Shape& a, const Shape& b);
/// Nothing if the shapes don't agree.
std::optional<Metrics> measure_alike(const Tensor& reference, const Tensor& target);

/// The error_level of the pair; Inf if the shapes don't agree.
double level_between(const Tensor& reference, const Tensor& target);

/// The largest finite magnitude.
double peak_of(const Tensor& tensor);

}  // namespace whydiff
