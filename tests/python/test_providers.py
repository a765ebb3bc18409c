"""ONNX Runtime's providers: finding plugins, what they are given, and the libraries that NVIDIA's need."""

import shutil
import subprocess
import sys

import onnx
import pytest
from drivers import build, doctor, layer, vendors
from graph_builder import GraphBuilder
from support import ROOT, call, causes, error, report, root

PACKAGES = ROOT / "build/runtimes/webgpu"
RUNTIME = next(PACKAGES.glob("onnxruntime/capi/libonnxruntime.so*"))
PLUGIN = PACKAGES / "onnxruntime_ep_webgpu/libonnxruntime_providers_webgpu.so"
FAKES = ROOT / "build/dev/tests/fakes"
PRETENDER = FAKES / "libfaulty_onnxruntime.so"
SOFTWARE = "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"


def without(env, name):
    return {key: value for key, value in env.items() if key != name}


def producer(model, spec, env):
    """Who ran the model. A dump opens the fewest sessions."""
    folder = model.parent / f"dump{len(list(model.parent.iterdir()))}"
    return report("dump", model, "--on", spec, "-o", folder, env=env)["producer"]


def refusal(model, spec, env=None):
    return error("dump", model, "--on", spec, "-o", model.parent / "refused", env=env)


def install_fake_plugin(packages):
    (packages / "onnxruntime_ep_acme").mkdir(parents=True)
    return shutil.copy(FAKES / "libfake_plugin.so", packages / "onnxruntime_ep_acme/libonnxruntime_providers_acme.so")


@pytest.fixture
def pretender(webgpu):
    """The environment for the WebGPU plugin under a runtime that does as FAULT and the like say."""
    return {**webgpu[1], "REAL_ONNXRUNTIME": str(RUNTIME), "FAULT": ""}


@pytest.mark.parametrize(
    ("spec", "path"),
    [
        ("ort:WebGpuExecutionProvider:cpu,lib={newest}", PACKAGES),
        (f"ort:webgpu,lib={{newest}},plugin={PLUGIN.parent}", ""),
        (f"ort,lib={{newest}},plugin={PLUGIN}", ""),
    ],
)
def test_a_plugin_is_found_and_its_software_adapter_is_no_gpu(tiny_model, webgpu, spec, path):
    side = producer(tiny_model, spec.format(newest=PACKAGES.parent / "newest"), {**webgpu[1], "PYTHONPATH": str(path)})
    assert (side["device"], side["placement"]["fallback_share"]) == ("WebGpu (CPU)", 0)


def test_a_gpu_that_the_plugin_never_opened_is_not_named(tiny_model, pretender):
    side = producer(tiny_model, f"ort:webgpu:GPU,lib={PRETENDER},plugin={PLUGIN}", {**pretender, "DEVICE_TYPE": "GPU"})
    assert side["device"] == "WebGpu (CPU)"


def test_each_thing_that_is_missing_has_its_remedy(tmp_path, tiny_model, webgpu, pretender):
    spec, env = webgpu
    (tmp_path / "text.so").write_text("no library")
    for given, environment, words in [
        (spec, without(env, SOFTWARE), f"{SOFTWARE}=1"),
        (spec, {**env, "VK_DRIVER_FILES": str(tmp_path / "none.json")}, "libvulkan.so.1"),
        (spec.replace("webgpu", "qnn", 1), env, "pip install 'onnxruntime-qnn'"),
        (spec.replace("webgpu", "webgpu:NPU", 1), env, "one of: CPU"),
        (f"ort:webgpu,lib={PRETENDER},plugin={PLUGIN}", {**pretender, "CLAIMED_VERSION": "1.16.3"}, "--upgrade"),
        (f"ort:webgpu,plugin={PLUGIN}", env, "--upgrade"),
        (f"ort:qnn,plugin={PLUGIN}", env, "plugin for WebGpu"),
        (f"ort:cpu,plugin={PLUGIN}", env, "plugin for WebGpu"),
        (f"ort:acme,plugin={tmp_path}", env, "no plugin at"),
        (f"ort:acme,plugin={tmp_path}/text.so", env, "text.so"),
        ("ort:azure:GPU", env, "built in"),
    ]:
        assert words in refusal(tiny_model, given, environment), given


def test_a_library_beside_the_plugin_is_found_without_its_link(tmp_path, tiny_model):
    plugin = install_fake_plugin(tmp_path)
    subprocess.run(["patchelf", "--add-needed", "libacme.so.1", plugin], check=True)
    assert "libacme.so.1" in refusal(tiny_model, f"ort:acme,plugin={tmp_path}")
    neighbour = shutil.copy(FAKES / "libfake_plugin.so", plugin.with_name("libacme.so.1.7.1"))
    subprocess.run(["patchelf", "--set-soname", "libacme.so.1", neighbour], check=True)
    assert "finds no device" in refusal(tiny_model, f"ort:acme,plugin={tmp_path}")


def test_another_builds_provider_is_no_plugin(tmp_path, tiny_model):
    shutil.copy(RUNTIME.with_name("libonnxruntime_providers_shared.so"), tmp_path / "libonnxruntime_providers_cuda.so")
    (tmp_path / "libonnxruntime.so").symlink_to(RUNTIME)
    assert "no execution provider" in refusal(tiny_model, f"ort:cuda,lib={tmp_path}")


