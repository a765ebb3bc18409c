#include "diagnose/recording.h"

#include <algorithm>
#include <cmath>

#include "core/storage.h"
#include "diagnose/options.h"
#include "metrics/metrics.h"

namespace whydiff {
namespace {

constexpr std::int64_t kSpillAlignment = 64;

}  // namespace

Tensor load(const Recording& recording, const std::string& name) { return recording.at(name).open()->load(); }

TensorEntry entry_of(const std::string& name, const Tensor& tensor) {
  return {name, name, [tensor] { return reader_of(tensor); }};
}

TensorEntry Spill::keep(const std::string& name, const Tensor& tensor) {
  const auto bytes = static_cast<std::int64_t>(tensor.byte_size());
  if (bytes <= room_) {
    room_ -= bytes;
    return entry_of(name, tensor);
  }
  const std::int64_t offset = end_;
  try {
    if (!file_) file_ = std::make_shared<File>(File::temporary());
    file_->write(offset, tensor.data(), bytes);
  } catch (const WriteError& error) {
    note_storage_trouble(fmt::format("Tensors beyond --memory stayed in memory, as whydiff {}", error.what()));
    room_ = INT64_MAX;
    return entry_of(name, tensor);
  }
  end_ += (bytes + kSpillAlignment - 1) / kSpillAlignment * kSpillAlignment;
  return {name, name, [file = file_, offset, bytes, dtype = tensor.dtype(), shape = tensor.shape()] {
            return reader_of(Tensor(dtype, shape, file->map(offset, bytes)));
          }};
}

bool same_extents(const Shape& a, const Shape& b) {
  Shape squeezed_a = a;
  Shape squeezed_b = b;
  std::erase(squeezed_a, 1);
  std::erase(squeezed_b, 1);
  return squeezed_a == squeezed_b;
}

std::optional<Metrics> measure_alike(const Tensor& reference, const Tensor& target) {
  if (!same_extents(reference.shape(), target.shape())) return std::nullopt;
  return measure(reference, target);
}

double level_between(const Tensor& reference, const Tensor& target) {
  const std::optional<Metrics> metrics = measure_alike(reference, target);
  return metrics ? error_level(*metrics) : HUGE_VAL;
}

double peak_of(const Tensor& tensor) {
  const Tensor wide = converted(tensor, DType::f64);
  double peak = 0;
  for (const double value : wide.values<double>()) {
    if (std::isfinite(value)) peak = std::max(peak, std::abs(value));
  }
  return peak;
}

}  // namespace whydiff
