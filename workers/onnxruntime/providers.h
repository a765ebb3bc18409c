#pragma once

#include <string>
#include <vector>

#include "onnxruntime/api.h"

namespace whydiff::worker {

/// The providers that the library was built with, as `short_name` gives them.
std::vector<std::string> built_in_providers(const Ort& ort);

/// Appends one of those.
void append_provider(const Ort& ort, OrtSessionOptions* session, const std::string& provider,
                     const protocol::Settings& options);

/// "CUDA" for "CUDAExecutionProvider", and back.
std::string short_name(std::string provider);
std::string long_name(const std::string& provider);

/// Options as the C API takes them. They point into the settings.
struct KeysAndValues {
  explicit KeysAndValues(const protocol::Settings& options);

  std::vector<const char*> keys;
  std::vector<const char*> values;
};

}  // namespace whydiff::worker
