#pragma once

#include <optional>
#include <variant>

#include "core/cause.h"
#include "core/fact.h"
#include "core/statistics.h"
#include "core/text.h"
#include "findings/location.h"

namespace whydiff {

/// What two sides' tensors show without a replay. A row of Ascend's table shows less, and leaves the rest empty.
namespace onset_facts {

/// The error that a row of a table shows. A figure that it lacks is NaN.
struct TableError {
  enum class Kind : std::uint8_t { ordinary, non_finite, target_is_zero, reference_is_zero, integers };
  Kind kind = Kind::ordinary;
  double relative_l2 = 0;
  double cosine = 1;
  double max_abs = 0;
};
using RowError = std::variant<Metrics, TableError>;

// Why a row has no metrics, or shows nothing.

struct Unreadable {
  std::string message;
};
struct ShapesDiffer {
  Shape reference;
  Shape target;
};
struct TooFewDecimals {
  std::string file;
};
struct AllNan {};

// What happened in the tensor where an error starts.

struct Overflowed {
  DType type = DType::f16;
  std::optional<Location> values;
  /// Without `values`, the least that it can be. Nothing if there is only a table's mark to go by.
  std::optional<double> largest_true_value;
  /// NaN or Inf where the true value fits.
  std::int64_t other_non_finite = 0;
  /// Whether the values stuck at the largest, or became Inf. Nothing if they show neither or both.
  std::optional<bool> saturates;
};
struct Underflowed {
  DType type = DType::f16;
  std::variant<Location, TableError> seen;
  /// Whether subnormal values became zero, or were kept. Nothing if they show neither.
  std::optional<bool> flushes;
};
struct NonFinite {
  WrongSide side = WrongSide::target;
  std::optional<Location> values;
  /// Whether the reference's values are known to fit, and the largest of them.
  bool reference_fits = false;
  std::optional<double> largest_true_value;
  /// Whether each is a true Inf that the target stores as its largest finite value.
  bool is_saturated = false;
};
struct Diverged {
  bool target_is_zero = false;
  /// Of the target over the reference, if that explains nearly all of the error.
  std::optional<double> factor;
  std::optional<Location> large_errors;
  bool is_from_table = false;
};
/// Only evidence.
struct Figures {
  double cosine = 1;
  double relative_l2 = 0;
  /// The target's.
  std::optional<std::int64_t> nan_count;
  std::optional<std::int64_t> inf_count;
};

// Its place among the other tensors.

struct Onset {
  struct Neighbour {
    std::string tensor;
    double error = 0;
  };
  RowError error;
  /// Whether nothing before it was compared.
  bool is_first = false;
  bool is_operator_input = false;
  /// The one just before, if it meets the requirement.
  std::optional<Neighbour> before;
  /// Those just before, which could not be compared.
  Names uncompared;
  /// Earlier failures that are not blamed: the error fell back after them, or only masks differ.
  Names recovered;
  Names masks;
};
/// In place of an Onset: it fails, and is not known to be the first that does.
struct Unordered {
  RowError error;
};
/// A note.
struct NoOrder {
  bool has_only_outputs = false;
};
/// An overflow that a table marks, and that is not where the outputs' error starts.
struct MarkedOverflow {
  /// The row at which the sides already differ.
  std::optional<std::int64_t> differs_at;
  bool outputs_fail = false;
};
/// What a table says of the row. A figure that it lacks is NaN.
struct TableEntry {
  std::string op_type;
  /// If it stands for several.
  Names reference_nodes;
  std::string fail_reason;
  double cosine = 1;
  double relative_l2 = 0;
};
/// Of outputs that would pass as a whole.
struct FailingParts {
  struct Item {
    std::string tensor;
    Part part;
  };
  std::vector<Item> items;
};

// Inputs.

struct InputChanged {
  enum class Layout : std::uint8_t { same, nhwc_for_nchw, nchw_for_nhwc };
  /// target = scale * reference + offset.
  struct Line {
    double scale = 1;
    double offset = 0;
  };
  Layout layout = Layout::same;
  bool swaps_colours = false;
  /// None, one for all values, or one for each channel.
  std::vector<Line> lines;
};
struct InputsDiffer {
  std::variant<Metrics, TableError, ShapesDiffer> difference;
  /// What the search for an explanation needs, if it was left out for lack of memory.
  std::optional<std::int64_t> megabytes;
};

// Passes.

struct Consistent {
  double largest_error = 0;
  /// Where that is. Empty if all are equal.
  std::string tensor;
  bool is_from_table = false;
};
struct Dips {
  Names tensors;
  RowError first_error;
  double largest_error = 0;
  bool has_non_finite = false;
};
/// Outputs that pass once their masks are left out.
struct MasksLeftOut {
  Names tensors;
};
struct LastTakenAsOutput {
  std::string tensor;
};
struct OutputMayBeUnpaired {
  Names tensors;
};

// Gaps.

/// Failing tensors that may be outputs.
struct DeadEnds {
  Names tensors;
  RowError first_error;
};
/// Follows the problem of the output's row.
struct OutputNotCompared {};
struct NoFigures {
  std::string output;
  /// Whether the finding's row is that output, and not an earlier one where the figures end.
  bool is_at_output = true;
  bool has_counterpart = true;
  bool has_reason = false;
};
/// Before an output that was not compared, the last measured row fails.
struct FailsBeforeGap {
  std::int64_t onset = 0;
};
struct NothingPaired {};
struct NoValues {};
struct UnpairedOutputs {
  Names tensors;
};
/// Counts of the tensors that may include the outputs.
struct MuchUnpaired {
  std::int64_t reference = 0;
  std::int64_t target = 0;
  std::int64_t paired = 0;
};
struct UnreadableTensors {
  Names messages;
};

// Notes.

struct Respelled {
  Names pairs;
  std::size_t shown = 0;
};
struct TypeFromPath {
  DType type = DType::f32;
  Names tensors;
  std::size_t shown = 0;
};
struct RowCounts {
  std::int64_t judged = 0;
  std::int64_t failing = 0;
  std::int64_t without_counterpart = 0;
  std::int64_t without_figures = 0;
};
struct NoDistanceColumn {};
struct RowsSorted {};
struct LastOperatorTakenAsOutput {
  std::int64_t index = 0;
  /// Whether later ones lack a counterpart.
  bool skips_rows = false;
};
struct SeveralRuns {
  std::int64_t count = 0;
  /// From 1.
  std::int64_t shown = 0;
};

// Tables whose columns are variables.

struct ColumnsDiffer {
  struct Rows {
    Shape rows;
    /// The first column, if it is a parameter or the time and the rows are consecutive, with its values at their ends.
    std::string key;
    double first = 0;
    double last = 0;
  };
  Names columns;
  Rows agreeing;
  Rows parted;
  /// The largest difference in the agreeing rows, over its column's size.
  double agreement = 0;
  /// Whether this is all there is to say, in place of what was said of the table as a tensor.
  bool is_main = false;
};
struct NoiseColumns {
  Names columns;
  bool may_be_quantities = false;
};
/// A pattern in the rows that part, which chaos would not leave.
struct NoChaos {
  enum class Pattern : std::uint8_t { reordered, zero, far_outside, stuck, linear };
  Pattern pattern = Pattern::reordered;
  std::string column;
  double gain = 0;
  double offset = 0;
};
struct MayBeChaos {
  bool rows_are_steps = false;
  std::string reference_path;
  std::string target_path;
};

using Kinds =
    std::variant<Unreadable, ShapesDiffer, TooFewDecimals, AllNan, Overflowed, Underflowed, NonFinite, Diverged,
                 Figures, Onset, Unordered, NoOrder, MarkedOverflow, TableEntry, FailingParts, InputChanged,
                 InputsDiffer, Consistent, Dips, MasksLeftOut, LastTakenAsOutput, OutputMayBeUnpaired, DeadEnds,
                 OutputNotCompared, NoFigures, FailsBeforeGap, NothingPaired, NoValues, UnpairedOutputs, MuchUnpaired,
                 UnreadableTensors, Respelled, TypeFromPath, RowCounts, NoDistanceColumn, RowsSorted,
                 LastOperatorTakenAsOutput, SeveralRuns, ColumnsDiffer, NoiseColumns, NoChaos, MayBeChaos>;

}  // namespace onset_facts

using OnsetFact = onset_facts::Kinds;

}  // namespace whydiff
