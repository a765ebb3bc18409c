#include "onset/variables.h"

#include <algorithm>
#include <cmath>

#include "align/columns.h"
#include "formats/arrangement.h"
#include "metrics/metrics.h"

namespace whydiff {
namespace {

/// With no headings, a wider table is more likely a layer's output, whose columns share one scale.
constexpr std::int64_t kMostUnnamedColumns = 12;
/// Values agree if they are this close for their column's size: in the third digit, and far above rounding.
constexpr double kAgreement = 1e-3;
/// What rounding in f32 may leave of a zero, as a share of the values that cancelled: 128 roundings.
constexpr double kResidue = 0x1p-17;
/// People choose units in which what matters is no smaller than this.
constexpr double kLeastQuantity = 1e-4;
/// With fewer rows, noise may have any pattern by chance.
constexpr std::size_t kRowsToShowPattern = 8;
/// Noise is about as large as its spread, even if it was saved without its sign.
constexpr double kClearOfZero = 2.5;
/// One value fails its column if it is off by this many times what the requirement allows the whole.
constexpr double kLoneError = 5;
constexpr std::size_t kExamples = 3;

double largest_size(const SideStatistics& side) { return std::fmax(0, std::fmax(-side.min, side.max)); }

/// 0 between equal values and between two NaN, and Inf if just one is not finite.
double error_at(const Variable& variable, std::size_t row) {
  const double expected = variable.expected[row];
  const double got = variable.got[row];
  if (expected == got || (std::isnan(expected) && std::isnan(got))) return 0;
  return std::isnan(expected - got) ? HUGE_VAL : std::abs(expected - got);
}

/// Size alone cannot tell a humidity from the rounding of a pressure. But noise lies around zero, and is unrelated
/// on the two sides.
bool shows_a_quantity(const Variable& variable) {
  const SideStatistics& reference = variable.metrics.reference;
  if (variable.expected.size() < kRowsToShowPattern) {
    // Here only the units are left to go by, which people choose so that what matters is not tiny.
    return variable.size > kResidue && (reference.min > 0 || reference.max < 0 || variable.metrics.cosine > 0.99);
  }
  std::size_t agreeing = 0;
  for (std::size_t row = 0; row < variable.expected.size(); ++row) {
    agreeing += error_at(variable, row) < kAgreement * std::abs(variable.expected[row]) ? 1 : 0;
  }
  return std::abs(reference.mean) > kClearOfZero * reference.deviation || std::abs(variable.metrics.cosine) > 0.99 ||
         2 * agreeing > variable.expected.size();
}

bool has_lone_error(const Variable& variable, const Requirement& requirement, double printing_error) {
  const double typical = std::hypot(variable.metrics.reference.mean, variable.metrics.reference.deviation);
  for (std::size_t row = 0; row < variable.expected.size(); ++row) {
    const double allowed =
        kLoneError * requirement.max_relative_l2 * std::fmax(typical, std::abs(variable.expected[row]));
    if (error_at(variable, row) > std::max({allowed, requirement.atol, printing_error})) return true;
  }
  return false;
}

Variable variable_at(const Tensor& reference, const Tensor& target, std::int64_t column, std::int64_t columns) {
  Variable variable;
  for (std::int64_t at = column; at < reference.size(); at += columns) {
    variable.expected.push_back(reference.at(at));
    variable.got.push_back(target.at(at));
  }
  const Shape shape{std::ssize(variable.got)};
  const auto as_floats = [&](const Tensor& side, const std::vector<double>& values) {
    return Tensor::from_doubles(is_float(side.dtype()) ? side.dtype() : DType::f64, shape, values);
  };
  variable.metrics = measure(as_floats(reference, variable.expected), as_floats(target, variable.got));
  variable.size = largest_size(variable.metrics.reference);
  return variable;
}

void divide_rows(Variables& table, double least_error) {
  for (std::size_t row = 0; row < table.columns[0].got.size(); ++row) {
    double separation = 0;
    for (const Variable& variable : table.columns) {
      const double error = error_at(variable, row);
      if (!variable.is_noise && error > least_error) separation = std::max(separation, error / variable.size);
    }
    (separation > kAgreement ? table.parted_rows : table.agreeing_rows).push_back(static_cast<std::int64_t>(row));
    if (separation <= kAgreement) table.agreement = std::max(table.agreement, separation);
  }
}

}  // namespace

void Variables::blame_parted_columns() {
  for (Variable& variable : columns) {
    variable.fails = !variable.is_noise && variable.metrics.max_abs > kAgreement * variable.size;
  }
}

Names Variables::failing_names() const {
  Names names;
  for (const Variable& variable : columns) {
    if (variable.fails) names.push_back(variable.name);
  }
  return names;
}

std::vector<Difference> Variables::examples() const {
  std::vector<std::pair<double, Difference>> worst;
  for (std::int64_t column = 0; column < std::ssize(columns); ++column) {
    const Variable& variable = columns[column];
    for (std::int64_t row = 0; variable.fails && row < std::ssize(variable.got); ++row) {
      const double error = error_at(variable, row);
      if (error == 0 || (worst.size() == kExamples && error / variable.size <= worst.back().first)) continue;
      worst.push_back({error / variable.size, {{row, column}, variable.expected[row], variable.got[row]}});
      std::ranges::stable_sort(worst, std::greater(), [](const auto& entry) { return entry.first; });
      worst.resize(std::min(worst.size(), kExamples));
    }
  }
  std::vector<Difference> examples;
  examples.reserve(worst.size());
  for (const auto& [share, difference] : worst) examples.push_back(difference);
  return examples;
}

std::optional<Variables> variables_of(const formats::Reader& reference, const formats::Reader& target, bool alone,
                                      const Requirement& requirement) {
  const Names headings = headings_of(reference, target);
  std::int64_t count = 0;
  double printing_error = 0;
  for (const formats::Reader* side : {&reference, &target}) {
    const formats::Columns* columns = formats::columns_of(*side);
    if (columns == nullptr) continue;
    if (columns->is_network_tensor) return std::nullopt;
    count = std::max(count, columns->count);
    printing_error += columns->printing_error;
  }
  if (!headings.empty()) count = std::ssize(headings);
  const bool has_floats = is_float(reference->dtype()) || is_float(target->dtype());
  if (count == 0 || !has_floats || (headings.empty() && (!alone || count > kMostUnnamedColumns)) ||
      formats::squeezed(reference->shape()) != formats::squeezed(target->shape())) {
    return std::nullopt;
  }

  Variables table{.has_headings = !headings.empty()};
  const Tensor expected = reference->load();
  const Tensor got = target->load();
  double largest = 0;
  for (std::int64_t column = 0; column < count; ++column) {
    Variable& variable = table.columns.emplace_back(variable_at(expected, got, column, count));
    variable.name = headings.empty() ? std::to_string(column) : headings[column];
    largest = std::max(largest, variable.size);
  }
  // One row of unnamed values may as well be one vector.
  const bool has_own_scales = table.has_headings || expected.size() > count;
  for (Variable& variable : table.columns) {
    const Metrics& metrics = variable.metrics;
    const bool is_tiny = std::max(variable.size, largest_size(metrics.target)) <= kResidue * largest;
    variable.is_noise = metrics.non_finite_mismatches == 0 && metrics.unequal_count > 0 &&
                        (metrics.max_abs <= printing_error || (is_tiny && !shows_a_quantity(variable)));
    variable.may_be_quantity = variable.is_noise && metrics.max_abs > printing_error && variable.size > kLeastQuantity;
    if (variable.may_be_quantity && metrics.count > 1 && metrics.target.min == metrics.target.max)
      variable.is_noise = false;
    if (!has_own_scales && metrics.max_abs <= requirement.max_relative_l2 * largest) continue;
    variable.fails =
        !variable.is_noise && (!requirement.met_by(metrics) || has_lone_error(variable, requirement, printing_error));
  }
  divide_rows(table, std::max(printing_error, requirement.atol));
  return table;
}

}  // namespace whydiff
