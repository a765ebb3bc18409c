"""`doctor` and `kernel` with the real OpenCL loaders. clinfo, under the same variables, says what programs see."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from drivers import POCL, build, doctor, faulty, layer, vendors
from support import ROOT, causes, error, report, root

CLINFO = shutil.which("clinfo")
CONDA = (ROOT / "build/runtimes/ocl-icd").resolve()
CUDA = (ROOT / "build/runtimes/cuda-opencl/targets/x86_64-linux/lib").resolve()
LOADERS = {
    "debian": {},
    "conda": {"LD_LIBRARY_PATH": str(CONDA / "lib")},
    "cuda": {"LD_LIBRARY_PATH": str(CUDA)},
}
UNRESOLVED = "void absent(void); void unused(void) { absent(); }"
EXPORTED = "int clIcdGetPlatformIDsKHR(cl_uint m, cl_platform_id* out, cl_uint* n) { return platforms(m, out, n); }"
DRIVERS = {
    "a": {},
    "b": {},
    "function": {"EXTRA": UNRESOLVED},
    "data": {"EXTRA": "extern int absent; int unused(void) { return absent; }"},
    "borrows": {"EXTRA": "void* borrowed = clRetainEvent;"},
    "no_finder": {"EXTRA": EXPORTED, "clGetExtensionFunctionAddress": "renamed"},
    "only_exported": {"EXTRA": EXPORTED, "WITHHELD": '"clIcdGetPlatformIDsKHR"'},
    "no_entry": {"WITHHELD": '"clIcdGetPlatformIDsKHR"'},
    "no_info": {"WITHHELD": '"clGetPlatformInfo"'},
    "no_extension": {"EXTENSIONS": '""'},
    "no_suffix": {"UNSAID": "CL_PLATFORM_ICD_SUFFIX_KHR"},
}
FOLDER = {"OCL_ICD_VENDORS": "{vendors}/"}
ONE = {"a.icd": "{a}\n"}
# The files in the folder, the variables, and what doctor must find with ocl-icd and with NVIDIA's loader: the reason
# why a driver is hidden, else the first finding's cause.
SETUPS = {
    "folder": (ONE, FOLDER, "consistent", "consistent"),
    "no slash": (ONE, {"OCL_ICD_VENDORS": "{vendors}"}, "consistent", "no-slash"),
    "icd file": (ONE, {"OCL_ICD_VENDORS": "{vendors}/a.icd"}, "consistent", "not-a-folder"),
    "library": ({}, {"OCL_ICD_VENDORS": "{a}"}, "consistent", "not-a-folder"),
    "empty": (ONE, {"OCL_ICD_VENDORS": "", "OPENCL_VENDOR_PATH": "{vendors}"}, "consistent", "empty-variable"),
    "only filenames": ({}, {**FOLDER, "OCL_ICD_FILENAMES": "{a}"}, "ignored-variable", "consistent"),
    "more filenames": (ONE, {**FOLDER, "OCL_ICD_FILENAMES": "{b}"}, "ignored-variable", "consistent"),
    "stale filenames": (ONE, {**FOLDER, "OCL_ICD_FILENAMES": "libgone.so"}, "consistent", "driver-missing"),
    "twice": ({**ONE, "again.icd": "{a}\n"}, FOLDER, "duplicate-device", "consistent"),
    "no newline": ({"a.icd": "{a}"}, FOLDER, "consistent", "consistent"),
    "crlf": ({"a.icd": "{a}\r\n"}, FOLDER, "driver-unloadable", "driver-unloadable"),
    "space": ({"a.icd": "{a} \n"}, FOLDER, "driver-unloadable", "driver-unloadable"),
    "two lines": ({"a.icd": "{a}\n{b}\n"}, FOLDER, "consistent", "driver-unloadable"),
    "blank line": ({"a.icd": "{a}\n\n"}, FOLDER, "consistent", "driver-unloadable"),
    "function": ({"x.icd": "{function}\n"}, FOLDER, "consistent", "unresolved-symbol"),
    "function beside": ({**ONE, "x.icd": "{function}\n"}, FOLDER, "consistent", "unresolved-symbol"),
    "data": ({"x.icd": "{data}\n"}, FOLDER, "driver-unloadable", "driver-unloadable"),
    "borrows": ({"x.icd": "{borrows}\n"}, FOLDER, "consistent", "consistent"),
    "no finder": ({"x.icd": "{no_finder}\n"}, FOLDER, "missing-function", "missing-function"),
    "only exported": ({"x.icd": "{only_exported}\n"}, FOLDER, "consistent", "missing-function"),
    "no entry": ({"x.icd": "{no_entry}\n"}, FOLDER, "driver-unloadable", "driver-unloadable"),
    "no info": ({"x.icd": "{no_info}\n"}, FOLDER, "missing-function", "consistent"),
    "no extension": ({"x.icd": "{no_extension}\n"}, FOLDER, "no-icd-extension", "consistent"),
    "no suffix": ({"x.icd": "{no_suffix}\n"}, FOLDER, "no-suffix", "no-suffix"),
}
INCURABLE = ("no finder", "no suffix")


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    assert (CONDA / "lib/libOpenCL.so.1").exists()
    assert (CUDA / "libOpenCL.so.1").exists()
    folder = tmp_path_factory.mktemp("drivers")
    return {
        name: build(folder / f"lib{name}.so", "opencl.c", "-Wl,-z,lazy", NAME=f'"{name}"', **macros)
        for name, macros in DRIVERS.items()
    }


def environment(tmp_path, libraries, files, variables):
    env = vendors(tmp_path)
    names = {**libraries, "vendors": env.pop("OCL_ICD_VENDORS")}
    for name, content in files.items():
        (tmp_path / "vendors" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "vendors" / name).write_bytes(content.format(**names).encode())
    return {**env, **{name: value.format(**names) for name, value in variables.items()}}


def clinfo(env):
    listing = subprocess.run([CLINFO, "--list"], env=env, capture_output=True, text=True, check=True).stdout
    return sorted(re.findall(r"Device #\d+: (.*)", listing))


def agreed(env, **for_clinfo):
    """doctor's report, checked against clinfo, as is each remedy that it gives."""
    result, seen = doctor(env), clinfo({**env, **for_clinfo})
    assert sorted(device["name"] for device in result["devices"]) == seen
    assert seen or result["verdict"] == "fail"
    for finding in result["findings"]:
        if remedy := dict(each.split("=", 1) for each in finding["evidence"].get("remedy", ())):
            assert set(clinfo({**env, **for_clinfo, **remedy})) - set(seen)
    return result


