"""`--repro`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from graph_builder import GraphBuilder
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from support import call, dump, error, report, root, save_dump, save_inputs
from test_runtime_bugs import CASES, filler, is_wrong_on_ort, pad_then_pool

FAILING = [folder for folder in sorted(CASES.iterdir()) if json.loads((folder / "case.json").read_text())["causes"]]
WITHOUT_ONNX = (
    "import runpy, sys; sys.modules.update(onnx=None, whydiff=None); runpy.run_path(sys.argv[1], None, '__main__')"
)


def run_script(folder, **env):
    """With no whydiff on PATH, no onnx package, and another current folder."""
    command = [sys.executable, "-c", WITHOUT_ONNX, folder / "reproduce.py"]
    return subprocess.run(
        command, capture_output=True, text=True, cwd="/", env={"HOME": str(folder.parent), **env}, timeout=120
    )


def assert_script_fails(folder):
    done = run_script(folder)
    assert (done.returncode, "FAIL: " in done.stderr) == (1, True), done.stderr


def tensors_in(folder, kind):
    tensors = map(onnx.load_tensor, sorted(folder.glob(f"test_data_set_0/{kind}_*.pb")))
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}


def op_types(folder):
    return [node.op_type for node in onnx.load(folder / "model.onnx").graph.node]


def buried(folder, path):
    """The case, with nodes before and after it up to a hundred."""
    model = onnx.load(folder / "model.onnx")
    around = GraphBuilder()
    first = model.graph.input[0].name
    fed = first
    # OpenVINO would narrow an int64 in the first Neg, which would then be the root cause.
    is_integer = model.graph.input[0].type.tensor_type.elem_type == TensorProto.INT64
    for _ in range(0 if is_integer else 40):
        fed = around.node("Neg", fed, out=f"before{len(around.nodes)}")
    for node in model.graph.node:
        node.input[:] = [fed if name == first else name for name in node.input]
    around.nodes += model.graph.node
    last = around.node("Cast", "y", out="wide", to=TensorProto.FLOAT)
    while len(around.nodes) < 100:
        last = around.node("Neg", last, out=f"after{len(around.nodes)}")
    graph = helper.make_graph(
        around.nodes, "buried", model.graph.input, [onnx.ValueInfoProto(name=last)], model.graph.initializer
    )
    onnx.save(helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version), path)
    return path


@pytest.mark.parametrize("case_folder", FAILING, ids=lambda folder: folder.name)
def test_a_buried_case_comes_out_no_larger(tmp_path, case_folder):
    case = json.loads((case_folder / "case.json").read_text())
    target = case["target"].replace("openvino", "openvino,precision=f32")
    folder = tmp_path / "repro"
    result = report(
        "run",
        buried(case_folder, tmp_path / "m.onnx"),
        "--target",
        target,
        "--input",
        case_folder / "inputs.npz",
        "--repro",
        folder,
    )
    # One of the faults needs a processor without VNNI.
    if target == "ort" and not is_wrong_on_ort(case_folder):
        assert (result["verdict"], folder.exists()) == ("pass", False)
        return
    reproducer = result["reproducer"]
    assert (reproducer["reproduced"], reproducer["script_fails"]) == (True, True)
    assert set(reproducer["nodes"]) & set(case["nodes"])
    assert len(op_types(folder)) <= len(onnx.load(case_folder / "model.onnx").graph.node)
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    assert_script_fails(folder)
    text = (folder / "report.md").read_text()
    assert result["target"]["version"] in text
    assert str(tmp_path) not in text


@pytest.fixture
def padded(tmp_path, rng):
    graph = GraphBuilder()
    features = graph.node("Conv", graph.input("x", [1, 4, 64, 64]), graph.weight(rng.normal(size=(32, 4, 1, 1)) / 9))
    return graph.save(tmp_path / "m.onnx", filler(graph, pad_then_pool(graph, features, "a"), 3))


def test_the_script_passes_once_the_fault_is_gone(tmp_path, padded):
    folder = tmp_path / "repro"
    report("run", padded, "--repro", folder)
    assert op_types(folder) == ["Pad", "MaxPool"]
    inputs, (expected,) = tensors_in(folder, "input"), tensors_in(folder, "output").values()
    assert max(max(tensor.shape) for tensor in inputs.values()) < 16
    np.testing.assert_array_equal(ReferenceEvaluator(str(folder / "model.onnx")).run(None, inputs)[0], expected)
    script = folder / "reproduce.py"
    assert subprocess.run(["ruff", "check", "--isolated", "--no-cache", script]).returncode == 0
    script.write_text(script.read_text().replace("ORT_ENABLE_ALL", "ORT_DISABLE_ALL"))
    done = run_script(folder)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "PASS")


def test_none_of_the_users_values_or_metadata_is_handed_over(tmp_path, rng):
    model = onnx.load(CASES / "layernorm-keepdims0/model.onnx")
    model.doc_string = model.graph.name = model.graph.node[0].doc_string = "secret"
    helper.set_model_props(model, {"owner": "secret"})
    onnx.save(model, tmp_path / "m.onnx")
    x = rng.normal(size=(5, 5)).astype("f4")
    folder = tmp_path / "repro"
    result = report("run", tmp_path / "m.onnx", "--input", save_inputs(tmp_path / "x.npz", x=x), "--repro", folder)
    assert (result["reproducer"]["survives_random_values"], result["reproducer"]["original_tensors"]) == (True, [])
    written = b"".join(path.read_bytes() for path in folder.rglob("*.*"))
    weights = [numpy_helper.to_array(tensor) for tensor in model.graph.initializer]
    values = np.concatenate([x.ravel(), *(weight.ravel() for weight in weights if np.ptp(weight) > 0)])
    assert b"secret" not in written
    assert not [value for value in values if value.tobytes() in written]


def test_a_fault_that_needs_the_users_values_says_so(tmp_path):
    graph = GraphBuilder()
    difference = graph.node("Sub", graph.input("a", [64]), graph.input("b", [64]), out="y")
    a = np.linspace(1000, 2000, 64, dtype="f4")
    inputs = save_inputs(tmp_path / "x.npz", a=a, b=a + np.float32(0.3))
    folder = tmp_path / "repro"
    arguments = ["run", graph.save(tmp_path / "m.onnx", difference), "--target", "emulate:f16", "--input", inputs]
    reproducer = report(*arguments, "--repro", folder)["reproducer"]
    assert (reproducer["survives_random_values"], reproducer["original_tensors"]) == (False, ["a", "b"])
    assert np.isin(tensors_in(folder, "input")["a"], a).all()
    assert_script_fails(folder)


def test_an_input_stays_an_input(tmp_path):
    """OpenVINO's Tile is right when its repeats are a constant."""
    case = Path(os.environ["ONNX_TEST_DATA"]) / "node/test_tile"
    inputs = save_inputs(tmp_path / "inputs.npz", **tensors_in(case, "input"))
    folder = tmp_path / "repro"
    result = report(
        "run", case / "model.onnx", "--target", "openvino,precision=f32", "--input", inputs, "--repro", folder
    )
    assert (result["reproducer"]["reproduced"], sorted(tensors_in(folder, "input"))) == (True, ["x", "y"])


