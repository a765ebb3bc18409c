#include "align/name_hints.h"

#include <algorithm>
#include <array>

#include "align/words.h"
#include "core/text.h"

namespace whydiff::align {
namespace {

std::string without_number(std::string_view word) {
  return lower_case(word.substr(0, word.find_last_not_of(kDigits) + 1));
}

/// The last word of the name that is among these, or that one of them starts, as in "conv2d".
std::string last_word_among(const std::string& text, std::initializer_list<std::string_view> known) {
  const std::vector<std::string_view> words = words_of(text);
  for (auto word = words.rbegin(); word != words.rend(); ++word) {
    const std::string bare = without_number(*word);
    for (const std::string_view each : known) {
      if (bare == each || (each.size() > 3 && bare.starts_with(each))) return std::string(each);
    }
  }
  return "";
}

template <std::size_t Count>
bool mentions(const std::string& text, const std::array<std::string_view, Count>& words) {
  const std::string lower = lower_case(text);
  return std::ranges::any_of(words_of(lower), [&](std::string_view word) {
    word = word.substr(0, word.find_last_not_of(kDigits) + 1);
    if (word.ends_with('s') && std::ranges::count(words, word.substr(0, word.size() - 1)) > 0) return true;
    return std::ranges::count(words, word) > 0;
  });
}

}  // namespace

bool is_named_as_end(const std::string& name) {
  const std::vector<std::string_view> words = words_of(name);
  const auto is_end_word = [](std::string_view word) {
    const std::string bare = without_number(word);
    return bare.empty() || bare == "out" || bare == "output" || bare == "head";
  };
  return says_output(name) || says_result(name) ||
         (!words.empty() && !is_number(words[0]) && std::ranges::all_of(words, is_end_word));
}

bool lies_beside_dumps(const std::string& name) { return name.starts_with("label") || loose_key(name) == "image"; }

std::string operator_word(const std::string& text) {
  return last_word_among(
      text, {"conv",    "matmul",  "gemm",      "linear", "dense",     "fc",        "add",    "sub",    "mul",
             "div",     "pow",     "sqrt",      "exp",    "erf",       "log",       "neg",    "relu",   "leakyrelu",
             "gelu",    "silu",    "tanh",      "act",    "sigmoid",   "softmax",   "clip",   "bn",     "batchnorm",
             "norm",    "ln",      "layernorm", "pool",   "maxpool",   "resize",    "cast",   "where",  "reshape",
             "permute", "squeeze", "unsqueeze", "expand", "transpose", "transdata", "concat", "reduce", "flatten"});
}

std::string stage_word(const std::string& text) { return last_word_among(text, {"layer", "block", "stage", "op"}); }

bool names_a_networks_values(const std::string& text) {
  return mentions(text, std::to_array<std::string_view>(
                            {"logit",   "prob",      "probability", "probabilities", "score",      "class",
                             "label",   "layer",     "conv",        "relu",          "softmax",    "matmul",
                             "token",   "embedding", "feature",     "pred",          "prediction", "confidence",
                             "conf",    "box",       "boxes",       "bbox",          "activation", "hidden",
                             "channel", "tensor",    "fc",          "attention",     "neuron",     "accuracy"}));
}

bool names_time(const std::string& heading) {
  // In capitals, T is a temperature.
  return heading != "T" &&
         mentions(heading, std::to_array<std::string_view>({"t", "time", "step", "iter", "iteration", "frame"}));
}

bool is_ascend_input(const std::string& op_type) { return op_type == "Data"; }

}  // namespace whydiff::align
