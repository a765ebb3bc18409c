#pragma once

#include "core/soak_results.h"
#include "soak/findings.h"

namespace whydiff {

/// Follows up a first stream: a longer one if memory was growing, and others with other handling if it failed.
class Investigation {
 public:
  Investigation(std::span<const Workload> workloads, const Spec& target, double timeout, Names& notes)
      : workloads_(workloads), target_(target), timeout_(timeout), notes_(notes) {}

  /// The first of them says what cures it.
  std::vector<Finding> examine(const Trial& first);

  std::vector<SoakResults::Retry> retries;

 private:
  std::vector<Finding> findings_of(const Trial& trial, bool judge_leaks) const;
  std::vector<Finding> explain(const Trial& trial, bool judge_leaks);
  void retry(const Trial& failed, const Finding& root, SoakResults::Handling handling);
  void add_cure(const Trial& failed, Finding& root) const;

  std::span<const Workload> workloads_;
  const Spec& target_;
  double timeout_;
  Names& notes_;
  Hints hints_;
  /// What the stream of one request at a time showed, which is often a plainer pattern.
  std::string summary_alone_;
};

}  // namespace whydiff
