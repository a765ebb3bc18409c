#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/cause.h"
#include "core/statistics.h"
#include "core/text.h"
#include "runtime/opencl_drivers.h"

/// How a step of `doctor`'s probes went wrong.
namespace whydiff {

enum class ProbeStep : std::uint8_t {
  load,
  list_platforms,
  list_devices,
  create_context,
  build,
  run,
  check_result,
  measure,
  initialise,
  list_drivers,
  load_driver,
  run_sycl_ls,
  count_engines,
  create_engine,
  run_primitive,
  load_model,
  run_model,
  create_device,
};

constexpr const char* name_of(ProbeStep step) {
  constexpr const char* kNames[] = {"load",
                                    "list platforms",
                                    "list devices",
                                    "create context",
                                    "build",
                                    "run",
                                    "check result",
                                    "measure",
                                    "initialise",
                                    "list drivers",
                                    "load its driver",
                                    "run sycl-ls",
                                    "count engines",
                                    "create an engine",
                                    "run a primitive",
                                    "load a tiny model",
                                    "run a tiny model",
                                    "create device"};
  return kNames[static_cast<int>(step)];
}

/// Why the dynamic linker refused a library.
struct LoadProblem {
  enum class Kind : std::uint8_t {
    absent,
    missing_dependency,
    unreadable,
    not_a_library,
    wrong_architecture,
    /// It finds another release of a library than it was built against.
    mismatched_libraries,
    other,
  };

  Kind kind = Kind::other;
  /// The file if it was found, else the name that was asked for.
  std::string path;
  /// The system's.
  std::string message;
  std::string dependency;
  /// Of the dependency if one is missing, else of the library. Empty unless it differs from this program's.
  std::string architecture;
  std::string own_architecture;

  bool is_absent() const { return kind == Kind::absent; }
};

struct ProbeFailure {
  /// In the vector add.
  struct WrongSums {
    std::int64_t wrong = 0;
    std::int64_t total = 0;
    bool are_unwritten = false;
  };
  struct WrongReorder {
    std::int64_t wrong = 0;
  };
  struct WrongProduct {};
  /// Of a program. With the status 0 it failed all the same, as the cause says.
  struct Exit {
    int status = 0;
  };
  /// A model runtime lists no device.
  struct EmptyList {};

  /// `driver_error` for any refusal.
  Cause cause = Cause::driver_error;
  ProbeStep step = ProbeStep::load;
  /// A string is the message of what the step threw, such as "clGetDeviceIDs returned CL_OUT_OF_HOST_MEMORY (-6)".
  std::variant<std::string, WrongSums, WrongReorder, WrongProduct, Exit, EmptyList, IcdProblem, LoadProblem> symptom;
  /// The status that the call returned, if that is what happened.
  std::optional<std::int64_t> code;
  /// What the driver or its compiler printed.
  Names log;
  std::vector<Difference> examples;

  bool ended_worker() const { return cause == Cause::crash || cause == Cause::hang || cause == Cause::silent_exit; }
  /// Empty if the step threw nothing.
  std::string message() const {
    const auto* thrown = std::get_if<std::string>(&symptom);
    return thrown == nullptr ? "" : *thrown;
  }
};

}  // namespace whydiff
