#pragma once

#include <variant>
#include "core/fact.h"
#include "core/text.h"
#include "device/device_model.h"

namespace whydiff {

namespace runtime_facts {

/// An emulator moved constants into its range, although its SPEC does not say that the toolchain does.
struct ClampedConstants {
  std::string spec;
  Number type = Number::f16;
  Names tensors;
  /// The largest size in the first of them.
  double peak = 0;
};

}  // namespace runtime_facts

using RuntimeFact = std::variant<runtime_facts::ClampedConstants>;

}  // namespace whydiff
