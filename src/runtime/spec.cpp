#include "runtime/spec.h"

#include <algorithm>

#include "core/error.h"
#include "runtime/emulation.h"
#include "runtime/remote/via.h"
#include "runtime/spec_syntax.h"

namespace whydiff {
namespace {

struct Syntax {
  RuntimeKind runtime;
  Names keys;
};

const Syntax& syntax_of(const std::string& runtime, const std::string& text) {
  static const std::map<std::string, Syntax> kSyntax{
      {"exact", {RuntimeKind::exact, {}}},
      {"emulate", {RuntimeKind::emulate, {}}},
      {"ort", {RuntimeKind::onnxruntime, {"lib", "plugin", "opt", "threads", "reuse", "via", "workers", "config.KEY"}}},
      {"openvino", {RuntimeKind::openvino, {"lib", "precision", "threads", "via", "workers", "config.KEY"}}},
      {"llama", {RuntimeKind::llama, {"lib", "threads", "via", "workers", "config.KEY"}}},
      {"python", {RuntimeKind::python, {"python", "via", "workers", "config.KEY"}}},
  };
  if (runtime == "opencl") {
    throw Error("\"{}\" is an OpenCL device, which runs kernels, not models. It is for `whydiff kernel`.", text);
  }
  const auto found = kSyntax.find(runtime);
  if (found == kSyntax.end()) {
    throw Error(
        "\"{}\" names no runtime. Use exact, ort, openvino, emulate:f16, emulate:bf16, python:runner.py or llama.",
        text);
  }
  return found->second;
}

void check_value(const SpecParts& parts, const std::string& key, const std::string& value) {
  if (key == "opt") parts.require_one_of(key, value, {"none", "basic", "extended", "all"});
  if (key == "reuse") parts.require_one_of(key, value, {"on", "off"});
  if (key == "precision") parts.require_one_of(key, value, {"f32", "f16", "bf16"});
  if (key == "threads") parts.require_small_number(key, value);
  if (key == "via") words_of_via(value, parts.text);
  if (key == "workers" && !is_plain_word(value)) {
    throw Error(
        "in \"{}\", workers= may pass through a shell on the device, so it takes only letters, digits and _-./:@+. A "
        "relative path starts at the login's folder.",
        parts.text);
  }
}

Spec spec_of(const SpecParts& parts) {
  const std::string& text = parts.text;
  const Syntax& syntax = syntax_of(parts.runtime, text);
  Spec spec{text, syntax.runtime, parts.device};
  if (spec.runtime == RuntimeKind::emulate) return emulator_spec(parts);
  if (spec.runtime == RuntimeKind::exact && !spec.device.empty()) {
    throw Error("in \"{}\", exact takes no device. Write just exact.", text);
  }
  if (spec.runtime == RuntimeKind::python && spec.device.empty()) {
    throw Error("in \"{}\", python needs the runner's file. Write python:runner.py.", text);
  }
  for (const auto& [key, value] : parts.settings) {
    if (key.starts_with(kConfigPrefix) && !spec.is_built_in()) {
      spec.config[key.substr(kConfigPrefix.size())] = value;
    } else if (std::ranges::find(syntax.keys, key) != syntax.keys.end()) {
      check_value(parts, key, value);
      spec.options[key] = value;
    } else {
      throw Error("in \"{}\", {} has no option \"{}\". It takes {}.", text, parts.runtime, shown_key(key),
                  syntax.keys.empty() ? "none" : joined(syntax.keys, ", "));
    }
  }
  return spec;
}

}  // namespace

Spec parse_spec(const std::string& text) {
  Spec spec = spec_of(SpecParts(text));
  if (spec.options.contains("workers") && !spec.is_remote()) {
    throw Error("in \"{}\", workers= names a folder on a device. Add via=COMMAND to reach it.", spec.text);
  }
  return spec;
}

Spec Spec::with(const std::string& setting) const {
  const std::string start = segments_of(text)[0];
  Spec changed = parse_spec(start + "," + setting);
  changed.text = text + changed.text.substr(start.size());
  changed.options.insert(options.begin(), options.end());
  changed.config.insert(config.begin(), config.end());
  return changed;
}

}  // namespace whydiff
