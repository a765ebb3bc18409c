#include "ir/onnx/tensor_proto.h"

#include <charconv>
#include <cstring>
#include <filesystem>

#include "core/error.h"
#include "ir/onnx/packing.h"
#include "platform/file.h"
#include "platform/folders.h"

namespace whydiff {
namespace fs = std::filesystem;
namespace {

/// NumPy's own limit.
constexpr std::size_t kMaxRank = 64;
/// Of a sparse weight, which is made dense in memory however few values it has.
constexpr std::size_t kMaxDenseBytes = std::size_t{8} << 30;

Error damaged_proto(const onnx::TensorProto& proto, const ProtoContext& context, std::string_view what) {
  const std::string tensor = proto.name().empty() ? "a tensor" : fmt::format("tensor \"{}\"", proto.name());
  return Error("{} is not valid ONNX: {} {}. Export it again.", context.path, tensor, what);
}

Shape shape_of(const onnx::TensorProto& proto) { return {proto.dims().begin(), proto.dims().end()}; }

Error misfit(const onnx::TensorProto& proto, DType dtype, const ProtoContext& context) {
  return damaged_proto(proto, context,
                       fmt::format("has data that does not fit {} {}", name_of(dtype), shape_text(shape_of(proto))));
}

std::size_t checked_size(DType dtype, const Shape& shape, const onnx::TensorProto& proto, const ProtoContext& context) {
  if (shape.size() > kMaxRank)
    throw damaged_proto(proto, context, fmt::format("has more than {} dimensions", kMaxRank));
  try {
    return packed_size(dtype, shape);
  } catch (const Error&) {
    throw damaged_proto(proto, context, fmt::format("has the impossible shape {}", shape_text(shape)));
  }
}

bool lies_within(const fs::path& file, const fs::path& folder) {
  const fs::path relative = file.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

/// Links may lead to the folder that the model itself is linked to, as in Hugging Face's cache.
std::string external_file(const std::string& location, const ProtoContext& context) {
  // The system ends a path at a NUL, so it would open another one than is checked here.
  if (location.find('\0') != std::string::npos) {
    throw Error("{} has a NUL in the path of its weights. Export it again.", context.path);
  }
  const fs::path folder = resolved_path(absolute_path(context.path).parent_path().string());
  std::error_code missing;
  const fs::path file = resolved_path((folder / location).string());
  const bool is_linked_within =
      lies_within(file, folder) || lies_within(file, resolved_path(context.path).parent_path());
  if (!lies_within((folder / location).lexically_normal(), folder.lexically_normal()) || !is_linked_within) {
    throw Error("{} keeps weights in \"{}\", outside its own folder. Save the model with its weights beside it.",
                context.path, location);
  }
  if (!fs::exists(file, missing)) {
    throw Error("{} keeps its weights in \"{}\", which is missing. Copy that file into the model's folder.",
                context.path, location);
  }
  return file.string();
}

std::shared_ptr<const std::byte> external_bytes(const onnx::TensorProto& proto, const ProtoContext& context,
                                                std::size_t size) {
  std::string location;
  std::int64_t offset = 0;
  for (const auto& entry : proto.external_data()) {
    const std::string& text = entry.value();
    if (entry.key() == "location") location = text;
    if (entry.key() == "offset" &&
        (std::from_chars(text.data(), text.data() + text.size(), offset).ec != std::errc() || offset < 0)) {
      throw damaged_proto(proto, context, "has a bad offset");
    }
  }
  const File file = File::open(external_file(location, context));
  if (file.size() - offset < static_cast<std::int64_t>(size)) {
    throw Error("{} is truncated: it ends before the weight \"{}\" of {}. Copy it again.", file.name(), proto.name(),
                context.path);
  }
  return file.map(offset, size);
}

/// The typed fields hold each element, or each byte of packed ones, in the low bytes of a wider number.
template <typename Field>
std::shared_ptr<const std::byte> low_bytes(const Field& field, std::size_t width, std::size_t size) {
  if (field.size() * width != size) return nullptr;
  const auto bytes = std::make_shared<Tensor>(DType::u8, Shape{static_cast<std::int64_t>(size)});
  for (int i = 0; i < field.size(); ++i) std::memcpy(bytes->writable_data() + i * width, &field.Get(i), width);
  return {bytes, bytes->data()};
}

std::shared_ptr<const std::byte> typed_bytes(const onnx::TensorProto& proto, DType dtype, std::size_t size) {
  switch (dtype) {
    case DType::f32: return low_bytes(proto.float_data(), 4, size);
    case DType::f64: return low_bytes(proto.double_data(), 8, size);
    case DType::i64: return low_bytes(proto.int64_data(), 8, size);
    case DType::u32:
    case DType::u64: return low_bytes(proto.uint64_data(), size_of(dtype), size);
    default: return low_bytes(proto.int32_data(), size_of(dtype), size);
  }
}

}  // namespace

std::optional<Tensor> tensor_from(const onnx::TensorProto& proto, const ProtoContext& context) {
  const std::optional<DType> dtype = dtype_from_onnx(proto.data_type());
  if (!dtype) {
    // A runtime may read what whydiff does not, so the path is checked all the same.
    if (proto.data_location() == onnx::TensorProto::EXTERNAL) external_bytes(proto, context, 0);
    return std::nullopt;
  }
  const Shape shape = shape_of(proto);
  const std::size_t size = checked_size(*dtype, shape, proto, context);
  std::shared_ptr<const std::byte> bytes;
  if (proto.data_location() == onnx::TensorProto::EXTERNAL) {
    bytes = external_bytes(proto, context, size);
  } else if (!proto.has_raw_data()) {
    bytes = typed_bytes(proto, *dtype, size);
  } else if (proto.raw_data().size() == size) {
    bytes = {context.owner, reinterpret_cast<const std::byte*>(proto.raw_data().data())};
  }
  if (!bytes) throw misfit(proto, *dtype, context);
  return unpacked(*dtype, shape, bytes);
}

std::optional<Tensor> tensor_from(const onnx::SparseTensorProto& proto, const ProtoContext& context) {
  const std::optional<Tensor> values = tensor_from(proto.values(), context);
  const std::optional<Tensor> stored_indices = tensor_from(proto.indices(), context);
  if (!values || !stored_indices) return std::nullopt;
  const Tensor indices = converted(*stored_indices, DType::i64);
  const Shape shape(proto.dims().begin(), proto.dims().end());
  if (checked_size(values->dtype(), shape, proto.values(), context) > kMaxDenseBytes) {
    throw damaged_proto(proto.values(), context,
                        fmt::format("would take more than {} GiB when dense", kMaxDenseBytes >> 30));
  }
  Tensor dense(values->dtype(), shape);
  // Indices are positions, or rows of coordinates.
  const Shape extents = indices.shape().size() == 2 ? dense.shape() : Shape{dense.size()};
  if (indices.size() != values->size() * extents.size()) throw damaged_proto(proto.values(), context, "lacks indices");
  const std::size_t width = size_of(dense.dtype());
  for (std::int64_t i = 0; i < values->size(); ++i) {
    std::int64_t position = 0;
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      const std::int64_t index = indices.values<std::int64_t>()[i * extents.size() + axis];
      if (index < 0 || index >= extents[axis])
        throw damaged_proto(proto.values(), context, "has an index out of range");
      position = position * extents[axis] + index;
    }
    std::memcpy(dense.writable_data() + position * width, values->data() + i * width, width);
  }
  return dense;
}

Shape shape_filled_by(std::size_t bytes, const onnx::TensorProto& proto, DType dtype, const ProtoContext& context) {
  if (checked_size(dtype, shape_of(proto), proto, context) != bytes) throw misfit(proto, dtype, context);
  return shape_of(proto);
}

void store_tensor(const Tensor& tensor, onnx::TensorProto& proto) {
  const std::string name = proto.name();
  proto.Clear();
  proto.set_name(name);
  proto.set_data_type(static_cast<int>(tensor.dtype()));
  proto.mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
  const Tensor bytes = packed(tensor);
  proto.mutable_raw_data()->assign(reinterpret_cast<const char*>(bytes.data()), bytes.byte_size());
}

}  // namespace whydiff
