#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "align/partners.h"
#include "core/cause.h"
#include "core/fact.h"
#include "core/text.h"

namespace whydiff {

namespace compare_facts {

/// The reference's runs that the target lacks.
struct RunsMissing {
  Names runs;
};

// Notes. One names at most `shown` tensors.

/// Besides the run that the report is about.
struct OtherRunsDoNotPass {
  struct Run {
    std::string name;
    Cause cause = Cause::unmeasured;
    /// Empty if its first finding names none.
    std::string tensor;
  };

  std::vector<Run> runs;
};

/// Entries, each with the model's tensor that it was taken for.
struct BoundUnderOtherNames {
  WrongSide side = WrongSide::target;
  NamePairs entries;
  std::size_t shown = 0;
};

struct ShapesUnlikeModel {
  WrongSide side = WrongSide::target;
  Names tensors;
  std::size_t shown = 0;
};

struct SamplesPairedWithRuns {};

/// The reference's dump has it.
struct GivenInputUnused {
  std::string input;
};

struct InputMissing {
  std::string input;
};

struct InputNodesUnused {};

struct TooCoarseToReplay {};

// Of `dump`.

struct ExposureChangedOutput {
  std::string output;
};

struct NotDumped {
  Names tensors;
};

using Kinds =
    std::variant<RunsMissing, OtherRunsDoNotPass, BoundUnderOtherNames, ShapesUnlikeModel, SamplesPairedWithRuns,
                 GivenInputUnused, InputMissing, InputNodesUnused, TooCoarseToReplay, ExposureChangedOutput, NotDumped>;

}  // namespace compare_facts

using CompareFact = compare_facts::Kinds;

}  // namespace whydiff
