#pragma once

#include <set>
#include <string>
#include <vector>

#include "replay/check.h"

namespace whydiff {

class Replayer;

/// One way in which real hardware departs from plain arithmetic in its storage type.
struct Habit {
  enum class Scope : std::uint8_t { all_steps, products, one_operator };

  Scope scope = Scope::all_steps;
  std::optional<Number> storage;
  /// The other fields that it sets.
  DeviceModel fields;
  /// For `one_operator`.
  std::string op_type;

  bool operator==(const Habit&) const = default;
};

/// What has been learnt of a device, beyond what was stated.
struct Habits {
  std::vector<Habit> adopted;
  /// Those that one step has and its like do not. That step is wrong wherever it is met again.
  std::vector<Habit> refused;

  /// The device, as it runs these nodes.
  DeviceModel describe(DeviceModel stated, const Truth& truth, const NodeList& nodes) const;
};

/// Adds the fewest habits that explain the surprises among a side's checks. Each must leave its own trace in the
/// errors, and like steps must share it. True if any was added.
bool fit_habits(const Replayer& replayer, const std::vector<Check>& checks, Habits& habits);

/// What the checks bear out, field by field. Where they differ, most of the products decide.
DeviceModel prevailing_arithmetic(const std::vector<Check>& checks, const DeviceModel& stated);

}  // namespace whydiff
