#pragma once

#include <memory>

#include "commands/kernel/device_spec.h"
#include "findings/report.h"
#include "runtime/opencl_worker.h"

namespace whydiff::kernel {

/// One OpenCL device with its context, in a worker that has loaded no other driver.
struct Device {
  std::unique_ptr<OpenclWorker> worker;
  Identity identity;
  /// Equal for the same device in another worker.
  std::string key;
  bool has_double = false;
  double timeout = 0;
};

/// Throws Error unless the SPEC picks one device, and WorkerFailure if the driver that it names dies.
Device open_device(const DeviceSpec& spec, double timeout);

}  // namespace whydiff::kernel
