#pragma once

#include "formats/tree.h"

namespace whydiff::formats {

/// Lists the outputs in the files of one folder of a device, in the order in which they were written, whole, and in
/// their original layouts where the files give those. With `lists_operands`, each operator's inputs are listed too.
Part open_ascend_files(const Names& paths, bool lists_operands, Facts& notes);

}  // namespace whydiff::formats
