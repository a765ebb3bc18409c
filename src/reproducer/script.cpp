#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "platform/telemetry.h"
#include "reproducer/provider_script.h"
#include "reproducer/script.h"
#include "runtime/emulation.h"
#include "runtime/providers.h"
#include "runtime/secrets.h"

namespace whydiff {
namespace {

constexpr const char* kReading = R"py(
HERE = Path(__file__).resolve().parent
DATA = HERE / "test_data_set_0"
TYPES = {1: "f4", 2: "u1", 3: "i1", 4: "u2", 5: "i2", 6: "i4", 7: "i8", 9: "?", 10: "f2", 11: "f8", 12: "u4", 13: "u8"}


def read_tensor(path):
    """Parses a TensorProto, so that the onnx package is not needed."""
    stream, fields = io.BytesIO(path.read_bytes()), {1: []}

    def number():
        byte = stream.read(1)[0]
        return byte if byte < 128 else byte - 128 + 128 * number()

    while key := stream.read(1):
        fields.setdefault(key[0] >> 3, []).append(stream.read(number()) if key[0] & 7 else number())
    return fields[8][0].decode(), np.frombuffer(fields[9][0], TYPES[fields[2][0]]).reshape(fields[1]).copy()
)py";

constexpr const char* kChecking = R"py(

def check(got, expected):
    if got.shape != expected.shape:
        sys.exit(f"FAIL: the output has the shape {got.shape}, not {expected.shape}")
    wrong, rms = got != expected, 0.0
    if expected.dtype.kind == "f" or ATOL:
        got, expected = got.astype("f8"), expected.astype("f8")
        finite = np.isfinite(got) & np.isfinite(expected)
        errors = np.abs(np.where(finite, got, 0) - np.where(finite, expected, 0))
        wrong &= ~(np.isnan(got) & np.isnan(expected))
        wrong &= ~finite | (errors > ATOL + RTOL * np.abs(np.where(finite, expected, 0)))
        rms = np.sqrt(np.sum(errors**2) / max(finite.sum(), 1))
    for at in map(tuple, np.argwhere(wrong)[:5].tolist()):
        print(f"  {list(at)}: expected {expected[at]}, got {got[at]}")
    if wrong.any():
        sys.exit(f"FAIL: {wrong.sum()} of {wrong.size} values are wrong")
    if rms > RMS:
        sys.exit(f"FAIL: the RMS error is {rms:.3g}, above {RMS:.3g}")
)py";

/// The receiver may lack the values, and the fault may not need them. But then only a wrong value shows anything.
constexpr const char* kSecretSettings = R"py(

def from_environment(variables):
    return {{key: os.environ[name] for key, name in variables.items() if name in os.environ}}


UNSET = ", ".join(name for name in [{}] if name not in os.environ)
if UNSET:
    print(f"These settings were withheld, and are left out unless you set them in the environment: {{UNSET}}")


def require_every_setting():
    if UNSET:
        print(f"INCONCLUSIVE: set {{UNSET}}")
        sys.exit(2)
)py";

constexpr const char* kInputs = R"py(dict(map(read_tensor, DATA.glob("input_*.pb"))))py";

std::string literal(std::string_view text) {
  std::string result = "\"";
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    result += byte < 0x20 || byte == 0x7f || letter == '"' || letter == '\\' ? fmt::format("\\x{:02x}", byte)
                                                                             : std::string(1, letter);
  }
  return result + '"';
}

std::string literal(const std::map<std::string, std::string>& settings) {
  Names entries;
  for (const auto& [key, value] : settings) entries.push_back(literal(key) + ": " + literal(value));
  return "{" + joined(entries, ", ") + "}";
}

/// A Python expression for some of a SPEC's settings, which holds none of its secrets.
std::string settings_text(std::map<std::string, std::string> settings, const Spec& spec) {
  std::map<std::string, std::string> variables;
  for (const auto& [key, value] : secrets_in(spec)) {
    if (settings.erase(key) > 0) variables[key] = variable_for(key);
  }
  if (variables.empty()) return literal(settings);
  return fmt::format("dict({}, **from_environment({}))", literal(settings), literal(variables));
}

std::string literal(double value) { return std::isinf(value) ? "np.inf" : fmt::format("{}", value); }

/// The import, the start of `run(inputs)`, and the expression that then gives the outputs in order.
struct Backend {
  std::string import;
  std::string body;
  std::string call;
  /// Whether it has the functions of provider_script.h, which may end the script as inconclusive.
  bool has_provider = false;
};

