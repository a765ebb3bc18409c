"""Snapshots of `doctor`'s words. The other tests assert its facts."""

from drivers import POCL, amd_format, build, doctor, vendors
from support import call, report, root


def test_a_stale_driver(tmp_path):
    finding = root(doctor(vendors(tmp_path, bad="/absent/libgone.so")))
    assert finding["summary"] == 'bad.icd fails at the step "load": /absent/libgone.so does not exist.'
    assert finding["advice"] == (
        "Install it again, or correct its path. "
        f"If you don't need this driver, move {tmp_path}/vendors/bad.icd out of its folder."
    )


def test_the_headline_without_a_driver(tmp_path):
    assert call("doctor", env=vendors(tmp_path)).stdout.startswith("FAIL  this machine has no OpenCL driver\n")


def test_a_pass_says_first_what_it_covered(tmp_path):
    empty = build(tmp_path / "libempty.so", DEVICES=0)
    text = call("doctor", env=vendors(tmp_path, pocl=POCL, empty=empty)).stdout
    headline, covered, *_ = text.splitlines()
    assert headline.startswith("PASS  1 OpenCL device works, but only on the CPU: OpenCL has no working GPU")
    assert "right result on OpenCL #0 (CPU)" in covered
    assert text.index("OpenCL devices") < text.index("idle-driver")


def test_what_will_make_results_differ(tmp_path):
    differences = doctor(vendors(tmp_path, zeros=build(tmp_path / "libzeros.so", DEVICES=2)))["differences"]
    assert "Values below 1.2e-38 are kept on the host but become zero on #0, #1." in differences
    assert "The error of divide, sqrt, exp, log, sin, pow exceeds OpenCL's limit on #0, #1." in differences


def test_a_paste_keeps_the_certain_apart_from_the_suspected():
    result = report("doctor", "--from", "-", input=amd_format(*([(name, "GPU", "gfx1030", "")] for name in "AB")))
    assert root(result)["summary"] == "Devices #0, #1 are probably one GPU, gfx1030, which several drivers list."
    assert result["certain"] == ["It shows 2 device entries on 1 physical processor."]
    assert result["suspected"] == [
        "Two copies of a runtime in one process can break each other. Nothing here proves that these do."
    ]


def test_a_code_keeps_the_certain_apart_from_the_suspected():
    [explanation] = report("doctor", "--explain", "-999")["explanations"]
    assert "not an OpenCL code" in explanation["certain"]
    assert "Level Zero" in explanation["suspected"]
    assert "Level Zero" not in explanation["certain"]
    done = call("doctor", "--explain", "-999")
    assert (done.returncode, "Certain: " in done.stdout, "Suspected: Level Zero" in done.stdout) == (0, True, True)
