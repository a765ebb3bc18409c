#include "commands/kernel/device_spec.h"

#include <algorithm>
#include <iterator>
#include <sstream>

#include "core/error.h"
#include "runtime/spec_syntax.h"

namespace whydiff::kernel {
namespace {

constexpr const char* kFlush = "-cl-denorms-are-zero";

void check_setting(const SpecParts& parts, const std::string& key, const std::string& value) {
  if (key == "contract" || key == "fast-math") return parts.require_one_of(key, value, {"on", "off"});
  if (key == "denormals") return parts.require_one_of(key, value, {"keep", "flush"});
  if (key == "index") return parts.require_small_number(key, value);
  if (key == "options" || (key.starts_with(kConfigPrefix) && key != kConfigPrefix)) return;
  throw Error(
      "in \"{}\", opencl has no option \"{}\". It takes contract, fast-math, denormals, options, index, config.KEY.",
      parts.text, shown_key(key));
}

}  // namespace

std::string DeviceSpec::text() const {
  std::string result = word.empty() ? "opencl" : "opencl:" + word;
  for (const auto& [key, value] : settings) result += fmt::format(",{}={}", key, value);
  return shown_spec(result);
}

std::string DeviceSpec::operator[](const std::string& key) const {
  return settings.contains(key) ? settings.at(key) : "";
}

DeviceSpec DeviceSpec::with(const std::string& key, const std::string& value) const {
  DeviceSpec changed = *this;
  changed.settings[key] = value;
  return changed;
}

DeviceSpec parse_device_spec(const std::string& text) {
  const SpecParts parts(text);
  if (parts.runtime != "opencl") {
    throw Error("\"{}\" is no OpenCL device. Use opencl:WORD, with a word from its name; `whydiff doctor` lists them.",
                parts.text);
  }
  DeviceSpec spec{parts.device, {}, secrets_in(text)};
  for (const auto& [key, value] : parts.settings) check_setting(parts, key, spec.settings[key] = value);
  return spec;
}

Names build_options(const DeviceSpec& spec, const std::string& case_options) {
  std::istringstream words(case_options + " " + spec["options"]);
  Names options(std::istream_iterator<std::string>(words), {});
  if (spec["fast-math"] == "on") options.emplace_back("-cl-fast-relaxed-math");
  if (spec["fast-math"] == "off") std::erase_if(options, is_fast_math);
  if (spec["denormals"] == "flush") options.emplace_back(kFlush);
  if (spec["denormals"] == "keep") std::erase(options, kFlush);
  for (const auto& [key, value] : spec.settings) {
    if (key.starts_with(kConfigPrefix))
      options.push_back(fmt::format("-D{}={}", key.substr(kConfigPrefix.size()), value));
  }
  return options;
}

bool is_fast_math(const std::string& option) {
  return option == "-cl-fast-relaxed-math" || option == "-cl-unsafe-math-optimizations" ||
         option == "-cl-finite-math-only" || option == "-cl-no-signed-zeros" || option == "-cl-mad-enable";
}

bool flushes_denormals(const std::string& option) { return option == kFlush; }

}  // namespace whydiff::kernel
