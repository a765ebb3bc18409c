"""Each command has a function, each flag a keyword, and both give the same result."""

import inspect
import json
import pickle
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import whydiff
from decoders.onnx_models import tiny_llama, write_decoder
from freeze_release import COMMANDS, RELEASES, flags_of
from graph_builder import GraphBuilder
from PIL import Image
from support import PYTHON_ENV, call, dump, report, save_dump

RENAMED = {"input": "inputs", "shape": "shapes", "map": "map_file", "memory": "memory_mib"}
RENAMED |= {"from": "from_", "async": "async_"}
OPENCL = {"reference": "opencl:rusticl", "target": "opencl:rusticl"}
OPENCL_FLAGS = "--reference opencl:rusticl --target opencl:rusticl"
IMAGE = {"mean": [1, 2.5, 3], "scale": "1/255", "channel_order": "BGR"}
IMAGE_FLAGS = "--mean 1,2.5,3 --scale 1/255 --channel-order bgr"
MEASURED = "second|latency|throughput|memory|growth|fps"
FLAT = {"inputs": {"x": Path("x.bin")}, "input_layout": "nhwc", "input_dtype": "f16"}
FLAT_FLAGS = "--input x=x.bin --input-layout NHWC --input-dtype f16"


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("keywords"), np.random.default_rng(0)
    shutil.copytree(RELEASES / "0.1.0/kernel", folder / "kernel")
    graph = GraphBuilder()
    model = graph.save(
        folder / "m.onnx", graph.node("Tanh", graph.node("Neg", graph.input("x", [1, 3, 4, 4]), out="h"), out="y")
    )
    write_decoder(folder / "decoder.onnx", *tiny_llama(), "plain")
    Image.fromarray(rng.integers(0, 256, (4, 4, 3), "u1")).save(folder / "cat.png")
    rng.normal(size=48).astype("f2").tofile(folder / "x.bin")
    tensors = dump(model, folder / "cpu", "exact")
    save_dump(folder / "npu", tensors | {"y": -tensors["y"]} | {f"extra{i}": np.ones(i + 1) for i in range(12)})
    for side, factor in (("a", 1), ("b", 1.01)):
        save_dump(folder / side, {"y": tensors["y"] * factor})
        np.save(folder / f"{side}.npy", np.sin(np.arange(120.0) * factor).reshape(3, 40))
    call("compare", "cpu", "npu", "--csv", "result.csv", cwd=folder)
    (folder / "clinfo.txt").write_text("Number of platforms 0\n")
    (folder / "dies.py").write_text("import os\ndef load(path, options):\n    os.abort()\n")
    return folder


@pytest.fixture
def files(originals, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(originals, tmp_path / "files"))
    monkeypatch.setenv("RUSTICL_ENABLE", "llvmpipe")


def test_every_command_has_a_function():
    listed = re.findall(r"^  ([a-z]+)  +[A-Z]", call("--help").stdout, re.MULTILINE)
    assert sorted(listed) == sorted(COMMANDS)
    assert set(listed) <= set(whydiff.__all__)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_has_a_keyword_and_every_keyword_is_explained(command):
    function = getattr(whydiff, command)
    keywords = set(inspect.signature(function).parameters)
    names = {flag[2:].replace("-", "_") for flag in flags_of(command) if flag.startswith("--")} - {"help"}
    renamed = RENAMED | ({"prompt": "prompts"} if command == "fix" else {})
    assert "json" in names
    assert {renamed.get(name, name) for name in names} - keywords == set()
    assert set(re.findall(r"^    (\w+): ", function.__doc__, re.MULTILINE)) == keywords


def written():
    """Takes away what a call wrote."""
    contents = {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}
    shutil.rmtree("out")
    return contents


