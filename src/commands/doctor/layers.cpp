#include "commands/doctor/layers.h"

#include "commands/doctor/loading.h"

namespace whydiff {

using namespace doctor_facts;

void LayerProbe::add(Finding finding) {
  if (finding.cause == Cause::driver_error) finding.cause = Cause::runtime_error;
  layer.health = Health::broken;
  findings.push_back(std::move(finding));
}

void LayerProbe::fail(const ProbeFailure& failure, const std::string& part) {
  if (!part.empty()) layer.parts.push_back({part, Health::broken, DoctorFact{PartFailure{failure}}});
  add(doctor_finding(failure.cause, LayerFailure{layer.kind, part, layer.library, failure}, failure.examples));
}

void LayerProbe::fail_to_load(const std::string& library, ProbeFailure failure, Cause cause) {
  std::string path = library;
  if (!failure.ended_worker()) {
    const LoadProblem problem = explain_load_failure(library, failure.message());
    path = problem.path;
    failure.cause = problem.is_absent() ? Cause::driver_missing : cause;
    failure.symptom = problem;
  }
  add(doctor_finding(failure.cause, UnloadableLayer{layer.kind, path, failure}));
}

bool LayerProbe::load(const Names& libraries, const std::function<std::string(const std::string&)>& loader) {
  for (const std::string& library : libraries) {
    const auto failure = attempt(ProbeStep::load, [&] { layer.library = loader(library); });
    if (!failure) {
      layer.health = Health::works;
      return true;
    }
    if (failure->ended_worker() || !explain_load_failure(library, failure->message()).is_absent()) {
      fail_to_load(library, *failure, Cause::runtime_error);
      break;
    }
  }
  return false;
}

}  // namespace whydiff
