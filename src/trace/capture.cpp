#include "trace/capture.h"

#include <algorithm>
#include <iterator>

#include "core/error.h"
#include "core/progress.h"
#include "exact/traits.h"
#include "ir/onnx/writer.h"

namespace whydiff {
namespace {

/// Finding one tensor that a runtime cannot expose takes about ten refusals.
constexpr int kMostRefusals = 64;
/// A runtime that refuses this many lone tensors from all over the model, and has given none, refuses every edit.
constexpr std::size_t kLoneProbes = 4;

/// Weights stay constants, which a runtime treats differently from inputs.
NameTest cuts_among(const Edges& edges, const Recording& known, const NameTest& is_cut) {
  return [&](const std::string& name) { return known.contains(name) && !edges.is_constant(name) && is_cut(name); };
}

Names without(Names names, const NameSet& removed) {
  std::erase_if(names, [&](const std::string& name) { return removed.contains(name); });
  return names;
}

}  // namespace

class Capture::Exposer {
 public:
  Exposer(Session& session, const CapturePlan& plan, Spill& spill, Recording& recording)
      : session_(session), plan_(plan), graph_(plan.model.graph), edges_(graph_), spill_(spill), recording_(recording) {
    for (const std::string& name : activations_of(graph_)) exposable_.insert(name);
  }

  void add(const NodeList& window) {
    Names wanted = without(outputs_of(graph_, window), plan_.left_out);
    std::erase_if(wanted, [&](const std::string& name) { return !exposable_.contains(name); });
    expose(wanted);
    expose(with_integers_replaced(wanted));
  }

  bool is_mixed() const {
    const auto is_elsewhere = [&](const auto& entry) { return entry.second != plan_.placement->asked; };
    return plan_.placement && std::ranges::any_of(ran_on_, is_elsewhere);
  }

  Captured finish() {
    Captured result;
    for (const std::string& name : activations_of(graph_)) {
      if (recording_.contains(name) || plan_.left_out.contains(name) || has_stand_in(name)) continue;
      if (withheld_.contains(name)) result.withheld.push_back(name);
      if (refused_.contains(name) && !withheld_.contains(name)) result.refused.push_back(name);
    }
    if (is_mixed()) result.ran_on = std::move(ran_on_);
    return result;
  }

 private:
  /// The dequantized forms of a quantizer's result. Runtimes keep the groups if those are exposed, too, at the price of
  /// a dequantizer that the model does not have.
  Names stand_ins_for(const std::string& tensor) const {
    Names stand_ins;
    for (const std::size_t reader : edges_.consumers(tensor)) {
      const Node& node = graph_.nodes[reader];
      if (traits::dequantizes(node) && node.inputs.front() == tensor && !node.outputs.empty())
        stand_ins.push_back(node.outputs.front());
    }
    return stand_ins;
  }

  bool has_stand_in(const std::string& tensor) const {
    return std::ranges::any_of(stand_ins_for(tensor), [&](const auto& name) { return recording_.contains(name); });
  }

  /// What is left to ask of a runtime that would not give some integers. Nothing if it gave them all.
  Names with_integers_replaced(const Names& wanted) const {
    Names missing;
    bool replaces = false;
    for (const std::string& name : wanted) {
      if (recording_.contains(name) || has_stand_in(name)) continue;
      const Names stand_ins = stand_ins_for(name);
      replaces = replaces || !stand_ins.empty();
      missing.push_back(stand_ins.empty() ? name : stand_ins.front());
    }
    return replaces ? without(missing, withheld_) : Names{};
  }

  /// Gives where its nodes ran.
  Providers run_part(const Names& tensors, const NameSet& withheld, const TensorSink& sink) {
    const Names wanted = without(tensors, withheld);
    if (wanted.empty()) return {};
    const NameTest is_cut = [&](const std::string& name) {
      return !plan_.left_out.contains(name) && !withheld.contains(name) && !before_refused_.contains(name);
    };
    const TensorMap feed = load_part(session_, plan_.model, plan_.facts, wanted, recording_, is_cut);
    const NameSet asked(wanted.begin(), wanted.end());
    session_.run(feed, [&](const std::string& name, const Tensor& tensor) {
      if (asked.contains(name)) sink(name, tensor);
    });
    Providers providers = providers_in(session_.identity().placement, graph_,
                                       edges_.nodes_behind(wanted, cuts_among(edges_, recording_, is_cut)));
    // A stand-in comes from a copy of its dequantizer, which says nothing of the model's own.
    for (const std::string& name : wanted) {
      if (plan_.left_out.contains(name)) providers.erase(name);
    }
    return providers;
  }

  NameSet what_to_withhold(const Names& wanted, const Providers& providers) {
    const NodeList moved = moved_nodes(graph_, plan_.placement, providers);
    if (moved.empty()) return {};
    const NameSet asked(wanted.begin(), wanted.end());
    // Starting a part at a tensor hinders a fusion as much as exposing it does.
    const auto may_withhold = [&](const std::string& name) {
      return edges_.producer(name) && !edges_.is_output(name) && (asked.contains(name) || recording_.contains(name));
    };
    std::map<NameSet, std::optional<NodeList>> outcomes{{{}, moved}};
    return exposures_that_move(graph_, moved, may_withhold, [&](const NameSet& withheld) {
      const auto [outcome, is_new] = outcomes.try_emplace(withheld);
      if (!is_new) return outcome->second;
      report_progress("keeping the nodes on " + session_.identity().label);
      try {
        const Providers now = run_part(wanted, withheld, [](const std::string&, const Tensor&) {});
        outcome->second = moved_nodes(graph_, plan_.placement, now);
      } catch (const Error&) {
        outcome->second.reset();
      }
      return outcome->second;
    });
  }

