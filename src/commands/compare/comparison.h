#pragma once

#include <map>

#include "commands/compare/paired_runs.h"
#include "onset/paired_rows.h"

namespace whydiff {

/// What other processes have already done for a comparison, by run.
struct PartialResults {
  std::map<std::size_t, Report> reports;
  std::map<std::size_t, AsStored> measured;
};

/// One call of `compare`.
class Comparison {
 public:
  /// Reads the models and lists the dumps. The arguments must outlive it.
  Comparison(const CompareRequest& request, const Options& options);

  PairedRuns& runs() { return runs_; }
  /// With several runs, an Error in one of them becomes its report.
  Report compare_run(std::size_t run, std::optional<AsStored> measured = std::nullopt);
  /// Does whatever has not been done.
  Report finish(PartialResults done = {});

 private:
  const CompareRequest& request_;
  Options options_;
  std::optional<Model> model_;
  std::optional<Model> twin_;
  PairedRuns runs_;
};

}  // namespace whydiff
