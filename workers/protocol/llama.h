#pragma once

#include <array>
#include <cstdint>
#include <string_view>

/// What whydiff and the worker for llama.cpp say to each other, beside `open` and `load`.
///
/// `tokenize` takes the setting `text`, and `spell` a tensor of tokens. `forget` makes an empty cache for so many
/// `tokens`, which come so many `at_once`; only if it is `watched` may later calls look inside. `feed` decodes a tensor
/// of tokens, and gives the last one's logits, or with `all` each one's. With `layers`, each layer's result follows
/// them. With `record`, a table of GraphTensor does, and then the data that it counts. With `apart`, so many nodes run
/// one by one, and the rest together.
namespace whydiff::protocol {

/// The keys of `config.`, by llama.cpp's names.
constexpr std::string_view kLlamaSettings =
    "n_gpu_layers n_ctx n_ubatch flash_attn type_k type_v offload_kqv rope_freq_base rope_freq_scale";

/// The scheduler calls its copy of a tensor for another backend BACKEND#NAME#NUMBER.
inline std::string_view original_name(std::string_view name) {
  const std::size_t first = name.find('#');
  return first == std::string_view::npos ? name : name.substr(first + 1, name.rfind('#') - first - 1);
}

/// A tensor of ggml's graph, in execution order. Numbers that differ between builds are given by name.
struct GraphTensor {
  using Word = std::array<char, 64>;
  static constexpr std::int64_t kNone = -1;

  Word name{};
  /// Empty unless it computes.
  Word operation{};
  Word type{};
  Word device{};
  /// Elements and bytes, the innermost axis first.
  std::array<std::int64_t, 4> extents{};
  std::array<std::int64_t, 4> strides{};
  /// The row of the tensor that owns its memory, and how many bytes into that it starts.
  std::int64_t owner = kNone;
  std::int64_t offset = 0;
  std::array<std::int64_t, 10> sources{};
  std::array<std::int32_t, 16> parameters{};
  /// Which of the reply's data is its own: a result, or what an input held. Weights and views have none.
  std::int64_t data = kNone;
};

}  // namespace whydiff::protocol
