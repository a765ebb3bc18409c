#pragma once

#include "findings/options.h"
#include "findings/report.h"
#include "inputs/inputs.h"

namespace whydiff {

struct FixRequest {
  std::string model;
  std::string output;
  InputRequest inputs;

  /// To convert to. By default it is what the device of `like` stores, or f16.
  std::optional<DType> precision;
  /// A JSON report, whose target is the device to convert for.
  std::optional<std::string> like;

  /// A quantized twin to repair, in place of a conversion. The rest is only for that.
  std::string target_model;
  /// By name. None stands for all.
  Names remedies;
  /// A SPEC on which the result must meet the requirement too.
  std::optional<std::string> target;
  /// Samples for a decoder, and its requirement.
  Names prompts;
  std::optional<double> max_kl;
  /// Of each sample. It replaces the limit at each token.
  std::optional<double> max_mean_kl;
};

/// Writes the model in 16 bits but for the nodes that need f32, or the cheapest repair of its quantized twin. Only a
/// model that meets the requirement is written.
Report fix(const FixRequest& request, const Options& options);

}  // namespace whydiff
