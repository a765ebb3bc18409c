#pragma once

#include "llama/api.h"
#include "protocol/protocol.h"

// llama.cpp takes its parameters as structures whose fields move between builds. No build tells its number, so each
// structure is known by the defaults that the library fills it with.

namespace whydiff::worker {

/// Either structure, with room to spare. Every calling convention lets a caller pass more than is read.
struct alignas(8) Parameters {
  std::array<char, 1024> bytes;
};

using NodeCallback = bool (*)(GgmlTensor* node, bool is_asking, void* listener);

struct ContextNeeds {
  std::int32_t tokens = 0;
  std::int32_t tokens_at_once = 0;
  std::int32_t threads = 0;
  NodeCallback callback = nullptr;
  void* listener = nullptr;
};

/// A value that takes the place of one in the file's metadata.
struct Override {
  std::int32_t kind = 0;
  std::array<char, 128> key{};
  alignas(8) std::array<char, 128> value{};
};

/// `kind` is "int", "float", "bool" or "text".
Override override_of(const std::string& key, const std::string& kind, const std::string& value);

/// `devices` ends with a null; without it, llama.cpp chooses. `overrides` ends with one that has no key.
Parameters model_parameters(const LlamaApi& api, void** devices, const Override* overrides,
                            const protocol::Settings& config);
Parameters context_parameters(const LlamaApi& api, const ContextNeeds& needs, const protocol::Settings& config);

/// The setting, which must be a whole number from 0 up.
std::int32_t count_setting(const protocol::Settings& config, const std::string& key, std::int32_t otherwise);

}  // namespace whydiff::worker
