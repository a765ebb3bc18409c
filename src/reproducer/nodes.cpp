#include <algorithm>

#include "causes/search.h"
#include "exact/traits.h"
#include "findings/instances.h"
#include "ir/operators.h"
#include "ir/origin.h"
#include "reproducer/reduction.h"
#include "trace/capture.h"

namespace whydiff {
namespace {

class Isolation {
 public:
  Isolation(Rig& rig, const NameSet& avoided) : rig_(rig), scene_(rig.scene), truth_(scene_.truth), avoided_(avoided) {}

  /// Grows the blamed nodes until the fault shows, then drops those that it does not need.
  std::optional<Sighting> search() {
    NodeList nodes = blamed();
    for (std::size_t steps = 1; !shows_either_way(nodes); steps *= 2) {
      const std::size_t before = nodes.size();
      for (std::size_t step = 0; step < steps; ++step) add_neighbours(nodes);
      if (nodes.size() == before) return std::nullopt;
    }
    shows(upstream_of_wrong_output());
    // A node with two readers can outlast the search, so it is repeated.
    for (std::size_t before = 0; before != best().specimen.nodes.size();) {
      before = best().specimen.nodes.size();
      std::erase_if(nodes, [&](std::size_t position) {
        return position == scene_.culprit || !std::ranges::binary_search(best().specimen.nodes, position);
      });
      const auto shows_with_culprit = [&](NodeList others) {
        if (scene_.culprit) others.push_back(*scene_.culprit);
        return shows(others);
      };
      if (!shows_with_culprit({})) minimal_subset(nodes, shows_with_culprit);
    }
    return best_;
  }

 private:
  const Sighting& best() const { return best_.value(); }

  NodeList blamed() const {
    if (!scene_.culprit) return truth_.edges.nodes_behind(names_of(truth_.model.graph.outputs));
    NodeList nodes = truth_.edges.nodes_behind({scene_.finding.tensor});
    const Names own = instances_of(scene_.finding).front().nodes;
    std::erase_if(nodes, [&](std::size_t position) {
      return position != scene_.culprit && std::ranges::count(own, shown_name(truth_.node(position))) == 0;
    });
    return nodes;
  }

  void add_neighbours(NodeList& nodes) const {
    std::set<std::size_t> seen(nodes.begin(), nodes.end());
    const auto add = [&](std::size_t position) {
      const Node& node = truth_.node(position);
      if (!traits::is_constant(node) && !avoided_.contains(shown_name(node)) && seen.insert(position).second)
        nodes.push_back(position);
    };
    for (const std::size_t position : NodeList(nodes)) {
      for (const std::string& name : truth_.node(position).reads()) {
        if (const auto producer = truth_.edges.producer(name)) add(*producer);
      }
      for (const std::string& name : truth_.node(position).outputs) {
        // A shared weight has readers all over the model.
        if (!truth_.edges.is_constant(name) || position == scene_.culprit)
          std::ranges::for_each(truth_.edges.consumers(name), add);
      }
    }
  }

  NodeList upstream_of_wrong_output() const {
    const NodeList& nodes = best().specimen.nodes;
    if (best().output.empty()) return nodes;
    const Names made = outputs_of(truth_.model.graph, nodes);
    const NameSet inside(made.begin(), made.end());
    return truth_.edges.nodes_behind({best().output}, [&](const std::string& name) { return !inside.contains(name); });
  }

  /// Keeps the smallest specimen that does.
  bool shows(const NodeList& nodes) {
    const std::optional<Specimen> specimen = cut_out(scene_, nodes, is_dynamic_);
    std::optional<Sighting> sighting = specimen ? rig_.observe(*specimen) : std::nullopt;
    if (!sighting) return false;
    if (!best_ || nodes.size() < best_->specimen.nodes.size()) best_ = std::move(sighting);
    return true;
  }

  bool shows_either_way(const NodeList& nodes) {
    is_dynamic_ = false;
    if (shows(nodes)) return true;
    is_dynamic_ = has_dynamic_inputs(truth_.model);
    return is_dynamic_ && shows(nodes);
  }

  Rig& rig_;
  const Scene& scene_;
  const Truth& truth_;
  const NameSet& avoided_;
  bool is_dynamic_ = false;
  std::optional<Sighting> best_;
};

}  // namespace

std::optional<Sighting> isolate(Rig& rig, const NameSet& avoided) { return Isolation(rig, avoided).search(); }

}  // namespace whydiff
