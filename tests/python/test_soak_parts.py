"""`whydiff soak` holds each part of an output to its own scale."""

from pathlib import Path

import numpy as np
import pytest
from graph_builder import GraphBuilder
from onnx import TensorProto
from support import causes, report, root

RUNNER = Path(__file__).with_name("parts_runner.py")


def layout(shape, where, gains=(1, 1), shifts=(0, 0)):
    """The gain and shift of every value, of which those at `where` have the second ones."""
    small = np.zeros(shape, bool)
    small[where] = True
    return {"gain": np.where(small, *gains[::-1]), "shift": np.where(small, *shifts[::-1]), "small": small}


SCATTERED = np.random.default_rng(0).random((4, 64)) < 0.1
HIDDEN = {
    "scores beside boxes": layout((1, 50, 5), np.s_[..., 4], (100, 0.1), (300, 0.5)),
    "one score": layout((1, 5), np.s_[:, 4], (100, 0.1), (300, 0.5)),
    "flat": layout((300,), np.s_[280:], (300, 0.2)),
    "small sample": layout((4, 3, 8), np.s_[2], (1, 1e-3)),
    "patch": layout((1, 2, 16, 16), np.s_[..., 3:6, 3:6], (1, 1e-3)),
    "mask": layout((4, 64), SCATTERED, (0, 1), (-1e9, 0)),
    "added mask": layout((4, 64), SCATTERED, (1, 1), (-1e4, 0)),
    "offset": layout((2, 32), np.s_[:], shifts=(0, 1000)),
}
QUIET = {
    "dead channel": layout((1, 4, 32), np.s_[:, 1], (1, 0)),
    "padding": layout((1, 16, 8), np.s_[:, 5:], (1, 0)),
    "near-zero row": layout((4, 32), np.s_[3], (1, 1e-8)),
}


def soak(folder, parts, settings, *flags):
    np.savez(folder / "parts.npz", **{**parts, **{key: np.float32(parts[key]) for key in ("gain", "shift")}})
    graph = GraphBuilder()
    scaled = graph.node("Mul", graph.input("x", parts["small"].shape), graph.weight(parts["gain"]))
    model = graph.save(folder / "m.onnx", graph.node("Add", scaled, graph.weight(parts["shift"]), out="y"))
    target = f"python:{RUNNER}" + "".join(f",config.{setting}" for setting in settings.split())
    return report("soak", model, "--target", target, *flags, cwd=folder)


@pytest.mark.parametrize("name", HIDDEN)
@pytest.mark.parametrize("noise", ["", "unsteady=1e-4"], ids=["steady", "unsteady"])
def test_small_values_that_go_wrong_in_the_stream(tmp_path, name, noise):
    result = soak(tmp_path, HIDDEN[name], f"from=40 {noise}", "--iterations", 80)
    assert (causes(result), result["soak"]["models"][0]["samples"]) == (["corrupt-output"], 16)
    assert 40 <= root(result)["request"] <= 42
    assert all(HIDDEN[name]["small"][tuple(example["at"])] for example in root(result)["evidence"]["examples"])


@pytest.mark.parametrize("name", ["scores beside boxes", "small sample", "mask", "offset"])
@pytest.mark.parametrize("first", [1, 6])
def test_small_values_that_are_wrong_in_the_baseline_too(tmp_path, name, first):
    result = soak(tmp_path, HIDDEN[name], f"from={first}", "--iterations", 40)
    assert (causes(result), root(result)["request"]) == (["corrupt-output"], first)
    assert result["soak"]["models"][0]["replaced_baselines"] == list(range(first, 17))


def test_one_small_input_among_large_ones(tmp_path, rng):
    (tmp_path / "samples").mkdir()
    for number in range(8):
        np.save(tmp_path / f"samples/{number}.npy", np.float32(rng.standard_normal((1, 32)) * (number != 3 or 1e-4)))
    parts = layout((1, 32), np.s_[:])
    assert causes(soak(tmp_path, parts, "unsteady=1e-3", "--input", "samples")) == ["consistent"]
    result = soak(tmp_path, parts, "from=4 to=4", "--input", "samples", "--iterations", 20)
    assert (causes(result), result["soak"]["wrong_requests"]) == (["corrupt-output"], [4])


@pytest.mark.parametrize("name", HIDDEN)
def test_parts_that_vary_by_rounding_pass(tmp_path, name):
    assert causes(soak(tmp_path, HIDDEN[name], "unsteady=2e-3")) == ["consistent"]


@pytest.mark.parametrize("name", QUIET)
@pytest.mark.parametrize("noise", ["hum=1e-7", "hum=1e-5", "unsteady=2e-3 half=0", "half=30"])
def test_parts_that_hold_only_noise_pass(tmp_path, name, noise):
    assert causes(soak(tmp_path, QUIET[name], noise)) == ["consistent"]


def test_the_noise_of_a_dead_channel_excuses_no_other(tmp_path):
    parts = layout((4, 32), np.s_[0, :2])
    parts["gain"][3] = 0
    assert causes(soak(tmp_path, parts, "hum=1e-5 from=40", "--iterations", 80)) == ["corrupt-output"]


@pytest.mark.parametrize(("hole", "cause"), [(0, "consistent"), (4, "corrupt-output")])
def test_an_image_may_vary_by_a_level_but_have_no_hole(tmp_path, hole, cause):
    graph = GraphBuilder()
    levels = graph.node("Mul", graph.node("Sigmoid", graph.input("x", [32, 32])), graph.weight(250))
    model = graph.save(tmp_path / "m.onnx", graph.node("Cast", levels, to=TensorProto.UINT8, out="y"))
    (tmp_path / "r.py").write_text(f"""
import itertools, numpy as np
calls = itertools.count()
def infer(inputs):
    y = np.uint8(250 / (1 + np.exp(-inputs["x"])) + np.random.uniform(0, 0.9, (32, 32)))
    y[:{hole}, :{hole}] *= next(calls) < 40
    return {{"y": y}}
def load(path, options): return infer
""")
    assert causes(report("soak", model, "--target", f"python:{tmp_path}/r.py", "--iterations", 80)) == [cause]


@pytest.mark.parametrize(("gain", "cause", "replaced"), [(0.55, "consistent", 0), (0, "corrupt-output", 16)])
def test_a_row_of_a_quantized_model_may_be_far_off_but_not_lost(tmp_path, gain, cause, replaced):
    graph = GraphBuilder()
    scale = graph.weight(0.05)
    steps = graph.node("QuantizeLinear", graph.input("x", [32, 64]), scale, graph.weight(0, np.int8))
    model = graph.save(tmp_path / "m.onnx", graph.node("DequantizeLinear", steps, scale, out="y"))
    gains = [[gain]] + [[1]] * 31
    (tmp_path / "r.py").write_text(
        f"def load(path, options): return lambda i: {{'y': (i['x'] / 0.05).round() * 0.05 * {gains}}}"
    )
    result = report("soak", model, "--target", f"python:{tmp_path}/r.py", "--iterations", 40)
    assert (causes(result), len(result["soak"]["models"][0]["replaced_baselines"])) == ([cause], replaced)
