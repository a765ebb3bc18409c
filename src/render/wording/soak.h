#pragma once

#include "findings/facts/soak.h"
#include "render/wording/wording.h"

namespace whydiff::soak_facts {

/// "6th".
std::string ordinal(std::int64_t number);

// The wording of wrong outputs, which has a file of its own.
void word(const WrongOutputs& fact, const Finding& finding, Wording& wording);
void word(const WrongShape& fact, const Finding& finding, Wording& wording);
void word(const WrongValues& fact, const Finding& finding, Wording& wording);
void word(const AlsoDamaged& fact, const Finding& finding, Wording& wording);
void word(const FollowsInput& fact, const Finding& finding, Wording& wording);
void word(const WithOneRequest& fact, const Finding& finding, Wording& wording);

}  // namespace whydiff::soak_facts
