"""`whydiff soak`, on real runtimes and on runners with faults put in."""

import re
from pathlib import Path

import numpy as np
import onnx
import openvino
import pytest
from graph_builder import GraphBuilder
from networks import transformer, unet
from support import call, causes, error, report, root

RUNNER = Path(__file__).with_name("stream_runner.py")
ALONE = ["--requests", 1]
FRESH = ["--policy", "fresh"]


def save_model(path, shape=(1, 64)):
    graph = GraphBuilder()
    x = graph.input("x", shape)
    return graph.save(path, graph.node("Add", graph.node("Tanh", x), graph.node("Mul", x, graph.weight(2)), out="y"))


@pytest.fixture
def model(tmp_path):
    return save_model(tmp_path / "m.onnx")


def soak(model, behaviour, *args, iterations=200):
    target = f"python:{RUNNER},config.as={behaviour}"
    return report("soak", model, "--target", target, "--iterations", iterations, *args, cwd=model.parent)


@pytest.mark.parametrize("target", ["ort", "openvino", "old"])
@pytest.mark.parametrize("flags", [[], FRESH, ["--sync", "--requests", 2]], ids=["reuse", "fresh", "sync"])
def test_healthy_runtimes_pass_with_two_models_at_once(tmp_path, request, target, flags):
    onnx.save(unet(), tmp_path / "unet.onnx")
    onnx.save(transformer(), tmp_path / "transformer.onnx")
    spec = request.getfixturevalue("old_openvino") if target == "old" else target
    result = report(
        "soak", *sorted(tmp_path.glob("*.onnx")), "--target", spec, "--iterations", 60, "--samples", 6, *flags
    )
    assert (causes(result), result["soak"]["iterations"]) == (["consistent"], 60)
    assert [(model["samples"], model["replaced_baselines"]) for model in result["soak"]["models"]] == [(6, [])] * 2


@pytest.mark.parametrize("target", ["ort", "openvino"])
def test_outputs_that_are_inputs_constants_scalars_or_integers_pass(tmp_path, target):
    graph = GraphBuilder()
    x = graph.input("x", [2, 8])
    outputs = [
        graph.node("Identity", x, out="same"),
        graph.node("Neg", graph.weight([1, 2]), out="constant"),
        graph.node("ReduceMax", x, out="scalar", keepdims=0),
        graph.node("ArgMax", x, out="index", axis=1),
        graph.node("NonZero", graph.node("Relu", x), out="ragged"),
        graph.node("Log", x, out="nan"),
    ]
    spec = target + ",precision=f32" * (target == "openvino")
    result = report("soak", graph.save(tmp_path / "m.onnx", *outputs), "--target", spec)
    assert (causes(result), result["soak"]["iterations"]) == (["consistent"], 1000)


@pytest.mark.parametrize(
    "behaviour", ["noisy", "noisy_in_pool", "chatty", "own_buffer", "strided_big_endian", "garbage"]
)
def test_healthy_runners_pass(model, behaviour):
    assert causes(soak(model, behaviour, iterations=400)) == ["consistent"]


def test_a_cache_that_is_still_filling_at_the_end_is_no_leak(model):
    result = soak(model, "cache")
    assert (causes(result), result["soak"]["iterations"]) == (["consistent"], 200)
    assert result["soak"]["longer_iterations"] > 200


def test_the_sixth_new_request_goes_wrong_and_a_pool_cures_it(model):
    result = soak(model, "stuck_from_sixth_request", *ALONE, *FRESH)
    assert (causes(result), root(result)["request"]) == (["stale-output"], 6)
    assert root(result)["evidence"].items() >= {"recurrence": "every", "pattern": "frozen", "source_request": 5}.items()
    assert root(result)["evidence"]["cured_by"] == ["--policy reuse"]


def test_both_policies_are_tried_unless_one_is_given(model):
    result = report("soak", model, "--target", f"python:{RUNNER},config.as=stuck_from_sixth_request")
    assert (causes(result), root(result)["request"], result["soak"]["policy"]) == (["stale-output"], 6, "fresh")
    assert root(result)["evidence"]["cured_by"] == ["--policy reuse"]
    assert [(each["policy"], each["wrong"] > 0) for each in result["soak"]["streams"]] == [("reuse", 0), ("fresh", 1)]
    assert result["soak"]["control"]["recurrences"] == 6
    result = soak(model, "stuck_from_sixth_request", "--policy", "reuse")
    assert (causes(result), len(result["soak"]["streams"])) == (["consistent"], 1)
    result = soak(model, "sound")["soak"]
    assert (result["policy"], [each["iterations"] for each in result["streams"]]) == ("reuse", [200, 200])


