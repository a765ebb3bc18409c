#pragma once

#include <variant>
#include "render/wording/wording.h"

namespace whydiff {

// Each is false for a fact of another family.
bool word_platform_fact(const Fact& fact, const Finding& finding, Wording& wording);
bool word_format_fact(const Fact& fact, const Finding& finding, Wording& wording);
bool word_align_fact(const Fact& fact, const Finding& finding, Wording& wording);
bool word_input_fact(const Fact& fact, const Finding& finding, Wording& wording);
bool word_runtime_fact(const Fact& fact, const Finding& finding, Wording& wording);
bool word_replay_fact(const Fact& fact, const Finding& finding, Wording& wording);
bool word_cause_fact(const Fact& fact, const Finding& finding, Wording& wording);
bool word_flow_fact(const Fact& fact, const Finding& finding, Wording& wording);
bool word_open_fact(const Fact& fact, const Finding& finding, Wording& wording);
bool word_mechanism_fact(const Fact& fact, const Finding& finding, Wording& wording);
bool word_search_fact(const Fact& fact, const Finding& finding, Wording& wording);
bool word_twin_fact(const Fact& fact, const Finding& finding, Wording& wording);
bool word_onset_fact(const Fact& fact, const Finding& finding, Wording& wording);
bool word_judge_fact(const Fact& fact, const Finding& finding, Wording& wording);
bool word_compare_fact(const Fact& fact, const Finding& finding, Wording& wording);
bool word_reproducer_fact(const Fact& fact, const Finding& finding, Wording& wording);
bool word_fix_fact(const Fact& fact, const Finding& finding, Wording& wording);
bool word_soak_fact(const Fact& fact, const Finding& finding, Wording& wording);
bool word_doctor_fact(const Fact& fact, const Finding& finding, Wording& wording);
bool word_kernel_fact(const Fact& fact, const Finding& finding, Wording& wording);
bool word_pytorch_fact(const Fact& fact, const Finding& finding, Wording& wording);
bool word_generation_fact(const Fact& fact, const Finding& finding, Wording& wording);

template <typename Family, typename Visitor>
bool visit_in(const Fact& fact, const Visitor& visitor) {
  const Family* member = fact.in<Family>();
  if (member != nullptr) std::visit(visitor, *member);
  return member != nullptr;
}

}  // namespace whydiff
