#include "llama/api.h"

#include <algorithm>
#include <filesystem>

#include "core/text.h"

namespace whydiff::worker {

void refuse_build(const std::string& what) {
  throw std::runtime_error("this build of llama.cpp is not supported: its " + what +
                           ". whydiff reads builds 5649 to 9222, and others with the same structures");
}

LlamaApi::LlamaApi(const std::string& path) : libraries_{Library(path)} {
  // Elsewhere a library also gives the functions of those that it needs.
  if (kOnWindows) {
    for (const char* name : {"ggml", "ggml-base"})
      libraries_.emplace_back(std::filesystem::path(path).replace_filename(library_file(name)).string());
  }
  for (const char* function : {"llama_init_from_model", "llama_get_memory", "ggml_backend_load_all_from_path"}) {
    if (!has(function)) refuse_build(std::string("library has no function ") + function);
  }
  check_tensor_layout();
}

const Library& LlamaApi::library_with_function(const std::string& function) const {
  const auto found =
      std::ranges::find_if(libraries_, [&](const Library& each) { return each.find<void()>(function) != nullptr; });
  return found == libraries_.end() ? libraries_.front() : *found;
}

bool LlamaApi::has(const std::string& function) const {
  return library_with_function(function).find<void()>(function) != nullptr;
}

std::string LlamaApi::version() const {
  return has("ggml_version") ? std::string("with ggml ") + call<const char*>("ggml_version") : "";
}

int LlamaApi::type_named(const std::string& name) const {
  // These have kept their numbers, which GGUF files hold.
  for (const int type : {0, 1, 2, 3, 6, 7, 8, 20, 30}) {
    if (lower_case(name) == call<const char*>("ggml_type_name", type)) return type;
  }
  throw std::runtime_error("a cache holds f32, f16, bf16, q8_0, q4_0, q4_1, q5_0, q5_1 or iq4_nl, not " + name);
}

/// Builds a few tensors, and reads every field that the recorder will.
void LlamaApi::check_tensor_layout() const {
  struct Room {
    std::size_t bytes;
    void* memory;
    bool has_no_data;
  };
  constexpr std::size_t kObjectBytes = 32;
  if (call<std::size_t>("ggml_tensor_overhead") != kObjectBytes + sizeof(GgmlTensor))
    refuse_build("ggml_tensor has another size");
  void* context = call<void*>("ggml_init", Room{1 << 16, nullptr, false});
  auto* whole = call<GgmlTensor*>("ggml_new_tensor_2d", context, 0, std::int64_t{3}, std::int64_t{5});
  auto* part = call<GgmlTensor*>("ggml_view_1d", context, whole, std::int64_t{2}, std::size_t{12});
  auto* scaled = call<GgmlTensor*>("ggml_scale", context, part, 1.0F);
  call("ggml_set_name", scaled, "probe");
  constexpr std::int32_t kBitsOfOne = 0x3f800000;
  const bool is_known = whole->extents == std::array<std::int64_t, 4>{3, 5, 1, 1} &&
                        whole->strides == std::array<std::size_t, 4>{4, 12, 60, 60} && part->owner == whole &&
                        part->offset == 12 && part->data == call<char*>("ggml_get_data", part) &&
                        scaled->sources[0] == part && scaled->parameters[0] == kBitsOfOne &&
                        scaled->name.data() == call<const char*>("ggml_get_name", scaled);
  call("ggml_free", context);
  if (!is_known) refuse_build("ggml_tensor has other fields");
}

}  // namespace whydiff::worker
