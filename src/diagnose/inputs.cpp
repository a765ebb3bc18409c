#include "diagnose/inputs.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <filesystem>

#include "align/binding.h"
#include "core/error.h"
#include "diagnose/made_up.h"
#include "formats/open.h"
#include "graph/edges.h"
#include "metrics/metrics.h"

namespace whydiff {
namespace fs = std::filesystem;
namespace {

Error unknown_input(const Model& model, std::string_view source, const std::string& name) {
  return Error("{} gives \"{}\", which is not an input of {}. Its inputs are: {}.", source, name, model.path,
               listed(names_of(model.graph.inputs), 12));
}

/// Splits NAME=VALUE. Either part may hold `=`, so the model's names decide where.
std::optional<std::pair<const ValueInfo*, std::string>> named(const Model& model, const std::string& argument) {
  for (const ValueInfo& input : model.graph.inputs) {
    if (argument.starts_with(input.name + "=")) return std::pair(&input, argument.substr(input.name.size() + 1));
  }
  return std::nullopt;
}

std::vector<fs::path> members_of(const fs::path& folder, bool (*wanted)(const fs::path&)) {
  std::vector<fs::path> members;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (!entry.path().filename().string().starts_with('.') && wanted(entry.path())) members.push_back(entry.path());
  }
  std::ranges::sort(members, [](const fs::path& a, const fs::path& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return members;
}

/// Each tensor of the source is a sample of one input.
std::vector<Sample> samples_of(const std::string& input, const TensorSource& source) {
  std::vector<Sample> samples;
  for (const TensorEntry& entry : source.entries) samples.push_back({entry.name, {{input, entry}}});
  return samples;
}

std::vector<Sample> read_by_name(const Model& model, const std::string& path) {
  const TensorSource source = open_tensors(path);
  const Names inputs = names_of(model.graph.inputs);
  const bool is_folder = fs::is_directory(path);
  const bool is_npy = !is_folder && !lower_case(path).ends_with(".npz") && source.entries.size() == 1;
  Binding binding = bind_to_graph(source, model.graph);
  const bool is_dump = std::erase_if(binding.tensors, [&](const auto& entry) {
                         return std::ranges::count(inputs, entry.first) == 0;
                       }) > 0;
  if (inputs.size() == 1 && binding.tensors.empty() && (is_npy || (is_folder && !is_dump)))
    return samples_of(inputs[0], source);
  if (inputs.size() == 1 && is_folder && !is_dump && !binding.unbound.empty()) return samples_of(inputs[0], source);
  if (binding.tensors.size() < inputs.size() && !binding.unbound.empty())
    throw unknown_input(model, path, binding.unbound.front());
  return {{fs::path(path).filename(), binding.tensors}};
}

std::vector<Sample> read_argument(const Model& model, const std::string& argument) {
  if (const auto input = named(model, argument)) {
    const TensorSource source = open_tensors(input->second);
    const auto same = std::ranges::find(source.entries, input->first->name, &TensorEntry::name);
    if (same != source.entries.end()) return {{same->name, {{same->name, *same}}}};
    if (source.entries.size() > 1 && !fs::is_directory(input->second)) {
      throw Error("--input {}: that file holds several arrays, and none has the input's name. Give an npy file.",
                  argument);
    }
    return samples_of(input->first->name, source);
  }
  if (!fs::exists(argument) && argument.find('=') != std::string::npos) {
    throw unknown_input(model, "--input", argument.substr(0, argument.find('=')));
  }
  if (!fs::is_directory(argument)) return read_by_name(model, argument);
  const auto is_npy = [](const fs::path& path) { return lower_case(path.extension().string()) == ".npy"; };
  const auto is_sample = [](const fs::path& path) {
    return fs::is_directory(path) || lower_case(path.extension().string()) == ".npz";
  };
  const std::vector<fs::path> members = members_of(argument, is_sample);
  if (members.empty() || !members_of(argument, is_npy).empty()) return read_by_name(model, argument);
  std::vector<Sample> samples;
  for (const fs::path& member : members) {
    for (Sample& sample : read_by_name(model, member))
      samples.push_back({member.filename(), std::move(sample.entries)});
  }
  return samples;
}

std::map<std::string, Shape> parse_shapes(const Model& model, const Names& arguments) {
  std::map<std::string, Shape> shapes;
  for (const std::string& argument : arguments) {
    const auto input = named(model, argument);
    if (!input) throw unknown_input(model, "--shape", argument.substr(0, argument.find('=')));
    Shape& shape = shapes[input->first->name];
    for (const std::string& text : split(input->second, 'x')) {
      const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), shape.emplace_back());
      if (error != std::errc() || end != text.data() + text.size() || shape.back() < 0) {
        throw Error("--shape {} is not a shape. Write it as {}=1x3x224x224.", argument, input->first->name);
      }
    }
    require_shape(*input->first, shape, "--shape");
  }
  return shapes;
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
  const auto fits = [](const Dimension& axis, std::int64_t extent) { return axis.extent < 0 || axis.extent == extent; };
  if (!input.dimensions || std::ranges::equal(*input.dimensions, shape, fits)) return;
  throw Error("{} has the shape {}, but the input \"{}\" takes {}. Give it that shape.", source, shape_text(shape),
              input.name, declared_shape(input));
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

std::vector<Sample> gather_samples(const Model& model, const InputRequest& request, Names& notes) {
  const std::map<std::string, Shape> shapes = parse_shapes(model, request.shapes);
  if (request.inputs.empty()) return {make_up_sample(model, shapes, request.seed, notes)};

  // Arguments add to one another. One that holds a single sample goes with each sample of the others.
  std::vector<Sample> samples(1);
  for (const std::string& argument : request.inputs) {
    const std::vector<Sample> given = read_argument(model, argument);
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
  for (const Sample& sample : samples) {
    for (const ValueInfo& input : model.graph.inputs) {
      if (!sample.entries.contains(input.name)) {
        throw Error("{} lacks the input \"{}\" of {}. Add it, or give --input {}=FILE.", sample.name, input.name,
                    model.path, input.name);
      }
      const TensorEntry& entry = sample.entries.at(input.name);
      if (shapes.contains(input.name) && entry.open()->shape() != shapes.at(input.name)) {
        throw Error("--shape for \"{}\" contradicts {}. Leave --shape out.", input.name, entry.origin);
      }
    }
  }
  return samples;
}

}  // namespace whydiff
