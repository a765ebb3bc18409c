"""Bad input, failing workers, and what the program leaves behind."""

import json
import os
import pty
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from graph_builder import GraphBuilder
from support import call, causes, dump, error, report, root, save_inputs


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--target", "tensorrt"], ["tensorrt", "ort, openvino"]),
        (["--target", "ort:cuda"], ["cuda", "CPU", "lib="]),
        (["--target", "openvino:FPGA"], ["FPGA", "CPU"]),
        (["--target", "ort,speed=9"], ["speed", "opt"]),
        (["--target", "ort,opt=fast"], ["fast", "none"]),
        (["--target", "emulate:f8"], ["f8", "bf16"]),
        (["--target", "ort,lib=/nowhere"], ["/nowhere", "libonnxruntime.so"]),
        (["--target", f"ort,lib={__file__}"], [Path(__file__).name, "lib="]),
        (["--input", "z=z.npy"], ['"z"', "inputs are: x"]),
        (["--input", "missing.npz"], ["missing.npz"]),
        (["--shape", "x=2x4"], ["--shape", "2x4", "2x3"]),
        (["--shape", "x=two"], ["--shape", "1x3x224x224"]),
        (["--min-cosine", "nan"], ["--min-cosine"]),
        (["--output-nodes", "z"], ["--output-nodes", '"z"']),
        (["--frobnicate"], ["--frobnicate", "--help"]),
    ],
)
def test_bad_options(tiny_model, options, words):
    message = error("run", tiny_model, *options)
    assert [word for word in words if word not in message] == []


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"z": np.ones((2, 3), "f4")}, ['"z"', "inputs are: x"]),
        ({"x": np.ones((3, 2), "f4")}, ["3x2", "2x3"]),
        ({"x": np.full((2, 3), 1e300)}, ["1e+300", "f32"]),
        ({"x": np.array([{}], object)}, ["pickle"]),
    ],
)
def test_bad_input_files(tmp_path, tiny_model, arrays, words):
    message = error("run", tiny_model, "--input", save_inputs(tmp_path / "given.npz", **arrays))
    assert [word for word in [*words, "given.npz"] if word not in message] == []


def truncate(path):
    path.write_bytes(path.read_bytes()[:-25])


def edit(change):
    def damage(path):
        model = onnx.load(path)
        change(model.graph)
        onnx.save(model, path)

    return damage


def refer_to(location):
    def change(graph):
        weight = graph.initializer.add(name="w", data_type=1, dims=[1], data_location=onnx.TensorProto.EXTERNAL)
        weight.external_data.add(key="location", value=location)

    return edit(change)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (truncate, "truncated"),
        (lambda path: path.write_text("version https://git-lfs.github.com/spec/v1\n"), "not an ONNX model"),
        (lambda path: path.write_bytes(b""), "not an ONNX model"),
        (Path.unlink, "No such file"),
        (edit(lambda graph: graph.node.pop(0)), 'nothing computes "before"'),
        (edit(lambda graph: graph.node[0].input.__setitem__(0, "y")), "cycle"),
        (edit(lambda graph: setattr(graph.node[1], "op_type", "MatMul")), "valid"),
        (refer_to("gone.bin"), "gone.bin"),
        (refer_to("../outside.bin"), "outside its own folder"),
    ],
)
def test_invalid_models(tiny_model, damage, words):
    damage(tiny_model)
    message = error("run", tiny_model)
    assert (words in message, "tiny.onnx" in message) == (True, True), message


def test_made_up_inputs_are_valid_and_seeded(tmp_path):
    graph = GraphBuilder()
    ids = graph.node("Cast", graph.input("input_ids", ["batch", "length"], np.int64), to=onnx.TensorProto.INT32)
    graph.input("attention_mask", ["batch", "length"], np.int64)
    model = graph.save(tmp_path / "m.onnx", graph.node("Gather", graph.weight(np.eye(5)), ids))
    first, again, other = (
        dump(model, tmp_path / name, "ort", "--shape", "input_ids=2x50", "--seed", seed)
        for name, seed in (("a", 1), ("b", 1), ("c", 2))
    )
    assert set(first["input_ids"].flat) == set(range(5))
    assert first["attention_mask"].tolist() == [[1] * 50] * 2
    assert first["input_ids"].tolist() == again["input_ids"].tolist() != other["input_ids"].tolist()
    assert "made up" in call("run", model).stdout


@pytest.mark.parametrize(("fault", "cause"), [("crash", "crash"), ("hang", "hang"), ("exit", "silent-exit")])
def test_a_failing_worker_is_a_finding(tmp_path, tiny_model, faulty, fault, cause):
    spec, env = faulty(fault)
    limit = ["--timeout", 5] if fault == "hang" else []
    result = report("run", tiny_model, "--target", spec, *limit, env=env)
    assert (causes(result), root(result)["wrong_side"]) == ([cause], "target")
    assert "hello" in root(result)["evidence"]["log"][0]
    assert causes(report("dump", tiny_model, "--on", spec, "-o", tmp_path / "dump", *limit, env=env)) == [cause]
    assert list(tmp_path.iterdir()) == [tiny_model]


