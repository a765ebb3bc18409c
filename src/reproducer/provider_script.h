#pragma once

// The functions of reproduce.py that open a session on one of ONNX Runtime's providers. Left to itself, the Python
// package would run the model on the CPU if that fails, and the script would pass.

namespace whydiff::provider_script {

/// Gives the script a plugin that is in no Python package.
constexpr const char* kPluginVariable = "ORT_PLUGIN";

constexpr const char* kSession = R"py(
IDLE = []


def give_up(reason):
    print("INCONCLUSIVE:", reason, flush=True)
    sys.exit(2)


def is_called(provider, name):
    return provider.replace("ExecutionProvider", "").lower() == name.lower()


def built_in(name, settings):
    return [(provider, settings) for provider in ort.get_available_providers() if is_called(provider, name)]


def open_on(name, model, options, providers):
    if not providers and not getattr(options, "has_providers", bool)():
        give_up(f"this ONNX Runtime has no provider {name}")
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    session = ort.InferenceSession(str(model), options, providers or None, enable_fallback=0)
    session.disable_fallback()
    if not any(is_called(provider, name) for provider in session.get_providers()):
        give_up(f"{name} could not be started")
    if hasattr(session, "get_provider_graph_assignment_info"):
        if not any(is_called(part.ep_name, name) for part in session.get_provider_graph_assignment_info()):
            IDLE.append(name)
    return session


def require_provider():
    """A fault may lie in a node that falls back, so this is asked only if none has shown."""
    for name in IDLE:
        give_up(f"nothing went wrong, but {name} runs no part of the model here")
)py";

constexpr const char* kPlugin = R"py(

def add_plugin(options, name, package, device, settings):
    try:
        library = os.environ.get("ORT_PLUGIN") or __import__(package).get_library_path()
    except (ImportError, ValueError, AttributeError):
        give_up(f"install the plugin {package or name}, or set ORT_PLUGIN to its library")
    try:
        ort.register_execution_provider_library(name + "ExecutionProvider", library)
    except Exception as error:
        if "already registered" not in str(error):
            give_up(f"{library} cannot be loaded: {error}")
    kind, _, number = device.upper().partition(".")
    offered = [each for each in ort.get_ep_devices() if is_called(each.ep_name, name)]
    kinds = [kind] if kind else ["NPU", "GPU", "CPU"]
    chosen = [each for kind in kinds for each in offered if each.device.type.name == kind][int(number or 0) :][:1]
    if not chosen:
        give_up(f"the plugin {name} finds no {device or 'device'} here")
    print(name, chosen[0].ep_metadata.get("version", ""), "on", chosen[0].device.vendor, chosen[0].device.type.name)
    if name == "QNN" and chosen[0].device.type.name == "CPU" and "backend_path" not in settings:
        settings.setdefault("backend_type", "htp")
    options.add_provider_for_devices(chosen, settings)
    return []
)py";

constexpr const char* kNvidiaLibraries = R"py(    if hasattr(ort, "preload_dlls"):
        ort.preload_dlls()
)py";

constexpr const char* kTensorRtLibraries = R"py(    try:
        import tensorrt_libs  # It loads the libraries that pip installed.
    except ImportError:
        pass
)py";

constexpr const char* kCudaBehind =
    R"py(    same_device = {key: value for key, value in settings.items() if key == "device_id"}
    providers += built_in("CUDA", same_device) if providers else []
)py";

}  // namespace whydiff::provider_script