def test_a_dump_gives_the_recorded_output_and_is_not_rerun(tmp_path, tiny_model):
    tensors = dump(tiny_model, tmp_path / "cpu", "ort")
    tensors["middle"][1, 2] += 1
    tensors["y"] = -tensors["middle"]
    folder = tmp_path / "repro"
    arguments = ["compare", tmp_path / "cpu", save_dump(tmp_path / "npu", tensors), "--model", tiny_model]
    reproducer = report(*arguments, "--repro", folder)["reproducer"]
    assert (reproducer["reproduced"], "survives_random_values" in reproducer, op_types(folder)) == (
        False,
        False,
        ["Exp"],
    )
    np.testing.assert_array_equal(tensors_in(folder, "input")["before"], tensors["before"])
    np.testing.assert_array_equal(tensors_in(folder, "device_output")["middle"], tensors["middle"])
    np.testing.assert_allclose(tensors_in(folder, "output")["middle"], np.exp(tensors["before"]), rtol=1e-6)
    assert "not rerun" in (folder / "report.md").read_text()
    assert "not rerun" in call(*arguments, "--repro", tmp_path / "again").stdout
    assert_script_fails(folder)


def test_the_reproducer_of_one_rank_is_kept_when_another_decides(tmp_path, tiny_model):
    right = dump(tiny_model, tmp_path / "right", "ort")
    for side in ("cpu", "npu"):
        (tmp_path / side).mkdir()
    for rank, spoiled in enumerate([["y"], ["middle", "y"]]):
        save_dump(tmp_path / f"cpu/rank{rank}", right)
        save_dump(tmp_path / f"npu/rank{rank}", right | {name: 2 * right[name] for name in spoiled})
    folder = tmp_path / "repro"
    result = report("compare", tmp_path / "cpu", tmp_path / "npu", "--model", tiny_model, "--repro", folder)
    assert (root(result)["nodes"], result["reproducer"]["nodes"]) == (["middle_Exp"], ["y_Neg"])
    assert result["reproducer"]["bytes"] == sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_a_wrong_reference_is_reproduced_on_the_reference(tmp_path, padded):
    result = report("run", padded, "--reference", "ort", "--target", "exact", "--repro", tmp_path / "repro")
    assert (root(result)["wrong_side"], result["reproducer"]["script_fails"]) == ("reference", True)


