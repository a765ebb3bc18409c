#include "commands/pytorch/parting.h"

#include <algorithm>
#include <cmath>

#include "causes/neighbours.h"
#include "exact/traits.h"
#include "findings/region.h"
#include "ir/origin.h"
#include "metrics/alike.h"
#include "trace/quantized_groups.h"

namespace whydiff::pytorch {
namespace {

using namespace pytorch_facts;
using cause_facts::Pattern;
using Pair = Lineup::Pair;
using Why = Parted::Why;

/// Each is a search of the node's attributes.
constexpr std::size_t kMostPartnersTried = 4;
/// Larger values are masks, which exporters spell in their own ways.
constexpr double kLargestData = 1e30;

/// A weight of the file, and the module's that belongs in its place.
struct Stale {
  std::string in_file;
  std::string in_module;
  Tensor values;
};

/// Whether each slice along the first axis is a multiple of the other tensor's.
bool is_scaled_by_channel(const Tensor& a, const Tensor& b, const Lineup& lineup) {
  if (a.shape() != b.shape() || a.shape().size() < 2) return false;
  const Tensor wide = converted(a, DType::f64);
  Tensor scaled = rounded_to(b, DType::f64);
  const std::int64_t length = a.size() / a.shape()[0];
  for (std::int64_t first = 0; first < a.size(); first += length) {
    const std::span<double> slice = scaled.writable<double>().subspan(first, length);
    double along = 0;
    double squares = 0;
    for (std::int64_t i = 0; i < length; ++i) {
      along += slice[i] * wide.values<double>()[first + i];
      squares += slice[i] * slice[i];
    }
    for (double& value : slice) value *= squares > 0 ? along / squares : 0;
  }
  return lineup.matches(a, scaled);
}

class PartingSearch {
 public:
  PartingSearch(const Trace& module, Truth& file, const Lineup& lineup)
      : module_(module), calls_(module.model.graph), file_(file), lineup_(lineup) {}

  Finding find(const Names& of_module, const Names& of_file, std::optional<std::size_t>& call) {
    const NodeList calls = lineup_.unmatched_calls(of_module);
    const NodeList nodes = lineup_.unmatched_nodes(of_file);
    if (!find_pair(calls, nodes)) find_firsts(calls, nodes);
    finding_.facts = {PyTorchFact{std::move(fact_)}};
    if (call_) finding_.facts.emplace_back(PyTorchFact{Called{{module_.calls[*call_].place}}});
    call = call_;
    return finding_;
  }

 private:
  Tensor result(const std::string& name) const { return load(module_.results, name); }

  /// Of a call whose weights an exporter may fold into those of the call before.
  std::optional<std::size_t> folded_into(std::size_t call) const {
    const NodeList& readers = calls_.consumers(module_.calls[call].outputs[0]);
    return readers.size() == 1 && !module_.calls[readers[0]].folded.empty() ? std::optional(readers[0]) : std::nullopt;
  }

  bool find_pair(const NodeList& calls, const NodeList& nodes) {
    for (const std::size_t call : calls) {
      const std::string& name = module_.calls[call].outputs[0];
      if (peak_of(result(name)) > kLargestData || result(name).dtype() == DType::boolean) continue;
      std::vector<Pair> pairs = lineup_.partners_of(name, nodes);
      if (pairs.empty()) continue;
      call_ = call;
      pairs.resize(std::min(pairs.size(), kMostPartnersTried));
      if (const std::optional<std::size_t> norm = folded_into(call)) {
        for (const Pair& pair : std::vector(pairs)) {
          const Pair fused{module_.calls[*norm].outputs[0], pair.in_file, pair.nodes};
          pairs.insert(level_of(fused) < level_of(pairs.front()) ? pairs.begin() : pairs.end(), fused);
        }
      }
      explain(pairs);
      return true;
    }
    return false;
  }

