#include "trace/spill.h"

#include "platform/storage.h"

namespace whydiff {
namespace {

constexpr std::int64_t kSpillAlignment = 64;

}  // namespace

TensorEntry Spill::keep(const std::string& name, const Tensor& tensor) {
  const auto bytes = static_cast<std::int64_t>(tensor.byte_size());
  if (bytes <= room_) {
    room_ -= bytes;
    return entry_of(name, tensor);
  }
  const std::int64_t offset = end_;
  try {
    if (!file_) file_ = std::make_shared<File>(File::temporary());
    file_->write(offset, tensor.data(), bytes);
  } catch (const WriteError& error) {
    note_storage_trouble(platform_facts::SpillFailed{error.what()});
    room_ = INT64_MAX;
    return entry_of(name, tensor);
  }
  end_ += (bytes + kSpillAlignment - 1) / kSpillAlignment * kSpillAlignment;
  return {name, name, [file = file_, offset, bytes, dtype = tensor.dtype(), shape = tensor.shape()] {
            return reader_of(Tensor(dtype, shape, file->map(offset, bytes)));
          }};
}

}  // namespace whydiff
