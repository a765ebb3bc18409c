#include "inputs/made_up.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "core/error.h"
#include "inputs/facts.h"
#include "inputs/roles.h"

namespace whydiff {
namespace {

/// For token ids whose table cannot be found; every vocabulary is larger.
constexpr std::int64_t kSafeTokenCount = 30;
constexpr std::int64_t kMostMadeUpValues = std::int64_t{1} << 30;
/// Small integers, from 2 on, are below this, and so fit most axes.
constexpr double kSmallIntegerLimit = 6;
/// More digits than f32 has, and for i64 more than i32 has, with room for some arithmetic.
constexpr double kLargeI32 = 0x1p27;
constexpr double kLargeI64 = 0x1p40;

/// The standard's distributions differ between libraries, while its engines don't.
double uniform(std::mt19937_64& engine) { return static_cast<double>(engine() >> 11) * 0x1p-53; }

double below(std::mt19937_64& engine, double limit, double from = 0) {
  return from + std::floor(uniform(engine) * (limit - from));
}

double normal(std::mt19937_64& engine) {
  const double radius = std::sqrt(-2 * std::log(1 - uniform(engine)));
  return radius * std::cos(2 * std::numbers::pi * uniform(engine));
}

/// What the inputs of one sample share.
struct Draws {
  /// Gives the same numbers for each purpose, so that the inputs which it is not about stay as they are.
  std::mt19937_64 ordinary;
  std::mt19937_64 unusual;
  /// Only one input gets large integers, so that a product of two does not overflow.
  std::string large_input;
};

/// The values of one input.
class ValueMaker {
 public:
  ValueMaker(const ValueInfo& input, const InputUse& use, const MadeUpShapes& made, Purpose purpose, Draws& draws)
      : name_(input.name),
        type_(*input.dtype),
        use_(use),
        made_(made),
        shape_(made.shapes.at(input.name)),
        size_(element_count(shape_)),
        purpose_(purpose),
        draws_(draws) {}

  Tensor tensor() {
    std::vector<double> values(size_);
    for (std::int64_t i = 0; i < size_; ++i) values[i] = value(i);
    return Tensor::from_doubles(type_, shape_, values);
  }

 private:
  double value(std::int64_t i) {
    using enum InputRole;
    const std::int64_t total = made_.past.value_or(0) + made_.length;
    switch (use_.role) {
      case mask: return is_hidden(i) ? 0 : 1;
      case additive_mask: return is_hidden(i) ? -HUGE_VAL : pads(purpose_) ? 0 : 1;
      case real: return real_number(normal(draws_.ordinary), i);
      case truth_values: return below(draws_.ordinary, 2);
      case flag: return flag_value(below(draws_.ordinary, 2) != 0);
      case uses_cache: return made_.past ? *made_.past > 0 : flag_value(below(draws_.ordinary, 2) != 0);
      case segment: return 0;
      case position: return position_at(i);
      case token: return below(draws_.ordinary, index_limit());
      case index: return index_at(below(draws_.ordinary, index_limit()), i);
      case length: return made_.length - padding(i, made_.length);
      case past_length: return made_.past.value_or(made_.length);
      case total_length: return total;
      case last_position: return total - 1 - padding(i, total);
      case bytes:
        return byte_at(type_ == DType::u8 ? below(draws_.ordinary, 256) : below(draws_.ordinary, 128, -128), i);
      case integer: break;
    }
    return whole_number(i);
  }

  /// The places that are padding in the sequence which holds this value. The first of a batch is full.
  std::int64_t padding(std::int64_t i, std::int64_t length) const {
    const bool has_batch = shape_.size() > 1 || use_.role == InputRole::length || use_.role == InputRole::last_position;
    const bool is_full = has_batch && !shape_.empty() && shape_[0] > 1 && i < size_ / shape_[0];
    return pads(purpose_) && !is_full ? (length + 1) / 3 : 0;
  }

  bool is_hidden(std::int64_t i) const {
    if (shape_.empty()) return false;
    const std::int64_t length = shape_.back();
    if (purpose_ == Purpose::all_masked) return i >= size_ - length;
    return purpose_ == Purpose::left_padded ? i % length < padding(i, length)
                                            : i % length >= length - padding(i, length);
  }

  double position_at(std::int64_t i) const {
    const std::int64_t length = shape_.back();
    if (made_.past.value_or(0) == 0 && purpose_ != Purpose::left_padded)
      return i % std::max<std::int64_t>(1, std::min(length, use_.rows.value_or(length)));
    const std::int64_t skipped = purpose_ == Purpose::left_padded ? padding(i, length) : 0;
    const std::int64_t place = std::max<std::int64_t>(0, made_.past.value_or(0) + i % length - skipped);
    return use_.rows.value_or(0) > 0 ? place % *use_.rows : place;
  }

