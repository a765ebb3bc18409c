#pragma once

#include <map>

#include "commands/generate/transcript.h"

namespace whydiff::generation {

/// Whether it is a fault whatever the logits show, as opposed to legal errors that add up.
bool is_fault(const Finding& finding);

/// Replays a few steps, since each costs as much as generating dozens: the first, the last, and those at which the
/// logits suddenly get worse.
class StepSearch {
 public:
  StepSearch(Pair& pair, const Transcript& transcript, Options options);

  /// The first step with a fault, if one is found.
  std::optional<std::int64_t> find_first_fault();
  /// Each step is examined once.
  const Report& report_on(std::int64_t step);
  /// With a reproducer.
  Report report_again(std::int64_t step, const std::string& reproducer);
  const std::map<std::int64_t, Report>& reports() const { return reports_; }
  /// They make the step's logits fail if their error needs a cause, and pass otherwise.
  Options options_for(std::int64_t step) const;

 private:
  bool has_fault(std::int64_t step);

  Pair& pair_;
  const Transcript& transcript_;
  Options options_;
  std::map<std::int64_t, Report> reports_;
};

}  // namespace whydiff::generation
