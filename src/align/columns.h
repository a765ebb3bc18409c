#pragma once

#include "align/pairing.h"
#include "formats/columns.h"

namespace whydiff {

/// Whether opening the entry may give a table. `is_alone` says that it is its side's only one, so that its file's
/// name need not say so.
bool may_be_table(const TensorEntry& entry, bool is_alone);

/// Where both sides of a pair are tables with headings, leaves each with the columns that both have, in the
/// reference's order.
void pair_columns(Pairing& pairing);

/// The headings of a pair, from whichever side has them. Empty if neither does.
Names headings_of(const formats::Reader& reference, const formats::Reader& target);

/// A sentence about the columns that only one side has, or "".
std::string unpaired_columns_text(const formats::Reader& reference, const formats::Reader& target);

constexpr const char* kUnpairedColumnsAdvice =
    "Give each column the same heading on both sides, and remove those that should not be compared. If one file has "
    "no heading line, columns pair by position.";

}  // namespace whydiff
