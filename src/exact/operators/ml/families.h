#pragma once

#include "exact/registry.h"

/// The operators of the domain ai.onnx.ml.
namespace whydiff::exact {

Family ml_feature_operators();
Family ml_linear_operators();
Family ml_svm_operators();
Family ml_tree_operators();

}  // namespace whydiff::exact
