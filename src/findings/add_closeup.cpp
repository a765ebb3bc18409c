#include "findings/add_closeup.h"

#include <algorithm>
#include <cmath>

#include "findings/closeup.h"
#include "findings/facts/cause.h"
#include "ir/edges.h"
#include "ir/origin.h"

namespace whydiff {
namespace {

constexpr std::int64_t kMostRows = 48;
constexpr std::int64_t kMostColumns = 96;
constexpr std::int64_t kBlockValues = 1 << 16;
/// What can be drawn and still be read.
constexpr int kStepsAround = 2;
constexpr std::size_t kMostNodes = 18;

/// The last two long axes, and the one before them against the last, which shows a wrong channel.
std::vector<HeatMap> empty_maps(const Shape& shape) {
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] > 1) axes.push_back(axis);
  }
  const auto from_end = [&](std::size_t place, std::int64_t most) {
    if (place > axes.size()) return HeatMap::Axis{};
    const int axis = axes[axes.size() - place];
    return HeatMap::Axis{axis, shape[axis], std::min(shape[axis], most)};
  };
  std::vector<HeatMap> maps{{from_end(2, kMostRows), from_end(1, kMostColumns)}};
  if (axes.size() > 2) maps.push_back({from_end(3, kMostRows), from_end(1, kMostColumns)});
  for (HeatMap& map : maps) map.cells.resize(map.down.cells * map.across.cells);
  return maps;
}

void count(double value, Magnitudes& magnitudes) {
  if (value == 0 || !std::isfinite(value)) return;
  ++magnitudes.counts[std::clamp<std::int64_t>(std::ilogb(value) - Magnitudes::kLeastExponent, 0,
                                               std::ssize(magnitudes.counts) - 1)];
}

void mark(const Shape& at, double expected, double got, HeatMap& map) {
  const auto cell_along = [&](const HeatMap::Axis& axis) {
    return axis.number < 0 ? 0 : at[axis.number] * axis.cells / axis.extent;
  };
  HeatMap::Cell& cell = map.cells[cell_along(map.down) * map.across.cells + cell_along(map.across)];
  if (std::isfinite(expected) && std::isfinite(got)) {
    cell.largest_error = std::max(cell.largest_error, std::abs(got - expected));
  } else if (std::isnan(expected) != std::isnan(got)) {
    cell.has_nan = true;
  } else if (!std::isnan(got) && got != expected) {
    cell.has_inf = true;
  }
}

void look_at(const EntryPair& pair, Closeup& closeup) {
  const std::array readers{pair.reference.open(), pair.target.open()};
  const Shape& shape = closeup.shape;
  closeup.maps = empty_maps(shape);
  Tensor scratch(DType::f64, {kBlockValues});
  std::array<std::vector<double>, 2> values;
  Shape at(shape.size());
  for (std::int64_t first = 0, size = element_count(shape); first < size; first += kBlockValues) {
    const std::int64_t length = std::min(kBlockValues, size - first);
    for (std::size_t side = 0; side < readers.size(); ++side) {
      values[side].resize(length);
      convert_elements(readers[side]->dtype(), readers[side]->read(first, length, scratch.writable_data()), DType::f64,
                       reinterpret_cast<std::byte*>(values[side].data()), length);
    }
    for (std::int64_t i = 0; i < length; ++i) {
      count(values[0][i], closeup.reference);
      count(values[1][i], closeup.target);
      for (HeatMap& map : closeup.maps) mark(at, values[0][i], values[1][i], map);
      for (std::size_t axis = at.size(); axis-- > 0;) {
        if (++at[axis] < shape[axis]) break;
        at[axis] = 0;
      }
    }
  }
}

std::vector<NearbyNode> nodes_around(const Graph& graph, const Finding& finding) {
  const Edges edges(graph);
  const std::optional<std::size_t> culprit = edges.producer(finding.tensor);
  if (!culprit) return {};
  const NameSet blamed(finding.nodes.begin(), finding.nodes.end());
  const auto is_blamed = [&](std::size_t position) {
    return position == culprit || blamed.contains(shown_name(graph.nodes[position]));
  };
  std::set<std::size_t> shown;
  const NodeList before = edges.nodes_behind({finding.tensor});
  for (auto position = before.rbegin(); position != before.rend() && shown.size() < kMostNodes; ++position) {
    if (is_blamed(*position)) shown.insert(*position);
  }
  const auto add = [&](std::size_t position, NodeList& front) {
    if (shown.size() < kMostNodes && shown.insert(position).second) front.push_back(position);
  };
  NodeList upstream(shown.begin(), shown.end());
  NodeList downstream{*culprit};
  for (int step = 0; step < kStepsAround; ++step) {
    for (const std::size_t position : std::exchange(upstream, {})) {
      for (const std::string& name : graph.nodes[position].reads()) {
        if (const auto producer = edges.producer(name); producer && !edges.is_constant(name)) add(*producer, upstream);
      }
    }
    for (const std::size_t position : std::exchange(downstream, {})) {
      for (const std::string& name : graph.nodes[position].outputs) {
        for (const std::size_t reader : edges.consumers(name)) add(reader, downstream);
      }
    }
  }
  std::vector<NearbyNode> nodes;
  std::map<std::string, std::size_t> places;
  for (const std::size_t position : shown) {
    const Node& node = graph.nodes[position];
    NearbyNode nearby{shown_name(node), shown_type(node), position == culprit ? finding.tensor : node.outputs.at(0),
                      is_blamed(position)};
    for (const std::string& name : node.reads()) {
      if (!edges.producer(name) && !edges.is_constant(name) && places.emplace(name, nodes.size()).second)
        nodes.push_back({name, "input", name});
      if (places.contains(name)) nearby.sources.push_back(places.at(name));
    }
    for (const std::string& name : node.outputs) places[name] = nodes.size();
    nodes.push_back(std::move(nearby));
  }
  return nodes;
}

}  // namespace

void add_closeup(const std::function<EntryPair(std::size_t)>& tensors_of, const Graph* graph, const Options& options,
                 Report& report) {
  if (!options.closeup) return;
  const Finding& root = report.findings.front();
  // Where exposing a tensor hides its fault, the recorded one is right.
  const auto* fault = find_fact<CauseFact, cause_facts::WrongOperator>(root.facts);
  const bool is_hidden = fault != nullptr && !fault->hidden_by_exposing.empty();
  const auto row = std::ranges::max_element(report.tensors, {}, [&](const TensorRow& each) {
    return std::tuple(each.metrics.has_value(), each.name == root.tensor && !is_hidden, each.role == Role::output,
                      each.metrics ? error_level(*each.metrics) : 0);
  });
  auto closeup = std::make_shared<Closeup>();
  if (row != report.tensors.end() && row->metrics && row->metrics->count > 0 &&
      row->metrics->count <= *options.closeup) {
    std::tie(closeup->tensor, closeup->shape) = std::pair(row->name, row->shape);
    look_at(tensors_of(row - report.tensors.begin()), *closeup);
  }
  if (graph != nullptr && verdict_of(root.cause) == Verdict::fail) closeup->nodes = nodes_around(*graph, root);
  report.closeup = closeup;
}

}  // namespace whydiff
