#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/error.h"
#include "formats/arrangement.h"

namespace whydiff {

/// Why a tensor cannot be fitted to its guide.
struct Misfit {
  struct Unreadable {
    std::string error;
  };
  /// No type or layout makes its bytes agree.
  struct Untyped {
    std::int64_t bytes = 0;
  };
  struct Quantized {
    DType dtype = DType::i8;
  };
  /// It agrees under this order of axes, which is no known layout.
  struct Transposed {
    Shape order;
  };
  struct Ambiguous {
    struct Choice {
      /// If the tensor has no type of its own.
      std::optional<DType> dtype;
      formats::Layout layout = formats::Layout::plain;

      bool operator==(const Choice&) const = default;
    };
    std::vector<Choice> choices;
  };
  /// It has the right shape, and like all of its rank agrees only in this layout.
  struct LayoutOrFault {
    formats::Layout layout = formats::Layout::plain;
  };
  using Why = std::variant<Unreadable, Untyped, Quantized, Transposed, Ambiguous, LayoutOrFault>;

  std::string origin;
  /// Of the guide.
  Shape due;
  Why why;
};

/// What opening such a tensor throws.
Error error_of(const Misfit& misfit);

}  // namespace whydiff
