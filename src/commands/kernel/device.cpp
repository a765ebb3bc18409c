#include "commands/kernel/device.h"

#include <algorithm>
#include <cstdlib>
#include <system_error>

#include "runtime/opencl_drivers.h"
#include "runtime/session.h"

namespace whydiff::kernel {
namespace {

struct Candidate {
  std::size_t worker = 0;
  std::string driver;
  OpenclLibrary library;
  OpenclPlatform platform;
  OpenclDevice device;

  std::string description() const { return fmt::format("{} ({}, {})", device.name, platform.name, driver); }
};

bool contains(const std::string& name, const std::string& word) {
  return lower_case(name).find(lower_case(word)) != std::string::npos;
}

std::string complaint_about(const IcdProblem& problem) {
  switch (problem.kind) {
    case IcdProblem::Kind::not_a_file: return "is not an ordinary file";
    case IcdProblem::Kind::dangling_link: return "is a link to a file that does not exist";
    case IcdProblem::Kind::unreadable: return "cannot be read: " + std::generic_category().message(problem.error);
    case IcdProblem::Kind::empty: break;
  }
  return "has nothing on its first line";
}

/// Where none loads, the worker is its own.
OpenclLoader installed_loader(double timeout) {
  try {
    return opencl_loader_at(OpenclWorker(timeout).load(OpenclLoader{library_of_programs(kOpenclLoader)}).path);
  } catch (const OpenclError&) {
    return {};
  }
}

/// The devices of some drivers. The loader is shown each alone, so that a broken one hides no other.
struct Survey {
  OpenclLoader loader;
  std::vector<std::unique_ptr<OpenclWorker>> workers;
  std::vector<Candidate> candidates;
  /// What is wrong with each driver that gave no device.
  Names problems;
  std::optional<WorkerFailure> failure;

  /// With the loader's own path, it adds whatever that finds by itself.
  void add(const OpenclDriver& driver, double timeout) {
    const std::size_t before = candidates.size();
    std::string problem = driver.problem ? complaint_about(*driver.problem) : "gives the loader no device";
    try {
      if (!driver.problem) list(driver, timeout);
    } catch (const OpenclError& error) {
      problem = fmt::format("fails ({})", error.what());
    } catch (const WorkerFailure& died) {
      problem = died.what();
      failure = died;
    }
    if (candidates.size() > before) return;
    if (contains(driver.label(), "rusticl") && !find_variable("RUSTICL_ENABLE")) {
      problem += " (set RUSTICL_ENABLE, for example to llvmpipe)";
    }
    problems.push_back(driver.label() + " " + problem);
  }

  void list(const OpenclDriver& driver, double timeout) {
    const bool is_loader = driver.library == loader.path;
    OpenclWorker& worker = *workers.emplace_back(
        std::make_unique<OpenclWorker>(timeout, is_loader ? Environment{} : with_only_driver(driver.library)));
    const bool uses_loader = is_loader || loader.can_choose();
    OpenclLibrary library = uses_loader ? worker.load(loader) : worker.load(driver.library);
    for (const OpenclPlatform& platform : worker.platforms(library)) {
      if (uses_loader) library.path = platform.library.empty() ? driver.library : platform.library;
      for (const OpenclDevice& device : worker.devices(platform)) {
        candidates.push_back({workers.size() - 1, driver.label(), library, platform, device});
      }
    }
  }
};

std::string descriptions(const std::vector<Candidate>& candidates) {
  Names lines;
  for (const Candidate& candidate : candidates) lines.push_back(candidate.description());
  return joined(lines, "; ");
}

}  // namespace

Device open_device(const DeviceSpec& spec, double timeout) {
  Survey survey{installed_loader(timeout)};
  const OpenclRegistry registry = find_opencl_drivers(survey.loader);
  // A word that names an ICD file settles it, and the other drivers stay unloaded.
  for (const bool named : {true, false}) {
    if (!survey.candidates.empty()) break;
    if (survey.failure && !spec.word.empty()) throw WorkerFailure(*survey.failure);
    for (const OpenclDriver& driver : registry.drivers) {
      if (contains(driver.label(), spec.word) == named) survey.add(driver, timeout);
    }
  }
  if (registry.drivers.empty() && !survey.loader.path.empty()) survey.add({"", survey.loader.path}, timeout);
  for (const OverlookedDriver& overlooked : registry.overlooked)
    survey.problems.push_back(fmt::format("{} does not look for {}", survey.loader.path, overlooked.driver.label()));
  std::vector<Candidate> matches;
  for (const Candidate& candidate : survey.candidates) {
    const auto is_duplicate = [&](const Candidate& other) {
      return other.worker != candidate.worker && other.library.path == candidate.library.path;
    };
    const bool is_named = contains(candidate.driver, spec.word) || contains(candidate.platform.name, spec.word) ||
                          contains(candidate.device.name, spec.word);
    if (is_named && std::ranges::none_of(matches, is_duplicate)) matches.push_back(candidate);
  }
  if (matches.empty()) {
    Names known = survey.problems;
    known.insert(known.begin(), survey.candidates.empty() ? "there is none in " + registry.place
                                                          : "there is only " + descriptions(survey.candidates));
    throw Error("no OpenCL device matches \"{}\": {}. `whydiff doctor` checks the drivers.", spec.text(),
                joined(known, "; "));
  }
  const std::size_t index = spec["index"].empty() ? 0 : std::stoul(spec["index"]);
  if (index >= matches.size() || (matches.size() > 1 && spec["index"].empty())) {
    throw Error("\"{}\" matches {}: {}. Use a word that only one has, or choose with index=N, from 0.", spec.text(),
                counted(matches.size(), "device"), descriptions(matches));
  }
  const Candidate& chosen = matches[index];
  Device device{
      std::move(survey.workers[chosen.worker]),
      {spec.text(), chosen.platform.name, chosen.device.driver_version, chosen.library.path, chosen.device.name},
      fmt::format("{} {}", chosen.library.path, chosen.device.id),
      chosen.device.has("cl_khr_fp64"),
      timeout};
  device.worker->use(chosen.device);
  return device;
}

}  // namespace whydiff::kernel
