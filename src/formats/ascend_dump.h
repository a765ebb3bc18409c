#pragma once

#include <string>
#include <vector>

#include "core/fact.h"
#include "core/source.h"
#include "core/text.h"

namespace whydiff::formats {

/// `<type>.<op>.<task>[.<stream>].<timestamp>`, as an Ascend device names its files.
bool is_ascend_device_name(std::string_view file);

/// Lists the outputs in a device's files, in the order in which they were written, and in their original layouts
/// where the files give those. With `operands`, each operator's inputs are listed too.
TensorSource open_ascend_files(const Names& paths, bool operands, Facts& notes);

/// If the entries are named as Ascend's tools name npy or raw files, calls them after their operators instead, and
/// orders them.
void adopt_ascend_names(TensorSource& source, bool operands, Facts& notes);

}  // namespace whydiff::formats
