#pragma once

#include "align/rules.h"
#include "align/runs.h"
#include "commands/compare/compare.h"
#include "core/fact.h"

namespace whydiff {

/// The steps, ranks or samples that two dumps share. Most dumps have one.
class PairedRuns {
 public:
  /// Lists both sides, and reads no tensor.
  explicit PairedRuns(const CompareRequest& request);

  std::size_t size() const { return pairing_.pairs.size(); }
  /// Of both sides of every run. It is of use only before any is taken.
  Names tensor_names() const;
  /// A run's reference and target, each of which can be taken once.
  std::pair<Described, Described> take(std::size_t run);
  /// Makes one report from those of the runs, which is about the run that decides.
  Report conclude(std::vector<Report> reports) const;

 private:
  MapFile map_;
  std::optional<DType> dtype_;
  Facts notes_;
  formats::Tree reference_;
  formats::Tree target_;
  RunPairing pairing_;
};

}  // namespace whydiff