def test_no_report_replaces_a_plugin(tmp_path, tiny_model):
    plugin = install_fake_plugin(tmp_path)
    for given in (plugin, tmp_path):
        assert call("run", tiny_model, "--target", f"ort:acme,plugin={given}", "--json", plugin).returncode == 2
        assert plugin.read_bytes() == (FAKES / "libfake_plugin.so").read_bytes()


def test_a_setting_reaches_the_plugin_and_unnamed_nodes_are_told_apart(tmp_path, webgpu):
    graph = GraphBuilder()
    first = graph.node("Neg", graph.input("x", [2, 3]), out="first")
    model = graph.model(graph.node("Neg", graph.node("Exp", graph.node("Hardmax", first, out="most")), out="y"))
    for node in model.graph.node[1:]:
        node.name = ""
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True)
    spec, env = webgpu
    side = producer(tmp_path / "m.onnx", f"{spec},config.forceCpuNodeNames=first_Neg", env)
    assert sorted(side["placement"]["fallback_nodes"]) == ["Hardmax:most", "first_Neg"]
    assert (side["device"], side["placement"]["fallback_share"]) == ("WebGpu (CPU)+CPU", 0.5)
    assert "first_Neg" not in side["label"]


def test_the_reproducer_runs_on_the_plugin_or_not_at_all(tmp_path, tiny_model, pretender):
    spec = f"ort:webgpu,lib={PRETENDER},plugin={PLUGIN},config.forceCpuNodeNames=hidden-name"
    result = report("run", tiny_model, "--target", spec, "--repro", tmp_path / "r", env={**pretender, "FAULT": "crash"})
    assert (causes(result), result["reproducer"]["reproduced"]) == (["crash"], True)
    for name in ("reproduce.py", "report.md"):
        text = (tmp_path / "r" / name).read_text()
        assert "hidden-name" not in text and str(PLUGIN) not in text

    def status(env):
        return subprocess.run([sys.executable, "-B", tmp_path / "r/reproduce.py"], env=env).returncode

    env = {**pretender, "PYTHONPATH": str(PACKAGES), "WHYDIFF_CONFIG_FORCECPUNODENAMES": "none"}
    every_node = "\n".join(node.name for node in onnx.load(tmp_path / "r/model.onnx").graph.node)
    (tmp_path / "onnxruntime").symlink_to(PACKAGES / "onnxruntime")
    alone = {**env, "PYTHONPATH": str(tmp_path)}
    # The installed package is healthy.
    assert status(env) == status({**alone, "ORT_PLUGIN": str(PLUGIN)}) == 0
    assert status(alone) == status(without(env, SOFTWARE)) == 2
    assert status({**env, "WHYDIFF_CONFIG_FORCECPUNODENAMES": every_node}) == 2


@pytest.mark.parametrize("cublas", ["nvidia/cublas/lib", "nvidia/cu13/lib", "torch/lib"])
def test_nvidias_providers_get_the_libraries_that_pip_installed(tmp_path, tiny_model, faulty, cublas):
    spec, env = faulty("")
    env = {**env, "NVIDIA_LOG": str(tmp_path / "log"), "PYTHONPATH": str(tmp_path / "packages")}
    spec = spec.replace("ort", "ort:tensorrt", 1)
    assert "tensorrt-cu13-libs" in refusal(tiny_model, spec, env)
    for path in (f"{cublas}/libcublas.so.99", "nvidia/cudnn/lib/libcudnn.so.99", "tensorrt_libs/libnvinfer.so.99"):
        (tmp_path / "packages" / path).parent.mkdir(parents=True)
        (tmp_path / "packages" / path).symlink_to(FAKES / "libfake_plugin.so")
    refusal(tiny_model, spec, env)
    assert (tmp_path / "log").read_text().split() == ["Tensorrt", "CUDA"]


def test_doctor_lists_plugins_and_outlives_one_that_crashes(tmp_path, webgpu):
    plugin = install_fake_plugin(tmp_path / "packages")
    vulkan = {name: webgpu[1][name] for name in ("LD_LIBRARY_PATH", "VK_DRIVER_FILES")}
    env = {**vendors(tmp_path, good=build(tmp_path / "libgood.so")), **vulkan}
    env["PYTHONPATH"] = f"{PACKAGES}:{tmp_path / 'packages'}"

    def parts(result):
        return {part["name"]: part for part in layer(result, "ONNX Runtime")["devices"]}

    idle = parts(doctor(env))
    assert (idle["acme"]["status"], idle["WebGpu"]["status"]) == ("idle", "idle")
    assert SOFTWARE in idle["WebGpu"]["remark"]
    result = doctor({**env, SOFTWARE: "1", "PLUGIN_CRASHES": "1"})
    assert (parts(result)["acme"]["status"], parts(result)["WebGpu:CPU"]["status"]) == ("broken", "works")
    assert (causes(result), root(result)["evidence"]["library"]) == (["crash", "emulator"], str(plugin))
