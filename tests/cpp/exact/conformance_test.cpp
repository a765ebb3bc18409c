// The ONNX standard's own cases: each passes or is refused, and none may give a wrong value or belie a trait.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <set>

#include "core/float8.h"
#include "exact/evaluate.h"
#include "exact/traits.h"
#include "ir/onnx/reader.h"

namespace whydiff::exact {
namespace {

namespace fs = std::filesystem;

/// Cases whose expected values were written down with four decimals.
const std::set<std::string> kFourDecimals = {"test_averagepool_2d_ceil_last_window_starts_on_pad",
                                             "test_gridsample_bicubic", "test_roialign_aligned_false",
                                             "test_roialign_aligned_true"};

/// The expected values were computed in the tensors' own types, so they carry that rounding.
double tolerance_for(DType type) {
  // Operators only round to an 8-bit float, or move it.
  if (is_f8(type)) return 0;
  switch (type) {
    case DType::f64: return 1e-6;
    case DType::f32: return 2e-5;
    default: return 4 * format_of(type).unit_roundoff;
  }
}

/// Empty if they agree.
std::string difference(const Value& got, const Tensor& expected, double slack) {
  if (got.sequence) return "a sequence, not a tensor";
  if (got.type != expected.dtype() || got.tensor.shape() != expected.shape()) {
    return fmt::format("{} {}, not {} {}", name_of(got.type), shape_text(got.tensor.shape()), name_of(expected.dtype()),
                       shape_text(expected.shape()));
  }
  if (!is_float(got.type)) return identical(got.tensor, expected) ? "" : "other integers";
  const Tensor wanted = converted(expected, DType::f64);
  const Tensor values = rounded_to(got.tensor, got.type);
  double largest = 0;
  for (const double value : wanted.values<double>())
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  for (std::int64_t i = 0; i < wanted.size(); ++i) {
    const double a = values.values<double>()[i];
    const double b = wanted.values<double>()[i];
    // A small value may come from a sum that cancels, so it gets the tolerance of its larger neighbours.
    const double allowed = slack + tolerance_for(got.type) * std::max(std::abs(b), std::min(largest, 1.0));
    if (a == b || (std::isnan(a) && std::isnan(b)) || (std::isfinite(b) && std::abs(a - b) <= allowed)) continue;
    return fmt::format("{} at {}, not {}", a, i, b);
  }
  return "";
}

Tensor read_value(const fs::path& data_set, std::string_view role, std::size_t number, const ValueInfo& declared) {
  const auto tensor =
      declared.dtype ? read_tensor_proto((data_set / fmt::format("{}_{}.pb", role, number)).string()) : std::nullopt;
  if (!tensor) throw Unsupported("an input or output is not a tensor of a type that whydiff holds");
  return *tensor;
}

/// Sorted, and without NaN.
void add_values(const Tensor& tensor, std::vector<double>& values) {
  const Tensor wide = converted(tensor, DType::f64);
  std::ranges::remove_copy_if(wide.values<double>(), std::back_inserter(values),
                              [](double x) { return std::isnan(x); });
  std::ranges::sort(values);
}

/// Empty unless this use belies what the operator says of itself.
std::string false_trait(const Model& model, const Node& node, const Lookup& lookup, const Values& outputs) {
  using traits::Kind;
  const Kind kind = traits::kind_of(node);
  if (kind == Kind::unknown && has_operator(node)) return "has no kind";
  if (!traits::is_exact(model, node) || outputs.empty() || !outputs[0] || outputs[0]->sequence) return "";
  const Value& result = *outputs[0];
  const auto fits_its_type = [](const Value& value) {
    std::vector<double> held;
    std::vector<double> rounded;
    add_values(value.tensor, held);
    add_values(converted(value.tensor, value.type), rounded);
    return held == rounded;
  };
  bool has_plain_inputs = true;
  std::vector<double> data;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const std::optional<Value> input = lookup(node.inputs[i]);
    if (!input) continue;
    has_plain_inputs = has_plain_inputs && !input->sequence && fits_its_type(*input);
    if (traits::passes_on(node, i)) add_values(input->tensor, data);
  }
  if (!has_plain_inputs || kind == Kind::unknown || kind == Kind::control) return "";
  if (!fits_its_type(result)) return "rounds";
  if (!traits::only_moves(node)) return "";

