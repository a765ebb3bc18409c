#pragma once

#include "commands/generate/decoder.h"
#include "decoders/ports.h"
#include "runtime/session.h"

namespace whydiff::generation {

/// Those inside branches too.
bool any_node(const Graph& graph, bool (*test)(const Node&));

/// A decoder whose cache goes in and out with each call, on any Session. The model must outlive it.
class OnnxDecoder final : public Decoder {
 public:
  OnnxDecoder(const Model& model, const std::string& spec, double timeout);

  const Identity& identity() const override { return identity_; }
  void forget() override;
  Prediction feed(const Tokens& tokens, Logits wanted) override;
  bool takes_batches() const override;
  double roundoff() const override;
  std::optional<std::int64_t> vocabulary() override { return ports_.vocabulary(); }
  void close() override { session_.reset(); }

  /// The inputs of the call that gives the logits after these tokens. It makes any calls that must come first.
  TensorMap prepare(const Tokens& tokens);
  const Ports& ports() const { return ports_; }

 private:
  TensorMap call(const TensorMap& inputs);
  std::vector<Tensor> newest_entries() const;

  const Model& model_;
  Ports ports_;
  Spec spec_;
  double timeout_;
  Identity identity_;
  std::unique_ptr<Session> session_;
  Tokens fed_;
  TensorMap cache_;
};

}  // namespace whydiff::generation
