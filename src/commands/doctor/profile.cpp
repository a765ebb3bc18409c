#include "commands/doctor/profile.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <cmath>
#include <random>

#include "commands/doctor/thresholds.h"
#include "platform/system.h"

namespace whydiff {
namespace {

using Kind = KernelArgument::Kind;

constexpr std::uint64_t kDenormalFlag = 1 << 0;
constexpr std::uint64_t kFmaFlag = 1 << 5;

/// Arguments are spread evenly between the ends, or with `by_exponent` between 2 to their powers.
struct Range {
  double low;
  double high;
  bool by_exponent = false;
};

struct MathFunction {
  const char* name;
  /// OpenCL's limits in ulps, for the full and the embedded profile.
  double limit;
  double embedded_limit;
  Range x;
  Range y;
  double (*exact)(double, double);
  float (*host)(float, float);
};

template <typename Formula>
constexpr MathFunction math(const char* name, double limit, double embedded_limit, Range x, Range y, Formula formula) {
  return {name, limit, embedded_limit, x, y, formula, formula};
}

/// The ranges keep every result a normal number, so that flushing denormals does not count as error.
constexpr std::array kFunctions{
    math("divide", 2.5, 3, {-20, 20, true}, {-20, 20, true}, [](auto x, auto y) { return x / y; }),
    math("sqrt", 3, 4, {-20, 20, true}, {}, [](auto x, auto) { return std::sqrt(x); }),
    math("exp", 3, 4, {-80, 80}, {}, [](auto x, auto) { return std::exp(x); }),
    math("log", 3, 4, {-20, 20, true}, {}, [](auto x, auto) { return std::log(x); }),
    math("sin", 4, 4, {-10, 10}, {}, [](auto x, auto) { return std::sin(x); }),
    math("pow", 16, 16, {-4, 4, true}, {-8, 8}, [](auto x, auto y) { return std::pow(x, y); }),
};
constexpr std::int64_t kFunctionCount = kFunctions.size();

/// Each operand has an element of its own, so that the compiler can neither fold nor share anything.
constexpr const char* kSource = R"(
#define BOTH(row, usual, native) { \
  float x = xs[row * n + i], y = ys[row * n + i]; \
  out[row * n + i] = usual; \
  out[(row + 6) * n + i] = native; }

__kernel void profile(__global const float* xs, __global const float* ys, __global const float* v,
                      __global float* out, __global float* traits) {
  size_t i = get_global_id(0), n = get_global_size(0);
  BOTH(0, x / y, native_divide(x, y))
  BOTH(1, sqrt(x), native_sqrt(x))
  BOTH(2, exp(x), native_exp(x))
  BOTH(3, log(x), native_log(x))
  BOTH(4, sin(x), native_sin(x))
  BOTH(5, pow(x, y), native_powr(x, y))
  if (i != 0) return;
  traits[0] = v[0] * v[1] + v[2];
  traits[1] = mad(v[3], v[4], v[5]);
  traits[2] = v[6] * v[7];
  traits[3] = v[8] * v[9];
  traits[4] = v[10] + v[11] - v[12];
})";

/// The square of this lies half an ulp above kSquare, so only a fused multiply-add leaves something when that is
/// taken away.
constexpr double kRoot = 1 + 0x1p-12;
constexpr double kSquare = 1 + 0x1p-11;
constexpr std::array<double, 13> kOperands{kRoot, kRoot,    -kSquare, kRoot,  kRoot, -kSquare, FLT_MIN,
                                           0.5,   0x1p-130, 0x1p20,   0x1p24, 1,     0x1p24};
constexpr std::int64_t kTraitCount = 5;

constexpr const char* kOtherTypeSource = R"(
#pragma OPENCL EXTENSION {0} : enable
__kernel void add(__global const float* v, __global float* out) {{
  {1} sum = ({1})v[0] + ({1})v[1];
  out[0] = (float)(sum - ({1})v[2]);
}})";

Tensor arguments_in(Range MathFunction::*range, std::uint32_t seed) {
  Tensor arguments(DType::f32, {kFunctionCount, kProfileSamples});
  std::mt19937 random(seed);
  for (std::int64_t i = 0; i < arguments.size(); ++i) {
    const auto [low, high, by_exponent] = kFunctions[i / kProfileSamples].*range;
    const double value = low + (high - low) * (random() + 0.5) * 0x1p-32;
    arguments.writable<float>()[i] = by_exponent ? std::exp2(value) : value;
  }
  return arguments;
}

struct Arguments {
  Tensor x = arguments_in(&MathFunction::x, 1);
  Tensor y = arguments_in(&MathFunction::y, 2);
};

