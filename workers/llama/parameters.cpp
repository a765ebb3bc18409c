#include "llama/parameters.h"

#include <algorithm>
#include <charconv>
#include <cstring>

namespace whydiff::worker {
namespace {

constexpr std::int32_t kAllLayers = 999;

struct ModelStart {
  void** devices;
  void* buffer_overrides;
  std::int32_t gpu_layers;
  std::int32_t split_mode;
  std::int32_t main_gpu;
  /// The split of tensors, and a callback for progress.
  std::array<void*, 3> unused;
  const Override* overrides;
};

/// The whole numbers that llama_context_params starts with.
struct Layout {
  std::vector<std::int32_t> defaults;
  /// The first of two counts of threads.
  std::size_t threads;
  /// Whether the last number says if flash attention is used. Before that, a switch did.
  bool ends_with_flash;
};

const std::vector<Layout> kLayouts{{{512, 2048, 512, 1, 0, 4, 4, 0, -1, -1, -1, -1}, 5, true},
                                   {{512, 2048, 512, 1, 4, 4, -1, -1, -1, -1}, 4, true},
                                   {{512, 2048, 512, 1, 4, 4, -1, -1, -1}, 4, false}};

/// These two follow them.
struct Rotation {
  float base;
  float scale;
  std::array<float, 4> yarn;
  std::uint32_t original_context;
  float defragmentation;
};

struct Rest {
  NodeCallback callback;
  void* listener;
  std::int32_t key_type;
  std::int32_t value_type;
  std::array<void*, 2> abort;
  std::uint8_t embeddings;
  std::uint8_t offloads_cache;
  std::uint8_t old_flash;
};

template <typename T>
T read(const Parameters& parameters, std::size_t offset) {
  T value;
  std::memcpy(&value, &parameters.bytes.at(offset), sizeof value);
  return value;
}

/// `bytes` leaves out a structure's padding, where the library has further fields.
template <typename T>
void write(Parameters& parameters, std::size_t offset, const T& value, std::size_t bytes = sizeof(T)) {
  std::memcpy(&parameters.bytes.at(offset), &value, bytes);
}

template <typename T>
T number_setting(const protocol::Settings& config, const std::string& key, T otherwise) {
  if (!config.contains(key)) return otherwise;
  const std::string& text = config.at(key);
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !(value >= 0))
    throw std::runtime_error(key + " takes a number from 0 up, not \"" + text + "\"");
  return value;
}

std::optional<bool> switch_setting(const protocol::Settings& config, const std::string& key) {
  const std::string text = config.contains(key) ? config.at(key) : "auto";
  if (text == "auto") return std::nullopt;
  if (text == "on" || text == "true" || text == "1") return true;
  if (text == "off" || text == "false" || text == "0") return false;
  throw std::runtime_error(key + " takes on, off or auto, not \"" + text + "\"");
}

}  // namespace

std::int32_t count_setting(const protocol::Settings& config, const std::string& key, std::int32_t otherwise) {
  return number_setting(config, key, otherwise);
}

Override override_of(const std::string& key, const std::string& kind, const std::string& value) {
  constexpr std::array<std::string_view, 4> kKinds{"int", "float", "bool", "text"};
  Override made{static_cast<std::int32_t>(std::ranges::find(kKinds, kind) - kKinds.begin())};
  key.copy(made.key.data(), made.key.size() - 1);
  const auto store = [&](auto number) {
    std::from_chars(value.data(), value.data() + value.size(), number);
    std::memcpy(made.value.data(), &number, sizeof number);
  };
  if (kind == "text") {
    value.copy(made.value.data(), made.value.size() - 1);
  } else if (kind == "float") {
    store(0.0);
  } else {
    store(std::int64_t{0});
  }
  return made;
}

Parameters model_parameters(const LlamaApi& api, void** devices, const Override* overrides,
                            const protocol::Settings& config) {
  auto parameters = api.call<Parameters>("llama_model_default_params");
  auto start = read<ModelStart>(parameters, 0);
  if (start.devices != nullptr || start.buffer_overrides != nullptr || start.split_mode != 1 || start.main_gpu != 0 ||
      start.unused != decltype(start.unused){} || start.overrides != nullptr)
    refuse_build("llama_model_params has other fields");
  start.devices = devices;
  start.gpu_layers = devices != nullptr && *devices == nullptr ? 0 : count_setting(config, "n_gpu_layers", kAllLayers);
  start.overrides = overrides;
  write(parameters, 0, start);
  return parameters;
}

Parameters context_parameters(const LlamaApi& api, const ContextNeeds& needs, const protocol::Settings& config) {
  auto parameters = api.call<Parameters>("llama_context_default_params");
  const auto layout = std::ranges::find_if(kLayouts, [&](const Layout& known) {
    return std::memcmp(parameters.bytes.data(), known.defaults.data(), sizeof(std::int32_t) * known.defaults.size()) ==
           0;
  });
  if (layout == kLayouts.end()) refuse_build("llama_context_params has other fields");
  std::vector<std::int32_t> numbers = layout->defaults;
  const std::size_t rotation_at = sizeof(std::int32_t) * numbers.size();
  const std::size_t rest_at = (rotation_at + sizeof(Rotation) + alignof(Rest) - 1) / alignof(Rest) * alignof(Rest);
  auto rotation = read<Rotation>(parameters, rotation_at);
  auto rest = read<Rest>(parameters, rest_at);
  const int half = api.type_named("f16");
  if (rotation.base != 0 || rotation.scale != 0 || rotation.yarn[0] != -1 || rotation.defragmentation != -1 ||
      rest.callback != nullptr || rest.listener != nullptr || rest.key_type != half || rest.value_type != half ||
      rest.embeddings != 0 || rest.offloads_cache != 1) {
    refuse_build("llama_context_params has other fields");
  }

  numbers[0] = needs.tokens;
  numbers[1] = numbers[2] = needs.tokens_at_once;
  numbers[layout->threads] = numbers[layout->threads + 1] = needs.threads;
  if (const std::optional<bool> flash = switch_setting(config, "flash_attn")) {
    if (layout->ends_with_flash) {
      numbers.back() = *flash ? 1 : 0;
    } else {
      rest.old_flash = *flash ? 1 : 0;
    }
  }
  rotation.base = number_setting(config, "rope_freq_base", 0.0F);
  rotation.scale = number_setting(config, "rope_freq_scale", 0.0F);
  rest.callback = needs.callback;
  rest.listener = needs.listener;
  if (config.contains("type_k")) rest.key_type = api.type_named(config.at("type_k"));
  if (config.contains("type_v")) rest.value_type = api.type_named(config.at("type_v"));
  rest.offloads_cache = switch_setting(config, "offload_kqv").value_or(true) ? 1 : 0;
  std::memcpy(parameters.bytes.data(), numbers.data(), rotation_at);
  write(parameters, rotation_at, rotation);
  write(parameters, rest_at, rest, offsetof(Rest, old_flash) + 1);
  return parameters;
}

}  // namespace whydiff::worker
