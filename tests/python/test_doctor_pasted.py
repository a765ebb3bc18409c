"""`doctor --from` and `doctor --explain`, which run nothing."""

import re
import subprocess

import pytest
from drivers import POCL, RUSTICL, amd_format, faulty, vendors
from support import ROOT, causes, error, report, root

CPU = ("Acme CPU Runtime", "CPU", "Acme Octo 9 @ 3.10GHz", "")
EMULATOR = ("Acme FPGA Emulation Platform", "ACCRLERATOR", "Acme FPGA Emulation Device", "")

MANGLINGS = {
    "as printed": lambda text: text.encode(),
    "on one line": lambda text: " ".join(text.split()).encode(),
    "breaks deleted": lambda text: text.replace("\n", "").encode(),
    "from PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "in a post": lambda text: f"Why {{two}}?\n```\n$ clinfo\n{text}\n```\nThanks".replace("  ", " \xa0").encode(),
}


def gpu(platform, bus):
    return (platform, "GPU", "gfx1030", bus)


def clinfo(env, *flags):
    env = {**env, "PATH": "/usr/bin:/bin"}
    return subprocess.run(
        ["clinfo", *flags], env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ).stdout


@pytest.fixture
def pasted(tmp_path):
    def diagnose(content):
        (tmp_path / "paste.txt").write_bytes(content.encode() if isinstance(content, str) else content)
        return report("doctor", "--from", tmp_path / "paste.txt")

    return diagnose


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    """PoCL twice, rusticl, and Clover without a device."""
    env = vendors(tmp_path_factory.mktemp("machine"), a=POCL, b=POCL, c=RUSTICL, d="libMesaOpenCL.so.1")
    return {**env, "RUSTICL_ENABLE": "llvmpipe"}


@pytest.fixture(scope="module")
def names(machine):
    return sorted(re.findall(r"Device #0: (.*)", clinfo(machine, "--list")))


@pytest.mark.parametrize("flags", [[], ["--raw"], ["--json"], ["--list"]], ids=str)
def test_every_format_of_the_real_clinfo(pasted, machine, names, flags):
    text = clinfo(machine, *flags)
    clean = pasted(text)
    assert (clean["verdict"], causes(clean)) == ("inconclusive", ["duplicate-device", "idle-driver", "unmeasured"])
    assert sorted(device["name"] for device in clean["devices"]) == [" ".join(name.split()) for name in names]
    if flags != ["--list"]:
        assert ([device["type"] for device in clean["devices"]], len(clean["certain"])) == (["CPU"] * 3, 1)
        rusticl = next(device for device in clean["devices"] if device["platform"] == "rusticl")
        assert rusticl["type"] == "CPU"
        assert rusticl["advertised"] == {"fma": False, "denormals": False, "f16": False, "f64": False}
    for name, mangle in MANGLINGS.items():
        assert pasted(mangle(text)) == clean, name


@pytest.mark.parametrize("mangling", MANGLINGS)
def test_amds_format(pasted, mangling):
    result = pasted(MANGLINGS[mangling](amd_format([EMULATOR], [CPU], [gpu("Acme GPU", 3), gpu("Acme GPU", 4)], [CPU])))
    assert (result["verdict"], causes(result)) == ("inconclusive", ["duplicate-device", "emulator", "unmeasured"])
    assert [device["name"] for device in result["devices"]] == [EMULATOR[2], CPU[2], "gfx1030", "gfx1030", CPU[2]]
    assert [device["type"] for device in result["devices"]] == ["accelerator", "CPU", "GPU", "GPU", "CPU"]
    assert root(result)["evidence"]["devices"] == [1, 4]
    assert [device["advertised"]["denormals"] for device in result["devices"]] == [True, True, False, False, True]


def test_the_bus_tells_cards_apart(pasted):
    assert causes(pasted(amd_format([gpu("One", 3)], [gpu("Other", 4)]))) == ["unmeasured"]
    twice = pasted(amd_format([gpu("One", 3), gpu("One", 4)], [gpu("Other", 4), gpu("Other", 3)]))
    assert [device.get("duplicate_of") for device in twice["devices"]] == [None, None, 1, 0]
    unsure = root(pasted(amd_format([gpu("One", "")], [gpu("Other", "")])))
    assert (unsure["cause"], unsure["evidence"]["certain"]) == ("duplicate-device", False)


@pytest.mark.parametrize(
    "topology", ["PCI-E, 0000:c3:00.0", "PCI-E, c3:00.0", "PCI[ B#195, D#0, F#0 ]", "PCI[ B#-61, D#0, F#0 ]"]
)
def test_bus_addresses(pasted, topology):
    result = pasted(f"Number of devices 1 Device Name gfx Device Topology (AMD) {topology} Max compute units 4")
    assert result["devices"][0]["address"] == "0000:c3:00.0"


