// The worker for OpenVINO.

#include <array>
#include <tuple>
#include <utility>

#include "host/relay.h"
#include "openvino/devices.h"
#include "openvino/element_types.h"
#include "openvino/request.h"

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
    // AUTO would otherwise answer from the CPU for as long as its chosen device is compiling.
    if (family_of(device_) == "AUTO") properties_.emplace("ENABLE_STARTUP_FALLBACK", "NO");
    if (properties_.size() > kMaxProperties) throw std::runtime_error("at most 16 properties can be set");
    const std::string build = version.build;
    Message reply{{}, {{"version", build.substr(0, build.find('-'))}}};
    const std::string family = family_of(device_);
    if (family == "CPU" || family == "GPU") reply.settings["shapes"] = "any";
    if (family == "NPU") reply.settings["shapes"] = "static";
    return reply;
  }

  Message load(const Message& request, std::string_view edited) override {
    compiled_ = nullptr;
    compile(read(request, edited));
    return {};
  }

  protocol::Settings placement() override {
    const auto property = [&](const char* key) {
      return api_->text("ov_compiled_model_get_property", compiled_.get(), key);
    };
    protocol::Settings facts = placement_on(device_, properties_, property("EXECUTION_DEVICES"));
    // A hint that the device cannot honour is silently ignored, so it is read back.
    const std::string precision = property("INFERENCE_PRECISION_HINT");
    facts["precision"] = precision.empty() ? coarsest_precision(property("DEVICE_PROPERTIES")) : precision;
    return facts;
  }

  RequestMaker requests(const std::vector<std::string>& outputs, Use use) override {
    return request_maker(*api_, types_, compiled_, outputs, use == Use::asynchronous);
  }

 private:
  Handle read(const Message& request, std::string_view edited) {
    const std::string weights_path = setting(request, "weights");
    const auto from_file = [&](const std::string& path) {
      return api_->create("ov_core_read_model", "ov_model_free", core_.get(), path.c_str(),
                          weights_path.empty() ? nullptr : weights_path.c_str());
    };
    if (edited.empty()) return from_file(setting(request, "path"));
    // Only a model read from memory seeks its external weights in the current folder.
    const bool needs_memory =
        !setting(request, "external_weights").empty() && api_->has("ov_core_read_model_from_memory_buffer");
    if (const std::string path = model_file().own_path(); !path.empty() && !needs_memory) return from_file(path);
    const Handle weights = weights_path.empty() ? nullptr : weights_in(weights_path);
    return api_->create("ov_core_read_model_from_memory_buffer", "ov_model_free", core_.get(), edited.data(),
                        edited.size(), weights.get());
  }

  /// OpenVINO owns the copy, as a model that is kept for a stream outlives the next load.
  Handle weights_in(const std::string& path) const {
    constexpr int kBytesInOnnx = 2;
    const File file = File::open(path);
    std::int64_t size = file.size();
    Handle tensor =
        api_->create("ov_tensor_create", "ov_tensor_free", types_.at(kBytesInOnnx), OpenVinoApi::Shape{1, &size});
    void* data = nullptr;
    api_->call("ov_tensor_data", tensor.get(), &data);
    file.read(0, data, size);
    return tensor;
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

  std::unique_ptr<OpenVinoApi> api_;
  std::map<int, int> types_;
  std::string device_;
  protocol::Settings properties_;
  Handle core_;
  Handle compiled_;
};

}  // namespace
}  // namespace whydiff::worker

int main(int argc, char** argv) {
  using namespace whydiff::worker;
  return work_or_relay(argc, argv, [] {
    OpenVino runtime;
    serve(runtime);
  });
}
