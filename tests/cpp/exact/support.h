#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <limits>
#include <map>
#include <string>
#include <vector>

#include "core/error.h"
#include "exact/evaluate.h"

namespace whydiff::exact {

using Attributes = std::map<std::string, Attribute>;
using Ints = std::vector<std::int64_t>;
using Doubles = std::vector<double>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();

/// Declared f32 and stored as f64, like a result. With no shape, a vector.
Value floats(const Doubles& values, const std::optional<Shape>& shape = std::nullopt);
Value ints(const Ints& values, DType type = DType::i64, const std::optional<Shape>& shape = std::nullopt);
Doubles doubles_of(const Value& value);
Ints ints_of(const Value& value);

Node node_of(const std::string& op_type, Names inputs, Names outputs, Attributes attributes = {});
std::shared_ptr<const Graph> graph_of(const Names& inputs, std::vector<Node> nodes, const Names& outputs);
Model model_of(std::int64_t opset = 27);

std::vector<Value> run_node(const Model& model, const Node& node, const std::map<std::string, Value>& values,
                            const Hooks& hooks = {});
std::vector<Value> run_all(const std::string& op_type, const Values& inputs, int output_count,
                           const Attributes& attributes = {}, std::int64_t opset = 27);
/// The first output of an operator.
Value run(const std::string& op_type, const Values& inputs, const Attributes& attributes = {}, std::int64_t opset = 27);

}  // namespace whydiff::exact
