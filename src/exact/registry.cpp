#include "exact/registry.h"

#include <algorithm>
#include <unordered_map>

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

using Table = std::unordered_map<std::string_view, const Operator*>;

Table table_of(std::initializer_list<Family> families) {
  Table table;
  for (const Family family : families) {
    for (const Operator& row : family) table.emplace(row.op_type, &row);
  }
  return table;
}

const Table& onnx_table() {
  static const Table table =
      table_of({activation_operators(), arithmetic_operators(),    attention_operators(),  cast_operators(),
                control_operators(),    convolution_operators(),   detection_operators(),  einsum_operators(),
                generator_operators(),  grid_operators(),          indexing_operators(),   logic_operators(),
                matrix_operators(),     normalization_operators(), pooling_operators(),    quantization_operators(),
                ranking_operators(),    recurrent_operators(),     reduction_operators(),  resize_operators(),
                sequence_operators(),   shape_operators(),         signal_operators(),     slicing_operators(),
                softmax_operators(),    unary_operators(),         unevaluated_operators()});
  return table;
}

const Table& microsoft_table() {
  static const Table table = [] {
    Table rows = table_of({microsoft_operators()});
    // Before ONNX had 16-bit quantization, ONNX Runtime gave it to copies of these two.
    for (const std::string_view copy : {"QuantizeLinear", "DequantizeLinear"})
      rows.emplace(copy, onnx_table().at(copy));
    return rows;
  }();
  return table;
}

const Operator* row_in(const Table& table, const Node& node) {
  const auto found = table.find(node.op_type);
  return found == table.end() ? nullptr : found->second;
}

}  // namespace

const Operator* row_of(const Node& node) {
  if (node.domain.empty()) return row_in(onnx_table(), node);
  if (node.domain == "com.microsoft") return row_in(microsoft_table(), node);
  static const Table openvino_table = table_of({openvino_operators()});
  return node.domain == "openvino" ? row_in(openvino_table, node) : nullptr;
}

bool has_operator(const Node& node) {
  const Operator* row = row_of(node);
  return node.domain.empty() && row != nullptr && row->run != nullptr;
}

const Operator& operator_for(const Node& node, Index opset) {
  const Operator* row = row_in(onnx_table(), node);
  if (row == nullptr || row->run == nullptr) throw Unsupported(fmt::format("{} is not implemented", node.op_type));
  const Operator& entry = *row;
  if (opset > kNewestOpset && has_word(kUnsettled, node.op_type)) {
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
