#include "findings/facts/doctor.h"
#include "render/wording/families.h"

namespace whydiff {
namespace {

using namespace doctor_facts;

void word(const Placeholder& /*fact*/, const Finding& /*finding*/, Wording& /*wording*/) {}

}  // namespace

bool word_doctor_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  return visit_in<DoctorFact>(fact, [&](const auto& kind) { word(kind, finding, wording); });
}

}  // namespace whydiff