  std::vector<double> moved;
  add_values(result.tensor, moved);
  if (traits::rearranges(node) && moved != data) return "loses or repeats values";
  const double padding = node.get<double>("value", 0);
  const auto is_given = [&](double value) { return value == padding || std::ranges::binary_search(data, value); };
  return std::ranges::all_of(moved, is_given) ? "" : "makes new values";
}

/// Empty if the case passes.
std::string run_case(const fs::path& folder, const Hooks& hooks = {}) {
  const Model model = read_onnx((folder / "model.onnx").string());
  const Graph& graph = model.graph;
  const fs::path data_set = folder / "test_data_set_0";
  std::map<std::string, Value> values;
  for (const auto& [name, tensor] : graph.initializers) values[name] = Value(tensor);
  for (std::size_t i = 0; i < graph.inputs.size(); ++i)
    values[graph.inputs[i].name] = Value(read_value(data_set, "input", i, graph.inputs[i]));
  const Lookup lookup = [&](const std::string& name) {
    return values.contains(name) ? std::optional(values.at(name)) : std::nullopt;
  };
  for (const Node& node : graph.nodes) {
    const Values outputs = evaluate(model, node, lookup, hooks);
    EXPECT_EQ(false_trait(model, node, lookup, outputs), "") << node.op_type << " in " << folder.filename();
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (const auto& output = outputs[i]) values[node.outputs[i]] = *output;
    }
  }
  const double slack = kFourDecimals.contains(folder.filename().string()) ? 1e-4 : 0;
  for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
    const Tensor expected = read_value(data_set, "output", i, graph.outputs[i]);
    const std::string problem = difference(values.at(graph.outputs[i].name), expected, slack);
    if (!problem.empty()) return fmt::format("output {} has {}", i, problem);
  }
  return "";
}

/// Gives the number that pass.
int run_suite(const std::string& suite) {
  const char* root = std::getenv("ONNX_TEST_DATA");
  if (root == nullptr) {
    ADD_FAILURE() << "set ONNX_TEST_DATA to onnx/backend/test/data in the onnx package";
    return 0;
  }
  int passed = 0;
  int wrong = 0;
  int refused = 0;
  std::map<std::string, Names> refusals;
  for (const fs::path& folder : fs::directory_iterator(fs::path(root) / suite)) {
    const std::string name = folder.filename().string();
    try {
      std::string problem = run_case(folder);
      // Where a case contradicts the specification's text, it has the second answer.
      const Hooks second{.on_open = [](const Node& /*node*/, const OpenPoint& /*point*/) { return 1; }};
      if (!problem.empty()) problem = run_case(folder, second);
      EXPECT_EQ(problem, "") << name;
      ++(problem.empty() ? passed : wrong);
    } catch (const Unsupported& refusal) {
      refusals[refusal.what()].push_back(name);
      ++refused;
    } catch (const std::exception& error) {
      ADD_FAILURE() << name << ": " << error.what();
    }
  }
  if (std::getenv("LIST_REFUSALS") != nullptr) {
    for (const auto& [reason, names] : refusals) fmt::print("{}: {}\n", reason, listed(names, 3));
  }
  fmt::print("{}: {} pass, {} are refused, {} are wrong\n", suite, passed, refused, wrong);
  return passed;
}

TEST(Conformance, NodeCases) { EXPECT_GE(run_suite("node"), 1672); }
TEST(Conformance, ConvertedPyTorchModules) { EXPECT_GE(run_suite("pytorch-converted"), 69); }
TEST(Conformance, PyTorchOperators) { EXPECT_GE(run_suite("pytorch-operator"), 28); }
TEST(Conformance, SimpleModels) { EXPECT_GE(run_suite("simple"), 15); }

}  // namespace
}  // namespace whydiff::exact