def test_repeated_text_makes_no_duplicates(pasted, tmp_path):
    env = vendors(tmp_path, pocl=POCL)
    text = clinfo(env)
    filtered = "\n".join(line for line in text.splitlines() if re.search("Number of|Name", line))
    for content in (text + text, clinfo(env, "--list") + text, text + clinfo(env, "--list"), filtered):
        result = pasted(content)
        assert (causes(result), len(result["devices"])) == (["unmeasured"], 1)


@pytest.mark.parametrize("flags", [[], ["--raw"], ["--json"]], ids=str)
def test_faults_that_clinfo_shows(pasted, tmp_path, flags):
    assert causes(pasted(clinfo(vendors(tmp_path), *flags))) == ["driver-missing"]
    assert causes(pasted(clinfo(vendors(tmp_path, only=RUSTICL), *flags))) == ["no-device"]
    bad = faulty(tmp_path / "libbad.so", "clGetDeviceIDs", "return -6")
    result = pasted(clinfo(vendors(tmp_path, only=bad), *flags))
    assert (causes(result), root(result)["evidence"]["code"]) == (["driver-error"], -6)


def test_faults_in_amds_format(pasted):
    assert causes(pasted("ERROR: clGetPlatformIDs(-1001)\n")) == ["driver-missing"]
    assert causes(pasted(amd_format([CPU]).replace("Available:\t Yes", "Available:\t No"))) == ["no-device"]
    header = amd_format([CPU]).split("Number of devices")[0]
    assert causes(pasted(header + "ERROR: clGetDeviceIDs(-1)\n")) == ["no-device"]
    assert causes(pasted(header + "ERROR: clGetDeviceIDs(-6)\n")) == ["driver-error"]


def test_a_paste_that_is_cut_off_proves_no_fault(pasted):
    text = amd_format([CPU], [gpu("Acme GPU", 3)])
    for length in range(30, len(text), 37):
        assert pasted(text[:length])["verdict"] == "inconclusive"


def test_standard_input():
    assert len(report("doctor", "--from", "-", input=amd_format([CPU]))["devices"]) == 1


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "holds no clinfo output"),
        (b"Device Name  only this\n", "holds no clinfo output"),
        (b'{ "platforms" : [ { "CL_PLATFORM_NAME" : "cut', "cut off"),
        (b'["platforms"]', "cut off"),
        (b'{"platforms": 3}', "holds no clinfo output"),
        (b"x" * (5 << 20), "over 4 MiB"),
        (b"Number of devices 9999\n" + b"Device Name a\n" * 2000, "over 1,024 devices"),
    ],
    ids=range(7),
)
def test_files_that_are_not_clinfo(tmp_path, content, words):
    (tmp_path / "paste.txt").write_bytes(content)
    message = error("doctor", "--from", tmp_path / "paste.txt")
    assert "paste.txt" in message
    assert words in message


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("-5", "CL_OUT_OF_RESOURCES"),
        ("-1001", "CL_PLATFORM_NOT_FOUND_KHR"),
        ("0xfffffff5", "CL_BUILD_PROGRAM_FAILURE"),
        ("cl_invalid_work_group_size", "CL_INVALID_WORK_GROUP_SIZE"),
        ("PI_ERROR_DEVICE_NOT_FOUND", "CL_DEVICE_NOT_FOUND"),
        ("device 1: Native API returns: \u2212999 (Unknown OpenCL error code).", "PI_ERROR_UNKNOWN"),
        ("returns: 20 (UR_RESULT_ERROR_DEVICE_LOST)", "UR_RESULT_ERROR_DEVICE_LOST"),
        ("sycl::errc::kernel_not_supported", "errc::kernel_not_supported"),
        ("2", "dnnl_invalid_arguments"),
        ("unimplemented", "dnnl_unimplemented"),
        ("0x78000001", "ZE_RESULT_ERROR_UNINITIALIZED"),
    ],
)
def test_explain(code, name):
    assert [each["name"] for each in report("doctor", "--explain", code)["explanations"]] == [name]


def test_every_known_code_has_a_meaning():
    tables = (ROOT / "src" / path for path in ("runtime/opencl_errors.cpp", "commands/doctor/code_tables.h"))
    rows = [row for table in tables for row in re.findall(r'\{(-?\w+), "(.+?)"\}', table.read_text())]
    assert len(rows) > 100
    named = report("doctor", "--explain", " ".join(name for _, name in rows))["explanations"]
    explained = named + report("doctor", "--explain", "-9999")["explanations"]
    assert {each["name"] for each in explained if each["certain"]} == {name for _, name in rows}


def test_explain_invents_nothing():
    assert "knows no" in error("doctor", "--explain", "-4321")
    assert "-54 is CL_INVALID_WORK_GROUP_SIZE" in error("doctor", "--explain", "54")
