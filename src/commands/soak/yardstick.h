#pragma once

#include <memory>
#include <span>

#include "commands/soak/value_limits.h"
#include "findings/options.h"

namespace whydiff {

/// Measures a device's results for one output, and learns from the sound ones how far the stream's may be off. `input`
/// is a case's position, and every tensor given with it has the extents of that case's truth.
class Yardstick {
 public:
  virtual ~Yardstick() = default;

  /// Whether it is nearer to the truth than any device needs an excuse for.
  virtual bool is_rounding(std::size_t input, const Tensor& got) const = 0;
  /// Whether it is far nearer to another input's truth. Where outputs are alike, a stale one is within rounding too.
  virtual bool is_anothers(std::size_t input, const Tensor& got) const = 0;
  /// Its error, of which the results learnt so far explain up to 1.
  virtual double excess(std::size_t input, const Tensor& got) const = 0;

  virtual void learn_error(std::size_t input, const Tensor& got) = 0;
  virtual void learn_unsteadiness(std::size_t input, const Tensor& once, const Tensor& again) = 0;

  /// Unless `is_steadiness_known`, two runs are taken to differ by as much as one does from the truth.
  virtual ValueLimits tolerance(std::size_t input, const Requirement& given, bool is_steadiness_known) const = 0;
};

/// `truths` has the reference's values for each input, and must outlive the result.
std::unique_ptr<Yardstick> float_yardstick(std::span<const Tensor> truths);
std::unique_ptr<Yardstick> integer_yardstick(std::span<const Tensor> truths);

}  // namespace whydiff