const Arguments& arguments() {
  static const Arguments instance;
  return instance;
}

/// NaN if any result is.
double worst_ulps(std::int64_t function, std::span<const float> results) {
  double worst = 0;
  for (std::int64_t i = function * kProfileSamples; i < (function + 1) * kProfileSamples; ++i) {
    const double exact = kFunctions[function].exact(arguments().x.values<float>()[i], arguments().y.values<float>()[i]);
    const double ulp = std::ldexp(1.0, std::max(std::ilogb(exact), FLT_MIN_EXP - 1) - (FLT_MANT_DIG - 1));
    if (std::isnan(results[i])) return NAN;
    worst = std::max(worst, std::abs(results[i] - exact) / ulp);
  }
  return worst;
}

FloatProfile profile_from(std::span<const float> traits) {
  FloatProfile profile;
  profile.contraction = traits[0] == 0x1p-24F;
  profile.denormals = std::bit_cast<std::uint32_t>(traits[2]) != 0 && traits[3] != 0;
  profile.excess_precision = traits[4] == 1;
  return profile;
}

/// Whether 1 + `step` survives in the type. An extension that is not advertised is not tried: compilers may crash.
bool computes_in(OpenclWorker& worker, const OpenclDevice& device, const char* extension, const char* type,
                 double step) {
  if (!device.has(extension)) return false;
  const Tensor operands = Tensor::from_doubles(DType::f32, {3}, std::array<double, 3>{1, step, 1});
  try {
    const OpenclProgram program = worker.build(fmt::format(fmt::runtime(kOtherTypeSource), extension, type));
    return worker.run(program, "add", {{Kind::input, operands}, {Kind::output, Tensor(DType::f32, {1})}}, {1})[0].at(
               0) == step;
  } catch (const OpenclError&) {
    return false;
  }
}

}  // namespace

Measurement measure_device(OpenclWorker& worker, const OpenclDevice& device) {
  const std::vector<Tensor> outputs =
      worker.run(worker.build(kSource), "profile",
                 {{Kind::input, arguments().x},
                  {Kind::input, arguments().y},
                  {Kind::input, Tensor::from_doubles(DType::f32, {kOperands.size()}, kOperands)},
                  {Kind::output, Tensor(DType::f32, {2 * kFunctionCount, kProfileSamples})},
                  {Kind::output, Tensor(DType::f32, {kTraitCount})}},
                 {kProfileSamples});
  const std::span<const float> results = outputs[0].values<float>();
  FloatProfile profile = profile_from(outputs[1].values<float>());
  profile.fused_mad = outputs[1].at(1) == 0x1p-24;
  profile.f16 = computes_in(worker, device, "cl_khr_fp16", "half", 0x1p-10);
  profile.f64 = computes_in(worker, device, "cl_khr_fp64", "double", 0x1p-52);
  for (std::int64_t i = 0; i < kFunctionCount; ++i) {
    profile.functions.push_back({kFunctions[i].name, worst_ulps(i, results),
                                 device.is_embedded ? kFunctions[i].embedded_limit : kFunctions[i].limit,
                                 worst_ulps(i, results.subspan(kFunctionCount * kProfileSamples))});
  }
  return {profile, outputs[0]};
}

Measurement measure_host() {
  std::array<volatile float, kOperands.size()> v{};
  for (std::size_t i = 0; i < v.size(); ++i) v[i] = kOperands[i];
  const std::array<float, kTraitCount> traits{v[0] * v[1] + v[2], 0, v[6] * v[7], v[8] * v[9], v[10] + v[11] - v[12]};
  Measurement host{profile_from(traits), Tensor(DType::f32, {kFunctionCount, kProfileSamples})};

  const ProcessorTraits processor = processor_traits();
  host.profile.fma = processor.fma;
  host.profile.f16 = processor.f16;
  host.profile.f64 = double{v[11]} + 0x1p-52 != 1;
  for (std::int64_t i = 0; i < host.results.size(); ++i) {
    host.results.writable<float>()[i] =
        kFunctions[i / kProfileSamples].host(arguments().x.values<float>()[i], arguments().y.values<float>()[i]);
  }
  for (std::int64_t i = 0; i < kFunctionCount; ++i) {
    host.profile.functions.push_back({kFunctions[i].name, worst_ulps(i, host.results.values<float>())});
  }
  return host;
}

FloatProfile advertised_by(const OpenclDevice& device) {
  return {.fma = (device.float_flags & kFmaFlag) != 0,
          .denormals = (device.float_flags & kDenormalFlag) != 0,
          .f16 = device.has("cl_khr_fp16"),
          .f64 = device.has("cl_khr_fp64")};
}

}  // namespace whydiff
