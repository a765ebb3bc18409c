#include <fmt/core.h>

#include "platform/facts.h"
#include "platform/folders.h"
#include "render/wording/families.h"

namespace whydiff {
namespace {

using namespace platform_facts;

void word(const TemporaryFolderUnusable& fact, Wording& wording) {
  wording.summary = fmt::format("The temporary folder {} cannot be used: {}. {}", fact.folder, fact.reason,
                                fact.substitute.empty() ? fmt::format("Set {} to another.", kTemporaryVariable)
                                                        : fmt::format("{} was used instead. {} chooses the folder.",
                                                                      fact.substitute, kTemporaryVariable));
}

void word(const SpillFailed& fact, Wording& wording) {
  wording.summary = "Tensors beyond --memory stayed in memory, as whydiff " + fact.error;
}

void word(const ReportNotWritten& fact, Wording& wording) { wording.summary = fact.error; }

}  // namespace

bool word_platform_fact(const Fact& fact, const Finding& /*finding*/, Wording& wording) {
  return visit_in<PlatformFact>(fact, [&](const auto& kind) { word(kind, wording); });
}

}  // namespace whydiff
