#include "formats/safetensors.h"

#include <unordered_set>

#include "core/error.h"
#include "formats/bounds.h"
#include "formats/json_scanner.h"
#include "formats/raw_array.h"
#include "formats/tree.h"
#include "formats/untyped.h"

namespace whydiff::formats {
namespace {

constexpr std::int64_t kJsonLengthBytes = 8;

struct Record {
  std::string type;
  Shape shape;
  /// Of its first byte and of the one after its last, from the end of the header.
  Shape offsets;
};

Record read_record(JsonScanner& json, const std::string& origin) {
  Record record;
  json.for_each_member([&](const std::string& key) {
    if (key == "dtype") {
      record.type = json.string();
    } else if (key == "shape" || key == "data_offsets") {
      json.for_each_item([&] { add_axis(key == "shape" ? record.shape : record.offsets, json.integer(), origin); });
    } else {
      json.skip();
    }
  });
  return record;
}

Reader open_record(const Record& record, const std::string& path, std::int64_t data_at, const std::string& origin) {
  const std::optional<DType> dtype = dtype_spelled(record.type == "F8_E4M3" ? "f8e4m3fn" : record.type);
  if (!dtype) {
    throw Error("{} has the element type '{}', which whydiff does not read. Save it as float32.", origin,
                record.type.substr(0, 16));
  }
  RawArray array{*dtype, record.shape};
  const Shape& offsets = record.offsets;
  if (offsets.size() != 2 || offsets[0] < 0 || offsets[1] < offsets[0] ||
      offsets[1] - offsets[0] != data_bytes(array, origin)) {
    throw Error("{} is damaged: its offsets do not fit {} {}. Write it again.", origin, name_of(*dtype),
                shape_text(record.shape));
  }
  File file = File::open(path);
  if (offsets[1] > file.size() - data_at) throw Error("{} is truncated. Copy or write the file again.", origin);
  array.offset = data_at + offsets[0];
  return open_raw(bytes_of(std::move(file)), array);
}

}  // namespace

TensorSource open_safetensors(const std::string& path) {
  const MappedFile file(path);
  const std::uint64_t length = little_endian(file.text().substr(0, kJsonLengthBytes));
  if (length > kMaxSafetensorsHeaderBytes) {
    throw Error("{} claims a header above the limit of {}, so it is damaged or not safetensors. Write it again.", path,
                counted(kMaxSafetensorsHeaderBytes, "byte"));
  }
  const std::int64_t data_at = kJsonLengthBytes + static_cast<std::int64_t>(length);
  if (data_at > std::ssize(file.text())) throw Error("{} is truncated. Copy or write it again.", path);

  TensorSource source{.label = path};
  std::unordered_set<std::string> seen;
  JsonScanner json(file.text().substr(kJsonLengthBytes, length), path);
  json.for_each_member([&](const std::string& name) {
    if (name == "__metadata__") return void(json.skip());
    if (!seen.insert(name).second) {
      throw Error("{} holds two tensors named {}. Write it again with distinct names.", path, name);
    }
    check_tensor_count(seen.size(), path);
    const std::string origin = fmt::format("{} in {}", name, path);
    source.entries.push_back({name, origin, [record = read_record(json, origin), path, data_at, origin] {
                                return open_record(record, path, data_at, origin);
                              }});
  });
  json.expect_end();
  if (source.entries.empty()) throw Error("{} holds no tensors. Write it again.", path);
  return source;
}

}  // namespace whydiff::formats