@pytest.mark.parametrize(
    ("line", "arguments", "keywords"),
    [
        (
            "run m.onnx --threads 1 --memory 0.5 --verbose --csv out/c",
            ["m.onnx"],
            {"threads": 1, "memory_mib": 0.5, "verbose": True, "csv": "out/c"},
        ),
        (f"run m.onnx --input cat.png {IMAGE_FLAGS}", ["m.onnx"], {"inputs": "cat.png", **IMAGE}),
        (f"run m.onnx {FLAT_FLAGS}", ["m.onnx"], FLAT),
        ("compare cpu npu -v --csv out/c --threads 3", ["cpu", "npu"], {"verbose": True, "csv": "out/c", "threads": 3}),
        ("compare a.npy b.npy --time-axis -1", ["a.npy", "b.npy"], {"time_axis": -1}),
        (f"compare a b --model m.onnx {FLAT_FLAGS}", ["a", "b"], {"model": "m.onnx", **FLAT}),
        (
            f"compare a b --model m.onnx --input cat.png {IMAGE_FLAGS}",
            ["a", "b"],
            {"model": "m.onnx", "inputs": "cat.png", **IMAGE},
        ),
        (
            "generate decoder.onnx --prompt-ids 5,9 --tokens 2 -v --threads 1",
            ["decoder.onnx"],
            {"prompt_ids": [5, 9], "tokens": 2, "verbose": True, "threads": 1},
        ),
        (
            f"fix m.onnx -o out/m.onnx --input cat.png {IMAGE_FLAGS} -v",
            ["m.onnx", "out/m.onnx"],
            {"inputs": "cat.png", "verbose": True, **IMAGE},
        ),
        (
            f"fix m.onnx -o out/m.onnx --precision f16 {FLAT_FLAGS}",
            ["m.onnx", "out/m.onnx"],
            {"precision": "f16", **FLAT},
        ),
        (f"dump m.onnx -o out/d --on emulate:f16 {FLAT_FLAGS}", ["m.onnx", "out/d"], {"on": "emulate:f16", **FLAT}),
        ("dump m.onnx -o out/d --seed 7 -v", ["m.onnx", "out/d"], {"seed": 7, "verbose": True}),
        ("inspect m.onnx", ["m.onnx"], {}),
        ("inspect npu -v", ["npu"], {"verbose": True}),
        ("advise result.csv -o out/new/a --input-nodes x", ["result.csv"], {"output": "out/new/a", "input_nodes": "x"}),
        ("advise result.csv --output-nodes h --atol 9", ["result.csv"], {"output_nodes": ["h"], "atol": 9}),
        ("doctor --explain -999", [], {"explain": -999}),
        ("doctor --from clinfo.txt -v", [], {"from_": "clinfo.txt", "verbose": True}),
        (f"kernel kernel/case.toml {OPENCL_FLAGS}", ["kernel/case.toml"], OPENCL),
    ],
    ids=lambda value: value[:50] if isinstance(value, str) else "",
)
def test_a_function_prints_and_writes_what_its_command_does(files, line, arguments, keywords):
    function = getattr(whydiff, line.split()[0])
    outputs = {kind: f"out/{kind}" for kind in ("json", "html") if kind in inspect.signature(function).parameters}
    Path("out").mkdir()
    done = call(*shlex.split(line), *(f"--{kind}={path}" for kind, path in outputs.items()))
    assert done.stderr == ""
    expected = written()
    Path("out").mkdir()
    result = function(*arguments, **keywords, **outputs)
    assert written() == expected
    for each in (result, pickle.loads(pickle.dumps(result))):
        assert (str(each), each.to_json()) == (done.stdout.rstrip(), expected[Path("out/json")].decode())
        assert [tensor.name for tensor in each.tensors] == [
            t["name"] for t in json.loads(each.to_json()).get("tensors", [])
        ]


