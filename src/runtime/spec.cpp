#include "runtime/spec.h"

#include <algorithm>
#include <tuple>

#include "core/error.h"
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

void check_value(const SpecParts& parts, const std::string& key, const std::string& value) {
  if (key == "opt") parts.require_one_of(key, value, {"none", "basic", "extended", "all"});
  if (key == "precision") parts.require_one_of(key, value, {"f32", "f16", "bf16"});
  if (key == "threads") parts.require_small_number(key, value);
}

std::pair<std::string, std::string> cut_at(char separator, const std::string& text) {
  const std::size_t at = text.find(separator);
  return {text.substr(0, at), at == std::string::npos ? "" : text.substr(at + 1)};
}

}  // namespace

SpecParts::SpecParts(std::string spec) : text(std::move(spec)) {
  const Names segments = segments_of(text);
  std::tie(runtime, device) = cut_at(':', segments[0]);
  for (std::size_t i = 1; i < segments.size(); ++i) settings.push_back(cut_at('=', segments[i]));
}

void SpecParts::require_one_of(std::string_view what, const std::string& value, const Names& allowed) const {
  if (std::ranges::find(allowed, value) != allowed.end()) return;
  throw Error("in \"{}\", {} cannot be \"{}\". Use one of: {}.", text, what, value, joined(allowed, ", "));
}

void SpecParts::require_small_number(std::string_view what, const std::string& value) const {
  if (!value.empty() && value.size() <= 4 && value.find_first_not_of("0123456789") == value.npos) return;
  throw Error("in \"{}\", {} must be a whole number.", text, what);
}

Spec parse_spec(const std::string& text) {
  const SpecParts parts(text);
  const Syntax& syntax = syntax_of(parts.runtime, text);
  Spec spec{text, syntax.runtime, parts.device};
  if (spec.runtime == RuntimeKind::emulate) parts.require_one_of("the type", spec.device, {"f16", "bf16"});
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
      throw Error("in \"{}\", {} has no option \"{}\". It takes {}.", text, parts.runtime, key,
                  syntax.keys.empty() ? "none" : joined(syntax.keys, ", "));
    }
  }
  return spec;
}

Spec Spec::with(const std::string& setting) const { return parse_spec(text + "," + setting); }

}  // namespace whydiff
