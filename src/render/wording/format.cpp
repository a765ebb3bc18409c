#include "formats/facts.h"
#include "render/wording/families.h"

namespace whydiff {
namespace {

using namespace format_facts;

void word(const Placeholder& /*fact*/, const Finding& /*finding*/, Wording& /*wording*/) {}

}  // namespace

bool word_format_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  return visit_in<FormatFact>(fact, [&](const auto& kind) { word(kind, finding, wording); });
}

}  // namespace whydiff
