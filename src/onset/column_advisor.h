#pragma once

#include "align/pairing.h"
#include "findings/options.h"
#include "findings/report.h"

namespace whydiff {

/// For tables of variables, once they have been judged as tensors: judges each column at
/// its own scale, words the findings in rows and headings, and adds a gap for columns that only one side has.
void advise_on_columns(const Pairing& pairing, const Options& options, Report& report);

}  // namespace whydiff
