#include "metrics/partitions.h"

#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "core/parallel.h"
#include "metrics/kernels.h"

namespace whydiff::metrics {
namespace {

/// A hole of a few pixels is a good share of this many neighbours.
constexpr std::int64_t kRun = 64;
constexpr std::size_t kRunsAtOnce = 1 << 13;
/// These bound the memory. Past the first, a cell has several slices or rows. Past the second, runs stand in for
/// columns.
constexpr std::int64_t kMostCells = 1 << 14;
constexpr std::int64_t kMostColumns = 1 << 16;
/// Each piece has sums of its own, and is worth a thread.
constexpr std::int64_t kMostPieces = 8;
constexpr std::int64_t kLeastPiece = 1 << 19;
/// Both sides' doubles stay in the second-level cache.
constexpr std::int64_t kValuesPerRead = 1 << 13;
/// Where middling values outnumber small ones by more, those are the middle of one distribution, and are not summed.
constexpr std::int64_t kMiddlingPerSmall = 4;

std::int64_t divided_up(std::int64_t count, std::int64_t by) { return (count + by - 1) / by; }

/// The tensor as a matrix whose rows lie along its last long axis.
struct Matrix {
  explicit Matrix(const Shape& shape) : count(element_count(shape)) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] > 1) axes.push_back(axis);
    }
    width = shape[axes.back()];
    rows_per_cell = divided_up(count / width, kMostCells);
  }

  std::int64_t count;
  std::vector<std::size_t> axes;
  std::int64_t width;
  std::int64_t rows_per_cell;
};

Partitions empty_partitions(const Shape& shape, const Matrix& matrix) {
  Partitions partitions;
  for (const std::size_t axis : matrix.axes) {
    const bool is_last = axis == matrix.axes.back();
    if (is_last && matrix.width > kMostColumns) break;
    const std::int64_t thickness = is_last ? 1 : divided_up(shape[axis], kMostCells);
    partitions.slices.push_back({std::vector<Moments>(divided_up(shape[axis], thickness)), {}, axis, thickness});
  }
  if (matrix.axes.size() > 2)
    partitions.rows.cells.resize(divided_up(matrix.count / matrix.width, matrix.rows_per_cell));
  return partitions;
}

/// One side's values as doubles, a read at a time.
class Window {
 public:
  Window(const TensorReader& reader, std::int64_t size)
      : reader_(reader), scratch_(size * size_of(reader.dtype())), values_(size + kVectorMultiple) {}

  const double* read(std::int64_t first, std::int64_t count) {
    const std::byte* stored = reader_.read(first, count, scratch_.data());
    const std::int64_t widened = reader_.dtype() == DType::f32 ? count - count % kVectorMultiple : 0;
    kernels().widen_f32(reinterpret_cast<const float*>(stored), widened, values_.data());
    convert_elements(reader_.dtype(), stored + widened * sizeof(float), DType::f64,
                     reinterpret_cast<std::byte*>(values_.data() + widened), count - widened);
    return values_.data();
  }

 private:
  const TensorReader& reader_;
  std::vector<std::byte> scratch_;
  std::vector<double> values_;
};

/// Sums one contiguous piece of the tensors.
class Piece {
 public:
  Piece(const Shape& shape, const Matrix& matrix, SizeLimits limits,
        const std::function<void(const Partition&)>& take_runs)
      : shape_(shape), matrix_(matrix), limits_(limits), take_runs_(take_runs), sums_(empty_partitions(shape, matrix)) {
    if (matrix.width <= kMostColumns) columns_.emplace(matrix.width);
  }

  Partitions sum(const TensorReader& reference, const TensorReader& target, std::int64_t begin, std::int64_t end) {
    Window expected(reference, std::min(kValuesPerRead, end - begin));
    Window got(target, std::min(kValuesPerRead, end - begin));
    runs_.starts = {begin};
    row_number_ = begin / matrix_.width;
    column_ = begin % matrix_.width;
    for (std::int64_t first = begin; first < end; first += kValuesPerRead) {
      const std::int64_t count = std::min(kValuesPerRead, end - first);
      add({expected.read(first, count), got.read(first, count), count, 0, limits_.ceiling}, first);
    }
    if (column_ > 0) end_row();
    if (runs_.starts.back() < end) end_run(end);
    take_runs_(runs_);
    for (std::int64_t column = 0; columns_ && column < matrix_.width; ++column) {
      sums_.slices.back().cells[column] = columns_->at(column);
    }
    return std::move(sums_);
  }

