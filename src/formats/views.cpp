#include "formats/views.h"

#include <algorithm>
#include <cstring>
#include <mutex>

#include "platform/file.h"

namespace whydiff::formats {
namespace {

/// A larger tensor is permuted in a temporary file.
constexpr std::int64_t kMaxBytesInMemory = 16 << 20;
/// A tile of a permutation is read, and written, in runs of about this many elements.
constexpr std::int64_t kRun = 1024;
constexpr std::int64_t kTile = kRun * kRun / 2;

void read_into(const TensorReader& reader, std::int64_t first, std::int64_t count, std::byte* destination) {
  const std::byte* elements = reader.read(first, count, destination);
  if (elements != destination) std::memcpy(destination, elements, count * size_of(reader.dtype()));
}

class Reinterpreted final : public TensorReader {
 public:
  Reinterpreted(Reader source, DType dtype, Shape shape)
      : TensorReader(dtype, std::move(shape)),
        source_(std::move(source)),
        ratio_(size_of(dtype) / size_of(source_->dtype())) {}

  const std::byte* read(std::int64_t first, std::int64_t count, std::byte* scratch) const override {
    return source_->read(first * ratio_, count * ratio_, scratch);
  }

 private:
  Reader source_;
  std::int64_t ratio_;
};

Shape in_order(const Shape& values, const Shape& order) {
  Shape result;
  for (const std::int64_t axis : order) result.push_back(values[axis]);
  return result;
}

/// Calls visit(position in the tensor, position in the box, length) for each contiguous run of a box.
template <typename Visit>
void for_each_run(const Shape& shape, const Shape& corner, const Shape& box, Visit visit) {
  std::size_t outer = shape.size() - 1;
  while (outer > 0 && box[outer] == shape[outer]) --outer;
  const std::int64_t length = element_count({box.begin() + outer, box.end()});
  for (std::int64_t done = 0, size = element_count(box); done < size; done += length) {
    const Shape at = coordinates_of(done, box);
    std::int64_t position = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) position = position * shape[axis] + corner[axis] + at[axis];
    visit(position, done, length);
  }
}

/// A box that is long both in the source's innermost axes and in the result's.
Shape tile_for(const Shape& shape, const Shape& order) {
  Shape tile(shape.size(), 1);
  const auto grow = [&](auto axis_at, std::int64_t wanted) {
    for (std::int64_t i = std::ssize(shape) - 1; i >= 0 && wanted > 1; --i) {
      const std::int64_t axis = axis_at(i);
      const std::int64_t room = 2 * kTile / (element_count(tile) / tile[axis]);
      tile[axis] = std::max(tile[axis], std::min({shape[axis], wanted, room}));
      wanted = tile[axis] == shape[axis] ? wanted / shape[axis] : 1;
    }
  };
  const auto in_source = [](std::int64_t i) { return i; };
  grow(in_source, kRun);
  grow([&](std::int64_t i) { return order[i]; }, kTile);
  grow(in_source, kTile);
  return tile;
}

class Permuted final : public TensorReader {
 public:
  Permuted(Reader source, Shape order)
      : TensorReader(source->dtype(), in_order(source->shape(), order)),
        source_(std::move(source)),
        order_(std::move(order)) {}

  const std::byte* read(std::int64_t first, std::int64_t count, std::byte* scratch) const override {
    const std::size_t width = size_of(dtype());
    {
      const std::lock_guard lock(mutex_);
      if (!whole_ && !file_ && element_count(shape()) * width <= kMaxBytesInMemory) whole_ = load();
      if (!whole_ && !file_) file_ = permuted_file();
    }
    if (whole_) return whole_->data() + first * width;
    file_->read(first * width, scratch, count * width);
    return scratch;
  }

  Tensor load() const override { return transposed(source_->load(), order_); }

