#include "commands/generate/gguf/decoder.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "exact/layout.h"
#include "protocol/llama.h"
#include "protocol/protocol.h"
#include "replay/arithmetic.h"

namespace whydiff::generation {
namespace {

using protocol::GraphTensor;

/// llama.cpp's own.
constexpr std::int64_t kUsualPiece = 512;
/// It pads the cache to a multiple of this anyway.
constexpr std::int64_t kCachePadding = 256;

std::int64_t count_in(const Spec& spec, const std::string& key, std::int64_t otherwise) {
  if (!spec.config.contains(key)) return otherwise;
  const std::string& text = spec.config.at(key);
  std::int32_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size() || count < 1)
    throw Error("in \"{}\", {} takes a whole number from 1 up.", spec.text, key);
  return count;
}

WorkerFailure garbage() { return {Cause::crash, "sent garbage while decoding", {}}; }

std::string text_of(const GraphTensor::Word& word) { return {word.begin(), std::ranges::find(word, '\0')}; }

ggml::Record record_of(const GraphTensor& row, std::size_t position, std::span<const Tensor> data) {
  const auto earlier = [&](std::int64_t other, std::size_t end) -> std::optional<std::size_t> {
    if (other < GraphTensor::kNone || other >= static_cast<std::int64_t>(end)) throw garbage();
    return other == GraphTensor::kNone ? std::nullopt : std::optional<std::size_t>(other);
  };
  ggml::Record record{.name = text_of(row.name),
                      .operation = text_of(row.operation),
                      .device = text_of(row.device),
                      .type = ggml::type_named(text_of(row.type)),
                      .shape = {row.extents.rbegin(), row.extents.rend()},
                      .strides = {row.strides.rbegin(), row.strides.rend()},
                      .owner = earlier(row.owner, position),
                      .offset = row.offset,
                      .parameters = row.parameters};
  if (record.type == nullptr)
    throw Error("llama.cpp holds \"{}\" as {}, which whydiff does not know.", record.name, text_of(row.type));
  if (const std::string_view original = protocol::original_name(record.name); original != record.name)
    record.copied_from = original;
  for (const std::int64_t source : row.sources) record.sources.push_back(earlier(source, position));
  if (const std::optional<std::size_t> own = earlier(row.data, data.size())) record.data = data[*own];
  if (!record.operation.empty() && !record.data) throw garbage();
  return record;
}

}  // namespace

LlamaDecoder::LlamaDecoder(const ggml::Gguf& file, Spec spec, double timeout)
    : file_(file),
      spec_(std::move(spec)),
      timeout_(timeout),
      identity_{spec_.text},
      at_once_(count_in(spec_, "n_ubatch", kUsualPiece)) {
  if (spec_.runtime != RuntimeKind::llama) {
    throw Error(
        "{} cannot run {}: only llama.cpp runs GGUF files. Use llama, llama:CPU or llama:DEVICE. Its operators are "
        "still checked in float64.",
        spec_.text, file.path);
  }
}

WorkerSession& LlamaDecoder::session() {
  if (session_) return *session_;
  auto session = std::make_unique<WorkerSession>(spec_, timeout_);
  identity_ = session->identity();
  Names weights(file_.weights.size());
  std::ranges::transform(file_.weights, weights.begin(), &ggml::Weight::name);
  load_settings_["weights"] = joined(weights, "\n");
  const protocol::Message reply = session->load_as_it_is(file_.path, file_.parts, load_settings_);
  vocabulary_ = protocol::count_in(reply.settings, "vocabulary");
  identity_ = session->identity();
  return *(session_ = std::move(session));
}

std::optional<std::int64_t> LlamaDecoder::vocabulary() {
  session();
  return vocabulary_;
}

void LlamaDecoder::reserve(std::int64_t tokens) {
  context_ = count_in(spec_, "n_ctx", exact::ceil_div(tokens, kCachePadding) * kCachePadding);
  if (context_ < tokens - 1)
    throw Error("in \"{}\", n_ctx is too small for {} tokens. Raise it, or lower --tokens.", spec_.text, tokens);
  at_once_ = std::min(at_once_, context_);
}

void LlamaDecoder::override_key(const std::string& key, const ggml::Metadatum& value) {
  const auto set = [&](const char* kind, std::string text) {
    load_settings_ = {{"key", key}, {"kind", kind}, {"value", std::move(text)}};
  };
  if (const auto* truth = std::get_if<bool>(&value)) set("bool", *truth ? "1" : "0");
  if (const auto* whole = std::get_if<std::int64_t>(&value)) set("int", std::to_string(*whole));
  if (const auto* real = std::get_if<double>(&value)) set("float", fmt::format("{}", *real));
  if (const auto* text = std::get_if<std::string>(&value)) set("text", *text);
}

