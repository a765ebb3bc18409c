#include "judge/own_edits.h"

#include <algorithm>

#include "core/error.h"
#include "findings/instances.h"
#include "ir/onnx/seeding.h"
#include "ir/origin.h"

namespace whydiff {
namespace {

/// A runner's own draws, were they one coin, would follow the pool through this many once in 30,000 times.
constexpr int kRounds = 7;

bool are_identical(const TensorMap& a, const TensorMap& b) {
  return std::ranges::equal(
      a, b, [](const auto& x, const auto& y) { return x.first == y.first && identical(x.second, y.second); });
}

/// Only a runner that loads the copy can give its extra input back.
bool echoes_pool(const LiveSide& live, const TensorMap& inputs, const Options& options) {
  Names outputs = names_of(live.model().graph.outputs);
  outputs.emplace_back(kPoolInput);
  try {
    const std::unique_ptr<Session> session = open_session(live.side.spec.value(), options.timeout);
    session->load(live.model(), {outputs});
    return session->infer(inputs).contains(kPoolInput);
  } catch (const Error&) {
    return false;
  }
}

/// For a runner that gives only the original outputs: whether those change with the pool, and with nothing else.
bool follows_pool(Session& session, const TensorMap& inputs, const TensorMap& outputs) {
  TensorMap others = inputs;
  // Any seed will do but the user's.
  others[kPoolInput] = pool_of_draws(identical(inputs.at(kPoolInput), pool_of_draws(0)) ? 1 : 0);
  const TensorMap other_outputs = session.infer(others);
  if (are_identical(outputs, other_outputs)) return false;
  for (int round = 0; round < kRounds; ++round) {
    if (!are_identical(session.infer(inputs), outputs) || !are_identical(session.infer(others), other_outputs))
      return false;
  }
  return true;
}

}  // namespace

bool takes_seeded_copy(const LiveSide& live, const TensorMap& inputs, const Options& options) {
  if (!live.side.is_vendor_runtime()) return true;
  const Spec& spec = live.side.spec.value();
  try {
    if (spec.runtime == RuntimeKind::python && echoes_pool(live, inputs, options)) return true;
    const std::unique_ptr<Session> session = open_session(spec, options.timeout);
    session->load(live.model());
    const TensorMap outputs = session->infer(inputs);
    return spec.runtime != RuntimeKind::python || follows_pool(*session, inputs, outputs);
  } catch (const Error&) {
    return false;
  } catch (const WorkerFailure&) {
    return false;
  }
}

std::optional<Edit> blamed_edit(const Party& party, const Report& report) {
  const Truth& truth = party.truth;
  NameSet drawing;
  for (const Node& node : truth.model.graph.nodes) {
    if (is_from_seeding(node)) drawing.insert(shown_name(node));
  }
  for (const Finding& finding : report.findings) {
    const bool blames_kernel = finding.cause == Cause::wrong_operator || finding.cause == Cause::graph_rewrite;
    if (!blames_kernel || (finding.wrong_side != party.side.which && finding.wrong_side != WrongSide::both)) continue;
    for (const cause_facts::Instance& instance : instances_of(finding)) {
      if (std::ranges::any_of(instance.nodes, [&](const std::string& name) { return drawing.contains(name); }))
        return Edit::seeding;
      // A side that shows only its outputs was judged on those of the untouched model.
      const std::optional<std::size_t> last = truth.edges.producer(instance.tensor);
      if (!last || !party.side.spec || instance.nodes.size() != 1) continue;
      const Node& node = truth.node(*last);
      if (shown_type(node) != node.op_type && shown_name(node) == instance.nodes.front()) return Edit::flattening;
    }
  }
  return std::nullopt;
}

}  // namespace whydiff
