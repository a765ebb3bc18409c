#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "commands/kernel/case_file.h"
#include "core/tensor.h"

namespace whydiff::kernel {

/// A kernel's results after one launch, one buffer after the other.
using Row = std::vector<double>;
/// What each argument holds before a launch. An output that is left empty holds zeros, and a `next` its state.
using Sample = std::vector<Tensor>;

/// Where each element of a Row comes from, and whose it is.
struct Layout {
  struct Result {
    std::size_t argument = 0;
    /// The state that it becomes or is.
    std::optional<std::size_t> state;
    std::string name;
    DType dtype = DType::f32;
    Shape shape;
    std::size_t first = 0;
    std::size_t count = 0;
    /// Its elements for each item; all of them if they belong to no item.
    std::size_t width = 0;
    bool is_shared = false;

    bool is_float_state() const { return state && is_float(dtype); }
  };

  std::vector<Result> results;
  std::size_t size = 0;
  std::size_t items = 0;

  void add(Result result);
  /// Results whose first axis does not count the items belong to one more owner, numbered `items`.
  std::size_t owners() const { return items + 1; }
  const Result& result_at(std::size_t element) const;
  std::size_t owner_of(std::size_t element) const;

  /// Calls visit(result, owner, first element, end) for each owner's part of each result.
  template <typename Visit>
  void for_each_part(const Visit& visit) const {
    for (const Result& result : results) {
      for (std::size_t first = result.first, owner = result.is_shared ? items : 0; first < result.first + result.count;
           first += result.width, ++owner) {
        visit(result, owner, first, first + result.width);
      }
    }
  }
};

/// The results of several launches.
struct Frames {
  /// For each result, in the type that the kernel wrote, with a frame along the first axis.
  std::vector<Tensor> results;
  /// Of a run: the step that made each frame, from 1.
  std::vector<std::int64_t> steps;

  std::size_t size() const { return results[0].shape()[0]; }
  /// 64-bit integers that differ stay different, though they are not exact.
  Row row(std::size_t frame) const;
  /// The sample with this frame's states in place of its own.
  Sample as_state(std::size_t frame, const Layout& layout, Sample sample) const;
};

/// Appends a tensor's elements as `Frames::row` does.
void append_values(const Tensor& tensor, std::size_t first, std::size_t count, Row& row);

/// 0 between two NaN, or between NaN and Inf, which rounding can turn into each other; Inf if only one is finite.
inline double distance(double a, double b) {
  const double difference = std::abs(a - b);
  if (!std::isnan(difference)) return difference;
  return std::isfinite(a) || std::isfinite(b) ? HUGE_VAL : 0;
}

/// All NaN count as one.
inline bool same_bits(double a, double b) {
  return (a == b && std::signbit(a) == std::signbit(b)) || (std::isnan(a) && std::isnan(b));
}

/// NaN if there are no values.
double median(std::vector<double> values);

}  // namespace whydiff::kernel
