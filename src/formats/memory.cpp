#include "formats/memory.h"

#include <algorithm>
#include <cstring>

#include "core/error.h"
#include "formats/bounds.h"
#include "formats/tree.h"

namespace whydiff::formats {
namespace {

/// With a model, this name is taken to mean its only output.
constexpr const char* kLoneName = "output";

template <std::int64_t kWidth>
void gather(const std::byte* from, std::int64_t stride, std::int64_t count, std::byte* to) {
  for (std::int64_t i = 0; i < count; ++i) std::memcpy(to + i * kWidth, from + i * stride * kWidth, kWidth);
}

/// For an array that is transposed, sliced, broadcast or not aligned.
class StridedReader final : public TensorReader {
 public:
  StridedReader(const Array& array, Shape strides)
      : TensorReader(array.dtype, array.shape),
        extents_(array.shape.empty() ? Shape{1} : array.shape),
        strides_(array.shape.empty() ? Shape{1} : std::move(strides)),
        data_(static_cast<const std::byte*>(array.data)) {}

  const std::byte* read(std::int64_t first, std::int64_t count, std::byte* scratch) const override {
    const auto width = static_cast<std::int64_t>(size_of(dtype()));
    const auto copy = width == 1 ? gather<1> : width == 2 ? gather<2> : width == 4 ? gather<4> : gather<8>;
    Shape at = coordinates_of(first, extents_);
    for (std::int64_t done = 0; done < count;) {
      std::int64_t offset = 0;
      for (std::size_t axis = 0; axis < at.size(); ++axis) offset += at[axis] * strides_[axis];
      const std::int64_t length = std::min(count - done, extents_.back() - at.back());
      copy(data_ + offset * width, strides_.back(), length, scratch + done * width);
      done += length;
      at.back() = 0;
      for (std::size_t axis = at.size() - 1; axis-- > 0;) {
        if (++at[axis] < extents_[axis]) break;
        at[axis] = 0;
      }
    }
    return scratch;
  }

 private:
  Shape extents_;
  Shape strides_;
  const std::byte* data_;
};

std::int64_t checked_size(const Array& array) {
  if (!dtype_from_onnx(static_cast<std::int64_t>(array.dtype))) throw Error("its type is unknown");
  if (array.shape.size() > kMaxRank) throw Error("it has more than {} axes", kMaxRank);
  if (!array.strides.empty() && array.strides.size() != array.shape.size()) {
    throw Error("it has {} axes and {} strides", array.shape.size(), array.strides.size());
  }
  const std::int64_t size = element_count(array.shape);
  if (size > 0 && array.data == nullptr) throw Error("its data is a null pointer");
  return size;
}

}  // namespace

std::string origin_of(const std::optional<std::string>& name, const std::string& label) {
  return name ? fmt::format("\"{}\" of {}", *name, label) : label;
}

Reader open_array(const Array& array, const std::string& origin) {
  try {
    if (checked_size(array) == 0) return reader_of(Tensor(array.dtype, array.shape));
  } catch (const Error& error) {
    throw Error("{} is not a valid array: {}.", origin, error.what());
  }
  Shape strides(array.shape.size());
  bool is_dense = true;
  for (std::int64_t axis = std::ssize(strides) - 1, step = 1; axis >= 0; step *= array.shape[axis--]) {
    strides[axis] = array.strides.empty() || array.shape[axis] == 1 ? step : array.strides[axis];
    is_dense = is_dense && strides[axis] == step;
  }
  if (!is_dense || reinterpret_cast<std::uintptr_t>(array.data) % size_of(array.dtype) != 0) {
    return std::make_shared<StridedReader>(array, std::move(strides));
  }
  const auto not_owned = [](const std::byte*) {};
  return reader_of({array.dtype, array.shape, {static_cast<const std::byte*>(array.data), not_owned}});
}

TensorSource open_arrays(const std::string& label, const std::vector<Array>& arrays) {
  if (arrays.empty()) throw Error("{} holds no arrays. Give at least one.", label);
  check_tensor_count(arrays.size(), label);
  TensorSource source{.label = label, .ordered = true, .true_names = true};
  for (const Array& array : arrays) {
    const std::string origin = origin_of(array.name, label);
    source.entries.push_back(
        {array.name.value_or(kLoneName), origin, [reader = open_array(array, origin)] { return reader; }});
  }
  return source;
}

}  // namespace whydiff::formats
