#include "render/wording/doctor/failures.h"
#include "platform/library.h"

#include <fmt/core.h>

#include <system_error>

namespace whydiff::doctor_facts {
namespace {

using Load = LoadProblem::Kind;

std::string text_of(const std::string& message, Cause /*cause*/) { return message; }

std::string text_of(const ProbeFailure::WrongSums& sums, Cause /*cause*/) {
  return fmt::format("every call succeeded, but {} of {} sums are wrong{}", with_commas(sums.wrong),
                     with_commas(sums.total), sums.are_unwritten ? " and seem never to be written" : "");
}

std::string text_of(const ProbeFailure::WrongReorder& reorder, Cause /*cause*/) {
  return fmt::format("{} elements of a reorder are wrong", reorder.wrong);
}

std::string text_of(const ProbeFailure::WrongProduct& /*product*/, Cause /*cause*/) {
  return "its product of two small integer matrices is wrong";
}

std::string text_of(const ProbeFailure::Exit& end, Cause cause) {
  if (cause == Cause::silent_exit) return fmt::format("exited with status {} and printed nothing", end.status);
  if (end.status != 0) return fmt::format("it exited with status {}", end.status);
  return cause == Cause::no_device ? "it lists no device" : "it reported an error";
}

std::string text_of(const ProbeFailure::EmptyList& /*list*/, Cause /*cause*/) {
  return "it lists none, not even the CPU";
}

std::string text_of(const IcdProblem& problem, Cause /*cause*/) { return "the file " + reason_of(problem); }

std::string text_of(const LoadProblem& problem, Cause /*cause*/) { return reason_of(problem); }

bool is_part_of_visual_cpp(const std::string& library) {
  const std::string name = lower_case(file_name_of(library));
  return name.starts_with("vcruntime") || name.starts_with("msvcp");
}

std::string remedy_for(const LoadProblem& problem) {
  switch (problem.kind) {
    case Load::absent: return "Install it again, or correct its path.";
    case Load::missing_dependency:
      return fmt::format("Install {}, or add its folder to {}.",
                         is_part_of_visual_cpp(problem.dependency) ? "Microsoft's Visual C++ Redistributable"
                                                                   : "the package that has " + problem.dependency,
                         kLibraryPathVariable);
    case Load::unreadable: return "Let every user read the file and the folders above it.";
    case Load::not_a_library: return "Install it again.";
    case Load::wrong_architecture: return fmt::format("Install its {} build.", problem.own_architecture);
    case Load::mismatched_libraries:
      return fmt::format(
          "It was built against other libraries than it finds. Look for an old copy on {}, or install "
          "the build that is meant for this system.",
          kLibraryPathVariable);
    case Load::other: break;
  }
  return "Check that it is the right file, and install it again.";
}

}  // namespace

std::string symptom_text(const ProbeFailure& failure) {
  return std::visit([&](const auto& symptom) { return text_of(symptom, failure.cause); }, failure.symptom);
}

std::string reason_of(const IcdProblem& problem) {
  switch (problem.kind) {
    case IcdProblem::Kind::not_a_file: return "is not an ordinary file";
    case IcdProblem::Kind::dangling_link: return "is a link to a file that does not exist";
    case IcdProblem::Kind::unreadable: return "cannot be read: " + std::generic_category().message(problem.error);
    case IcdProblem::Kind::empty: break;
  }
  return "has nothing on its first line";
}

std::string reason_of(const LoadProblem& problem) {
  const std::string& path = problem.path;
  switch (problem.kind) {
    case Load::absent: return path + (file_name_of(path) == path ? " is not on the library path" : " does not exist");
    case Load::missing_dependency:
      return fmt::format("{} needs {}, which {}", path, problem.dependency,
                         problem.architecture.empty()
                             ? (kOnWindows ? "Windows cannot find" : "the dynamic linker cannot find")
                             : "is installed only for " + problem.architecture);
    case Load::unreadable: return fmt::format("{} cannot be read: {}", path, problem.message);
    case Load::not_a_library:
      return path +
             (kOnWindows ? " is not a DLL: it has no PE header" : " is not a shared library: it has no ELF header");
    case Load::wrong_architecture:
      return fmt::format("{} has the wrong architecture: it is built for {}, and programs here are {}", path,
                         problem.architecture, problem.own_architecture);
    case Load::mismatched_libraries:
    case Load::other: break;
  }
  return fmt::format("{} cannot be used: {}", path, problem.message);
}

void add_layer(Layer layer, Wording& wording) { wording.evidence.push_back({"layer", std::string(name_of(layer))}); }

void add_failure(const ProbeFailure& failure, Layer layer, const std::string& subject, const std::string& library,
                 Wording& wording) {
  const std::string symptom = symptom_text(failure);
  wording.summary = as_sentence(fmt::format("{} fails at the step \"{}\": {}{}", subject, name_of(failure.step),
                                            failure.ended_worker() ? "it " : "", symptom));
  add_layer(layer, wording);
  wording.evidence.push_back({"step", std::string(name_of(failure.step))});
  wording.evidence.push_back({"error", symptom});
  if (failure.code) wording.evidence.push_back({"code", *failure.code});
  if (!library.empty()) {
    wording.details.push_back("Library: " + library);
    wording.evidence.push_back({"library", library});
  }
  for (const std::string& line : failure.log) wording.details.push_back("It printed: " + line);
  if (!failure.log.empty()) wording.evidence.push_back({"log", failure.log});
}

void add_load_problem(const LoadProblem& problem, Wording& wording) {
  if (problem.kind == Load::missing_dependency) wording.evidence.push_back({"dependency", problem.dependency});
  if (problem.kind == Load::wrong_architecture) {
    wording.evidence.push_back({"architecture", problem.architecture});
    wording.evidence.push_back({"expected_architecture", problem.own_architecture});
  }
  wording.advice = remedy_for(problem);
}

void add_unreachable_gpu(const UnreachableGpu& gpu, const std::string& subject, Wording& wording) {
  if (const auto& file = gpu.denied) {
    wording.summary = fmt::format("{} lists no device, and you have no permission to open {}.", subject, file->path);
    wording.evidence.push_back({"device_file", file->path});
    if (file->group.empty()) {
      wording.advice =
          fmt::format("Have a udev rule give {} to the group render with mode 0660, and join that group.", file->path);
    } else {
      wording.evidence.push_back({"group", file->group});
      wording.advice = fmt::format(
          "Join its group with `sudo usermod -aG {0} $USER` and log in again. For a container, add --group-add {0}.",
          file->group);
    }
    return;
  }
  wording.summary = fmt::format("{} lists no device, although this machine has an {} GPU.", subject,
                                gpu.vendor == Vendor::amd     ? "AMD"
                                : gpu.vendor == Vendor::intel ? "Intel"
                                                              : "NVIDIA");
  if (gpu.has_device_files) {
    wording.advice = fmt::format("Check that this release of the driver supports that GPU{}.",
                                 kOnWindows ? "" : " and matches the kernel's module");
  } else {
    wording.details.emplace_back("There is no device file for any GPU in /dev.");
    wording.advice = "Load the GPU's kernel module or, in a container, pass the device in.";
  }
}

}  // namespace whydiff::doctor_facts
