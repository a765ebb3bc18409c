#include "formats/npy_header.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <utility>

#include "core/error.h"

namespace whydiff::formats {
namespace {

constexpr char kHostOrder = std::endian::native == std::endian::little ? '<' : '>';

struct TypeCode {
  std::string_view code;
  DType dtype;
};

/// NumPy saves ml_dtypes' bfloat16 as two opaque bytes, and its float8_e5m2 as a float of one byte.
constexpr std::array<TypeCode, 14> kTypeCodes{{
    {"f4", DType::f32},
    {"f2", DType::f16},
    {"f8", DType::f64},
    {"V2", DType::bf16},
    {"f1", DType::f8e5m2},
    {"i1", DType::i8},
    {"i2", DType::i16},
    {"i4", DType::i32},
    {"i8", DType::i64},
    {"u1", DType::u8},
    {"u2", DType::u16},
    {"u4", DType::u32},
    {"u8", DType::u64},
    {"b1", DType::boolean},
}};

[[noreturn]] void refuse_type(std::string_view code, const std::string& origin) {
  switch (code.empty() ? '\0' : code[0]) {
    case 'O':
      throw Error("{} holds pickled Python objects, which whydiff never loads. Save each array of numbers by itself.",
                  origin);
    case 'S':
    case 'U': throw Error("{} holds strings, not numbers. Save an array of numbers, or leave it out.", origin);
    case 'c': throw Error("{} holds complex numbers. Save the real and imaginary parts as real arrays.", origin);
    default:
      throw Error("{} has the element type '{}', which whydiff does not read. Save it as float32 or float64.", origin,
                  code.substr(0, 16));
  }
}

class DictionaryParser {
 public:
  DictionaryParser(std::string_view text, const std::string& origin) : rest_(text), origin_(origin) {}

  RawArray parse() {
    RawArray array;
    bool has_type = false;
    bool has_order = false;
    bool has_shape = false;
    expect("{");
    while (!take("}")) {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr" && !std::exchange(has_type, true)) {
        read_type(array);
      } else if (key == "fortran_order" && !std::exchange(has_order, true)) {
        array.column_major = take("True");
        if (!array.column_major) expect("False");
      } else if (key == "shape" && !std::exchange(has_shape, true)) {
        array.shape = shape();
      } else {
        refuse();
      }
      if (!take(",") && !rest_.starts_with('}')) refuse();
    }
    if (!has_type || !has_order || !has_shape) refuse();
    return array;
  }

 private:
  [[noreturn]] void refuse() const { throw Error("{} has a damaged npy header. Write it again.", origin_); }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool take(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) refuse();
  }

  std::string_view quoted() {
    const char quote = take("\"") ? '"' : '\'';
    if (quote == '\'') expect("'");
    const std::size_t end = rest_.find(quote);
    if (end == std::string_view::npos) refuse();
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  void read_type(RawArray& array) {
    if (take("[")) throw Error("{} holds a structured array. Save each field as an array of its own.", origin_);
    std::string_view code = quoted();
    if (code.find_first_of("<>|=") == 0) {
      array.swapped = code[0] == (kHostOrder == '<' ? '>' : '<');
      code.remove_prefix(1);
    }
    array.opaque = code == "V1";
    if (array.opaque) code = "u1";
    const auto* known = std::ranges::find(kTypeCodes, code, &TypeCode::code);
    if (known == kTypeCodes.end()) refuse_type(code, origin_);
    array.dtype = known->dtype;
  }

  Shape shape() {
    Shape extents;
    expect("(");
    while (!take(")")) {
      std::int64_t extent = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (error != std::errc()) refuse();
      rest_.remove_prefix(end - rest_.data());
      add_axis(extents, extent, origin_);
      take("L");  // Python 2 marked long integers.
      if (!take(",") && !rest_.starts_with(')')) refuse();
    }
    return extents;
  }

  std::string_view rest_;
  const std::string& origin_;
};

}  // namespace

RawArray parse_npy_dictionary(std::string_view text, const std::string& origin) {
  return DictionaryParser(text, origin).parse();
}

std::string npy_dictionary(DType dtype, const Shape& shape) {
  std::string extents;
  for (const std::int64_t extent : shape) extents += std::to_string(extent) + ", ";
  return fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                     size_of(dtype) == 1 ? '|' : kHostOrder,
                     std::ranges::find(kTypeCodes, dtype, &TypeCode::dtype)->code, extents);
}

}  // namespace whydiff::formats
