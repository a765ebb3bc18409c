#include "findings/facts/reproducer.h"
#include "render/wording/families.h"

namespace whydiff {
namespace {

using namespace reproducer_facts;

void word(const Placeholder& /*fact*/, const Finding& /*finding*/, Wording& /*wording*/) {}

}  // namespace

bool word_reproducer_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  return visit_in<ReproducerFact>(fact, [&](const auto& kind) { word(kind, finding, wording); });
}

}  // namespace whydiff
