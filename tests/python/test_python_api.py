"""`whydiff.compare`, `whydiff.run` and their report."""

import array
import json
import os
import pickle
import signal
import subprocess
import sys
import sysconfig
import textwrap
import threading
import time

import ml_dtypes
import numpy as np
import pytest
import whydiff
from graph_builder import GraphBuilder
from support import PYTHON_ENV, call, dump, report, save_dump
from test_html import HOSTILE
from whydiff.testing import assert_agrees


class OnlyDLPack:
    def __init__(self, values):
        self.values = values

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)


def layers(rng):
    return {name: rng.normal(size=(4, 32)).astype("f4") for name in ["input", "layer2", "layer10", "0", "head"]}


def broken_from(tensors, first):
    names = list(tensors)
    return {name: values * (1 + (names.index(name) >= names.index(first))) for name, values in tensors.items()}


def in_python(code, *args):
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, args)], capture_output=True, text=True, env=PYTHON_ENV
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_paths_give_what_the_command_gives(tmp_path, tiny_model):
    tensors = dump(tiny_model, tmp_path / "cpu", "ort")
    npu = save_dump(tmp_path / "npu", broken_from(tensors, "middle"))
    result = whydiff.compare(tmp_path / "cpu", str(npu), model=tiny_model)
    arguments = ["compare", tmp_path / "cpu", npu, "--model", tiny_model]
    expected = report(*arguments, "--html", tmp_path / "page.html")
    assert json.loads(result.to_json()) == expected
    assert (result.verdict, bool(result), result.notes) == (expected["verdict"], False, expected["notes"])
    assert (f"{result}\n", result.to_html()) == (call(*arguments).stdout, (tmp_path / "page.html").read_text())
    (finding,) = result.findings
    assert (finding.cause, finding.nodes, finding.confirmed) == ("wrong-operator", ["middle_Exp"], True)
    assert finding.evidence["pattern"] == "constant-factor"
    tensor = result.tensors[2]
    assert (tensor.name, tensor.op_type, tensor.shape, tensor.meets_requirement) == ("middle", "Exp", (2, 3), False)
    assert tensor.metrics.relative_l2 == pytest.approx(1)


def test_a_dict_is_in_execution_order_and_pairs_with_files(tmp_path, rng):
    reference = layers(rng)
    target = broken_from(reference, "layer10")
    for other in (target, save_dump(tmp_path / "npu", target)):
        result = whydiff.compare(reference, other)
        assert [tensor.name for tensor in result.tensors] == list(reference)
        assert [(finding.cause, finding.tensor) for finding in result.findings] == [("divergence", "layer10")]
    assert whydiff.compare(reference, target, max_relative_l2=1.5).verdict == "pass"
    assert whydiff.compare(reference, target, output_nodes="layer2").verdict == "pass"


@pytest.mark.parametrize("names", [["boxes", "scores"], ["495", "12", "30"], ["layer2", "layer1"], ["output", "h"]])
def test_between_dicts_every_array_decides(rng, names):
    reference = {name: rng.normal(size=8) for name in names}
    for name in names:
        result = whydiff.compare(reference, reference | {name: -reference[name]})
        assert (result.verdict, result.findings[0].tensor) == ("fail", name)
        assert [tensor.name for tensor in result.tensors] == names
        fewer = {key: values for key, values in reference.items() if key != name}
        result = whydiff.compare(reference, fewer)
        assert (result.verdict, result.unpaired["reference"]) == ("inconclusive", [name])
        assert whydiff.compare(reference, fewer, output_nodes=list(fewer)).verdict == "pass"


def test_arrays_are_transposed_only_when_a_map_says_so(tmp_path, rng):
    cube, image = rng.normal(size=(1, 6, 6, 6)), rng.normal(size=(1, 3, 4, 5))
    assert whydiff.compare(cube, cube.transpose(0, 2, 3, 1)).verdict == "fail"
    assert whydiff.compare(image, image.transpose(0, 2, 3, 1)).verdict == "inconclusive"
    (tmp_path / "map.toml").write_text('[[target]]\nlayout = "NHWC"\n')
    assert whydiff.compare(image, image.transpose(0, 2, 3, 1), map_file=tmp_path / "map.toml").verdict == "pass"


