#pragma once

#include <cmath>
#include <functional>
#include <random>

#include "device/simulation.h"
#include "replay/replay.h"

namespace whydiff {

/// Two dense layers with a gate between them, a mean, and two probes of the type's range.
class Network {
 public:
  /// Changes a node's result before the device stores it.
  using Fault = std::function<void(const Node&, std::span<double>)>;

  explicit Network(unsigned seed) : random_(seed) {
    inputs_ = {{"x", normal({32, 96}, 1)}};
    model_.opsets = {{"", 13}};
    Graph& graph = model_.graph;
    graph.inputs = {{"x", DType::f32}};
    graph.initializers = {{"w1", normal({96, 64}, 0.1)}, {"b", normal({64}, 0.5)}, {"w2", normal({64, 48}, 0.1)}};
    add("MatMul", "first", {"x", "w1"});
    add("Add", "shifted", {"first", "b"});
    add("Tanh", "gate", {"shifted"});
    add("Mul", "gated", {"gate", "shifted"});
    add("MatMul", "second", {"gated", "w2"});
    add("Softmax", "y", {"second"});
    graph.outputs = {{"y"}};
  }

  /// Adds products whose results are too small and too large for f16.
  void probe_range() {
    model_.graph.initializers["tiny"] = Tensor::from_doubles(DType::f32, {}, std::vector{0x1p-13});
    model_.graph.initializers["huge"] = Tensor::from_doubles(DType::f32, {}, std::vector{0x1p15});
    add("Mul", "faint", {"first", "tiny"});
    add("Mul", "loud", {"first", "huge"});
    model_.graph.outputs.insert(model_.graph.outputs.end(), {{"faint"}, {"loud"}});
  }

  struct Judged {
    Names wrong;
    std::vector<Check> checks;
    DeviceModel arithmetic;
  };

  /// Runs it on the device, and judges the tensors with no word of where they came from.
  Judged judge(const DeviceModel& device, const Fault& fault = {}, const NameSet& unrecorded = {}) const {
    Spill spill(INT64_MAX);
    Truth truth(model_, inputs_, {}, spill, kTimeout);
    Recording recording{{"x", entry_of("x", inputs_.at("x"))}};
    const exact::Hooks storing = simulating(device, model_);
    Walk walk{lookup_in(inputs_), storing};
    walk.hooks.on_output = [&](const Node& node, std::size_t position, const exact::Value& value) {
      Tensor result = rounded_to(value.tensor, DType::f64);
      if (fault) fault(node, result.writable<double>());
      exact::Value stored = storing.on_output(node, position, {result, value.type});
      if (!unrecorded.contains(node.name))
        recording[node.name] = entry_of(node.name, converted(stored.tensor, DType::f32));
      return stored;
    };
    Interpreter(model_, kTimeout).run(truth.edges.nodes_behind(names_of(model_.graph.outputs)), walk);
    const DeviceModel seen{number_of(prevailing_precision(truth, recording).value_or(DType::f32))};
    Replayer replayer(truth, recording, {.device = seen, .storage_known = false});
    Judged judged{.checks = replayer.check_all()};
    for (const Check& check : judged.checks) {
      if (check.outcome != Check::Outcome::healthy) judged.wrong.push_back(check.tensor);
    }
    judged.arithmetic = prevailing_arithmetic(judged.checks, replayer.arithmetic().device);
    return judged;
  }

 private:
  static constexpr double kTimeout = 600;

  Tensor normal(const Shape& shape, double deviation) {
    std::vector<double> values(element_count(shape));
    std::normal_distribution<double> draw(0, deviation);
    for (double& value : values) value = draw(random_);
    return Tensor::from_doubles(DType::f32, shape, values);
  }
  void add(const std::string& op_type, const std::string& name, const Names& inputs) {
    model_.graph.nodes.push_back({name, op_type, "", inputs, {name}});
  }

  std::mt19937 random_;
  Model model_;
  TensorMap inputs_;
};

inline Network::Fault gain_at(const std::string& name, double gain) {
  return [=](const Node& node, std::span<double> values) {
    if (node.name != name) return;
    for (double& value : values) value *= 1 + gain;
  };
}

}  // namespace whydiff
