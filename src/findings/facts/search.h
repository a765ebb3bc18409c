#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/fact.h"
#include "core/statistics.h"
#include "core/text.h"

namespace whydiff {

/// What rerunning a model, and parts of it, on its own runtime shows.
namespace search_facts {

/// Follows the WorkerFailed of a runtime that threw, died or stalled.
struct FailurePlace {
  enum class Kind : std::uint8_t {
    /// Even a model without nodes fails so.
    any_model,
    /// It did not happen again.
    once,
    not_narrowed,
    nodes,
    /// The runtime says that it lacks the operator.
    unimplemented,
  };
  Kind kind = Kind::not_narrowed;
  /// Of the last of the finding's nodes.
  std::string op_type;
  bool exact_runs_it = false;
  /// Whether it takes earlier calls with other inputs.
  bool needs_other_inputs = false;
};

/// Follows an Unsteady, or a result that no later session gave again.
struct Variation {
  enum class Kind : std::uint8_t {
    /// Each call gives the same in every new session, and the calls differ.
    call_number,
    /// It follows from earlier calls with other inputs.
    earlier_inputs,
    /// The same call differs between sessions.
    chance,
    /// It did not show in every new session.
    rare,
  };
  Kind kind = Kind::rare;
  /// The first call, from 1, that differs from the first.
  std::int64_t call = 0;
  bool first_call_is_right = false;
};

/// The untouched model fails, steadily, though it is right with every tensor exposed.
struct WrongUntouched {
  std::string output;
  /// Of the finding's tensor, against the exposed run. Nothing if its shape is wrong.
  std::optional<Metrics> error;
  /// Whether the finding's nodes, replayed together, are within rounding.
  bool is_legal = false;
  /// Whether some new session was right.
  bool varies_by_session = false;
};

struct SettingTried {
  enum class Kind : std::uint8_t { passes, optimiser, memory, threads, arithmetic, exposure };
  Kind kind = Kind::passes;
  /// What is added to the SPEC, and the result. Both are empty for an exposure.
  std::string setting;
  std::string spec;
  /// The passes that are off, or the tensors that are made outputs.
  Names names;
};

/// Each was tried on the whole model, against a control that showed the fault every time.
struct SettingsTried {
  /// The mildest first.
  std::vector<SettingTried> cures;
  std::vector<SettingTried> in_vain;
};

}  // namespace search_facts

using SearchFact = std::variant<search_facts::FailurePlace, search_facts::Variation, search_facts::WrongUntouched,
                                search_facts::SettingsTried>;

}  // namespace whydiff
