#pragma once

#include <string>

#include "onnxruntime/api.h"

namespace whydiff::worker {

/// The library's own name for the provider that `device` means: "CUDA" for "cuda". Throws if it has none.
std::string provider_named(const Ort& ort, const std::string& device);

void append_provider(const Ort& ort, OrtSessionOptions* session, const std::string& provider,
                     const protocol::Settings& options);

/// "CUDA" for "CUDAExecutionProvider".
std::string short_name(const std::string& provider);

}  // namespace whydiff::worker
