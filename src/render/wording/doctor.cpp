#include "render/wording/doctor/loader_words.h"
#include "render/wording/doctor/words.h"
#include "render/wording/families.h"

namespace whydiff {

bool word_doctor_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  const auto word = [&](const auto& kind) { doctor_facts::word(kind, finding, wording); };
  return visit_in<DoctorFact>(fact, word) || visit_in<LoaderFact>(fact, word);
}

}  // namespace whydiff
