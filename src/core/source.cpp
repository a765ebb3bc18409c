#include "core/source.h"

#include <cstring>

namespace whydiff {
namespace {

class MemoryReader final : public TensorReader {
 public:
  explicit MemoryReader(Tensor tensor) : TensorReader(tensor.dtype(), tensor.shape()), tensor_(std::move(tensor)) {}

  const std::byte* read(std::int64_t first, std::int64_t /*count*/, std::byte* /*scratch*/) const override {
    return tensor_.data() + first * size_of(dtype());
  }
  Tensor load() const override { return tensor_; }

 private:
  Tensor tensor_;
};

}  // namespace

Tensor TensorReader::load() const {
  Tensor tensor = Tensor::uninitialized(dtype_, shape_);
  if (tensor.size() == 0) return tensor;
  const std::byte* elements = read(0, tensor.size(), tensor.writable_data());
  if (elements != tensor.data()) std::memcpy(tensor.writable_data(), elements, tensor.byte_size());
  return tensor;
}

std::shared_ptr<const TensorReader> reader_of(Tensor tensor) {
  return std::make_shared<MemoryReader>(std::move(tensor));
}

}  // namespace whydiff
