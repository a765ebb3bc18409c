#pragma once

#include <optional>

#include "core/file.h"
#include "runtime/process.h"
#include "runtime/session.h"

namespace whydiff {

namespace protocol {
struct Message;
}

/// A vendor's runtime, in a process of its own.
class WorkerSession final : public Session {
 public:
  WorkerSession(Spec spec, double timeout);

  const Identity& identity() const override { return identity_; }
  void load(const Model& model) override;
  void load(const Model& model, const Excerpt& excerpt) override;
  /// Loads a model of this node alone. False if the node cannot be written.
  bool load(const Node& node, const TensorMap& inputs, const Opsets& opsets);
  void run(const TensorMap& inputs, const TensorSink& sink) override;
  Names passes() const override;

 private:
  void load_file(const Model& model, bool external_weights);
  /// `doing` completes "while ...". A refusal is an Error that ends with `remedy`.
  protocol::Message call(const protocol::Message& request, const std::string& doing, std::string_view remedy);

  Spec spec_;
  double timeout_;
  Identity identity_;
  File tensor_file_;
  File model_file_;
  Process process_;
  std::string model_path_;
  Names inputs_;
  Names outputs_;
  Names logged_passes_;
};

}  // namespace whydiff
