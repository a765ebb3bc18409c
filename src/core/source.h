#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/role.h"
#include "core/tensor.h"

namespace whydiff {

/// A tensor that is read a piece at a time, so that it need not fit in memory.
class TensorReader {
 public:
  TensorReader(DType dtype, Shape shape) : dtype_(dtype), shape_(std::move(shape)) {}
  virtual ~TensorReader() = default;

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }

  /// `count` elements in row-major order and the host's byte order, either in `scratch`, which has room for them,
  /// or in memory that lives as long as the reader. Safe to call from several threads.
  virtual const std::byte* read(std::int64_t first, std::int64_t count, std::byte* scratch) const = 0;
  /// The whole tensor.
  virtual Tensor load() const;

 private:
  DType dtype_;
  Shape shape_;
};

std::shared_ptr<const TensorReader> reader_of(Tensor tensor);

/// One tensor of a dump or a run.
struct TensorEntry {
  /// As its source has it: a file's stem, an archive's member, or the model's own name.
  std::string name;
  /// Where it came from, for messages.
  std::string origin;
  /// Throws Error, naming the origin, if the tensor cannot be read.
  std::function<std::shared_ptr<const TensorReader>()> open;
  /// The number that the source gives it, if it has one apart from the name.
  std::optional<std::int64_t> index;
  Role role = Role::unknown;
};

/// The tensors of one side. Nothing is read until an entry is opened.
struct TensorSource {
  /// The path as the user gave it.
  std::string label;
  std::vector<TensorEntry> entries;
  /// Whether the entries are known to be in execution order.
  bool ordered = false;
  /// Whether the names are the model's own, with no number or device added and no character replaced.
  bool true_names = false;
  /// The float type that the device computed in, if the source records it.
  std::optional<DType> precision;
};

}  // namespace whydiff
