#pragma once

#include "ir/graph.h"

namespace whydiff::generation {

/// In nats, at any token.
constexpr double kUsualMaxKl = 0.1;

/// The output of a language model that holds a row of logits for each token. Nothing for any other model.
std::optional<std::string> token_logits_of(const Graph& graph);

/// Whether each row of these logits is of a token, and not of padding.
std::vector<bool> rows_of_tokens(const Tensor& logits, const TensorMap& inputs);

}  // namespace whydiff::generation
