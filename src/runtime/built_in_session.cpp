#include "runtime/built_in_session.h"

#include <algorithm>

#include "core/deadline.h"
#include "core/error.h"
#include "core/progress.h"
#include "device/simulation.h"
#include "runtime/emulation.h"
#include "runtime/facts.h"
#include "runtime/interpreter.h"
#include "runtime/runnable.h"

namespace whydiff {
namespace {

class BuiltInSession final : public Session {
 public:
  BuiltInSession(const Spec& spec, double timeout)
      : timeout_(timeout), identity_{spec.text, "whydiff", WHYDIFF_VERSION, "", "", DType::f64} {
    if (spec.runtime != RuntimeKind::emulate) return;
    identity_.arithmetic = emulated_device(spec);
    identity_.precision = dtype_of(identity_.arithmetic->storage);
  }

  const Identity& identity() const override { return identity_; }

  void add_assumptions(Facts& notes) const {
    // What the user stated is no assumption.
    if (clamped_.empty() || identity_.arithmetic->constants) return;
    const DeviceModel& device = *identity_.arithmetic;
    notes.push_back(
        RuntimeFact{runtime_facts::ClampedConstants{identity_.label, constants_type(device), clamped_, first_peak_}});
  }

  void load(const Model& model) override { load(model, {names_of(model.graph.outputs)}); }

  void load(const Model& model, const Excerpt& excerpt) override {
    if (model_ != &model) interpreter_ = std::make_unique<Interpreter>(model, timeout_);
    model_ = &model;
    nodes_ = nodes_of(model.graph, excerpt);
    wanted_ = {excerpt.outputs.begin(), excerpt.outputs.end()};
  }

  void run(const TensorMap& inputs, const TensorSink& sink) override {
    const Graph& graph = model_->graph;
    // An output may be an input or a weight.
    for (const TensorMap* given : {&inputs, &graph.initializers}) {
      for (const auto& [name, tensor] : *given) {
        if (wanted_.contains(name)) sink(name, tensor);
      }
    }
    Walk walk{lookup_in(inputs)};
    const auto on_clamped = [&](const std::string& tensor, double peak) {
      if (clamped_.empty()) first_peak_ = peak;
      if (std::ranges::count(clamped_, tensor) == 0) clamped_.push_back(tensor);
    };
    if (identity_.arithmetic) walk.hooks = simulating(*identity_.arithmetic, *model_, {.on_clamped = on_clamped});
    std::size_t done = 0;
    bool in_sink = false;
    walk.after = [&](std::size_t node, exact::Values& outputs) {
      report_progress("running on " + identity_.label, ++done, nodes_.size());
      in_sink = true;
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        const std::optional<exact::Value>& output = outputs[i];
        const std::string& name = graph.nodes[node].outputs[i];
        if (output && !output->sequence && wanted_.contains(name)) sink(name, output->tensor);
      }
      in_sink = false;
    };
    try {
      const Deadline deadline(Deadline::in(timeout_));
      interpreter_->run(nodes_, walk);
    } catch (const DeadlinePassed&) {
      throw Overdue(identity_.label, graph.nodes[nodes_[done - (in_sink ? 1 : 0)]].name, model_->path, timeout_);
    } catch (const exact::Unsupported& lack) {
      throw BeyondExact("{} cannot run node \"{}\" of {}: {} Use another runtime for this side.", identity_.label,
                        graph.nodes[nodes_[done]].name, model_->path, as_sentence(lack.what()));
    } catch (const Error& error) {
      if (in_sink) throw;
      throw BeyondExact("{} cannot run {}: {} Check the model, and the inputs' shapes and values (--input, --shape).",
                        identity_.label, model_->path, as_sentence(error.what()));
    }
  }

 private:
  double timeout_;
  Identity identity_;
  const Model* model_ = nullptr;
  std::unique_ptr<Interpreter> interpreter_;
  NodeList nodes_;
  NameSet wanted_;
  Names clamped_;
  double first_peak_ = 0;
};

}  // namespace

std::unique_ptr<Session> open_built_in_session(const Spec& spec, double timeout) {
  return std::make_unique<BuiltInSession>(spec, timeout);
}

void add_assumptions(const Session& session, Facts& notes) {
  if (const auto* built_in = dynamic_cast<const BuiltInSession*>(&session)) built_in->add_assumptions(notes);
}

}  // namespace whydiff
