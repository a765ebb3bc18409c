#include "commands/doctor/probe.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include "commands/doctor/thresholds.h"
#include "core/parallel.h"

namespace whydiff {
namespace {

constexpr int kCompilerNotAvailable = -3;
constexpr std::size_t kExamples = 3;

constexpr const char* kVectorAdd = R"(
__kernel void vector_add(__global const float* a, __global const float* b, __global float* sum) {
  size_t i = get_global_id(0);
  sum[i] = a[i] + b[i];
})";

std::optional<ProbeFailure> check_sum(const Tensor& a, const Tensor& b, const Tensor& sum) {
  ProbeFailure failure{Cause::wrong_result, ProbeStep::check_result};
  std::int64_t wrong = 0;
  std::int64_t unwritten = 0;
  for (std::int64_t i = 0; i < sum.size(); ++i) {
    const double expected = a.values<float>()[i] + b.values<float>()[i];
    const double got = sum.values<float>()[i];
    if (got == expected) continue;
    unwritten += std::isnan(got);
    if (++wrong <= kExamples) failure.examples.push_back({{i}, expected, got});
  }
  if (wrong == 0) return std::nullopt;
  failure.symptom = ProbeFailure::WrongSums{wrong, sum.size(), unwritten == wrong};
  return failure;
}

/// The steps from creating a context to checking the result.
std::optional<ProbeFailure> add_vectors(OpenclWorker& worker, const OpenclDevice& device) {
  Tensor a(DType::f32, {kVectorLength});
  Tensor b(DType::f32, {kVectorLength});
  Tensor sum(DType::f32, {kVectorLength});
  // Every sum is exact, so no rounding mode excuses a difference.
  for (std::int64_t i = 0; i < kVectorLength; ++i) {
    a.writable<float>()[i] = i + 1;
    b.writable<float>()[i] = 2 * i + 0.5F;
    sum.writable<float>()[i] = NAN;
  }
  using Kind = KernelArgument::Kind;
  const std::vector<KernelArgument> arguments{{Kind::input, a}, {Kind::input, b}, {Kind::output, sum}};
  OpenclProgram program;
  auto failure = attempt(ProbeStep::create_context, [&] { worker.use(device); });
  if (!failure) failure = attempt(ProbeStep::build, [&] { program = worker.build(kVectorAdd); });
  if (!failure)
    failure = attempt(ProbeStep::run, [&] { sum = worker.run(program, "vector_add", arguments, {kVectorLength})[0]; });
  return failure ? failure : check_sum(a, b, sum);
}

/// One driver in a worker that is started again after a step has ended it.
class SoleDriver {
 public:
  SoleDriver(DriverProbe& probe, double timeout, const OpenclLoader* loader = nullptr, std::size_t position = 0)
      : probe_(probe), timeout_(timeout), loader_(loader), position_(position) {}

  void examine() {
    probe_.failure = start();
    for (const OpenclPlatform& platform : platforms_) probe_.platforms.push_back({platform.name, {}, {}, platform});
    for (std::size_t platform = 0; platform < probe_.platforms.size(); ++platform) {
      PlatformProbe& result = probe_.platforms[platform];
      result.failure = list_devices(platform);
      if (result.failure) continue;
      for (const OpenclDevice& device : devices_) result.devices.push_back({device});
      for (std::size_t device = 0; device < result.devices.size(); ++device) examine_device(platform, device);
    }
    if (worker_) probe_.log = quoted_lines(worker_->output());
  }

 private:
  std::optional<ProbeFailure> noted(std::optional<ProbeFailure> failure) {
    if (failure && failure->ended_worker()) worker_.reset();
    return failure;
  }

  std::optional<ProbeFailure> start() {
    worker_ = std::make_unique<OpenclWorker>(timeout_);
    OpenclLibrary library;
    const auto load = [&] {
      library = loader_ != nullptr ? worker_->load(*loader_) : worker_->load(probe_.driver.library);
    };
    if (auto failure = noted(attempt(ProbeStep::load, load))) return failure;
    if (loader_ == nullptr) probe_.path = library.path;
    probe_.lacks = library.lacks;
    return noted(attempt(ProbeStep::list_platforms, [&] {
      platforms_ = worker_->platforms(library);
      if (loader_ == nullptr) return;
      if (position_ >= platforms_.size()) throw Error("its platform was gone in a second process");
      platforms_ = {platforms_[position_]};
    }));
  }

  std::optional<ProbeFailure> list_devices(std::size_t platform) {
    if (auto failure = worker_ ? std::nullopt : start()) return failure;
    return noted(attempt(ProbeStep::list_devices, [&] {
      if (platform >= platforms_.size()) throw Error("its platform was gone in a second process");
      devices_ = worker_->devices(platforms_[platform]);
    }));
  }

  void examine_device(std::size_t platform, std::size_t device) {
    DeviceProbe& result = probe_.platforms[platform].devices[device];
    if (!worker_) result.failure = list_devices(platform);
    if (!result.failure && device >= devices_.size()) {
      result.failure = attempt(ProbeStep::list_devices, [] { throw Error("the device was gone in a second process"); });
    }
    if (!result.failure) result.failure = noted(add_vectors(*worker_, devices_[device]));
    if (result.failure && result.failure->code == kCompilerNotAvailable && result.device.is_embedded) {
      result.failure.reset();
      result.takes_only_binaries = true;
    } else if (!result.failure) {
      result.works = true;
      measure(result);
    }
  }

