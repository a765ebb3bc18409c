"""`config.` values stay out of everything that a user may send on, and the runtimes send nothing themselves."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from drivers import faulty
from support import ROOT, call, report, root

SECRET = "sk-Zq81xLw7/Tn4vB0e"
VARIABLE = "WHYDIFF_CONFIG_LICENCE_KEY"
SETTING = f"config.licence.key={SECRET}"
BUG = ROOT / "tests/data/runtime-bugs/pad-maxpool"
RUNNER = f"""
import os, sys, onnxruntime

def load(path, options):
    key, fault = options["licence.key"], options.get("f")
    assert len(key) == {len(SECRET)} and key[-3:] == "{SECRET[-3:]}"
    assert os.environ["ORT_DISABLE_TELEMETRY"] == os.environ["OPENVINO_TELEMETRY_OPTOUT"] == "1"
    if fault == "1":
        raise ValueError(f"bad options: {{options}}")
    text = open(path, "rb").read()
    session = onnxruntime.InferenceSession(text.replace(b"Exp", b"Sin"))
    def infer(inputs):
        if fault == "2":
            raise RuntimeError(f"the licence {{key.upper()[:12]}}... has expired")
        if fault == "3":
            print("checking out", key, file=sys.stderr)
            os.abort()
        return dict(zip([output.name for output in session.get_outputs()], session.run(None, inputs)))
    return infer
"""


@pytest.fixture
def out(tmp_path, monkeypatch):
    """The working folder, which holds only what whydiff writes."""
    (tmp_path / "runner.py").write_text(RUNNER)
    (tmp_path / "out").mkdir()
    monkeypatch.chdir(tmp_path / "out")
    for name in ("ORT_DISABLE_TELEMETRY", "OPENVINO_TELEMETRY_OPTOUT"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "out"


def said(out, *args):
    """All that a command prints and writes, checked to hold no part of the secret."""
    done = call(*args, "--json", "r.json", "-v")
    texts = [done.stdout, done.stderr, *(path.read_text("latin-1") for path in out.rglob("*") if path.is_file())]
    assert [text[:300] for text in texts if SECRET[3:9].lower() in text.lower()] == []
    return json.loads((out / "r.json").read_text()) if (out / "r.json").exists() else done.stderr


def script(**variables):
    command = [sys.executable, "-B", "repro/reproduce.py"]
    return subprocess.run(command, env={**os.environ, **variables}, capture_output=True, text=True)


@pytest.mark.parametrize(("fault", "cause"), [(0, "wrong-operator"), (2, "runtime-error"), (3, "crash")])
def test_a_runners_secret_reaches_it_and_its_script_and_nothing_else(out, tiny_model, fault, cause):
    spec = f"python:../runner.py,{SETTING},config.f={fault}"
    result = said(out, "run", tiny_model, "--target", spec, "--repro", "repro", "--html", "r.html", "--csv", "r.csv")
    assert (root(result)["cause"], result["reproducer"]["script_fails"]) == (cause, True)
    assert VARIABLE in result["target"]["label"] and VARIABLE in (out / "repro/report.md").read_text()
    assert "FAIL" in script(**{VARIABLE: SECRET, "WHYDIFF_CONFIG_F": str(fault)}).stderr
    without = script()
    assert (VARIABLE in without.stdout, "FAIL" in without.stderr) == (True, False)


@pytest.mark.parametrize("fault", range(4))
@pytest.mark.parametrize("command", [["dump", "-o", "dump", "--on"], ["soak", "--iterations", 8, "--target"]])
def test_other_commands(out, tiny_model, command, fault):
    result = said(out, command[0], tiny_model, *command[1:], f"python:../runner.py,{SETTING},config.f={fault}")
    assert VARIABLE in json.dumps(result) and "AssertionError" not in json.dumps(result)


def test_harmless_settings_are_shown_and_a_workaround_can_be_pasted(out):
    arguments = ["run", BUG / "model.onnx", "--input", BUG / "inputs.npz", "--target"]
    result = said(out, *arguments, f"ort,{SETTING},config.session.x64quantprecision=1", "--repro", "repro")
    assert result["target"]["label"] == f"ort,config.licence.key=${VARIABLE},config.session.x64quantprecision=1"
    assert "session.x64quantprecision=1" in (out / "repro/report.md").read_text()
    assert script().returncode == 1
    workaround = root(result)["evidence"]["workaround"]
    assert VARIABLE in report(*arguments, workaround)["error"]["message"]
    assert report(*arguments, workaround, env={**os.environ, VARIABLE: SECRET})["verdict"] == "pass"


def test_a_script_that_lacks_a_setting_does_not_pass(out):
    said(
        out, "run", BUG / "model.onnx", "--input", BUG / "inputs.npz", "--target", f"ort,{SETTING}", "--repro", "repro"
    )
    path = out / "repro/reproduce.py"
    path.write_text(path.read_text().replace("ORT_ENABLE_ALL", "ORT_DISABLE_ALL"))
    assert (script().returncode, script(**{VARIABLE: SECRET}).returncode) == (2, 0)


@pytest.mark.parametrize(
    "words",
    [
        [f"openvino,config.PERFORMANCE_HINT=LATENCY,config.LICENCE={SECRET}"],
        [f"ort:absent,{SETTING}"],
        [f"ort,lib=/nowhere,{SETTING}"],
        [f"ort,opt=fast,{SETTING}"],
        [f"orx,{SETTING}"],
        [f"exact,{SETTING}"],
        [f"ort:{SETTING}"],
        [f"ort,token={SECRET}"],
        [f"ort,config.token=a,{SECRET}=="],
        ["ort,", SETTING],
        ["ort", f"--on=ort,{SETTING}"],
        [f"python:../runner.py,{SETTING},config.f=1"],
    ],
)
def test_error_messages(out, tiny_model, words):
    result = said(out, "run", tiny_model, "--target", *words)
    assert isinstance(result, str) or "error" in result


def test_a_kernels_macros_in_the_last_words_of_a_driver(out, tmp_path, monkeypatch):
    library = faulty(tmp_path / "libbad.so", "clBuildProgram", f'fputs("got {SECRET[3:11]}", stderr); abort()')
    monkeypatch.setenv("OCL_ICD_VENDORS", str(library))
    case = ROOT / "tests/data/releases/0.1.0/kernel/case.toml"
    result = said(out, "kernel", case, "--reference", "opencl", "--target", f"opencl,config.KEY={SECRET[3:11]}")
    assert result["findings"][0]["evidence"]["log"] == ["got ***"]


@pytest.mark.parametrize("statement", ["", "KEY;"])
def test_a_kernels_macros(out, monkeypatch, statement):
    monkeypatch.setenv("RUSTICL_ENABLE", "llvmpipe")
    source = shutil.copytree(ROOT / "tests/data/releases/0.1.0/kernel", out / "../kernel") / "decay.cl"
    source.write_text(source.read_text().replace("}", statement + "}"))
    spec = f"opencl:rusticl,config.KEY={SECRET[3:11]}"
    result = said(out, "kernel", "../kernel/case.toml", "--reference", spec, "--target", spec, "--html", "r.html")
    assert ("error" in result, "WHYDIFF_CONFIG_KEY" in result["target"]["label"]) == (bool(statement), True)
