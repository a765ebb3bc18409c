#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace whydiff {

enum class RuntimeKind : std::uint8_t { exact, emulate, onnxruntime, openvino, python, llama };

/// A recipe for running a model: `runtime[:device][,key=value...]`.
struct Spec {
  /// As the user wrote it.
  std::string text;
  RuntimeKind runtime = RuntimeKind::exact;
  /// For a Python runner, its file.
  std::string device;
  std::map<std::string, std::string> options;
  /// The `config.KEY=VALUE` settings, without the prefix.
  std::map<std::string, std::string> config;

  bool is_built_in() const { return runtime == RuntimeKind::exact || runtime == RuntimeKind::emulate; }
  /// Whether its worker is started through `via=`. Its paths are then those of the other machine.
  bool is_remote() const { return options.contains("via"); }
  /// The same with one more `key=value`, which overrides an earlier one.
  Spec with(const std::string& setting) const;
};

/// Throws on an unknown runtime, key or value.
Spec parse_spec(const std::string& text);

}  // namespace whydiff
