#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "platform/system.h"

namespace whydiff {

/// The variable that lists the folders in which libraries are sought.
constexpr const char* kLibraryPathVariable = kOnWindows ? "PATH" : "LD_LIBRARY_PATH";

/// "libNAME.so" or "NAME.dll". On Linux a version may follow.
inline std::string library_file(const std::string& name) { return kOnWindows ? name + ".dll" : "lib" + name + ".so"; }

/// A library that stays loaded. Only workers make one.
class Library {
 public:
  /// Windows binds every symbol at once, and shares none.
  enum class Binding : std::uint8_t {
    at_once,
    /// As in a program that is linked to it, when a function is first called.
    lazy,
    /// The same, and libraries that are loaded later see its symbols. Those that LD_PRELOAD names come before its own.
    as_linked,
  };

  /// One that LD_PRELOAD has brought in, and that has this function.
  static std::optional<Library> preloaded_with(const std::string& symbol);
  /// Throws "FILE: REASON", where the file is the library or the one that it cannot do without.
  explicit Library(const std::string& name, Binding binding = Binding::at_once);

  /// The file that was found.
  std::string path() const;

  /// Null if the library lacks it.
  template <typename Function>
  Function* find(const std::string& symbol) const {
    return reinterpret_cast<Function*>(address_of(symbol));
  }
  template <typename Function>
  Function* get(const std::string& symbol) const {
    if (auto* function = find<Function>(symbol)) return function;
    throw std::runtime_error(name_ + " has no function " + symbol + ", so it is not this runtime's C library");
  }

 private:
  void* address_of(const std::string& symbol) const;

  std::string name_;
  Binding binding_;
  void* handle_ = nullptr;
};

/// Words of the REASON above.
constexpr const char* kLibraryNotFound =
    kOnWindows ? "the DLL was not found" : "cannot open shared object file: No such";
constexpr const char* kLibraryIsForeign = kOnWindows ? "the DLL has another architecture" : "wrong ELF class";
constexpr const char* kLibraryIsForbidden = kOnWindows ? "the DLL may not be read" : "Permission denied";
constexpr const char* kLibraryLacksSymbol = kOnWindows ? "a DLL lacks a function" : "undefined symbol";

/// The path of the loaded library that holds this address, or "".
std::string library_with(const void* address);

/// Where the system looks for a library that is asked for by name, in order.
Names library_folders();
/// The file of a name or a path, or "". One of another architecture, which the system passes over, comes last.
std::string file_of_library(const std::string& name);

}  // namespace whydiff
