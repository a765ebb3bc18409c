#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>

#include "host/host.h"

namespace whydiff::worker {

/// OpenVINO's C API, called by name. It is made of opaque pointers and the three structures below, which have not
/// changed since 2023.0, so the build needs no header and one worker serves every release.
class OpenVinoApi {
 public:
  using Handle = std::shared_ptr<void>;

  struct Shape {
    std::int64_t rank = 0;
    std::int64_t* dims = nullptr;
  };
  struct Version {
    const char* build = nullptr;
    const char* description = nullptr;
  };
  struct Devices {
    char** names = nullptr;
    std::size_t size = 0;
  };

  explicit OpenVinoApi(const std::string& path) : library_(path) {}

  bool has(const std::string& function) const { return library_.find<void()>(function) != nullptr; }

  /// Gives the status, 0 for success. Arguments must have exactly the types of the parameters.
  template <typename... Args>
  int attempt(const std::string& function, Args... args) const {
    return library_.get<int(Args...)>(function)(args...);
  }

  template <typename... Args>
  void call(const std::string& function, Args... args) const {
    check(function, attempt(function, args...));
  }

  /// Calls a function whose last parameter receives an object, which `destructor` frees.
  template <typename... Args>
  Handle create(const std::string& function, const std::string& destructor, Args... args) const {
    void* object = nullptr;
    call(function, args..., &object);
    return own(object, destructor);
  }

  /// Calls a function whose last parameter receives a string. Empty if it fails.
  template <typename... Args>
  std::string text(const std::string& function, Args... args) const {
    char* result = nullptr;
    if (attempt(function, args..., &result) != 0) return "";
    const Handle owner = own(result, "ov_free");
    return result;
  }

  Handle own(void* object, const std::string& destructor) const {
    return {object, library_.get<void(void*)>(destructor)};
  }

  void check(const std::string& function, int status) const {
    if (status == 0) return;
    auto* last_message = library_.find<const char*()>("ov_get_last_err_msg");
    const char* message = last_message == nullptr ? nullptr : last_message();
    if (message == nullptr) message = library_.get<const char*(int)>("ov_get_error_info")(status);
    throw std::runtime_error(function + ": " + message);
  }

  const Library& library() const { return library_; }

 private:
  Library library_;
};

}  // namespace whydiff::worker
