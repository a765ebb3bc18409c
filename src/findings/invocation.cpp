#include "findings/invocation.h"

#include <fmt/core.h>

#include <filesystem>
#include <utility>

#include "core/text.h"
#include "runtime/secrets.h"
#include "runtime/spec_syntax.h"

namespace whydiff {
namespace {

/// A dangling link counts too.
bool is_taken(const std::string& path) {
  std::error_code unknown;
  return std::filesystem::exists(std::filesystem::symlink_status(path, unknown));
}

/// In the working folder: "model.f16.onnx", or else "model-2.f16.onnx". A large model's weights go beside it.
std::string unused_path(const std::string& stem, std::string_view ending) {
  std::string path = fmt::format("{}{}", stem, ending);
  for (int number = 2; is_taken(path) || is_taken(path + ".data"); ++number)
    path = fmt::format("{}-{}{}", stem, number, ending);
  return path;
}

/// Whether there were any.
bool withhold_secrets(std::string& spec) {
  if (spec.find(kConfigPrefix) == std::string::npos && spec.find("via=") == std::string::npos) return false;
  const std::string given = std::exchange(spec, shown_spec(spec));
  return given != spec;
}

bool names_onnx(const std::string& path) {
  const std::string name = lower_case(path);
  return !name.ends_with(".xml") && !name.ends_with(".gguf");
}

}  // namespace

std::shared_ptr<const Invocation> recorded(Invocation invocation) {
  invocation.has_inputs_in_memory = !invocation.inputs.arrays.empty();
  invocation.inputs.arrays.clear();
  invocation.reference_has_secrets = withhold_secrets(invocation.reference);
  invocation.target_has_secrets = withhold_secrets(invocation.target);
  if (!invocation.model.empty()) {
    invocation.is_onnx = names_onnx(invocation.model) && names_onnx(invocation.target_model);
    const std::string stem = std::filesystem::path(invocation.model).stem().string();
    invocation.unused = {unused_path(stem, ".f16.onnx"), unused_path(stem, ".bf16.onnx"),
                         unused_path(stem, ".repaired.onnx"), unused_path("report", ".json"), unused_path("repro", "")};
  }
  return std::make_shared<const Invocation>(std::move(invocation));
}

}  // namespace whydiff
