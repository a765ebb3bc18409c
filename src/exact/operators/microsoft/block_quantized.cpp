// Weights of a few bits, with a scale for each block of them.

#include <algorithm>
#include <array>

#include "core/normal_floats.h"
#include "exact/layout.h"
#include "exact/operators/microsoft/bit_fields.h"
#include "exact/operators/microsoft/quantized_families.h"
#include "exact/product.h"
#include "exact/quantized.h"

namespace whydiff::exact::microsoft {
namespace {

/// No extent comes near this, and two of them can be multiplied.
constexpr Index kLargestExtent = INT32_MAX;

Index extent_attribute(const Call& call, const std::string& name) {
  const Index extent = call.int_attribute(name);
  if (extent <= 0 || extent > kLargestExtent) throw Error("{} cannot be {}", name, extent);
  return extent;
}

void require_size(const Call& call, Index position, Index size) {
  if (call.tensor(position).size() != size)
    throw Error("input {} must hold {} values, not {}", position, size, call.tensor(position).size());
}

std::span<const std::uint8_t> bytes_of(const Call& call, Index position, Index size) {
  if (call.type(position) != DType::u8) throw Error("input {} must hold u8", position);
  require_size(call, position, size);
  return call.tensor(position).values<std::uint8_t>();
}

/// Input 0 times weights that are widened a panel at a time.
Reals times_columns(const Call& call, Index depth, Index columns, const ColumnReader& read) {
  const Shape& shape = call.shape_of_rank_at_least(0, 1);
  if (shape.back() != depth) throw Error("cannot multiply {} by {}x{}", shape_text(shape), depth, columns);
  const Reals a = call.reals(0);
  Reals y = Reals::uninitialized(with_extent(shape, call.rank(0) - 1, columns));
  if (y.size() == 0) return y;
  multiply({a.tensor(), 0, a.size() / depth, depth}, columns, read, y.begin(), call.sums());
  return y;
}

template <int kBits>
void widen_levels(const std::uint8_t* bytes, std::span<double> levels) {
  constexpr std::size_t kPerByte = 8 / kBits;
  constexpr unsigned kMask = (1U << kBits) - 1;
  const std::size_t whole = levels.size() / kPerByte;
  for (std::size_t i = 0; i < whole; ++i) {
    for (std::size_t field = 0; field < kPerByte; ++field)
      levels[i * kPerByte + field] = static_cast<int>((bytes[i] >> (field * kBits)) & kMask);
  }
  for (std::size_t i = whole * kPerByte; i < levels.size(); ++i)
    levels[i] = (bytes[whole] >> (i % kPerByte * kBits)) & kMask;
}

/// As [columns, blocks]. Empty if there are none.
Tensor block_zero_points(const Call& call, int bits, Index columns, Index blocks) {
  if (!call.has(3)) return {};
  const bool is_packed = !is_float(call.type(3));
  const Index row = is_packed ? ceil_div(blocks, 8 / bits) : blocks;
  require_size(call, 3, columns * row);
  return is_packed ? fields_of(call.tensor(3).reshaped({columns, row}), bits, blocks) : call.tensor(3);
}

Outputs matmul_n_bits(const Call& call) {
  const Index depth = extent_attribute(call, "K");
  const Index columns = extent_attribute(call, "N");
  const Index block = extent_attribute(call, "block_size");
  const int bits = field_width(call, "bits");
  require(block % 8 == 0, "block_size must be a multiple of 8");
  const Index blocks = ceil_div(depth, block);
  const Index column_bytes = blocks * block / 8 * bits;
  const std::span<const std::uint8_t> bytes = bytes_of(call, 1, columns * column_bytes);
  require_size(call, 2, columns * blocks);
  const Reals scales = call.reals(2);
  const Reals zeros(block_zero_points(call, bits, columns, blocks));
  const Shape groups = call.has(4) ? call.list(4) : Shape();
  require(!call.has(4) || std::ssize(groups) == depth || std::ssize(groups) == blocks * block,
          "g_idx must have a value for each row of the weights");
  require(std::ranges::all_of(groups, [=](Index group) { return group >= 0 && group < blocks; }),
          "g_idx names a block that is not there");
  const auto widen = bits == 2 ? widen_levels<2> : bits == 4 ? widen_levels<4> : widen_levels<8>;
  const Index run = groups.empty() ? block : 1;
  Reals y = times_columns(call, depth, columns, [&](Index column, std::span<double> weights) {
    widen(&bytes[column * column_bytes], weights);
    for (Index k = 0, number = 0; k < depth; k += run, ++number) {
      const Index place = column * blocks + (groups.empty() ? number : groups[k]);
      const double zero = zeros.size() > 0 ? zeros[place] : middle_level(bits);
      const double scale = scales[place];
      for (double& weight : weights.subspan(k, std::min(run, depth - k))) weight = (weight - zero) * scale;
    }
  });
  if (call.has(5)) {
    const Reals bias = call.reals(5, {columns});
    for (Index i = 0; i < y.size(); ++i) y[i] += bias[i % columns];
  }
  return y.as(call.type(0));
}

/// The sixteen values of bitsandbytes' own 4-bit float, which are f32 numbers.
constexpr std::array<float, 16> kFp4{0,    1.F / 192,  2.F / 3,  1,  1.F / 3,  0.5F,  1.F / 6,  0.25F,
                                     -0.F, -1.F / 192, -2.F / 3, -1, -1.F / 3, -0.5F, -1.F / 6, -0.25F};

Outputs matmul_bnb4(const Call& call) {
  const Index inputs = extent_attribute(call, "K");
  const Index outputs = extent_attribute(call, "N");
  const Index block = extent_attribute(call, "block_size");
  const Index type = call.int_attribute("quant_type");
  if (type != 0 && type != 1) throw Unsupported(fmt::format("MatMulBnb4 with quant_type={} is not implemented", type));
  const std::array<float, 16>& values = type == 0 ? kFp4 : kNormalFloats;
  const std::span<const std::uint8_t> bytes = bytes_of(call, 1, ceil_div(inputs * outputs, 2));
  require_size(call, 2, ceil_div(inputs * outputs, block));
  const Reals peaks = call.reals(2);
  const bool is_turned = call.flag("transB", true);
  const auto read = [&](Index column, std::span<double> weights) {
    for (Index k = 0; k < std::ssize(weights); ++k) {
      const Index place = is_turned ? column * inputs + k : k * inputs + column;
      // Here the high half of a byte comes first.
      weights[k] = values[(bytes[place / 2] >> (place % 2 == 0 ? 4 : 0)) & 15] * peaks[place / block];
    }
  };
  return times_columns(call, is_turned ? inputs : outputs, is_turned ? outputs : inputs, read).as(call.type(0));
}

Outputs gather_block_quantized(const Call& call) {
  const Index rank = std::ssize(call.shape_of_rank_at_least(0, 1));
  const Index gather_axis = from_front(call.int_attribute("gather_axis", 0), rank, "gather_axis");
  const Index axis = from_front(call.int_attribute("quantize_axis", 1), rank, "quantize_axis");
  const Index block = call.int_attribute("block_size", 128);
  if (block <= 0 || is_float(call.type(0)))
    throw Unsupported("GatherBlockQuantized is implemented only for integers in blocks");
  const bool is_in_bytes = call.type(0) == DType::u8;
  const int bits = is_in_bytes ? field_width(call, "bits") : 8;
  require(bits == 8 || (axis == rank - 1 && gather_axis != axis), "packed data must have its blocks on the last axis");
  const Index length = call.shape(0)[axis] * (8 / bits);
  const Index blocks = ceil_div(length, block);
  call.require_shape(2, with_extent(call.shape(0), axis, blocks));
  if (call.has(3)) call.require_shape(3, with_extent(call.shape(0), axis, ceil_div(blocks, 8 / bits)));

  // Only what is picked is widened, since the table may hold a whole vocabulary.
  Shape picks = call.list(1);
  for (Index& pick : picks) pick = from_front(pick, call.shape(0)[gather_axis], "index");
  Shape block_numbers = gather_axis == axis ? picks : first_numbers(length);
  for (Index& number : block_numbers) number /= block;
  const auto for_each_value = [&](const Tensor& parameter, bool is_packed) {
    const Tensor rows = gather_axis == axis ? parameter : taken(parameter, gather_axis, picks);
    return taken(is_packed ? fields_of(rows, bits, blocks) : rows, axis, block_numbers);
  };
  const Tensor rows = taken(call.tensor(0), gather_axis, picks);
  const Tensor zero =
      call.has(3) ? for_each_value(call.tensor(3), bits < 8) : scalar(is_in_bytes ? middle_level(bits) : 0);
  const Reals y = dequantized(bits < 8 ? fields_of(rows, bits, length) : rows,
                              for_each_value(call.float_input(2).tensor, false), zero);
  const Shape shape =
      followed_by(followed_by(part_of(y.shape(), 0, gather_axis), call.shape(1)), part_of(y.shape(), gather_axis + 1));
  return Value(y.tensor().reshaped(shape), call.type(2));
}

/// Analyses take a table's rows to lie along the attribute `axis`.
void with_gather_axis(const Node& node, Description& description) {
  if (node.get<Index>("gather_axis", 0) == 0) description.properties |= kLooksUp;
}

/// The weights are packed, so their axes are not those of a matrix.
constexpr Description kPackedProduct{
    .kind = Kind::product, .properties = kIntegerOperands, .factors = {0, 1}, .terms = terms::last_axis};

constexpr Operator kBlockQuantizedOperators[] = {
    {"GatherBlockQuantized",
     gather_block_quantized,
     {.kind = Kind::arithmetic, .properties = kIntegerOperands, .settings = {2}, .amend = with_gather_axis},
     4,
     "bits block_size gather_axis quantize_axis"},
    {"MatMulBnb4", matmul_bnb4, kPackedProduct, 3, "K N block_size quant_type:flag training_mode transB"},
    {"MatMulNBits", matmul_n_bits, kPackedProduct, 6, "K N accuracy_level bits block_size"},
};

}  // namespace

Family block_quantized_operators() { return kBlockQuantizedOperators; }

}  // namespace whydiff::exact::microsoft
