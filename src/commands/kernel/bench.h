#pragma once

#include <map>
#include <memory>

#include "commands/kernel/build.h"
#include "findings/facts/kernel.h"

namespace whydiff::kernel {

/// What to build, where and how.
struct Recipe {
  const Program* program = nullptr;
  /// Whose device it runs on.
  WrongSide device = WrongSide::reference;
  /// Only its build settings count.
  DeviceSpec spec;
  DType real = DType::f32;
  bool loose_functions = false;
  bool float_literals = false;

  Names options() const { return build_options(spec, program->options); }
  bool has_fast_math() const;
  bool flushes() const;
  Recipe with(const std::string& key, const std::string& value) const;
  /// Without the options that give up accuracy.
  Recipe strict() const { return with("fast-math", "off").with("denormals", "keep"); }
};

/// The two sides' devices, and every build that has been made on them.
class Bench {
 public:
  Bench(const KernelCase& kernel_case, const DeviceSpec& reference, const DeviceSpec& target, double timeout);

  /// For the same case and sides, with no worker yet.
  Bench duplicate() const { return {case_, reference_.spec, target_.spec, timeout_}; }

  const KernelCase& kernel_case() const { return case_; }
  /// As the user asked for it.
  const Recipe& recipe(WrongSide side) const { return side == WrongSide::target ? target_ : reference_; }
  /// Whether only the reference has fast-math options, whose errors must not excuse the target's.
  bool is_reference_fast() const { return reference_.has_fast_math() && !target_.has_fast_math(); }
  /// The reference, without its fast-math options in that case.
  Recipe standard() const { return is_reference_fast() ? reference_.with("fast-math", "off") : reference_; }
  Device& device(WrongSide side) { return device(side, nullptr); }
  bool has_two_devices() { return device(WrongSide::reference).key != device(WrongSide::target).key; }

  Build& build(const Recipe& recipe);
  /// For an experiment: null if it does not build.
  Build* try_build(const Recipe& recipe);
  /// The recipe in the other of float and double, on its own device if that can, else on the other one.
  /// Without one, `obstacle` says why.
  std::optional<Recipe> in_other_precision(const Recipe& recipe, PrecisionObstacle& obstacle);

 private:
  /// With a `guest`, a worker of its own for that program in the other precision, which it may not survive.
  Device& device(WrongSide side, const Program* guest);

  const KernelCase& case_;
  Recipe reference_;
  Recipe target_;
  double timeout_;
  std::map<std::pair<WrongSide, const Program*>, Device> devices_;
  std::map<std::pair<const Program*, std::string>, std::unique_ptr<Build>> builds_;
};

}  // namespace whydiff::kernel
