// The worker for OpenVINO.

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "openvino/element_types.h"

namespace whydiff::worker {
namespace {

using Handle = OpenVinoApi::Handle;

/// Properties go through a variadic call, whose length is fixed when the worker is compiled.
constexpr std::size_t kMaxProperties = 16;

class OpenVino final : public Runtime {
 public:
  Message open(const Message& request) override {
    api_ = std::make_unique<OpenVinoApi>(setting(request, "library"));
    OpenVinoApi::Version version;
    api_->call("ov_get_openvino_version", &version);
    types_ = probe_element_types(*api_);
    core_ = api_->create("ov_core_create", "ov_core_free");
    device_ = setting(request, "device").empty() ? "CPU" : setting(request, "device");
    properties_ = request.config;
    for (const auto& [option, property] :
         {std::pair{"precision", "INFERENCE_PRECISION_HINT"}, std::pair{"threads", "INFERENCE_NUM_THREADS"}}) {
      if (request.settings.contains(option)) properties_[property] = setting(request, option);
    }
    if (properties_.size() > kMaxProperties) throw std::runtime_error("at most 16 properties can be set");
    const std::string build = version.build;
    return {{}, {{"version", build.substr(0, build.find('-'))}}};
  }

  Message load(const Message& request, const std::string& edited) override {
    inference_ = compiled_ = nullptr;
    compile(read(request, edited));
    inference_ = api_->create("ov_compiled_model_create_infer_request", "ov_infer_request_free", compiled_.get());
    const auto property = [&](const char* key) {
      return api_->text("ov_compiled_model_get_property", compiled_.get(), key);
    };
    // A hint that the device cannot honour is silently ignored, so it is read back.
    const std::string used = property("EXECUTION_DEVICES");
    return {{}, {{"device", used.empty() ? device_ : used}, {"precision", property("INFERENCE_PRECISION_HINT")}}};
  }

  void run(const std::vector<HostTensor>& inputs, const std::vector<std::string>& outputs,
           const std::function<void(const HostTensor&)>& give) override {
    const std::vector<const HostTensor*> by_port = assign_ports(inputs);
    for (std::size_t port = 0; port < by_port.size(); ++port) {
      const Handle tensor = wrap(by_port[port]->record.type, by_port[port]->record.shape, by_port[port]->data);
      api_->call("ov_infer_request_set_input_tensor_by_index", inference_.get(), port, tensor.get());
    }
    api_->call("ov_infer_request_infer", inference_.get());
    // Outputs may be renamed, but they keep their order.
    if (count("ov_compiled_model_outputs_size") != outputs.size()) {
      throw std::runtime_error("OpenVINO dropped some of the model's outputs");
    }
    for (std::size_t port = 0; port < outputs.size(); ++port) {
      const Handle tensor =
          api_->create("ov_infer_request_get_output_tensor_by_index", "ov_tensor_free", inference_.get(), port);
      give(view_of(outputs[port], tensor.get()));
    }
  }

 private:
  std::size_t count(const std::string& function) const {
    std::size_t size = 0;
    api_->call(function, compiled_.get(), &size);
    return size;
  }

  Handle wrap(int onnx_type, std::vector<std::int64_t> shape, void* data) const {
    return api_->create("ov_tensor_create_from_host_ptr", "ov_tensor_free", types_.at(onnx_type),
                        OpenVinoApi::Shape{static_cast<std::int64_t>(shape.size()), shape.data()}, data);
  }

  Handle read(const Message& request, const std::string& edited) {
    const std::string weights_path = setting(request, "weights");
    const auto from_file = [&](const std::string& path) {
      return api_->create("ov_core_read_model", "ov_model_free", core_.get(), path.c_str(),
                          weights_path.empty() ? nullptr : weights_path.c_str());
    };
    if (edited.empty()) return from_file(setting(request, "path"));
    // Only a model read from memory seeks its external weights in the current folder.
    if (setting(request, "external_weights").empty() || !api_->has("ov_core_read_model_from_memory_buffer")) {
      return from_file("/proc/self/fd/" + std::to_string(protocol::kModelFile));
    }
    return api_->create("ov_core_read_model_from_memory_buffer", "ov_model_free", core_.get(), edited.data(),
                        edited.size(), static_cast<void*>(nullptr));
  }

