#include "runtime/session.h"

#include "runtime/built_in_session.h"
#include "runtime/runner_session.h"
#include "runtime/worker_session.h"

namespace whydiff {

TensorMap Session::infer(const TensorMap& inputs) {
  TensorMap outputs;
  run(inputs, [&](const std::string& name, const Tensor& tensor) { outputs[name] = tensor; });
  return outputs;
}

std::unique_ptr<Session> open_session(const Spec& spec, double timeout) {
  if (spec.is_built_in()) return open_built_in_session(spec, timeout);
  if (spec.runtime == RuntimeKind::python) return open_runner_session(spec, timeout);
  return std::make_unique<WorkerSession>(spec, timeout);
}

}  // namespace whydiff
