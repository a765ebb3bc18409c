#include "commands/pytorch/lineup.h"

#include <algorithm>
#include <cmath>

#include "exact/traits.h"
#include "ir/onnx/scopes.h"
#include "metrics/alike.h"
#include "replay/regression.h"

namespace whydiff::pytorch {
namespace {

constexpr std::size_t kValuesSampled = 64;
/// A sample's error may be this many times the whole tensor's.
constexpr double kSamplingMargin = 100;
/// An exporter spells one call out in fewer tensors of the result's size than this.
constexpr std::size_t kMostPartners = 16;
/// A later tensor must fit this many times better than an earlier one, which it may owe its error to.
constexpr double kFarBetterFit = 2;

Tensor sample_of(const Tensor& tensor) {
  std::vector<double> values;
  for (const std::size_t place : spread_sample(tensor.size(), kValuesSampled)) values.push_back(tensor.at(place));
  return Tensor::from_doubles(DType::f64, {std::ssize(values)}, values);
}

bool are_near(const Tensor& a, const Tensor& b, double tolerance) {
  double errors = 0;
  double squares = 0;
  for (std::int64_t i = 0; i < a.size(); ++i) {
    const double value = a.values<double>()[i];
    if (!std::isfinite(value * value)) continue;
    errors += std::pow(value - b.values<double>()[i], 2);
    squares += value * value;
  }
  return errors <= tolerance * tolerance * squares;
}

}  // namespace

double level_in_order(const Tensor& a, const Tensor& b) {
  if (a.size() != b.size()) return HUGE_VAL;
  const Metrics metrics = measure_alike(converted(a, DType::f64), converted(b, DType::f64).reshaped(a.shape())).value();
  return metrics.non_finite_mismatches > 0 ? HUGE_VAL : error_level(metrics);
}

Lineup::Lineup(const Trace& module, const Truth& file, double tolerance)
    : module_(module), calls_(module.model.graph), file_(file), tolerance_(tolerance) {
  match_all();
}

bool Lineup::matches(const Tensor& in_module, const Tensor& in_file) const {
  return level_in_order(in_module, in_file) <= tolerance_;
}

void Lineup::match_all() {
  Recording in_module = module_.results;
  for (const auto& [name, tensor] : module_.inputs) in_module[name] = entry_of(name, tensor);
  std::multimap<std::int64_t, std::pair<std::string, Tensor>> samples;
  for (const auto& [name, entry] : in_module) {
    const Tensor tensor = load(in_module, name);
    samples.emplace(tensor.size(), std::pair(name, sample_of(tensor)));
  }
  // The exporter may have folded a call into a weight.
  Recording in_file = file_.tensors;
  for (const auto& [name, tensor] : file_.model.graph.initializers) in_file[name] = entry_of(name, tensor);
  for (const auto& [name, entry] : in_file) {
    const Tensor tensor = load(in_file, name);
    const Tensor sample = sample_of(tensor);
    const auto [first, last] = samples.equal_range(tensor.size());
    for (auto other = first; other != last; ++other) {
      const auto& [result, its_sample] = other->second;
      if (!are_near(its_sample, sample, kSamplingMargin * tolerance_) || !matches(load(in_module, result), tensor))
        continue;
      partners_[name].push_back(result);
      matched_results_.insert(result);
    }
  }
}

NodeList Lineup::unmatched_calls(const Names& outputs) const {
  return calls_.nodes_behind(outputs, [&](const std::string& name) { return matched_results_.contains(name); });
}

NodeList Lineup::unmatched_nodes(const Names& outputs) const {
  return file_.edges.nodes_behind(outputs, [&](const std::string& name) {
    const std::optional<std::size_t> maker = file_.edges.producer(name);
    return partners_.contains(name) || (maker && traits::reads_only_shape(file_.node(*maker)));
  });
}

std::string Lineup::origin_of(std::string result) const {
  for (auto maker = calls_.producer(result); maker; maker = calls_.producer(result)) {
    const Node& call = module_.model.graph.nodes[*maker];
    if (!(traits::only_moves(call) || traits::is_cast(call)) || call.inputs.size() != 1) break;
    result = call.inputs[0];
  }
  return result;
}

NameSet Lineup::origins_in_module(const std::string& result) const {
  NameSet origins;
  for (const std::size_t position : unmatched_calls({result})) {
    for (const std::string& name : module_.model.graph.nodes[position].inputs) {
      if (matched_results_.contains(name) && !calls_.is_constant(name)) origins.insert(origin_of(name));
    }
  }
  return origins;
}

NameSet Lineup::origins_in_file(const NodeList& nodes) const {
  NameSet origins;
  for (const std::size_t position : nodes) {
    for (const std::string& name : file_.node(position).reads()) {
      if (!partners_.contains(name)) continue;
      for (const std::string& result : partners_.at(name)) {
        if (!calls_.is_constant(result)) origins.insert(origin_of(result));
      }
    }
  }
  return origins;
}

std::vector<Lineup::Pair> Lineup::partners_of(const std::string& result, const NodeList& nodes) const {
  const Tensor due = load(module_.results, result);
  const CallDescription& call = module_.calls[calls_.producer(result).value()];
  const NameSet origins = origins_in_module(result);
  std::vector<Pair> pairs;
  for (const std::string& name : outputs_of(file_.model.graph, nodes)) {
    const auto facts = file_.facts.find(name);
    if (pairs.size() == kMostPartners || facts == file_.facts.end() || partners_.contains(name)) continue;
    const auto& [type, shape, peak] = facts->second;
    // The two may take the same values through other orders on the way.
    const bool fits = call.kind == "move" ? shape == due.shape() : element_count(shape) == due.size();
    if (!fits || is_float(type) != is_float(due.dtype())) continue;
    const NodeList behind = unmatched_nodes({name});
    const NameSet own = origins_in_file(behind);
    const auto is_shared = [&](const std::string& origin) { return own.contains(origin); };
    if (origins.empty() ? own.empty() : std::ranges::any_of(origins, is_shared))
      pairs.push_back({result, name, behind});
  }
  const auto is_elsewhere = [&](const Pair& pair) {
    return !was_made_in(file_.model, pair.nodes.back(), call.place.module);
  };
  if (!call.place.module.empty() && !std::ranges::all_of(pairs, is_elsewhere)) std::erase_if(pairs, is_elsewhere);

  std::vector<double> levels(pairs.size());
  std::ranges::transform(pairs, levels.begin(),
                         [&](const Pair& pair) { return level_in_order(due, load(file_.tensors, pair.in_file)); });
  if (pairs.empty()) return pairs;
  const double enough = kFarBetterFit * std::ranges::min(levels);
  const auto best =
      pairs.begin() + (std::ranges::find_if(levels, [&](double l) { return l <= enough; }) - levels.begin());
  std::rotate(pairs.begin(), best, best + 1);
  return pairs;
}

bool Lineup::has_weight(const Tensor& weight) const {
  const Tensor turned = weight.shape().size() == 2 ? transposed(weight, {1, 0}) : weight;
  const Tensor sample = sample_of(weight);
  const Tensor turned_sample = sample_of(turned);
  return std::ranges::any_of(module_.model.graph.initializers, [&](const auto& entry) {
    const Tensor& own = entry.second;
    if (own.size() != weight.size()) return false;
    const auto is = [&](const Tensor& whole, const Tensor& part) {
      return are_near(sample_of(own), part, kSamplingMargin * tolerance_) && matches(own, whole);
    };
    return is(weight, sample) || is(turned, turned_sample);
  });
}

}  // namespace whydiff::pytorch
