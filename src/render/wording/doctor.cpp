#include "render/wording/doctor/words.h"
#include "render/wording/families.h"

namespace whydiff {

bool word_doctor_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  return visit_in<DoctorFact>(fact, [&](const auto& kind) { doctor_facts::word(kind, finding, wording); });
}

}  // namespace whydiff
