#include "metrics/metrics.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>
#include <rapidcheck.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "core/error.h"
#include "core/parallel.h"

namespace whydiff {
namespace {

using Values = std::vector<double>;

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
const std::vector<DType> kTypes{DType::f64,      DType::f32,        DType::f16,    DType::bf16,      DType::i64,
                                DType::i32,      DType::i16,        DType::i8,     DType::i4,        DType::u64,
                                DType::u32,      DType::u16,        DType::u8,     DType::u4,        DType::boolean,
                                DType::f8e4m3fn, DType::f8e4m3fnuz, DType::f8e5m2, DType::f8e5m2fnuz};

Tensor tensor_of(DType type, const Values& values) { return Tensor::from_doubles(type, {std::ssize(values)}, values); }

Values normal(std::int64_t count, double mean, double deviation, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<double> distribution;
  Values values(count);
  for (double& value : values) value = mean + deviation * distribution(random);
  return values;
}

void expect_close(double got, long double expected, const char* what, long double scale = 0) {
  if (got == static_cast<double>(expected)) return;
  EXPECT_NEAR(got, expected, 1e-10 * std::max(std::abs(expected), scale)) << what;
}

void expect_side(const SideStatistics& side, const Tensor& tensor) {
  Values finite;
  std::int64_t nans = 0;
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    if (std::isfinite(tensor.at(i))) finite.push_back(tensor.at(i));
    nans += std::isnan(tensor.at(i));
  }
  const auto fits = [&](DType type) {
    return is_float(tensor.dtype()) && std::ranges::all_of(finite, [&](double x) { return round_to(type, x) == x; });
  };
  EXPECT_EQ(side.nan_count, nans);
  EXPECT_EQ(side.inf_count, tensor.size() - nans - std::ssize(finite));
  EXPECT_EQ(side.fits_f16, fits(DType::f16));
  EXPECT_EQ(side.fits_bf16, fits(DType::bf16));
  if (finite.empty()) {
    EXPECT_TRUE(std::isnan(side.min) && std::isnan(side.max) && std::isnan(side.mean) && std::isnan(side.deviation));
    return;
  }
  const long double mean = std::accumulate(finite.begin(), finite.end(), 0.0L) / finite.size();
  long double squares = 0;
  for (const double value : finite) squares += (value - mean) * (value - mean);
  const long double deviation = std::sqrt(squares / finite.size());
  EXPECT_EQ(side.min, std::ranges::min(finite));
  EXPECT_EQ(side.max, std::ranges::max(finite));
  expect_close(side.mean, mean, "mean", deviation);
  expect_close(side.deviation, deviation, "deviation");
}

/// Checks `measure` against the definitions, computed plainly in long double.
void expect_right(const Tensor& reference, const Tensor& target) {
  const Metrics metrics = measure(reference, target);
  long double xx = 0, yy = 0, xy = 0, errors = 0, squares = 0, relatives = 0, max_error = 0, max_relative = 0;
  std::int64_t finite = 0, mismatches = 0;
  std::vector<std::pair<long double, std::int64_t>> unequal;
  for (std::int64_t i = 0; i < reference.size(); ++i) {
    const long double x = reference.at(i), y = target.at(i);
    const bool both_finite = std::isfinite(x) && std::isfinite(y);
    const bool differ = x != y && !(std::isnan(x) && std::isnan(y));
    if (differ) unequal.emplace_back(both_finite ? -std::abs(y - x) : -kInf, i);
    mismatches += differ && !both_finite;
    if (!both_finite) continue;
    const long double error = std::abs(y - x), relative = x == 0 ? 0 : error / std::abs(x);
    ++finite;
    xx += x * x, yy += y * y, xy += x * y, errors += error, squares += error * error, relatives += relative;
    max_error = std::max(max_error, error), max_relative = std::max(max_relative, relative);
  }
  EXPECT_EQ(metrics.count, reference.size());
  EXPECT_EQ(metrics.finite_count, finite);
  EXPECT_EQ(metrics.unequal_count, unequal.size());
  EXPECT_EQ(metrics.non_finite_mismatches, mismatches);
  finite = std::max<std::int64_t>(finite, 1);
  expect_close(metrics.cosine, squares == 0 ? 1 : xx * yy == 0 ? 0 : xy / std::sqrt(xx * yy), "cosine", 0.01);
  expect_close(metrics.relative_l2, squares == 0 ? 0 : xx == 0 ? kInf : std::sqrt(squares / xx), "relative_l2");
  expect_close(metrics.max_abs, max_error, "max_abs");
  expect_close(metrics.mean_abs, errors / finite, "mean_abs");
  expect_close(metrics.rms, std::sqrt(squares / finite), "rms");
  expect_close(metrics.max_relative, max_relative, "max_relative");
  expect_close(metrics.mean_relative, relatives / finite, "mean_relative");
  expect_side(metrics.reference, reference);
  expect_side(metrics.target, target);
  ASSERT_EQ(metrics.worst.size(), std::min<std::size_t>(unequal.size(), 5));
  std::partial_sort(unequal.begin(), unequal.begin() + std::ssize(metrics.worst), unequal.end());
  for (std::size_t i = 0; i < metrics.worst.size(); ++i) EXPECT_EQ(metrics.worst[i].at, Shape{unequal[i].second});
}

class OnEachTarget : public testing::TestWithParam<std::int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

INSTANTIATE_TEST_SUITE_P(Metrics, OnEachTarget, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& target) { return std::string(hwy::TargetName(target.param)); });

