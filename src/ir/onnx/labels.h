#pragma once

#include "ir/graph.h"

// A classifier may name its classes with strings, which whydiff does not hold. It takes each label as its index in the
// list of classes.

namespace onnx {
class GraphProto;
}  // namespace onnx

namespace whydiff {

class OnnxDocument;

/// Makes the document's body give such indexes, and keeps what that replaces in its `labels`. Does nothing if anything
/// is computed from a label.
void number_labels(OnnxDocument& document);

/// For a part of the body that a runtime is to run. Its classifiers get their strings back, since a kernel may decide
/// otherwise with those, and a node after each looks up the indexes.
void restore_classifiers(const OnnxDocument& document, onnx::GraphProto& graph);
/// For the whole body in a model that the user keeps. Undoes number_labels.
void restore_labels(const OnnxDocument& document, onnx::GraphProto& graph);

/// The outputs that are strings in the model's file, and indexes here.
Names label_outputs(const Model& model);

}  // namespace whydiff
