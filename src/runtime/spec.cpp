#include "runtime/spec.h"

#include <algorithm>

#include "core/error.h"
#include "core/text.h"

namespace whydiff {
namespace {

constexpr std::string_view kConfigPrefix = "config.";

struct Syntax {
  RuntimeKind runtime;
  Names keys;
};

const Syntax& syntax_of(const std::string& runtime, const std::string& text) {
  static const std::map<std::string, Syntax> kSyntax{
      {"exact", {RuntimeKind::exact, {}}},
      {"emulate", {RuntimeKind::emulate, {}}},
      {"ort", {RuntimeKind::onnxruntime, {"lib", "opt", "threads", "config.KEY"}}},
      {"openvino", {RuntimeKind::openvino, {"lib", "precision", "threads", "config.KEY"}}},
      {"python", {RuntimeKind::python, {"python", "config.KEY"}}},
  };
  if (runtime == "opencl") {
    throw Error("\"{}\" is an OpenCL device, which runs kernels, not models. It is for `whydiff kernel`.", text);
  }
  const auto found = kSyntax.find(runtime);
  if (found == kSyntax.end()) {
    throw Error("\"{}\" names no runtime. Use exact, ort, openvino, emulate:f16, emulate:bf16 or python:runner.py.",
                text);
  }
  return found->second;
}

/// A segment with no `=` continues the one before it, so that device lists and paths may hold commas.
Names segments_of(const std::string& text) {
  Names segments;
  for (const std::string& part : split(text, ',')) {
    if (segments.empty() || part.find('=') != std::string::npos) {
      segments.push_back(part);
    } else {
      segments.back().append(",").append(part);
    }
  }
  return segments;
}

void require_one_of(const Spec& spec, std::string_view what, const std::string& value, const Names& allowed) {
  if (std::ranges::find(allowed, value) != allowed.end()) return;
  throw Error("in \"{}\", {} cannot be \"{}\". Use one of: {}.", spec.text, what, value, joined(allowed, ", "));
}

void check_value(const Spec& spec, const std::string& key, const std::string& value) {
  if (key == "opt") require_one_of(spec, key, value, {"none", "basic", "extended", "all"});
  if (key == "precision") require_one_of(spec, key, value, {"f32", "f16", "bf16"});
  const bool small_number = !value.empty() && value.size() <= 4 && value.find_first_not_of("0123456789") == value.npos;
  if (key == "threads" && !small_number) throw Error("in \"{}\", threads must be a whole number.", spec.text);
}

}  // namespace

Spec parse_spec(const std::string& text) {
  const Names segments = segments_of(text);
  const std::size_t colon = segments[0].find(':');
  const std::string runtime = segments[0].substr(0, colon);
  const Syntax& syntax = syntax_of(runtime, text);
  Spec spec{text, syntax.runtime, colon == std::string::npos ? "" : segments[0].substr(colon + 1)};
  if (spec.runtime == RuntimeKind::emulate) require_one_of(spec, "the type", spec.device, {"f16", "bf16"});
  if (spec.runtime == RuntimeKind::exact && !spec.device.empty()) {
    throw Error("in \"{}\", exact takes no device. Write just exact.", text);
  }
  if (spec.runtime == RuntimeKind::python && spec.device.empty()) {
    throw Error("in \"{}\", python needs the runner's file. Write python:runner.py.", text);
  }
  for (std::size_t i = 1; i < segments.size(); ++i) {
    const std::string key = segments[i].substr(0, segments[i].find('='));
    const std::string value = segments[i].substr(key.size() + 1);
    if (key.starts_with(kConfigPrefix) && !spec.is_built_in()) {
      spec.config[key.substr(kConfigPrefix.size())] = value;
    } else if (std::ranges::find(syntax.keys, key) != syntax.keys.end()) {
      check_value(spec, key, value);
      spec.options[key] = value;
    } else {
      throw Error("in \"{}\", {} has no option \"{}\". It takes {}.", text, runtime, key,
                  syntax.keys.empty() ? "none" : joined(syntax.keys, ", "));
    }
  }
  return spec;
}

Spec Spec::with(const std::string& setting) const { return parse_spec(text + "," + setting); }

}  // namespace whydiff
