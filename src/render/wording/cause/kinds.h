#pragma once

#include "findings/facts/cause.h"
#include "render/wording/wording.h"

namespace whydiff::cause_facts {

/// `is_group`: whether to say at which node.
std::string pattern_text(const Pattern& pattern, bool is_group);
void add_pattern(const Pattern& pattern, Evidence& evidence);

void word(const WrongOperator& fact, const Finding& finding, Wording& wording);
void word(const Effect& fact, const Finding& finding, Wording& wording);
void word(const OptimiserTried& fact, const Finding& finding, Wording& wording);
void word(const Workaround& fact, const Finding& finding, Wording& wording);

void word(const OutOfRange& fact, const Finding& finding, Wording& wording);
void word(const LossFails& fact, const Finding& finding, Wording& wording);
void word(const LossMoves& fact, const Finding& finding, Wording& wording);
void word(const AlsoTooLarge& fact, const Finding& finding, Wording& wording);
void word(const OverflowingNodes& fact, const Finding& finding, Wording& wording);

void word(const Amplified& fact, const Finding& finding, Wording& wording);
void word(const Accumulated& fact, const Finding& finding, Wording& wording);

}  // namespace whydiff::cause_facts
