"""`doctor` with a broken OpenCL driver beside a healthy one."""

import shutil
import subprocess

import pytest
from drivers import POCL, RUSTICL, build, doctor, faulty, layer, vendors, working
from support import call, causes, root

CRASH = "raise(SIGSEGV)"
HANG = "for (;;) pause()"
HAS_FIRST = 'dlopen("libfirst.so", RTLD_LAZY | RTLD_NOLOAD)'


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """A driver that works, and is much quicker than PoCL."""
    return build(tmp_path_factory.mktemp("sound") / "libsound.so", NAME='"Sound Device"')


def beside_pocl(tmp_path, library, *args):
    """The only finding, checked not to have hidden PoCL."""
    result = doctor(vendors(tmp_path, bad=library, pocl=POCL), *args)
    assert (result["verdict"], result["lowest_broken_layer"], working(result)) == ("fail", "OpenCL", ["pocl.icd"])
    [finding] = result["findings"]
    assert finding["evidence"]["icd"] == str(tmp_path / "vendors/bad.icd")
    return finding


def test_stale_path(tmp_path):
    finding = beside_pocl(tmp_path, tmp_path / "libgone.so")
    assert (finding["cause"], finding["evidence"]["step"]) == ("driver-missing", "load")
    assert finding["evidence"]["library"] == str(tmp_path / "libgone.so")


def test_missing_dependency(tmp_path):
    needed = build(tmp_path / "libneeded.so.7", "opencl.c", "-Wl,-soname,libneeded.so.7")
    library = build(tmp_path / "libbad.so", "opencl.c", "-Wl,--no-as-needed", needed)
    needed.unlink()
    finding = beside_pocl(tmp_path, library)
    assert (finding["cause"], finding["evidence"]["dependency"]) == ("driver-unloadable", "libneeded.so.7")


@pytest.mark.parametrize(
    ("bits", "machine", "name"), [(2, 243, "64-bit RISC-V"), (1, 3, "32-bit x86 (i386)")], ids=["machine", "class"]
)
def test_wrong_architecture(tmp_path, sound, bits, machine, name):
    content = bytearray(sound.read_bytes())
    content[4], content[18] = bits, machine
    (tmp_path / "libbad.so").write_bytes(content)
    finding = beside_pocl(tmp_path, tmp_path / "libbad.so")
    assert (finding["cause"], finding["evidence"]["architecture"]) == ("driver-unloadable", name)
    by_name = doctor({**vendors(tmp_path, bad="libbad.so", pocl=sound), "LD_LIBRARY_PATH": str(tmp_path)})
    assert root(by_name)["evidence"]["architecture"] == name


def test_crlf_in_the_icd_file(tmp_path, sound):
    finding = beside_pocl(tmp_path, f"{sound}\r")
    assert (finding["cause"], finding["confirmed"]) == ("driver-unloadable", True)
    assert finding["evidence"]["library"] == str(sound)


def test_driver_registered_twice(tmp_path):
    result = doctor(vendors(tmp_path, again=POCL, pocl=POCL))
    assert (result["verdict"], causes(result)) == ("pass", ["duplicate-device"])
    assert [device.get("duplicate_of") for device in result["devices"]] == [None, 0]
    assert root(result)["evidence"]["listed_by"] == ["again.icd", "pocl.icd"]


@pytest.mark.parametrize(("fault", "cause"), [(CRASH, "crash"), ("exit(0)", "silent-exit")])
def test_driver_that_ends_the_process(tmp_path, fault, cause):
    library = faulty(tmp_path / "libbad.so", "clIcdGetPlatformIDsKHR", fault)
    finding = beside_pocl(tmp_path, library)
    assert (finding["cause"], finding["evidence"]["step"]) == (cause, "list platforms")
    assert finding["evidence"]["library"] == str(library)


def test_driver_that_hangs(tmp_path, sound):
    library = faulty(tmp_path / "libbad.so", "clGetDeviceIDs", HANG)
    result = doctor({**vendors(tmp_path, bad=library, good=sound), "TMPDIR": str(tmp_path)}, "--timeout", 3)
    assert (causes(result), root(result)["evidence"]["step"]) == (["hang"], "list devices")
    assert working(result) == ["good.icd"]
    assert layer(result, "oneDNN")["status"] == "works"
    assert not list(tmp_path.glob("whydiff-*"))


def test_failure_to_list_devices(tmp_path):
    finding = beside_pocl(tmp_path, faulty(tmp_path / "libbad.so", "clGetDeviceIDs", "return -6"))
    assert (finding["cause"], finding["evidence"]["code"]) == ("driver-error", -6)
    assert "clGetDeviceIDs" in finding["evidence"]["error"]


