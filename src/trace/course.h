#pragma once

#include "core/recording.h"
#include "ir/onnx/flattening.h"

// The course of a run: which branches it takes, and how often its loops go round.

namespace whydiff {

/// What a course is worked out from: a model's inputs, and any of its tensors that a side recorded.
struct CourseSources {
  std::vector<Recording> recordings;
  std::int64_t memory = 0;
  double timeout = 0;
};

/// Flattens the model for the course that exact takes. A node stays whole unless every recording leads to that course.
Flattening follow_course(const Model& model, const CourseSources& sources, const FlatteningRules& rules = {});

/// Computes a tensor on exact from the nearest ones before it that are recorded. Nothing if that fails.
std::optional<Tensor> computed_from(const Recording& recording, const Model& model, const std::string& tensor,
                                    double timeout);

}  // namespace whydiff