@pytest.mark.parametrize("behaviour", ["glitches_once_ever", "glitches_in_some_processes"])
def test_a_fault_that_no_setting_affects_is_not_cured(model, behaviour):
    result = soak(model, behaviour)
    assert (causes(result), root(result)["evidence"]["cured_by"]) == (["corrupt-output"], [])
    assert [retry["cured"] for retry in result["soak"]["retries"]] == [False, False]
    assert result["soak"]["control"]["streams"] > 0


def test_a_random_fault_is_cured_by_the_setting_that_it_needs(model):
    assert root(soak(model, "glitches_by_chance_in_a_pool", iterations=2000))["evidence"]["cured_by"] == [
        "--requests 1"
    ]


def test_one_refusal_is_no_limit(model):
    finding = root(soak(model, "refuses_once_ever"))
    assert (finding["cause"], finding["request"], finding["evidence"]["cured_by"]) == ("runtime-error", 3, [])


def test_a_wrong_output_that_only_the_baseline_saw_is_still_a_finding(model):
    result = soak(model, "glitches_in_the_baseline")
    assert (causes(result), root(result)["request"], result["soak"]["wrong_requests"]) == (["corrupt-output"], 18, [])


def test_the_reference_stands_in_for_a_baseline_that_goes_bad(model):
    result = soak(model, "stuck_from_sixth_call", *ALONE)
    assert (causes(result), root(result)["request"], root(result)["evidence"]["cured_by"]) == (["stale-output"], 6, [])
    assert result["soak"]["models"][0]["replaced_baselines"] == list(range(6, 17))
    spared = soak(model, "wears_out", *FRESH)
    assert (causes(spared), spared["soak"]["models"][0]["replaced_baselines"][0]) == (["consistent"], 6)


@pytest.mark.parametrize(
    ("behaviour", "cause", "first", "evidence"),
    [
        ("one_behind", "stale-output", 1, {"recurrence": "every", "pattern": "lag", "lag": 1, "source_request": 1}),
        ("sixteen_behind", "stale-output", 41, {"pattern": "own-previous"}),
        ("every_seventh_stale", "stale-output", 7, {"recurrence": "periodic", "period": 7}),
        ("one_value_from_sixth", "corrupt-output", 6, {"wrong_values": 1}),
        ("nan_once", "corrupt-output", 123, {"recurrence": "once"}),
        ("torn", "corrupt-output", 31, {"from_another_request": True}),
        ("cut_short", "corrupt-output", 30, {"shape": [1, 63], "expected_shape": [1, 64]}),
        ("zeros_from_ninth", "unwritten-output", 9, {"wrong_values": 64, "filled_with": 0}),
        ("half_written", "unwritten-output", 40, {"wrong_values": 32}),
        ("nothing_at_ninth", "unwritten-output", 9, {"missing_output": "y"}),
    ],
)
def test_a_fault_is_named_with_its_first_request_and_pattern(model, behaviour, cause, first, evidence):
    result = soak(model, behaviour + ",config.plain=")
    assert (causes(result), root(result)["request"]) == ([cause], first)
    assert root(result)["evidence"].items() >= evidence.items()


def test_an_exception_is_named_with_its_request(model):
    result = soak(model, "raises,config.plain=")
    assert (causes(result), root(result)["request"]) == (["runtime-error"], 6)
    assert root(result)["evidence"]["exception"].startswith("ZeroDivisionError")


@pytest.mark.parametrize(
    ("behaviour", "cause", "first", "message"),
    [("crashes", "crash", 6, "SIGSEGV"), ("exits", "silent-exit", 30, "exited with status 0")],
)
def test_a_death_is_named_with_its_request_and_the_workers_error(model, behaviour, cause, first, message):
    result = soak(model, behaviour + ",config.plain=")
    assert (causes(result), root(result)["request"], root(result)["evidence"]["in_flight"]) == ([cause], first, [first])
    assert message in root(result)["summary"]


