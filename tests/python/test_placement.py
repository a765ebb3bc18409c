"""A verdict speaks for the device and the precision that the SPEC names, and for no other."""

import json

import openvino
import pytest
from support import call, causes, error, report

ABSENT = next(name for name in ("NPU", "GPU", "GPU.7") if name not in openvino.Core().available_devices)
COMMANDS = [["run"], ["soak", "--iterations", 20]]


def gaps(result):
    keys = ("missing", "asked", "used")
    return [tuple(finding["evidence"][key] for key in keys) for finding in result["findings"]]


def precision_used(model, asked):
    compiled = openvino.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": asked})
    return compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()


@pytest.mark.parametrize("command", COMMANDS, ids=["run", "soak"])
@pytest.mark.parametrize(
    ("side", "spec", "asked"),
    [
        ("target", f"openvino:AUTO:{ABSENT},CPU,precision=f32", ABSENT),
        ("target", f"openvino:AUTO,config.MULTI_DEVICE_PRIORITIES={ABSENT},CPU,precision=f32", ABSENT),
        ("target", f"openvino:MULTI:CPU(2),{ABSENT}(2),precision=f32", ABSENT),
        ("target", "ort:azure", "Azure"),
        ("reference", "ort:azure", "Azure"),
    ],
)
def test_a_device_that_ran_nothing_is_no_pass(tiny_model, command, side, spec, asked):
    result = report(*command, tiny_model, f"--{side}", spec)
    assert (result["verdict"], gaps(result)) == ("inconclusive", [("device", asked, ["CPU"])])
    assert result[side]["placement"] == {"asked": asked, "fallback_share": 1, "fallback_devices": ["CPU"]}


@pytest.mark.parametrize("device", ["CPU", "AUTO", f"AUTO:-{ABSENT}", f"AUTO:CPU,{ABSENT}", "HETERO:CPU", "MULTI:CPU"])
def test_a_list_whose_first_choice_ran_passes(tiny_model, device):
    result = report("run", tiny_model, "--target", f"openvino:{device},precision=f32")
    assert (causes(result), result["target"]["device"]) == (["consistent"], "CPU")
    assert result["target"].get("placement", {}).get("fallback_share", 0) == 0


@pytest.mark.parametrize(
    ("command", "spec", "asked"),
    [
        (["run", "--target"], "openvino,precision=f16", "f16"),
        (["run", "--precision", "f16", "--target"], "openvino,precision=f16", "f16"),
        (["run", "--reference"], "openvino,config.INFERENCE_PRECISION_HINT=BF16", "bf16"),
        (["run", "--target"], "openvino:HETERO:CPU,precision=bf16", "bf16"),
        (["soak", "--iterations", 20, "--target"], "openvino:AUTO,precision=f16", "f16"),
    ],
)
def test_a_precision_passes_only_on_a_processor_that_has_it(tiny_model, command, spec, asked):
    result = report(*command, spec, tiny_model)
    side, used = result[command[-1].strip("-")], precision_used(tiny_model, asked)
    assert side["precision"] == used
    if used == asked:
        assert causes(result) == ["consistent"]
    else:
        assert (side["asked_precision"], gaps(result)) == (asked, [("precision", asked, [used])])


def test_a_stated_precision_is_not_one_that_was_asked_for(tiny_model):
    result = report("run", tiny_model, "--target", "openvino,precision=f32", "--precision", "f16")
    assert causes(result) == ["consistent"]


def test_the_share_that_fell_back_is_in_every_report(tmp_path, tiny_model, faulty):
    spec, env = faulty("split")
    spec = spec.replace("ort", "ort:azure", 1)
    result = report("run", tiny_model, "--target", spec, "--html", tmp_path / "r.html", env=env)
    assert (causes(result), result["target"]["device"]) == (["consistent"], "Azure+CPU")
    placement = result["target"]["placement"]
    assert (placement["fallback_share"], placement["fallback_nodes"]) == (pytest.approx(1 / 3), ["last (of all)"])
    assert "33%" in (tmp_path / "r.html").read_text().partition("<main>")[2].partition("</main>")[0]
    assert "33%" in call("run", tiny_model, "--target", spec, env=env).stdout
    assert "33%" in call("dump", tiny_model, "--on", spec, "-o", tmp_path / "d", env=env).stdout
    assert "33%" in json.loads((tmp_path / "d/whydiff-dump.json").read_text())["producer"]


@pytest.mark.parametrize("spec", [f"openvino:AUTO:{ABSENT},CPU", "ort:azure"])
def test_no_dump_is_written_in_the_name_of_a_device_that_ran_nothing(tmp_path, tiny_model, spec):
    assert "CPU" in error("dump", tiny_model, "--on", spec, "-o", tmp_path / "d")
    assert list(tmp_path.iterdir()) == [tiny_model]


def test_a_dump_is_written_only_in_the_precision_asked_for(tmp_path, tiny_model):
    done = call("dump", tiny_model, "--on", "openvino,precision=f16", "-o", tmp_path / "d")
    has_it = precision_used(tiny_model, "f16") == "f16"
    assert (done.returncode, (tmp_path / "d").exists()) == ((0, True) if has_it else (2, False))
