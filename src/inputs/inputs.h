#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/fact.h"
#include "core/recording.h"
#include "ir/graph.h"

namespace whydiff {

/// How a pixel from 0 to 255 becomes a value: (pixel - mean) * scale. Each list has one item, or one for each channel.
struct Preprocessing {
  Names mean;
  Names scale;
  std::string channel_order = "rgb";
  /// An image that stands for what a device was fed must be used as it is.
  bool may_resize = true;
};

/// `--input`, and the options that say how to read or make up inputs.
struct InputRequest {
  Names inputs;
  Names shapes;
  std::uint64_t seed = 0;
  /// The layout and type of files that do not show theirs, by name.
  std::string layout;
  std::string dtype;
  Preprocessing images;
  /// Samples that a caller has in memory.
  std::vector<TensorSource> arrays;

  bool gives_any() const { return !inputs.empty() || !arrays.empty(); }
};

struct ValueRange {
  double low;
  double high;
};

/// One value for each of a model's inputs, read when it is needed.
struct Sample {
  std::string name;
  Recording entries;
  /// For made-up inputs: those that were moved into an operator's domain, and the first tensor that they still spoil.
  std::map<std::string, ValueRange> ranges;
  std::optional<std::string> outside_domain;

  /// In the model's types. Throws if a file does not fit its input.
  TensorMap load(const Model& model) const;
};

/// The samples that the user gave, or else one that is made up, which `notes` then says.
std::vector<Sample> gather_samples(const Model& model, const InputRequest& request, Facts& notes);

/// "1x3xheightx?" for messages.
std::string declared_shape(const ValueInfo& value);

/// Throws, blaming `source`, unless the input takes this shape.
void require_shape(const ValueInfo& input, const Shape& shape, const std::string& source);

}  // namespace whydiff