@pytest.mark.parametrize(
    ("behaviour", "cause", "cures"),
    [
        ("one_behind", "stale-output", []),
        ("own_previous", "stale-output", ["--policy fresh"]),
        ("exchanged", "swapped-output", ["--requests 1"]),
        ("shared_buffer", "swapped-output", ["--requests 1"]),
        ("shared_buffer_slowly,config.plain=", "swapped-output", ["--requests 1"]),
        ("third_request_broken", "corrupt-output", ["--requests 1"]),
        ("crashes", "crash", []),
    ],
)
def test_a_fault_in_a_pool_is_named_with_what_cures_it(model, behaviour, cause, cures):
    result = soak(model, behaviour, "--requests", 4)
    assert (causes(result), root(result)["evidence"]["cured_by"]) == ([cause], cures)
    if cause == "swapped-output":
        assert 0 < abs(root(result)["evidence"]["source_request"] - root(result)["request"]) < 200


def test_an_output_that_is_always_wrong_is_not_blamed_on_the_stream(model):
    finding = root(soak(model, "always_doubled,config.plain="))
    assert (finding["cause"], finding["request"]) == ("corrupt-output", 1)
    assert (finding["evidence"]["depends_only_on_input"], finding["evidence"]["seed"]) == (True, 0)


@pytest.mark.parametrize(("flags", "cure"), [(FRESH, "--policy reuse"), (["--requests", 8], "--requests 1")])
def test_a_limit_on_requests(model, flags, cure):
    finding = root(soak(model, "five_requests", *flags))
    assert (finding["cause"], finding["request"], finding["evidence"]["cured_by"]) == ("request-limit", 6, [cure])
    assert 'raise RuntimeError("no free descriptor")' in "\n".join(finding["evidence"]["traceback"])


def test_leaks(model):
    slow = root(soak(model, "leaks_memory,config.plain="))
    assert (slow["cause"], slow["evidence"]["per_request"]) == ("leak", pytest.approx(8000, rel=0.2))
    assert "so does a cache" in " ".join(slow["details"])
    fast = soak(model, "leaks_fast,config.plain=", "--max-growth", 64, iterations=100_000)
    assert (causes(fast), fast["soak"]["iterations"] < 100) == (["leak"], True)
    files = root(soak(model, "leaks_files_per_request", *ALONE, *FRESH, iterations=400))["evidence"]
    assert (files["resource"], files["cured_by"]) == ("descriptors", ["--policy reuse"])


def test_a_hang_of_one_request_is_found_though_the_others_go_on(model):
    result = soak(model, "hangs,config.plain=", "--requests", 2, "--timeout", 3)
    assert (causes(result), result["soak"]["iterations"]) == (["hang"], 199)
    assert root(result)["request"] in (29, 30, 31)


def test_a_crash_that_only_the_baseline_saw_is_still_a_finding(model):
    finding = root(soak(model, "crashes_once_ever"))
    assert (finding["cause"], finding["request"], finding["evidence"]["only_in_baseline"]) == ("crash", 3, True)


@pytest.mark.parametrize(
    ("fault", "cause"), [("crash", "crash"), ("skip", "unwritten-output"), ("refuse", "runtime-error")]
)
def test_faults_of_a_native_runtime(model, faulty, fault, cause):
    spec, env = faulty(fault)
    result = report("soak", model, "--target", spec, *ALONE, env=env)
    assert (causes(result), root(result)["request"]) == ([cause], 1 if fault == "crash" else 30)


def test_outputs_that_are_too_alike_or_random_are_no_pass(tmp_path):
    graph = GraphBuilder()
    x = graph.input("x", [1, 8])
    flat = graph.save(
        tmp_path / "flat.onnx", graph.node("Add", graph.node("Mul", x, graph.weight(1e-9)), graph.weight(1))
    )
    result = report("soak", flat)
    assert (causes(result), root(result)["evidence"]["missing"]) == (["unmeasured"], "inputs")
    random = graph.save(tmp_path / "random.onnx", graph.node("Neg", x), graph.node("RandomNormalLike", x, out="noise"))
    result = report("soak", random)
    assert (causes(result), root(result)["tensor"]) == (["unmeasured"], "noise")


def test_a_stale_output_is_seen_among_outputs_that_are_within_rounding_of_each_other(tmp_path, model, rng):
    (tmp_path / "samples").mkdir()
    for number in range(12):
        np.save(tmp_path / f"samples/{number}.npy", np.float32(5 + 1e-3 * rng.standard_normal((1, 64))))
    result = soak(model, "stuck_from_sixth_call,config.plain=", "--input", tmp_path / "samples")
    assert (causes(result), root(result)["request"], result["soak"]["models"][0]["samples"]) == (
        ["stale-output"],
        6,
        12,
    )


def test_one_given_input_is_varied(tmp_path, model, rng):
    np.save(tmp_path / "x.npy", rng.standard_normal((1, 64), np.float32))
    result = report("soak", model, "--input", tmp_path / "x.npy")
    assert (causes(result), result["soak"]["models"][0]["samples"]) == (["consistent"], 16)


