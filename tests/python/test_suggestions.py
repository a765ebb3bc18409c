"""Each command that a report suggests runs as it is printed."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
import whydiff
from graph_builder import GraphBuilder
from onnxruntime.quantization import quantize_dynamic
from PIL import Image
from support import call, dump, report, root, save_dump, save_inputs

MODEL = "my files/it's big.onnx"
INPUT = "my files/an input.npz"
X = np.random.default_rng(0).uniform(1, 2, (1, 3, 8, 8)).astype("f4")
RUNNER = """
import onnx, onnxruntime
def load(model_path, options):
    model = onnx.load(model_path)
    for node in model.graph.node:
        node.op_type = node.op_type.replace("Sqrt", "Abs")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(None, inputs)))
"""
WRONG = "python:my files/wrong root.py"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """A model whose square overflows f16, and a runtime that gets its root wrong."""
    monkeypatch.chdir(tmp_path)
    Path("my files").mkdir()
    graph = GraphBuilder()
    large = graph.node("Mul", graph.input("x", ["n", 3, 8, 8]), graph.weight(300), out="large")
    graph.save(Path(MODEL), graph.node("Sqrt", graph.node("Mul", large, large, out="square"), out="y"))
    save_inputs(INPUT, x=X)
    Path("my files/wrong root.py").write_text(RUNNER)


def suggested(*args):
    """The commands in the text, which the JSON must have too."""
    done = call(*args, "--json", "first.json")
    lines = re.findall(r"^    (whydiff .*)", done.stdout, re.MULTILINE)
    assert lines == root(json.loads(Path("first.json").read_text())).get("commands", []), done.stdout
    assert not re.search(r"`whydiff \w+ (?!--help`)", done.stdout), done.stdout
    return lines


def follow(lines):
    """Runs them in a shell, and gives what the last one prints. None may change a file."""
    assert lines
    for line in lines:
        before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
        done = subprocess.run(["bash", "-c", line], capture_output=True, text=True, timeout=300)
        assert done.stderr == "" and done.stdout.startswith(("PASS", "FAIL", "INCONCLUSIVE")), line
        assert all(path.read_bytes() == content for path, content in before.items())
    return done.stdout


def test_an_overflow_leads_to_fix_with_the_same_inputs_and_limits():
    Path("it's big.f16.onnx").write_text("mine")
    given = ["--input", INPUT, "--max-relative-l2", "0.01", "--timeout", "200"]
    lines = suggested("run", MODEL, "--target", "emulate:f16", *given)
    assert shlex.split(lines[0]) == ["whydiff", "fix", MODEL, "--precision", "f16", *given, "-o", "it's big-2.f16.onnx"]
    assert follow(lines).startswith("PASS  wrote")


@pytest.mark.parametrize(
    "given",
    [
        ["--shape", "x=2x3x8x8", "--seed", "7"],
        ["--input", "x=a cat.png", "--mean=-1,-2,-3", "--scale", "1/128", "--channel-order", "bgr"],
    ],
)
def test_every_way_to_give_inputs_is_repeated(given):
    Image.fromarray(np.full((8, 8, 3), 200, "u1")).save("a cat.png")
    lines = suggested("run", MODEL, "--target", "emulate:f16", *given)
    assert shlex.split(lines[0])[5:-2] == given
    assert "wrote" in follow(lines)


def test_a_device_that_sums_in_f16_is_described_to_fix():
    graph = GraphBuilder()
    graph.save(Path("sum.onnx"), graph.node("ReduceMean", graph.input("x", [2, 512]), out="y", axes=[-1]))
    save_inputs("sum.npz", x=np.random.default_rng(0).uniform(200, 400, (2, 512)).astype("f4"))
    lines = suggested("run", "sum.onnx", "--target", "emulate:f16,accumulator=f16", "--input", "sum.npz")
    assert follow(lines).startswith("PASS  wrote sum.f16.onnx, with 1 node kept")


def test_a_wrong_operator_leads_to_a_reproducer():
    Path("repro").mkdir()
    given = ["run", MODEL, "--target", WRONG, "--input", INPUT]
    assert "Reproducer: repro-2" in follow(suggested(*given))
    assert "my files" not in Path("repro-2/report.md").read_text()
    assert suggested(*given, "--repro", "another") == []


def test_dumps_lead_to_a_reproducer():
    tensors = dump(MODEL, Path("on cpu"), "ort", "--input", INPUT)
    save_dump(Path("on npu"), tensors | {"y": tensors["y"] * 2})
    assert "Reproducer: repro" in follow(suggested("compare", "on cpu", "on npu", "--model", MODEL))


def test_a_stream_that_is_always_wrong_leads_to_run():
    lines = suggested("soak", MODEL, "--target", WRONG, "--input", INPUT, "--iterations", 40)
    assert "wrong-operator  y_Sqrt" in follow(lines)


def test_quantization_leads_to_its_repair():
    rng, graph = np.random.default_rng(0), GraphBuilder()
    weights = rng.normal(size=(32, 16)) * np.logspace(0, -3, 16)
    dense = graph.node("MatMul", graph.input("x", [4, 32]), graph.weight(weights), out="dense")
    graph.save(Path("a b.onnx"), graph.node("Mul", dense, graph.weight(np.logspace(0, 3, 16)), out="y"))
    quantize_dynamic("a b.onnx", "a b.int8.onnx")
    save_inputs("x.npz", x=rng.normal(size=(4, 32)).astype("f4"))
    lines = suggested("run", "a b.onnx", "--target-model", "a b.int8.onnx", "--input", "x.npz")
    assert follow(lines).startswith("PASS  wrote a b.repaired.onnx")


def test_a_repair_that_is_out_of_reach_leads_to_run(rng):
    for name in ("float", "other"):
        graph = GraphBuilder()
        product = graph.node("MatMul", graph.input("x", [1, 3, 8, 8]), graph.weight(rng.normal(size=(8, 8))), out="y")
        graph.save(Path(f"my files/{name}.onnx"), product)
    quantize_dynamic("my files/other.onnx", "my files/int8.onnx")
    lines = suggested("fix", "my files/float.onnx", "--target-model", "my files/int8.onnx", "--input", INPUT, "-o", "o")
    assert follow(lines).startswith("FAIL")


def test_tables_of_steps_lead_to_a_comparison_over_time():
    for name, dtype in (("single", np.float32), ("double", np.float64)):
        rows = [np.linspace(0.1, 0.4, 3).astype("f4").astype(dtype)]
        for _ in range(400):
            rows.append(dtype(3.875) * rows[-1] * (1 - rows[-1]))
        np.savetxt(f"my files/{name}.csv", np.c_[range(401), rows], delimiter=",", header="step,a,b,c", comments="")
    lines = suggested("compare", "my files/double.csv", "my files/single.csv")
    assert "--time-axis 0" in lines[0] and "chaotic" in follow(lines)


def test_only_the_user_knows_the_device_for_a_converted_model():
    assert suggested("fix", MODEL, "--input", INPUT, "-o", "half.onnx") == []


def test_a_secret_is_in_no_command():
    result = report("run", MODEL, "--target", WRONG + ",config.key=hunter2hunter2", "--input", INPUT)
    assert "hunter2" not in json.dumps(result)
    assert "commands" not in root(result) and "--repro" in root(result)["advice"]


def test_python_gets_a_command_unless_its_inputs_are_arrays():
    for inputs, has_command in ((INPUT, True), ({"x": X}, False)):
        advice = whydiff.run(MODEL, target="emulate:f16", inputs=inputs).findings[0].advice
        assert ("`whydiff fix '" in advice, "`whydiff fix`" in advice) == (has_command, not has_command)
