#include "decoders/ports.h"

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <numeric>

#include "core/error.h"
#include "inputs/inputs.h"
#include "ir/edges.h"
#include "platform/encoding.h"
#include "platform/system.h"

namespace whydiff::generation {
namespace {

enum class Use : std::uint8_t {
  tokens,
  mask,
  positions,
  segments,
  has_past,
  past_length,
  total_length,
  last_position,
  logits_kept
};

const std::map<std::string, Use> kUses{{"input_ids", Use::tokens},
                                       {"attention_mask", Use::mask},
                                       {"position_ids", Use::positions},
                                       {"cache_position", Use::positions},
                                       {"token_type_ids", Use::segments},
                                       {"use_cache_branch", Use::has_past},
                                       {"past_sequence_length", Use::past_length},
                                       {"total_sequence_length", Use::total_length},
                                       {"seqlens_k", Use::last_position},
                                       {"num_logits_to_keep", Use::logits_kept},
                                       {"logits_to_keep", Use::logits_kept}};

[[noreturn]] void refuse(const Model& model, const std::string& reason) {
  throw Error(
      "{} is no decoder that `generate` can drive: {}. It expects the inputs input_ids and perhaps attention_mask, "
      "position_ids, use_cache_branch and past_key_values.N.key and .value, with open lengths, and the outputs logits "
      "and present.N.key and .value. `whydiff run` takes any model.",
      model.path, reason);
}

/// What is left of a cache's name on both sides: "0key" of past_key_values.0.key and of present.0.key.
std::optional<std::string> cache_key(const std::string& name, const std::string& tense) {
  if (!name.starts_with(tense)) return std::nullopt;
  std::string key = name.substr(tense.size());
  std::erase_if(key, [](char letter) { return letter == '.' || letter == '_'; });
  for (const std::string_view filler : {"keyvalues", "keyvalue"}) {
    if (key.starts_with(filler)) key.erase(0, filler.size());
  }
  return key;
}

std::int64_t first_number_in(const std::string& name) {
  return std::strtol(name.c_str() + std::min(name.find_first_of("0123456789"), name.size()), nullptr, 10);
}

/// ONNX Runtime GenAI leaves the size of a head open in the model, and writes it beside that.
std::int64_t stated_head_size(const Model& model, const std::string& input) {
  const std::filesystem::path path = std::filesystem::path(model.path).replace_filename("genai_config.json");
  if (std::filesystem::exists(path)) {
    const auto config = nlohmann::json::parse(read_text(File::open(path.string())), nullptr, false);
    const nlohmann::json::json_pointer place("/model/decoder/head_size");
    if (config.contains(place) && config.at(place).is_number_unsigned()) return config.at(place);
  }
  refuse(model,
         fmt::format("the last axis of {} is open, and no genai_config.json beside it gives a head_size", input));
}

Ports::Cache cache_for(const Model& model, const ValueInfo& input, const std::string& present, const Dimension& batch) {
  if (!input.dtype || !input.dimensions) refuse(model, input.name + " has no type or no shape");
  const std::vector<Dimension>& dimensions = *input.dimensions;
  Shape shape(dimensions.size());
  std::ranges::transform(dimensions, shape.begin(), &Dimension::extent);
  if (std::ranges::count_if(shape, [](std::int64_t extent) { return extent < 0; }) > 2 && shape.back() < 0)
    shape.back() = stated_head_size(model, input.name);
  Shape open;
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] < 0) open.push_back(axis);
  }
  // Of two, the batch is the first unless its name says otherwise.
  const auto is_batch = [&](std::int64_t axis) {
    return !batch.symbol.empty() && dimensions[axis].symbol == batch.symbol;
  };
  if (open.size() > 2)
    refuse(model, fmt::format("{} is {}, with too many open axes", input.name, declared_shape(input)));
  std::optional<std::int64_t> length;
  if (open.size() == 2) length = is_batch(open[1]) ? open[0] : open[1];
  if (open.size() == 1 && !is_batch(open[0]) && (open[0] > 0 || batch.extent >= 0)) length = open[0];
  for (const std::int64_t axis : open) shape[axis] = axis == length ? 0 : 1;
  return {input.name, present, Tensor(*input.dtype, shape), length, first_number_in(input.name)};
}

