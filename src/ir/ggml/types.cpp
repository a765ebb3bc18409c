#include "ir/ggml/types.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace whydiff::ggml {
namespace {

using Bytes = const std::uint8_t*;
using Levels = std::array<std::int8_t, 16>;

constexpr Levels kUnevenLevels{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
/// Twice the values of E2M1.
constexpr Levels kFourBitFloats{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

double half_at(Bytes place) { return f16_to_double(place[0] | place[1] << 8); }
int field(int byte, int first_bit, int bits) { return byte >> first_bit & ((1 << bits) - 1); }

/// 32 values from 16 bytes: first the low halves, then the high ones.
template <typename Value>
void unpack_halves(Bytes bytes, double* values, const Value& value_of) {
  for (int i = 0; i < 16; ++i) values[i] = value_of(bytes[i] & 15, i);
  for (int i = 0; i < 16; ++i) values[i + 16] = value_of(bytes[i] >> 4, i + 16);
}

/// The four types of 4 or 5 bits: a scale, perhaps a least value, perhaps fifth bits, and the levels.
template <int kBits, bool kHasLeast>
void unpack_small_block(Bytes block, double* values) {
  const double scale = half_at(block);
  const double least = kHasLeast ? half_at(block + 2) : -scale * (1 << (kBits - 1));
  Bytes fifth = block + (kHasLeast ? 4 : 2);
  unpack_halves(fifth + (kBits == 5 ? 4 : 0), values, [=](int level, int i) {
    return least + scale * (kBits == 5 ? level | field(fifth[i / 8], i % 8, 1) << 4 : level);
  });
}

void unpack_q8_0(Bytes block, double* values) {
  const double scale = half_at(block);
  for (int i = 0; i < 32; ++i) values[i] = scale * static_cast<std::int8_t>(block[2 + i]);
}

void unpack_by_table(Bytes bytes, const Levels& levels, double scale, double* values) {
  unpack_halves(bytes, values, [&](int level, int /*place*/) { return scale * levels[level]; });
}

void unpack_iq4_nl(Bytes block, double* values) { unpack_by_table(block + 2, kUnevenLevels, half_at(block), values); }

void unpack_mxfp4(Bytes block, double* values) {
  unpack_by_table(block + 1, kFourBitFloats, std::ldexp(1, block[0] - 128), values);
}

void unpack_iq4_xs(Bytes block, double* values) {
  for (std::ptrdiff_t part = 0; part < 8; ++part) {
    const int scale = field(block[4 + part / 2], part % 2 * 4, 4) | field(block[2 + part / 4], part % 4 * 2, 2) << 4;
    unpack_by_table(block + 8 + 16 * part, kUnevenLevels, half_at(block) * (scale - 32), values + 32 * part);
  }
}

/// Of 256 values in 64 bytes, where each half of the bytes holds four runs of 32.
int two_bits(Bytes bytes, int place) { return field(bytes[place / 128 * 32 + place % 32], place % 128 / 32 * 2, 2); }

void unpack_q2_k(Bytes block, double* values) {
  for (int part = 0; part < 16; ++part) {
    const double scale = half_at(block + 80) * (block[part] & 15);
    const double least = -half_at(block + 82) * (block[part] >> 4);
    for (int i = 16 * part; i < 16 * part + 16; ++i) values[i] = least + scale * two_bits(block + 16, i);
  }
}

void unpack_q3_k(Bytes block, double* values) {
  Bytes scales = block + 96;
  for (int part = 0; part < 16; ++part) {
    const int level = field(scales[part % 8], part / 8 * 4, 4) | field(scales[8 + part % 4], part / 4 * 2, 2) << 4;
    const double scale = half_at(block + 108) * (level - 32);
    for (int i = 16 * part; i < 16 * part + 16; ++i)
      values[i] = scale * ((two_bits(block + 32, i) | field(block[i % 32], i / 32, 1) << 2) - 4);
  }
}

/// Q4_K and Q5_K. Each of eight parts has a scale and a least value of 6 bits, in 12 bytes.
template <int kBits>
void unpack_large_block(Bytes block, double* values) {
  Bytes packed = block + 4;
  Bytes fifth = block + 16;
  Bytes low = fifth + (kBits == 5 ? 32 : 0);
  for (int part = 0; part < 8; ++part) {
    const auto six_bits = [&](int which) {
      return part < 4 ? packed[part + 4 * which] & 63
                      : field(packed[part + 4], 4 * which, 4) | (packed[part - 4 + 4 * which] >> 6) << 4;
    };
    const double scale = half_at(block) * six_bits(0);
    const double least = -half_at(block + 2) * six_bits(1);
    for (int i = 0; i < 32; ++i) {
      const int level =
          field(low[part / 2 * 32 + i], part % 2 * 4, 4) | (kBits == 5 ? field(fifth[i], part, 1) << 4 : 0);
      values[32 * part + i] = least + scale * level;
    }
  }
}

void unpack_q6_k(Bytes block, double* values) {
  for (int part = 0; part < 16; ++part) {
    const double scale = half_at(block + 208) * static_cast<std::int8_t>(block[192 + part]);
    const int first = 16 * part;
    Bytes low = block + (first / 128 * 64 + first % 64);
    Bytes high = block + (128 + first / 128 * 32 + first % 32);
    for (int i = 0; i < 16; ++i) {
      values[first + i] =
          scale * ((field(low[i], first % 128 / 64 * 4, 4) | field(high[i], first % 128 / 32 * 2, 2) << 4) - 32);
    }
  }
}

constexpr std::nullopt_t kPacked = std::nullopt;

constexpr Type kTypes[] = {
    {"f32", 0, 1, 4, DType::f32},
    {"f16", 1, 1, 2, DType::f16, nullptr, 0.0003},
    {"bf16", 30, 1, 2, DType::bf16, nullptr, 0.002},
    {"f64", 28, 1, 8, DType::f64},
    {"i8", 24, 1, 1, DType::i8},
    {"i16", 25, 1, 2, DType::i16},
    {"i32", 26, 1, 4, DType::i32},
    {"i64", 27, 1, 8, DType::i64},
    {"q4_0", 2, 32, 18, kPacked, unpack_small_block<4, false>, 0.09},
    {"q4_1", 3, 32, 20, kPacked, unpack_small_block<4, true>, 0.08},
    {"q5_0", 6, 32, 22, kPacked, unpack_small_block<5, false>, 0.045},
    {"q5_1", 7, 32, 24, kPacked, unpack_small_block<5, true>, 0.04},
    {"q8_0", 8, 32, 34, kPacked, unpack_q8_0, 0.0055},
    {"q2_K", 10, 256, 84, kPacked, unpack_q2_k, 0.3},
    {"q3_K", 11, 256, 110, kPacked, unpack_q3_k, 0.15},
    {"q4_K", 12, 256, 144, kPacked, unpack_large_block<4>, 0.072},
    {"q5_K", 13, 256, 176, kPacked, unpack_large_block<5>, 0.036},
    {"q6_K", 14, 256, 210, kPacked, unpack_q6_k, 0.018},
    {"iq4_nl", 20, 32, 18, kPacked, unpack_iq4_nl, 0.08},
    {"iq4_xs", 23, 256, 136, kPacked, unpack_iq4_xs, 0.08},
    {"mxfp4", 39, 32, 17, kPacked, unpack_mxfp4, 0.12},

    {"q8_1", 9, 32, 36},
    {"q8_K", 15, 256, 292},
    {"iq2_xxs", 16, 256, 66},
    {"iq2_xs", 17, 256, 74},
    {"iq3_xxs", 18, 256, 98},
    {"iq1_s", 19, 256, 50},
    {"iq3_s", 21, 256, 110},
    {"iq2_s", 22, 256, 82},
    {"iq1_m", 29, 256, 56},
    {"tq1_0", 34, 256, 54},
    {"tq2_0", 35, 256, 66},
    {"nvfp4", 40, 64, 36},
    {"q1_0", 41, 128, 18},
};

template <typename Key>
const Type* type_with(Key Type::*member, Key key) {
  const auto* found = std::ranges::find(kTypes, key, member);
  return found == std::end(kTypes) ? nullptr : found;
}

}  // namespace

void Type::unpack(const std::byte* packed, std::span<double> values) const {
  const std::int64_t count = std::ssize(values);
  if (plain) {
    convert_elements(*plain, packed, DType::f64, reinterpret_cast<std::byte*>(values.data()), count);
    return;
  }
  for (std::int64_t i = 0; i < count / block; ++i)
    unpack_block(reinterpret_cast<Bytes>(packed) + i * bytes, &values[i * block]);
}

Tensor Type::unpacked(const Tensor& packed) const {
  Shape shape = packed.shape();
  shape.back() = shape.back() / bytes * block;
  Tensor values = Tensor::uninitialized(DType::f64, shape);
  unpack(packed.data(), values.writable<double>());
  return values;
}

const Type* type_named(std::string_view name) { return type_with(&Type::name, name); }
const Type* type_numbered(std::uint32_t number) { return type_with(&Type::number, number); }

}  // namespace whydiff::ggml