def test_python_numbers_are_compared():
    assert [
        tensor.meets_requirement for tensor in whydiff.compare({"a": 1.0, "b": 3}, {"a": 1.001, "b": 4}).tensors
    ] == [True, False]


def test_arrays_are_replayed_with_a_model(tiny_model, rng):
    x = rng.normal(size=(2, 3)).astype("f4")
    y = -np.exp(np.maximum(x, 0))
    assert whydiff.compare(y, y, model=tiny_model, inputs=x).verdict == "pass"
    finding = whydiff.compare({"y": y}, {"y": y + 1}, model=tiny_model, inputs={"x": x}).findings[0]
    assert (finding.cause, finding.wrong_side) == ("wrong-operator", "target")


VIEWS = {
    "transposed": lambda a: a.transpose(2, 0, 1),
    "reversed": lambda a: a[::-1, :, ::-2],
    "broadcast": lambda a: np.broadcast_to(a[:, :1], a.shape),
    "scalar": lambda a: a[1, 2, 3],
    "big-endian": lambda a: a.astype(">f4"),
    "unaligned": lambda a: np.frombuffer(b"-" + a.tobytes(), "f4", offset=1).reshape(a.shape),
    "field": lambda a: np.rec.fromarrays([a, a.astype("i1")]).f0,
    "f16": lambda a: a.astype("f2")[:, 1:],
    "bf16": lambda a: a.astype(ml_dtypes.bfloat16).T,
    "f8": lambda a: a.astype(ml_dtypes.float8_e4m3fn)[1:],
    "i64": lambda a: (a * 9).astype("i8").T,
    "bool": lambda a: (a > 0)[:, ::2],
}


@pytest.mark.parametrize("kind", VIEWS)
def test_any_view_is_read_as_numpy_reads_it(rng, kind):
    # Longer than one read, which ends within a row.
    view = VIEWS[kind](rng.normal(size=(7, 101, 203)).astype("f4"))
    (tensor,) = whydiff.compare(np.array(view, "f8", order="C"), view).tensors
    assert (tensor.shape, tensor.metrics.count, tensor.metrics.unequal_count) == (view.shape, view.size, 0)


@pytest.mark.parametrize("wrap", [OnlyDLPack, memoryview, lambda values: array.array("f", values)])
def test_either_protocol_is_enough(wrap):
    metrics = whydiff.compare(np.zeros(3), wrap(np.array([0, 0, 2], "f4"))).tensors[0].metrics
    assert (metrics.max_abs, metrics.relative_l2) == (2, float("inf"))


def test_no_array_is_copied():
    code = """
        import resource, ml_dtypes, numpy as np, whydiff
        peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        dense, halves = np.ones((4096, 8192), "f4"), np.ones((8192, 4096), ml_dtypes.bfloat16)
        before = peak()
        print(whydiff.compare({"a": dense}, {"a": halves.T}).verdict, peak() - before < 32)
    """
    assert in_python(code).split() == ["pass", "True"]


@pytest.mark.parametrize(
    ("arguments", "options", "kind", "words"),
    [
        (["absent.npy", np.ones(2)], {}, whydiff.Error, "absent.npy"),
        (["\udcff\x1b.npy", np.ones(2)], {}, whydiff.Error, r"\\x1b.npy"),
        (["", np.ones(2)], {}, whydiff.Error, "reference is an empty path"),
        ([{}, np.ones(2)], {}, whydiff.Error, "holds no arrays"),
        ([np.ones(2), {"a": [1, 2]}], {}, TypeError, '"a" of <target> has the type list'),
        ([np.ones(2), {3: np.ones(2)}], {}, TypeError, "the key 3"),
        ([np.ones(2), np.array(["a"])], {}, TypeError, "holds <U1"),
        ([np.ones(2), np.ones(2, complex)], {}, whydiff.Error, "complex"),
        ([b"cpu/", b"npu/"], {}, TypeError, "reference is bytes"),
        ([np.ones(2)] * 2, {"model": ""}, whydiff.Error, "model is an empty path"),
        ([np.ones(2)], {}, TypeError, "target is missing"),
        ([np.ones(2)] * 2, {"atol": float("nan")}, whydiff.Error, "atol is nan"),
        ([{"a": 2**63}, {"a": 1}], {}, whydiff.Error, "more than 64 bits"),
        ([np.ones(2)] * 2, {"atol": 10**400}, TypeError, "atol cannot be"),
        ([np.ones(2)] * 2, {"atol": "1"}, TypeError, "atol cannot be '1'"),
        ([np.ones(2)] * 2, {"precision": "i8"}, whydiff.Error, "precision"),
        ([np.ones(2)] * 2, {"inputs": np.ones(2)}, whydiff.Error, "only with the model"),
        ([np.ones(2)] * 2, {"repro": "folder"}, whydiff.Error, "Give model too"),
    ],
)
def test_bad_input_raises(arguments, options, kind, words):
    with pytest.raises(kind, match=words):
        whydiff.compare(*arguments, **options)


