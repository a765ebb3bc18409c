#pragma once

#include "causes/examination.h"

namespace whydiff {

/// On a vendor's runtime, turns the findings that its optimiser causes into `graph-rewrite`, and adds those that
/// exposing the tensors hid.
void find_rewrites(Examination& examination, std::vector<Finding>& findings);

}  // namespace whydiff
