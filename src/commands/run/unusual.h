#pragma once

#include <functional>

#include "commands/run/run.h"

namespace whydiff {

/// The whole of `run` on these samples. If there are none, it puts in those of the request.
using Diagnosis = std::function<Report(std::vector<Sample>&)>;

struct SpecTexts {
  std::string reference;
  std::string target;
};

/// Diagnoses the request. If made-up inputs pass, unusual ones are run on the untouched model, and the report is about
/// the first that proves a fault of a runtime, if any does.
Report with_unusual_samples(const RunRequest& request, const SpecTexts& specs, const Options& options,
                            const Diagnosis& diagnose);

}  // namespace whydiff