/// Goes on from `options` and the provider's `settings` to the session.
void open_on_provider(const Scene& scene, const Spec& spec, const std::string& file, Backend& backend) {
  using namespace provider_script;
  const ProviderChoice choice = provider_of(spec);
  const std::optional<Placement>& placement = scene.side.identity.placement;
  const std::string& plugin = scene.side.identity.plugin;
  // A plugin's provider need not be called as its file is.
  const std::string name = literal(placement ? placement->asked : choice.name);
  backend.import += kSession;
  if (choice.name == "CUDA" || choice.name == "Tensorrt") backend.body += kNvidiaLibraries;
  if (choice.name == "Tensorrt") backend.body += kTensorRtLibraries;
  Names ways;
  if (!spec.options.contains("plugin")) ways.push_back(fmt::format("built_in({}, settings)", name));
  if (!plugin.empty()) {
    const std::filesystem::path folder = std::filesystem::path(plugin).parent_path();
    const std::string package = folder.filename().string();
    backend.import += kPlugin;
    ways.push_back(fmt::format("add_plugin(options, {}, {}, {}, settings)", name,
                               literal(package.starts_with("onnxruntime_") ? package : ""), literal(choice.device)));
  }
  backend.body += fmt::format("    providers = {}\n", joined(ways, " or "));
  if (choice.name == "Tensorrt") backend.body += kCudaBehind;
  backend.body += fmt::format("    session = open_on({}, HERE / \"{}\", options, providers)\n", name, file);
  backend.import += "\n";
  backend.has_provider = true;
}

Backend on_onnxruntime(const Scene& scene, const Spec& spec, const std::string& file) {
  const std::map<std::string, std::string> levels{
      {"none", "DISABLE_ALL"}, {"basic", "ENABLE_BASIC"}, {"extended", "ENABLE_EXTENDED"}, {"all", "ENABLE_ALL"}};
  std::string body = fmt::format(R"py(    print("ONNX Runtime", ort.__version__)
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_{}
)py",
                                 levels.at(spec.options.contains("opt") ? spec.options.at("opt") : "all"));
  if (spec.options.contains("threads"))
    body += fmt::format("    options.intra_op_num_threads = {}\n", std::stoi(spec.options.at("threads")));
  if (spec.options.contains("reuse") && spec.options.at("reuse") == "off") {
    body += "    options.enable_mem_reuse = options.enable_mem_pattern = options.enable_cpu_mem_arena = False\n";
  }
  const bool on_cpu = provider_of(spec).name == "CPU";
  std::map<std::string, std::string> provider_options;
  std::map<std::string, std::string> session_entries;
  for (const auto& [key, value] : spec.config) {
    // As in the worker: every key of the session's has a dot, and no provider's has.
    (!on_cpu && key.find('.') == std::string::npos ? provider_options : session_entries)[key] = value;
  }
  if (!session_entries.empty()) {
    body += fmt::format("    for key, value in {}.items():\n        options.add_session_config_entry(key, value)\n",
                        settings_text(session_entries, spec));
  }
  Backend backend{"import onnxruntime as ort\n", body, "session.run(None, inputs)"};
  if (on_cpu) {
    backend.body += fmt::format(
        "    providers = [\"CPUExecutionProvider\"]\n"
        "    session = ort.InferenceSession(str(HERE / \"{}\"), options, providers)\n",
        file);
  } else {
    backend.body += fmt::format("    settings = {}\n", settings_text(provider_options, spec));
    open_on_provider(scene, spec, file, backend);
  }
  return backend;
}

Backend openvino_call(const std::string& file, const std::string& device, const std::string& properties) {
  return {"import openvino as ov\n",
          fmt::format(R"py(    print("OpenVINO", ov.get_version())
    model = ov.Core().compile_model(str(HERE / "{}"), {}, {})
)py",
                      file, device, properties),
          "model({port: inputs[name] for port in model.inputs for name in port.names & set(inputs)}).to_tuple()"};
}

Backend on_openvino(const Spec& spec, const Identity& identity, const std::string& file) {
  std::map<std::string, std::string> properties = spec.config;
  // The default differs between machines.
  if (identity.precision) properties.emplace("INFERENCE_PRECISION_HINT", name_of(*identity.precision));
  if (spec.options.contains("threads")) properties["INFERENCE_NUM_THREADS"] = spec.options.at("threads");
  return openvino_call(file, literal(spec.device.empty() ? "CPU" : spec.device), settings_text(properties, spec));
}

/// A dump of an IR model came from OpenVINO, but does not say from which device.
Backend on_named_device(const std::string& file, std::size_t output) {
  Backend backend = openvino_call(file, "sys.argv[1]", R"py(dict(word.split("=", 1) for word in sys.argv[2:]))py");
  backend.body = fmt::format(R"py(    if len(sys.argv) == 1:
        print("Not run: this is the output that was recorded. To run it: python reproduce.py DEVICE [KEY=VALUE ...]")
        return {{{0}: read_tensor(DATA / "device_output_{0}.pb")[1]}}
)py",
                             output) +
                 backend.body;
  return backend;
}