  void measure(DeviceProbe& result) {
    result.failure =
        noted(attempt(ProbeStep::measure, [&] { result.measurement = measure_device(*worker_, result.device); }));
    // This build is far larger than the vector add's, so lateness alone proves no fault.
    if (result.failure && result.failure->cause == Cause::hang) result.lateness.swap(result.failure);
  }

  DriverProbe& probe_;
  double timeout_;
  const OpenclLoader* loader_;
  std::size_t position_;
  std::unique_ptr<OpenclWorker> worker_;
  std::vector<OpenclPlatform> platforms_;
  std::vector<OpenclDevice> devices_;
};

using Drivers = std::vector<const DriverProbe*>;

/// Repeats what this platform did alone.
std::optional<ProbeFailure> repeat(OpenclWorker& worker, const OpenclPlatform& platform, const PlatformProbe& alone) {
  if (alone.failure) return std::nullopt;
  std::vector<OpenclDevice> devices;
  auto failure = attempt(ProbeStep::list_devices, [&] {
    devices = worker.devices(platform);
    if (devices.size() >= alone.devices.size()) return;
    throw Error("it lists {}, and {} alone", counted(devices.size(), "device"), alone.devices.size());
  });
  for (std::size_t i = 0; i < alone.devices.size() && !failure; ++i) {
    if (alone.devices[i].works) failure = add_vectors(worker, devices[i]);
  }
  return failure;
}

/// As the loader does, it loads every driver before it asks any for its platforms.
std::optional<Conflict> run_together(const Drivers& drivers, double timeout) {
  OpenclWorker worker(timeout);
  std::vector<OpenclLibrary> libraries;
  for (const DriverProbe* driver : drivers) {
    const auto failure = attempt(ProbeStep::load, [&] { libraries.push_back(worker.load(driver->driver.library)); });
    if (failure) return Conflict{drivers, driver, *failure};
  }
  std::vector<std::vector<OpenclPlatform>> platforms(drivers.size());
  for (std::size_t i = 0; i < drivers.size(); ++i) {
    const auto failure = attempt(ProbeStep::list_platforms, [&] {
      platforms[i] = worker.platforms(libraries[i]);
      if (platforms[i].size() >= drivers[i]->platforms.size()) return;
      throw Error("it lists {}, and {} alone", counted(platforms[i].size(), "platform"), drivers[i]->platforms.size());
    });
    if (failure) return Conflict{drivers, drivers[i], *failure};
  }
  for (std::size_t i = 0; i < drivers.size(); ++i) {
    for (std::size_t platform = 0; platform < drivers[i]->platforms.size(); ++platform) {
      const auto failure = repeat(worker, platforms[i][platform], drivers[i]->platforms[platform]);
      if (failure) return Conflict{drivers, drivers[i], *failure};
    }
  }
  return std::nullopt;
}

Conflict smallest(Conflict conflict, double timeout) {
  for (const DriverProbe* candidate : Drivers(conflict.drivers)) {
    // That one driver works is already known.
    if (conflict.drivers.size() == 2) break;
    Drivers rest = conflict.drivers;
    std::erase(rest, candidate);
    if (auto smaller = run_together(rest, timeout)) {
      conflict = *smaller;
      conflict.repeats = true;
    }
  }
  if (!conflict.repeats) conflict.repeats = run_together(conflict.drivers, timeout).has_value();
  return conflict;
}

}  // namespace

const ProbeFailure* DriverProbe::first_failure() const {
  if (failure) return &*failure;
  for (const PlatformProbe& platform : platforms) {
    if (platform.failure) return &*platform.failure;
    for (const DeviceProbe& device : platform.devices) {
      if (device.failure) return &*device.failure;
    }
  }
  return nullptr;
}

std::size_t DriverProbe::device_count() const {
  std::size_t count = 0;
  for (const PlatformProbe& platform : platforms) count += platform.devices.size();
  return count;
}

bool DriverProbe::has_working_device() const {
  return std::ranges::any_of(platforms, [](const PlatformProbe& platform) {
    return std::ranges::any_of(platform.devices, &DeviceProbe::works);
  });
}

DriverProbe probe_driver(const OpenclDriver& driver, double timeout) {
  DriverProbe probe{driver, driver.library};
  if (!driver.problem) {
    SoleDriver(probe, timeout).examine();
  } else {
    probe.failure = ProbeFailure{Cause::driver_error, ProbeStep::load, *driver.problem};
  }
  return probe;
}

DriverProbe probe_through_loader(const OpenclDriver& driver, const OpenclLoader& loader, std::size_t position,
                                 double timeout) {
  DriverProbe probe{.driver = driver, .path = driver.library};
  SoleDriver(probe, timeout, &loader, position).examine();
  return probe;
}

std::vector<Conflict> find_conflicts(const std::vector<DriverProbe>& probes, double timeout) {
  Drivers drivers;
  for (const DriverProbe& probe : probes) {
    if (!probe.failure) drivers.push_back(&probe);
  }
  std::vector<Conflict> conflicts;
  while (drivers.size() > 1) {
    // The loader takes the files in the order of the disk, which differs between machines.
    const std::array<Drivers, 2> orders{drivers, Drivers(drivers.rbegin(), drivers.rend())};
    std::array<std::optional<Conflict>, 2> outcomes;
    parallel_for(orders.size(), [&](std::int64_t i) { outcomes[i] = run_together(orders[i], timeout); });
    const std::optional<Conflict>& conflict = outcomes[0] ? outcomes[0] : outcomes[1];
    if (!conflict) break;
    conflicts.push_back(smallest(*conflict, timeout));
    conflicts.back().depends_on_order = !outcomes[0] || !outcomes[1];
    std::erase(drivers, conflicts.back().victim);
  }
  return conflicts;
}

}  // namespace whydiff
