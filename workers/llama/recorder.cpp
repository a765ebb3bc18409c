#include "llama/recorder.h"

#include <algorithm>

namespace whydiff::worker {
namespace {

using protocol::GraphTensor;

constexpr int kBytesInOnnx = 2;
constexpr std::int32_t kComputedFlag = 16;
constexpr std::string_view kLayerResult = "l_out-";

GraphTensor::Word word_of(std::string_view text) {
  GraphTensor::Word word{};
  text.copy(word.data(), word.size() - 1);
  return word;
}

const GgmlTensor* owner_of(const GgmlTensor* tensor) { return tensor->owner != nullptr ? tensor->owner : tensor; }

}  // namespace

bool Recorder::hear(const GgmlTensor& node, bool is_asking) noexcept {
  try {
    if (is_asking) return wants(node);
    if (!runs(node)) return true;
    if (plan_.records) add(node, operation_of(node));
    if (plan_.keeps_layers) keep_layer(node);
  } catch (const std::exception&) {
    failure_ = std::current_exception();
  }
  return !failure_;
}

bool Recorder::wants(const GgmlTensor& node) {
  if (plan_.keeps_layers) return std::string_view(node.name.data()).starts_with(kLayerResult);
  const bool computes = runs(node) && !operation_of(node).empty();
  if (!plan_.records) return computes && nodes_seen_++ < plan_.apart;
  if (computes) keep_overwritten(node);
  return true;
}

bool Recorder::runs(const GgmlTensor& node) const {
  return std::ranges::count(node.extents, 0) == 0 && (!marks_work_ || (node.flags & kComputedFlag) != 0);
}

std::string Recorder::operation_of(const GgmlTensor& node) const {
  const std::string name = api_.call<const char*>("ggml_op_desc", &node);
  const bool is_view =
      name == "NONE" || name == "VIEW" || name == "RESHAPE" || name == "PERMUTE" || name == "TRANSPOSE";
  return is_view ? "" : name;
}

/// Other inputs are copied after the node, since one that comes from another device may still be on its way.
void Recorder::keep_overwritten(const GgmlTensor& node) {
  const auto end_of = [&](const GgmlTensor& tensor) {
    return tensor.data + api_.call<std::size_t>("ggml_nbytes", &tensor);
  };
  if (node.owner != nullptr) row_of(*node.owner);
  for (const GgmlTensor* source : node.sources) {
    if (source == nullptr || source == &node) continue;
    const GgmlTensor& owner = *owner_of(source);
    if (owner.buffer == owner_of(&node)->buffer && owner.data < end_of(node) && node.data < end_of(owner))
      row_of(owner);
  }
}

void Recorder::keep_layer(const GgmlTensor& node) {
  const std::size_t row = sizeof(float) * node.extents[0];
  if (node.type != api_.type_named("f32") || node.strides[0] != sizeof(float)) return;
  if (!data_.empty() && data_.back().name == node.name.data()) data_.pop_back();
  TensorRecord& record = data_.emplace_back(copy_of(node, api_.call<std::size_t>("ggml_nbytes", &node) - row, row));
  record.type = kFloatInOnnx;
  record.shape = {node.extents[0]};
}

std::int64_t Recorder::row_of(const GgmlTensor& tensor) {
  const auto known = rows_.find(&tensor);
  return known != rows_.end() ? known->second : add(tensor, "");
}

std::int64_t Recorder::add(const GgmlTensor& tensor, const std::string& operation) {
  GraphTensor row{word_of(tensor.name.data()), word_of(operation),
                  word_of(api_.call<const char*>("ggml_type_name", tensor.type)),
                  word_of(operation.empty() ? "" : device_of(tensor)), tensor.extents};
  std::ranges::copy(tensor.strides, row.strides.begin());
  if (tensor.owner != nullptr) row.owner = row_of(*tensor.owner);
  row.offset = static_cast<std::int64_t>(tensor.offset);
  row.parameters = tensor.parameters;
  std::ranges::transform(tensor.sources, row.sources.begin(), [&](const GgmlTensor* source) {
    return operation.empty() || source == nullptr || source == &tensor ? GraphTensor::kNone : row_of(*source);
  });
  if (!operation.empty() || (tensor.owner == nullptr && !is_weight(tensor))) {
    row.data = std::ssize(data_);
    data_.push_back(copy_of(tensor, 0, api_.call<std::size_t>("ggml_nbytes", &tensor)));
  }
  table_.push_back(row);
  return rows_[&tensor] = std::ssize(table_) - 1;
}

/// A backend may have repacked them, so whydiff reads them from the file.
bool Recorder::is_weight(const GgmlTensor& tensor) const {
  return weights_.contains(std::string(protocol::original_name(tensor.name.data())));
}

std::string Recorder::device_of(const GgmlTensor& tensor) const {
  void* buffer = owner_of(&tensor)->buffer;
  // Beside a GPU, the CPU works in pinned memory that belongs to that.
  if (std::string_view(api_.call<const char*>("ggml_backend_buffer_name", buffer)).ends_with("_Host")) return "CPU";
  void* device =
      api_.call<void*>("ggml_backend_buft_get_device", api_.call<void*>("ggml_backend_buffer_get_type", buffer));
  return device == nullptr ? "CPU" : api_.call<const char*>("ggml_backend_dev_name", device);
}

TensorRecord Recorder::copy_of(const GgmlTensor& tensor, std::size_t first, std::size_t bytes) const {
  std::vector<char> content(bytes);
  if (tensor.data != nullptr) api_.call("ggml_backend_tensor_get", &tensor, content.data(), first, bytes);
  const std::int64_t size = std::ssize(content);
  return append_tensor({{tensor.name.data(), kBytesInOnnx, {size}, 0, size}, content.data()});
}

std::vector<TensorRecord> Recorder::finish() {
  if (failure_) std::rethrow_exception(failure_);
  if (plan_.records) {
    const auto size = static_cast<std::int64_t>(table_.size() * sizeof(GraphTensor));
    data_.insert(data_.begin(), append_tensor({{"graph", kBytesInOnnx, {size}, 0, size}, table_.data()}));
  }
  return std::move(data_);
}

}  // namespace whydiff::worker