  /// Nothing if the runtime refuses.
  std::optional<Providers> record(const Names& wanted, const NameSet& withheld, Recording& fresh) {
    try {
      return run_part(wanted, withheld,
                      [&](const std::string& name, const Tensor& tensor) { fresh[name] = spill_.keep(name, tensor); });
    } catch (const Error&) {
      // An error after the first tensor is ours, such as a full disk.
      if (!fresh.empty()) throw;
      return std::nullopt;
    }
  }

  void expose(const Names& wanted) {
    Recording fresh;
    std::optional<Providers> providers = record(wanted, {}, fresh);
    if (!providers) return halve(wanted);
    if (const NameSet withheld = what_to_withhold(wanted, *providers); !withheld.empty()) {
      Recording fewer;
      if (std::optional<Providers> kept = record(wanted, withheld, fewer)) {
        fresh = std::move(fewer);
        providers = std::move(kept);
        for (const std::string& name : withheld) recording_.erase(name);
        withheld_.insert(withheld.begin(), withheld.end());
      }
    }
    recording_.merge(fresh);
    providers->merge(ran_on_);
    ran_on_ = std::move(*providers);
  }

  /// Halving would take over a hundred loads to show that, and each may be a slow conversion.
  bool refuses_every_edit(Names refused) {
    const auto is_recorded = [&](const auto& entry) { return edges_.producer(entry.first).has_value(); };
    if (std::ranges::any_of(recording_, is_recorded)) return false;
    // Converters fold integers away, which are mostly shapes.
    std::erase_if(refused, [&](const std::string& name) {
      return !plan_.facts.contains(name) || !is_float(plan_.facts.at(name).type);
    });
    if (refused.size() <= kLoneProbes) return false;
    for (std::size_t probe = 0; probe < kLoneProbes; ++probe) {
      Recording discarded;
      if (record({refused[probe * refused.size() / kLoneProbes]}, {}, discarded)) return false;
    }
    return true;
  }

  void halve(const Names& refused) {
    if (refusals_ == 0 && refuses_every_edit(refused)) refusals_ = kMostRefusals;
    if (const auto maker = refused.size() == 1 ? edges_.producer(refused.front()) : std::nullopt)
      std::ranges::copy_if(
          graph_.nodes[*maker].inputs, std::inserter(before_refused_, before_refused_.end()),
          [&](const std::string& name) { return edges_.consumers(name).size() == 1 && edges_.producer(name); });
    if (refused.size() == 1 || ++refusals_ > kMostRefusals) return refused_.insert(refused.begin(), refused.end());
    const auto middle = refused.begin() + static_cast<std::ptrdiff_t>(refused.size() / 2);
    expose({refused.begin(), middle});
    expose({middle, refused.end()});
  }

  Session& session_;
  const CapturePlan plan_;
  const Graph& graph_;
  const Edges edges_;
  Spill& spill_;
  Recording& recording_;
  NameSet exposable_;
  int refusals_ = 0;
  NameSet refused_;
  /// A node may run only inside a fusion, which a part that started at its inputs would break for all later nodes.
  NameSet before_refused_;
  NameSet withheld_;
  Providers ran_on_;
};

bool has_dynamic_inputs(const Model& model) {
  return std::ranges::any_of(model.graph.inputs, [](const ValueInfo& input) {
    return !input.dimensions ||
           std::ranges::any_of(*input.dimensions, [](const Dimension& axis) { return axis.extent < 0; });
  });
}

TensorMap load_part(Session& session, const Model& model, const TensorFacts& facts, const Names& wanted,
                    const Recording& known, const NameTest& is_cut) {
  const Edges edges(model.graph);
  Excerpt excerpt{wanted};
  for (const std::string& name : wanted) {
    // With extents, a runtime would fold what reads them, and might cut a wrong result to fit.
    if (const auto its = facts.find(name); its != facts.end())
      excerpt.declared.push_back({name, its->second.type, std::vector<Dimension>(its->second.shape.size())});
  }
  TensorMap feed;
  for (const ValueInfo& input : model.graph.inputs) feed[input.name] = load(known, input.name);
  const NameTest cuts_at = cuts_among(edges, known, is_cut);
  const bool dynamic = has_dynamic_inputs(model);
  for (const std::size_t position : edges.nodes_behind(wanted, cuts_at)) {
    for (const std::string& name : model.graph.nodes[position].reads()) {
      if (feed.contains(name) || !cuts_at(name)) continue;
      Tensor& tensor = feed[name] = load(known, name);
      // A runner may give its results in other types than the model's.
      if (model.format == ModelFormat::onnx && facts.contains(name)) tensor = converted(tensor, facts.at(name).type);
      ValueInfo cut = declaration_of(name, tensor);
      // Dynamic shapes get other kernels. Shape vectors and the like need their extents to be understood.
      if (dynamic && cut.dimensions && cut.dimensions->size() > 1) cut.dimensions->front().extent = -1;
      excerpt.cuts.push_back(std::move(cut));
    }
  }
  session.load(model, excerpt);
  return feed;
}

Capture::Capture(Session& session, const CapturePlan& plan, Spill& spill, Recording& recording)
    : exposer_(std::make_unique<Exposer>(session, plan, spill, recording)) {}

Capture::~Capture() = default;

void Capture::add(const NodeList& window) { exposer_->add(window); }

bool Capture::is_mixed() const { return exposer_->is_mixed(); }

Captured Capture::finish() { return exposer_->finish(); }

}  // namespace whydiff
