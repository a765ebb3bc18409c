#pragma once

#include "findings/facts/cause.h"
#include "render/wording/wording.h"

namespace whydiff::cause_facts {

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
