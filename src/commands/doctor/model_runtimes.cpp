#include <algorithm>
#include <numeric>

#include "commands/doctor/layers.h"
#include "runtime/locate.h"
#include "runtime/worker_session.h"

namespace whydiff {
namespace {

/// Small enough that f16 and bf16 hold every product and sum exactly.
constexpr std::int64_t kSide = 4;
constexpr std::int64_t kOpset = 13;

struct ModelRuntime {
  std::string name;
  std::string spec;
  /// The worker's verb that lists its devices.
  std::string verb;
};

/// Multiplies two matrices. `used` receives the device that really did.
std::optional<Failure> run_tiny_model(const std::string& spec, double timeout, std::string& used) {
  std::vector<double> a(kSide * kSide);
  std::vector<double> b(kSide * kSide);
  std::iota(a.begin(), a.end(), 1);
  for (std::size_t i = 0; i < b.size(); ++i) b[i] = static_cast<double>(i % 3) - 1;
  const TensorMap inputs{{"a", Tensor::from_doubles(DType::f32, {kSide, kSide}, a)},
                         {"b", Tensor::from_doubles(DType::f32, {kSide, kSide}, b)}};
  std::optional<WorkerSession> session;
  Tensor product;
  auto failure = attempt("load a tiny model", [&] {
    session.emplace(parse_spec(spec), timeout);
    session->load(Node{"a matrix product", "MatMul", "", {"a", "b"}, {"product"}}, inputs, {{"", kOpset}});
    used = session->identity().device;
  });
  if (!failure) failure = attempt("run a tiny model", [&] { product = session->infer(inputs)["product"]; });
  if (failure) return failure;

  Failure wrong{Cause::wrong_result, "check result", "its product of two small integer matrices is wrong"};
  if (product.size() != kSide * kSide) return wrong;
  for (std::int64_t i = 0; i < product.size(); ++i) {
    double expected = 0;
    for (std::int64_t k = 0; k < kSide; ++k) expected += a[i / kSide * kSide + k] * b[k * kSide + i % kSide];
    if (product.at(i) == expected) continue;
    wrong.examples = {{{i / kSide, i % kSide}, expected, product.at(i)}};
    return wrong;
  }
  return std::nullopt;
}

/// A build of ONNX Runtime lists every provider that it was compiled with, whatever else is installed.
std::string excuse_for(const std::string& device, const Failure& failure, const Hardware& hardware) {
  if (failure.cause != Cause::driver_error) return "";
  if (hardware.lacks(vendor_named(device))) return "this machine has no GPU for it";
  const bool lacks_library = failure.message.find("libnvinfer") != std::string::npos;
  return device.starts_with("Tensorrt") && lacks_library ? "TensorRT is not installed" : "";
}

void probe_device(const ModelRuntime& runtime, const std::string& device, const LayerContext& context,
                  LayerProbe& probe) {
  if (device == "Azure") {
    probe.layer.parts.push_back({device, Health::untested, "it only calls remote services"});
    return;
  }
  const std::string spec = runtime.spec + ":" + device;
  std::string used;
  const auto failure = run_tiny_model(spec, context.timeout, used);
  if (!failure) {
    const bool fell_back = used == "CPU" && device != "CPU";
    probe.layer.parts.push_back(
        {device, fell_back ? Health::idle : Health::works, fell_back ? "it left the model to the CPU" : ""});
  } else if (const std::string excuse = excuse_for(device, *failure, context.hardware); !excuse.empty()) {
    probe.layer.parts.push_back({device, Health::idle, excuse});
  } else {
    probe.fail(*failure, device,
               fmt::format("Check that this release of {} supports the device and its driver, or install it again.",
                           runtime.name));
  }
}

LayerProbe probe_runtime(const ModelRuntime& runtime, const LayerContext& context) {
  LayerProbe probe{{runtime.name}};
  std::string library;
  if (attempt("find", [&] { library = find_library(parse_spec(runtime.spec)); })) return probe;
  protocol::Message listing;
  {
    StackWorker worker(runtime.name, context.timeout);
    if (!probe.load({library}, [&](const std::string& path) { return worker.load(path); })) return probe;
    if (const auto failure =
            worker.step("list devices", [&] { listing = worker.call({runtime.verb}, "listing devices"); })) {
      probe.fail(*failure, "", fmt::format("Install a current release of {} again.", runtime.name));
      return probe;
    }
  }
  probe.layer.version = listing.settings["version"];
  if (listing.names.empty()) {
    probe.fail({Cause::no_device, "list devices", "it lists none, not even the CPU"}, "", "Install its plugins.");
  }
  for (const std::string& name : listing.names) {
    probe_device(runtime, name.substr(0, name.find("ExecutionProvider")), context, probe);
  }
  return probe;
}

}  // namespace

LayerProbe probe_openvino(const LayerContext& context) {
  return probe_runtime({"OpenVINO", "openvino", "openvino-devices"}, context);
}

LayerProbe probe_onnxruntime(const LayerContext& context) {
  return probe_runtime({"ONNX Runtime", "ort", "onnxruntime-providers"}, context);
}

}  // namespace whydiff
