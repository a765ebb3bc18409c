#include "formats/openvino_cpu.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "core/error.h"
#include "formats/kind.h"
#include "formats/numbers.h"
#include "formats/raw_array.h"
#include "formats/untyped.h"
#include "formats/value_lines.h"

namespace whydiff::formats {
namespace {

constexpr std::string_view kMagic = "IEB0";
constexpr std::size_t kHeaderBytes = 72;
/// Where `long` has 32 bits, older releases write their offsets and sizes so.
constexpr std::size_t kShortHeaderBytes = 56;
constexpr std::size_t kTypeAt = 6;
constexpr std::size_t kRankAt = 7;
constexpr std::size_t kExtentsAt = 8;
constexpr std::size_t kOffsetAt = 40;
constexpr std::size_t kMostAxes = 7;

using Numbering = std::map<int, DType>;

/// Today's; two from when the list began with "undefined", with and without u2, u3 and u6; and Inference Engine's.
const std::array<Numbering, 4>& numberings() {
  using enum DType;
  static const std::array<Numbering, 4> all{{
      {{1, boolean},
       {2, bf16},
       {3, f16},
       {4, f32},
       {5, f64},
       {7, i8},
       {8, i16},
       {9, i32},
       {10, i64},
       {16, u8},
       {17, u16},
       {18, u32},
       {19, u64},
       {21, f8e4m3fn},
       {22, f8e5m2},
       {25, f8e8m0}},
      {{2, boolean},
       {3, bf16},
       {4, f16},
       {5, f32},
       {6, f64},
       {8, i8},
       {9, i16},
       {10, i32},
       {11, i64},
       {17, u8},
       {18, u16},
       {19, u32},
       {20, u64},
       {22, f8e4m3fn},
       {23, f8e5m2}},
      {{2, boolean},
       {3, bf16},
       {4, f16},
       {5, f32},
       {6, f64},
       {8, i8},
       {9, i16},
       {10, i32},
       {11, i64},
       {14, u8},
       {15, u16},
       {16, u32},
       {17, u64}},
      {{10, f32},
       {11, f16},
       {12, bf16},
       {13, f64},
       {30, i16},
       {40, u8},
       {41, boolean},
       {50, i8},
       {60, u16},
       {70, i32},
       {72, i64},
       {73, u64},
       {74, u32}},
  }};
  return all;
}

/// A bit for each numbering in which the number is that of a type of this width.
unsigned numberings_with(int number, std::int64_t width) {
  unsigned found = 0;
  for (std::size_t i = 0; i < numberings().size(); ++i) {
    const auto type = numberings()[i].find(number);
    if (type != numberings()[i].end() && static_cast<std::int64_t>(size_of(type->second)) == width) found |= 1U << i;
  }
  return found;
}

std::optional<DType> sole_type(int number, unsigned among) {
  std::set<DType> types;
  for (std::size_t i = 0; i < numberings().size(); ++i) {
    if ((among >> i & 1U) != 0) types.insert(numberings()[i].at(number));
  }
  return types.size() == 1 ? std::optional(*types.begin()) : std::nullopt;
}

struct BlobHeader {
  int type = 0;
  Shape shape;
  std::int64_t offset = 0;
  /// Of an element, or 0 if there is none.
  std::int64_t width = 0;
};

BlobHeader read_header(const std::string& path) {
  const std::string start = start_of(path, kHeaderBytes);
  const auto number_at = [&](std::size_t at, std::size_t bytes) {
    return little_endian(std::string_view(start).substr(at, bytes));
  };
  if (start.size() < kShortHeaderBytes) throw Error("{} is truncated. Copy or write it again.", path);
  if (!start.starts_with(kMagic) || number_at(4, 1) != 0 || number_at(5, 1) != 1) {
    throw Error("{} is not in version 0.1 of the IEB format, the only one that whydiff reads. Dump it as text.", path);
  }
  const std::size_t field = number_at(kOffsetAt, 4) == kShortHeaderBytes ? 4 : 8;
  const std::uint64_t offset = number_at(kOffsetAt, field);
  const std::uint64_t size = number_at(kOffsetAt + field, field);
  const std::uint64_t rank = number_at(kRankAt, 1);
  if (rank > kMostAxes || offset < kShortHeaderBytes) throw Error("{} has a damaged header. Write it again.", path);
  const auto length = static_cast<std::uint64_t>(File::open(path).size());
  if (offset > length || size > length - offset) throw Error("{} is truncated. Copy or write it again.", path);
  BlobHeader header{static_cast<int>(number_at(kTypeAt, 1)), {}, static_cast<std::int64_t>(offset)};
  for (std::size_t i = 0; i < rank; ++i)
    header.shape.push_back(static_cast<std::int64_t>(number_at(kExtentsAt + 4 * i, 4)));
  const auto count = static_cast<std::uint64_t>(data_bytes({DType::u8, header.shape}, path));
  if (count == 0) return header;
  if (size == 0 || size % count != 0) {
    throw Error("{} is damaged: its {} do not fill the shape {}. Write it again.", path,
                counted(static_cast<std::int64_t>(size), "byte"), shape_text(header.shape));
  }
  header.width = static_cast<std::int64_t>(size / count);
  return header;
}

Reader open_binary(const std::string& path, const IebNumbering& numbering) {
  const BlobHeader header = read_header(path);
  if (header.width == 0) return reader_of(Tensor(DType::f32, header.shape));
  if (numberings_with(header.type, header.width) == 0) {
    throw Error("{} has OpenVINO's element type {}, which whydiff does not read. Leave that layer out of the dump.",
                path, header.type);
  }
  const ReadBytes bytes = bytes_of(File::open(path));
  if (const auto type = numbering.type_of(header.type, header.width)) {
    return open_raw(bytes, {*type, header.shape, header.offset});
  }
  const RawArray all{DType::u8, {element_count(header.shape) * header.width}, header.offset};
  return std::make_shared<Untyped>(open_raw(bytes, all), path, header.shape, std::nullopt);
}

/// Under a line such as "f32 4D shape: 1 3 8 8 (192) by address 0x...".
Reader open_cpu_text(const std::string& path) {
  const ValueLines lines(path);
  Names words = split(lines.heading().substr(0, lines.heading().find('(')), ' ');
  std::erase(words, "");
  const auto refuse = [&] {
    throw Error("{} starts with neither an IEB header nor a type and a shape. Copy or write it again.", path);
  };
  if (words.size() < 3 || words[1] != fmt::format("{}D", words.size() - 3) || words[2] != "shape:") refuse();
  Shape shape;
  for (auto word = words.begin() + 3; word != words.end(); ++word) {
    const Shape extent = shape_from(*word).value_or(Shape{});
    if (extent.size() != 1) refuse();
    add_axis(shape, extent[0], path);
  }
  const std::optional<DType> type = dtype_spelled(words[0]);
  if (!type) throw Error("{} has a type that the plugin does not print. Dump it in the format BIN.", path);
  const Tensor values = lines.values(data_bytes({DType::u8, shape}, path), !is_float(*type)).reshaped(shape);
  const Tensor typed = converted(values, *type);
  // Six digits tell any two values of a 16-bit type apart.
  const bool is_exact = size_of(*type) <= 2 || identical(converted(typed, values.dtype()), values);
  return is_exact ? reader_of(typed) : coarse(typed);
}

}  // namespace

std::optional<DType> IebNumbering::type_of(int number, std::int64_t width) const {
  const unsigned own = numberings_with(number, width);
  if (const std::optional<DType> type = sole_type(number, own)) return type;
  std::call_once(once_, [&] {
    possible_ = ~0U;
    for (const std::string& path : paths_) {
      try {
        const BlobHeader header = read_header(path);
        if (const unsigned its = numberings_with(header.type, header.width); its != 0) possible_ &= its;
      } catch (const Error&) {
        // Opening it says what is wrong.
        continue;
      }
    }
  });
  return sole_type(number, own & possible_);
}

TensorEntry ieb_entry(std::string name, const std::string& path, const std::shared_ptr<const IebNumbering>& numbering) {
  return {std::move(name), path, [path, numbering] {
            return kMagic.starts_with(start_of(path, kMagic.size())) ? open_binary(path, *numbering)
                                                                     : open_cpu_text(path);
          }};
}

}  // namespace whydiff::formats
