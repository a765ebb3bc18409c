#include "inputs/facts.h"
#include "render/wording/families.h"

namespace whydiff {
namespace {

using namespace input_facts;

void word(const Placeholder& /*fact*/, const Finding& /*finding*/, Wording& /*wording*/) {}

}  // namespace

bool word_input_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  return visit_in<InputFact>(fact, [&](const auto& kind) { word(kind, finding, wording); });
}

}  // namespace whydiff