def diagnosis(result):
    return root(result)["evidence"].get("reason", root(result)["cause"])


@pytest.mark.parametrize("setup", SETUPS)
@pytest.mark.parametrize("loader", LOADERS)
def test_doctor_agrees_with_clinfo(tmp_path, libraries, loader, setup):
    files, variables, with_ocl_icd, with_cuda = SETUPS[setup]
    result = agreed(environment(tmp_path, libraries, files, {**variables, **LOADERS[loader]}))
    assert diagnosis(result) == (with_cuda if loader == "cuda" else with_ocl_icd)
    evidence = root(result)["evidence"]
    if "reason" in evidence:
        assert evidence["loader"] == layer(result, "ICD loader")["library"]
        assert ("remedy" in evidence) == (setup not in INCURABLE)
        assert result["verdict"] == ("pass" if setup == "more filenames" else "fail")


@pytest.mark.parametrize("loader", ["conda", "cuda"])
def test_a_preloaded_loader(tmp_path, libraries, loader):
    library = LOADERS[loader]["LD_LIBRARY_PATH"] + "/libOpenCL.so.1"
    files = {"x.icd": "{function}\n", "system/a.icd": "{a}\n"}
    result = agreed(environment(tmp_path, libraries, files, {**FOLDER, "LD_PRELOAD": library}))
    assert layer(result, "ICD loader")["library"] == library
    assert (diagnosis(result), len(result["devices"])) == {
        "conda": ("consistent", 2),
        "cuda": ("unresolved-symbol", 0),
    }[loader]


@pytest.mark.parametrize("variables", [{"CONDA_PREFIX": str(CONDA)}, LOADERS["conda"]], ids=["active", "on the path"])
def test_condas_loader_does_not_read_the_systems_folder(tmp_path, libraries, variables):
    # The environment's programs are linked to its loader, and the system's clinfo is not.
    result = agreed(environment(tmp_path, libraries, {}, variables), **LOADERS["conda"])
    assert (result["verdict"], result["lowest_broken_layer"]) == ("fail", "ICD loader")
    evidence = next(each["evidence"] for each in result["findings"] if each["evidence"]["driver"] == "pocl.icd")
    assert (evidence["reason"], evidence["remedy"]) == ("other-folder", ["OCL_ICD_VENDORS=/etc/OpenCL/vendors/"])
    assert Path(evidence["loader"]).parent == CONDA / "lib"


def test_nvidias_loader_ignores_the_vendor_path(tmp_path, libraries):
    result = agreed(environment(tmp_path, libraries, ONE, {"OPENCL_VENDOR_PATH": "{vendors}", **LOADERS["cuda"]}))
    assert (result["verdict"], result["findings"][-1]["evidence"]["reason"]) == ("pass", "ignored-variable")


