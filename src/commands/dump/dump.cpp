#include <algorithm>
#include <filesystem>

#include "commands/dump/dump.h"
#include "core/deadline.h"
#include "core/error.h"
#include "core/progress.h"
#include "findings/facts/compare.h"
#include "findings/facts/judge.h"
#include "findings/placement.h"
#include "formats/dump_folder.h"
#include "formats/open.h"
#include "formats/untyped.h"
#include "ir/ggml/gguf.h"
#include "ir/read_model.h"
#include "metrics/alike.h"
#include "runtime/built_in_session.h"
#include "runtime/emulation.h"
#include "runtime/runnable.h"
#include "trace/capture.h"
#include "trace/domains.h"
#include "trace/quantized_groups.h"
#include "trace/truth.h"
#include "trace/windows.h"

namespace whydiff {
namespace {

/// Sizes are unknown before the run. A first convolution commonly makes an image this many times larger.
constexpr std::int64_t kActivationToInputRatio = 4;

Role role_in(const Edges& edges, const std::string& name) {
  if (edges.is_output(name)) return Role::output;
  return edges.producer(name) ? Role::intermediate : Role::input;
}

Listing list_model(const std::string& path) {
  const Model model = read_model(path);
  const Edges edges(model.graph);
  std::map<std::string, ValueInfo> declared;
  for (const auto* values : {&model.graph.inputs, &model.graph.outputs}) {
    for (const ValueInfo& value : *values) declared[value.name] = value;
  }
  Listing listing{"inspect", path};
  for (const std::string& name : activations_of(model.graph)) {
    const ValueInfo& info = declared[name];
    const auto producer = edges.producer(name);
    listing.tensors.push_back(
        {std::ssize(listing.tensors), name, role_in(edges, name), info.dtype ? std::string(name_of(*info.dtype)) : "",
         info.dimensions ? declared_shape(info) : "", producer ? model.graph.nodes[*producer].name : ""});
  }
  return listing;
}

Listing list_weights(const std::string& path) {
  Listing listing{"inspect", path};
  for (const ggml::Weight& weight : ggml::read_gguf(path).weights) {
    listing.tensors.push_back({std::ssize(listing.tensors), weight.name, Role::unknown, std::string(weight.type->name),
                               shape_text(weight.shape)});
  }
  return listing;
}

void describe(const TensorEntry& entry, Listing::Item& item) {
  const formats::Reader reader = entry.open();
  const formats::Untyped* bytes = formats::untyped(reader);
  if (bytes == nullptr) {
    item.dtype = name_of(reader->dtype());
    item.shape = shape_text(reader->shape());
    return;
  }
  item.dtype = "?";
  item.shape = bytes->known_shape() ? shape_text(*bytes->known_shape()) : counted(bytes->byte_size(), "byte");
}

Listing list_dump(const std::string& path) {
  formats::Tree tree = open_tree(path, true);
  formats::gather_runs(tree);
  Listing listing{"inspect", path, std::nullopt, {}, tree.notes};
  for (const formats::Part& run : tree.parts) {
    const std::string prefix = tree.parts.size() > 1 && !run.path.empty() ? run.name() + "/" : "";
    for (std::int64_t i = 0; i < std::ssize(run.source.entries); ++i) {
      const TensorEntry& entry = run.source.entries[i];
      listing.tensors.push_back({entry.index.value_or(i), prefix + entry.name, entry.role});
      describe(entry, listing.tensors.back());
    }
  }
  return listing;
}

/// A folder of npy files is soon taken for what its maker asked for, whatever a manifest says.
void require_as_asked(const Identity& side) {
  if (const auto device = unused_device(side)) {
    throw Error(
        "no dump was written: in {}, {} {}. Name only the device that is to run it; `whydiff doctor` lists them.",
        side.label, device->asked,
        device->ran_none ? "left all of the model to " + listed(device->used) : "may have run none of the model");
  }
  if (const auto precision = ignored_precision(side)) {
    throw Error(
        "no dump was written: in {0}, {1} computed in {2}, not in {3}. Use a device that has {3}, or ask for "
        "precision={2}.",
        side.label, side.device, name_of(precision->used), name_of(precision->asked));
  }
}

/// For the manifest: "ort:cuda (ONNX Runtime 1.20, 33% on CPU)".
std::string producer_label(const Identity& side, const Spec& spec) {
  std::string label =
      fmt::format("{} ({}{}{}", side.label, side.runtime, side.version.empty() ? "" : " ", side.version);
  // A runner's SPEC does not show these.
  if (spec.runtime == RuntimeKind::python) {
    if (!side.device.empty()) label += " on " + side.device;
    if (side.arithmetic && side.arithmetic->storage == Number::i8) label += ", int8";
  }
  if (side.placement && !side.placement->others.empty()) {
    const std::optional<double> share = side.placement->share;
    label += fmt::format(", {} on {}", share ? fmt::format("{}%", fallen_percent(*share)) : "partly",
                         listed(side.placement->others));
  }
  return label + ")";
}

/// A runner's converter wants the type of every output, which only a run on exact tells. ONNX Runtime and OpenVINO
/// infer them, and are spared that run. `left_out` receives the values that are no tensors.
TensorFacts facts_for(const Spec& spec, const Model& model, const TensorMap& inputs, const Options& options,
                      NameSet& left_out) {
  if (spec.runtime != RuntimeKind::python || model.format != ModelFormat::onnx) return {};
  Spill spill(options.memory);
  try {
    Truth truth(model, inputs, {}, spill, options.timeout);
    left_out.merge(truth.sequences);
    return std::move(truth.facts);
  } catch (const Overdue&) {
    return {};
  }
}

/// What the manifest keeps of the providers. Notes the nodes that left the device.
std::optional<formats::MixedRun> mixed_run(const Graph& graph, const std::optional<Placement>& untouched,
                                           const Providers& ran_on, Facts& notes) {
  if (!untouched || ran_on.empty()) return std::nullopt;
  formats::MixedRun run{untouched->asked, ran_on};
  judge_facts::DumpedElsewhere note{{run.asked}};
  for (const std::size_t position : moved_nodes(graph, untouched, ran_on)) {
    const Node& node = graph.nodes[position];
    run.moved.push_back(first_output_of(node));
    note.nodes.push_back(node.name);
    note.move.provider = provider_of(ran_on, node);
  }
  if (!run.moved.empty()) notes.emplace_back(JudgeFact{std::move(note)});
  return run;
}

}  // namespace

Listing dump(const DumpRequest& request, const Options& options) {
  const Spec spec = parse_spec(request.on);
  const Model model = read_model(request.model);
  require_runnable(model, spec);
  Listing listing{"dump", request.folder};
  const std::vector<Sample> samples = usable_samples(model, request.inputs, options.timeout, listing.notes);
  if (samples.size() > 1)
    throw Error("--input holds {} samples, and a dump is of one. Give just that one.", samples.size());
  const TensorMap inputs = samples[0].load(model);
  DumpWriter writer(request.folder);

  const std::unique_ptr<Session> session = open_session(spec, options.timeout);
  const Names activations = activations_of(model.graph);
  Spill spill(options.memory);
  Recording recording;
  NameSet in_groups;
  Captured captured;
  std::optional<Placement> placement;
  std::int64_t largest_input = 0;
  for (const auto& [name, tensor] : inputs) {
    recording[name] = entry_of(name, tensor);
    largest_input = std::max<std::int64_t>(largest_input, tensor.byte_size());
  }
  if (spec.is_built_in()) {
    session->load(model, {activations});
    session->run(inputs, [&](const std::string& name, const Tensor& tensor) {
      recording.emplace(name, spill.keep(name, tensor));
    });
    listing.producer = session->identity();
    add_assumptions(*session, listing.notes);
  } else {
    session->load(model);
    const TensorMap untouched = session->infer(inputs);
    require_as_asked(listing.producer.emplace(session->identity()));
    placement = session->identity().placement;
    NameSet left_out = in_groups = inside_quantized_groups(model);
    const TensorFacts facts = facts_for(spec, model, inputs, options, left_out);
    WindowCutter cutter(
        model.graph, [&](const std::string&) { return kActivationToInputRatio * largest_input; }, left_out,
        options.memory);
    const std::vector<NodeList>& windows = cutter.cut_all();
    Capture capture(*session, {model, facts, left_out, placement}, spill, recording);
    for (std::size_t i = 0; i < windows.size(); ++i) {
      report_progress("exposing every tensor on " + spec.text, i, windows.size());
      capture.add(windows[i]);
    }
    captured = capture.finish();
    // Exposing tensors can make a provider give nodes up. One window of several may hold none that it takes.
    if (windows.size() == 1 && captured.withheld.empty())
      require_as_asked(listing.producer.emplace(session->identity()));
    for (const auto& [name, tensor] : untouched) {
      if (!recording.emplace(name, entry_of(name, tensor)).second) {
        const std::optional<Metrics> change = measure_alike(tensor, load(recording, name));
        if (change && Requirement{0.99, 1e-3}.met_by(*change)) continue;
        listing.notes.emplace_back(CompareFact{compare_facts::ExposureChangedOutput{name}});
      }
    }
  }

  const Edges edges(model.graph);
  Names missing;
  Names grouped;
  const NameSet withheld(captured.withheld.begin(), captured.withheld.end());
  for (std::int64_t index = 0; index < std::ssize(activations); ++index) {
    const std::string& name = activations[index];
    if (!recording.contains(name)) {
      if (!withheld.contains(name)) (in_groups.contains(name) ? grouped : missing).push_back(name);
      continue;
    }
    const Tensor tensor = load(recording, name);
    writer.add(name, index, role_in(edges, name), tensor);
    listing.tensors.push_back(
        {index, name, role_in(edges, name), std::string(name_of(tensor.dtype())), shape_text(tensor.shape())});
  }
  if (!missing.empty()) listing.notes.emplace_back(CompareFact{compare_facts::NotDumped{missing}});
  if (!grouped.empty()) listing.notes.emplace_back(JudgeFact{judge_facts::GroupsKept{grouped}});
  if (!withheld.empty()) listing.notes.emplace_back(JudgeFact{judge_facts::Withheld{spec.text, captured.withheld}});
  Identity producer = *listing.producer;
  // The report that like= names may not travel with the dump.
  if (spec.runtime == RuntimeKind::emulate) producer.label = spec_for(emulated_device(spec));
  writer.commit(producer_label(producer, spec), producer.precision,
                mixed_run(model.graph, placement, captured.ran_on, listing.notes));
  return listing;
}

Listing inspect(const std::string& path) {
  const std::string extension = lower_case(std::filesystem::path(path).extension().string());
  if (ggml::is_gguf(path)) return list_weights(path);
  if (extension == ".onnx" || extension == ".xml") return list_model(path);
  return list_dump(path);
}

}  // namespace whydiff
