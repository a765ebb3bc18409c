#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "core/fact.h"
#include "core/tensor.h"
#include "core/text.h"
#include "inputs/purpose.h"

namespace whydiff {

namespace input_facts {

struct MadeUp {
  std::uint64_t seed = 0;
  std::vector<std::pair<std::string, Shape>> inputs;
};

/// A made-up input whose normal values would leave an operator's domain.
struct KeptInDomain {
  std::string input;
  double low = 0;
  double high = 0;
};

/// The unusual samples that were run after the ordinary one had passed.
struct UnusualTried {
  std::vector<Purpose> agreeing;
  /// Their outputs differed, but no fault of a runtime was proven.
  std::vector<Purpose> unproven;
  /// For lack of time.
  std::int64_t left_out = 0;
};

/// Of a finding: the ordinary sample passed, and this one shows the fault.
struct NeedsUnusual {
  Purpose purpose = Purpose::ordinary;
  /// Those that differ from the ordinary sample's.
  Names inputs;
};

struct ImageRead {
  enum class Colours : std::uint8_t { grey, rgb, bgr };
  struct Size {
    std::int64_t columns = 0;
    std::int64_t rows = 0;
  };

  std::string input;
  std::string path;
  std::optional<Size> resized_to;
  Colours colours = Colours::rgb;
  /// As the user typed them: none, one, or one for each channel.
  Names mean;
  Names scale;
};

using Kinds = std::variant<MadeUp, KeptInDomain, UnusualTried, NeedsUnusual, ImageRead>;

}  // namespace input_facts

using InputFact = input_facts::Kinds;

}  // namespace whydiff
