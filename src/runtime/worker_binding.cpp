// The part of WorkerSession that gives a model static shapes, for a device that takes no others.

#include <algorithm>
#include <mutex>
#include <numeric>
#include <tuple>

#include "device/simulation.h"
#include "ir/edges.h"
#include "ir/onnx/edited.h"
#include "runtime/worker_session.h"

namespace whydiff {
namespace {

bool is_open(const ValueInfo& input) {
  return !input.dimensions ||
         std::ranges::any_of(*input.dimensions, [](const Dimension& axis) { return axis.extent < 0; });
}

std::vector<ValueInfo> sources_of(const Model& model, const std::optional<Excerpt>& excerpt) {
  std::vector<ValueInfo> sources = model.graph.inputs;
  if (excerpt) sources.insert(sources.end(), excerpt->cuts.begin(), excerpt->cuts.end());
  return sources;
}

/// In IR, a cut may stand in for one of the model's inputs.
Excerpt with_bound_cuts(const Model& model, const std::optional<Excerpt>& excerpt, const InputShapes& shapes) {
  Excerpt bound = excerpt.value_or(Excerpt{names_of(model.graph.outputs)});
  bound.cuts = sources_of(model, excerpt);
  for (ValueInfo& source : bound.cuts) {
    if (!shapes.contains(source.name)) continue;
    source.dimensions.emplace();
    for (const std::int64_t extent : shapes.at(source.name)) source.dimensions->push_back({extent});
  }
  return bound;
}

}  // namespace

WorkerSession::Binding WorkerSession::probe_binding() const {
  // It is the device that is asked, so these would only be in the way.
  Spec plain = spec_;
  for (const char* option : {"opt", "threads", "reuse"}) plain.options.erase(option);
  std::erase_if(plain.config, [](const auto& setting) {
    return setting.first.starts_with("session.") || setting.first.starts_with("optimization.") ||
           setting.first.starts_with("ep.context");
  });
  // A search opens many sessions, which must all be treated alike.
  static std::mutex mutex;
  static std::map<decltype(std::tuple(plain.device, plain.options, plain.config, identity_.library)), Binding> known;
  const std::lock_guard lock(mutex);
  const std::tuple key(plain.device, plain.options, plain.config, identity_.library);
  if (known.contains(key)) return known.at(key);

  enum class Outcome : std::uint8_t { taken, left, refused };
  const auto try_on_device = [&](bool has_open_shapes) {
    const Model probe = shape_probe(has_open_shapes);
    try {
      WorkerSession session(plain, timeout_);
      session.binding_ = Binding::never;
      session.load(probe, {names_of(probe.graph.outputs)});
      const std::optional<Placement>& placement = session.identity_.placement;
      return placement && placement->share == 0 ? Outcome::left : Outcome::taken;
    } catch (const Refusal&) {
      return Outcome::refused;
    } catch (const WorkerFailure&) {
      return Outcome::refused;
    }
  };
  const Outcome open = try_on_device(true);
  if (open == Outcome::taken || try_on_device(false) != Outcome::taken) return known[key] = Binding::never;
  // A refusal may be due to a setting that is meant for the user's model, such as its inputs' ranges.
  return known[key] = open == Outcome::left ? Binding::always : Binding::if_refused;
}

void WorkerSession::offer(const Model& model, std::optional<Excerpt> excerpt, bool external_weights) {
  offered_ = {&model, std::move(excerpt), external_weights};
  NodeList positions(model.graph.nodes.size());
  std::iota(positions.begin(), positions.end(), 0);
  given_nodes_ = given_nodes(model.graph, offered_.excerpt ? nodes_of(model.graph, *offered_.excerpt) : positions);
  identity_.bound_inputs.clear();
  Names open;
  for (const ValueInfo& source : sources_of(model, offered_.excerpt)) {
    if (is_open(source) && std::ranges::count(inputs_, source.name) > 0) open.push_back(source.name);
  }
  if (!open.empty() && binding_ == Binding::unknown) binding_ = probe_binding();
  if (open.empty() || binding_ != Binding::always) {
    try {
      return load_offered({}, {});
    } catch (const Refusal&) {
      if (open.empty() || binding_ != Binding::if_refused) throw;
    }
  }
  identity_.bound_inputs = open;
  identity_.placement.reset();
}

InputShapes WorkerSession::bound_shapes(const TensorMap& inputs) const {
  InputShapes shapes;
  for (const std::string& name : identity_.bound_inputs) shapes[name] = inputs.at(name).shape();
  return shapes;
}

TensorMap WorkerSession::sizes_for(const TensorMap& inputs) {
  const Model& model = *offered_.model;
  // A flattened model's tensors are not those of its file.
  if (model.format != ModelFormat::onnx || (!offered_.excerpt && &as_filed(model) != &model)) return {};
  const NameSet data = data_tensors(model.graph);
  TensorMap sizes;
  const TensorSink keep = [&](const std::string& name, const Tensor& tensor) {
    if (!data.contains(name) && !is_float(tensor.dtype())) sizes[name] = tensor;
  };
  for (const std::string& name : inputs_) keep(name, inputs.at(name));
  if (!spec_.options.contains("opt") || spec_.options.at("opt") != "none") return sizes;

  Excerpt part = offered_.excerpt.value_or(Excerpt{names_of(model.graph.outputs)});
  const Edges edges(model.graph);
  part.outputs = outputs_of(model.graph, nodes_of(model.graph, part));
  std::erase_if(part.outputs, [&](const std::string& name) { return data.contains(name) || edges.is_constant(name); });
  if (part.outputs.empty()) return sizes;
  try {
    if (!offered_.size_source) {
      Spec on_cpu{"ort", RuntimeKind::onnxruntime, "", {{"lib", identity_.library}, {"opt", "none"}}};
      for (const char* key : {"via", "workers"}) {
        if (spec_.options.contains(key)) on_cpu.options[key] = spec_.options.at(key);
      }
      auto source = std::make_unique<WorkerSession>(on_cpu, timeout_);
      source->load(model, part);
      offered_.size_source = std::move(source);
    }
    // For each sample, since the size of a selection depends on values.
    offered_.size_source->run(inputs, keep);
  } catch (const std::runtime_error&) {
    // The device may still run what the CPU cannot, and is not to be blamed for that.
    offered_.size_source.reset();
  }
  return sizes;
}

bool WorkerSession::bind(const TensorMap& inputs) {
  const InputShapes shapes = bound_shapes(inputs);
  if (shapes.empty()) return false;
  const TensorMap sizes = sizes_for(inputs);
  const auto is_same = [](const auto& a, const auto& b) { return a.first == b.first && identical(a.second, b.second); };
  if (shapes == offered_.loaded_shapes && std::ranges::equal(sizes, offered_.loaded_sizes, is_same)) return false;
  offered_.loaded_shapes.clear();
  const Model& model = *offered_.model;
  worker_->model_file().clear();
  if (model.format == ModelFormat::openvino_ir) {
    model.document->write(model.graph, with_bound_cuts(model, offered_.excerpt, shapes), worker_->model_file());
  } else if (offered_.excerpt) {
    model.document->write(model.graph, *offered_.excerpt, worker_->model_file());
  }
  load_offered(shapes, sizes);
  offered_.loaded_shapes = shapes;
  offered_.loaded_sizes = sizes;
  return true;
}

void WorkerSession::load_offered(const InputShapes& shapes, const TensorMap& sizes) {
  const Model& model = *offered_.model;
  const Graph& graph = offered_.excerpt ? model.graph : as_filed(model).graph;
  const bool needs_names = names_nodes_ && std::ranges::any_of(graph.nodes, is_unnamed);
  bool external_weights = offered_.has_external_weights;
  if (model.format == ModelFormat::onnx && (needs_names || !shapes.empty())) {
    const std::string bytes = offered_.excerpt ? worker_->model_file().read_all() : File::open(model.path).read_all();
    worker_->model_file().clear();
    external_weights = write_adapted(bytes, shapes, sizes, worker_->model_file());
  }
  load_file(model, model.path, external_weights);
}

}  // namespace whydiff
