#pragma once

#include <variant>
#include "core/fact.h"
#include "findings/fix_results.h"

namespace whydiff {

namespace fix_facts {

/// The finding's tensor cannot show whether a conversion is right.
struct UnusableOutput {
  enum class Why : std::uint8_t { random, not_a_tensor, not_finite };
  Why why = Why::random;
};

/// The finding's nodes are the model's own casts to f16, whose overflow changes its outputs.
struct HarmfulCasts {};

struct ChosenOnMadeUpInput {};

struct Unrepairable {
  /// With every node in f32.
  OutputError best;
};

struct Converted {
  std::string original;
  std::string written;
  /// 0 if the input was made up.
  std::int64_t input_count = 0;
  std::optional<DeviceModel> like;
  OutputError worst;
  double level = 0;
  /// How many times stricter a requirement was met, and whether that is all that was aimed for.
  double margin = 0;
  bool has_full_margin = false;
  /// With every node in f16, if some were kept. It passes unless the finding is confirmed.
  std::optional<OutputError> all_narrow;
  Names loaded_by;
};

// Notes

/// They are in the block list, under names that whydiff gave them.
struct UnnamedNodes {
  Names nodes;
};

/// A tensor that must be f16, and comes near its limit.
struct LittleHeadroom {
  std::string tensor;
  double peak = 0;
};

struct RuntimeNotTried {
  std::string spec;
  /// Of the original. Nothing if the runtime is not installed.
  std::optional<std::string> refusal;
};

}  // namespace fix_facts

using FixFact = std::variant<fix_facts::UnusableOutput, fix_facts::HarmfulCasts, fix_facts::ChosenOnMadeUpInput,
                             fix_facts::Unrepairable, fix_facts::Converted, fix_facts::UnnamedNodes,
                             fix_facts::LittleHeadroom, fix_facts::RuntimeNotTried>;

}  // namespace whydiff
