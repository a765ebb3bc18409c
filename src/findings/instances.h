#pragma once

#include "findings/facts/cause.h"
#include "findings/finding.h"

namespace whydiff {

/// The places that a finding is about. Only a kernel that is wrong in several nodes has more than one, and the first is
/// always that of the finding's tensor.
inline std::vector<cause_facts::Instance> instances_of(const Finding& finding) {
  const auto* fault = find_fact<CauseFact, cause_facts::WrongOperator>(finding.facts);
  return fault != nullptr ? fault->instances : std::vector<cause_facts::Instance>{{finding.nodes, finding.tensor}};
}

inline Names tensors_of(const std::vector<cause_facts::Instance>& instances) {
  Names tensors;
  for (const cause_facts::Instance& instance : instances) tensors.push_back(instance.tensor);
  return tensors;
}

}  // namespace whydiff
