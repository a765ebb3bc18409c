#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "align/likeness.h"

namespace whydiff::align {

/// A known tensor that a dumped one may be, and how its buffer must be read for that.
struct Candidate {
  std::size_t known = 0;
  formats::Arrangement arrangement;
  Likeness likeness;
};

/// Finds the known tensors of floats that resemble a dumped one. Those that cannot be read resemble nothing.
class CandidateFinder {
 public:
  explicit CandidateFinder(const std::vector<TensorEntry>& known);

  /// Those `among` the known tensors that have its size, in that order.
  std::vector<Candidate> measure(const TensorEntry& entry, const std::vector<std::size_t>& among) const;
  /// The few of all that are nearest, in their own order. With `transposes`, under any order of their axes.
  std::vector<Candidate> search(const TensorEntry& entry, bool transposes) const;

 private:
  std::vector<Candidate> measured(const formats::Reader& buffer, std::vector<Candidate> candidates) const;

  const std::vector<TensorEntry>& known_;
  /// Empty for one that is no tensor of floats.
  std::vector<Shape> shapes_;
  std::vector<std::vector<double>> glimpses_;
  std::map<Shape, std::vector<std::size_t>> by_shape_;
};

}  // namespace whydiff::align