def without_measurements(value):
    if isinstance(value, dict):
        return {key: without_measurements(member) for key, member in value.items() if not re.search(MEASURED, key)}
    return [without_measurements(member) for member in value] if isinstance(value, list) else value


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        (
            "--iterations 12 --requests 2 --policy fresh --async --samples 3 --max-growth 500",
            {"iterations": 12, "requests": 2, "policy": "fresh", "async_": True, "samples": 3, "max_growth": 500},
        ),
        (
            "--iterations 6 --sync --batch 2 --policy reuse --reference ort",
            {"iterations": 6, "async_": False, "batch": 2, "policy": "reuse", "reference": "ort"},
        ),
    ],
)
def test_soak(files, flags, keywords):
    result = whydiff.soak("m.onnx", output="results", **keywords)
    assert without_measurements(json.loads(result.to_json())) == without_measurements(
        report("soak", "m.onnx", *flags.split())
    )
    assert (result.verdict, result.soak["policy"], result.tensors) == ("pass", keywords["policy"], [])
    assert Path("results/throughput_report.txt").read_text().startswith("Throughput : ")


def test_soak_runs_several_models_for_a_time(files):
    result = whydiff.soak(["m.onnx", shutil.copy("m.onnx", "n.onnx")], duration=0.2, policy="reuse", sync=True)
    assert (result.verdict, "n.onnx" in result.to_json()) == ("pass", True)


def test_doctor_probes_this_machine(files):
    result, expected = whydiff.doctor(), report("doctor")
    assert (result.verdict, result.doctor["devices"]) == (expected["verdict"], expected["devices"])


def test_each_commands_own_results_are_on_the_report(files):
    names = ("generation", "fix", "soak", "kernel", "doctor", "ascend")
    for name, result in [
        ("ascend", whydiff.advise("result.csv")),
        ("kernel", whydiff.compare("a.npy", "b.npy", time_axis=1)),
        ("doctor", whydiff.doctor(explain="CL_OUT_OF_RESOURCES")),
    ]:
        assert [each for each in names if getattr(result, each)] == [name]
        document = json.loads(result.to_json())
        assert getattr(result, name) == document.get(name, {"explanations": document.get("explanations")})
        assert set(result.unpaired) == {"reference", "target"}


def test_a_listing(files):
    listing = whydiff.dump("m.onnx", "new", on="emulate:f16", inputs=np.ones((1, 3, 4, 4), "f4"))
    assert (listing.path, listing.producer["label"], listing.notes) == ("new", "emulate:f16", [])
    assert [(t.name, t.role, t.shape) for t in whydiff.inspect("new").tensors][-1] == ("y", "output", "1x3x4x4")


def test_a_dump_that_crashes_raises_the_diagnosis(files):
    with pytest.raises(whydiff.Error, match=r"(?s)no dump was written.*crash"):
        whydiff.dump("m.onnx", "new", on="python:dies.py", json="r.json")
    assert (json.loads(Path("r.json").read_text())["findings"][0]["cause"], Path("new").exists()) == ("crash", False)


def test_a_simulation_may_be_in_memory(files):
    a, b = np.load("a.npy"), np.load("b.npy")
    expected = whydiff.compare("a.npy", "b.npy", time_axis=1)
    for sides in ((a, b), ({"u": a}, {"u": b}), ("a.npy", b)):
        result = whydiff.compare(*sides, time_axis=1)
        assert (result.verdict, result.findings[0].cause) == (expected.verdict, expected.findings[0].cause)


@pytest.mark.parametrize(("sides", "keywords"), [(["cpu", "npu"], {}), (["a", "b"], {"model": "m.onnx", **FLAT})])
def test_an_executor_writes_the_same_files(files, sides, keywords):
    keywords = keywords | {kind: f"out/{kind}" for kind in ("json", "html", "csv")}
    results = []
    with ThreadPoolExecutor(2) as pool:
        for executor in (None, pool):
            Path("out").mkdir()
            results.append((str(whydiff.compare(*sides, executor=executor, verbose=True, **keywords)), written()))
    assert results[0] == results[1]