  /// The two have no like tensors there: the file stops, or has other shapes or other operators.
  void find_firsts(const NodeList& calls, const NodeList& nodes) {
    const auto computes = [](const Node& node) { return !traits::only_moves(node) && !traits::is_cast(node); };
    const auto failed = std::ranges::find_if(nodes, [&](std::size_t at) { return file_.failures.contains(at); });
    auto node = std::ranges::find_if(nodes, [&](std::size_t at) {
      const auto facts = file_.facts.find(file_.node(at).outputs[0]);
      return facts != file_.facts.end() && is_float(facts->second.type) && !file_.edges.is_constant(facts->first);
    });
    auto call = std::ranges::find_if(calls, [&](std::size_t at) {
      return !calls_.is_constant(module_.calls[at].outputs[0]) &&
             (failed != nodes.end() || node == nodes.end() || !computes(file_.node(*node)) ||
              computes(module_.model.graph.nodes[at]));
    });
    if (call != calls.end()) call_ = *call;
    if (failed != nodes.end()) {
      node = failed;
      fact_.refusal = file_.failures.at(*failed);
    }
    if (node != nodes.end()) blame(*node);
    if (failed != nodes.end()) fact_.why = Why::frozen_size;
  }

  void blame(std::size_t node) {
    finding_.nodes = {shown_name(file_.node(node))};
    finding_.tensor = file_.node(node).outputs[0];
    fact_.node_type = shown_type(file_.node(node));
  }

  double level_of(const Pair& pair) const {
    return level_in_order(result(pair.in_module), load(file_.tensors, pair.in_file));
  }

  Scenario scenario_of(const Pair& pair) const { return {pair.in_file, pair.nodes, file_.lookup_in(file_.tensors)}; }

  Tensor due_for(const Pair& pair) const { return result(pair.in_module).reshaped(file_.facts.at(pair.in_file).shape); }

  void describe(const Pair& pair, const std::string& node) {
    const auto named =
        std::ranges::find_if(pair.nodes, [&](std::size_t at) { return shown_name(file_.node(at)) == node; });
    blame(named != pair.nodes.end() ? *named : pair.nodes.back());
    finding_.tensor = pair.in_file;
    fact_.error = measure_alike(due_for(pair), load(file_.tensors, pair.in_file));
    finding_.examples = examples_of(fact_.error.value());
  }

  void explain(const std::vector<Pair>& pairs) {
    // Weights go first, since a fitted attribute such as Gemm's alpha could stand in for one.
    if (std::ranges::any_of(pairs, [&](const Pair& pair) { return blame_weights(pair); })) return;
    const PatternTest any = [](const Pattern&) { return true; };
    for (const Pair& pair : pairs) {
      const Expectation expectation(file_, scenario_of(pair));
      fact_.pattern = find_neighbour(file_, expectation, due_for(pair), any);
      if (!fact_.pattern) continue;
      const Pattern::Kind kind = fact_.pattern->kind;
      if (kind == Pattern::Kind::wrong_attribute || kind == Pattern::Kind::ignored_attribute) {
        fact_.why = Why::attribute;
        finding_.confirmed = true;
      }
      return describe(pair, fact_.pattern->node);
    }
    describe(pairs.front(), "");
    const Expectation expectation(file_, scenario_of(pairs.front()));
    const Tensor due = due_for(pairs.front());
    fact_.pattern = find_pattern(expectation, assess(expectation, expectation.value(), due), due, any);
  }

  /// The module's weights that the calls since the last match read, as they are and as an exporter folds them.
  Names weights_behind(const Pair& pair) const {
    Names names;
    for (const std::size_t call : lineup_.unmatched_calls({pair.in_module})) {
      const CallDescription& described = module_.calls[call];
      // A folded weight takes the place of the plain one.
      names.insert(names.begin(), described.folded.begin(), described.folded.end());
      for (std::string name : described.inputs) {
        while (calls_.is_constant(name) && calls_.producer(name) &&
               !module_.calls[*calls_.producer(name)].inputs.empty())
          name = module_.calls[*calls_.producer(name)].inputs[0];
        if (module_.model.graph.initializers.contains(name)) names.push_back(name);
      }
    }
    return names;
  }