 private:
  void add(const Stretch& all, std::int64_t position) {
    const Stretch small{all.expected, all.got, all.count, std::numeric_limits<double>::denorm_min(), limits_.small};
    const SizeCounts counts = count_sizes(all.expected, all.count, limits_.small, limits_.large);
    sums_.middling_count += counts.middling;
    if (kMiddlingPerSmall * counts.small > counts.middling) sums_.small_values.merge(moments_of(small));
    for (std::int64_t at = 0; at < all.count;) {
      const std::int64_t count = std::min({kRun, matrix_.width - column_, all.count - at});
      const Stretch stretch{all.expected + at, all.got + at, count, all.floor, all.ceiling};
      const Moments moments = columns_ ? columns_->add(stretch, column_) : moments_of(stretch);
      row_.merge(moments);
      run_.merge(moments);
      at += count;
      column_ += count;
      if (column_ == matrix_.width) end_row();
      if (2 * (position + at - runs_.starts.back()) > kRun) end_run(position + at);
    }
  }

  void end_row() {
    sums_.whole.merge(row_);
    if (!sums_.rows.cells.empty()) sums_.rows.cells[row_number_ / matrix_.rows_per_cell].merge(row_);
    std::int64_t rest = row_number_++;
    for (std::size_t i = matrix_.axes.size() - 1; i-- > 0;) {
      Partition& slices = sums_.slices[i];
      slices.cells[rest % shape_[slices.axis] / slices.thickness].merge(row_);
      rest /= shape_[slices.axis];
    }
    row_ = {};
    column_ = 0;
  }

  void end_run(std::int64_t end) {
    if (runs_.cells.size() == kRunsAtOnce) {
      take_runs_(runs_);
      runs_.cells.clear();
      runs_.starts.erase(runs_.starts.begin(), runs_.starts.end() - 1);
    }
    runs_.cells.push_back(std::exchange(run_, {}));
    runs_.starts.push_back(end);
  }

  const Shape& shape_;
  const Matrix& matrix_;
  SizeLimits limits_;
  const std::function<void(const Partition&)>& take_runs_;
  Partitions sums_;
  std::optional<ColumnMoments> columns_;
  Partition runs_;
  Moments run_;
  Moments row_;
  std::int64_t row_number_ = 0;
  std::int64_t column_ = 0;
};

void merge(Partition& total, const Partition& piece) {
  for (std::size_t i = 0; i < total.cells.size(); ++i) total.cells[i].merge(piece.cells[i]);
}

}  // namespace

Partitions partition(const TensorReader& reference, const TensorReader& target, SizeLimits limits,
                     const std::function<void(const Partition&)>& take_runs) {
  const Matrix matrix(reference.shape());
  const std::int64_t length =
      std::max(kLeastPiece, divided_up(matrix.count, kMostPieces * kValuesPerRead) * kValuesPerRead);
  std::vector<Partitions> pieces(divided_up(matrix.count, length));
  parallel_for(std::ssize(pieces), [&](std::int64_t i) {
    pieces[i] = Piece(reference.shape(), matrix, limits, take_runs)
                    .sum(reference, target, i * length, std::min((i + 1) * length, matrix.count));
  });
  Partitions total = std::move(pieces[0]);
  for (std::size_t i = 1; i < pieces.size(); ++i) {
    for (std::size_t k = 0; k < total.slices.size(); ++k) merge(total.slices[k], pieces[i].slices[k]);
    merge(total.rows, pieces[i].rows);
    total.whole.merge(pieces[i].whole);
    total.small_values.merge(pieces[i].small_values);
    total.middling_count += pieces[i].middling_count;
  }
  for (std::size_t i = 0; i <= total.rows.cells.size(); ++i) {
    total.rows.starts.push_back(std::min<std::int64_t>(i * matrix.rows_per_cell * matrix.width, matrix.count));
  }
  return total;
}

}  // namespace whydiff::metrics
