#pragma once

#include "commands/soak/findings.h"
#include "core/fact.h"
#include "findings/soak_results.h"

namespace whydiff {

/// Follows up a first stream: a longer one if memory was growing, and others with other handling if it failed.
class Investigation {
 public:
  Investigation(std::span<const Workload> workloads, const Spec& target, double timeout, Facts& notes)
      : workloads_(workloads), target_(target), timeout_(timeout), notes_(notes) {}

  /// The first of them says what cures it.
  std::vector<Finding> examine(const StreamTrial& first);

  std::vector<SoakResults::Retry> retries;
  SoakResults::Control control;

 private:
  /// What a further stream showed.
  struct Outcome {
    /// Its first finding, if it has one.
    std::optional<Finding> fault;
    std::int64_t finished = 0;
    std::int64_t created = 0;
    /// Whether it had no fault, and was long enough to show that.
    bool is_clean = false;
  };

  std::vector<Finding> findings_of(const StreamTrial& trial, bool judge_leaks) const;
  std::vector<Finding> explain(const StreamTrial& trial, bool judge_leaks);
  Outcome rerun(const StreamTrial& failed, const Finding& root, const ledger::Plan& plan, std::int64_t needed);
  void retry(const StreamTrial& failed, const Finding& root, SoakResults::Retry& result, ledger::Plan plan,
             std::int64_t needed);
  void run_controls(const StreamTrial& failed, const Finding& root);
  void add_retries(const StreamTrial& failed, Finding& root) const;

  std::span<const Workload> workloads_;
  const Spec& target_;
  double timeout_;
  Facts& notes_;
  Hints hints_;
  /// What the stream of one request at a time showed, which is often a plainer pattern.
  std::optional<soak_facts::WrongOutputs> pattern_alone_;
};

}  // namespace whydiff