def test_a_driver_that_only_the_loaders_own_library_path_finds(tmp_path, libraries):
    (tmp_path / "lib").mkdir()
    shutil.copy(CONDA / "lib/libOpenCL.so.1", tmp_path / "lib")
    shutil.copy(libraries["a"], tmp_path / "lib")
    env = environment(tmp_path, libraries, {"a.icd": "liba.so\n"}, {**FOLDER, "CONDA_PREFIX": str(tmp_path)})
    result = agreed(env, LD_PRELOAD=str(tmp_path / "lib/libOpenCL.so.1"))
    assert (causes(result), result["devices"][0]["driver"]) == (["consistent"], "a.icd")


@pytest.mark.parametrize("loader", LOADERS)
def test_a_crash_hides_no_other_driver_under_any_loader(tmp_path, libraries, loader):
    bad = faulty(tmp_path / "libbad.so", "clIcdGetPlatformIDsKHR", "raise(SIGSEGV)")
    files = {**ONE, "bad.icd": f"{bad}\n"}
    result = doctor(environment(tmp_path, libraries, files, {**FOLDER, **LOADERS[loader]}))
    assert (causes(result), layer(result, "ICD loader")["status"]) == (["crash"], "works")


def test_a_driver_that_crashes_only_under_the_loader(tmp_path, libraries):
    when = 'dlopen("libOpenCL.so.1", RTLD_LAZY | RTLD_NOLOAD)'
    bad = faulty(tmp_path / "libbad.so", "clIcdGetPlatformIDsKHR", "raise(SIGSEGV)", WHEN=when)
    result = doctor(environment(tmp_path, libraries, {**ONE, "bad.icd": f"{bad}\n"}, FOLDER))
    assert (root(result)["cause"], result["lowest_broken_layer"]) == ("crash", "ICD loader")
    assert root(result)["evidence"]["device"] == "bad.icd"


def test_an_implementation_in_the_loaders_place(tmp_path, libraries):
    calls = {
        "clGetPlatformIDs": "platforms",
        "clGetPlatformInfo": "platform_info",
        "clGetDeviceIDs": "list_devices",
        "clGetDeviceInfo": "device_info",
        "clCreateContext": "create_context",
        "clCreateCommandQueue": "create_queue",
        "clCreateProgramWithSource": "create_program",
        "clBuildProgram": "build",
        "clCreateKernel": "create_kernel",
        "clCreateBuffer": "create_buffer",
        "clSetKernelArg": "set_argument",
        "clEnqueueNDRangeKernel": "run",
        "clFinish": "finish",
        "clEnqueueReadBuffer": "read_buffer",
    }
    exports = "; ".join(f".globl {name}; .set {name}, {own}" for name, own in calls.items())
    build(tmp_path / "libOpenCL.so.1", NAME='"direct"', EXTRA=f'asm("{exports}");')
    result = doctor(environment(tmp_path, libraries, {}, {**FOLDER, "LD_LIBRARY_PATH": str(tmp_path)}))
    assert [layer(result, name)["status"] for name in ("OpenCL", "ICD loader")] == ["works", "works"]
    assert [(device["name"], device["status"]) for device in result["devices"]] == [("direct", "works")]


@pytest.mark.parametrize(
    ("loader", "files", "variables"),
    [
        ("conda", {}, {}),
        ("debian", {}, {**FOLDER, "OCL_ICD_FILENAMES": "{a}"}),
        ("debian", {"x.icd": "{no_extension}\n"}, FOLDER),
        ("cuda", {"x.icd": "{function}\n"}, FOLDER),
    ],
)
def test_kernel_takes_no_device_that_the_loader_hides(tmp_path, libraries, loader, files, variables):
    env = environment(tmp_path, libraries, files, {**variables, **LOADERS[loader]})
    case = ROOT / "tests/data/releases/0.1.0/kernel/case.toml"
    assert "no OpenCL device matches" in error("kernel", case, "--reference", "opencl", "--target", "opencl", env=env)


@pytest.mark.parametrize("loader", ["conda", "cuda"])
def test_kernel_runs_through_each_loader(tmp_path, libraries, loader):
    env = environment(tmp_path, libraries, {**ONE, "pocl.icd": POCL}, {**FOLDER, **LOADERS[loader]})
    case = ROOT / "tests/data/releases/0.1.0/kernel/case.toml"
    result = report("kernel", case, "--reference", "opencl:pocl", "--target", "opencl:pocl,contract=off", env=env)
    assert (result["verdict"], Path(result["target"]["library"]).name) == ("pass", POCL)