 private:
  File permuted_file() const {
    File file = File::temporary();
    const Shape& stored = source_->shape();
    const std::size_t width = size_of(dtype());
    const Shape tile = tile_for(stored, order_);
    Shape tiles;
    for (std::size_t axis = 0; axis < stored.size(); ++axis) tiles.push_back((stored[axis] - 1) / tile[axis] + 1);
    for (std::int64_t i = 0, count = element_count(tiles); i < count; ++i) {
      Shape corner = coordinates_of(i, tiles);
      Shape box;
      for (std::size_t axis = 0; axis < stored.size(); ++axis) {
        corner[axis] *= tile[axis];
        box.push_back(std::min(tile[axis], stored[axis] - corner[axis]));
      }
      Tensor piece = Tensor::uninitialized(dtype(), box);
      for_each_run(stored, corner, box, [&](std::int64_t position, std::int64_t at, std::int64_t length) {
        read_into(*source_, position, length, piece.writable_data() + at * width);
      });
      piece = transposed(piece, order_);
      for_each_run(shape(), in_order(corner, order_), piece.shape(),
                   [&](std::int64_t position, std::int64_t at, std::int64_t length) {
                     file.write(position * width, piece.data() + at * width, length * width);
                   });
    }
    return file;
  }

  Reader source_;
  Shape order_;
  mutable std::mutex mutex_;
  mutable std::optional<Tensor> whole_;
  mutable std::optional<File> file_;
};

class Cropped final : public TensorReader {
 public:
  Cropped(Reader source, Shape shape) : TensorReader(source->dtype(), std::move(shape)), source_(std::move(source)) {
    for (std::size_t axis = this->shape().size(); axis-- > 0;) {
      run_ *= this->shape()[axis];
      if (this->shape()[axis] != source_->shape()[axis]) break;
    }
  }

  /// Short runs are picked from a window of the source, which spares a read for each.
  const std::byte* read(std::int64_t first, std::int64_t count, std::byte* scratch) const override {
    const std::size_t width = size_of(dtype());
    const std::int64_t end = count == 0 ? 0 : position_in_source(first + count - 1) + 1;
    std::vector<std::byte> room(kWindow * width);
    const std::byte* window = nullptr;
    std::int64_t window_at = 0;
    for (std::int64_t done = 0, length = 0; done < count; done += length) {
      const std::int64_t position = position_in_source(first + done);
      length = std::min({run_ - (first + done) % run_, count - done, kWindow});
      if (window == nullptr || position + length > window_at + kWindow) {
        window_at = position;
        window = source_->read(position, std::min(kWindow, end - position), room.data());
      }
      std::memcpy(scratch + done * width, window + (position - window_at) * width, length * width);
    }
    return scratch;
  }

 private:
  static constexpr std::int64_t kWindow = 8192;

  std::int64_t position_in_source(std::int64_t position) const {
    std::int64_t result = 0;
    std::int64_t stride = 1;
    for (std::size_t axis = shape().size(); axis-- > 0;) {
      result += position % shape()[axis] * stride;
      position /= shape()[axis];
      stride *= source_->shape()[axis];
    }
    return result;
  }

  Reader source_;
  std::int64_t run_ = 1;
};

class Dequantized final : public Coarse {
 public:
  Dequantized(Reader source, std::vector<double> scales, std::vector<double> zero_points, std::size_t axis)
      : Coarse(DType::f32, source->shape()),
        source_(std::move(source)),
        scales_(std::move(scales)),
        zero_points_(std::move(zero_points)),
        stride_(axis < shape().size() ? element_count({shape().begin() + axis + 1, shape().end()}) : 1) {}

