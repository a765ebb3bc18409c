#pragma once

#include "commands/fix/quantized/scheme.h"
#include "commands/fix/quantized/yardstick.h"

namespace whydiff::requantize {

/// The runtime on which a repair must meet the requirement, besides exact.
struct Target {
  std::string spec;
  /// Whether its outputs are those of x86's products of bytes, whose pairs saturate at 16 bits.
  bool saturates = false;
};

/// The one that was asked for, or else the first that is installed and runs the twin.
std::optional<Target> target_for(const std::optional<std::string>& asked, const Model& twin, const Yardstick& yardstick,
                                 std::size_t sample, double timeout);
/// Adds the quantizers whose products would saturate on these inputs.
void add_saturating(const Scheme& scheme, const TensorMap& inputs, const Options& options,
                    std::set<std::size_t>& found);

/// Runs the model on the target, if there is one, and then on each runtime that is installed. `notes` names the others.
std::vector<RuntimeCheck> check_on_runtimes(const Model& model, const std::optional<Target>& target,
                                            Yardstick& yardstick, const std::vector<std::size_t>& samples,
                                            double timeout, Facts& notes);

}  // namespace whydiff::requantize