  double flag_value(bool ordinary) const {
    return purpose_ == Purpose::one_step || ordinary != (purpose_ == Purpose::other_branch) ? 1 : 0;
  }

  /// Whole rows are zero, which a norm or a quantizer's range must survive.
  bool is_zeroed(std::int64_t i) const { return purpose_ == Purpose::zeros && (i < size_ / 2 || i % 3 == 0); }

  double real_number(double ordinary, std::int64_t i) const {
    if (use_.decides_sizes) return ordinary;
    switch (purpose_) {
      case Purpose::large: return ordinary * made_up::kLargeFactor;
      case Purpose::huge: return ordinary * made_up::kHugeFactor;
      case Purpose::tiny: return ordinary * made_up::kTinyFactor;
      case Purpose::offset: return size_of(type_) < 4 ? ordinary : ordinary + made_up::kOffset;
      case Purpose::ties: return std::round(2 * ordinary) / 2 + 0.0;
      case Purpose::negative: return -std::abs(ordinary);
      default: return is_zeroed(i) ? 0 : ordinary;
    }
  }

  double index_limit() const {
    return use_.rows ? std::min<double>(*use_.rows, std::ldexp(1, 8 * size_of(type_) - 1)) : kSafeTokenCount;
  }

  bool is_signed() const { return type_ == DType::i16 || type_ == DType::i32 || type_ == DType::i64; }

  double index_at(double ordinary, std::int64_t i) const {
    return purpose_ == Purpose::negative && is_signed() && i % 2 == 0 ? ordinary - index_limit() : ordinary;
  }

  double byte_at(double ordinary, std::int64_t i) const {
    const double lowest = type_ == DType::u8 ? 0 : -128;
    if (purpose_ == Purpose::large_integers) return ordinary < lowest + 64 ? lowest : lowest + 255;
    return is_zeroed(i) ? 0 : ordinary;
  }

  double whole_number(std::int64_t i) {
    const double small = below(draws_.unusual, kSmallIntegerLimit, 2);
    if (purpose_ == Purpose::small_integers && size_of(type_) > 1) return small;
    if (use_.decides_sizes || !is_signed()) return 1;
    if (purpose_ == Purpose::negative) return below(draws_.unusual, 2) == 0 || i == 0 ? -small : small;
    // 1 is safe as a count, a divisor and most indices.
    if (purpose_ != Purpose::large_integers || size_of(type_) < 4) return 1;
    if (draws_.large_input.empty()) draws_.large_input = name_;
    const double large = type_ == DType::i64 ? kLargeI64 : kLargeI32;
    return draws_.large_input == name_ ? below(draws_.unusual, 2 * large, large) : small;
  }

  const std::string& name_;
  DType type_;
  InputUse use_;
  const MadeUpShapes& made_;
  const Shape& shape_;
  std::int64_t size_;
  Purpose purpose_;
  Draws& draws_;
};

}  // namespace

Sample make_up_sample(const Model& model, const ShapeMap& shapes, std::uint64_t seed, Purpose purpose, Facts& notes) {
  const std::vector<ValueInfo>& inputs = model.graph.inputs;
  for (const ValueInfo& input : inputs) {
    if (!input.dtype)
      throw Error("the input \"{}\" of {} is not a numeric tensor, which is all that whydiff can feed.", input.name,
                  model.path);
  }
  const MadeUpShapes made = make_up_shapes(model, shapes, purpose);
  const Edges edges(model.graph);
  Draws draws{std::mt19937_64(seed), std::mt19937_64(~seed)};
  Sample sample{"made up"};
  input_facts::MadeUp note{seed};
  for (const ValueInfo& input : inputs) {
    const Shape& shape = made.shapes.at(input.name);
    if (element_count(shape) > kMostMadeUpValues) {
      throw Error(
          "the input \"{}\" would be {}, and at most 2^30 values are made up. Give a smaller --shape, or --input.",
          input.name, shape_text(shape));
    }
    const InputUse use = use_of(model.graph, edges, input, shape);
    sample.entries[input.name] = entry_of(input.name, ValueMaker(input, use, made, purpose, draws).tensor());
    note.inputs.emplace_back(input.name, shape);
  }
  if (!inputs.empty()) notes.emplace_back(InputFact{note});
  return sample;
}

}  // namespace whydiff
