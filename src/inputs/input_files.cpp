#include "inputs/input_files.h"

#include <algorithm>
#include <filesystem>
#include <span>

#include "align/binding.h"
#include "core/name_patterns.h"
#include "formats/facts.h"
#include "formats/image.h"
#include "formats/kind.h"
#include "formats/open.h"
#include "ir/edges.h"
#include "platform/guard.h"

namespace whydiff {
namespace fs = std::filesystem;
namespace {

template <typename Predicate>
Names members_of(const std::string& folder, Predicate wanted) {
  Names members;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (!entry.path().filename().string().starts_with('.') && wanted(entry.path()))
      members.push_back(entry.path().string());
  }
  std::ranges::for_each(members, count_as_read);
  std::ranges::sort(members, [](const auto& a, const auto& b) { return precedes_naturally(a, b); });
  return members;
}

formats::Kind kind_of(const fs::path& path) {
  return fs::is_directory(path) ? formats::Kind::other : formats::kind_by_name(path.filename().string());
}

/// The runs below a path. Images are listed only here, and are read once their input is known.
formats::Tree open_inputs(const std::string& path) {
  const auto is_image = [](const fs::path& file) { return formats::has_image_extension(file.string()); };
  const auto is_tensor = [](const fs::path& file) { return kind_of(file) <= formats::Kind::safetensors; };
  const bool is_folder = fs::is_directory(path);
  Names images = is_folder ? members_of(path, is_image) : is_image(path) ? Names{path} : Names{};
  Names unused;
  if (is_folder && !members_of(path, is_tensor).empty()) {
    for (const std::string& image : std::exchange(images, {})) unused.push_back(fs::path(image).filename().string());
  }
  formats::Tree tree = images.empty() ? open_tree(path) : formats::Tree{path, {{{}, {path}}}};
  for (const std::string& image : images)
    tree.parts[0].source.entries.push_back({fs::path(image).stem().string(), image});
  formats::gather_runs(tree);
  // Tensors directly in a folder are the inputs, whatever lies below it.
  if (tree.parts[0].path.empty()) {
    for (const formats::Part& run : std::span(tree.parts).subspan(1)) unused.push_back(run.name() + "/");
    tree.parts.resize(1);
  }
  if (!unused.empty()) tree.notes.emplace_back(FormatFact{format_facts::LeftOut{path, unused}});
  return tree;
}

/// Each tensor of the source is a sample of one input.
std::vector<Sample> samples_of(const std::string& input, const TensorSource& source) {
  std::vector<Sample> samples;
  samples.reserve(source.entries.size());
  for (const TensorEntry& entry : source.entries) samples.push_back({entry.name, {{input, entry}}});
  // As runs and subfolders are ordered: 2 before 10.
  std::ranges::stable_sort(samples, [](const auto& a, const auto& b) { return precedes_naturally(a.name, b.name); });
  return samples;
}

std::vector<Sample> read_by_name(const Model& model, const std::string& path, const TensorSource& source) {
  const Names inputs = names_of(model.graph.inputs);
  const bool is_folder = fs::is_directory(path);
  const bool is_lone_file = source.entries.size() == 1 && source.entries[0].origin == path;
  Binding binding = bind_to_graph(source, model.graph);
  const bool is_dump = std::erase_if(binding.tensors, [&](const auto& entry) {
                         return std::ranges::count(inputs, entry.first) == 0;
                       }) > 0;
  if (inputs.size() == 1 && binding.tensors.empty() && (is_lone_file || (is_folder && !is_dump)))
    return samples_of(inputs[0], source);
  if (inputs.size() == 1 && is_folder && !is_dump && !binding.unbound.empty()) return samples_of(inputs[0], source);
  if (binding.tensors.size() < inputs.size() && !binding.unbound.empty())
    throw unknown_input(model, path, binding.unbound.front());
  return {{fs::path(path).filename().string(), binding.tensors}};
}

std::vector<Sample> read_one_input(const ValueInfo& input, const std::string& path, const TensorSource& source) {
  const auto same = std::ranges::find(source.entries, input.name, &TensorEntry::name);
  if (same != source.entries.end()) return {{same->name, {{same->name, *same}}}};
  if (source.entries.size() > 1 && !fs::is_directory(path)) {
    throw Error("--input {}={}: that file holds several arrays, and none has the input's name. Give an npy file.",
                input.name, path);
  }
  return samples_of(input.name, source);
}

/// The samples of each run below the path; `input` is null unless the user named one.
std::vector<Sample> read_path(const Model& model, const ValueInfo* input, const std::string& path, Facts& notes) {
  const formats::Tree tree = open_inputs(path);
  notes.insert(notes.end(), tree.notes.begin(), tree.notes.end());
  std::vector<Sample> samples;
  for (const formats::Part& run : tree.parts) {
    for (Sample& sample : input ? read_one_input(*input, path, run.source) : read_by_name(model, path, run.source)) {
      if (tree.parts.size() > 1) sample.name = run.name();
      samples.push_back(std::move(sample));
    }
  }
  return samples;
}

}  // namespace

Error unknown_input(const Model& model, std::string_view source, const std::string& name) {
  return Error("{} gives \"{}\", which is not an input of {}. Its inputs are: {}.", source, name, model.path,
               listed(names_of(model.graph.inputs), 12));
}

std::optional<std::pair<const ValueInfo*, std::string>> split_at_input(const Model& model,
                                                                       const std::string& argument) {
  for (const ValueInfo& input : model.graph.inputs) {
    if (argument.starts_with(input.name + "=")) return std::pair(&input, argument.substr(input.name.size() + 1));
  }
  return std::nullopt;
}

std::vector<Sample> read_arrays(const Model& model, const std::vector<TensorSource>& sources) {
  std::vector<Sample> samples;
  for (const TensorSource& source : sources) {
    const bool is_lone = source.entries[0].origin == source.label;
    if (is_lone && model.graph.inputs.size() != 1) {
      throw Error("{} is one array with no name. Give an array for each input of {} by its name: {}.", source.label,
                  model.path, listed(names_of(model.graph.inputs), 12));
    }
    samples.push_back({source.label, is_lone ? Recording{{model.graph.inputs[0].name, source.entries[0]}}
                                             : read_by_name(model, source.label, source)[0].entries});
  }
  return samples;
}

std::vector<Sample> read_argument(const Model& model, const std::string& argument, Facts& notes) {
  if (const auto input = split_at_input(model, argument)) return read_path(model, input->first, input->second, notes);
  if (!fs::exists(argument) && argument.find('=') != std::string::npos) {
    throw unknown_input(model, "--input", argument.substr(0, argument.find('=')));
  }
  if (!fs::is_directory(argument)) return read_path(model, nullptr, argument, notes);
  const auto is_tensor = [](const fs::path& path) {
    return kind_of(path) <= formats::Kind::raw || formats::has_image_extension(path.string());
  };
  const Names members = members_of(argument, [](const fs::path& path) {
    return fs::is_directory(path) || kind_of(path) == formats::Kind::npz || kind_of(path) == formats::Kind::safetensors;
  });
  if (members.empty() || !members_of(argument, is_tensor).empty()) return read_path(model, nullptr, argument, notes);
  std::vector<Sample> samples;
  for (const std::string& member : members) {
    std::vector<Sample> found = read_path(model, nullptr, member, notes);
    for (Sample& sample : found) {
      const fs::path name = fs::path(member).filename();
      samples.push_back({(found.size() > 1 ? name / sample.name : name).generic_string(), std::move(sample.entries)});
    }
  }
  return samples;
}

}  // namespace whydiff
