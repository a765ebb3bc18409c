#include "runtime/locate.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <mutex>

#include "core/error.h"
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
  std::string_view library;
  std::string_view folder_in_wheel;
};

Package package_of(const Spec& spec) {
  if (spec.runtime == RuntimeKind::openvino) return {"OpenVINO", "openvino", "libopenvino_c.so", "libs"};
  return {"ONNX Runtime", "onnxruntime", "libonnxruntime.so", "capi"};
}

Paths paths_in_variable(const char* variable) {
  const char* value = std::getenv(variable);
  Names parts = split(value == nullptr ? "" : value, ':');
  std::erase(parts, "");
  return {parts.begin(), parts.end()};
}

void add_prefix(const fs::path& prefix, const Package& package, Paths& folders) {
  for (const fs::path& python : entries_of(prefix / "lib", "python3")) {
    for (const char* packages : {"site-packages", "dist-packages"}) {
      folders.push_back(python / packages / package.name / package.folder_in_wheel);
    }
  }
  folders.push_back(prefix / "lib");
}

Paths default_folders(const Package& package) {
  Paths folders;
  for (const std::string& folder : host_python().module_folders) {
    folders.push_back(fs::path(folder) / package.name / package.folder_in_wheel);
  }
  add_prefix(installation_prefix(), package, folders);
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    for (const fs::path& prefix : paths_in_variable(variable)) add_prefix(prefix, package, folders);
  }
  for (const fs::path& folder : paths_in_variable("PYTHONPATH")) {
    folders.push_back(folder / package.name / package.folder_in_wheel);
  }
  // An environment is also active when its programs come first on PATH.
  const Paths programs = paths_in_variable("PATH");
  const auto python = std::ranges::find_if(programs, [](const fs::path& folder) {
    std::error_code unreadable;
    return fs::exists(folder / "python3", unreadable);
  });
  if (python != programs.end()) add_prefix(*python / "..", package, folders);

  for (const fs::path& folder : paths_in_variable("LD_LIBRARY_PATH")) folders.push_back(folder);
  for (const fs::path& list : entries_of("/etc/ld.so.conf.d", "")) {
    std::ifstream lines(list);
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with('/')) folders.emplace_back(line);
    }
  }
  folders.insert(folders.end(), {"/usr/local/lib", "/usr/lib64", "/usr/lib"});
  return folders;
}

/// `lib=` may name the library's folder, a package's, the folder that holds the package, or a whole environment.
Paths folders_below(const fs::path& folder, const Package& package) {
  Paths folders{folder, folder / package.folder_in_wheel, folder / package.name / package.folder_in_wheel,
                folder / "runtime/lib/intel64"};
  add_prefix(folder, package, folders);
  return folders;
}

Paths default_pythons() {
  Paths pythons{host_python().executable};
  const fs::path own = installation_prefix();
  // An environment without NumPy, such as pipx makes for whydiff alone, cannot be the runner's.
  const bool has_numpy = std::ranges::any_of(entries_of(own / "lib", "python3"), [](const fs::path& python) {
    return !entries_of(python / "site-packages", "numpy").empty();
  });
  if (has_numpy && (fs::exists(own / "pyvenv.cfg") || fs::exists(own / "conda-meta"))) {
    pythons.push_back(own / "bin/python3");
  }
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    for (const fs::path& prefix : paths_in_variable(variable)) pythons.push_back(prefix / "bin/python3");
  }
  for (const fs::path& folder : paths_in_variable("PATH")) pythons.push_back(folder / "python3");
  pythons.push_back(own / "bin/python3");
  return pythons;
}

}  // namespace

Paths entries_of(const fs::path& folder, std::string_view prefix) {
  Paths found;
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(folder, unreadable)) {
    if (entry.path().filename().string().starts_with(prefix)) found.push_back(entry.path());
  }
  std::ranges::sort(found, [](const fs::path& a, const fs::path& b) { return strverscmp(a.c_str(), b.c_str()) > 0; });
  return found;
}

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
  if (is_chosen && fs::is_regular_file(chosen->second)) return fs::absolute(chosen->second);
  for (const fs::path& folder : is_chosen ? folders_below(chosen->second, package) : default_folders(package)) {
    const Paths libraries = entries_of(folder, package.library);
    if (!libraries.empty()) return fs::canonical(folder) / libraries.front().filename();
  }
  if (is_chosen) {
    throw Error("in \"{}\", there is no {} at {}. Give the path of that file or of its folder.{}", spec.text,
                package.library, chosen->second,
                spec.runtime == RuntimeKind::openvino
                    ? " OpenVINO's 2023 wheels lack it: use its archive, or conda-forge's libopenvino."
                    : "");
  }
  throw Error("{} is not installed. Run `pip install {}`, or give its library as {},lib=PATH.", package.title,
              package.name, spec.text);
}

std::string find_python(const Spec& spec) {
  const auto chosen = spec.options.find("python");
  const bool is_chosen = chosen != spec.options.end();
  const Paths candidates =
      is_chosen ? Paths{chosen->second, fs::path(chosen->second) / "bin/python3"} : default_pythons();
  for (const fs::path& python : candidates) {
    std::error_code unreadable;
    // A link is not followed, as its place tells the interpreter which environment it belongs to.
    if (fs::is_regular_file(python, unreadable) && access(python.c_str(), X_OK) == 0) return fs::absolute(python);
  }
  if (is_chosen) {
    throw Error("in \"{}\", there is no Python at {}. Give the path of an interpreter or of its environment.",
                spec.text, chosen->second);
  }
  throw Error("no Python was found. Activate the runner's environment, or give it as {},python=PATH.", spec.text);
}

std::string find_worker(const Spec& spec) {
  return worker_file(spec.runtime == RuntimeKind::python ? "python_worker.py"
                                                         : fmt::format("{}-worker", package_of(spec).name));
}

}  // namespace whydiff
