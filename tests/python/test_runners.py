"""Python runners under `run` and `dump`. test_backends.py holds them to the contract of every backend."""

import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx
import pytest
from graph_builder import GraphBuilder
from networks import transformer, unet
from support import ROOT, call, causes, dump, error, report, root, save_inputs

TRACT = f"python:{ROOT}/examples/tract_runner.py"
ON_ONNXRUNTIME = """
    import onnxruntime
    session = onnxruntime.InferenceSession(model_path)
    names = [output.name for output in session.get_outputs()]
"""
WRONG_EXP = """
    import onnx
    model = onnx.load(model_path)
    for node in model.graph.node:
        node.op_type = node.op_type.replace("Exp", "Cosh")
    model_path = model.SerializeToString()
"""


@pytest.fixture
def runner(tmp_path):
    """Gives the SPEC of a runner whose load has this body."""

    def write(*body):
        lines = textwrap.indent("\n".join(map(textwrap.dedent, body)), "    ")
        (tmp_path / "my runner.py").write_text(f"import numpy as np\ndef load(model_path, options):\n{lines}\n")
        return f"python:{tmp_path}/my runner.py"

    return write


def test_tract_passes_run_with_every_operator_checked(tmp_path):
    onnx.save(transformer(), tmp_path / "m.onnx")
    result = report("run", tmp_path / "m.onnx", "--target", TRACT)
    assert (causes(result), result["healthy_operators"]) == (["consistent"], len(transformer().graph.node))


def test_tract_folding_an_exposed_convolution_is_no_fault(tmp_path):
    onnx.save(unet(), tmp_path / "m.onnx")
    assert causes(report("run", tmp_path / "m.onnx", "--target", TRACT)) == ["consistent"]


def test_tract_passes_soak(tmp_path):
    onnx.save(unet(), tmp_path / "m.onnx")
    result = report("soak", tmp_path / "m.onnx", "--target", TRACT, "--iterations", 40)
    assert (causes(result), result["soak"]["requests"]) == (["consistent"], 4)


def test_a_wrong_operator_is_named(tiny_model, runner):
    spec = runner(
        WRONG_EXP,
        ON_ONNXRUNTIME,
        "return lambda inputs: dict(zip(names, session.run(None, inputs)))",
    )
    result = report("run", tiny_model, "--target", spec)
    assert (causes(result), root(result)["nodes"]) == (["wrong-operator"], ["middle_Exp"])


@pytest.mark.parametrize(
    "body",
    [
        ["return lambda inputs: {'y': -GAIN * np.exp(np.maximum(inputs['x'], 0))}"],
        [ON_ONNXRUNTIME, "return lambda inputs: {'y': GAIN * session.run(['y'], inputs)[0]}"],
        [ON_ONNXRUNTIME, "return lambda inputs: {'y': GAIN * session.run(None, inputs)[-1]}"],
        [ON_ONNXRUNTIME, "assert names == ['y']", "return lambda inputs: {'y': GAIN * session.run(None, inputs)[0]}"],
    ],
    ids=["ignores the model", "asks by name", "takes the last", "refuses edits"],
)
def test_a_runner_that_gives_only_the_outputs_gets_an_honest_diagnosis(tmp_path, tiny_model, runner, body):
    spec = runner("GAIN = np.float32(options['gain'])", *body)
    healthy = report("run", tiny_model, "--target", spec + ",config.gain=1")
    assert (causes(healthy), [row["name"] for row in healthy["tensors"]]) == (["consistent"], ["x", "y"])
    assert any(spec in note for note in healthy["notes"])
    wrong = report("run", tiny_model, "--target", spec + ",config.gain=2")
    assert (causes(wrong), root(wrong)["nodes"]) == (["wrong-operator"], ["before_Relu", "middle_Exp", "y_Neg"])
    tensors = dump(tiny_model, tmp_path / "dump", spec + ",config.gain=1")
    assert list(tensors) == ["x", "y"]
    np.testing.assert_allclose(tensors["y"], -np.exp(np.maximum(tensors["x"], 0)), rtol=1e-6)


def test_an_exception_while_loading_is_an_error_with_its_traceback(tiny_model, runner):
    for command in ("run", "soak"):
        done = call(command, tiny_model, "--target", runner("raise OSError('no board')"), "--json", "-")
        lines = done.stderr.splitlines()
        assert (done.returncode, "(OSError: no board)" in lines[0]) == (2, True)
        assert lines[1] == "  Traceback (most recent call last):"
        assert lines[2].endswith('my runner.py", line 3, in load')
        assert "line 3, in load" in json.loads(done.stdout)["error"]["message"]


def test_a_later_exception_is_a_finding_with_its_traceback(tiny_model, runner):
    finding = root(report("run", tiny_model, "--target", runner("return lambda inputs: inputs['image']")))
    traceback = finding["evidence"]["traceback"]
    assert (finding["cause"], traceback[-1]) == ("runtime-error", "KeyError: 'image'")
    assert 'my runner.py", line 3, in <lambda>' in traceback[1]


