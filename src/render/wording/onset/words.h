#pragma once

#include "findings/facts/onset.h"
#include "render/wording/wording.h"

namespace whydiff::onset_facts {

std::string row_error_text(const RowError& error);

// values.cpp: what happened to one tensor.
void word(const Overflowed& fact, const Finding& finding, Wording& wording);
void word(const Underflowed& fact, const Finding& finding, Wording& wording);
void word(const NonFinite& fact, const Finding& finding, Wording& wording);
void word(const Diverged& fact, const Finding& finding, Wording& wording);
void word(const Figures& fact, const Finding& finding, Wording& wording);
void word(const FailingParts& fact, const Finding& finding, Wording& wording);
void word(const InputChanged& fact, const Finding& finding, Wording& wording);
void word(const InputsDiffer& fact, const Finding& finding, Wording& wording);

// columns.cpp: tables of variables.
void word(const ColumnsDiffer& fact, const Finding& finding, Wording& wording);
void word(const NoiseColumns& fact, const Finding& finding, Wording& wording);
void word(const NoChaos& fact, const Finding& finding, Wording& wording);
void word(const MayBeChaos& fact, const Finding& finding, Wording& wording);

}  // namespace whydiff::onset_facts