def test_a_target_that_disagrees_with_itself(tiny_model, faulty):
    spec, env = faulty("unsteady")
    result = report("run", tiny_model, "--target", spec, env=env)
    assert (root(result)["cause"], root(result)["nodes"]) == ("nondeterministic", ["middle_Exp"])


def test_a_reference_that_disagrees_with_itself_does_not_blame_the_target(tiny_model, faulty):
    spec, env = faulty("unsteady")
    result = report("run", tiny_model, "--reference", spec, env=env)
    assert "unmeasured" in causes(result)
    assert {finding.get("wrong_side") for finding in result["findings"]} <= {None, "reference"}


def processes_marked(marker):
    def is_marked(process):
        try:
            return marker.encode() in (process / "environ").read_bytes()
        except OSError:
            return False

    return [process for process in Path("/proc").glob("[0-9]*") if is_marked(process)]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_nothing_behind(tmp_path, tiny_model, faulty, number):
    spec, env = faulty("hang")
    command = ["whydiff", "dump", tiny_model, "--on", spec, "-o", tmp_path / "dump", "--json", tmp_path / "r.json"]
    process = subprocess.Popen(
        command, env={**env, "TMPDIR": str(tmp_path)}, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    )
    # whydiff, its worker and the worker's child.
    wait_until(lambda: len(processes_marked(f"TMPDIR={tmp_path}\0")) == 3)
    process.send_signal(number)
    assert process.wait() == -number
    wait_until(lambda: not processes_marked(f"TMPDIR={tmp_path}\0"))
    assert list(tmp_path.iterdir()) == [tiny_model]


def test_nothing_of_the_users_is_overwritten(tmp_path, tiny_model):
    original = tiny_model.read_bytes()
    for options in (["--json", tiny_model], ["--json", tiny_model, "--frobnicate"], ["--json", tmp_path / "no/r.json"]):
        assert call("run", tiny_model, *options).returncode == 2
    assert str(tmp_path) in error("dump", tiny_model, "-o", tmp_path)
    assert (tiny_model.read_bytes(), list(tmp_path.iterdir())) == (original, [tiny_model])


def test_a_json_file_comes_beside_the_text(tmp_path, tiny_model):
    assert call("run", tiny_model, "--json", tmp_path / "r.json").stdout.startswith("PASS")
    assert json.loads((tmp_path / "r.json").read_text()) == report("run", tiny_model)


def on_terminal(*args, **variables):
    leader, follower = pty.openpty()
    env = {"PATH": os.environ["PATH"], "TERM": "xterm", **variables}
    subprocess.run(["whydiff", *map(str, args)], stdout=follower, stderr=follower, env=env, check=False)
    os.close(follower)
    text = b""
    with open(leader, "rb", buffering=0) as screen, pytest.raises(OSError):
        while True:
            text += screen.read(4096)
    return text.decode()


def test_a_terminal_gets_progress_and_colour_unless_no_color(tiny_model):
    assert "\033[1;32mPASS" in on_terminal("run", tiny_model)
    plain = on_terminal("run", tiny_model, NO_COLOR="1")
    assert ("running on ort" in plain, "\033" in plain) == (True, False)
    piped = call("run", tiny_model)
    assert (piped.stderr, "\033" in piped.stdout) == ("", False)


def test_control_characters_in_names_never_reach_the_terminal(tmp_path, faulty):
    graph = GraphBuilder()
    x = graph.node("Mul", graph.input("x", [8]), graph.weight(1e3))
    model = graph.save(tmp_path / "m.onnx", graph.node("Mul", x, x, out="\033[2J\x9b\nPASS"))
    spec, env = faulty("crash")
    for done in (
        call("run", model, "--target", "emulate:f16", "-v"),
        call("inspect", model),
        call("run", model, "--target", spec, env=env),
    ):
        assert "\\x1b[2J" in done.stdout
        assert not {"\033", "\x9b"} & set(done.stdout)


def test_inspect_lists_models_and_dumps(tmp_path, tiny_model):
    dump(tiny_model, tmp_path / "dump", "ort")
    for path in (tiny_model, tmp_path / "dump"):
        listed = report("inspect", path)["tensors"]
        assert [tensor["name"] for tensor in listed] == ["x", "before", "middle", "y"]
        assert (listed[0]["role"], listed[0]["dtype"], listed[0]["shape"]) == ("input", "f32", "2x3")


@pytest.mark.parametrize("command", [[], ["run"], ["compare"], ["dump"], ["inspect"]])
def test_help_has_examples(command):
    done = call(*command, "--help")
    assert (done.returncode, ("Examples:" if command else "Where to start:") in done.stdout) == (0, True)


def test_the_working_folder_is_filled_and_not_replaced(tmp_path, tiny_model):
    here = tmp_path / "here"
    here.mkdir()
    before = here.stat().st_ino
    assert call("dump", tiny_model, "-o", ".", cwd=here).returncode == 0
    assert (here.stat().st_ino, len(list(here.glob("*.npy")))) == (before, 4)


def test_a_choice_may_be_typed_in_either_case(tiny_model):
    assert report("run", tiny_model, "--precision", "BF16")["target"]["precision"] == "bf16"
