#pragma once

#include <set>
#include <string>
#include <vector>

#include "replay/techniques.h"

namespace whydiff {

/// One way in which real hardware departs from plain arithmetic in its storage type.
struct Habit {
  enum class Scope : std::uint8_t { all_steps, products, one_operator };

  Scope scope = Scope::all_steps;
  std::optional<Number> storage;
  /// The other fields that it sets.
  DeviceModel fields;
  /// For `one_operator`.
  std::string op_type;
  /// For `weights`.
  WeightGrid grid;

  bool operator==(const Habit&) const = default;
};

/// What has been learnt of a device, beyond what was stated.
struct Habits {
  std::vector<Habit> adopted;
  /// Those that one step has and its like do not. That step is wrong wherever it is met again.
  std::vector<Habit> refused;
  Techniques techniques;

  /// The device, as it runs these nodes.
  DeviceModel describe(DeviceModel stated, const Truth& truth, const NodeList& nodes) const;
  /// That of the weights in these nodes.
  WeightGrid weight_grid(const Truth& truth, const NodeList& nodes) const;
};

/// The operator that does a step's longest work.
const std::string& kind_of(const Truth& truth, const NodeList& nodes);
bool covers(const Habit& habit, const Truth& truth, const NodeList& nodes);

/// What the checks bear out, field by field. Where they differ, most of the products decide.
DeviceModel prevailing_arithmetic(const std::vector<Check>& checks, const DeviceModel& stated);

}  // namespace whydiff