Backend on_emulator(const DeviceModel& device, const std::string& file, const Names& quoted_outputs) {
  return {"import json\nimport subprocess\nimport tempfile\n",
          fmt::format(R"py(    with tempfile.TemporaryDirectory() as folder:
        dump = Path(folder) / "dump"
        given = ["--input", DATA] if inputs else []
        subprocess.run(["whydiff", "dump", HERE / "{}", "--on", {}, "-o", dump, *given], check=True)
        files = {{entry["name"]: entry["file"] for entry in json.loads((dump / "whydiff-dump.json").read_text())["tensors"]}}
        outputs = [np.load(dump / files[name]) for name in [{}]]
)py",
                      file, literal(spec_for(device)), joined(quoted_outputs, ", ")),
          "outputs"};
}

Backend backend_for(const Scene& scene, const Sighting& sighting, std::size_t output) {
  const bool is_ir = scene.truth.model.format == ModelFormat::openvino_ir;
  const std::string file = is_ir ? "model.xml" : "model.onnx";
  if (!scene.is_live && is_ir) return on_named_device(file, output);
  if (!scene.is_live) {
    return {"",
            R"py(    # To test the device again, run model.onnx on it here, and return the outputs in order.
    print("Not run: this is the output that was recorded on the device.")
)py",
            fmt::format(R"py({{{0}: read_tensor(DATA / "device_output_{0}.pb")[1]}})py", output)};
  }
  const Spec& spec = scene.side.spec.value();
  if (spec.runtime == RuntimeKind::onnxruntime) return on_onnxruntime(scene, spec, file);
  if (spec.runtime == RuntimeKind::openvino) return on_openvino(spec, scene.side.identity, file);
  if (is_emulated_by_casts(scene)) return on_onnxruntime(scene, parse_spec("ort,opt=none"), "emulated.onnx");
  Names outputs;
  for (const std::string& name : sighting.specimen.outputs) outputs.push_back(literal(name));
  if (spec.is_built_in()) return on_emulator(emulated_device(spec), file, outputs);
  return {"import runner\n",
          fmt::format("    infer = runner.load(str(HERE / \"{}\"), {})\n", file, settings_text(spec.config, spec)),
          fmt::format("list(map(infer(inputs).get, [{}]))", joined(outputs, ", "))};
}

}  // namespace

std::string script_for(const Scene& scene, const Sighting& sighting) {
  const Names& outputs = sighting.specimen.outputs;
  const std::size_t output = std::ranges::find(outputs, sighting.output) - outputs.begin();
  const Backend backend = backend_for(scene, sighting, output);
  const bool dies = sighting.output.empty();
  const int calls = calls_to_show(scene);
  std::string no_telemetry;
  for (const auto& [name, value] : kNoTelemetry) {
    no_telemetry += fmt::format("os.environ[{}] = {}\n", literal(name), literal(value));
  }
  Names variables;
  for (const auto& [key, value] : scene.is_live ? secrets_in(scene.side.spec.value()) : Secrets{}) {
    variables.push_back(literal(variable_for(key)));
  }
  const std::string start =
      fmt::format(R"py("""Fails for as long as the fault in report.md is there."""

import io
{}import os
import sys
from pathlib import Path

{}
import numpy as np
{}{}{}

def run(inputs):
{}    {} {}
)py",
                  dies ? "import multiprocessing\n" : "", no_telemetry, backend.import, kReading,
                  variables.empty() ? "" : fmt::format(kSecretSettings, joined(variables, ", ")), backend.body,
                  calls == 1 ? "return" : fmt::format("for _ in range({}):\n        yield", calls), backend.call);
  const std::string require_settings = variables.empty() ? "" : "require_every_setting()\n";
  if (dies) {
    return start + fmt::format(R"py(

def finish():
    list(run({})){}
    os._exit(42)  # A runtime that leaves by itself may well exit with 0.


if __name__ == "__main__":
{}    child = multiprocessing.Process(target=finish)
    child.start()
    child.join({})
    status = child.exitcode
    child.kill()
{}    if status != 42:
        sys.exit("FAIL: the run " + ("hangs" if status is None else f"ended early, with status {{status}}"))
    print("PASS")
)py",
                               kInputs, backend.has_provider ? "\n    require_provider()" : "",
                               variables.empty() ? "" : "    " + require_settings, literal(scene.options.timeout),
                               backend.has_provider ? "    if status == 2:\n        sys.exit(2)\n" : "");
  }
  const Tolerance& tolerance = sighting.tolerance;
  return start + kChecking +
         fmt::format(
             "\n\nATOL, RTOL, RMS = {}, {}, {}\ninputs = {}\n{}check(np.asarray(outputs[{}]), "
             "read_tensor(DATA / \"output_{}.pb\")[1])\n{}print(\"PASS\")\n",
             literal(tolerance.absolute), literal(tolerance.relative), literal(tolerance.rms), kInputs,
             calls == 1 ? "outputs = run(inputs)\n" : "for outputs in run(inputs):\n    ", output, output,
             require_settings + (backend.has_provider ? "require_provider()\n" : ""));
}

}  // namespace whydiff
