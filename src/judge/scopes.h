#pragma once

#include "causes/replayed_side.h"
#include "trace/course.h"

// What a report says about the nodes that came from inside others.

namespace whydiff {

/// Tells the finding what its node lies inside, if anything.
void add_scope(const Truth& truth, const Side& side, Finding& finding);

void note_cut_loops(const Flattening& flat, Facts& notes);

/// Each activation's index. Those of the file's main graph have their positions there, and the others come after them.
std::map<std::string, std::int64_t> indexes_of(const Model& model);

}  // namespace whydiff
