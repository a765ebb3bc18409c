#include "commands/fix/quantized/weight_forms.h"

#include <algorithm>
#include <cmath>

#include "exact/layout.h"

namespace whydiff::requantize {
namespace {

/// Two products of 255 and this still fit in 16 bits.
constexpr double kNarrowLevels = 64;
/// ONNX Runtime's kernels take none smaller.
constexpr std::int64_t kSmallestBlock = 16;
/// The scales of blocks of 32 add an eighth to 8-bit weights, which hardly need them.
constexpr std::int64_t kBlockOfEightBits = 128;

}  // namespace

WeightForm WeightForm::of(const QuantizedWeight& weight) {
  Levels levels = Levels::of(weight.levels.dtype(), true);
  levels.is_symmetric =
      std::ranges::all_of(exact::Reals(weight.zeros), [&](double zero) { return zero == levels.middle(); });
  // A range that was narrowed against saturation stays so.
  const auto is_narrow = [](std::int8_t level) { return std::abs(level) <= kNarrowLevels; };
  if (levels.type == DType::i8 && std::ranges::all_of(weight.levels.values<std::int8_t>(), is_narrow))
    std::tie(levels.low, levels.high) = std::pair(-kNarrowLevels, kNarrowLevels);
  return {weight.levels.shape(), levels, weight.sharing, weight.scales.dtype()};
}

std::int64_t WeightForm::bits() const { return std::ilogb(levels.high - levels.low) + 1; }

WeightForm WeightForm::with(const Setting& setting) const {
  WeightForm form = *this;
  if (setting.has(Remedy::per_channel)) form.sharing = {channel_axis};
  // Integer convolutions take one zero point for all channels.
  if (form.sharing.axis && shape.size() > 2) form.levels.is_symmetric = true;
  if (setting.block > 0) form.sharing.block = setting.block;
  if (setting.has(Remedy::narrow_weights) && levels.type == DType::i8)
    std::tie(form.levels.low, form.levels.high) = std::pair(-kNarrowLevels, kNarrowLevels);
  if (setting.has(Remedy::eight_bits) || setting.keeps_weights)
    form.levels = Levels::of(with_bits(levels.type, 8), form.levels.is_symmetric);
  if (setting.has(Remedy::sixteen_bits)) form.levels = Levels::of(with_bits(levels.type, 16), form.levels.is_symmetric);
  return form;
}

std::vector<Setting> WeightForm::ladder(const Remedies& allowed, const Setting& start) const {
  std::vector<Setting> rungs;
  Setting base = start;
  if (allowed.contains(Remedy::per_channel) && channel_axis && !sharing.axis)
    rungs.push_back(base = base.with(Remedy::per_channel));
  for (std::int64_t block = sharing.block / 2; block >= kSmallestBlock; block /= 2) {
    if (!allowed.contains(Remedy::smaller_blocks) || bits() >= 8) break;
    rungs.emplace_back(base.with(Remedy::smaller_blocks)).block = block;
  }
  if (!allowed.contains(Remedy::eight_bits) || bits() >= 8) return rungs;
  std::int64_t& block = rungs.emplace_back(base.with(Remedy::eight_bits)).block;
  // A device that takes no smaller blocks may take no larger ones either.
  if (allowed.contains(Remedy::smaller_blocks) && sharing.block > 0) {
    for (block = sharing.block; block < kBlockOfEightBits && shape[sharing.axis.value()] % (2 * block) == 0;)
      block *= 2;
  }
  return rungs;
}

double WeightForm::bytes(const Setting& setting) const {
  const auto count = static_cast<double>(element_count(shape));
  const auto scale_bytes = static_cast<double>(size_of(scale_type));
  if (setting.has(Remedy::in_float) && !setting.keeps_weights) return count * scale_bytes;
  const WeightForm form = with(setting);
  const std::int64_t scales = form.sharing.block > 0 ? element_count(shape) / form.sharing.block
                              : form.sharing.axis    ? shape[*form.sharing.axis]
                                                     : 1;
  return count * static_cast<double>(form.bits()) / 8 + static_cast<double>(scales) * scale_bytes;
}

QuantizerRow WeightForm::describe(QuantizerKind kind, const Setting& setting) const {
  const WeightForm form = with(setting);
  return {.kind = kind,
          .harm = QuantizerHarm::weights,
          .type = form.levels.type,
          .bits = form.bits(),
          .is_symmetric = form.levels.is_symmetric,
          .is_filter = shape.size() > 2,
          .axis = form.sharing.axis,
          .block = form.sharing.block};
}

std::optional<QuantizedWeight> stored_weight(const Models& models, const std::string& levels, const std::string& scales,
                                             const std::string& zeros, Sharing sharing) {
  const std::optional<Tensor> stored = models.constant(levels);
  const std::optional<Tensor> steps = models.constant(scales);
  if (!stored || !steps || is_float(stored->dtype()) || stored->size() == 0) return std::nullopt;
  const std::optional<Tensor> offsets = zeros.empty() ? Tensor(stored->dtype(), {}) : models.constant(zeros);
  if (!offsets || (offsets->size() != 1 && offsets->size() != steps->size())) return std::nullopt;
  const Shape& shape = stored->shape();
  Shape grid;
  if (steps->size() == 1) {
    sharing = {};
  } else if (sharing.axis && !shape.empty() && sharing.block >= 0) {
    const std::int64_t axis = exact::wrapped(*sharing.axis, std::ssize(shape));
    sharing.axis = axis;
    grid = sharing.block == 0 ? Shape{shape[axis]}
                              : exact::with_extent(shape, axis, exact::ceil_div(shape[axis], sharing.block));
  }
  if (element_count(grid) != steps->size()) return std::nullopt;
  const Tensor each = offsets->size() == 1 ? exact::broadcast_to(offsets->reshaped({}), grid) : offsets->reshaped(grid);
  return QuantizedWeight{*stored, steps->reshaped(grid), each, sharing};
}

std::string input_of(const Node& node, std::size_t position) {
  return position < node.inputs.size() ? node.inputs[position] : "";
}

}  // namespace whydiff::requantize
