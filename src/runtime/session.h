#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

#include "ir/excerpt.h"
#include "platform/worker_failure.h"
#include "runtime/identity.h"
#include "runtime/spec.h"

namespace whydiff {

using TensorSink = std::function<void(const std::string& name, const Tensor& tensor)>;

/// A live runtime, with one model loaded at a time. A refusal by the runtime is an Error.
class Session {
 public:
  virtual ~Session() = default;

  /// The device and precision are those of the last model that was loaded.
  virtual const Identity& identity() const = 0;
  /// Loads the model's file as it is. The model must outlive its runs.
  virtual void load(const Model& model) = 0;
  virtual void load(const Model& model, const Excerpt& excerpt) = 0;
  /// Takes what it needs from `inputs`. Outputs that are not tensors of a type that whydiff holds are left out.
  virtual void run(const TensorMap& inputs, const TensorSink& sink) = 0;
  /// The optimiser passes that can be turned off by name.
  virtual Names passes() const { return {}; }

  TensorMap infer(const TensorMap& inputs);
};

/// `timeout` is in seconds, for each call to a worker.
std::unique_ptr<Session> open_session(const Spec& spec, double timeout);

}  // namespace whydiff
