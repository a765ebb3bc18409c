#pragma once

#include <variant>
#include "core/fact.h"
#include "findings/requantization.h"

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

/// Whichever samples were held back failed, so the written model was fitted to all.
struct NeedsEverySample {
  OutputError last_miss;
};

struct Requantized {
  enum class Outcome : std::uint8_t { written, out_of_reach, misses_on_target };
  Outcome outcome = Outcome::written;
  std::string original;
  std::string twin;
  std::string written;
  std::shared_ptr<const Requantization> result;
  SampleCounts samples;
  bool may_use_float = true;
};

struct Unrepairable {
  /// With every node in f32.
  OutputError best;
};

struct Converted {
  std::string original;
  std::string written;
  DType precision = DType::f16;
  /// None if the input was made up.
  SampleCounts samples;
  std::optional<DeviceModel> like;
  /// Of the samples that were held back, if any were.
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
  DType type = DType::f16;
};

/// The first fit missed a sample that was held back, so others were held back instead.
struct SecondFit {
  OutputError miss;
};

/// A runtime does not load the model in bf16.
struct NoKernels {
  std::string spec;
  std::string refusal;
};

/// The target missed the requirement with a variant that had it.
struct RemedyDropped {
  Remedy remedy = Remedy::sixteen_bits;
  std::string runtime;
};

struct WeightsNotInOriginal {
  Names weights;
};

/// They are quantized in a form that `fix` cannot change.
struct FixedNodes {
  Names nodes;
};

struct RuntimeNotTried {
  std::string spec;
  /// Of the original. Nothing if the runtime is not installed.
  std::optional<std::string> refusal;
};

}  // namespace fix_facts

using FixFact = std::variant<fix_facts::UnusableOutput, fix_facts::HarmfulCasts, fix_facts::ChosenOnMadeUpInput,
                             fix_facts::Unrepairable, fix_facts::Converted, fix_facts::UnnamedNodes,
                             fix_facts::LittleHeadroom, fix_facts::RuntimeNotTried, fix_facts::NeedsEverySample,
                             fix_facts::RemedyDropped, fix_facts::Requantized, fix_facts::SecondFit,
                             fix_facts::NoKernels, fix_facts::WeightsNotInOriginal, fix_facts::FixedNodes>;

}  // namespace whydiff
