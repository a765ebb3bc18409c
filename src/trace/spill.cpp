#include "trace/spill.h"

#include <atomic>
#include <mutex>

#include "platform/file.h"
#include "platform/storage.h"

namespace whydiff {
namespace {

constexpr std::int64_t kSpillAlignment = 64;

}  // namespace

struct Spill::Store {
  std::atomic<std::int64_t> room;
  std::mutex mutex;
  std::shared_ptr<File> file;
  std::int64_t end = 0;
  bool has_failed = false;
};

Spill::Spill(std::int64_t memory) : store_(std::make_shared<Store>()) { store_->room = memory; }

TensorEntry Spill::keep(const std::string& name, const Tensor& tensor) {
  const auto bytes = static_cast<std::int64_t>(tensor.byte_size());
  const std::lock_guard lock(store_->mutex);
  if (bytes <= store_->room || store_->has_failed) {
    store_->room -= bytes;
    const std::shared_ptr<void> lease(nullptr, [store = store_, bytes](void*) { store->room += bytes; });
    return {name, name, [tensor, lease] { return reader_of(tensor); }};
  }
  const std::int64_t offset = store_->end;
  try {
    if (!store_->file) store_->file = std::make_shared<File>(File::temporary());
    store_->file->write(offset, tensor.data(), bytes);
  } catch (const WriteError& error) {
    note_storage_trouble(platform_facts::SpillFailed{error.what()});
    store_->has_failed = true;
    return entry_of(name, tensor);
  }
  store_->end += (bytes + kSpillAlignment - 1) / kSpillAlignment * kSpillAlignment;
  return {name, name, [file = store_->file, offset, bytes, dtype = tensor.dtype(), shape = tensor.shape()] {
            return reader_of(Tensor(dtype, shape, file->map(offset, bytes)));
          }};
}

}  // namespace whydiff
