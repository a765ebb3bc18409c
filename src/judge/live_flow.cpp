#include "judge/live_flow.h"

#include <algorithm>

#include "core/error.h"
#include "core/progress.h"
#include "core/thresholds.h"
#include "findings/facts/flow.h"
#include "ir/onnx/edited.h"
#include "ir/onnx/seeding.h"
#include "judge/scopes.h"
#include "metrics/alike.h"
#include "replay/run_comparison.h"

namespace whydiff {
namespace {

using Streams = std::vector<std::optional<std::int64_t>>;

/// Converters rename nodes, so the order decides if the two models have the same random operators.
std::optional<std::size_t> counterpart(const std::vector<RandomNode>& own, std::size_t position,
                                       const std::vector<RandomNode>& others) {
  const RandomNode& node = own[position];
  if (std::ranges::equal(own, others, {}, &RandomNode::name, &RandomNode::name)) return position;
  const auto same = std::ranges::find_if(
      others, [&](const RandomNode& other) { return other.name == node.name || other.output == node.output; });
  if (same != others.end()) return same - others.begin();
  return std::ranges::equal(own, others, {}, &RandomNode::op_type, &RandomNode::op_type) ? std::optional(position)
                                                                                         : std::nullopt;
}

/// One side's results on the untouched model, against which flattened ones are tried.
class Untouched {
 public:
  Untouched(const Side& side, const Model& model, const TensorMap& inputs, const Options& options)
      : side_(side),
        inputs_(inputs),
        options_(options),
        outputs_(side.is_vendor_runtime() ? side.outputs : run(model)) {}

  /// Empty if the flat model may stand for the untouched one. `truth` is made only if it is needed.
  Fact objection_to(const Model& flat, const std::function<Truth&()>& truth) const {
    try {
      return is_cured_by(run(flat), truth) ? Fact(FlowFact{flow_facts::RightWhenFlat{side_.which}}) : Fact();
    } catch (const Error&) {
    } catch (const WorkerFailure&) {
    }
    return FlowFact{flow_facts::FlatRefused{side_.identity.label}};
  }

 private:
  TensorMap run(const Model& model) const {
    report_progress("running on " + side_.identity.label);
    const std::unique_ptr<Session> session = open_session(side_.spec.value(), options_.timeout);
    session->load(model, {names_of(model.graph.outputs)});
    return session->infer(inputs_);
  }

  /// Whether some output is right in `flat`, and beyond rounding from that when untouched.
  bool is_cured_by(const TensorMap& flat, const std::function<Truth&()>& truth) const {
    const DeviceModel device =
        side_.identity.arithmetic.value_or(DeviceModel{number_of(side_.identity.precision.value_or(DType::f32))});
    std::optional<RunComparison> comparison;
    for (const auto& [name, untouched] : outputs_) {
      if (!flat.contains(name) || identical(untouched, flat.at(name)) || !truth().tensors.contains(name)) continue;
      const Tensor due = load(truth().tensors, name);
      if (untouched.shape() != due.shape() && flat.at(name).shape() == due.shape()) return true;
      // This spares the comparison, which takes several runs on exact.
      if (level_between(due, untouched) <= thresholds::kWrongScore * level_between(due, flat.at(name))) continue;
      if (!comparison) comparison.emplace(truth(), inputs_in(truth().tensors, truth().model.graph), device);
      const auto strays = [&](const Tensor& got) { return !comparison->first({{name, due}}, {{name, got}}).empty(); };
      if (strays(untouched) && !strays(flat.at(name))) return true;
    }
    return false;
  }

  const Side& side_;
  const TensorMap& inputs_;
  const Options& options_;
  TensorMap outputs_;
};

Model opened_for(const Model& model, const TensorMap& inputs, const std::vector<const Side*>& sides,
                 const Options& options, Facts& notes) {
  if (!has_control_flow(model)) return model;
  CourseSources sources{{{}}, options.memory, options.timeout};
  for (const auto& [name, tensor] : inputs) sources.recordings[0][name] = entry_of(name, tensor);
  Flattening flat = follow_course(model, sources);
  if (flat.depth == 0) return model;

  std::vector<Untouched> runs;
  for (const Side* side : sides) {
    if (!side->is_exact()) runs.emplace_back(*side, model, inputs, options);
  }
  const Model deepest = flat.model;
  Spill spill(options.memory);
  std::optional<Truth> known;
  const auto truth = [&]() -> Truth& {
    return known ? *known : known.emplace(deepest, inputs, Recording{}, spill, options.timeout);
  };
  // The innermost nodes are left whole first, so that a wrong Loop is named and not the If around it.
  for (auto run = runs.begin(); run != runs.end() && flat.depth > 0;) {
    const Fact objection = run->objection_to(flat.model, truth);
    if (objection.empty()) {
      ++run;
      continue;
    }
    notes.push_back(objection);
    flat = follow_course(model, sources, {flat.depth - 1});
    run = runs.begin();
  }
  note_cut_loops(flat, notes);
  return flat.model;
}

}  // namespace

void seed_draws(Model& model, std::optional<Model>& twin, std::vector<Sample>& samples, std::uint64_t seed,
                Facts& notes) {
  const std::vector<RandomNode> own = random_nodes_in(model);
  const std::vector<RandomNode> others = twin ? random_nodes_in(*twin) : own;
  Streams streams(own.size());
  Streams twin_streams(others.size());
  flow_facts::SeededDraws seeded;
  for (std::size_t i = 0; i < own.size(); ++i) {
    const std::optional<std::size_t> other = counterpart(own, i, others);
    if (!other || twin_streams[*other]) continue;
    streams[i] = twin_streams[*other] = static_cast<std::int64_t>(i);
    seeded.nodes.push_back(own[i].name);
  }
  if (seeded.nodes.empty()) return;
  model = with_seeded_draws(model, streams);
  if (twin) twin = with_seeded_draws(*twin, twin_streams);
  const TensorEntry pool = entry_of(kPoolInput, pool_of_draws(seed));
  for (Sample& sample : samples) sample.entries[kPoolInput] = pool;
  notes.emplace_back(FlowFact{std::move(seeded)});
}

void try_own_draws(const LiveSide& live, const TensorMap& inputs, const Options& options) {
  if (!live.side.is_vendor_runtime() || !is_edited(live.model())) return;
  const std::unique_ptr<Session> session = open_session(live.side.spec.value(), options.timeout);
  session->load(as_filed(live.model()));
  session->infer(inputs);
}

void open_control_flow(Model& model, std::optional<Model>& twin, const FedSide& reference, const FedSide& target,
                       const Options& options, Facts& notes) {
  std::vector<const Side*> sides{&reference.side};
  if (twin) {
    twin = opened_for(*twin, target.inputs, {&target.side}, options, notes);
  } else {
    sides.push_back(&target.side);
  }
  model = opened_for(model, reference.inputs, sides, options, notes);
}

}  // namespace whydiff
