#pragma once

#include <array>

#include "ir/ggml/gguf.h"
#include "ir/graph.h"

namespace whydiff::ggml {

/// A tensor of ggml's, as one run of its graph showed it. It refers only to earlier ones, by their positions.
struct Record {
  std::string name;
  /// Set if the scheduler copied it from another backend's tensor of this name.
  std::string copied_from;
  /// Empty for an input, a weight or a view.
  std::string operation;
  std::string device;
  const Type* type = nullptr;
  /// Four axes, the outermost first. The strides and the offset are in bytes.
  Shape shape;
  Shape strides;
  /// Of the memory that it is a view of, or that it writes into.
  std::optional<std::size_t> owner;
  std::int64_t offset = 0;
  std::vector<std::optional<std::size_t>> sources;
  std::array<std::int32_t, 16> parameters{};
  /// The bytes from its first value to its last. A view and a weight have none.
  std::optional<Tensor> data;
};

struct ImportedRun {
  /// Each kernel is a node. So is each view that one reads, and each write into a larger tensor, such as the cache.
  Model model;
  /// They include the cache as it was before.
  TensorMap inputs;
  /// What the kernels gave.
  TensorMap results;
  /// The position of the record of each kernel, by its result.
  std::map<std::string, std::size_t> kernels;
};

/// Weights are taken from the file.
ImportedRun import_run(const std::vector<Record>& records, const Gguf& file);

/// ggml's sources in the order of the node's inputs.
std::vector<std::optional<std::size_t>> operands_of(const std::vector<Record>& records, std::size_t kernel);

}  // namespace whydiff::ggml