@pytest.mark.parametrize(
    ("at", "fault", "cause", "step", "words"),
    [
        ("dlopen", "abort()", "crash", "load", "SIGABRT"),
        ("clCreateContext", "return -2", "driver-error", "create context", "CL_DEVICE_NOT_AVAILABLE"),
        ("clBuildProgram", "return -11", "driver-error", "build", "paper.bc is missing"),
        ("clBuildProgram", 'fputs("last words", stderr); exit(3)', "silent-exit", "build", "last words"),
        ("clEnqueueNDRangeKernel", "return -999", "driver-error", "run", "no OpenCL code"),
        ("clFinish", CRASH, "crash", "run", "SIGSEGV"),
        ("profile", CRASH, "crash", "measure", "SIGSEGV"),
    ],
)
def test_the_step_that_fails_is_named(tmp_path, sound, at, fault, cause, step, words):
    result = doctor(vendors(tmp_path, bad=faulty(tmp_path / "libbad.so", at, fault), good=sound))
    assert (causes(result), root(result)["evidence"]["step"], working(result)) == ([cause], step, ["good.icd"])
    assert words in str(root(result)["evidence"])


@pytest.mark.parametrize("wrong", ["a[i] - b[i]", "(i < 16383 ? a[i] + b[i] : sum[i])"], ids=["sign", "unwritten"])
def test_wrong_sum(tmp_path, wrong):
    result = doctor(vendors(tmp_path, bad=build(tmp_path / "libbad.so", SUM=wrong)))
    assert (causes(result), root(result)["evidence"]["step"], working(result)) == (["wrong-result"], "check result", [])


def test_a_device_that_crashes_does_not_hide_its_sibling(tmp_path):
    library = faulty(tmp_path / "libtwo.so", "clBuildProgram", CRASH, DEVICES=2, WHEN="device == 0")
    result = doctor(vendors(tmp_path, two=library))
    assert (causes(result), [device["status"] for device in result["devices"]]) == (["crash"], ["broken", "works"])


@pytest.mark.parametrize(
    ("at", "fault", "symptom"),
    [
        ("clIcdGetPlatformIDsKHR", CRASH, "crash"),
        ("clGetDeviceIDs", "return -1", "driver-error"),
        ("clFinish", "exit(0)", "silent-exit"),
    ],
)
@pytest.mark.parametrize("victim", ["a", "z"])
def test_drivers_that_break_only_together(tmp_path, sound, victim, at, fault, symptom):
    first = build(tmp_path / "libfirst.so", "opencl.c", "-Wl,-soname,libfirst.so", DEVICES=0)
    second = faulty(tmp_path / "libsecond.so", at, fault, WHEN=HAS_FIRST)
    result = doctor(vendors(tmp_path, first=first, innocent=sound, **{victim: second}))
    assert (causes(result), root(result)["confirmed"]) == (["driver-conflict", "idle-driver"], True)
    evidence = root(result)["evidence"]
    assert (set(evidence["drivers"]), evidence["symptom"]) == ({"first.icd", f"{victim}.icd"}, symptom)


def test_drivers_that_break_in_one_order_fail_only_if_the_loader_takes_that(tmp_path):
    first = build(tmp_path / "libfirst.so", "opencl.c", "-Wl,-soname,libfirst.so", NAME='"First"')
    second = faulty(tmp_path / "libsecond.so", "dlopen", CRASH, WHEN=HAS_FIRST)
    outcomes = {}
    for env in (vendors(tmp_path, a=a, z=z) for a, z in ((first, second), (second, first))):
        result = doctor(env)
        listing = subprocess.run([shutil.which("clinfo"), "--list"], env=env, capture_output=True)
        outcomes[listing.returncode == 0] = causes(result)
    assert outcomes == {True: ["consistent"], False: ["driver-conflict"]}


@pytest.mark.parametrize("macros", [{"DEVICES": 0}, {"FAULT_AT": '"clIcdGetPlatformIDsKHR"', "FAULT": "return -1001"}])
def test_a_driver_without_hardware_is_idle_only_while_another_works(tmp_path, sound, macros):
    idle = build(tmp_path / "libidle.so", **macros)
    alone = doctor(vendors(tmp_path, idle=idle))
    assert (alone["verdict"], causes(alone)) == ("fail", ["no-device"])
    beside = doctor(vendors(tmp_path, good=sound))
    assert (beside["verdict"], causes(beside)) == ("pass", ["idle-driver"])


def test_emulator(tmp_path):
    result = doctor(vendors(tmp_path, emu=build(tmp_path / "libemu.so", NAME='"Acme FPGA Emulation Device"')))
    assert (result["verdict"], causes(result), result["devices"][0]["emulator"]) == ("pass", ["emulator"], True)


