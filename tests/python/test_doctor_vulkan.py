"""`doctor` on Vulkan, through the real loaders of Debian and conda-forge."""

import json
import re
import subprocess

import pytest
from drivers import build, doctor, layer, vendors
from support import ROOT, call, causes, root

CONDA = (ROOT / "build/runtimes/vulkan").resolve()
LAVAPIPE = CONDA / "share/vulkan/icd.d/lvp_icd.x86_64.json"
LOADERS = {"debian": {}, "conda": {"CONDA_PREFIX": str(CONDA)}}


@pytest.fixture(scope="module")
def opencl(tmp_path_factory):
    return build(tmp_path_factory.mktemp("opencl") / "libgood.so")


@pytest.fixture(scope="module")
def gpu(tmp_path_factory):
    return build(tmp_path_factory.mktemp("vulkan") / "libgpu.so", "vulkan.c")


@pytest.fixture
def env(tmp_path, opencl):
    """OpenCL works, and Vulkan's drivers are those that `register` adds."""
    (tmp_path / "vulkan/icd.d").mkdir(parents=True)
    return {**vendors(tmp_path, good=opencl), "VK_DRIVER_FILES": str(tmp_path / "vulkan/icd.d")}


@pytest.fixture
def searching(tmp_path, env):
    """The loader searches its folders, and finds those drivers there."""
    unchosen = {name: value for name, value in env.items() if not name.startswith("VK_")}
    return {**unchosen, "XDG_DATA_DIRS": str(tmp_path), "HOME": str(tmp_path)}


def register(tmp_path, name, library=None, manifest=None, **macros):
    library = library or build(tmp_path / f"lib{name}.so", "vulkan.c", NAME=f'"{name}"', **macros)
    driver = {"library_path": str(library), "api_version": "1.3.0", **(manifest or {})}
    path = tmp_path / f"vulkan/icd.d/{name}.json"
    path.write_text(json.dumps({"file_format_version": "1.0.1", "ICD": driver}))
    return path


def names(result):
    return [device["name"] for device in result["vulkan"]["devices"]]


def uses(result, program):
    return {device["name"]: device[program]["status"] for device in result["vulkan"]["devices"]}


def test_lavapipe_is_as_vulkaninfo_describes_it(env):
    env = {**env, **LOADERS["conda"], "VK_DRIVER_FILES": str(LAVAPIPE)}
    result = doctor(env)
    assert (result["verdict"], causes(result), layer(result, "Vulkan")["status"]) == ("pass", ["emulator"], "works")
    text = subprocess.run([CONDA / "bin/vulkaninfo"], env=env, capture_output=True, text=True, check=True).stdout
    oracle = dict(reversed(re.findall(r"^\s*(\w+)\s+= (.*)$", text, re.M)))
    [device] = result["vulkan"]["devices"]
    assert (device["name"], device["driver_version"]) == (oracle["deviceName"], oracle["driverInfo"])
    assert (device["version"], device["software"]) == (oracle["apiVersion"].split()[0], True)
    assert device["features"] == {name: oracle.get(name) == "true" for name in device["features"]}
    assert device["limits"] == {name: int(oracle[name], 0) for name in device["limits"]}
    assert {"shaderFloat16", "cooperativeMatrix", "subgroupSize"} < {*device["features"], *device["limits"]}
    assert device["llama_cpp"] == device["webgpu"] == {"status": "software", "f16": True}
    asked = doctor({**env, "GGML_VK_VISIBLE_DEVICES": "0", "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1"})
    assert [*uses(asked, "llama_cpp").values(), *uses(asked, "webgpu").values()] == ["used", "used"]


def test_condas_loader_does_not_find_condas_driver(searching):
    result = doctor({**searching, **LOADERS["conda"]})
    assert (result["verdict"], causes(result), names(result)) == ("pass", ["idle-driver"], [])
    assert root(result)["evidence"]["remedy"] == [f"VK_ADD_DRIVER_FILES={LAVAPIPE}"]
    cured = doctor({**searching, **LOADERS["conda"], "VK_ADD_DRIVER_FILES": str(LAVAPIPE)})
    assert (causes(cured), cured["vulkan"]["devices"][0]["driver"]) == (["emulator"], LAVAPIPE.name)


def test_no_vulkan_is_no_failure(searching):
    result = doctor(searching)
    assert (causes(result), layer(result, "Vulkan")["status"], names(result)) == (["consistent"], "idle", [])


