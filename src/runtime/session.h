#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

#include "core/report.h"
#include "graph/excerpt.h"
#include "runtime/spec.h"

namespace whydiff {

/// A worker died, stalled or left without a word. The diagnosis turns this into a finding.
class WorkerFailure : public std::runtime_error {
 public:
  WorkerFailure(Cause what_happened, const std::string& summary, Names last_lines)
      : std::runtime_error(summary), cause(what_happened), log(std::move(last_lines)) {}

  Cause cause;
  /// The end of what it printed.
  Names log;
};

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
