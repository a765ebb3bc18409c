#include "exact/registry.h"

#include <algorithm>
#include <unordered_map>

#include "exact/operators/counting.h"
#include "exact/operators/ggml/families.h"
#include "exact/operators/hosted.h"
#include "exact/operators/microsoft/float_families.h"
#include "exact/operators/microsoft/quantized_families.h"
#include "exact/operators/ml/families.h"
#include "exact/operators/openvino/layers.h"
#include "exact/opset.h"

namespace whydiff::exact {
namespace {

constexpr Index kNewestOpset = 27;

/// A new version of an operator nearly always brings a new type, input or attribute, which is refused by itself.
/// These are young, or have lately changed their meaning with no such sign.
constexpr std::string_view kUnsettled =
    "Attention AveragePool CausalConvWithState DFT GridSample GroupNormalization LinearAttention LpPool MaxPool "
    "Resize RoiAlign RotaryEmbedding STFT TensorScatter";

/// What follows a colon is no part of a word.
bool has_word(std::string_view words, std::string_view word) {
  while (!words.empty()) {
    const std::size_t length = std::min(words.find(' '), words.size());
    if (words.substr(0, std::min(words.find(':'), length)) == word) return true;
    words.remove_prefix(std::min(length + 1, words.size()));
  }
  return false;
}

struct DomainFamily {
  std::string_view domain;
  Family (*rows)();
};

constexpr std::string_view kClassical = "ai.onnx.ml";
constexpr std::string_view kMicrosoft = "com.microsoft";

/// An operator's first row counts.
constexpr DomainFamily kFamilies[] = {
    {"", activation_operators},
    {"", arithmetic_operators},
    {"", attention_operators},
    {"", cast_operators},
    {"", control_operators},
    {"", convolution_operators},
    {"", counting_operators},
    {"", detection_operators},
    {"", einsum_operators},
    {"", generator_operators},
    {"", grid_operators},
    {"", indexing_operators},
    {"", logic_operators},
    {"", matrix_operators},
    {"", normalization_operators},
    {"", pooling_operators},
    {"", quantization_operators},
    {"", ranking_operators},
    {"", recurrent_operators},
    {"", reduction_operators},
    {"", resize_operators},
    {"", sequence_operators},
    {"", shape_operators},
    {"", signal_operators},
    {"", slicing_operators},
    {"", softmax_operators},
    {"", unary_operators},

    {"", microsoft::misplaced_operators},
    {kMicrosoft, microsoft::activation_operators},
    {kMicrosoft, microsoft::attention_operators},
    {kMicrosoft, microsoft::copied_operators},
    {kMicrosoft, microsoft::expert_operators},
    {kMicrosoft, microsoft::fused_product_operators},
    {kMicrosoft, microsoft::grouped_attention_operators},
    {kMicrosoft, microsoft::normalization_operators},
    {kMicrosoft, microsoft::packing_operators},
    {kMicrosoft, microsoft::position_operators},
    {kMicrosoft, microsoft::block_quantized_operators},
    {kMicrosoft, microsoft::integer_product_operators},
    {kMicrosoft, microsoft::qlinear_operators},
    {kMicrosoft, microsoft::quantized_layer_operators},
    {kMicrosoft, microsoft_operators},

    {kClassical, ml_feature_operators},
    {kClassical, ml_linear_operators},
    {kClassical, ml_svm_operators},
    {kClassical, ml_tree_operators},

    {"ggml", ggml::elementwise_operators},
    {"ggml", ggml::movement_operators},
    {"ggml", ggml::product_operators},
    {"ggml", ggml::row_operators},
    {"ggml", ggml::sequence_operators},

    {"openvino", openvino::elementwise_layers},
    {"openvino", openvino::indexing_layers},
    {"openvino", openvino::interpolation_layers},
    {"openvino", openvino::movement_layers},
    {"openvino", openvino::normalization_layers},
    {"openvino", openvino::pooling_layers},
    {"openvino", openvino::product_layers},
    {"openvino", openvino::ranking_layers},
    {"openvino", openvino::recurrent_layers},
};

/// ONNX Runtime had these, or their 16-bit types, before ONNX did.
constexpr std::string_view kMicrosoftCopies[] = {"DequantizeLinear", "GatherND",       "GridSample",
                                                 "LinearAttention",  "QuantizeLinear", "Trilu"};
/// They bring this opset's types to older models.
constexpr Index kOpsetOfCopies = 21;

using Table = std::unordered_map<std::string_view, const Operator*>;

const Operator* find_row(std::string_view domain, std::string_view op_type) {
  static const auto domains = [] {
    std::unordered_map<std::string_view, Table> tables;
    for (const DomainFamily& family : kFamilies) {
      for (const Operator& row : family.rows()) tables[family.domain].emplace(row.op_type, &row);
    }
    for (const std::string_view copy : kMicrosoftCopies) tables[kMicrosoft].emplace(copy, tables[""].at(copy));
    return tables;
  }();
  const auto table = domains.find(domain);
  if (table == domains.end()) return nullptr;
  const auto found = table->second.find(op_type);
  return found == table->second.end() ? nullptr : found->second;
}

}  // namespace

const Operator* row_of(const Node& node) {
  return node.host ? &hosted_operator() : find_row(node.domain, node.op_type);
}

bool has_operator(const Node& node) {
  const Operator* row = row_of(node);
  return row != nullptr && row->run != nullptr;
}

Index opset_of(const Node& node, const Opsets& opsets) {
  const Operator* row = row_of(node);
  if (!node.domain.empty() && row != nullptr && row == find_row("", node.op_type)) return kOpsetOfCopies;
  if (const auto imported = opsets.find(node.domain); imported != opsets.end()) return imported->second;
  // Runtimes know their own domains, so tools often leave them out.
  require(!node.domain.empty(), "the model does not say which opset it uses");
  return 1;
}

const Operator& operator_for(const Node& node, Index opset) {
  if (!has_operator(node)) {
    throw Unsupported(
        fmt::format("{}{}{} is not implemented", node.domain, node.domain.empty() ? "" : ".", node.op_type));
  }
  const Operator& entry = *row_of(node);
  if (node.domain.empty() && opset > kNewestOpset && has_word(kUnsettled, node.op_type)) {
    throw Unsupported(fmt::format("{} is implemented up to opset {}, not {}", node.op_type, kNewestOpset, opset));
  }
  if (std::ssize(node.inputs) > entry.max_inputs) {
    throw Unsupported(fmt::format("{} with {} inputs is not implemented", node.op_type, node.inputs.size()));
  }
  for (const auto& [name, value] : node.attributes) {
    // Tools mark their own notes with a leading underscore.
    if (!name.starts_with('_') && !has_word(entry.attributes, name)) {
      throw Unsupported(fmt::format("{} with the attribute {} is not implemented", node.op_type, name));
    }
  }
  return entry;
}

}  // namespace whydiff::exact