def test_drivers_without_hardware_or_for_other_programs_are_no_failure(tmp_path, searching, gpu):
    register(tmp_path, "gpu", gpu)
    register(tmp_path, "idle", DEVICES=0)
    register(tmp_path, "refuses", FAULT_AT='"vkCreateInstance"', FAULT="return VK_ERROR_INCOMPATIBLE_DRIVER")
    register(tmp_path, "declared", "/absent/lib32.so", {"library_arch": "32"})
    foreign = bytearray(gpu.read_bytes())
    foreign[4], foreign[18] = 1, 3
    (tmp_path / "libi686.so").write_bytes(foreign)
    register(tmp_path, "i686", "../../libi686.so")
    register(tmp_path, "turned_off", "/absent/libgone.so")
    result = doctor({**searching, "VK_LOADER_DRIVERS_DISABLE": "*OFF*"})
    assert (causes(result), names(result)) == (["consistent"], ["Paper GPU"])
    statuses = {driver["name"]: driver["status"] for driver in result["vulkan"]["drivers"]}
    assert statuses == {"gpu.json": "works", "i686.json": "idle", "idle.json": "idle", "refuses.json": "idle"}


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ('{"ICD": {', "not-json"),
        ("", "not-json"),
        ('{"ICD": {"library_path": "libm.so.6", "api_version": "1.3.0"}}', "no-format-version"),
        ('{"file_format_version": "1.0.0", "ICD": 3}', "no-library"),
        ('{"file_format_version": "1.0.0", "ICD": {"library_path": "libm.so.6"}}', "no-api-version"),
    ],
)
def test_a_broken_manifest(tmp_path, env, gpu, content, reason):
    register(tmp_path, "gpu", gpu)
    (tmp_path / "vulkan/icd.d/bad.json").write_text(content)
    result = doctor(env)
    assert (causes(result), root(result)["evidence"]["reason"]) == (["driver-unloadable"], reason)
    assert (names(result), result["lowest_broken_layer"]) == (["Paper GPU"], "Vulkan")


@pytest.mark.parametrize("variable", ["VK_DRIVER_FILES", "VK_ICD_FILENAMES", "VK_ADD_DRIVER_FILES"])
def test_a_variable_that_names_no_file(tmp_path, searching, gpu, variable):
    register(tmp_path, "gpu", gpu)
    result = doctor({**searching, variable: "/absent/icd.json"})
    assert (causes(result), root(result)["evidence"]["manifest"]) == (["driver-missing"], "/absent/icd.json")
    assert names(result) == ["Paper GPU"] * (variable == "VK_ADD_DRIVER_FILES")


def test_libraries_that_do_not_load(tmp_path, env):
    needed = build(tmp_path / "libneeded.so.7", "vulkan.c", "-Wl,-soname,libneeded.so.7")
    register(tmp_path, "a", build(tmp_path / "liba.so", "vulkan.c", "-Wl,--no-as-needed", needed))
    needed.unlink()
    register(tmp_path, "b", "/absent/libgone.so")
    register(tmp_path, "c", "libm.so.6")
    result = doctor(env)
    assert causes(result) == ["driver-unloadable", "driver-missing", "driver-unloadable"]
    assert root(result)["evidence"]["dependency"] == "libneeded.so.7"


@pytest.mark.parametrize(
    ("at", "fault", "cause", "step"),
    [
        ("dlopen", "abort()", "crash", "initialise"),
        ("vkCreateInstance", "exit(0)", "silent-exit", "initialise"),
        ("vkCreateInstance", "return VK_ERROR_OUT_OF_HOST_MEMORY", "driver-error", "initialise"),
        ("vkEnumeratePhysicalDevices", "raise(SIGSEGV)", "crash", "list devices"),
        ("vkCreateDevice", "return VK_ERROR_INITIALIZATION_FAILED", "driver-error", "create device"),
        ("vkCreateDevice", "raise(SIGSEGV)", "crash", "create device"),
    ],
)
@pytest.mark.parametrize("loader", LOADERS)
def test_a_faulty_driver_hides_no_other(tmp_path, env, gpu, loader, at, fault, cause, step):
    sound = register(tmp_path, "gpu", gpu)
    register(tmp_path, "bad", FAULT_AT=f'"{at}"', FAULT=fault)
    result = doctor({**env, **LOADERS[loader]})
    evidence = root(result)["evidence"]
    assert (causes(result), evidence["step"], evidence["driver"]) == ([cause], step, "bad.json")
    assert [each["name"] for each in result["vulkan"]["devices"] if each["status"] == "works"] == ["Paper GPU"]
    assert evidence.get("remedy") == (None if step == "create device" else [f"VK_DRIVER_FILES={sound}"])


