#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace whydiff {

/// This many standard errors do not happen by chance, even to the best of thousands of guesses.
constexpr double kSignificant = 6;

/// Asks how much of a tensor's error has a given shape. Rounding errors are unrelated to any shape but their own.
class Regression {
 public:
  struct Slope {
    double value = 0;
    double standard_error = 0;
    /// Of the squared error.
    double share = 0;

    double significance() const { return value == 0 ? 0 : value / standard_error; }
  };

  /// An error that is not finite is left out. So are repeats of a value, as they are rounded alike.
  Regression(std::span<const double> values, std::span<const double> errors);

  /// Of the values that count.
  std::size_t count() const { return places_.size(); }
  /// Takes this shape out of the error and of later shapes.
  void set_aside(std::span<const double> shape);
  Slope slope_on(std::span<const double> shape) const;
  /// For another error in place of the tensor's.
  double slope_of(std::span<const double> other, std::span<const double> shape) const;

 private:
  std::vector<double> weighted(std::span<const double> all) const;

  std::vector<std::size_t> places_;
  std::vector<double> weights_;
  std::vector<double> errors_;
  /// Of length 1, and at right angles.
  std::vector<std::vector<double>> aside_;
};

/// Values that are not finite count as 0.
double rms_of(std::span<const double> values);

/// How much error is left beside a gain. Only its ratio to another's means anything.
double scatter_of(std::span<const double> values, std::span<const double> errors);

/// At most `most` positions below `size`, spread over all rows and columns.
std::vector<std::size_t> spread_sample(std::size_t size, std::size_t most);

}  // namespace whydiff
