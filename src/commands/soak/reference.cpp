#include <algorithm>

#include "commands/soak/baseline.h"
#include "core/error.h"
#include "core/progress.h"
#include "exact/traits.h"
#include "ir/edges.h"
#include "ir/operators.h"

namespace whydiff {
namespace {

/// An output and its limits are held here, in the tensor file and in the worker.
constexpr std::int64_t kCopiesOfOutput = 3;
constexpr std::size_t kFewestCases = 4;

void choose_outputs(Workload& workload, Session& reference, const TensorMap& first) {
  const Graph& graph = workload.model.graph;
  NodeList random;
  for (std::size_t position = 0; position < graph.nodes.size(); ++position) {
    if (draws_random_numbers(graph.nodes[position])) random.push_back(position);
  }
  NameSet unsteady = Edges(graph).tensors_after(random);
  if (std::ranges::any_of(graph.nodes, traits::may_draw_random_numbers)) {
    for (const auto& [name, again] : reference.infer(workload.cases[0].inputs)) {
      if (!identical(again, first.at(name))) unsteady.insert(name);
    }
  }
  for (const std::string& name : names_of(graph.outputs)) {
    (first.contains(name) && !unsteady.contains(name) ? workload.outputs : workload.unchecked).push_back(name);
  }
}

}  // namespace

void take_reference(Workload& workload, Session& reference, const SoakRequest& request, const Options& options) {
  reference.load(workload.model);
  std::vector<Case> kept;
  std::int64_t bytes = 0;
  for (Case& its : workload.cases) {
    report_progress("running the reference", std::ssize(kept), std::ssize(workload.cases));
    TensorMap outputs;
    try {
      outputs = reference.infer(its.inputs);
    } catch (const Error& error) {
      if (!kept.empty() && !workload.all_given) continue;
      if (!workload.rebatched) throw;
      throw Error("{} does not take --batch {}: export it with a dynamic batch, or with that one. {}", workload.path,
                  request.batch, error.what());
    }
    if (kept.empty()) choose_outputs(workload, reference, outputs);
    for (const std::string& name : workload.outputs) {
      if (!outputs.contains(name))
        throw Error("the output \"{}\" of {} is not a tensor for every input.", name, workload.path);
      const Tensor& truth = its.expected.emplace_back(outputs.at(name));
      bytes += truth.byte_size() + truth.size() * sizeof(ledger::Limit);
    }
    kept.push_back(std::move(its));
    if (kept.size() >= kFewestCases && bytes * kCopiesOfOutput > options.memory) break;
  }
  workload.cases = std::move(kept);
}

}  // namespace whydiff
