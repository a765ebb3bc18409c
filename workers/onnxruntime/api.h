#pragma once

#include <onnxruntime_c_api.h>

#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <string>

#include "host/host.h"

namespace whydiff::worker {

/// ONNX Runtime's table of functions, with its statuses turned into exceptions.
class Ort {
 public:
  /// From ONNX Runtime 1.16. Later libraries keep every earlier version's table.
  static constexpr int kApiVersion = 16;

  explicit Ort(const std::string& path)
      : library_(path),
        base_(library_.get<decltype(OrtGetApiBase)>("OrtGetApiBase")()),
        api_(base_->GetApi(kApiVersion)) {
    if (api_ == nullptr) throw std::runtime_error("ONNX Runtime " + version() + " is too old: 1.16 or later is needed");
  }

  const OrtApi* operator->() const { return api_; }
  const Library& library() const { return library_; }
  std::string version() const { return base_->GetVersionString(); }
  /// Whether the table goes on to the functions of release 1.`minor`. Asking GetApi for them would print a complaint.
  bool has_api(int minor) const {
    const std::string text = version();
    return !text.starts_with("1.") || std::strtol(&text[2], nullptr, 10) >= minor;
  }

  void check(OrtStatus* status) const {
    if (status == nullptr) return;
    const std::string message = api_->GetErrorMessage(status);
    api_->ReleaseStatus(status);
    throw std::runtime_error(message);
  }

 private:
  Library library_;
  const OrtApiBase* base_;
  const OrtApi* api_;
};

/// An object and the function that releases it.
template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

}  // namespace whydiff::worker
