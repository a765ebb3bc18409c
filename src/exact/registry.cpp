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

bool has_word(std::string_view words, std::string_view word) {
  while (!words.empty()) {
    const std::size_t length = std::min(words.find(' '), words.size());
    if (words.substr(0, length) == word) return true;
    words.remove_prefix(std::min(length + 1, words.size()));
  }
  return false;
}

std::unordered_map<std::string_view, const Operator*> all_operators() {
  std::unordered_map<std::string_view, const Operator*> operators;
  for (const Family family :
       {activation_operators(), arithmetic_operators(),    attention_operators(), cast_operators(),
        control_operators(),    convolution_operators(),   detection_operators(), einsum_operators(),
        generator_operators(),  grid_operators(),          indexing_operators(),  logic_operators(),
        matrix_operators(),     normalization_operators(), pooling_operators(),   quantization_operators(),
        ranking_operators(),    recurrent_operators(),     reduction_operators(), resize_operators(),
        sequence_operators(),   shape_operators(),         signal_operators(),    slicing_operators(),
        softmax_operators(),    unary_operators()}) {
    for (const Operator& entry : family) operators.emplace(entry.op_type, &entry);
  }
  return operators;
}

const std::unordered_map<std::string_view, const Operator*>& operators() {
  static const auto table = all_operators();
  return table;
}

}  // namespace

bool has_operator(const Node& node) { return node.domain.empty() && operators().contains(node.op_type); }

const Operator& operator_for(const Node& node, Index opset) {
  const auto found = operators().find(node.op_type);
  if (found == operators().end()) throw Unsupported(fmt::format("{} is not implemented", node.op_type));
  const Operator& entry = *found->second;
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
