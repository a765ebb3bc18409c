#include <algorithm>
#include <map>

#include "commands/doctor/profile.h"
#include "commands/doctor/thresholds.h"
#include "findings/facts/doctor.h"

namespace whydiff {
namespace {

using namespace doctor_facts;

void include(const Measurement& measurement, Processors& processors) {
  if (measurement.device) processors.devices.push_back(*measurement.device);
  processors.host |= !measurement.device;
}

void add_traits(const std::vector<Measurement>& measurements, Facts& differences) {
  const auto any = [](const Processors& processors) { return processors.host || !processors.devices.empty(); };
  // Having a fused multiply-add changes no result by itself.
  for (const FloatTrait trait : {FloatTrait::contraction, FloatTrait::fused_mad, FloatTrait::denormals,
                                 FloatTrait::excess_precision, FloatTrait::f64, FloatTrait::f16}) {
    UnequalTrait unequal{trait};
    for (const Measurement& each : measurements) {
      if (const auto value = trait_of(each.profile, trait)) include(each, *value ? unequal.with : unequal.without);
    }
    if (any(unequal.with) && any(unequal.without)) differences.emplace_back(DoctorFact{unequal});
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

void add_unequal_functions(const std::vector<Measurement>& measurements, Facts& differences) {
  std::vector<const Measurement*> measured;
  for (const Measurement& each : measurements) {
    if (!each.profile.functions.empty()) measured.push_back(&each);
  }
  if (measured.size() < 2) return;
  UnequalFunctions unequal;
  const std::vector<FunctionAccuracy>& functions = measured[0]->profile.functions;
  for (std::size_t i = 0; i < functions.size(); ++i) {
    const double share = share_that_differs(measured, i);
    if (share == 0) continue;
    unequal.functions.push_back(functions[i].name);
    unequal.shares.push_back(share);
  }
  if (!unequal.functions.empty()) differences.emplace_back(DoctorFact{unequal});
}

bool has_loose_native_form(const FunctionAccuracy& function) {
  return function.limit && function.native_ulps && !(*function.native_ulps <= kLooseNativeFactor * *function.limit);
}

/// Those for which the same functions are at fault share a fact.
void add_inaccurate_functions(const std::vector<Measurement>& measurements, bool native, Facts& differences) {
  std::map<Names, Processors> groups;
  for (const Measurement& each : measurements) {
    Names functions;
    for (const FunctionAccuracy& function : each.profile.functions) {
      if (native ? has_loose_native_form(function) : function.exceeds_limit()) functions.push_back(function.name);
    }
    if (!functions.empty()) include(each, groups[functions]);
  }
  for (const auto& [functions, where] : groups)
    differences.emplace_back(DoctorFact{InaccurateFunctions{functions, where, native}});
}

}  // namespace

Facts differences_between(const std::vector<Measurement>& measurements) {
  Facts differences;
  add_traits(measurements, differences);
  add_unequal_functions(measurements, differences);
  for (const bool native : {false, true}) add_inaccurate_functions(measurements, native, differences);
  return differences;
}

}  // namespace whydiff
