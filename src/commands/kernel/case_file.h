#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/tensor.h"

namespace whydiff::kernel {

/// One entry of `args`.
struct Argument {
  enum class Kind : std::uint8_t { state, next, input, output, real, integer, local };

  Kind kind = Kind::input;
  /// The content of a state or an input, or a scalar as f64 or i64.
  Tensor value;
  std::string file;
  /// Of a buffer or of local memory.
  Shape shape;
  /// Of an output, if the case gives it.
  std::optional<DType> dtype;
  /// Of a `next`, the state that it becomes; of a state, its `next`, unless it is updated in place.
  std::optional<std::size_t> partner;

  bool is_buffer() const { return kind <= Kind::output; }
  /// Whether the kernel's work ends up in it.
  bool is_result() const { return kind == Kind::next || kind == Kind::output || (kind == Kind::state && !partner); }
};

/// "state", "next" and so on, as the case file has it.
std::string_view name_of(Argument::Kind kind);

/// What one side runs.
struct Program {
  std::string path;
  std::string source;
  std::string kernel;
  std::string options;
  Shape global;
  /// The work-group size, if the case gives it.
  Shape local;
  std::vector<Argument> arguments;
};

struct KernelCase {
  std::string path;
  std::int64_t steps = 1;
  /// What REAL stands for.
  DType real = DType::f32;
  /// Both have the same buffers.
  Program reference;
  Program target;

  bool has_equal_arguments() const;
};

/// Throws Error, naming the line, if the file or one that it names is wrong.
KernelCase read_case(const std::string& path);

}  // namespace whydiff::kernel
