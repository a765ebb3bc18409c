#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "commands/doctor/profile.h"
#include "commands/doctor/thresholds.h"

namespace whydiff {
namespace {

struct Trait {
  std::optional<bool> FloatProfile::*member;
  /// Takes those that have the trait, and those that lack it.
  const char* sentence;
};

constexpr Trait kTraits[] = {
    {&FloatProfile::contraction,
     "a * b + c is fused on {} but not on {}, so last bits differ, and a chaotic system will amplify them. "
     "`#pragma OPENCL FP_CONTRACT OFF` turns that off."},
    {&FloatProfile::fused_mad, "mad() is fused on {} but not on {}. fma() is the same everywhere."},
    {&FloatProfile::denormals, "Values below 1.2e-38 are kept on {} but become zero on {}."},
    {&FloatProfile::excess_precision, "Intermediate results are wider than float on {} but not on {}."},
    {&FloatProfile::f64, "double works on {} but not on {}, where even a constant such as 0.1 is a float."},
    {&FloatProfile::f16, "half arithmetic works on {} but not on {}."},
};

void add_traits(const std::vector<Measurement>& measurements, Names& sentences) {
  for (const Trait& trait : kTraits) {
    Names with;
    Names without;
    for (const Measurement& each : measurements) {
      if (const auto value = each.profile.*trait.member) (*value ? with : without).push_back(each.label);
    }
    if (with.empty() || without.empty()) continue;
    sentences.push_back(fmt::format(fmt::runtime(trait.sentence), listed(with), listed(without)));
  }
}

/// The share of the arguments for which not all of them give the same result.
double share_that_differs(const std::vector<const Measurement*>& measurements, std::int64_t function) {
  std::int64_t count = 0;
  for (std::int64_t i = function * kProfileSamples; i < (function + 1) * kProfileSamples; ++i) {
    const float first = measurements[0]->results.values<float>()[i];
    count += std::ranges::any_of(measurements,
                                 [&](const auto* each) { return each->results.template values<float>()[i] != first; });
  }
  return static_cast<double>(count) / kProfileSamples;
}

void add_unequal_functions(const std::vector<Measurement>& measurements, Names& sentences) {
  std::vector<const Measurement*> measured;
  for (const Measurement& each : measurements) {
    if (!each.profile.functions.empty()) measured.push_back(&each);
  }
  if (measured.size() < 2) return;
  Names unequal;
  const std::vector<FunctionAccuracy>& functions = measured[0]->profile.functions;
  for (std::size_t i = 0; i < functions.size(); ++i) {
    const double share = share_that_differs(measured, i);
    if (share > 0) unequal.push_back(fmt::format("{} {:.0f}%", functions[i].name, std::ceil(100 * share)));
  }
  if (unequal.empty()) return;
  sentences.push_back(
      fmt::format("Functions round differently, for this share of arguments: {}.", joined(unequal, ", ")));
}

/// Those for which the same functions are at fault share a sentence, which takes the functions and then their labels.
template <typename IsAtFault>
void add_inaccurate_functions(const std::vector<Measurement>& measurements, const char* sentence, IsAtFault is_at_fault,
                              Names& sentences) {
  std::map<Names, Names> labels;
  for (const Measurement& each : measurements) {
    Names functions;
    for (const FunctionAccuracy& function : each.profile.functions) {
      if (std::invoke(is_at_fault, function)) functions.push_back(function.name);
    }
    if (!functions.empty()) labels[functions].push_back(each.label);
  }
  for (const auto& [functions, where] : labels) {
    sentences.push_back(fmt::format(fmt::runtime(sentence), listed(functions), listed(where)));
  }
}

bool has_loose_native_form(const FunctionAccuracy& function) {
  return function.limit && function.native_ulps && !(*function.native_ulps <= kLooseNativeFactor * *function.limit);
}

}  // namespace

Names differences_between(const std::vector<Measurement>& measurements) {
  Names sentences;
  add_traits(measurements, sentences);
  add_unequal_functions(measurements, sentences);
  add_inaccurate_functions(measurements, "The error of {} exceeds OpenCL's limit on {}.",
                           &FunctionAccuracy::exceeds_limit, sentences);
  add_inaccurate_functions(measurements, "Native {} is far less accurate on {}, and -cl-fast-relaxed-math may use it.",
                           has_loose_native_form, sentences);
  return sentences;
}

}  // namespace whydiff
