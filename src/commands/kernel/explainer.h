#pragma once

#include <atomic>
#include <future>
#include <thread>

#include "commands/kernel/study.h"

namespace whydiff::kernel {

/// Measures how the problem itself treats rounding. That needs only the reference, so if the target is another device
/// it starts at once, on a thread and in workers of its own.
class Explainer {
 public:
  /// The study must have the reference's run and its scales.
  Explainer(Bench& bench, Study& study);

  /// Fills in the study from `growth` on, once its steps are checked.
  void finish();

 private:
  struct Dynamics {
    bool has_other_precision = false;
    bool coupled = false;
    std::vector<Growth> growth;
    std::vector<Course> in_float;
    std::vector<Course> in_double;
    Settling settling;
    Perturber perturber;
  };

  bool has_dynamics() const;
  Dynamics measure(Bench& bench, const std::optional<Recipe>& other_precision) const;
  std::optional<Dynamics> measure_ahead(const std::stop_token& stop) const;

  Bench& bench_;
  Study& study_;
  std::atomic<bool> is_awaited_ = false;
  std::future<std::optional<Dynamics>> ahead_;
  /// Last, so that it ends before what it uses.
  std::jthread thread_;
};

}  // namespace whydiff::kernel
