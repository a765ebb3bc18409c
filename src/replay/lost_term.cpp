#include "replay/lost_term.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace whydiff {
namespace {

/// Enough where one product stands out, which is all that counts.
constexpr int kPowerSteps = 6;
/// Times the share that the best product has of pure noise.
constexpr double kBeyondChance = 2;

/// Values as (outer, extent, inner), seen as a matrix whose columns are the positions along the middle axis.
struct Matrix {
  std::span<const double> values;
  std::size_t extent;
  std::size_t inner;

  template <typename Visit>
  void visit(const Visit& each) const {
    for (std::size_t at = 0, outer = 0; at < values.size(); ++outer) {
      for (std::size_t column = 0; column < extent; ++column) {
        for (std::size_t i = 0; i < inner; ++i, ++at) each(at, outer * inner + i, column);
      }
    }
  }
};

/// Writes the nearest column times row to `product`. False if noise could hold as much.
bool fit_outer_product(const Matrix& matrix, std::span<double> product, std::vector<double>& across) {
  std::vector<double> down(matrix.values.size() / matrix.extent);
  across.resize(matrix.extent);
  const double chance = std::pow(1 / std::sqrt(down.size()) + 1 / std::sqrt(across.size()), 2);
  if (kBeyondChance * chance >= 1) return false;
  for (std::size_t i = 0; i < across.size(); ++i) across[i] = std::cos(static_cast<double>(i * i));
  for (int step = 0; step < kPowerSteps; ++step) {
    std::ranges::fill(down, 0);
    matrix.visit(
        [&](std::size_t at, std::size_t row, std::size_t col) { down[row] += matrix.values[at] * across[col]; });
    const double length = std::sqrt(std::inner_product(down.begin(), down.end(), down.begin(), 0.0));
    if (!(length > 0)) return false;
    for (double& value : down) value /= length;
    std::ranges::fill(across, 0);
    matrix.visit(
        [&](std::size_t at, std::size_t row, std::size_t col) { across[col] += matrix.values[at] * down[row]; });
  }
  const double held = std::inner_product(across.begin(), across.end(), across.begin(), 0.0);
  const double all = std::inner_product(matrix.values.begin(), matrix.values.end(), matrix.values.begin(), 0.0);
  if (held < kBeyondChance * chance * all) return false;
  matrix.visit([&](std::size_t at, std::size_t row, std::size_t col) { product[at] = down[row] * across[col]; });
  return true;
}

std::size_t count_from(const Shape& shape, std::size_t axis) {
  return element_count({shape.begin() + static_cast<std::ptrdiff_t>(axis), shape.end()});
}

}  // namespace

std::vector<OuterProduct> outer_products_in(std::span<const double> errors, const Shape& shape) {
  std::vector<double> finite(errors.begin(), errors.end());
  std::ranges::replace_if(
      finite, [](double error) { return !std::isfinite(error); }, 0);
  std::vector<OuterProduct> products;
  const auto fit = [&](std::size_t axis, std::size_t batch_size) {
    OuterProduct product{std::vector<double>(finite.size())};
    bool any = false;
    for (std::size_t at = 0; at < finite.size(); at += batch_size) {
      const Matrix matrix{std::span(finite).subspan(at, batch_size), static_cast<std::size_t>(shape[axis]),
                          count_from(shape, axis + 1)};
      any = fit_outer_product(matrix, std::span(product.values).subspan(at, batch_size), product.across) || any;
    }
    if (any) products.push_back(std::move(product));
  };
  const std::size_t rank = shape.size();
  if (rank >= 2) fit(rank - 1, finite.size());
  if (rank >= 3) fit(1, finite.size());
  // Each head of an attention has its own factors.
  if (rank >= 3 && count_from(shape, rank - 2) < finite.size()) fit(rank - 1, count_from(shape, rank - 2));
  return products;
}

Tensor without_likeliest_term(const Tensor& factor, std::size_t axis, std::span<const double> across) {
  Tensor rest = rounded_to(factor, DType::f64);
  const std::span<double> values = rest.writable<double>();
  const Matrix terms{values, across.size(), count_from(factor.shape(), axis + 1)};
  std::vector<double> along(values.size() / across.size());
  std::vector<double> squares(along.size());
  terms.visit([&](std::size_t at, std::size_t term, std::size_t channel) {
    along[term] += values[at] * across[channel];
    squares[term] += values[at] * values[at];
  });
  std::ranges::transform(along, squares, along.begin(), [](double a, double s) { return s > 0 ? a * a / s : 0; });
  const auto likeliest = static_cast<std::size_t>(std::ranges::max_element(along) - along.begin());
  terms.visit([&](std::size_t at, std::size_t term, std::size_t /*channel*/) {
    if (term == likeliest) values[at] = 0;
  });
  return rest;
}

void visit_slices(const Tensor& input, std::int64_t size, const std::function<void(std::span<const double>)>& visit) {
  const Shape& shape = input.shape();
  if (!is_float(input.dtype()) || input.size() % size != 0) return;
  const Tensor wide = converted(input, DType::f64);
  const std::span<const double> values = wide.values<double>();
  const auto terms = static_cast<std::size_t>(input.size() / size);
  std::vector<double> slice(size);
  // The terms may lie along several axes in a row, as in a pool over an image.
  std::vector<std::size_t> strides;
  for (std::size_t first = 0; first < shape.size(); ++first) {
    const std::size_t inner = count_from(shape, first) / std::max<std::size_t>(terms, 1);
    for (std::size_t end = first + 1; end <= shape.size(); ++end) {
      const bool spans_terms = count_from(shape, first) == terms * count_from(shape, end);
      if (spans_terms && std::ranges::count(strides, inner) == 0) strides.push_back(inner);
    }
  }
  for (const std::size_t inner : strides) {
    for (std::size_t term = 0; term < terms; ++term) {
      for (std::size_t i = 0; i < slice.size(); ++i) slice[i] = values[(i / inner * terms + term) * inner + i % inner];
      visit(slice);
    }
  }
}

void visit_broadcasts(const Tensor& input, const Shape& result,
                      const std::function<void(std::span<const double>)>& visit) {
  if (!is_float(input.dtype()) || input.size() < 2) return;
  for (std::size_t axis = 0; axis < result.size(); ++axis) {
    const bool fills_rest = count_from(result, axis) == input.size();
    if (result[axis] != input.size() && !fills_rest) continue;
    const Tensor wide = converted(input, DType::f64);
    const std::size_t inner = fills_rest ? 1 : count_from(result, axis + 1);
    std::vector<double> spread(element_count(result));
    for (std::size_t i = 0; i < spread.size(); ++i) spread[i] = wide.values<double>()[i / inner % wide.size()];
    visit(spread);
  }
}

}  // namespace whydiff
