#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include "core/cause.h"
#include "core/fact.h"
#include "core/statistics.h"
#include "core/text.h"
#include "findings/location.h"
#include "findings/misreading.h"
#include "findings/share.h"

namespace whydiff {

/// What the replay of one side, and the experiments on it, show.
namespace cause_facts {

/// The last of the blamed nodes. Only evidence.
struct Operator {
  std::string op_type;
};

// A result that its own inputs don't account for.

/// A rule or a mechanism that turns the right values into the wrong ones.
struct Pattern {
  enum class Kind : std::uint8_t {
    zeros,
    constant,
    constant_factor,
    constant_offset,
    offset_per_channel,
    permutation,
    narrowed_integers,
    wrong_attribute,
    omitted_input,
    other_operator,
    saturated_pairs,
    lost_term,
    ignored_attribute,
    misread_input,
    /// To whole numbers, or to the steps of a grid.
    other_rounding,
    /// Integers were computed in the float type that is named.
    through_float,
    /// The right values, and then a constant.
    padded,
    cut_short,
    /// Attention's scores were capped after the named mask was added.
    late_cap,
  };
  enum class Rounding : std::uint8_t { ties_away, ties_up, ties_to_odd, nearest, toward_zero, down, up };
  Kind kind = Kind::zeros;
  /// The attribute, the input or the operator.
  std::string name;
  /// The constant, factor, offset or axis, or the attribute's value.
  std::variant<double, std::int64_t, std::string, Shape> value;
  /// The node whose change gives the result.
  std::string node;
  /// Of a `misread_input`, and of a `permutation` that follows a rule.
  std::optional<Misreading> reading;
  /// The inputs that were misread along with the named one.
  Names companions;
  Rounding rounding = Rounding::nearest;
  /// Of a `wrong_attribute`: what the model has. Nothing if it leaves that to the default.
  std::optional<decltype(value)> asked;
};
/// One of the places where a fault shows.
struct Instance {
  Names nodes;
  std::string tensor;
  std::optional<Pattern> pattern;
};
struct WrongValues {
  Location values;
  std::int64_t non_finite_count = 0;
  double largest_true_value = 0;
  /// In budgets of rounding to `storage`, if the finite values are wrong.
  std::optional<double> score;
  /// How far the shape of the error lies from chance, if it is a bias.
  std::optional<double> standard_errors;
  DType storage = DType::f32;
};
struct WrongShape {
  Shape got;
  Shape due;
};
struct WrongOperator {
  std::string op_type;
  std::string runtime;
  /// In execution order. The finding's tensor and examples, and the fields below, are about the first.
  std::vector<Instance> instances;
  std::variant<WrongValues, WrongShape> error;
  /// Whether ONNX Runtime gave the expected values, as exact lacks the operator.
  bool is_borrowed = false;
  /// If it is wrong only while these stay inside the runtime.
  Names hidden_by_exposing;
};
/// What the errors of all instances did in a run on exact.
struct Effect {
  enum class Kind : std::uint8_t { reaches_no_output, fails_outputs, explains_outputs, explains_nothing };
  Kind kind = Kind::reaches_no_output;
  Names outputs;
};
/// What running it otherwise on its runtime did.
struct OptimiserTried {
  enum class Result : std::uint8_t { right_unoptimised, right_alone, right_exposed, wrong_unoptimised, unsettled };
  Result result = Result::unsettled;
};
/// A setting of ONNX Runtime, tried on the untouched model.
struct Workaround {
  enum class Result : std::uint8_t { right, outputs_still_fail, fault_not_seen };
  Result result = Result::right;
  std::string spec;
  /// Those that are off, and the session config entry for that. Empty if all optimisations are off.
  Names passes;
  std::string config_entry;
};

// Doubts about such a result.

/// The dump lacks an input that the operator reads.
struct AssumedInput {
  std::string input;
  /// Whether another input could as well have left this error.
  bool may_be_cause = false;
};
/// The dump lacks the input, but the tensor is right if that was changed as the finding says.
struct RightWithChangedInput {
  WrongSide side = WrongSide::target;
  std::string tensor;
};
/// A gap: the values do not follow from an input that only the user gave, or from tensors that no input vouches for.
struct DoubtfulInput {
  std::string input;
  bool is_given = false;
};
struct BothSidesWrong {
  std::string model;
};
struct MayStartElsewhere {};

// Overflow and underflow. The finding's cause says which.

struct OutOfRange {
  /// What does not fit. An `accumulator` holds a sum whose result does.
  enum class Holder : std::uint8_t { result, accumulator, constant, input, unrecorded_tensor, inner_tensor };
  Holder holder = Holder::result;
  DType type = DType::f16;
  /// The holder's, if it is an operand.
  std::string name;
  /// Its value if it has just one, and its largest size if that is known.
  std::optional<double> only_value;
  std::optional<double> largest_true_value;
  /// The values of the finding's tensor that are lost or spoiled.
  Location values;
};
/// In a run on exact, the loss fails these outputs, together with the losses in `companions`.
struct LossFails {
  Names outputs;
  Names companions;
};
/// In a run on exact, the first of several overflows moves the outputs without failing them.
struct LossMoves {
  double error = 0;
  bool fails_with_later_ones = false;
};
struct AlsoTooLarge {
  Names tensors;
};
struct OverflowingNodes {
  Names nodes;
};

// Legal rounding.

struct Amplified {
  enum class Kind : std::uint8_t { near_tie, cancellation, sensitivity };
  Kind kind = Kind::sensitivity;
  double input_error = 0;
  Metrics error;
  /// Those that fail with only this tensor put into a run on exact.
  Names outputs;
  bool is_cured_by_correction = false;
};
struct Accumulated {
  enum class Kind : std::uint8_t { rounding, tipped_steps, grid, permitted };
  Kind kind = Kind::rounding;
  DType precision = DType::f32;
  Names outputs;
  std::vector<Share> shares;
};

// An error that was followed back to its start, without a replay.

/// Follows what the onset's own facts say of the tensor.
struct TracedError {
  /// The tensor's error, if nothing more can be said of it.
  std::optional<Metrics> error;
  std::optional<WrongShape> shape;
  /// Why it was not replayed, if it was not.
  Fact obstacle;
  bool is_explained = false;
};
struct FailsOnlyUntouched {
  /// Nothing if its shape is wrong.
  std::optional<Metrics> error;
};

using Kinds =
    std::variant<Operator, WrongOperator, Effect, OptimiserTried, Workaround, AssumedInput, RightWithChangedInput,
                 DoubtfulInput, BothSidesWrong, MayStartElsewhere, OutOfRange, LossFails, LossMoves, AlsoTooLarge,
                 OverflowingNodes, Amplified, Accumulated, TracedError, FailsOnlyUntouched>;

}  // namespace cause_facts

using CauseFact = cause_facts::Kinds;

}  // namespace whydiff
