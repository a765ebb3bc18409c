#pragma once

#include "commands/doctor/failure.h"
#include "core/error.h"
#include "platform/process.h"
#include "protocol/protocol.h"

namespace whydiff {

/// A process of workers/stack. A refusal is an Error that names the code.
class StackWorker {
 public:
  /// `layer` is the one whose codes its library returns.
  StackWorker(Layer layer, double timeout, const Environment& environment = {});

  /// Gives the library's path.
  std::string load(const std::string& library);
  protocol::Message call(const protocol::Message& request, const std::string& doing);
  /// As `attempt`, and it keeps the code of a refusal.
  std::optional<ProbeFailure> step(ProbeStep name, const std::function<void()>& action);

 private:
  Layer layer_;
  double timeout_;
  Process process_;
  std::optional<std::int64_t> last_code_;
};

}  // namespace whydiff
