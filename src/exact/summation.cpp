#include "exact/summation.h"

#include <cmath>

namespace whydiff::exact {
namespace {

double worse_of(const Sums& sums, double total, double partial) {
  return !sums.partials || (sums.totals && std::isinf(total)) ? total : partial;
}

}  // namespace

double RunningSum::rounded(double value, const Sums::Round& round) {
  round({&value, 1});
  return value;
}

double RunningSum::settled(const Sums& sums, double exact, double partial) {
  return worse_of(sums, sums.totals ? rounded(exact, sums.totals) : exact, partial);
}

RunningSums::RunningSums(const Sums& sums, std::span<double> values) : sums_(sums), exact_(values) {
  if (sums.partials) partials_.assign(values.begin(), values.end());
}

void RunningSums::add(std::span<const double> terms, double factor) {
  for (std::size_t i = 0; i < terms.size(); ++i) exact_[i] += factor * terms[i];
  if (!sums_.partials) return;
  for (std::size_t i = 0; i < terms.size(); ++i) partials_[i] += factor * terms[i];
  sums_.partials(partials_);
}

void RunningSums::finish() {
  if (sums_.totals) sums_.totals(exact_);
  for (std::size_t i = 0; i < partials_.size(); ++i) exact_[i] = worse_of(sums_, exact_[i], partials_[i]);
}

double sum_of(std::span<const double> values, const Sums& sums) {
  return sum_of(values, sums, [](double x) { return x; });
}

double sum_of_squares(std::span<const double> values, const Sums& sums) {
  return sum_of(values, sums, [](double x) { return x * x; });
}

double dot_product(std::span<const double> a, std::span<const double> b, const Sums& sums, double start) {
  std::vector<double> left;
  std::vector<double> right;
  if (sums.operands) {
    left.assign(a.begin(), a.end());
    right.assign(b.begin(), b.end());
    sums.operands(left);
    sums.operands(right);
    a = left;
    b = right;
  }
  RunningSum sum(sums, start);
  for (std::size_t i = 0; i < a.size(); ++i) sum.add(a[i] * b[i]);
  return sum.total();
}

}  // namespace whydiff::exact
