#include "formats/untyped.h"

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/small_types.h"
#include "core/text.h"
#include "formats/arrangement.h"
#include "formats/numbers.h"
#include "formats/raw_array.h"

namespace whydiff::formats {
namespace {

constexpr std::string_view kSeparators = "._- ";

/// What a file's name says.
struct Description {
  std::string name;
  std::optional<Shape> shape;
  std::optional<DType> dtype;
  Role role = Role::unknown;
};

/// trtexec's `<name>.<input or output>.<d0.d1...>.<type>`.
std::optional<Description> as_trtexec_names_it(const std::string& stem) {
  Names fields = split(stem, '.');
  Description result{"", Shape{}, dtype_spelled(fields.back())};
  fields.pop_back();
  if (!fields.empty() && fields.back().empty()) fields.pop_back();
  bool is_dynamic = false;
  for (; !fields.empty(); fields.pop_back()) {
    is_dynamic = is_dynamic || fields.back() == "-1";
    const std::optional<Shape> extents = fields.back() == "-1" ? Shape{} : shape_from(fields.back());
    if (!extents) break;
    result.shape->insert(result.shape->begin(), extents->begin(), extents->end());
  }
  if (!result.dtype || fields.size() < 2 || (fields.back() != "input" && fields.back() != "output")) return {};
  result.role = fields.back() == "input" ? Role::input : Role::output;
  fields.pop_back();
  result.name = joined(fields, ".");
  if (is_dynamic) result.shape.reset();
  return result;
}

/// Takes a type and a shape such as 1x3x8x8 from the end of the name.
Description described_by(std::string stem) {
  if (std::optional<Description> description = as_trtexec_names_it(stem)) return *description;
  Description result;
  for (std::size_t end = stem.size(), words = 0; words < 3 && end != std::string::npos && end > 0; ++words) {
    const std::size_t separator = stem.find_last_of(kSeparators, end - 1);
    const std::string word = stem.substr(separator + 1, end - separator - 1);
    // "conv_3x3" is a layer, unless a type follows.
    const bool may_be_shape =
        std::ranges::count(word, 'x') >= (result.dtype || word.starts_with("1x") ? 1 : 2) && word != "1x1";
    const bool is_type = !result.dtype && (result.dtype = dtype_spelled(word));
    const bool is_shape = !is_type && may_be_shape && !result.shape && (result.shape = shape_from(word));
    if ((is_type || is_shape) && separator != std::string::npos) stem.erase(separator, end - separator);
    end = separator;
  }
  result.name = stem;
  return result;
}

/// Whether trtexec's buffer lacks the shape in its name: that depends on the data, or a vectorised format has padded
/// it.
bool is_bound_otherwise(const Description& said, std::int64_t bytes) {
  if (!said.shape) return true;
  const std::int64_t count = bytes / static_cast<std::int64_t>(size_of(said.dtype.value_or(DType::u8)));
  return count > element_count(*said.shape) && said.shape->size() > 2 && !arrangements({count}, *said.shape).empty();
}

/// QNN and SNPE write f32 into Result_N, and mark the exceptions.
bool is_qualcomm_float(const std::string& path) {
  return (path.starts_with("Result_") || path.find("/Result_") != std::string::npos) && path.ends_with(".raw") &&
         !path.ends_with("_native.raw");
}

}  // namespace

Untyped::Untyped(const Reader& bytes, std::string origin, std::optional<Shape> shape, std::optional<DType> likely)
    : TensorReader(DType::u8, bytes->shape()),
      bytes_(reshaped(bytes, {element_count(bytes->shape())})),
      origin_(std::move(origin)),
      known_shape_(std::move(shape)),
      likely_(likely) {}

const std::byte* Untyped::read(std::int64_t /*first*/, std::int64_t /*count*/, std::byte* /*scratch*/) const {
  throw Error("{}", complaint());
}

std::string Untyped::complaint() const {
  return fmt::format("{} does not say its type, and nothing else settles it. Give --dtype, such as --dtype {}.",
                     origin_,
                     as(DType::f32)   ? "f32"
                     : as(DType::f16) ? "f16"
                                      : "f8e4m3fn");
}

Reader Untyped::as(DType dtype) const {
  const auto width = static_cast<std::int64_t>(size_of(dtype));
  const Shape shape = known_shape_.value_or(Shape{byte_size() / width});
  return element_count(shape) * width == byte_size() ? reinterpreted(bytes_, dtype, shape) : nullptr;
}

Reader Untyped::require(DType dtype) const {
  if (Reader reader = as(dtype)) return reader;
  throw Error("{} has {}, which is not the size of {} {}. Check its type, and that it was copied whole.", origin_,
              counted(byte_size(), "byte"), name_of(dtype), known_shape_ ? shape_text(*known_shape_) : "values");
}

const Untyped* untyped(const Reader& reader) { return dynamic_cast<const Untyped*>(reader.get()); }

TensorEntry headerless_entry(const std::string& stem, const std::string& path) {
  const Description said = described_by(stem);
  const auto open = [said, path]() -> Reader {
    File file = File::open(path);
    const RawArray array{DType::u8, {file.size()}};
    if (said.shape) data_bytes({DType::u8, *said.shape}, path);
    const auto likely = said.dtype || !is_qualcomm_float(path) ? said.dtype : DType::f32;
    const auto bytes = std::make_shared<Untyped>(open_raw(bytes_of(std::move(file)), array), path, said.shape, likely);
    if (said.role != Role::unknown && said.dtype && is_bound_otherwise(said, array.shape[0])) {
      return Untyped(open_raw(bytes_of(File::open(path)), array), path, std::nullopt, likely).require(*said.dtype);
    }
    // A type by itself may be the one that the device computed in, and not the one that was saved.
    return said.shape && said.dtype ? bytes->require(*said.dtype) : bytes;
  };
  return {said.name, path, open, std::nullopt, said.role};
}

std::optional<DType> dtype_spelled(std::string_view word) {
  std::string name = lower_case(word);
  using Spelling = std::pair<std::string_view, std::string_view>;
  constexpr std::array<Spelling, 4> kWords{{{"float", "f32"}, {"half", "f16"}, {"double", "f64"}, {"fp8", "f8e4m3fn"}}};
  constexpr std::array<Spelling, 5> kStarts{
      {{"float", "f"}, {"fp", "f"}, {"bfloat", "bf"}, {"int", "i"}, {"uint", "u"}}};
  for (const auto& [other, ours] : kWords) {
    if (name == other) name = ours;
  }
  for (const auto& [other, ours] : kStarts) {
    if (name.starts_with(other)) name.replace(0, other.size(), ours);
  }
  std::erase(name, '_');
  if (name == "f8e8m0fnu") name = "f8e8m0";
  const std::optional<DType> dtype = dtype_named(name);
  // A raw file is read a whole number of bytes to an element.
  return dtype && is_packed(*dtype) ? std::nullopt : dtype;
}

}  // namespace whydiff::formats