@pytest.mark.parametrize(
    ("body", "cause"),
    [("[]", "runtime-error"), ("{'z': inputs['x']}", "unmeasured"), ("__import__('os').abort()", "crash")],
)
def test_a_runner_that_gives_no_output_never_passes(tiny_model, runner, body, cause):
    assert causes(report("run", tiny_model, "--target", runner(f"return lambda inputs: {body}"))) == [cause]


def test_a_broken_runner_is_a_clear_error(tmp_path, tiny_model, runner):
    assert "must return a function" in error("run", tiny_model, "--target", runner("pass"))
    for body, exception in (("return (", "SyntaxError"), ("raise SystemExit('no licence')", "SystemExit")):
        done = call("run", tiny_model, "--target", runner(body))
        assert (done.returncode, exception in done.stderr.splitlines()[0]) == (2, True)
    (tmp_path / "empty.py").touch()
    assert "must define load" in error("run", tiny_model, "--target", f"python:{tmp_path}/empty.py")
    assert "no file" in error("run", tiny_model, "--target", "python:absent.py")
    assert "python:runner.py" in error("run", tiny_model, "--target", "python")


def test_the_interpreter_is_the_active_one_unless_another_is_named(tmp_path, tiny_model):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    inside = {**os.environ, "VIRTUAL_ENV": str(tmp_path / "bare")}
    assert "No module named 'numpy'" in error("run", tiny_model, "--target", TRACT, env=inside)
    result = report("run", tiny_model, "--target", f"{TRACT},python={sys.prefix}", env=inside)
    assert (causes(result), result["target"]["library"]) == (["consistent"], f"{sys.prefix}/bin/python3")
    assert "no Python at" in error("run", tiny_model, "--target", f"{TRACT},python={tmp_path}")


def test_an_installation_has_the_worker_and_uses_its_own_environment(tmp_path, tiny_model, runner):
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    subprocess.run(["cmake", "--install", ROOT / "build/dev", "--prefix", venv], check=True, capture_output=True)
    for package in Path(np.__file__).parent.parent.glob("numpy*"):
        (next(venv.glob("lib/*/site-packages")) / package.name).symlink_to(package)
    spec = runner("return lambda inputs: {'y': -np.exp(np.maximum(inputs['x'], 0))}")
    result = report("soak", tiny_model, "--target", spec, env={"PATH": str(venv / "bin"), "VIRTUAL_ENV": sys.prefix})
    assert (causes(result), result["target"]["library"]) == (["consistent"], str(venv / "bin/python3"))
    assert (venv / "include/whydiff/request_pool.hpp").is_file()


def test_an_edited_model_is_a_real_file_that_goes_even_on_an_interrupt(tmp_path, tiny_model, runner):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    env = {**os.environ, "TMPDIR": str(scratch)}
    spec = runner(
        """
        import pathlib, time
        path = pathlib.Path(model_path)
        assert path.suffix == ".onnx" and path.is_file() and not path.is_symlink()
        if path.name != "tiny.onnx":
            path.with_suffix(".compiled").touch()
            time.sleep(float(options["wait"]))
        """,
        ON_ONNXRUNTIME,
        "return lambda inputs: dict(zip(names, session.run(None, inputs)))",
    )
    result = report("run", tiny_model, "--target", spec + ",config.wait=0", env=env)
    assert (result["healthy_operators"], len(result["tensors"]), list(scratch.glob("whydiff*"))) == (3, 4, [])
    with subprocess.Popen(
        [shutil.which("whydiff"), "run", tiny_model, "--target", spec + ",config.wait=200"], env=env
    ) as run:
        while run.poll() is None and not list(scratch.glob("*/*.compiled")):
            time.sleep(0.02)
        run.terminate()
    assert (run.returncode, list(scratch.glob("whydiff*"))) == (-signal.SIGTERM, [])


NAMED = """
    infer = lambda inputs: dict(zip(names, session.run(None, inputs)))
    infer.identity = IDENTITY
    return infer
"""


def test_a_runner_names_its_runtime_everywhere_and_as_text(tmp_path, tiny_model, runner):
    identity = {"runtime": "Größe <b>{0}", "version": '1.2"\\', "device": "NPU ``` 3", "precision": "f32"}
    spec = runner(WRONG_EXP, ON_ONNXRUNTIME, f"IDENTITY = {identity!r}", NAMED)
    result = report("run", tiny_model, "--target", spec, "--repro", tmp_path / "repro", "--html", tmp_path / "r.html")
    assert {key: result["target"][key] for key in identity} == identity
    whole = 'Größe <b>{0} 1.2"\\ on NPU ``` 3'
    assert whole in call("run", tiny_model, "--target", spec).stdout
    assert "<b>{0}" not in (tmp_path / "r.html").read_text()
    bug_report = (tmp_path / "repro/report.md").read_text()
    assert ('Größe <b>{0} 1.2"\\\n' in bug_report, "NPU ''' 3\n" in bug_report) == (True, True)
    dump(tiny_model, tmp_path / "dump", spec)
    manifest = json.loads((tmp_path / "dump/whydiff-dump.json").read_text())
    assert (manifest["producer"], manifest["precision"]) == (f"{spec} ({whole})", "f32")
    assert report("soak", tiny_model, "--target", spec, "--iterations", 4)["target"]["device"] == identity["device"]


