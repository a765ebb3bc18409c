#include "kernel/device_spec.h"

#include <algorithm>
#include <iterator>
#include <sstream>

#include "core/error.h"

namespace whydiff::kernel {
namespace {

constexpr std::string_view kConfigPrefix = "config.";
constexpr const char* kFlush = "-cl-denorms-are-zero";

void check_setting(const std::string& text, const std::string& key, const std::string& value) {
  static const std::map<std::string, Names> kChoices{
      {"contract", {"on", "off"}}, {"fast-math", {"on", "off"}}, {"denormals", {"keep", "flush"}}};
  if (const auto choices = kChoices.find(key); choices != kChoices.end()) {
    if (std::ranges::count(choices->second, value) > 0) return;
    throw Error("in \"{}\", {} cannot be \"{}\". Use {}.", text, key, value, joined(choices->second, " or "));
  }
  if (key == "index") {
    if (!value.empty() && value.size() <= 4 && value.find_first_not_of("0123456789") == value.npos) return;
    throw Error("in \"{}\", index must be a whole number.", text);
  }
  if (key == "options" || (key.starts_with(kConfigPrefix) && key != kConfigPrefix)) return;
  throw Error(
      "in \"{}\", opencl has no option \"{}\". It takes contract, fast-math, denormals, options, index, config.KEY.",
      text, key);
}

}  // namespace

std::string DeviceSpec::text() const {
  std::string result = word.empty() ? "opencl" : "opencl:" + word;
  for (const auto& [key, value] : settings) result += fmt::format(",{}={}", key, value);
  return result;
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
  Names segments;
  for (const std::string& part : split(text, ',')) {
    if (segments.empty() || part.find('=') != std::string::npos) {
      segments.push_back(part);
    } else {
      segments.back().append(",").append(part);
    }
  }
  const std::size_t colon = segments[0].find(':');
  if (segments[0].substr(0, colon) != "opencl") {
    throw Error("\"{}\" is no OpenCL device. Use opencl:WORD, with a word from its name; `whydiff doctor` lists them.",
                text);
  }
  DeviceSpec spec{colon == std::string::npos ? "" : segments[0].substr(colon + 1)};
  for (std::size_t i = 1; i < segments.size(); ++i) {
    const std::string key = segments[i].substr(0, segments[i].find('='));
    check_setting(text, key, spec.settings[key] = segments[i].substr(key.size() + 1));
  }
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
