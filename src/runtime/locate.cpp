#include "runtime/locate.h"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <mutex>

#include "core/error.h"
#include "platform/binary_file.h"
#include "platform/folders.h"
#include "platform/library.h"
#include "platform/python_layout.h"
#include "runtime/installation.h"

namespace whydiff {
namespace fs = std::filesystem;
namespace {

struct HostPython {
  std::string executable;
  Names module_folders;
};

std::mutex host_mutex;
HostPython host;

HostPython host_python() {
  const std::lock_guard lock(host_mutex);
  return host;
}

struct Package {
  std::string_view title;
  /// On PyPI, and of the worker.
  std::string_view name;
  /// Wheels have only versioned names, which begin with this.
  std::string library;
  std::string_view folder_in_wheel;
};

Package package_of(const Spec& spec) {
  if (spec.runtime == RuntimeKind::openvino) return {"OpenVINO", "openvino", library_file("openvino_c"), "libs"};
  if (spec.runtime == RuntimeKind::llama) return {"llama.cpp", "llama", library_file("llama"), "bin"};
  return {"ONNX Runtime", "onnxruntime", library_file("onnxruntime"), "capi"};
}

void add_prefix(const fs::path& prefix, const Package& package, Paths& folders) {
  for (const fs::path& packages : package_folders(prefix))
    folders.push_back(packages / package.name / package.folder_in_wheel);
  folders.push_back(library_folder(prefix));
}

Paths active_prefixes() {
  Paths prefixes;
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    for (const std::string& prefix : list_in_variable(variable)) prefixes.emplace_back(prefix);
  }
  return prefixes;
}

Paths default_folders(const Package& package) {
  Paths folders;
  for (const std::string& folder : host_python().module_folders) {
    folders.push_back(fs::path(folder) / package.name / package.folder_in_wheel);
  }
  add_prefix(installation_prefix(), package, folders);
  for (const fs::path& prefix : active_prefixes()) add_prefix(prefix, package, folders);
  for (const fs::path folder : list_in_variable("PYTHONPATH")) {
    folders.push_back(folder / package.name / package.folder_in_wheel);
  }
  // An environment is also active when its programs come first on PATH.
  if (const Paths on_path = prefixes_on_path(); !on_path.empty()) add_prefix(on_path.front(), package, folders);
  for (const std::string& folder : library_folders()) folders.emplace_back(folder);
  return folders;
}

/// `lib=` may name the library's folder, a package's, the folder that holds the package, or a whole environment.
Paths folders_below(const fs::path& folder, const Package& package) {
  Paths folders{folder,
                folder / package.folder_in_wheel,
                folder / package.name / package.folder_in_wheel,
                folder / "lib",
                folder / "runtime/lib/intel64",
                folder / "runtime/lib/aarch64",
                folder / "runtime/bin/intel64/Release"};
  add_prefix(folder, package, folders);
  return folders;
}

Paths default_pythons() {
  Paths pythons{host_python().executable};
  const fs::path own = installation_prefix();
  // An environment without NumPy, such as pipx makes for whydiff alone, cannot be the runner's.
  const bool has_numpy = std::ranges::any_of(
      package_folders(own), [](const fs::path& packages) { return !entries_of(packages, "numpy").empty(); });
  if (has_numpy && (fs::exists(own / "pyvenv.cfg") || fs::exists(own / "conda-meta")))
    pythons.push_back(python_of(own));
  for (const Paths& prefixes : {active_prefixes(), prefixes_on_path(), {own}}) {
    std::ranges::transform(prefixes, std::back_inserter(pythons), python_of);
  }
  return pythons;
}

}  // namespace

Paths places_around(const fs::path& library) {
  const fs::path folder = library.parent_path();
  // In a wheel it is PACKAGES/onnxruntime/capi/LIBRARY.
  Paths places =
      folder.filename() == "capi" ? Paths{folder.parent_path().parent_path()} : places_below(folder.parent_path());
  places.insert(places.begin(), folder);
  std::ranges::copy(default_folders({}), std::back_inserter(places));
  return places;
}

Paths places_below(const fs::path& folder) {
  Paths places{folder};
  add_prefix(folder, {}, places);
  return places;
}

void set_host_python(const std::string& executable, const Names& module_folders) {
  const std::lock_guard lock(host_mutex);
  host = {executable, module_folders};
}

std::string find_library(const Spec& spec) {
  const Package package = package_of(spec);
  const auto chosen = spec.options.find("lib");
  const bool is_chosen = chosen != spec.options.end();
  if (is_chosen && fs::is_regular_file(chosen->second)) return absolute_path(chosen->second).string();
  for (const fs::path& folder : is_chosen ? folders_below(chosen->second, package) : default_folders(package)) {
    Paths libraries = entries_of(folder, package.library);
    // The system's folders include those of other architectures.
    std::erase_if(libraries, [&](const fs::path& file) {
      const std::string architecture = architecture_of(file.string());
      return !is_chosen && !architecture.empty() && architecture != own_architecture();
    });
    if (!libraries.empty()) return (resolved_path(folder.string()) / libraries.front().filename()).string();
  }
  if (is_chosen) {
    throw Error("in \"{}\", there is no {} at {}. Give the path of that file or of its folder.{}", spec.text,
                package.library, chosen->second,
                spec.runtime == RuntimeKind::openvino
                    ? " OpenVINO's 2023 wheels lack it: use its archive, or conda-forge's libopenvino."
                    : "");
  }
  if (spec.runtime == RuntimeKind::llama) {
    throw Error("llama.cpp's {} was not found. Give its folder, such as build/bin, as {},lib=PATH.", package.library,
                spec.text);
  }
  throw Error("{} is not installed. Run `pip install {}`, or give its library as {},lib=PATH.", package.title,
              package.name, spec.text);
}

std::string find_python(const Spec& spec) {
  const auto chosen = spec.options.find("python");
  const bool is_chosen = chosen != spec.options.end();
  const Paths candidates = is_chosen ? Paths{chosen->second, python_of(chosen->second)} : default_pythons();
  for (const fs::path& python : candidates) {
    if (is_runnable(python.string())) return absolute_path(python).string();
  }
  if (is_chosen) {
    throw Error("in \"{}\", there is no Python at {}. Give the path of an interpreter or of its environment.",
                spec.text, chosen->second);
  }
  throw Error("no Python was found. Activate the runner's environment, or give it as {},python=PATH.", spec.text);
}

std::string runtime_title(const Spec& spec) { return std::string(package_of(spec).title); }

std::string worker_name(const Spec& spec) { return std::string(package_of(spec).name); }

}  // namespace whydiff
