#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "platform/library.h"

namespace whydiff::worker {

/// ggml_tensor. LlamaApi refuses a build in which it lies otherwise.
struct GgmlTensor {
  int type;
  void* buffer;
  std::array<std::int64_t, 4> extents;
  std::array<std::size_t, 4> strides;
  int operation;
  std::array<std::int32_t, 16> parameters;
  std::int32_t flags;
  std::array<GgmlTensor*, 10> sources;
  GgmlTensor* owner;
  std::size_t offset;
  char* data;
  std::array<char, 64> name;
  void* extra;
  std::array<char, 8> padding;
};

/// libllama, and the two libraries of ggml's under it.
class LlamaApi {
 public:
  explicit LlamaApi(const std::string& path);

  bool has(const std::string& function) const;
  template <typename Result = void, typename... Arguments>
  Result call(const std::string& function, Arguments... arguments) const {
    return library_with_function(function).get<Result(Arguments...)>(function)(arguments...);
  }

  std::string version() const;
  /// ggml's number for a type, such as "q8_0".
  int type_named(const std::string& name) const;

 private:
  const Library& library_with_function(const std::string& function) const;
  void check_tensor_layout() const;

  std::vector<Library> libraries_;
};

/// The error for a build that whydiff would misread. `what` completes "its ...".
[[noreturn]] void refuse_build(const std::string& what);

}  // namespace whydiff::worker
