#include "formats/numbers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "core/error.h"
#include "core/text.h"
#include "formats/bounds.h"

namespace whydiff::formats {
namespace {

/// The shortest text that gives an f32 back has up to 9 digits, and among many values some have 8.
constexpr int kDigitsOfF32 = 8;
constexpr int kMostDigitsOfF32 = 9;
/// With fewer digits or values, any numbers would seem to come from a 16-bit type.
constexpr int kDigitsToShowHalves = 6;
constexpr std::size_t kValuesToShowHalves = 8;
/// With fewer decimals, values are more likely to be round than rounded.
constexpr int kLeastFixedDecimals = 2;
constexpr std::size_t kShownBytes = 24;

template <typename T>
bool parse(std::string_view text, T& value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size();
}

/// As C prints it, from Fortran's 1.0D-3 and 1.0-100, or with a typographer's minus.
std::string respelled(std::string_view text) {
  constexpr std::string_view kMinus = "\u2212";
  constexpr std::size_t kLongExponent = 4;
  std::string word = lower_case(text);
  for (std::size_t at = word.find(kMinus); at != std::string::npos; at = word.find(kMinus, at)) {
    word.replace(at, kMinus.size(), "-");
  }
  const std::size_t end = word.find_first_not_of("0123456789.", 1);
  if (end == std::string::npos || word.find('.') > end) return word;
  if (word[end] == 'd' || word[end] == 'q') word[end] = 'e';
  if ((word[end] == '-' || word[end] == '+') && word.size() - end == kLongExponent) word.insert(end, "e");
  return word;
}

std::optional<double> number_from(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  if (parse(text, value)) return value;
  const std::string word = lower_case(text);
  if (word == "true" || word == "false") return word == "true" ? 1 : 0;
  const std::string_view size = std::string_view(word).substr(word.starts_with('-') ? 1 : 0);
  if (size.starts_with("1.#inf")) return word.starts_with('-') ? -HUGE_VAL : HUGE_VAL;
  if (size.starts_with("1.#ind") || size.starts_with("1.#qnan")) return NAN;
  return std::nullopt;
}

int significant_digits(std::string_view text) {
  int digits = 0;
  for (const char c : text.substr(0, text.find_first_of("eE#"))) digits += c >= (digits > 0 ? '0' : '1') && c <= '9';
  return digits;
}

}  // namespace

bool PrintedNumbers::add(std::string_view text) {
  std::optional<double> value = number_from(text);
  std::string plain;
  if (!value) value = number_from(text = plain = respelled(text));
  if (!value) return false;
  std::int64_t integer = 0;
  if (integers_.size() == values_.size() && parse(text, integer)) integers_.push_back(integer);
  values_.push_back(*value);
  digits_ = std::max(digits_, significant_digits(text));
  if (decimals_ != 0 && std::isfinite(*value)) {
    const std::size_t point = text.find('.');
    const bool is_fixed = point != std::string_view::npos && text.find_first_of("eE") == std::string_view::npos;
    const int decimals = is_fixed ? static_cast<int>(text.size() - point - 1) : 0;
    decimals_ = decimals_.value_or(decimals) == decimals ? decimals : 0;
  }
  return true;
}

double PrintedNumbers::printing_error() const {
  return decimals_.value_or(0) < kLeastFixedDecimals ? 0 : 0.501 * std::pow(10, -decimals_.value_or(0));
}

bool PrintedNumbers::could_be(DType type) const {
  const double slack = 5.01 * std::pow(10, -std::min(digits_, 16));
  return std::ranges::all_of(values_, [&](double value) {
    return !std::isfinite(value) || std::abs(round_to(type, value) - value) <= slack * std::abs(value);
  });
}

Reader PrintedNumbers::finish(const Shape& shape) const {
  if (are_whole()) return reader_of(Tensor::from_integers(DType::i64, shape, integers_));
  const auto as = [&](DType type) { return Tensor::from_doubles(type, shape, values_); };
  if (digits_ >= kDigitsToShowHalves && digits_ <= kMostDigitsOfF32 && size() >= kValuesToShowHalves) {
    for (const DType half : {DType::bf16, DType::f16}) {
      if (could_be(half)) return reader_of(converted(as(half), DType::f32));
    }
  }
  const bool in_range = std::ranges::all_of(
      values_, [](double value) { return !std::isnormal(value) || std::isnormal(round_to(DType::f32, value)); });
  const Tensor tensor = as((digits_ <= kMostDigitsOfF32 && in_range) || could_be(DType::f32) ? DType::f32 : DType::f64);
  const bool is_exact = digits_ >= kDigitsOfF32 || identical(converted(tensor, DType::f64), as(DType::f64));
  return is_exact ? reader_of(tensor) : coarse(tensor);
}

bool is_printed_number(std::string_view text) { return number_from(text) || number_from(respelled(text)); }

bool is_comment(std::string_view line) {
  // A row may start with a spreadsheet's error, which must not make it vanish.
  constexpr std::array<std::string_view, 7> kErrors{"#N/A", "#NUM!", "#NAME?", "#NULL!", "#DIV/0!", "#VALUE!", "#REF!"};
  return line.starts_with("```") ||
         (line.starts_with('#') && std::ranges::none_of(kErrors, [&](auto error) { return line.starts_with(error); }));
}

void refuse_cell(std::string_view cell, const std::string& path, std::int64_t line) {
  if (cell.find("...") != std::string_view::npos || cell.find("\u2026") != std::string_view::npos) {
    throw Error("{} leaves values out with \"...\" on line {}. Save them all, with numpy.save or numpy.savetxt.", path,
                line);
  }
  if (cell.empty()) throw Error("{} has an empty cell on line {}. Fill it in; a NaN is written nan.", path, line);
  throw Error("{} has \"{}\" on line {}, which is not a number. Keep only numbers below the heading.", path,
              cell.substr(0, kShownBytes), line);
}

std::optional<Shape> shape_from(std::string_view text) {
  if (static_cast<std::size_t>(std::ranges::count(text, 'x')) >= kMaxRank) return std::nullopt;
  Shape shape;
  for (const std::string& extent : split(text, 'x')) {
    if (!parse(extent, shape.emplace_back()) || shape.back() < 0) return std::nullopt;
  }
  return shape;
}

}  // namespace whydiff::formats
