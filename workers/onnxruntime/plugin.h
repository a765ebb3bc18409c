#pragma once

#include <string>
#include <vector>

#include "onnxruntime/api.h"

namespace whydiff::worker {

/// A provider in a library of its own, and one of its devices.
class Plugin {
 public:
  static bool is_supported_by(const Ort& ort);

  /// Some plugins call their provider by the name that they are registered under. `wanted` is one of `devices`, or ""
  /// for the first.
  Plugin(const Ort& ort, OrtEnv* environment, const std::string& name, const std::string& path,
         const std::string& wanted);

  /// "NPU", "GPU", "GPU.1", "CPU", with accelerators first.
  std::vector<std::string> devices() const;
  /// Nothing below may be asked unless it has the device that is wanted.
  bool has_device() const { return chosen_ != nullptr; }

  const std::string& provider() const { return provider_; }
  bool is_npu() const { return chosen_->type == "NPU"; }
  /// What does the work of a loaded model: "NVIDIA GPU", or the processor for a simulator or a software adapter.
  std::string hardware() const;
  void append_to(OrtSessionOptions* session, protocol::Settings options) const;

 private:
  struct Device {
    const void* handle;
    std::string type;
    std::string description;
    std::string name;
  };

  const Ort& ort_;
  OrtEnv* environment_;
  std::string provider_;
  std::vector<Device> devices_;
  const Device* chosen_ = nullptr;
};

}  // namespace whydiff::worker
