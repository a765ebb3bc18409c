#include "findings/options.h"

#include <cmath>

#include "core/error.h"
#include "platform/output.h"

namespace whydiff {

void check_ranges(const Options& options) {
  const auto check = [](std::string_view name, double value, double low, double high) {
    if (!(value >= low && value <= high))
      throw Error("{} is {:g}. Give a number from {:g} to {:g}.", name, value, low, high);
  };
  const Requirement& requirement = options.requirement;
  check("min_cosine", requirement.min_cosine, -1, 1);
  check("max_relative_l2", requirement.max_relative_l2, 0, HUGE_VAL);
  check("max_mismatch", requirement.max_mismatch, 0, 1);
  check("atol", requirement.atol, 0, HUGE_VAL);
  check("timeout", options.timeout, 1e-3, 1e6);
  const DType precision = options.precision.value_or(DType::f32);
  if (precision != DType::f64 && precision != DType::f32 && precision != DType::f16 && precision != DType::bf16) {
    throw Error("precision is not a type that a device computes in. Give f64, f32, f16 or bf16.");
  }
}

void check_reproducer_folder(const Options& options) {
  if (options.reproducer.empty()) return;
  require_unused(options.reproducer);
  const StagedOutput writable(options.reproducer);
}

}  // namespace whydiff