def test_threads_apply_to_one_call(tmp_path):
    """whydiff's threads never end, so their number shows the highest limit that was ever in force."""
    (tmp_path / "runner.py").write_text(
        "import os, time\ndef load(path, options):\n    open('started', 'w').close()\n"
        "    while not os.path.exists('go'):\n        time.sleep(0.01)\n    os.abort()\n"
    )
    code = """
        import array, os, sys, threading, time, whydiff
        values = {str(n): array.array("f", [1] * 9) for n in range(8)}
        def threads_started(**limit):
            before = set(os.listdir("/proc/self/task"))
            whydiff.compare(values, values, **limit)
            return len(set(os.listdir("/proc/self/task")) - before)
        def calls():
            print(threads_started(threads=1))
            other = threading.Thread(target=lambda: whydiff.run(sys.argv[1], target="python:runner.py", threads=1))
            other.start()
            while not os.path.exists("started"):
                time.sleep(0.01)
            cores = len(os.sched_getaffinity(0))
            print(threads_started() > 0 or cores == 1, threads_started(threads=cores + 3) >= 3)
            open("go", "w").close()
        threading.Thread(target=calls).start()
    """
    command = [sys.executable, "-c", textwrap.dedent(code), RELEASES / "0.1.0/model.onnx"]
    done = subprocess.run(command, cwd=tmp_path, env=PYTHON_ENV, capture_output=True, text=True, timeout=120)
    assert done.stdout.split() == ["0", "True", "True"], done.stderr


@pytest.mark.parametrize(
    ("command", "keywords", "kind", "words"),
    [
        ("run", {"threads": 0}, whydiff.Error, "threads is 0"),
        ("run", {"threads": 1.5}, TypeError, "threads cannot be 1.5"),
        ("run", {"timeout": None}, TypeError, "timeout cannot be None"),
        ("run", {"memory_mib": float("nan")}, whydiff.Error, "memory_mib is nan"),
        ("run", {"verbose": "no"}, TypeError, "verbose cannot be 'no'"),
        ("run", {"json": "-"}, whydiff.Error, "to_json"),
        ("run", {"json": True}, TypeError, "json cannot be True"),
        ("run", {"html": ""}, whydiff.Error, "html is an empty path"),
        ("run", {"csv": "absent/r.csv"}, whydiff.Error, "cannot write absent/r.csv"),
        ("run", {"input_layout": "CHW"}, whydiff.Error, 'input_layout is "CHW". Give one of: NCHW'),
        ("run", {"input_dtype": "f12"}, whydiff.Error, 'input_dtype is "f12"'),
        ("run", {"channel_order": 1}, TypeError, "channel_order cannot be 1"),
        ("run", {"inputs": "cat.png", "mean": [1, 2]}, whydiff.Error, "In Python: mean="),
        ("run", {"inputs": "cat.png", "scale": float("nan")}, whydiff.Error, "In Python: scale="),
        ("run", {"inputs": np.ones((1, 3, 4, 4), "f4"), "mean": 1}, whydiff.Error, "channel_order=, inputs="),
        ("run", {"inputs": {"x": "x.bin", "z": 1}}, whydiff.Error, "both paths and arrays"),
        ("run", {"shapes": {"x": "1x3"}}, TypeError, "shapes cannot be"),
        ("soak", {"iterations": 5, "duration": 1}, whydiff.Error, "iterations and duration"),
        ("soak", {"sync": True, "async_": True}, whydiff.Error, "sync and async_"),
        ("soak", {"samples": 1}, whydiff.Error, "samples is 1"),
        ("soak", {"policy": "both"}, whydiff.Error, "policy is"),
        ("generate", {"max_kl": -1}, whydiff.Error, "max_kl is -1"),
        ("compare", {"target": "b", "time_axis": 32}, whydiff.Error, "time_axis is 32"),
        ("compare", {"target": "b", "time_axis": 0, "dtype": "f32"}, whydiff.Error, "time_axis and dtype"),
        ("compare", {"time_axis": 0}, TypeError, "target is missing"),
    ],
)
def test_a_bad_value_is_named(files, command, keywords, kind, words):
    with pytest.raises(kind, match=words):
        getattr(whydiff, command)("m.onnx", **keywords)
