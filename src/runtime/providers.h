#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/error.h"
#include "platform/system.h"
#include "runtime/spec.h"

// ONNX Runtime's execution providers: their names, their plugins, and the libraries that they need.

namespace whydiff {

/// What follows `ort:`, as PROVIDER[:DEVICE].
struct ProviderChoice {
  /// Without "ExecutionProvider", and spelt as ONNX Runtime does if it is one of those that it knows.
  std::string name;
  /// One of a plugin's, or "".
  std::string device;
};

ProviderChoice provider_of(const Spec& spec);

struct PluginLibrary {
  /// Of its provider, as far as the file's name tells it.
  std::string name;
  std::string path;
};

/// Those beside the SPEC's runtime, and then those in the places where a runtime is sought. The first of each name.
std::vector<PluginLibrary> installed_plugins(const Spec& spec);

/// The one that `plugin=` gives, else an installed one of the SPEC's provider. Throws if `plugin=` gives none.
std::optional<PluginLibrary> find_plugin(const Spec& spec);

/// Lets a worker for one of NVIDIA's providers find the libraries that pip installed, as preload_dlls() does in Python.
Environment provider_environment(const Spec& spec);

/// What to do about ONNX Runtime's own words for a provider that lacks a part of its stack. Empty for any others.
std::string remedy_for_provider(const std::string& words);

/// The SPEC's provider cannot be had, for a reason that is no fault.
class MissingProvider : public Error {
 public:
  enum class Lack : std::uint8_t { provider, plugin_api, device };

  MissingProvider(const std::string& message, Lack its_lack) : Error("{}", message), lack(its_lack) {}

  Lack lack;
};

/// For a worker's reply to `open` that says what it `lacks`, and lists what it has `instead`.
[[noreturn]] void refuse_provider(const Spec& spec, const std::string& version, const std::string& lacks,
                                  const Names& instead);

}  // namespace whydiff
