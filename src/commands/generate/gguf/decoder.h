#pragma once

#include "commands/generate/decoder.h"
#include "ir/ggml/importer.h"
#include "runtime/worker_session.h"

namespace whydiff::generation {

/// llama.cpp in a worker, which keeps the cache. The file must outlive it.
class LlamaDecoder final : public Decoder {
 public:
  LlamaDecoder(const ggml::Gguf& file, Spec spec, double timeout);

  const Identity& identity() const override { return identity_; }
  void forget() override { begin(keeps_layers_); }
  Prediction feed(const Tokens& tokens, Logits wanted) override;
  bool takes_batches() const override { return true; }
  double roundoff() const override;
  std::optional<std::int64_t> vocabulary() override;
  void close() override { session_.reset(); }

  const ggml::Gguf& file() const { return file_; }
  const Spec& spec() const { return spec_; }
  /// Throws if the SPEC asks for a smaller cache.
  void reserve(std::int64_t tokens);
  /// For the next load. The value must be a single one.
  void override_key(const std::string& key, const ggml::Metadatum& value);
  void keep_layers(bool keeps) { keeps_layers_ = keeps; }
  Tokens tokenize(const std::string& text);
  std::string spell(const Tokens& tokens);

  /// Empties the cache. A watched one lets the next two look inside.
  void begin(bool is_watched);
  /// As many tokens as one run of the graph takes, in turn.
  std::vector<Tokens> pieces_of(const Tokens& tokens) const;
  /// Feeds one piece with every node by itself.
  std::vector<ggml::Record> record(const Tokens& piece);
  /// Feeds one piece with only its first so many kernels by themselves, and gives the logits.
  Tensor feed_apart(const Tokens& piece, std::int64_t kernels);

 private:
  WorkerSession& session();
  void require_tokenizer() const;
  std::vector<Tensor> ask(const std::string& verb, const Tokens& tokens, std::map<std::string, std::string> settings,
                          Names* words = nullptr);

  const ggml::Gguf& file_;
  Spec spec_;
  double timeout_;
  Identity identity_;
  std::unique_ptr<WorkerSession> session_;
  std::map<std::string, std::string> load_settings_;
  std::int64_t vocabulary_ = 0;
  std::int64_t context_ = 0;
  std::int64_t at_once_;
  bool keeps_layers_ = false;
};

}  // namespace whydiff::generation
