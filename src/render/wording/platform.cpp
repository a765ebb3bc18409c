#include "platform/facts.h"
#include "render/wording/families.h"

namespace whydiff {
namespace {

using namespace platform_facts;

void word(const Placeholder& /*fact*/, const Finding& /*finding*/, Wording& /*wording*/) {}

}  // namespace

bool word_platform_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  return visit_in<PlatformFact>(fact, [&](const auto& kind) { word(kind, finding, wording); });
}

}  // namespace whydiff
