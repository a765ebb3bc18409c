#pragma once

#include "ir/graph.h"

// A classifier may name its classes with strings, which whydiff does not hold. They only spell out what its numbers
// say.

namespace whydiff {

class OnnxDocument;

/// Moves the outputs that hold such labels, and the nodes that only look them up or pass them on, from the document's
/// body to its `labels`. Does nothing if no other output would be left, or if anything is computed from a label.
void set_labels_aside(OnnxDocument& document);

/// The outputs of the model's file that were set aside so.
Names label_outputs(const Model& model);
/// The graph's outputs, and the tensors that the nodes which were set aside read.
Names needed_tensors(const Model& model);

}  // namespace whydiff
