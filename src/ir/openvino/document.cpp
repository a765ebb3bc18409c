#include "ir/openvino/document.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>

#include "core/normal_floats.h"
#include "ir/onnx/packing.h"
#include "ir/openvino/reader.h"

namespace whydiff::openvino {
namespace {

/// NumPy's own limit.
constexpr std::size_t kMaxRank = 64;

/// Those whose names differ from whydiff's.
constexpr std::pair<std::string_view, DType> kTypeNames[] = {{"boolean", DType::boolean}, {"f8e4m3", DType::f8e4m3fn}};

Tensor from_normal_floats(const Tensor& codes) {
  Tensor values = Tensor::uninitialized(DType::f32, codes.shape());
  std::ranges::transform(codes.values<std::uint8_t>(), values.writable<float>().begin(),
                         [](std::uint8_t code) { return kNormalFloats.at(code); });
  return values;
}

}  // namespace

std::pair<std::shared_ptr<const std::byte>, std::size_t> Weights::bytes_of(pugi::xml_node constant) {
  const std::int64_t offset = integer_in(constant.child("data").attribute("offset").value()).value_or(-1);
  const std::int64_t size = integer_in(constant.child("data").attribute("size").value()).value_or(-1);
  if (offset < 0 || size < 0) throw damaged(xml_path_, constant, "has a bad offset or size");
  if (size == 0) return {};
  const std::string path = weights_path(xml_path_);
  if (size_ < 0) {
    if (std::error_code ignored; !std::filesystem::exists(path, ignored))
      throw Error("{} keeps its weights in {}, which is missing. Copy that file beside it.", xml_path_, path);
    const File file = File::open(path);
    size_ = file.size();
    if (size_ > 0) mapped_ = file.map(0, size_);
  }
  if (size_ - offset < size) {
    throw Error("{} is truncated, or belongs to another model: it ends before the weight \"{}\" of {}. Copy it again.",
                path, constant.attribute("name").value(), xml_path_);
  }
  return {{mapped_, mapped_.get() + offset}, static_cast<std::size_t>(size)};
}

std::optional<Tensor> Weights::tensor_of(pugi::xml_node constant) {
  const auto [bytes, size] = bytes_of(constant);
  const std::string_view type_name = constant.child("data").attribute("element_type").value();
  const bool is_normal_float = type_name == "nf4";
  const std::optional<DType> type = is_normal_float ? DType::u4 : type_named(type_name);
  if (!type) return std::nullopt;
  const std::optional<Shape> shape = integers_in(constant.child("data").attribute("shape").value());
  if (!shape || shape->size() > kMaxRank) throw damaged(xml_path_, constant, "has a bad shape");
  std::size_t needed = 0;
  try {
    needed = packed_size(*type, *shape);
  } catch (const Error&) {
    throw damaged(xml_path_, constant, fmt::format("has the impossible shape {}", shape_text(*shape)));
  }
  // The converter gives an empty tensor the size of one element.
  if (needed == 0) return Tensor(is_normal_float ? DType::f32 : *type, *shape);
  if (size < needed) {
    throw damaged(xml_path_, constant, fmt::format("has too few bytes for {} {}", type_name, shape_text(*shape)));
  }
  const Tensor tensor = unpacked(*type, *shape, bytes);
  return is_normal_float ? from_normal_floats(tensor) : tensor;
}

Error damaged(const std::string& path, pugi::xml_node layer, std::string_view what) {
  return Error("{} is not a valid model: layer \"{}\" {}. Convert it again.", path, layer.attribute("name").value(),
               what);
}

std::optional<std::int64_t> integer_in(std::string_view text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

Names items_in(std::string_view list) {
  std::string text(list);
  std::erase(text, ' ');
  return text.empty() ? Names{} : split(text, ',');
}

std::optional<Shape> integers_in(std::string_view list) {
  Shape numbers;
  for (const std::string& item : items_in(list)) {
    const std::optional<std::int64_t> number = integer_in(item);
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers;
}

std::optional<DType> type_named(std::string_view name) {
  std::string text = lower_case(name);
  if (text.starts_with("fp")) text.erase(1, 1);
  // OpenVINO need not pack these in ONNX's order.
  if (text == "u2" || text == "i2") return std::nullopt;
  const auto* renamed = std::ranges::find(kTypeNames, text, &std::pair<std::string_view, DType>::first);
  return renamed == std::end(kTypeNames) ? dtype_named(text) : renamed->second;
}

std::string element_type_of(DType type) {
  const auto* renamed = std::ranges::find(kTypeNames, type, &std::pair<std::string_view, DType>::second);
  return std::string(renamed == std::end(kTypeNames) ? name_of(type) : renamed->first);
}

}  // namespace whydiff::openvino
