"""Models with random operators."""

import numpy as np
import pytest
from flow_models import X, blamed, compare, planted, run, saved
from support import root

YES = np.array(True)
# As in a voice: noise sets the durations, and they set the shape of further noise.
VOICE = """
m (float[6,16] x, float scale) => (float[6,n] y) <int64[1] six = {6}, int64[1] one = {1}, float base = {4}> {
  [jitter] noise = RandomNormalLike<dtype = 1>(x)
  scaled = Mul(noise, scale)
  moved = Add(x, scaled)
  lengths = Abs(moved)
  whole = Ceil(lengths)
  total = ReduceSum<keepdims = 0>(whole)
  frames = Cast<to = 7>(total)
  listed = Reshape(frames, one)
  shape = Concat<axis = 0>(six, listed)
  mean = ReduceMean<axes = [1]>(x)
  wide = Expand(mean, shape)
  [breath] more = RandomNormalLike(wide)
  soft = Mul(more, scale)
  z = Add(wide, soft)
  [act] y = LeakyRelu<alpha = 0.1>(z)
}"""
NOISY = """
m (float[6,16] x) => (float[6,16] y) {
  [draw] noise = RandomNormalLike(x)
  [mix] z = Add(x, noise)
  [act] y = LeakyRelu<alpha = 0.1>(z)
}"""
INSIDE = """
m (float[6,16] x, bool cached) => (float[6,16] y) <int64 n = {2}> {
  y = If(cached) <else_branch = e () => (float[6,16] r) { r = Neg(x) }, then_branch = t () => (float[6,16] r) {
    r = Loop(n, "", x) <body = b (int64 i, bool go, float[6,16] s) => (bool on, float[6,16] next) {
      on = Identity(go)
      noisy = local.Shake(s)
      [act] next = LeakyRelu<alpha = 0.1>(noisy)
    }>
  }>
}
FUNCTION Shake (v) => (w) {
  [draw] noise = RandomUniformLike<low = -1.0>(v)
  w = Add(v, noise)
}"""


@pytest.mark.parametrize("scale", [0, 0.7])
def test_a_voice_passes_with_and_without_noise(tmp_path, scale):
    result = run(saved(tmp_path, VOICE), "ort", x=X, scale=np.array(scale, "f4"))
    assert (result["verdict"], result["unchecked"]) == ("pass", [])
    assert any("jitter" in note and "breath" in note for note in result["notes"])


def test_a_fault_behind_the_noise_is_named(tmp_path):
    result = run(saved(tmp_path, VOICE), planted("steep_slope"), x=X, scale=np.array(0.7, "f4"))
    assert (blamed(result), root(result)["confirmed"]) == ([("wrong-operator", ["act"])], True)


def test_each_iteration_has_draws_of_its_own(tmp_path):
    result = run(saved(tmp_path, INSIDE), "ort", x=X, cached=YES)
    means = [row["metrics"]["target"]["mean"] for row in result["tensors"] if "/noise@" in row["name"]]
    assert (result["verdict"], len(means), len(set(means))) == ("pass", 2, 2)


@pytest.mark.parametrize(
    ("opset", "node", "dtype", "mean", "deviation"),
    [
        (17, "RandomNormal<shape = [4000, 2], mean = 3.0, scale = 2.0>()", "float", 3, 2),
        (9, "RandomNormalLike<scale = 0.5>(x)", "float", 0, 0.5),
        (13, "RandomUniform<shape = [4000, 2], low = 2.0, high = 8.0, dtype = 11>()", "double", 5, 3**0.5),
        (13, "RandomUniformLike(half)", "float16", 0.5, 12**-0.5),
        (17, "Bernoulli<dtype = 6>(x)", "int32", 0.5, 0.5),
        (11, "Multinomial<sample_size = 2>(x)", "int32", 0.646, 0.478),
        (17, "Multinomial<sample_size = 2, dtype = 7>(x)", "int64", 0.646, 0.478),
        (13, "Dropout(x, ratio, training)", "float", 0.5, (0.34 / 0.75 - 0.25) ** 0.5),
    ],
)
def test_draws_have_the_nodes_distribution_type_and_shape(tmp_path, opset, node, dtype, mean, deviation):
    text = f"""
    m (float[n,2] x) => ({dtype}[a,b] y) <float ratio = {{0.25}}, bool training = {{1}}> {{
      half = Cast<to = 10>(x)
      y = {node}
    }}"""
    result = run(saved(tmp_path, text, opset), "ort", x=np.tile(np.float32([0.2, 0.8]), (4000, 1)))
    (row,) = [row for row in result["tensors"] if row["name"] == "y"]
    values = row["metrics"]["target"]
    assert (result["verdict"], row["shape"], row["op_type"] in node) == ("pass", [4000, 2], True)
    assert (values["mean"], values["deviation"]) == pytest.approx((mean, deviation), abs=0.04 * deviation)


@pytest.mark.parametrize("target", ["openvino,precision=f32", "emulate:f16"])
def test_other_sides_read_the_same_draws(tmp_path, target):
    assert run(saved(tmp_path, NOISY), target, "--reference", "ort", x=X)["verdict"] == "pass"


def test_a_twin_shares_the_draws_that_its_original_has_and_is_blamed_for_others(tmp_path):
    model = saved(tmp_path, NOISY)
    renamed = saved(tmp_path, NOISY.replace("[draw]", "[n0]").replace("noise", "t0"), name="renamed.onnx")
    assert run(model, "ort", "--target-model", renamed, x=X)["verdict"] == "pass"
    extra = 'training = Constant<value = bool {1}>()\n[drop] y = Dropout(v, "", training)\n[act] v ='
    training = saved(tmp_path, NOISY.replace("[act] y =", extra), name="training.onnx")
    assert blamed(run(model, "ort", "--target-model", training, x=X)) == [("nondeterministic", ["drop"])]


