#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include "core/statistics.h"
#include "core/text.h"
#include "findings/misreading.h"

namespace whydiff {

/// Accounts of a difference that were proven by reproducing it.
namespace mechanism_facts {

/// The target's input is the memory of the reference's, read in another way.
struct InputMisread {
  struct Types {
    DType stored = DType::f32;
    /// If it is the same, the bytes of each value are reversed.
    DType read = DType::u8;
  };
  std::variant<Misreading, Types> slip;
  /// Whether that memory held the image before it was normalised.
  bool is_of_pixels = false;
  /// Whether it had the channels last, although the input has them first.
  bool is_interleaved = false;
  /// Whether the values were scaled after that.
  bool is_then_scaled = false;
};

/// The target's input has lost part of each value.
struct InputDegraded {
  enum class Kind : std::uint8_t { constant, truncated, rounded, clipped };
  Kind kind = Kind::constant;
  /// Of the target's values.
  double low = 0;
  double high = 0;
};

/// A function is within the allowance for approximations, but far coarser than rounding in some values.
struct Coarse {
  struct Range {
    double low = 0;
    double high = 0;
  };
  std::string op_type;
  DType storage = DType::f32;
  std::int64_t count = 0;
  std::int64_t size = 0;
  double max_abs = 0;
  /// Inf if it is coarse where 0 is due.
  double max_relative = 0;
  /// Of the inputs that give those values, if each has its own.
  std::optional<Range> input_range;
  /// They pass with only those values rounded correctly.
  Names outputs;
};

/// Each row of a norm is right but for its variance, whose error is about the rounding of the mean's square.
struct VarianceCancels {
  /// The largest of a row's mean over its deviation.
  double offset_ratio = 0;
};

using Kinds = std::variant<InputMisread, InputDegraded, Coarse, VarianceCancels>;

}  // namespace mechanism_facts

using MechanismFact = mechanism_facts::Kinds;

}  // namespace whydiff
