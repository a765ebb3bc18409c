#include "openvino/request.h"

#include <algorithm>

namespace whydiff::worker {
namespace {

using Handle = OpenVinoApi::Handle;

/// What the requests of one model share.
struct Compiled {
  const OpenVinoApi& api;
  const std::map<int, int>& types;
  Handle handle;
  std::vector<std::string> outputs;
  bool asynchronous = false;
  /// The names that OpenVINO gives the inputs.
  std::vector<std::string> ports;
};

class InferRequest final : public Request {
 public:
  explicit InferRequest(std::shared_ptr<const Compiled> model)
      : model_(std::move(model)),
        api_(model_->api),
        types_(model_->types),
        handle_(api_.create("ov_compiled_model_create_infer_request", "ov_infer_request_free", model_->handle.get())) {}

  void run(const std::vector<HostTensor>& inputs, const std::function<void()>& started) override {
    results_.clear();
    const std::vector<const HostTensor*> by_port = assign_ports(inputs);
    for (std::size_t port = 0; port < by_port.size(); ++port) {
      const Handle tensor = wrap(*by_port[port]);
      api_.call("ov_infer_request_set_input_tensor_by_index", handle_.get(), port, tensor.get());
    }
    if (model_->asynchronous) api_.call("ov_infer_request_start_async", handle_.get());
    started();
    api_.call(model_->asynchronous ? "ov_infer_request_wait" : "ov_infer_request_infer", handle_.get());
  }

  std::vector<HostTensor> outputs() override {
    std::vector<HostTensor> views;
    for (std::size_t port = 0; port < model_->outputs.size(); ++port) {
      results_.push_back(
          api_.create("ov_infer_request_get_output_tensor_by_index", "ov_tensor_free", handle_.get(), port));
      views.push_back(view_of(model_->outputs[port], results_.back().get()));
    }
    return views;
  }

 private:
  Handle wrap(const HostTensor& input) const {
    std::vector<std::int64_t> shape = input.record.shape;
    if (!types_.contains(input.record.type)) {
      throw std::runtime_error("whydiff cannot pass the type of the input " + input.record.name + " to OpenVINO");
    }
    return api_.create("ov_tensor_create_from_host_ptr", "ov_tensor_free", types_.at(input.record.type),
                       OpenVinoApi::Shape{static_cast<std::int64_t>(shape.size()), shape.data()}, input.data);
  }

  /// An input that is passed straight to an output may take that output's name, and an unused one may be dropped.
  /// Ports whose name is unknown get the remaining inputs in order, which whydiff sends with the unused ones last.
  std::vector<const HostTensor*> assign_ports(const std::vector<HostTensor>& inputs) const {
    std::vector<const HostTensor*> by_port;
    for (const std::string& name : model_->ports) {
      const auto named = std::ranges::find(inputs, name, [](const HostTensor& input) { return input.record.name; });
      by_port.push_back(named == inputs.end() ? nullptr : &*named);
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
    api_.call("ov_tensor_get_element_type", tensor, &number);
    const auto type = std::ranges::find(types_, number, [](const auto& entry) { return entry.second; });
    if (type == types_.end()) return {{name}};
    HostTensor view{{name, type->first}};
    // The call fails on a scalar, whose shape then stays empty.
    if (OpenVinoApi::Shape shape; api_.attempt("ov_tensor_get_shape", tensor, &shape) == 0) {
      view.record.shape.assign(shape.dims, shape.dims + shape.rank);
      api_.attempt("ov_shape_free", &shape);
    }
    view.record.bytes = byte_size(view.record.type, view.record.shape);
    std::size_t held = 0;
    api_.call("ov_tensor_get_byte_size", tensor, &held);
    if (held != view.record.bytes) return {{name}};
    if (held > 0) api_.call("ov_tensor_data", tensor, &view.data);
    return view;
  }

  std::shared_ptr<const Compiled> model_;
  const OpenVinoApi& api_;
  const std::map<int, int>& types_;
  Handle handle_;
  std::vector<Handle> results_;
};

}  // namespace

RequestMaker request_maker(const OpenVinoApi& api, const std::map<int, int>& types, const Handle& compiled,
                           const std::vector<std::string>& outputs, bool asynchronous) {
  const auto count = [&](const std::string& function) {
    std::size_t size = 0;
    api.call(function, compiled.get(), &size);
    return size;
  };
  // Outputs may be renamed, but they keep their order.
  if (count("ov_compiled_model_outputs_size") != outputs.size()) {
    throw std::runtime_error("OpenVINO dropped some of the model's outputs");
  }
  const auto model = std::make_shared<Compiled>(Compiled{api, types, compiled, outputs, asynchronous});
  model->ports.resize(count("ov_compiled_model_inputs_size"));
  for (std::size_t port = 0; port < model->ports.size(); ++port) {
    const Handle handle =
        api.create("ov_compiled_model_input_by_index", "ov_output_const_port_free", compiled.get(), port);
    model->ports[port] = api.text("ov_port_get_any_name", handle.get());
  }
  return [model] { return std::make_unique<InferRequest>(model); };
}

}  // namespace whydiff::worker