  void compile(const Handle& model) {
    std::array<const char*, 2 * kMaxProperties> words{};
    std::size_t used = 0;
    for (const auto& [key, value] : properties_) {
      words[used++] = key.c_str();
      words[used++] = value.c_str();
    }
    auto* function =
        api_->library().get<int(void*, void*, const char*, std::size_t, void**, ...)>("ov_core_compile_model");
    void* compiled = nullptr;
    const int status = std::apply(
        [&](auto... word) { return function(core_.get(), model.get(), device_.c_str(), used, &compiled, word...); },
        words);
    try {
      api_->check("compiling for " + device_, status);
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(error.what() + (" (the devices here are " + available_devices() + ")"));
    }
    compiled_ = api_->own(compiled, "ov_compiled_model_free");
  }

  std::string available_devices() const {
    OpenVinoApi::Devices devices;
    api_->attempt("ov_core_get_available_devices", core_.get(), &devices);
    std::string names;
    for (std::size_t i = 0; i < devices.size; ++i) names += (i == 0 ? "" : ", ") + std::string(devices.names[i]);
    return names;
  }

  /// An input that is passed straight to an output may take that output's name, and an unused one may be dropped.
  /// Ports whose name is unknown get the remaining inputs in order, which whydiff sends with the unused ones last.
  std::vector<const HostTensor*> assign_ports(const std::vector<HostTensor>& inputs) const {
    std::vector<const HostTensor*> by_port(count("ov_compiled_model_inputs_size"));
    for (std::size_t port = 0; port < by_port.size(); ++port) {
      const Handle handle =
          api_->create("ov_compiled_model_input_by_index", "ov_output_const_port_free", compiled_.get(), port);
      const std::string name = api_->text("ov_port_get_any_name", handle.get());
      const auto named = std::ranges::find(inputs, name, [](const HostTensor& input) { return input.record.name; });
      if (named != inputs.end()) by_port[port] = &*named;
    }
    for (const HostTensor& input : inputs) {
      const auto vacant = std::ranges::find(by_port, nullptr);
      if (vacant != by_port.end() && std::ranges::find(by_port, &input) == by_port.end()) *vacant = &input;
    }
    if (std::ranges::count(by_port, nullptr) > 0)
      throw std::runtime_error("OpenVINO wants more inputs than the model has");
    return by_port;
  }

  HostTensor view_of(const std::string& name, void* tensor) const {
    int number = 0;
    api_->call("ov_tensor_get_element_type", tensor, &number);
    const auto type = std::ranges::find(types_, number, [](const auto& entry) { return entry.second; });
    if (type == types_.end()) return {{name}};
    HostTensor view{{name, type->first}};
    // The call fails on a scalar, whose shape then stays empty.
    if (OpenVinoApi::Shape shape; api_->attempt("ov_tensor_get_shape", tensor, &shape) == 0) {
      view.record.shape.assign(shape.dims, shape.dims + shape.rank);
      api_->attempt("ov_shape_free", &shape);
    }
    view.record.bytes = byte_size(view.record.type, view.record.shape);
    std::size_t held = 0;
    api_->call("ov_tensor_get_byte_size", tensor, &held);
    if (held != view.record.bytes) return {{name}};
    if (held > 0) api_->call("ov_tensor_data", tensor, &view.data);
    return view;
  }

  std::unique_ptr<OpenVinoApi> api_;
  std::map<int, int> types_;
  std::string device_;
  protocol::Settings properties_;
  Handle core_;
  Handle compiled_;
  Handle inference_;
};

}  // namespace
}  // namespace whydiff::worker

int main() {
  whydiff::worker::OpenVino runtime;
  whydiff::worker::serve(runtime);
}
