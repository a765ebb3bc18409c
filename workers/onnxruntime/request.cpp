#include "onnxruntime/request.h"

#include <algorithm>
#include <list>

namespace whydiff::worker {
namespace {

class OrtRequest final : public Request {
 public:
  OrtRequest(const Ort& ort, std::shared_ptr<OrtSession> session, std::vector<std::string> outputs)
      : ort_(ort),
        session_(std::move(session)),
        outputs_(std::move(outputs)),
        host_memory_(nullptr, ort->ReleaseMemoryInfo),
        options_(nullptr, ort->ReleaseRunOptions) {
    OrtMemoryInfo* memory = nullptr;
    check(ort_->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));
    host_memory_.reset(memory);
    OrtRunOptions* options = nullptr;
    check(ort_->CreateRunOptions(&options));
    options_.reset(options);
    check(ort_->RunOptionsSetRunLogSeverityLevel(options, ORT_LOGGING_LEVEL_ERROR));
  }

  void run(const std::vector<HostTensor>& inputs, const std::function<void()>& started) override {
    std::vector<Owned<OrtValue>> owned;
    std::vector<const char*> input_names;
    std::vector<OrtValue*> input_values;
    for (const auto& [record, data] : inputs) {
      OrtValue*& value = input_values.emplace_back();
      check(ort_->CreateTensorWithDataAsOrtValue(host_memory_.get(), data, record.bytes, record.shape.data(),
                                                 record.shape.size(),
                                                 static_cast<ONNXTensorElementDataType>(record.type), &value));
      owned.emplace_back(value, ort_->ReleaseValue);
      input_names.push_back(record.name.c_str());
    }
    std::vector<const char*> output_names(outputs_.size());
    std::ranges::transform(outputs_, output_names.begin(), &std::string::c_str);
    std::vector<OrtValue*> results(outputs_.size());
    results_.clear();
    started();
    check(ort_->Run(session_.get(), options_.get(), input_names.data(), input_values.data(), inputs.size(),
                    output_names.data(), outputs_.size(), results.data()));
    for (OrtValue* result : results) results_.emplace_back(result, ort_->ReleaseValue);
  }

  std::vector<HostTensor> outputs() override {
    tables_.clear();
    std::vector<HostTensor> views(results_.size());
    for (std::size_t i = 0; i < views.size(); ++i) {
      views[i] = is_of_type(results_[i].get(), ONNX_TYPE_SEQUENCE) ? table_of(outputs_[i], results_[i].get())
                                                                   : view_of(outputs_[i], results_[i].get());
    }
    return views;
  }

  void drop_outputs() override { results_.clear(); }

 private:
  void check(OrtStatus* status) const { ort_.check(status); }

  bool is_of_type(OrtValue* value, ONNXType wanted) const {
    int has_value = 0;
    if (value != nullptr) check(ort_->HasValue(value, &has_value));
    ONNXType type = ONNX_TYPE_UNKNOWN;
    if (has_value != 0) check(ort_->GetValueType(value, &type));
    return type == wanted;
  }

  Owned<OrtValue> member_of(OrtValue* value, std::size_t position) const {
    OrtAllocator* allocator = nullptr;
    check(ort_->GetAllocatorWithDefaultOptions(&allocator));
    OrtValue* member = nullptr;
    check(ort_->GetValue(value, static_cast<int>(position), allocator, &member));
    return {member, ort_->ReleaseValue};
  }

  /// A classifier's list of maps, as a matrix with its columns in the order of their keys.
  HostTensor table_of(const std::string& name, OrtValue* sequence) {
    std::size_t rows = 0;
    check(ort_->GetValueCount(sequence, &rows));
    std::vector<float>& table = tables_.emplace_back();
    std::vector<std::int64_t> shape{static_cast<std::int64_t>(rows), 0};
    for (std::size_t row = 0; row < rows; ++row) {
      const Owned<OrtValue> map = member_of(sequence, row);
      if (!is_of_type(map.get(), ONNX_TYPE_MAP)) return {{name}};
      const Owned<OrtValue> values = member_of(map.get(), 1);
      const auto [record, data] = view_of(name, values.get());
      if (record.type != ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT || (row > 0 && record.shape.at(0) != shape[1]))
        return {{name}};
      shape[1] = record.shape.at(0);
      std::copy_n(static_cast<const float*>(data), shape[1], std::back_inserter(table));
    }
    if (table.empty()) return {{name}};
    const auto type = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
    return {{name, type, shape, 0, byte_size(type, shape)}, table.data()};
  }

  HostTensor view_of(const std::string& name, OrtValue* value) const {
    if (!is_of_type(value, ONNX_TYPE_TENSOR)) return {{name}};
    OrtTensorTypeAndShapeInfo* created = nullptr;
    check(ort_->GetTensorTypeAndShape(value, &created));
    const Owned<OrtTensorTypeAndShapeInfo> info(created, ort_->ReleaseTensorTypeAndShapeInfo);
    ONNXTensorElementDataType type{};
    std::size_t rank = 0;
    check(ort_->GetTensorElementType(created, &type));
    check(ort_->GetDimensionsCount(created, &rank));
    std::vector<std::int64_t> shape(rank);
    check(ort_->GetDimensions(created, shape.data(), rank));
    HostTensor view{{name, type, shape, 0, byte_size(type, shape)}};
    if (view.record.bytes < 0) return {{name}};
    check(ort_->GetTensorMutableData(value, &view.data));
    return view;
  }

  const Ort& ort_;
  std::shared_ptr<OrtSession> session_;
  std::vector<std::string> outputs_;
  Owned<OrtMemoryInfo> host_memory_;
  Owned<OrtRunOptions> options_;
  std::vector<Owned<OrtValue>> results_;
  std::list<std::vector<float>> tables_;
};

}  // namespace

std::unique_ptr<Request> make_request(const Ort& ort, std::shared_ptr<OrtSession> session,
                                      std::vector<std::string> outputs) {
  return std::make_unique<OrtRequest>(ort, std::move(session), std::move(outputs));
}

}  // namespace whydiff::worker
