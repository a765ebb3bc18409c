#pragma once

#include <vector>

#include "formats/arrangement.h"

namespace whydiff::align {

/// A tensor's values at the sampled places, under one way to read it.
using Values = std::vector<double>;

/// A sample of the tensor that a reading should agree with. Its tests bear NaN, garbage in places, and a wrong scale.
class Guide {
 public:
  explicit Guide(const formats::Reader& tensor);

  Values sample(const TensorReader& buffer, const formats::Arrangement& arrangement) const;

  /// Whether the values are mostly near the guide's.
  bool is_near(const Values& values) const;
  /// Whether they are near it, or at least rise and fall with it.
  bool bears_out(const Values& values) const;
  /// Whether the first reading clearly agrees better than the second.
  bool prefers(const Values& a, const Values& b) const;
  bool has_fractions() const;

 private:
  bool is_near(std::size_t place, double value) const;
  /// From -1 to 1: the correlation of being above the median.
  double association(const Values& values) const;
  double chance_association() const;

  std::vector<std::int64_t> positions_;
  Values values_;
  double magnitude_ = 0;
};

/// A small tensor in memory, so that sampling it costs no calls; a large one as it is.
formats::Reader for_sampling(const formats::Reader& reader);

double value_at(const TensorReader& reader, std::int64_t position);

}  // namespace whydiff::align