@pytest.mark.parametrize("fault", ["crash", "exit", "unsteady"])
def test_a_worker_that_dies_or_varies(tmp_path, tiny_model, faulty, fault):
    spec, env = faulty(fault)
    folder = tmp_path / "repro"
    reproducer = report("run", tiny_model, "--target", spec, "--repro", folder, env=env)["reproducer"]
    assert (reproducer["reproduced"], reproducer["script_fails"], len(op_types(folder))) == (True, False, 1)
    # The installed package is healthy.
    assert run_script(folder).stdout.splitlines()[-1] == "PASS"


def test_names_and_settings_stay_text(tmp_path):
    name = 'a"\\\n```\n<img src=x>'
    graph = GraphBuilder()
    model = graph.save(tmp_path / "m.onnx", pad_then_pool(graph, graph.input(name, [1, 2, 6, 6]), name))
    folder = tmp_path / "repro"
    result = report("run", model, "--target", f"ort,config.some.key={name}", "--repro", folder)
    assert result["reproducer"]["script_fails"]
    outside_blocks = (folder / "report.md").read_text().split("```")[::2]
    assert "<img" not in "".join(outside_blocks)


def test_nothing_is_written_without_a_fault_or_a_model(tmp_path, tiny_model):
    dump(tiny_model, tmp_path / "cpu", "ort")
    for arguments in (["run", tiny_model], ["compare", tmp_path / "cpu", tmp_path / "cpu"]):
        notes = report(*arguments, "--repro", tmp_path / "repro")["notes"]
        assert (notes[:-1], (tmp_path / "repro").exists()) == (report(*arguments).get("notes", []), False)


def test_a_folder_with_files_is_refused(tmp_path, padded):
    assert "not an empty folder" in error("run", padded, "--repro", tmp_path)


RUNNER = """
import os, onnxruntime

def load(model_path, options):
    text = open(model_path, "rb").read()
    session = onnxruntime.InferenceSession(text.replace(b"Exp", b"Sin") if options["fault"] == "wrong" else text)
    def infer(inputs):
        if b"Exp" in text and options["fault"] == "exit":
            os._exit(0)
        if b"Exp" in text and options["fault"] == "raise":
            raise RuntimeError("device lost")
        return dict(zip([output.name for output in session.get_outputs()], session.run(None, inputs)))
    return infer
"""


@pytest.mark.parametrize("fault", ["wrong", "exit", "raise"])
def test_a_runner_comes_along(tmp_path, tiny_model, fault):
    (tmp_path / "device.py").write_text(RUNNER)
    folder = tmp_path / "repro"
    result = report(
        "run", tiny_model, "--target", f"python:{tmp_path}/device.py,config.fault={fault}", "--repro", folder
    )
    assert (result["reproducer"]["script_fails"], op_types(folder)) == (True, ["Exp"])
