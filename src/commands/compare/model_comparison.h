#pragma once

#include "align/rules.h"
#include "commands/compare/compare.h"

namespace whydiff {

/// Which of a comparison's runs two dumps are. As many samples in `--input` go with the runs in order.
struct RunPlace {
  std::size_t number = 0;
  std::size_t count = 1;
};

/// Diagnoses the dumps of one run by replaying the model's operators. `twin`, which may be null, is what the target ran
/// in the model's place. Notes name up to `shown` tensors each.
Report compare_with_model(const CompareRequest& request, const Model& model, const Model* twin,
                          const Described& reference, const Described& target, const Options& options,
                          std::size_t shown, RunPlace place);

}  // namespace whydiff
