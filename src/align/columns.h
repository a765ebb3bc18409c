#pragma once

#include "align/facts.h"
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

/// Nothing if every column has a partner.
std::optional<align_facts::UnpairedColumns> unpaired_columns(const formats::Reader& reference,
                                                             const formats::Reader& target);

}  // namespace whydiff
