#include "findings/facts/reproducer.h"

#include <fmt/core.h>

#include "platform/folders.h"
#include "render/wording/families.h"

namespace whydiff {
namespace {

using namespace reproducer_facts;

std::string reason_of(const NotWritten& fact) {
  switch (fact.obstacle) {
    case Hindrance::no_model: return "that needs --model";
    case Hindrance::no_fault: return "no fault was found";
    case Hindrance::different_inputs: return "the sides were given different inputs";
    case Hindrance::fault_in_conversion: return "the fault is in the conversion, not in a runtime";
    case Hindrance::in_no_one_call:
      return "no single node shows the fault when it is run by itself. To see it again, repeat this command";
    case Hindrance::shows_in_no_part: break;
  }
  return "the fault did not show in any part of the model by itself";
}

std::string reason_of(const Failed& fact) {
  if (fact.unwritable.empty()) return fact.message;
  return fmt::format("cannot write {}, or its trials in {}: {}", fact.unwritable, kTemporaryVariable, fact.message);
}

}  // namespace

bool word_reproducer_fact(const Fact& fact, const Finding& /*finding*/, Wording& wording) {
  return visit_in<ReproducerFact>(
      fact, [&](const auto& kind) { wording.summary = "No reproducer was written: " + as_sentence(reason_of(kind)); });
}

}  // namespace whydiff
