"""Python runners under `run` and `dump`. test_backends.py holds them to the contract of every backend."""

import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from networks import transformer, unet
from support import ROOT, call, causes, dump, error, report, root

TRACT = f"python:{ROOT}/examples/tract_runner.py"
ON_ONNXRUNTIME = """
    import onnxruntime
    session = onnxruntime.InferenceSession(model_path)
    names = [output.name for output in session.get_outputs()]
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
        """
        import onnx
        model = onnx.load(model_path)
        for node in model.graph.node:
            node.op_type = node.op_type.replace("Exp", "Cosh")
        model_path = model.SerializeToString()
        """,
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