double LlamaDecoder::roundoff() const {
  const auto is_in_blocks = [](const ggml::Type* type) { return type != nullptr && !type->plain; };
  const auto cache_is_in_blocks = [&](const std::string& key) {
    return spec_.config.contains(key) && is_in_blocks(ggml::type_named(lower_case(spec_.config.at(key))));
  };
  const auto is_coarse = [&](const ggml::Weight& weight) {
    return is_in_blocks(weight.type) || weight.type->plain == DType::bf16;
  };
  const bool has_8_bits =
      std::ranges::any_of(file_.weights, is_coarse) || cache_is_in_blocks("type_k") || cache_is_in_blocks("type_v");
  return roundoff_of(has_8_bits ? Number::i8 : Number::f16);
}

std::vector<Tensor> LlamaDecoder::ask(const std::string& verb, const Tokens& tokens, protocol::Settings settings,
                                      Names* words) {
  WorkerSession& worker = session();
  worker.worker().clear_tensors();
  protocol::Message request{verb, std::move(settings)};
  request.tensors = {worker.put("tokens", Tensor::from_integers(DType::i32, {std::ssize(tokens)}, tokens))};
  const protocol::Message reply = worker.call(request, "running " + file_.path, "");
  if (words != nullptr) *words = reply.names;
  std::vector<Tensor> tensors;
  for (const protocol::TensorRecord& record : reply.tensors) {
    const std::optional<Tensor> tensor = worker.get(record);
    if (!tensor) throw garbage();
    tensors.push_back(*tensor);
  }
  worker.worker().clear_tensors();
  const bool has_logits = !tensors.empty() && tensors[0].shape().size() == 2 && tensors[0].size() > 0 &&
                          tensors[0].shape()[1] == vocabulary_;
  if (verb == "feed" && !has_logits) throw garbage();
  return tensors;
}

/// llama.cpp aborts if it is asked without one.
void LlamaDecoder::require_tokenizer() const {
  const std::string kind = file_.text("tokenizer.ggml.model");
  if (kind.empty() || kind == "none" || kind == "no_vocab")
    throw Error("{} holds no tokenizer. Give tokens with --prompt-ids.", file_.path);
}

Tokens LlamaDecoder::tokenize(const std::string& text) {
  require_tokenizer();
  const exact::Integers tokens(ask("tokenize", {}, {{"text", text}}).at(0));
  return {tokens.begin(), tokens.end()};
}

std::string LlamaDecoder::spell(const Tokens& tokens) {
  require_tokenizer();
  Names pieces;
  ask("spell", tokens, {}, &pieces);
  return joined(pieces, "");
}

void LlamaDecoder::begin(bool is_watched) {
  protocol::Settings settings{{"tokens", std::to_string(context_)}, {"at_once", std::to_string(at_once_)}};
  if (is_watched) settings["watched"] = "yes";
  ask("forget", {}, settings);
}

std::vector<Tokens> LlamaDecoder::pieces_of(const Tokens& tokens) const {
  std::vector<Tokens> pieces;
  for (std::int64_t first = 0; first < std::ssize(tokens); first += at_once_)
    pieces.push_back(exact::part_of(tokens, first, first + at_once_));
  return pieces;
}

Prediction LlamaDecoder::feed(const Tokens& tokens, Logits wanted) {
  protocol::Settings settings;
  if (wanted == Logits::all) settings["all"] = "yes";
  if (keeps_layers_) settings["layers"] = "yes";
  std::vector<exact::Value> rows;
  std::vector<Tensor> reply;
  for (const Tokens& piece : pieces_of(tokens)) {
    reply = ask("feed", piece, settings);
    if (wanted == Logits::last) rows.clear();
    rows.emplace_back(reply[0]);
  }
  return {rows.size() == 1 ? reply[0] : exact::concatenated(rows, 0).tensor, {reply.begin() + 1, reply.end()}};
}

std::vector<ggml::Record> LlamaDecoder::record(const Tokens& piece) {
  const std::vector<Tensor> reply = ask("feed", piece, {{"record", "yes"}});
  if (reply.size() < 2) throw garbage();
  std::vector<ggml::Record> records;
  for (std::size_t i = 0; i < reply[1].byte_size() / sizeof(GraphTensor); ++i) {
    GraphTensor row;
    std::memcpy(&row, reply[1].data() + i * sizeof row, sizeof row);
    records.push_back(record_of(row, i, std::span(reply).subspan(2)));
  }
  return records;
}

Tensor LlamaDecoder::feed_apart(const Tokens& piece, std::int64_t kernels) {
  return ask("feed", piece, {{"apart", std::to_string(kernels)}})[0];
}

}  // namespace whydiff::generation
