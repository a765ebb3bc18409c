#pragma once

#include <optional>
#include <vector>

#include "commands/doctor/failure.h"
#include "commands/doctor/hardware.h"
#include "core/error.h"
#include "findings/doctor_results.h"
#include "platform/process.h"
#include "protocol/protocol.h"

/// The layers above OpenCL's drivers.
namespace whydiff {

struct LayerContext {
  Hardware hardware;
  double timeout = 0;
  /// Those of the drivers that work or are idle.
  Names platforms;
};

struct LayerProbe {
  DoctorLayer layer;
  std::vector<Finding> findings;

  /// Marks the layer, and the part if one is named, as broken.
  void fail(const Failure& failure, const std::string& part, const std::string& advice);
  void fail(Finding finding);
  /// `cause` is for a library that is there, and that the dynamic linker refuses.
  void fail_to_load(const std::string& library, Failure failure, Cause cause);
  /// Loads the first of these libraries that is installed. False if none is, or if that fails.
  bool load(const Names& libraries, const std::function<std::string(const std::string&)>& loader);
};

LayerProbe probe_icd_loader(const LayerContext& context);
LayerProbe probe_level_zero(const LayerContext& context);
LayerProbe probe_sycl(const LayerContext& context);
LayerProbe probe_onednn(const LayerContext& context);
LayerProbe probe_openvino(const LayerContext& context);
LayerProbe probe_onnxruntime(const LayerContext& context);

/// A process of workers/stack. A refusal is an Error that names the code.
class StackWorker {
 public:
  /// `api` is the one whose codes its library returns.
  StackWorker(std::string api, double timeout);

  /// Gives the library's path.
  std::string load(const std::string& library);
  protocol::Message call(const protocol::Message& request, const std::string& doing);
  /// As `attempt`, and it keeps the code of a refusal.
  std::optional<Failure> step(const std::string& name, const std::function<void()>& action);

 private:
  std::string api_;
  double timeout_;
  Process process_;
  std::optional<std::int64_t> last_code_;
};

}  // namespace whydiff