def test_run_takes_arrays_and_samples(tmp_path, tiny_model):
    small, large = np.zeros((2, 3), "f4"), np.full((2, 3), 20, "f4")
    assert json.loads(whydiff.run(tiny_model).to_json()) == report("run", tiny_model)
    assert whydiff.run(tiny_model, target="emulate:f16", inputs={"x": small}).verdict == "pass"
    result = whydiff.run(tiny_model, target="emulate:f16", inputs=[small, {"x": large}], repro=tmp_path / "repro")
    assert (result.findings[0].cause, result.findings[0].nodes) == ("overflow", ["middle_Exp"])
    assert json.loads(result.to_json())["samples"]["diagnosed"] == "<inputs[1]>"
    assert {"model.onnx", "report.md"} <= {path.name for path in (tmp_path / "repro").iterdir()}
    for inputs, words in [({"z": small}, '"z", which is not an input'), (small.T, "has the shape 3x2")]:
        with pytest.raises(whydiff.Error, match=words):
            whydiff.run(tiny_model, inputs=inputs)


def test_run_fixes_dynamic_axes(tmp_path):
    graph = GraphBuilder()
    model = graph.save(tmp_path / "m.onnx", graph.node("Neg", graph.input("x", ["n", 3])))
    assert whydiff.run(model, shapes={"x": (5, 3)}).tensors[0].shape == (5, 3)


def waiting_runner(folder):
    """It writes its process id to `started`, and dies once there is a file `go`."""
    (folder / "runner.py").write_text(
        "import os, pathlib, time\n"
        "def load(path, options):\n"
        "    here = pathlib.Path(__file__).parent\n"
        "    (here / 'id').write_text(str(os.getpid()))\n"
        "    (here / 'id').rename(here / 'started')\n"
        "    while not (here / 'go').exists():\n"
        "        time.sleep(0.01)\n"
        "    os.abort()\n"
    )
    return f"python:{folder}/runner.py"


def once_started(folder, action):
    def wait_and_act():
        while not (folder / "started").exists():
            time.sleep(0.01)
        action()

    threading.Thread(target=wait_and_act, daemon=True).start()


def test_other_threads_run_meanwhile_and_a_crash_is_a_finding(tmp_path, tiny_model):
    once_started(tmp_path, (tmp_path / "go").touch)
    # If the lock were held, the thread could not release the runner, and this would be a hang.
    assert whydiff.run(tiny_model, target=waiting_runner(tmp_path), timeout=60).findings[0].cause == "crash"


def test_compare_releases_the_lock():
    code = """
        import sys, threading, numpy as np, whydiff
        sys.setswitchinterval(1000)  # Only a call that gives the lock up now lets the other thread run.
        gate, seen = threading.Lock(), []
        gate.acquire()
        threading.Thread(target=lambda: seen.append(gate.acquire())).start()
        values = np.broadcast_to(np.ones(4096, "f4"), (1 << 14, 4096))
        gate.release()
        whydiff.compare(values, values)
        print(seen)
    """
    assert in_python(code) == "[True]\n"


