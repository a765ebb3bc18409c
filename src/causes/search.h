#pragma once

#include <functional>

#include "core/text.h"
#include "ir/edges.h"

namespace whydiff {

/// A subset for which `holds` is true and from which no item can be dropped, given that it is true of all `items` and
/// false of none. Earlier items are preferred. Finding k of n items takes about 2k log2(n/k) tests.
Names minimal_subset(const Names& items, const std::function<bool(const Names&)>& holds);
NodeList minimal_subset(const NodeList& items, const std::function<bool(const NodeList&)>& holds);

}  // namespace whydiff