@pytest.mark.parametrize("shape", [("n", 64), (1, 64), (3, 64)])
def test_batches_and_the_throughput_report(tmp_path, shape):
    models = [save_model(tmp_path / name, shape) for name in ("a.onnx", "b.onnx")]
    result = report("soak", *models, "--target", "openvino", "--batch", 3, "--iterations", 50, "-o", tmp_path / "out")
    lines = (tmp_path / "out/throughput_report.txt").read_text().splitlines()
    assert (causes(result), lines[1:]) == (["consistent"], ["Batch Size : 3", "Graph number : 2", "Num Batches : 50"])
    fps = float(re.fullmatch(r"Throughput : ([\d.]+) fps", lines[0])[1])
    assert fps == pytest.approx(150 / result["soak"]["seconds"], abs=1e-3)


def test_a_batch_that_is_written_into_a_reshape(tmp_path):
    graph = GraphBuilder()
    flat = graph.node("Reshape", graph.input("x", [1, 2, 3]), graph.weight([1, 6], np.int64))
    model = graph.save(tmp_path / "m.onnx", graph.node("MatMul", flat, graph.weight(np.eye(6))))
    assert causes(report("soak", model, "--batch", 4, "--iterations", 20)) == ["consistent"]


def test_a_batch_that_is_written_into_a_resize(tmp_path):
    graph = GraphBuilder()
    x = graph.input("x", [1, 2, 3])
    same = graph.node("Resize", x, "", "", graph.weight([1, 2, 3], np.int64))
    model = graph.save(tmp_path / "m.onnx", graph.node("Concat", x, same, axis=1))
    assert causes(report("soak", model, "--batch", 4, "--iterations", 20)) == ["consistent"]


def test_quantized_steps_that_differ_from_the_references_are_no_corruption(tmp_path):
    graph = GraphBuilder()
    scale = graph.weight(0.2)
    steps = graph.node("QuantizeLinear", graph.input("x", [1, 64]), scale, graph.weight(0, np.int8))
    model = graph.save(tmp_path / "m.onnx", graph.node("DequantizeLinear", steps, scale, out="y"))
    (tmp_path / "r.py").write_text("def load(path, options): return lambda i: {'y': (i['x'] / 0.2 + 0.7) // 1 * 0.2}")
    result = report("soak", model, "--target", f"python:{tmp_path}/r.py")
    assert (causes(result), result["soak"]["models"][0]["inaccurate_baseline"]) == (["consistent"], True)


def test_a_batch_reaches_the_runner(model):
    finding = root(soak(model, "cut_short,config.plain=", "--batch", 5))
    assert (finding["evidence"]["shape"], finding["evidence"]["expected_shape"]) == ([5, 63], [5, 64])


def test_duration_and_latency(model):
    target = f"python:{RUNNER},config.as=shared_buffer_slowly"
    result = report("soak", model, "--target", target, "--sync", "--duration", 0.3)["soak"]
    latency = result["latency_ms"]
    assert 0.99 <= latency["median"] <= latency["p99"] <= latency["max"]
    assert (result["seconds"] > 0.2, result["iterations"] <= 300, result["requests"]) == (True, True, 1)


def test_an_ir_model(tmp_path, model):
    openvino.save_model(openvino.Core().read_model(model), tmp_path / "m.xml")
    assert causes(report("soak", tmp_path / "m.xml", "--target", "openvino")) == ["consistent"]
    assert "IR model" in error("soak", tmp_path / "m.xml")


def test_the_text_fits_a_screen(model):
    done = call("soak", model, "--target", f"python:{RUNNER},config.as=stuck_from_sixth_request", *ALONE, *FRESH)
    lines = done.stdout.splitlines()
    assert (done.returncode, lines[0].startswith("FAIL"), len(lines) <= 24) == (1, True, True)
    assert "--policy reuse" in done.stdout


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--target", "exact"], "no requests"),
        (["--target", "opencl:pocl"], "whydiff kernel"),
        (["--requests", 0], "--requests"),
        (["--iterations", 5, "--duration", 1], "excludes"),
        (["--policy", "new"], "--policy"),
        (["--batch", 2], "first axis"),
        (["-o", "m.onnx"], "-o"),
    ],
)
def test_bad_input(tmp_path, flags, words):
    assert words in error("soak", save_model(tmp_path / "m.onnx", (3, 64)), *flags, cwd=tmp_path)
