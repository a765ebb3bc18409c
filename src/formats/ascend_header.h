#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/arrangement.h"

// The header of one file from an Ascend device, and the tensors behind it.
namespace whydiff::formats {

struct AscendTensor {
  std::string origin;
  std::uint64_t type = 0;
  std::uint64_t format = 0;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  Shape shape;
  Shape original_shape;
  /// Of an output, the model's operator that it stands for.
  std::string original_op;
  std::int64_t original_number = 0;
  std::uint64_t original_format = 0;
};

/// How FFTS+ divided an operator.
struct Slicing {
  std::int64_t count = 0;
  /// For each output, the number of pieces along each axis.
  std::vector<Shape> cuts;
  /// By slice and output. Empty if each file gives its slice's own shape.
  std::vector<std::vector<Shape>> shapes;
};

struct AscendHeader {
  std::string op;
  std::int64_t time = 0;
  std::vector<AscendTensor> inputs;
  std::vector<AscendTensor> outputs;
  std::optional<Slicing> slicing;
};

constexpr std::size_t kAscendSignatureBytes = 9;

/// Whether these first bytes are the length of a header, and the start of one.
bool starts_like_ascend_file(std::string_view start);

AscendHeader read_ascend_header(const std::string& path);

/// The tensor as it is stored.
Reader open_ascend_tensor(const AscendTensor& tensor, const std::string& path);

/// What gives the tensor its original shape, if the header says so and that is another.
std::optional<Arrangement> arrangement_of(const AscendTensor& tensor);

}  // namespace whydiff::formats