/// With axes of one value in front, up to the declared rank.
Tensor shaped_for(const ValueInfo& input, const Tokens& values) {
  Shape shape(input.dimensions ? input.dimensions->size() : 2, 1);
  if (!shape.empty()) shape.back() = std::ssize(values);
  return Tensor::from_integers(input.dtype.value_or(DType::i64), shape, values);
}

}  // namespace

Ports::Ports(const Model& model) : model_(model), tokens_("input_ids") {
  const Graph& graph = model.graph;
  const auto ids = std::ranges::find(graph.inputs, tokens_, &ValueInfo::name);
  if (ids == graph.inputs.end()) refuse(model, fmt::format("its inputs are {}", listed(names_of(graph.inputs))));
  const std::vector<Dimension> axes = ids->dimensions.value_or(std::vector<Dimension>(2));
  if (axes.empty() || axes.back().extent > 1 || axes.front().extent > 1)
    refuse(model, fmt::format("input_ids has the fixed shape {}", declared_shape(*ids)));
  // Optimum traced that file with one token, and so without a causal mask, but left its length open.
  takes_one_token_ = axes.back().extent == 1 || file_name_of(model.path).starts_with("decoder_with_past_model");
  is_merged_ = std::ranges::count(graph.inputs, "use_cache_branch", &ValueInfo::name) > 0;

  std::map<std::string, std::string> presents;
  for (const ValueInfo& output : graph.outputs) {
    if (const auto key = cache_key(output.name, "present")) presents[*key] = output.name;
    if (output.name != "logits") continue;
    logits_ = output.name;
    if (output.dimensions && !output.dimensions->empty() && output.dimensions->back().extent > 0)
      vocabulary_ = output.dimensions->back().extent;
  }
  if (logits_.empty()) refuse(model, fmt::format("its outputs are {}", listed(names_of(graph.outputs))));

  for (const ValueInfo& input : graph.inputs) {
    if (kUses.contains(input.name)) {
      const bool is_row =
          kUses.at(input.name) != Use::mask || !input.dimensions ||
          (input.dimensions->size() <= 2 && !input.dimensions->empty() && input.dimensions->back().extent < 0);
      if (!is_row) refuse(model, fmt::format("{} has the shape {}", input.name, declared_shape(input)));
      continue;
    }
    const std::optional<std::string> key = cache_key(input.name, "past");
    if (!key) refuse(model, fmt::format("it also needs the input {}", input.name));
    if (!presents.contains(*key)) refuse(model, fmt::format("no output continues {}", input.name));
    caches_.push_back(cache_for(model, input, presents.at(*key), axes.front()));
  }
  if (takes_one_token_ && caches_.empty()) refuse(model, "it takes one token, and no past");
}

TensorMap Ports::inputs_for(const Tokens& tokens, std::int64_t earlier, const TensorMap& cache) const {
  TensorMap inputs = cache;
  for (const Cache& each : caches_) inputs.emplace(each.past, each.empty);
  const std::int64_t total = earlier + std::ssize(tokens);
  Tokens positions(tokens.size());
  std::iota(positions.begin(), positions.end(), earlier);
  const auto values_for = [&](Use use) -> Tokens {
    switch (use) {
      case Use::tokens: return tokens;
      case Use::mask: return Tokens(total, 1);
      case Use::positions: return positions;
      case Use::segments: return Tokens(tokens.size(), 0);
      case Use::has_past: return {earlier > 0 ? 1 : 0};
      case Use::past_length: return {earlier};
      case Use::total_length: return {total};
      case Use::last_position: return {total - 1};
      case Use::logits_kept: break;
    }
    return {std::ssize(tokens)};
  };
  for (const ValueInfo& input : model_.graph.inputs) {
    if (kUses.contains(input.name)) inputs[input.name] = shaped_for(input, values_for(kUses.at(input.name)));
  }
  return inputs;
}

}  // namespace whydiff::generation
