#pragma once

#include <map>
#include <string>

#include "core/text.h"
#include "runtime/secrets.h"

namespace whydiff::kernel {

/// `opencl[:word][,key=value...]`: a device, and how to build for it.
struct DeviceSpec {
  std::string word;
  /// `index`, `contract`, `fast-math`, `denormals`, `options` and `config.KEY`.
  std::map<std::string, std::string> settings;
  Secrets secrets;

  /// As it would be typed, without its secrets.
  std::string text() const;
  /// "" if it is not set.
  std::string operator[](const std::string& key) const;
  DeviceSpec with(const std::string& key, const std::string& value) const;
};

/// Throws on another runtime, or an unknown key or value.
DeviceSpec parse_device_spec(const std::string& text);

/// The compiler's options: the case's, as the SPEC adds to them and takes from them.
Names build_options(const DeviceSpec& spec, const std::string& case_options);

/// Whether an option lets the compiler give up accuracy.
bool is_fast_math(const std::string& option);
bool flushes_denormals(const std::string& option);

}  // namespace whydiff::kernel
