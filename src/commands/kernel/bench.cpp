#include "commands/kernel/bench.h"

#include <algorithm>

#include "runtime/session.h"

namespace whydiff::kernel {
namespace {

bool uses_real(const Program& program) { return SourceWords(program.source, program.path).has("REAL"); }

}  // namespace

bool Recipe::has_fast_math() const { return std::ranges::any_of(options(), is_fast_math); }

bool Recipe::flushes() const { return std::ranges::any_of(options(), flushes_denormals); }

Recipe Recipe::with(const std::string& key, const std::string& value) const {
  Recipe changed = *this;
  changed.spec = spec.with(key, value);
  return changed;
}

Bench::Bench(const KernelCase& kernel_case, const DeviceSpec& reference, const DeviceSpec& target, double timeout)
    : case_(kernel_case),
      reference_{&kernel_case.reference, WrongSide::reference, reference, kernel_case.real},
      target_{&kernel_case.target, WrongSide::target, target, kernel_case.real},
      timeout_(timeout) {}

Device& Bench::device(WrongSide side, const Program* guest) {
  if (!devices_.contains({side, guest})) {
    Device opened = open_device(recipe(side).spec, timeout_);
    // Either side's program may be built on either device.
    for (const Recipe* each : {&reference_, &target_}) opened.worker->hide(each->spec.secrets);
    devices_.emplace(std::pair(side, guest), std::move(opened));
  }
  return devices_.at({side, guest});
}

Build& Bench::build(const Recipe& recipe) {
  const Names options = recipe.options();
  std::unique_ptr<Build>& built =
      builds_[{recipe.program,
               fmt::format("{} {} {} {} {} {}", name_of(recipe.device), name_of(recipe.real), recipe.spec["contract"],
                           recipe.loose_functions, recipe.float_literals, joined(options, " "))}];
  if (built) return *built;
  Device& host = device(recipe.device, recipe.real == case_.real ? nullptr : recipe.program);
  if (recipe.real == DType::f64 && !host.has_double && uses_real(*recipe.program)) {
    throw Error("{} has no double precision, but the data of {} is f64. Save it as f32.", host.identity.label,
                case_.path);
  }
  built = std::make_unique<Build>(
      host, case_, *recipe.program, options,
      SourceEdits{recipe.real, recipe.spec["contract"], recipe.loose_functions, recipe.float_literals});
  return *built;
}

Build* Bench::try_build(const Recipe& recipe) {
  try {
    return &build(recipe);
  } catch (const Error&) {
    return nullptr;
  }
}

std::optional<Recipe> Bench::in_other_precision(const Recipe& recipe, PrecisionObstacle& obstacle) {
  using Obstacle = PrecisionObstacle::Kind;
  const auto because = [&](Obstacle kind, const std::string& detail = "") {
    obstacle = {kind, detail};
    return std::nullopt;
  };
  Recipe other = recipe;
  other.real = recipe.real == DType::f64 ? DType::f32 : DType::f64;
  if (!uses_real(*recipe.program)) return because(Obstacle::no_real);
  if (other.real == DType::f64 && !device(other.device).has_double) {
    other.device = recipe.device == WrongSide::target ? WrongSide::reference : WrongSide::target;
    if (!device(other.device).has_double) return because(Obstacle::no_device_has_double);
  }
  try {
    Build& built = build(other);
    for (const Layout::Result& result : built.layout().results) {
      if (is_float(result.dtype) && result.dtype != other.real)
        return because(Obstacle::result_is_not_real, result.name);
    }
    built.run(built.start(), {1});
    if (!built.overrun().empty()) return because(Obstacle::overruns);
  } catch (const Error&) {
    return because(Obstacle::does_not_build);
  } catch (const WorkerFailure& failure) {
    return because(Obstacle::dies, failure.what());
  }
  return other;
}

}  // namespace whydiff::kernel
