#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "exact/description.h"
#include "exact/evaluate.h"

namespace whydiff {

/// A node that the calling program describes and evaluates, as PyTorch does its own operators.
struct HostCall {
  exact::Description description;
  /// The most terms in one of its sums.
  double terms = 0;
  /// What the program allows this call beyond plain arithmetic, as fields and words of a DeviceModel.
  std::vector<std::pair<std::string, std::string>> arithmetic;
  /// In float64. Throws exact::Unsupported. Several threads may be in it.
  std::function<exact::Values(const exact::Values& inputs)> evaluate;
};

}  // namespace whydiff