TEST_P(OnEachTarget, ComparesEveryPairOfTypes) {
  for (const DType reference : kTypes) {
    for (const DType target : kTypes) {
      SCOPED_TRACE(testing::Message() << name_of(reference) << " against " << name_of(target));
      expect_right(tensor_of(reference, normal(70, 6, 2, 1)), tensor_of(target, normal(70, 6, 2, 2)));
    }
  }
}

TEST_P(OnEachTarget, HandlesEveryPartialVector) {
  for (std::int64_t count = 0; count <= 130; ++count) {
    for (const DType type : {DType::f32, DType::f16, DType::f64}) {
      SCOPED_TRACE(count);
      expect_right(tensor_of(DType::f32, normal(count, 3, 1, 1)), tensor_of(type, normal(count, -3, 1, 2)));
    }
  }
}

TEST_P(OnEachTarget, WidensAndRecognisesEverySixteenBitPattern) {
  for (const DType type : {DType::f16, DType::bf16}) {
    Tensor patterns(type, {65536});
    std::iota(patterns.writable<std::uint16_t>().begin(), patterns.writable<std::uint16_t>().end(), 0);
    for (const DType wide : {DType::f32, DType::f64}) {
      const Metrics metrics = measure(converted(patterns, wide), patterns);
      EXPECT_EQ(metrics.unequal_count, 0);
      EXPECT_EQ(metrics.target.inf_count, 2);
      EXPECT_EQ(metrics.target.nan_count, type == DType::f16 ? 2046 : 254);
      EXPECT_EQ(metrics.reference.fits_f16, type == DType::f16);
      EXPECT_EQ(metrics.reference.fits_bf16, type == DType::bf16);
    }
  }
}

TEST_P(OnEachTarget, SeesOneValueThatANarrowTypeCannotHold) {
  for (const double value : {1 + 0x1p-7, 1 + 0x1p-8, 1 + 0x1p-10, 1 + 0x1p-11, 65504.0, 65536.0, 0x1p-24, 0x3p-25,
                             0x1p-133, 0x3p-134, 0x1p127, 0x1p128, 0x1p-1074}) {
    SCOPED_TRACE(value);
    expect_right(tensor_of(DType::f64, {1, -value, 0}), tensor_of(DType::f32, {1, value, 0}));
    expect_right(tensor_of(DType::f32, {kNan, value, kInf}), tensor_of(DType::bf16, {1, value, 0}));
  }
}

