#pragma once

#include <span>

#include "commands/kernel/faults.h"
#include "commands/kernel/noise.h"

/// Checks of one step from states that both sides share, where chaos has no time to act.
namespace whydiff::kernel {

struct Sampling {
  std::vector<SharedState> states;
  /// Of each state, itself included.
  std::size_t copies = 1;
};

/// How the order of its sums explains an owner's errors.
struct Order {
  /// Of the longest; 0 if the order explains nothing.
  double terms = 0;
  /// Whether what an order can change is more than one term, in every experiment that was possible.
  bool could_hide_a_term = false;
};

struct StepResults {
  /// Further from the panel than rounding allows.
  Faults wrong;
  /// Further from its own repeat than rounding allows.
  Faults unsteady_target;
  Faults unsteady_reference;
  /// Whether any repeat differed at all.
  bool varies = false;
  /// Whether the reference gave any finite value.
  bool has_numbers = false;
  /// Differences that were put down to a branch at its boundary.
  std::int64_t flips = 0;
  double limit = 0;
  /// For each owner: its worst element's RMS error over the noise.
  Row scores;
  /// For each owner: the relative error at which its median element would be flagged. NaN without floats.
  Row smallest_defects;
  /// For each owner, or empty.
  std::vector<Order> orders;

  Order order_of(std::size_t owner) const { return orders.empty() ? Order{} : orders[owner]; }
};

StepResults judge_steps(const Panel& panel, Build& target, const Sampling& sampling, Perturber perturber);

/// Elements that one side writes and the other leaves as they were.
struct Unwritten {
  Faults by_target;
  Faults by_reference;
  /// How many neither side ever wrote.
  std::int64_t by_both = 0;
};

/// `wrong` is from judge_steps: a state that is updated in place can be seen to be unwritten only where it is wrong.
Unwritten find_unwritten(Build& reference, Build& target, const Sampling& sampling, const Faults& wrong,
                         Perturber perturber);

}  // namespace whydiff::kernel
