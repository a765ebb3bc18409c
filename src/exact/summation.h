#pragma once

// Every sum of floats goes through these two classes, so that Sums can make it a device's.
//
// With both `partials` and `totals`, a sum is the worse of two orders: it is added one term at a time, and overflows
// if `totals` makes the exact total overflow. The functions may be called from several threads at once.

#include <array>
#include <span>
#include <vector>

#include "exact/array.h"

namespace whydiff::exact {

/// Whether floats are multiplied and summed in float64.
inline bool is_exact(const Sums& sums) { return !sums.operands && !sums.partials && !sums.totals; }

class RunningSum {
 public:
  explicit RunningSum(const Sums& sums, double start = 0) : sums_(sums), exact_(start), partial_(start) {}

  void add(double term) {
    exact_ += term;
    if (sums_.partials) partial_ = rounded(partial_ + term, sums_.partials);
  }
  double total() const { return sums_.partials || sums_.totals ? settled(sums_, exact_, partial_) : exact_; }

 private:
  static double rounded(double value, const Sums::Round& round);
  static double settled(const Sums& sums, double exact, double partial);

  const Sums& sums_;
  double exact_;
  double partial_;
};

/// Many sums side by side. They start from what `values` holds, and `finish` leaves their totals there.
class RunningSums {
 public:
  RunningSums(const Sums& sums, std::span<double> values);

  /// Adds a term, times the factor, to each sum.
  void add(std::span<const double> terms, double factor = 1);
  void add_at(Index place, double term) {
    exact_[place] += term;
    if (sums_.partials) sums_.partials({&(partials_[place] += term), 1});
  }
  void finish();

 private:
  const Sums& sums_;
  std::span<double> exact_;
  std::vector<double> partials_;
};

/// The sum of term(value) over the values.
template <typename Term>
double sum_of(std::span<const double> values, const Sums& sums, const Term& term) {
  RunningSum sum(sums);
  if (!sums.partials) {
    // Each addition has to wait for the last, so several sums go side by side.
    std::array<double, 16> lanes{};
    for (; values.size() >= lanes.size(); values = values.subspan(lanes.size())) {
      for (std::size_t i = 0; i < lanes.size(); ++i) lanes[i] += term(values[i]);
    }
    for (const double lane : lanes) sum.add(lane);
  }
  for (const double value : values) sum.add(term(value));
  return sum.total();
}
double sum_of(std::span<const double> values, const Sums& sums);
double sum_of_squares(std::span<const double> values, const Sums& sums);
/// start + a · b
double dot_product(std::span<const double> a, std::span<const double> b, const Sums& sums, double start = 0);

}  // namespace whydiff::exact
