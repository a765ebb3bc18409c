#pragma once

#include <chrono>
#include <cmath>
#include <functional>

#include "metrics/alike.h"
#include "reproducer/specimen.h"
#include "runtime/session.h"

namespace whydiff {

/// A test that NumPy alone can make. An output passes if it has the expected shape, NaN and Inf, every error is at most
/// `absolute + relative * |expected|`, and their root mean square is at most `rms`. Integers must be equal, unless
/// `absolute` is set.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
  double rms = 0;

  bool accepts(const Tensor& expected, const Tensor& got) const;
};

/// A specimen that showed the fault.
struct Sighting {
  Specimen specimen;
  /// In the outputs' types.
  TensorMap expected;
  /// The output that is wrong, and what the side gave for it. Empty if its worker died.
  std::string output;
  Tensor got;
  Tolerance tolerance;

  /// The output's error_level, or Inf if the worker died.
  double level() const { return output.empty() ? HUGE_VAL : level_between(expected.at(output), got); }
};

/// Tries specimens on exact and on the side.
class Rig {
 public:
  explicit Rig(const Scene& its_scene);

  /// Nothing if the fault does not show, the specimen cannot be run, or the allowance of trials is spent.
  std::optional<Sighting> observe(const Specimen& specimen);
  /// Whether the fault shows in this file, in a fresh worker.
  bool shows_in(const Model& written, const Sighting& sighting);
  bool is_spent() const;
  /// Starts a new allowance.
  void renew();

  const Scene& scene;

 private:
  /// Makes up to that many calls, until their outputs are `wrong`. True if they are, or if the worker fails as it did
  /// in the finding. Any other failure is an Error.
  bool goes_wrong(const Spec& spec, const Model& model, const TensorMap& inputs, int calls,
                  const std::function<bool(const TensorMap&)>& wrong);
  /// Whether the finding's cure also cures the specimen. Otherwise it has become some other fault.
  bool has_same_cure(const Model& model, const Sighting& sighting);
  /// Runs the side as often as the fault may need. True once its worker dies, or its outputs are `wrong`.
  bool ever_shows(const Model& model, const TensorMap& inputs, const std::function<bool(const TensorMap&)>& wrong);
  std::optional<Tolerance> tolerance_for(Truth& truth, const Sighting& sighting) const;
  bool find_wrong_output(Truth& truth, const TensorMap& got, Sighting& sighting) const;
  std::optional<Sighting> attempt(const Specimen& specimen);

  std::map<std::string, std::unique_ptr<Session>> sessions_;
  int trials_left_ = 0;
  std::chrono::steady_clock::time_point deadline_;
};

/// How many calls of one session the fault gets to show. It may come and go, or come only with a later call.
int calls_to_show(const Scene& scene);

}  // namespace whydiff