  /// Each of the nodes' weights that the module lacks, with the nearest one of that size which it uses there.
  std::vector<Stale> stale_weights(const Pair& pair, std::string& reader) const {
    const Names candidates = weights_behind(pair);
    std::vector<Stale> stale;
    for (const std::size_t position : pair.nodes) {
      for (const std::string& name : file_.node(position).inputs) {
        const auto weight = file_.model.graph.initializers.find(name);
        if (weight == file_.model.graph.initializers.end() || !is_float(weight->second.dtype())) continue;
        const Tensor& own = weight->second;
        const std::optional<Stale> nearest = nearest_to(name, own, candidates);
        if (!nearest || lineup_.matches(nearest->values, own)) continue;
        if (stale.empty()) reader = shown_name(file_.node(position));
        stale.push_back(*nearest);
      }
    }
    return stale;
  }

  std::optional<Stale> nearest_to(const std::string& name, const Tensor& own, const Names& candidates) const {
    std::optional<Stale> nearest;
    for (const std::string& candidate : candidates) {
      const Tensor& values = module_.model.graph.initializers.at(candidate);
      if (values.size() != own.size()) continue;
      for (const Tensor& form : {values, values.shape().size() == 2 ? transposed(values, {1, 0}) : values}) {
        if (form.shape().size() == 2 && own.shape().size() == 2 && form.shape() != own.shape()) continue;
        if (!nearest || level_in_order(form, own) < level_in_order(nearest->values, own))
          nearest = {name, candidate, form.reshaped(own.shape())};
      }
    }
    return nearest;
  }

  bool blame_weights(const Pair& pair) {
    std::string reader;
    const std::vector<Stale> stale = stale_weights(pair, reader);
    // The weights of another branch are the module's too.
    const auto is_foreign = [&](const Stale& one) {
      return !lineup_.has_weight(file_.model.graph.initializers.at(one.in_file));
    };
    if (std::ranges::none_of(stale, is_foreign) || !agrees_with(stale, pair)) return false;
    describe(pair, reader);
    fact_.why = Why::stale_weights;
    fact_.in_file = stale.front().in_file;
    fact_.in_module = stale.front().in_module;
    finding_.confirmed = true;
    const std::size_t last = calls_.producer(pair.in_module).value();
    const Names& folded = module_.calls[last].folded;
    if (folded.empty()) return true;
    // A norm only scales each channel of the weights that it is folded into.
    const Tensor& in_file = file_.model.graph.initializers.at(fact_.in_file);
    if (fact_.in_module != folded.front() || is_scaled_by_channel(in_file, stale.front().values, lineup_)) call_ = last;
    return true;
  }

  bool agrees_with(const std::vector<Stale>& weights, const Pair& pair) const {
    Scenario scenario = scenario_of(pair);
    scenario.hooks.on_input = [&](const Node& node, std::size_t position, const exact::Value& value) {
      const auto stale = std::ranges::find(weights, node.inputs[position], &Stale::in_file);
      return stale == weights.end() ? value : exact::Value(stale->values, value.type);
    };
    return lineup_.matches(due_for(pair), evaluate(file_, scenario).tensor);
  }

  const Trace& module_;
  const Edges calls_;
  Truth& file_;
  const Lineup& lineup_;
  Finding finding_{.cause = Cause::conversion, .wrong_side = WrongSide::target};
  Parted fact_;
  std::optional<std::size_t> call_;
};

}  // namespace

Finding find_parting(const Trace& module, Truth& file, const Lineup& lineup, const Names& of_module,
                     const Names& of_file, std::optional<std::size_t>& call) {
  return PartingSearch(module, file, lineup).find(of_module, of_file, call);
}

}  // namespace whydiff::pytorch