  const std::byte* read(std::int64_t first, std::int64_t count, std::byte* scratch) const override {
    std::vector<double> stored(count);
    std::vector<double> wide(count);
    convert_elements(source_->dtype(), source_->read(first, count, reinterpret_cast<std::byte*>(stored.data())),
                     DType::f64, reinterpret_cast<std::byte*>(wide.data()), count);
    for (std::int64_t i = 0; i < count; ++i) {
      const std::size_t channel = (first + i) / stride_;
      wide[i] = (wide[i] - zero_points_[channel % zero_points_.size()]) * scales_[channel % scales_.size()];
    }
    convert_elements(DType::f64, reinterpret_cast<const std::byte*>(wide.data()), DType::f32, scratch, count);
    return scratch;
  }

 private:
  Reader source_;
  std::vector<double> scales_;
  std::vector<double> zero_points_;
  std::int64_t stride_;
};

class CoarseTensor final : public Coarse {
 public:
  explicit CoarseTensor(Tensor tensor) : Coarse(tensor.dtype(), tensor.shape()), tensor_(std::move(tensor)) {}

  const std::byte* read(std::int64_t first, std::int64_t /*count*/, std::byte* /*scratch*/) const override {
    return tensor_.data() + first * size_of(dtype());
  }

 private:
  Tensor tensor_;
};

class Concatenated final : public TensorReader {
 public:
  Concatenated(std::vector<Reader> pieces, std::size_t axis, Shape shape)
      : TensorReader(pieces[0]->dtype(), std::move(shape)), pieces_(std::move(pieces)) {
    for (const Reader& piece : pieces_) {
      starts_.push_back(starts_.back() + element_count({piece->shape().begin() + axis, piece->shape().end()}));
    }
  }

  const std::byte* read(std::int64_t first, std::int64_t count, std::byte* scratch) const override {
    const std::size_t width = size_of(dtype());
    for (std::int64_t done = 0; done < count;) {
      const std::int64_t row = (first + done) / starts_.back();
      const std::int64_t column = (first + done) % starts_.back();
      const auto next = std::ranges::upper_bound(starts_, column);
      const std::int64_t start = *(next - 1);
      const std::int64_t length = std::min(count - done, *next - column);
      std::byte* into = scratch + done * width;
      const TensorReader& piece = *pieces_[next - starts_.begin() - 1];
      std::memmove(into, piece.read(row * (*next - start) + column - start, length, into), length * width);
      done += length;
    }
    return scratch;
  }

 private:
  std::vector<Reader> pieces_;
  /// Where each piece starts in a row, which spans the axis and those after it.
  Shape starts_{0};
};

}  // namespace

Reader coarse(Tensor tensor) { return std::make_shared<CoarseTensor>(std::move(tensor)); }

Reader concatenated(std::vector<Reader> pieces, std::size_t axis) {
  Shape shape = pieces[0]->shape();
  for (std::size_t i = 1; i < pieces.size(); ++i) shape[axis] += pieces[i]->shape()[axis];
  return std::make_shared<Concatenated>(std::move(pieces), axis, std::move(shape));
}

Reader reinterpreted(Reader reader, DType dtype, Shape shape) {
  if (dtype == reader->dtype() && shape == reader->shape()) return reader;
  return std::make_shared<Reinterpreted>(std::move(reader), dtype, std::move(shape));
}

Reader reshaped(const Reader& reader, Shape shape) { return reinterpreted(reader, reader->dtype(), std::move(shape)); }

Reader permuted(Reader reader, const Shape& order) {
  Shape moved = order;
  std::erase_if(moved, [&](std::int64_t axis) { return reader->shape()[axis] == 1; });
  if (std::ranges::is_sorted(moved)) return reshaped(reader, in_order(reader->shape(), order));
  return std::make_shared<Permuted>(std::move(reader), order);
}

Reader cropped(Reader reader, Shape shape) {
  if (shape == reader->shape()) return reader;
  return std::make_shared<Cropped>(std::move(reader), std::move(shape));
}

Reader dequantized(Reader reader, std::vector<double> scales, std::vector<double> zero_points, std::size_t axis) {
  return std::make_shared<Dequantized>(std::move(reader), std::move(scales), std::move(zero_points), axis);
}

}  // namespace whydiff::formats