def test_two_equal_cards_are_no_duplicates(tmp_path):
    assert causes(doctor(vendors(tmp_path, two=build(tmp_path / "libtwo.so", DEVICES=2)))) == ["consistent"]


@pytest.mark.parametrize(
    "content",
    [b"", b"\xef\xbb\xbfLIBRARY\n", b"LIBRARY \n", "LIBRARY".encode("utf-16"), b"/etc/passwd\n", b"libm.so.6\n"],
)
def test_icd_files_that_the_loader_cannot_use(tmp_path, sound, content):
    env = vendors(tmp_path, good=sound)
    (tmp_path / "vendors/bad.icd").write_bytes(content.replace(b"LIBRARY", bytes(sound)))
    result = doctor(env)
    assert (causes(result), working(result)) == (["driver-unloadable"], ["good.icd"])
    assert root(result).get("confirmed", False) == (b"LIBRARY" in content)


def test_drivers_are_found_as_the_loader_finds_them(tmp_path, sound):
    env = vendors(tmp_path, good=sound, stale=tmp_path / "libgone.so")
    folder = env.pop("OCL_ICD_VENDORS")
    (tmp_path / "vendors/ignored.icd.bak").write_text("libgone.so\n")

    def found(**variables):
        return [driver["name"] for driver in doctor({**env, **variables})["drivers"]]

    assert found(OPENCL_VENDOR_PATH=folder) == ["good.icd", "stale.icd"]
    assert found(OPENCL_VENDOR_PATH=folder, OCL_ICD_VENDORS="good.icd") == ["good.icd"]
    assert found(OCL_ICD_VENDORS=f"{folder}/good.icd") == ["good.icd"]
    assert found(OCL_ICD_VENDORS=str(sound)) == ["libsound.so"]
    assert found(OCL_ICD_VENDORS=str(tmp_path / "bin"), OCL_ICD_FILENAMES=str(sound)) == ["libsound.so"]


def test_a_machine_without_opencl(tmp_path):
    env = vendors(tmp_path)
    for place in (env["OCL_ICD_VENDORS"], str(tmp_path / "absent")):
        result = doctor({**env, "OCL_ICD_VENDORS": place})
        assert (result["verdict"], causes(result), result["devices"]) == ("fail", ["driver-missing"], [])
    program = (tmp_path / "bin/whydiff").resolve()
    linked = subprocess.run(["ldd", program, *program.parents[1].glob("libexec/whydiff/*-worker")], capture_output=True)
    assert b"libc.so" in linked.stdout
    assert not any(name in linked.stdout for name in (b"libOpenCL", b"libvulkan", b"libze_", b"libdnnl"))


def test_a_driver_cannot_write_to_the_terminal(tmp_path):
    done = call("doctor", env=vendors(tmp_path, odd=build(tmp_path / "libodd.so", NAME='"\\033[2J"')))
    assert "\\x1b[2J" in done.stdout
    assert "\033" not in done.stdout


def test_the_profiles_of_pocl_and_rusticl(tmp_path):
    result = doctor({**vendors(tmp_path, pocl=POCL, rusticl=RUSTICL), "RUSTICL_ENABLE": "llvmpipe"})
    assert (causes(result), working(result)) == (["consistent"], ["pocl.icd", "rusticl.icd"])
    pocl, rusticl = (device["profile"] for device in result["devices"])
    host = result["host"]["profile"]
    assert (pocl["contraction"], rusticl["contraction"], host["contraction"]) == (host["fma"], False, False)
    assert (pocl["f64"], rusticl["f64"], host["f64"]) == (True, False, True)
    assert (rusticl["denormals"], result["devices"][1]["advertised"]["denormals"]) == (True, False)
    assert not any(profile["excess_precision"] for profile in (pocl, rusticl, host))
    limits = {"divide": 2.5, "sqrt": 3, "exp": 3, "log": 3, "sin": 4, "pow": 16}
    assert {name: function["limit"] for name, function in pocl["functions"].items()} == limits
    for profile in (pocl, rusticl, host):
        assert all(0.49 < profile["functions"][name]["ulps"] <= limit for name, limit in limits.items())
        assert profile["functions"]["sqrt"]["ulps"] <= 0.5
    assert rusticl["functions"]["exp"]["native_ulps"] > 10


def test_a_device_beyond_the_limits_is_pointed_out(tmp_path, sound):
    result = doctor(vendors(tmp_path, zeros=sound))
    profile = result["devices"][0]["profile"]
    assert (profile["denormals"], profile["functions"]["exp"]["within_limit"]) == (False, False)