def noisy_run(seed, alpha=0.1):
    noise = np.random.default_rng(seed).normal(size=X.shape).astype("f4")
    return {"x": X, "noise": noise, "z": X + noise, "y": np.maximum(X + noise, np.float32(alpha) * (X + noise))}


@pytest.mark.parametrize("seed", [1, 2], ids=["same", "other"])
def test_dumps_pass_on_their_recorded_draws(tmp_path, seed):
    result = compare(saved(tmp_path, NOISY), noisy_run(1), noisy_run(seed))
    assert (blamed(result), all(row["meets_requirement"] for row in result["tensors"])) == (
        [("consistent", None)],
        True,
    )


@pytest.mark.parametrize(("side", "alphas"), [("target", (0.1, 0.5)), ("reference", (0.5, 0.1))])
def test_a_fault_behind_recorded_draws_is_named_on_either_side(tmp_path, side, alphas):
    result = compare(saved(tmp_path, NOISY), noisy_run(1, alphas[0]), noisy_run(2, alphas[1]))
    assert (blamed(result), root(result)["wrong_side"]) == ([("wrong-operator", ["act"])], side)


def test_dumps_without_the_draws_settle_nothing(tmp_path):
    runs = [{name: run[name] for name in "xzy"} for run in (noisy_run(1), noisy_run(2))]
    assert blamed(compare(saved(tmp_path, NOISY), *runs)) == [("unmeasured", ["draw"])]


RNG = np.random.default_rng(3)
P = RNG.uniform(0.05, 0.95, (500, 4)).astype("f4")
U = RNG.random(P.shape)
N = RNG.normal(size=P.shape)
KEPT = P * (U > 0.25)
CLASSES = (np.cumsum(np.exp(P), 1) / np.exp(P).sum(1, keepdims=True) < U[:, :1]).sum(1, keepdims=True)
# Each node with its type, its right results, and wrong ones.
LAWS = {
    "RandomUniformLike(x)": ("f4", U, [1000 * N, 0 * U, U**2, 0.25 + U / 2]),
    "RandomNormalLike<mean = 3.0, scale = 2.0>(x)": ("f4", 3 + 2 * N, [2 * N, 3 + N, 3 + 3 * N]),
    "Bernoulli(x)": ("f4", U < P, [P, U < 0.5, U < 2]),
    "Multinomial(x)": ("i4", CLASSES, [CLASSES + 1, 0 * CLASSES]),
    "Dropout(x, ratio, training)": ("f4", KEPT / 0.75, [1000 * N, KEPT, P / 0.75, 0 * P]),
}


def compare_draws(folder, node, reference, target):
    text = f"""
    m (float[500,4] x) => (float[500,n] y) <float ratio = {{0.25}}, bool training = {{1}}> {{
      [draw] d = {node}
      y = Cast<to = 1>(d)
    }}"""
    runs = [{"x": P, "d": each.astype(LAWS[node][0]), "y": each.astype("f4")} for each in (reference, target)]
    return compare(saved(folder, text), *runs)


@pytest.mark.parametrize("node", LAWS)
@pytest.mark.parametrize("stored", ["f4", "f2"])
def test_possible_draws_pass(tmp_path, node, stored):
    right = LAWS[node][1]
    assert compare_draws(tmp_path, node, right, right.astype(stored))["verdict"] == "pass"


def test_bernoulli_may_follow_its_function_body(tmp_path):
    assert compare_draws(tmp_path, "Bernoulli(x)", U < P, U > P)["verdict"] == "pass"


@pytest.mark.parametrize(("node", "case"), [(node, i) for node, law in LAWS.items() for i in range(len(law[2]))])
def test_impossible_draws_are_blamed_on_their_node(tmp_path, node, case):
    result = compare_draws(tmp_path, node, LAWS[node][1], LAWS[node][2][case])
    assert (blamed(result), root(result)["wrong_side"]) == ([("wrong-operator", ["draw"])], "target")


def test_the_references_draws_are_checked_too(tmp_path):
    result = compare_draws(tmp_path, "RandomUniformLike(x)", np.where(U < 0.01, np.nan, U), U)
    assert (blamed(result), root(result)["wrong_side"]) == ([("non-finite", ["draw"])], "reference")


def test_a_pass_on_other_draws_does_not_call_the_sides_equal(tmp_path):
    assert "equal" not in root(compare_draws(tmp_path, "RandomUniformLike(x)", U, 1 - U))["summary"]


@pytest.mark.parametrize(
    ("path", "fed", "verdict"),
    [
        ("options['own']", "{'x': inputs['x']}", "inconclusive"),
        ("options['own']", "inputs", "inconclusive"),
        ("path", "inputs", "pass"),
    ],
    ids=["ignores", "refuses", "only-outputs"],
)
def test_a_runner_gets_draws_only_if_it_takes_the_seeded_copy(tmp_path, path, fed, verdict):
    model = saved(tmp_path, NOISY)
    (tmp_path / "runner.py").write_text(f"""
import onnxruntime
def load(path, options):
    session = onnxruntime.InferenceSession({path})
    return lambda inputs: {{"y": session.run(["y"], {fed})[0]}}
""")
    result = run(model, f"python:{tmp_path}/runner.py,config.own={model}", x=X)
    assert (result["verdict"], any("same random numbers" in note for note in result["notes"])) == (
        verdict,
        verdict == "pass",
    )


def test_a_fault_in_the_nodes_that_compute_the_draws_is_not_the_models(tmp_path):
    assert blamed(run(saved(tmp_path, NOISY), planted("no_remainder"), x=X)) == [("unmeasured", ["draw"])]
