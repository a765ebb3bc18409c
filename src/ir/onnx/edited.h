#pragma once

#include "ir/graph.h"

// An edited model lives in memory. It keeps its file's path, for messages and for external weights.

namespace whydiff {

/// The model as it is in its file, before any edit.
const Model& as_filed(const Model& model);
inline bool is_edited(const Model& model) { return &as_filed(model) != &model; }

/// What a runtime gets when it is to run the whole model, if that is not the file. Control flow is left intact there.
const Model* edited_whole(const Model& model);

}  // namespace whydiff
