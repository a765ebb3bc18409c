#include <algorithm>
#include <numeric>

#include "commands/doctor/layers.h"
#include "commands/doctor/stack_worker.h"
#include "ir/onnx/nodes.h"
#include "runtime/locate.h"
#include "runtime/providers.h"
#include "runtime/worker_session.h"

namespace whydiff {
namespace {

using doctor_facts::Unused;

/// Small enough that f16 and bf16 hold every product and sum exactly.
constexpr std::int64_t kSide = 4;
constexpr std::int64_t kOpset = 13;

struct ModelRuntime {
  Layer layer;
  std::string spec;
  /// The worker's verb that lists its devices.
  std::string verb;
};

/// Multiplies two matrices. `used` receives the device that really did.
std::optional<ProbeFailure> run_tiny_model(const std::string& spec, double timeout, std::string& used) {
  std::vector<double> a(kSide * kSide);
  std::vector<double> b(kSide * kSide);
  std::iota(a.begin(), a.end(), 1);
  for (std::size_t i = 0; i < b.size(); ++i) b[i] = static_cast<double>(i % 3) - 1;
  const TensorMap inputs{{"a", Tensor::from_doubles(DType::f32, {kSide, kSide}, a)},
                         {"b", Tensor::from_doubles(DType::f32, {kSide, kSide}, b)}};
  std::optional<WorkerSession> session;
  Tensor product;
  auto failure = attempt(ProbeStep::load_model, [&] {
    session.emplace(parse_spec(spec), timeout);
    session->load(matrix_product_node("a matrix product", "a", "b", "product"), inputs, {{"", kOpset}});
    used = session->identity().device;
  });
  if (!failure) failure = attempt(ProbeStep::run_model, [&] { product = session->infer(inputs)["product"]; });
  if (failure) return failure;

  ProbeFailure wrong{Cause::wrong_result, ProbeStep::check_result, ProbeFailure::WrongProduct{}};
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
std::optional<Unused::Reason> excuse_for(const std::string& device, const ProbeFailure& failure,
                                         const Hardware& hardware) {
  if (failure.cause != Cause::driver_error) return std::nullopt;
  if (hardware.lacks(vendor_named(device))) return Unused::Reason::no_gpu;
  const bool lacks_library = failure.message().find("libnvinfer") != std::string::npos;
  if (device.starts_with("Tensorrt") && lacks_library) return Unused::Reason::no_tensorrt;
  return std::nullopt;
}

void probe_device(const ModelRuntime& runtime, const std::string& device, const LayerContext& context,
                  LayerProbe& probe) {
  if (device == "Azure") {
    probe.layer.parts.push_back({device, Health::untested, DoctorFact{Unused{Unused::Reason::remote}}});
    return;
  }
  const std::string spec = runtime.spec + ":" + device;
  std::string used;
  const auto failure = run_tiny_model(spec, context.timeout, used);
  std::optional<Unused::Reason> excuse;
  if (failure) excuse = excuse_for(device, *failure, context.hardware);
  if (!failure && used == "CPU" && device != "CPU") excuse = Unused::Reason::left_to_cpu;
  if (!failure && used.ends_with("(CPU)") && !device.ends_with(":CPU")) excuse = Unused::Reason::ran_in_software;
  if (excuse) {
    probe.layer.parts.push_back({device, Health::idle, DoctorFact{Unused{*excuse}}});
  } else if (failure) {
    probe.fail(*failure, device);
  } else {
    probe.layer.parts.push_back({device, Health::works});
  }
}

/// Each of its devices is a part, under the name that a SPEC gives it.
void probe_plugin(const ModelRuntime& runtime, const PluginLibrary& plugin, const LayerContext& context,
                  LayerProbe& probe) {
  Names devices;
  std::optional<Unused::Reason> excuse;
  const auto failure = attempt(ProbeStep::load, [&] {
    try {
      devices = WorkerSession(parse_spec(runtime.spec + ":" + plugin.name), context.timeout).devices();
    } catch (const MissingProvider& missing) {
      excuse = plugin.name == "WebGpu" ? Unused::Reason::no_hardware_adapter : Unused::Reason::no_plugin_device;
      if (missing.lack == MissingProvider::Lack::plugin_api) excuse = Unused::Reason::too_old_for_plugins;
    }
  });
  if (failure) excuse = excuse_for(plugin.name, *failure, context.hardware);
  if (excuse) {
    probe.layer.parts.push_back({plugin.name, Health::idle, DoctorFact{Unused{*excuse}}});
  } else if (failure) {
    probe.layer.parts.push_back({plugin.name, Health::broken, DoctorFact{doctor_facts::PartFailure{*failure}}});
    probe.add(
        doctor_finding(failure->cause, doctor_facts::LayerFailure{runtime.layer, plugin.name, plugin.path, *failure}));
  }
  for (const std::string& device : devices) probe_device(runtime, plugin.name + ":" + device, context, probe);
}

LayerProbe probe_runtime(const ModelRuntime& runtime, const LayerContext& context) {
  LayerProbe probe{{runtime.layer}};
  std::string library;
  if (attempt(ProbeStep::load, [&] { library = find_library(parse_spec(runtime.spec)); })) return probe;
  protocol::Message listing;
  {
    StackWorker worker(runtime.layer, context.timeout);
    if (!probe.load({library}, [&](const std::string& path) { return worker.load(path); })) return probe;
    if (const auto failure =
            worker.step(ProbeStep::list_devices, [&] { listing = worker.call({runtime.verb}, "listing devices"); })) {
      probe.fail(*failure);
      return probe;
    }
  }
  probe.layer.version = listing.settings["version"];
  if (listing.names.empty()) probe.fail({Cause::no_device, ProbeStep::list_devices, ProbeFailure::EmptyList{}});
  for (const std::string& name : listing.names) {
    probe_device(runtime, name.substr(0, name.find("ExecutionProvider")), context, probe);
  }
  return probe;
}

}  // namespace

LayerProbe probe_openvino(const LayerContext& context) {
  return probe_runtime({Layer::openvino, "openvino", "openvino-devices"}, context);
}

LayerProbe probe_onnxruntime(const LayerContext& context) {
  const ModelRuntime runtime{Layer::onnxruntime, "ort", "onnxruntime-providers"};
  LayerProbe probe = probe_runtime(runtime, context);
  if (probe.layer.version.empty()) return probe;
  for (const PluginLibrary& plugin : installed_plugins(parse_spec(runtime.spec))) {
    const bool is_built_in = std::ranges::any_of(
        probe.layer.parts, [&](const LayerPart& part) { return lower_case(part.name) == lower_case(plugin.name); });
    if (!is_built_in) probe_plugin(runtime, plugin, context, probe);
  }
  return probe;
}

}  // namespace whydiff
