#include <fmt/core.h>

#include "formats/facts.h"
#include "render/wording/families.h"

namespace whydiff {
namespace {

using namespace format_facts;

void word(const LeftOut& fact, Wording& wording) {
  wording.summary = fmt::format("Left out of {}: {}.", fact.place, listed(fact.names));
}

void word(const LayoutUndone& fact, Wording& wording) {
  wording.summary =
      fmt::format("Converted from {}, as their headers say: {}.", name_of(fact.layout), listed(fact.tensors));
}

void word(const NamedByOperator& fact, Wording& wording) {
  wording.summary = fmt::format("The files of {} go by their operators' names, without timestamps.", fact.dump);
}

void word(const UnstatedPadding& fact, Wording& wording) {
  wording.summary =
      fmt::format("Left out, since they have padding that their names do not describe: {}. A dump as text has none.",
                  listed(fact.files, 3));
}

}  // namespace

bool word_format_fact(const Fact& fact, const Finding& /*finding*/, Wording& wording) {
  return visit_in<FormatFact>(fact, [&](const auto& kind) { word(kind, wording); });
}

}  // namespace whydiff
