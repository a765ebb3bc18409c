#pragma once

#include <optional>
#include <vector>

#include "commands/doctor/failure.h"
#include "commands/doctor/hardware.h"

/// The layers above OpenCL's drivers.
namespace whydiff {

struct LayerContext {
  Hardware hardware;
  double timeout = 0;
};

struct LayerProbe {
  DoctorLayer layer;
  std::vector<Finding> findings;

  /// Marks the layer, and the part if one is named, as broken.
  void fail(const ProbeFailure& failure, const std::string& part = "");
  /// Marks the layer as broken.
  void add(Finding finding);
  /// `cause` is for a library that is there, and that the dynamic linker refuses.
  void fail_to_load(const std::string& library, ProbeFailure failure, Cause cause);
  /// Loads the first of these libraries that is installed. False if none is, or if that fails.
  bool load(const Names& libraries, const std::function<std::string(const std::string&)>& loader);
};

LayerProbe probe_level_zero(const LayerContext& context);
LayerProbe probe_sycl(const LayerContext& context);
LayerProbe probe_onednn(const LayerContext& context);
LayerProbe probe_openvino(const LayerContext& context);
LayerProbe probe_onnxruntime(const LayerContext& context);

}  // namespace whydiff
