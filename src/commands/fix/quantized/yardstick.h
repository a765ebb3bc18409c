#pragma once

#include "findings/options.h"
#include "findings/requantization.h"
#include "inputs/inputs.h"
#include "trace/truth.h"

namespace whydiff::requantize {

struct KlLimit {
  double nats = 0;
  /// Otherwise it holds at each token.
  bool is_of_mean = false;
};

/// Holds versions of a twin against the original's outputs on each sample. A decoder is held only to its logits.
class Yardstick {
 public:
  /// All must outlive it.
  Yardstick(const Model& original, const Model& twin, const std::vector<Sample>& samples, KlLimit max_kl,
            const Options& options);

  TensorMap inputs(std::size_t sample) const { return samples_[sample].load(original_); }
  /// Of the accuracy's level. 0 if that is not what is limited.
  double limit() const {
    return is_decoder_ ? (max_kl_.is_of_mean ? 0 : max_kl_.nats) : options_.requirement.max_relative_l2;
  }

  /// The outputs that count, on exact. One that cannot be computed is left out.
  TensorMap run(const Model& model, std::size_t sample, const exact::Hooks& hooks) const;
  Accuracy judge(std::size_t sample, const TensorMap& outputs);
  /// The original's true outputs, under the twin's names. Throws if they cannot verify anything.
  const Recording& expected(std::size_t sample);

 private:
  Accuracy judge_values(const Tensor& due, const Tensor& got) const;
  Accuracy judge_logits(const Tensor& due, const Tensor& got, std::size_t sample) const;

  const Model& original_;
  const std::vector<Sample>& samples_;
  KlLimit max_kl_;
  const Options& options_;
  bool is_decoder_ = false;
  /// The original's name for each of the twin's outputs that count.
  std::map<std::string, std::string> goals_;
  Spill spill_;
  std::map<std::size_t, Recording> expected_;
};

}  // namespace whydiff::requantize