def test_ctrl_c_ends_the_call_and_its_worker(tmp_path, tiny_model):
    code = f"""
        import signal, whydiff
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            whydiff.run({str(tiny_model)!r}, target={waiting_runner(tmp_path)!r})
        except KeyboardInterrupt:
            print(whydiff.run({str(tiny_model)!r}).verdict, flush=True)
            input()
    """
    command = [sys.executable, "-c", textwrap.dedent(code)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=PYTHON_ENV) as python:
        once_started(tmp_path, lambda: python.send_signal(signal.SIGINT))
        assert python.stdout.readline() == b"pass\n"
        with pytest.raises(ProcessLookupError):
            os.kill(int((tmp_path / "started").read_text()), 0)
        python.communicate(b"\n")


def test_python_may_exit_while_a_daemon_thread_compares():
    code = """
        import threading, time, numpy as np, whydiff
        def forever(values=np.ones(1000)):
            while True:
                whydiff.compare(values, values)
        threading.Thread(target=forever, daemon=True).start()
        time.sleep(0.2)
        print("done")
    """
    assert in_python(code) == "done\n"


def test_a_runtime_is_found_where_import_would_find_it(tiny_model):
    code = "import sys; sys.path += sys.argv[2:]; import whydiff; print(whydiff.run(sys.argv[1]).verdict)"
    command = ["/usr/bin/python3", "-c", code, tiny_model, PYTHON_ENV["PYTHONPATH"], sysconfig.get_path("platlib")]
    assert subprocess.run(command, env={}, capture_output=True, text=True).stdout == "pass\n"


def test_a_notebook_gets_the_page_in_a_frame():
    shown = whydiff.compare({HOSTILE: np.ones(3)}, {HOSTILE: -np.ones(3)})._repr_html_()
    assert shown.startswith("<iframe")
    assert (shown.count("<"), shown.count('"'), "FAIL" in shown) == (2, 8, True)


def test_a_pickled_report_is_whole(rng):
    reference = layers(rng)
    result = whydiff.compare(reference, broken_from(reference, "head"))
    copy = pickle.loads(pickle.dumps(result))
    assert b"_report" not in pickle.dumps(result)
    assert (copy.verdict, copy.findings, copy.tensors) == ("fail", result.findings, result.tensors)
    assert (copy.to_html(), copy.to_text(verbose=True)) == (result.to_html(), result.to_text(verbose=True))


def test_a_pickle_of_version_1_opens():
    state = b'(dVversion\nI1\nsVverdict\nVpass\nsVjson\nV{"findings": []}\nsVhtml\nVh\nsVtext\nVt\nsVverbose\nVv\ns'
    stored = pickle.loads(b"\x80\x02cwhydiff\nReport\n)\x81" + state + b"b.")
    assert (stored.verdict, stored.findings, stored.to_html(), str(stored)) == ("pass", [], "h", "t")


def test_assert_agrees_gives_the_diagnosis(tiny_model, rng):
    reference = layers(rng)
    assert assert_agrees(reference, reference).verdict == "pass"
    with pytest.raises(AssertionError, match=r"(?s)FAIL.*divergence.*layer10"):
        assert_agrees(reference, broken_from(reference, "layer10"))
    with pytest.raises(AssertionError, match="INCONCLUSIVE"):
        assert_agrees(np.ones(3), np.ones(4))
    with pytest.raises(AssertionError, match="overflow"):
        assert_agrees(whydiff.run(tiny_model, target="emulate:f16", inputs=np.full((2, 3), 20, "f4")))


def test_the_package_needs_no_other():
    assert in_python("import sys, whydiff; print({'numpy', 'torch', 'dask'} & set(sys.modules))") == "set()\n"


def test_callers_are_type_checked(tmp_path):
    (tmp_path / "caller.py").write_text(
        "import pathlib, numpy as np, whydiff\n"
        "report = whydiff.compare({'a': np.ones(2)}, pathlib.Path('npu'), model='m.onnx')\n"
        "report.findings[0].nodes[0].upper()\n"
        "whydiff.run('m.onnx', inputs=[np.ones(2)], atol='small')\n"
    )
    command = [sys.executable, "-m", "mypy", "--strict", "caller.py"]
    lines = subprocess.run(command, cwd=tmp_path, env=PYTHON_ENV, capture_output=True, text=True).stdout.splitlines()
    assert (len(lines), lines[0][:39]) == (2, 'caller.py:4: error: Argument "atol" to '), lines
