#include "decoders/vocabulary.h"

#include <algorithm>

namespace whydiff::generation {
namespace {

/// A tagger has fewer labels than this, and a tokenizer more tokens.
constexpr std::int64_t kLeastVocabulary = 200;

}  // namespace

std::optional<std::string> token_logits_of(const Graph& graph) {
  const auto logits = std::ranges::find(graph.outputs, "logits", &ValueInfo::name);
  if (logits == graph.outputs.end() || std::ranges::count(graph.inputs, "input_ids", &ValueInfo::name) == 0)
    return std::nullopt;
  const auto is_cache = [](const ValueInfo& output) { return output.name.starts_with("present"); };
  const std::vector<Dimension> axes = logits->dimensions.value_or(std::vector<Dimension>{});
  const bool spans_vocabulary = axes.size() == 3 && axes.back().extent >= kLeastVocabulary;
  return spans_vocabulary || std::ranges::any_of(graph.outputs, is_cache) ? std::optional(logits->name) : std::nullopt;
}

std::vector<bool> rows_of_tokens(const Tensor& logits, const TensorMap& inputs) {
  std::vector<bool> rows(logits.size() == 0 || logits.shape().empty() ? 0 : logits.size() / logits.shape().back(),
                         true);
  const auto mask = inputs.find("attention_mask");
  // An encoder's mask is of other tokens.
  if (mask == inputs.end() || mask->second.size() != std::ssize(rows) || inputs.contains("decoder_input_ids"))
    return rows;
  for (std::size_t row = 0; row < rows.size(); ++row) rows[row] = mask->second.at(static_cast<std::int64_t>(row)) != 0;
  return rows;
}

}  // namespace whydiff::generation
