#pragma once

#include <deque>

#include "causes/pattern.h"
#include "causes/suspects.h"

namespace whydiff {

/// Each experiment is a run of the model, so only the first faults get them.
constexpr std::size_t kMostFaultsTried = 8;

/// A tensor that its own inputs don't account for.
struct WrongStep {
  Check check;
  /// The one that made the check.
  Replayer* replayer = nullptr;
  Finding finding;
  /// With this as its only instance.
  cause_facts::WrongOperator fact;
};

/// One kernel, or one rewrite, and every step in which it goes wrong.
struct Fault {
  /// In execution order.
  std::vector<WrongStep> steps;
  /// What the search in the optimiser showed.
  bool is_rewrite = false;
  Names passes;
  std::optional<cause_facts::OptimiserTried> tried;
};

/// Sorts a side's wrong steps into faults: those of the same operators with the same kind of error are one.
class Faults {
 public:
  /// Starts with every operator that is wrong, and those whose handling of NaN makes an output fail.
  explicit Faults(ReplayedSide& replayed);

  /// Adds a step that is wrong only while `hidden` stay inside the runtime. False if it only shows a known fault again.
  /// With `must_join`, so is a step that is like no known one.
  bool add_hidden(const Check& check, Replayer replayer, const Names& hidden, bool must_join);
  /// Makes the steps of these tensors a fault of their own, at the end of the list.
  void split(Fault& fault, const Names& tensors);

  std::deque<Fault>& list() { return faults_; }
  /// One for each fault, with what all its errors together do to a run on exact.
  std::vector<Finding> findings() const;

 private:
  /// The faults of one sequence of operators.
  struct Family {
    std::vector<Fault*> faults;
    std::size_t fruitless_searches = 0;
  };

  bool add(const Check& check, Replayer& replayer, const Names& hidden, bool must_join);
  WrongStep describe(const Check& check, Replayer& replayer, Family& family) const;
  std::optional<cause_facts::Pattern> pattern_in(const Expectation& expectation, const Assessment& assessment,
                                                 const Tensor& got, Family& family) const;

  ReplayedSide& replayed_;
  Suspects suspects_;
  std::deque<Fault> faults_;
  std::map<Names, Family> families_;
  std::set<std::size_t> blamed_;
  std::deque<Replayer> replayers_;
  /// Steps that another input explains, by that input.
  std::map<std::string, Finding> input_mismatches_;
};

}  // namespace whydiff