TEST_P(OnEachTarget, KeepsItsAccuracyAtTheExtremes) {
  const auto check = [](DType type, double mean, double deviation, double noise) {
    SCOPED_TRACE(testing::Message() << name_of(type) << " " << mean << " " << deviation);
    const Values reference = normal(8300, mean, deviation, 1);
    Values target = normal(8300, 0, noise, 2);
    std::ranges::transform(reference, target, target.begin(), std::plus());
    expect_right(tensor_of(type, reference), tensor_of(type, target));
  };
  for (const double scale : {1e-42, 1e-30, 1e30, 5e37}) check(DType::f32, 0, scale, scale / 100);
  for (const double scale : {1e-300, 1e-160, 1e-118, 1e119, 1e160, 1e300}) check(DType::f64, 0, scale, scale * 1e-12);
  check(DType::f32, 1e6, 0.1, 0.1);
  // On either side of where the variance stops being taken from plain sums.
  for (const double mean : {30.0, 34.0}) check(DType::f32, mean, 1, 0.01);
  check(DType::f64, -1e9, 1e-3, 1e-5);
  check(DType::f32, 0, 1, 1e-7);
}

TEST_P(OnEachTarget, AgreesWithTheDefinitionsOnAnyMixture) {
  EXPECT_TRUE(rc::check([] {
    const auto special = rc::gen::element(0.0, -0.0, 1.0, -2.5, 1e-7, 3e38, 1e200, -1e-200, kInf, -kInf, kNan);
    const auto type = rc::gen::element(DType::f64, DType::f32, DType::f16, DType::bf16);
    const int count = *rc::gen::element(1, 9, 64, 200, 4200);
    Values reference = normal(count, 0, *rc::gen::element(0.0, 1.0), 1);
    Values target = reference;
    for (int edits = *rc::gen::inRange(0, 12); edits > 0; --edits) {
      const int at = *rc::gen::resize(100, rc::gen::inRange(0, count));
      if (edits % 3 != 0) target[at] = *special;
      if (edits % 3 != 1) reference[at] = *special;
    }
    expect_right(tensor_of(*type, reference), tensor_of(*type, target));
    RC_ASSERT(!HasFailure());
  }));
}

TEST(Metrics, TellsLargeIntegersApart) {
  const std::vector<std::int64_t> large{std::int64_t{1} << 53, INT64_MAX, INT64_MIN, -1};
  const std::vector<std::int64_t> nearby{large[0] + 1, INT64_MAX - 1, INT64_MIN, -1};
  const Tensor reference = Tensor::from_integers(DType::i64, {4}, large);
  const Metrics metrics = measure(reference, Tensor::from_integers(DType::i64, {4}, nearby));
  EXPECT_EQ(metrics.unequal_count, 2);
  EXPECT_EQ(metrics.max_abs, 1);
  EXPECT_EQ(metrics.mean_abs, 0.5);
  EXPECT_EQ(measure(reference, converted(reference, DType::f64)).unequal_count, 1);
  EXPECT_EQ(measure(reference, converted(reference, DType::u64)).max_abs, 0x1p64);
}

TEST(Metrics, GivesTheWorstPlacesInTheReferencesShape) {
  const Metrics metrics =
      measure(tensor_of(DType::f32, {1, 2, 3, 4, 5, 6}).reshaped({2, 3}), tensor_of(DType::f16, {1, 9, 3, 4, 5, kInf}));
  ASSERT_EQ(metrics.worst.size(), 2);
  EXPECT_EQ(metrics.worst[0].at, (Shape{1, 2}));
  EXPECT_EQ(metrics.worst[0].got, kInf);
  EXPECT_EQ(metrics.worst[1].expected, 2);
  EXPECT_THROW(measure(Tensor(DType::f32, {2}), Tensor(DType::f32, {3})), Error);
}

TEST(Metrics, DoesNotDependOnTheThreadCount) {
  Values values = normal(1'600'001, 5, 1, 1);
  const Tensor reference = tensor_of(DType::f32, values);
  values[300'000] = values[1'599'999] = kNan;
  const Tensor target = tensor_of(DType::f16, values);
  const auto measured_on = [&](int threads) {
    set_thread_count(threads);
    const Metrics m = measure(reference, target);
    set_thread_count(0);
    return Values{m.cosine, m.relative_l2, m.mean_abs, m.rms, m.mean_relative, m.target.mean, m.target.deviation};
  };
  EXPECT_EQ(measured_on(1), measured_on(2));
  EXPECT_EQ(measured_on(1), measured_on(7));
  expect_right(reference, target);
}

}  // namespace
}  // namespace whydiff
