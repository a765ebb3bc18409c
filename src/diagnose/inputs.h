#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "diagnose/recording.h"
#include "graph/graph.h"

namespace whydiff {

/// The `--input`, `--shape` and `--seed` options.
struct InputRequest {
  Names inputs;
  Names shapes;
  std::uint64_t seed = 0;
};

/// One value for each of a model's inputs, read when it is needed.
struct Sample {
  std::string name;
  Recording entries;

  /// In the model's types. Throws if a file does not fit its input.
  TensorMap load(const Model& model) const;
};

/// The samples that the user gave, or else one that is made up, which `notes` then says.
std::vector<Sample> gather_samples(const Model& model, const InputRequest& request, Names& notes);

/// "1x3xheightx?" for messages.
std::string declared_shape(const ValueInfo& value);

/// Throws, blaming `source`, unless the input takes this shape.
void require_shape(const ValueInfo& input, const Shape& shape, const std::string& source);

}  // namespace whydiff
