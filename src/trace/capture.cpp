#include "trace/capture.h"

#include <algorithm>

#include "core/error.h"
#include "core/progress.h"
#include "ir/onnx/writer.h"
#include "trace/truth.h"

namespace whydiff {
namespace {

/// A window is in memory several times over: in the runtime, on its way here, and here.
constexpr std::int64_t kCopiesOfWindow = 4;
/// Finding one tensor that a runtime cannot expose takes about ten refusals.
constexpr int kMostRefusals = 64;

}  // namespace

bool has_dynamic_inputs(const Model& model) {
  return std::ranges::any_of(model.graph.inputs, [](const ValueInfo& input) {
    return !input.dimensions ||
           std::ranges::any_of(*input.dimensions, [](const Dimension& axis) { return axis.extent < 0; });
  });
}

std::vector<NodeList> windows_of(const Model& model, const std::function<std::int64_t(const std::string&)>& bytes_of,
                                 std::int64_t memory) {
  const Graph& graph = model.graph;
  std::vector<NodeList> windows(1);
  std::int64_t used = 0;
  for (std::size_t position = 0; position < graph.nodes.size(); ++position) {
    std::int64_t bytes = 0;
    for (const std::string& name : graph.nodes[position].outputs) bytes += bytes_of(name);
    for (const std::string& name : graph.nodes[position].inputs) {
      if (graph.initializers.contains(name)) bytes += graph.initializers.at(name).byte_size();
    }
    if (used > 0 && used + bytes > memory / kCopiesOfWindow) {
      windows.emplace_back();
      used = 0;
    }
    windows.back().push_back(position);
    used += bytes;
  }
  return windows;
}

TensorMap load_part(Session& session, const Model& model, const Names& wanted, const Recording& known,
                    const NameTest& is_cut) {
  const Edges edges(model.graph);
  Excerpt excerpt{wanted};
  TensorMap feed;
  for (const ValueInfo& input : model.graph.inputs) feed[input.name] = load(known, input.name);
  // Weights stay constants, which a runtime treats differently from inputs.
  const auto cuts_at = [&](const std::string& name) {
    return known.contains(name) && !edges.is_constant(name) && is_cut(name);
  };
  const bool dynamic = has_dynamic_inputs(model);
  for (const std::size_t position : edges.nodes_behind(wanted, cuts_at)) {
    for (const std::string& name : model.graph.nodes[position].reads()) {
      if (feed.contains(name) || !cuts_at(name)) continue;
      ValueInfo cut = declaration_of(name, feed[name] = load(known, name));
      // Dynamic shapes get other kernels. Shape vectors and the like need their extents to be understood.
      if (dynamic && cut.dimensions && cut.dimensions->size() > 1) cut.dimensions->front().extent = -1;
      excerpt.cuts.push_back(std::move(cut));
    }
  }
  session.load(model, excerpt);
  return feed;
}

void run_part(Session& session, const Model& model, const Names& wanted, const Recording& known, const NameTest& is_cut,
              const TensorSink& sink) {
  const TensorMap feed = load_part(session, model, wanted, known, is_cut);
  const NameSet asked(wanted.begin(), wanted.end());
  session.run(feed, [&](const std::string& name, const Tensor& tensor) {
    if (asked.contains(name)) sink(name, tensor);
  });
}

Names capture(Session& session, const Model& model, const std::vector<NodeList>& windows, const NameSet& left_out,
              Spill& spill, Recording& recording) {
  const Names activations = activations_of(model.graph);
  const NameSet exposable(activations.begin(), activations.end());
  Names refused;
  int refusals = 0;
  const std::function<void(const Names&)> expose = [&](const Names& wanted) {
    if (wanted.empty()) return;
    Recording fresh;
    try {
      run_part(
          session, model, wanted, recording, [](const std::string&) { return true; },
          [&](const std::string& name, const Tensor& tensor) { fresh[name] = spill.keep(name, tensor); });
      recording.merge(fresh);
    } catch (const Error&) {
      // An error after the first tensor is ours, such as a full disk.
      if (!fresh.empty()) throw;
      if (wanted.size() == 1 || ++refusals > kMostRefusals) {
        refused.insert(refused.end(), wanted.begin(), wanted.end());
        return;
      }
      const auto middle = wanted.begin() + static_cast<std::ptrdiff_t>(wanted.size() / 2);
      expose({wanted.begin(), middle});
      expose({middle, wanted.end()});
    }
  };
  for (std::size_t window = 0; window < windows.size(); ++window) {
    report_progress("exposing every tensor on " + session.identity().label, window, windows.size());
    Names wanted = outputs_of(model.graph, windows[window]);
    std::erase_if(wanted,
                  [&](const std::string& name) { return !exposable.contains(name) || left_out.contains(name); });
    expose(wanted);
  }
  return refused;
}

}  // namespace whydiff
