#include "commands/kernel/samples.h"

#include <algorithm>

namespace whydiff::kernel {
namespace {

Row values_of(const Tensor& tensor) {
  Row values;
  append_values(tensor, 0, tensor.size(), values);
  return values;
}

}  // namespace

Perturber::Perturber(const KernelCase& kernel_case, const Sample& start) {
  // Whole numbers in an input may be a mask or indices, and a scalar may be a switch or a cell's size. They are
  // jittered only for want of anything else.
  std::vector<std::size_t> whole_inputs;
  std::vector<std::size_t> scalars;
  for (std::size_t i = 0; i < start.size(); ++i) {
    const Argument& argument = kernel_case.reference.arguments[i];
    if (start[i].size() == 0 || !is_float(start[i].dtype())) continue;
    if (!identical(argument.value, kernel_case.target.arguments[i].value)) continue;
    const bool is_whole =
        argument.kind == Argument::Kind::input &&
        std::ranges::all_of(values_of(start[i]), [](double value) { return value == std::round(value); });
    (!argument.is_buffer() ? scalars : is_whole ? whole_inputs : jittered_).push_back(i);
  }
  if (jittered_.empty()) jittered_ = whole_inputs;
  buffers_ = nudged_ = jittered_;
  nudged_.insert(nudged_.end(), scalars.begin(), scalars.end());
  if (jittered_.empty()) jittered_ = scalars;
}

std::vector<Sample> Perturber::jittered(const Sample& sample, std::size_t count, double share) {
  std::vector<Sample> copies(count, sample);
  for (const std::size_t i : jittered_) {
    const Row original = values_of(sample[i]);
    Row values(original.size());
    for (std::size_t copy = 1; copy < count; ++copy) {
      for (std::size_t e = 0; e < values.size(); ++e) values[e] = original[e] * (1 - share * uniform());
      copies[copy][i] = Tensor::from_doubles(sample[i].dtype(), sample[i].shape(), values);
    }
  }
  return copies;
}

std::vector<Sample> Perturber::nudged(const Sample& sample, int ulps) {
  std::vector<Sample> pair(2, sample);
  for (const std::size_t i : nudged_) {
    const DType type = sample[i].dtype();
    const Row original = values_of(sample[i]);
    const double most = 2 * ulps * format_of(type == DType::f64 ? type : DType::f32).unit_roundoff;
    Row values(original.size());
    for (std::size_t e = 0; e < values.size(); ++e) values[e] = original[e] * (1 + most * (2 * uniform() - 1));
    pair[0][i] = Tensor::from_doubles(type, sample[i].shape(), values);
    values = values_of(pair[0][i]);
    for (std::size_t e = 0; e < values.size(); ++e) {
      values[e] = std::isfinite(original[e]) ? original[e] - (values[e] - original[e]) : original[e];
    }
    pair[1][i] = Tensor::from_doubles(type, sample[i].shape(), values);
  }
  return pair;
}

Sample in_types_of(Sample sample, const Sample& like) {
  for (std::size_t i = 0; i < sample.size(); ++i) sample[i] = converted(sample[i], like[i].dtype());
  return sample;
}

Row state_row(const Sample& sample, const Layout& layout) {
  Row row;
  for (const Layout::Result& result : layout.results) {
    if (result.state) append_values(sample[*result.state], 0, result.count, row);
    row.resize(result.first + result.count);
  }
  return row;
}

Sample with_state_row(Sample sample, const Layout& layout, const Row& row) {
  for (const Layout::Result& result : layout.results) {
    if (!result.is_float_state()) continue;
    sample[*result.state] = Tensor::from_doubles(result.dtype, result.shape, {row.data() + result.first, result.count});
  }
  return sample;
}

}  // namespace whydiff::kernel