def test_a_driver_that_hangs(tmp_path, env, gpu):
    register(tmp_path, "gpu", gpu)
    register(tmp_path, "bad", FAULT_AT='"vkCreateInstance"', FAULT="for (;;) pause()")
    result = doctor(env, "--timeout", 3)
    assert (causes(result), names(result)) == (["hang"], ["Paper GPU"])


def test_an_implicit_layer_is_not_blamed_on_the_drivers(tmp_path, searching, gpu):
    register(tmp_path, "gpu", gpu)
    library = build(tmp_path / "liboverlay.so", "vulkan.c", FAULT_AT='"dlopen"', FAULT="abort()")
    overlay = {"name": "VK_LAYER_overlay", "type": "GLOBAL", "library_path": str(library), "api_version": "1.3.0"}
    overlay |= {"implementation_version": "1", "description": "", "disable_environment": {"NO_OVERLAY": "1"}}
    (tmp_path / "vulkan/implicit_layer.d").mkdir()
    manifest = {"file_format_version": "1.0.0", "layer": overlay}
    (tmp_path / "vulkan/implicit_layer.d/overlay.json").write_text(json.dumps(manifest))
    result = doctor(searching)
    assert (causes(result), root(result)["evidence"]["remedy"]) == (["crash"], ["VK_LOADER_LAYERS_DISABLE=~implicit~"])
    assert [driver["status"] for driver in result["vulkan"]["drivers"]] == ["works"]


def test_which_devices_llama_cpp_and_webgpu_take(tmp_path, env):
    register(tmp_path, "full")
    register(tmp_path, "plain", F16=0, MATRICES=0, TYPE="VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU")
    register(tmp_path, "narrow", STORAGE=0)
    register(tmp_path, "unsafe", ROBUST=0)
    register(tmp_path, "v1.1", VERSION="VK_API_VERSION_1_1")
    register(tmp_path, "v1.0", VERSION="VK_API_VERSION_1_0")
    register(tmp_path, "virtual", TYPE="VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU")
    register(tmp_path, "radv", UUID='"card"')
    register(tmp_path, "amdvlk", UUID='"card"')
    result = doctor(env)
    devices = {device["name"]: device for device in result["vulkan"]["devices"]}
    assert causes(result) == ["consistent"]
    assert {name: (each["llama_cpp"]["status"], each["webgpu"]["status"]) for name, each in devices.items()} == {
        "full": ("used", "used"),
        "plain": ("used", "used"),
        "narrow": ("missing-features", "used"),
        "unsafe": ("used", "missing-features"),
        "v1.1": ("old-device", "used"),
        "v1.0": ("old-device", "old-device"),
        "virtual": ("passed-over", "used"),
        "radv": ("one-of-several", "used"),
        "amdvlk": ("one-of-several", "used"),
    }
    assert [devices[name]["webgpu"]["f16"] for name in ("full", "plain", "narrow")] == [True, False, False]
    assert [devices[name]["features"]["cooperativeMatrix"] for name in ("full", "plain")] == [True, False]
    assert devices["unsafe"]["webgpu"]["missing"] == ["robustBufferAccess"]
    chosen = uses(doctor({**env, "GGML_VK_VISIBLE_DEVICES": str(names(result).index("virtual"))}), "llama_cpp")
    assert (chosen["virtual"], chosen["full"]) == ("used", "passed-over")
    alone = doctor({**env, "VK_DRIVER_FILES": str(tmp_path / "vulkan/icd.d/virtual.json")})
    assert uses(alone, "llama_cpp") == {"virtual": "used"}


def test_a_devices_name_stays_text(tmp_path, env):
    register(tmp_path, "odd", build(tmp_path / "libodd.so", "vulkan.c", NAME='"<b>\\033[2J"'))
    done = call("doctor", "--html", tmp_path / "report.html", env=env)
    page = (tmp_path / "report.html").read_text()
    assert ("<b>\\x1b[2J" in done.stdout, "\033" in done.stdout) == (True, False)
    assert ("<b>\\x1b" in page, "[2J" in page, "cooperative matrices" in page) == (False, True, True)