def test_what_a_runner_leaves_unnamed_stays_as_it_was(tiny_model, runner):
    spec = runner(ON_ONNXRUNTIME, "IDENTITY = {'device': 'board ' + options['key']}", NAMED)
    target = report("run", tiny_model, "--target", spec + ",config.key=abcd1234")["target"]
    assert (target["runtime"], target["version"].split()[0], target["device"]) == (
        "my runner.py",
        "Python",
        "board ***",
    )


def test_tract_names_itself(tiny_model):
    target = report("run", tiny_model, "--target", TRACT)["target"]
    assert (target["runtime"], target["version"], target["device"]) == ("tract", version("tract"), "CPU")


@pytest.mark.parametrize(
    ("identity", "words"),
    [
        ("'MNN'", "must be a dict"),
        ("{'name': 'MNN'}", "'name'"),
        ("{'runtime': 'MNN', 'version': 3}", "must be a str"),
        ("{'device': 'two\\nlines'}", "one line"),
        ("{'device': '\\x1b[2J'}", "printable"),
        ("{'runtime': ''}", "1 to 100"),
        ("{'runtime': 'x' * 101}", "1 to 100"),
        ("{'precision': 'half'}", "f16"),
        ("{'version': '3'}", "runtime too"),
    ],
)
def test_a_bad_identity_is_a_clear_error(tiny_model, runner, identity, words):
    message = error(
        "run", tiny_model, "--target", runner("def infer(x): ...", f"infer.identity = {identity}", "return infer")
    )
    assert ("infer.identity" in message, words in message) == (True, True)


def test_the_scratch_folder_goes_though_the_runner_is_killed(tmp_path, tiny_model, runner):
    spec = runner(
        f"""
        import os, pathlib, signal
        folder = pathlib.Path(os.environ["WHYDIFF_SCRATCH"])
        (folder / "compiled").touch()
        pathlib.Path(r"{tmp_path}/where").write_text(str(folder))
        os.kill(os.getpid(), signal.SIGKILL)
        """
    )
    assert call("run", tiny_model, "--target", spec).returncode != 0
    assert not Path((tmp_path / "where").read_text()).exists()


@pytest.mark.parametrize(("refuses", "most_loads"), [(False, 2), (True, 6)])
def test_a_slow_converter_is_not_called_often(tmp_path, rng, runner, refuses, most_loads):
    onnx.save(transformer(), tmp_path / "m.onnx")
    count = f"with open(r'{tmp_path}/loads', 'a') as loads: loads.write('x')"
    refusal = f"assert not {refuses} or model_path.endswith('/m.onnx')"
    spec = runner(count, refusal, ON_ONNXRUNTIME, "IDENTITY = {}", NAMED)
    inputs = save_inputs(tmp_path / "x.npz", embeddings=rng.normal(size=(1, 16, 64)).astype(np.float32))
    result = report("run", tmp_path / "m.onnx", "--target", spec, "--input", inputs)
    assert (result["verdict"], len(result["tensors"]) == 2) == ("pass", refuses)
    assert len((tmp_path / "loads").read_text()) <= most_loads


@pytest.mark.parametrize(
    ("operator", "attribute", "value"),
    [
        ("BatchNormalization", "epsilon", "1e-12"),
        ("BatchNormalization", "epsilon", "0.001"),
        ("LayerNormalization", "epsilon", "1e-10"),
        ("InstanceNormalization", "epsilon", "2e-06"),
        ("LRN", "bias", "2"),
        ("Selu", "gamma", "1"),
    ],
)
def test_a_wrong_default_is_found_with_its_value(tmp_path, rng, runner, operator, attribute, value):
    graph = GraphBuilder()
    ones, zeros = graph.weight(np.ones(8)), graph.weight(np.zeros(8))
    # A dead channel has no variance at all.
    variance = graph.weight(np.arange(8) * 1e-6)
    weights = {"BatchNormalization": [ones, zeros, zeros, variance], "LRN": [], "Selu": []}.get(operator, [ones, zeros])
    size = {"size": 3} if operator == "LRN" else {}
    model = graph.save(tmp_path / "m.onnx", graph.node(operator, graph.input("x", [1, 8, 8, 8]), *weights, **size))
    inputs = save_inputs(tmp_path / "x.npz", x=rng.normal(size=(1, 8, 8, 8)).astype(np.float32) / 1000)
    planting = f"""
        import onnx
        model = onnx.load(model_path)
        model.graph.node[0].attribute.append(onnx.helper.make_attribute("{attribute}", float({value})))
        model_path = model.SerializeToString()
    """
    spec = runner(planting, ON_ONNXRUNTIME, "IDENTITY = {}", NAMED)
    evidence = root(report("run", model, "--target", spec, "--input", inputs))["evidence"]
    assert (evidence.get("attribute"), evidence.get("value")) == (attribute, value)
