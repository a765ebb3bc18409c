#include "inputs/inputs.h"

#include <algorithm>

#include "align/declared.h"
#include "align/map_file.h"
#include "core/error.h"
#include "formats/untyped.h"
#include "inputs/image_input.h"
#include "inputs/input_files.h"
#include "inputs/made_up.h"
#include "inputs/shapes.h"
#include "metrics/metrics.h"

namespace whydiff {
namespace {

/// Makes the entry give the input's shape and layout. Only the first sample is opened now, for the notes.
void adapt(TensorEntry& entry, const ValueInfo& input, const InputRequest& request, const std::optional<Shape>& shape,
           Facts* notes) {
  const InputHints hints{shape, layout_named(request.layout), formats::dtype_spelled(request.dtype)};
  const auto open = [stored = entry, input, hints, images = request.images](Facts& said) {
    return stored.open ? fit_to_input(stored, input, hints, said)
                       : reader_of(image_as_input(stored.origin, input, hints.shape, images, said));
  };
  if (notes != nullptr) open(*notes);
  entry.open = [open] {
    Facts repeated;
    return open(repeated);
  };
}

Tensor in_type_of(const ValueInfo& input, const Tensor& tensor, const std::string& source) {
  if (!input.dtype || tensor.dtype() == *input.dtype) return tensor;
  Tensor result = converted(tensor, *input.dtype);
  const Metrics change = measure(tensor, result);
  if (is_float(*input.dtype) ? change.non_finite_mismatches > 0 : change.unequal_count > 0) {
    throw Error("{} holds {} values such as {:g}, which do not fit the {} input \"{}\". Save them in that type.",
                source, name_of(tensor.dtype()), change.worst.front().expected, name_of(*input.dtype), input.name);
  }
  return result;
}

}  // namespace

std::string declared_shape(const ValueInfo& value) {
  if (!value.dimensions) return "?";
  Names parts;
  for (const Dimension& axis : *value.dimensions) {
    parts.push_back(axis.extent >= 0      ? std::to_string(axis.extent)
                    : axis.symbol.empty() ? "?"
                                          : "<" + axis.symbol + ">");
  }
  return parts.empty() ? "scalar" : joined(parts, "x");
}

void require_shape(const ValueInfo& input, const Shape& shape, const std::string& source) {
  if (takes_shape(input, shape)) return;
  throw Error("{} has the shape {}, but the input \"{}\" takes {}. {}", source, shape_text(shape), input.name,
              declared_shape(input),
              shape.size() == 1
                  ? "Give it that shape; a flat file gets its type from --input-dtype, and dynamic axes from --shape."
                  : "Give it that shape.");
}

TensorMap Sample::load(const Model& model) const {
  TensorMap tensors;
  for (const ValueInfo& input : model.graph.inputs) {
    const TensorEntry& entry = entries.at(input.name);
    const Tensor tensor = entry.open()->load();
    require_shape(input, tensor.shape(), entry.origin);
    tensors[input.name] = in_type_of(input, tensor, entry.origin);
  }
  return tensors;
}

std::vector<Sample> gather_samples(const Model& model, const InputRequest& request, Facts& notes) {
  const std::map<std::string, Shape> shapes = parse_shapes(model, request.shapes);
  if (!request.gives_any()) refuse_unused(request.images);
  if (!request.gives_any()) return {make_up_sample(model, shapes, request.seed, Purpose::ordinary, notes)};

  // Arguments add to one another. One that holds a single sample goes with each sample of the others.
  std::vector<Sample> samples = request.arrays.empty() ? std::vector<Sample>(1) : read_arrays(model, request.arrays);
  for (const std::string& argument : request.inputs) {
    const std::vector<Sample> given = read_argument(model, argument, notes);
    if (samples.size() == 1) samples.resize(given.size(), Sample(samples[0]));
    if (given.size() != 1 && given.size() != samples.size()) {
      throw Error("--input {} holds {} samples, and an earlier one {}. Give as many of each.", argument, given.size(),
                  samples.size());
    }
    for (std::size_t i = 0; i < samples.size(); ++i) {
      const Sample& part = given[given.size() == 1 ? 0 : i];
      if (given.size() > 1 || samples[i].name.empty()) samples[i].name = part.name;
      for (const auto& [name, entry] : part.entries) {
        if (!samples[i].entries.emplace(name, entry).second) {
          throw Error("--input gives \"{}\" twice. For several samples, put them in a folder and give that.", name);
        }
      }
    }
  }
  bool has_images = false;
  for (Sample& sample : samples) {
    for (const ValueInfo& input : model.graph.inputs) {
      if (!sample.entries.contains(input.name)) {
        throw Error("{} lacks the input \"{}\" of {}. Add it, or give --input {}=FILE.", sample.name, input.name,
                    model.path, input.name);
      }
      TensorEntry& entry = sample.entries.at(input.name);
      has_images = has_images || !entry.open;
      const auto shape = shapes.contains(input.name) ? std::optional(shapes.at(input.name)) : std::nullopt;
      adapt(entry, input, request, shape, &sample == samples.data() ? &notes : nullptr);
      if (shape && entry.open()->shape() != shape) {
        throw Error("--shape for \"{}\" contradicts {}. Leave --shape out.", input.name, entry.origin);
      }
    }
  }
  if (!has_images) refuse_unused(request.images);
  return samples;
}

}  // namespace whydiff
