"""The ways in which real kernels depart from the specification's formula, each beside the faults that look like it."""

import math

import numpy as np
import pytest
from graph_builder import GraphBuilder
from support import report, save_dump, save_inputs, wrong_nodes


def judged(folder, graph, reference, target, *options):
    model = graph.save(folder / "m.onnx", list(reference)[-1])
    as_f32 = {name: tensor.astype("f4") if tensor.dtype.kind == "f" else tensor for name, tensor in reference.items()}
    got = {name: tensor.astype(as_f32[name].dtype) for name, tensor in target.items()}
    cpu, npu = save_dump(folder / "cpu", as_f32, "CPU"), save_dump(folder / "npu", as_f32 | got)
    return report("compare", cpu, npu, "--model", model, *options)


def half(values):
    return np.asarray(values).astype("f2").astype("f8")


def is_noted(result, words):
    return any(words in note for note in result["notes"])


def winograd_matrices():
    """For tiles of four results, from the polynomials through 0, 1, -1, 2, -2 and infinity."""
    points = np.array([0, 1, -1, 2, -2.0])
    results, taps, data = (np.vstack([np.vander(points, n, increasing=True), np.eye(n)[-1]]) for n in (4, 3, 6))
    return results.T, taps, np.linalg.inv(data).T


def tiled_convolution(image, filters, rounded, slip=0):
    back, spread, forward = winograd_matrices()
    back[3, 5] += slip
    tiles = np.lib.stride_tricks.sliding_window_view(image[0], (6, 6), axis=(1, 2))[:, ::4, ::4]
    products = np.einsum(
        "fcij,cyxij->fyxij", rounded(spread @ filters @ spread.T), rounded(forward @ tiles @ forward.T)
    )
    results = rounded(back @ rounded(products) @ back.T)
    return results.transpose(0, 1, 3, 2, 4).reshape(1, len(filters), image.shape[2] - 2, -1)


def each_fourth_column(y, rng):
    return y + (np.arange(y.shape[3]) % 4 == 3) * rng.normal(size=y.shape) * 0.1


def last_row(y, rng):
    return y + (np.arange(y.shape[2]) == y.shape[2] - 1)[:, None] * rng.normal(size=y.shape) * 0.2


@pytest.mark.parametrize("fault", [None, lambda y, rng: y * 1.01, each_fourth_column, last_row])
def test_tiles_excuse_only_errors_that_repeat_both_ways(tmp_path, rng, fault):
    graph, x, w = GraphBuilder(), half(rng.normal(size=(1, 16, 26, 26))), half(rng.normal(size=(16, 16, 3, 3)) / 12)
    graph.node("Conv", graph.input("x", x.shape), graph.weight(w), out="y")
    y = tiled_convolution(x, w, half)
    right = {"x": x, "y": tiled_convolution(x, w, np.asarray)}
    result = judged(tmp_path, graph, right, {"y": half(fault(y, rng)) if fault else y}, "--precision", "f16")
    assert (wrong_nodes(result), is_noted(result, "Winograd")) == ((["y_Conv"], False) if fault else ([], True))


@pytest.mark.parametrize("slip", [0, -0.01])
def test_tiles_excuse_no_convolution_that_is_far_rougher_than_its_like(tmp_path, rng, slip):
    graph, x = GraphBuilder(), half(rng.normal(size=(1, 16, 26, 26)))
    right, got, image = {"x": x}, {}, graph.input("x", x.shape)
    for name in "abc":
        w = half(rng.normal(size=(16, 16, 3, 3)) / 12)
        graph.node("Conv", image, graph.weight(w), out=name)
        right[name], got[name] = (
            tiled_convolution(x, w, np.asarray),
            tiled_convolution(x, w, half, slip * (name == "b")),
        )
    graph.node("Concat", *"abc", axis=1, out="y")
    right["y"], got["y"] = (np.concatenate([side[name] for name in "abc"], axis=1) for side in (right, got))
    assert wrong_nodes(judged(tmp_path, graph, right, got, "--precision", "f16")) == (["b_Conv"] if slip else [])


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2


def from_table(function, x):
    knots = np.arange(-8, 8.1, 0.25)
    return np.interp(x, knots, function(knots))


def with_one_lane_off(y):
    return y + (np.arange(y.shape[1]) % 16 == 5) * 0.008


FUNCTIONS = {
    "a table": ("Tanh", np.tanh, lambda x: half(from_table(np.tanh, x)), []),
    "a table on an f32 device": ("Tanh", np.tanh, lambda x: from_table(np.tanh, x), ["y_Tanh"]),
    "a gain": ("Tanh", np.tanh, lambda x: half(np.tanh(x) * 1.006), ["y_Tanh"]),
    "a gain on the argument": ("Tanh", np.tanh, lambda x: half(np.tanh(x * 1.03)), ["y_Tanh"]),
    "a clamped argument": ("Tanh", np.tanh, lambda x: half(np.tanh(np.clip(x, -2.5, 2.5))), ["y_Tanh"]),
    "a lane": ("Tanh", np.tanh, lambda x: half(with_one_lane_off(np.tanh(x))), ["y_Tanh"]),
    "another function": ("Gelu", gelu, lambda x: half(x / (1 + np.exp(-1.702 * x))), ["y_Gelu"]),
    "the formula that was not asked for": (
        "Gelu",
        gelu,
        lambda x: x * (1 + np.tanh(0.7978846 * (x + 0.044715 * x**3))) / 2,
        ["y_Gelu"],
    ),
}


@pytest.mark.parametrize(("op_type", "function", "kernel", "wrong"), FUNCTIONS.values(), ids=FUNCTIONS)
def test_a_coarse_curve_is_legal_in_16_bits(tmp_path, rng, op_type, function, kernel, wrong):
    graph, x = GraphBuilder(opset=20), half(rng.normal(size=(64, 64)) * 1.5)
    graph.node(op_type, graph.input("x", x.shape), out="y")
    result = judged(tmp_path, graph, {"x": x, "y": function(x)}, {"y": kernel(x)})
    assert (wrong_nodes(result), is_noted(result, "coarse approximation")) == (wrong, not wrong)


@pytest.mark.parametrize(("coarse", "wrong"), [("ab", []), ("a", ["a_Tanh"])])
def test_a_device_has_one_kernel_for_a_function(tmp_path, rng, coarse, wrong):
    graph = GraphBuilder()
    right = {name: half(rng.normal(size=(64, 64))) for name in "uv"}
    got = {}
    for name, result in zip("uv", "ab", strict=True):
        graph.node("Tanh", graph.input(name, [64, 64]), out=result)
        right[result] = np.tanh(right[name])
        got[result] = half(from_table(np.tanh, right[name]) if result in coarse else right[result])
    right[graph.node("Add", "a", "b", out="y")], got["y"] = right["a"] + right["b"], half(got["a"] + got["b"])
    assert wrong_nodes(judged(tmp_path, graph, right, got, "--precision", "f16")) == wrong


def on_levels(w, step, origin=0):
    return origin + np.round((w - origin) / step) * step


GRIDS = {
    "symmetric": lambda w: on_levels(w, np.abs(w).max(0) / 127),
    "one scale": lambda w: on_levels(w, np.abs(w).max() / 127),
    "zero point": lambda w: on_levels(w, np.ptp(w, axis=0) / 255),
    "least to greatest": lambda w: on_levels(w, np.ptp(w, axis=0) / 255, w.min(0)),
    "power of two": lambda w: on_levels(w, 2 ** np.ceil(np.log2(np.abs(w).max(0) / 127))),
}


@pytest.mark.parametrize("noise", [0, 0.006])
@pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)
def test_8_bit_weights_hide_no_fault_as_large_as_their_rounding(tmp_path, rng, grid, noise):
    graph, x = GraphBuilder(), rng.normal(size=(32, 64)).astype("f4")
    name, right, got = graph.input("x", x.shape), {"x": x}, {"x": x}
    for layer in range(4):
        w = (rng.normal(size=(64, 64)) / 8).astype("f4")
        before, name = name, graph.node("MatMul", name, graph.weight(w), out=f"y{layer}")
        right[name] = right[before] @ w
        got[name] = (got[before] @ grid(w.astype("f8")) + (layer == 2) * rng.normal(0, noise, x.shape)).astype("f4")
    result = judged(tmp_path, graph, right, got)
    assert (wrong_nodes(result), result["target"]["arithmetic"]["weights"]) == (["y2_MatMul"] if noise else [], "i8")


def cut_to_f16(w):
    return (w.astype("f4").view("u4") >> 13 << 13).view("f4")


def rounded_away_and_flushed(w):
    return np.where(np.abs(w) < 2**-14, 0, ((w.astype("f4").view("u4") + (1 << 12)) >> 13 << 13).view("f4"))


@pytest.mark.parametrize("gain", [1, 1.008])
@pytest.mark.parametrize("narrowed", [cut_to_f16, rounded_away_and_flushed])
def test_f16_weights_on_an_f32_device_with_wide_biases_and_a_narrow_reciprocal(tmp_path, rng, narrowed, gain):
    graph, x = GraphBuilder(), rng.normal(size=(32, 128)).astype("f4")
    name, right, got = graph.input("x", x.shape), {"x": x}, {"x": x}
    for layer in range(4):
        w, b = (rng.normal(size=(128, 128)) / 11).astype("f4"), rng.normal(size=128).astype("f4")
        before, name = name, graph.node("Gemm", name, graph.weight(w), graph.weight(b), out=f"y{layer}")
        right[name], got[name] = right[before] @ w + b, got[before] @ narrowed(w) + b
    graph.node("Div", name, graph.weight(1.3), out="z")
    right["z"], got["z"] = right[name] / 1.3, got[name] * narrowed(np.float32([1 / 1.3])) * np.float32(gain)
    result = judged(tmp_path, graph, right, got)
    assert (wrong_nodes(result), result["target"]["arithmetic"]["weights"]) == ([] if gain == 1 else ["z_Div"], "f16")


def test_two_lost_biases_are_no_sign_of_weights_that_are_cut(tmp_path, rng):
    graph, x = GraphBuilder(), half(rng.normal(size=(64, 64)))
    right, got, name = {"x": x}, {"x": x}, graph.input("x", x.shape)
    for layer in range(3):
        w, b = half(rng.normal(size=(64, 64)) / 8), half(rng.normal(size=64) / 10)
        product = graph.node("MatMul", name, graph.weight(w), out=f"p{layer}")
        right[product], got[product] = right[name] @ w, half(got[name] @ w)
        name = graph.node("Add", product, graph.weight(b), out=f"y{layer}")
        right[name], got[name] = right[product] + b, half(got[product] + b * (layer == 2))
    result = judged(tmp_path, graph, right, got)
    assert (wrong_nodes(result), result["target"]["arithmetic"].get("weights")) == (["y0_Add", "y1_Add"], None)


def test_a_few_levels_may_end_short_of_the_true_range(tmp_path, rng):
    """A fault before the mean has moved most of its values beyond what calibration saw."""
    graph, x = GraphBuilder(), rng.normal(size=(32, 64))
    graph.node("ReduceMean", graph.node("Neg", graph.input("x", x.shape), out="a"), graph.weight([1], "i8"), out="y")
    right = {"x": x, "a": -x, "y": -x.mean(1, keepdims=True)}
    got = {"a": on_levels(-x + rng.choice([-3, 3], size=(32, 1)) * (np.arange(32) > 2)[:, None], 0.05)}
    low, high = right["y"].min() * 0.6, right["y"].max() * 0.6
    got["y"] = on_levels(np.clip(got["a"].mean(1, keepdims=True), low, high), (high - low) / 255, low)
    graph.node("Add", "y", graph.node("Sin", graph.node("Cos", "x", out="c"), out="s"), out="z")
    right |= {"c": np.cos(x), "s": np.sin(np.cos(x)), "z": right["y"] + np.sin(np.cos(x))}
    for name, function in {
        "c": lambda: np.cos(x),
        "s": lambda: np.sin(got["c"]),
        "z": lambda: got["y"] + got["s"],
    }.items():
        got[name] = on_levels(function(), np.ptp(function()) / 254)
    assert wrong_nodes(judged(tmp_path, graph, right, got)) == ["a_Neg"]


@pytest.mark.parametrize(("masked", "wrong"), [(-1e4, []), (-6e3, ["y_Add"])])
def test_a_mask_leaves_too_few_levels_to_show_a_grid(tmp_path, rng, masked, wrong):
    def on_grid(tensor):
        return on_levels(tensor, np.ptp(tensor) / 255)

    graph, x, is_masked = GraphBuilder(), rng.normal(size=(32, 32)), np.triu(np.ones((32, 32)), 1)
    large = graph.node("Mul", graph.node("Sin", graph.input("x", x.shape), out="a"), graph.weight(9), out="b")
    graph.node("Add", large, graph.weight(is_masked * -1e4), out="y")
    right = {"x": x, "a": np.sin(x), "b": np.sin(x) * 9, "y": np.sin(x) * 9 + is_masked * -1e4}
    got = {"a": on_grid(right["a"]), "b": on_grid(on_grid(right["a"]) * 9)}
    got["y"] = on_grid(got["b"] + is_masked * masked)
    assert wrong_nodes(judged(tmp_path, graph, right, got)) == wrong


@pytest.mark.parametrize(("gain", "wrong"), [(1, []), (1.1, ["y_MatMul"])])
def test_a_second_factor_on_a_slightly_coarser_grid_has_a_legal_gain(tmp_path, rng, gain, wrong):
    graph, a, b = GraphBuilder(), rng.normal(1, 1, size=(128, 64)), rng.normal(1, 1, size=(64, 128))
    b[:, :32] = rng.uniform(25, 37.2, size=(64, 32))
    b[0, :2] = -39.3, 37.2
    first, second = (graph.node("Neg", graph.input(name, x.shape), out=f"{name}_n") for name, x in (("a", a), ("b", b)))
    graph.node("MatMul", first, second, out="y")
    got = {"a_n": on_levels(-a, np.ptp(a) / 255), "b_n": on_levels(-b, 0.3)}
    product = got["a_n"] @ on_levels(got["b_n"], 39.3 / 127) * gain
    got["y"] = on_levels(product, np.ptp(product) / 255)
    right = {"a": a, "b": b, "a_n": -a, "b_n": -b, "y": a @ b}
    assert wrong_nodes(judged(tmp_path, graph, right, got)) == wrong


@pytest.mark.parametrize(("bias", "wrong"), [(1, ["p_MatMul"]), (1.01, ["p_MatMul", "y_Add"])])
def test_the_end_of_a_fusion_is_not_blamed_for_its_wrong_product(tmp_path, rng, bias, wrong):
    graph, x, w = GraphBuilder(), rng.normal(size=(64, 4096)).astype("f4"), rng.normal(size=(4096, 64)).astype("f4")
    b = rng.normal(size=64).astype("f4") * 10
    graph.node(
        "Add", graph.node("MatMul", graph.input("x", x.shape), graph.weight(w), out="p"), graph.weight(b), out="y"
    )
    right = {"x": x, "p": x.astype("f8") @ w, "y": x.astype("f8") @ w + b}
    fused = np.tile(b * np.float32(bias), (64, 1))
    for term in range(1, 4096):
        fused += np.outer(x[:, term], w[term])
    got = {"p": x[:, 1:].astype("f8") @ w[1:], "y": fused}
    assert sorted(wrong_nodes(judged(tmp_path, graph, right, got))) == wrong


@pytest.mark.parametrize(("masked", "wrong"), [(-1e4, []), (-65504, []), (-30, ["y_Mul"]), (0, ["y_Mul"])])
def test_an_integer_device_may_clamp_a_mask_as_an_f16_one_does(tmp_path, masked, wrong):
    (tmp_path / "runner.py").write_text(
        f"""
def load(path, options):
    infer = lambda inputs: {{"y": inputs["padding"] * {masked}}}
    infer.identity = {{"precision": "int8"}}
    return infer
"""
    )
    graph, padding = GraphBuilder(), np.triu(np.ones((32, 32), "f4"), 1)
    graph.node("Mul", graph.input("padding", padding.shape), graph.weight(np.finfo("f4").min), out="y")
    model, inputs = graph.save(tmp_path / "m.onnx", "y"), save_inputs(tmp_path / "x.npz", padding=padding)
    assert wrong_nodes(report("run", model, "--input", inputs, "--target", f"python:{tmp_path}/runner.py")) == wrong


@pytest.mark.parametrize(("steps", "wrong"), [(0.5, []), (1.5, ["y_Add"])])
def test_ties_between_two_grids_may_all_go_one_way(tmp_path, rng, steps, wrong):
    graph, x, step = GraphBuilder(), rng.normal(size=(64, 64)), 2 / 255
    curve = graph.node("Tanh", graph.node("Sinh", graph.input("x", x.shape), out="s"), out="t")
    graph.node("Add", curve, graph.weight(1), out="y")
    right = {"x": x, "s": np.sinh(x), "t": np.tanh(np.sinh(x)), "y": np.tanh(np.sinh(x)) + 1}
    got = {"s": on_levels(right["s"], np.ptp(right["s"]) / 254)}
    got["t"] = on_levels(np.tanh(got["s"]) * (1 - 1e-6), step)
    got["y"] = got["t"] + 1 + step * steps * 1.0001
    assert wrong_nodes(judged(tmp_path, graph, right, got)) == wrong


@pytest.mark.parametrize(("gain", "wrong"), [(1, []), (1.2, ["y_Div"])])
def test_an_integer_kernel_may_give_anything_for_a_divisor_that_rounded_to_zero(tmp_path, rng, gain, wrong):
    graph, x, d = GraphBuilder(), rng.normal(size=(64, 64)), rng.uniform(1, 3, size=(64, 64))
    d[:4] = 0.003
    top, bottom = (graph.node("Neg", graph.input(name, x.shape), out=f"{name}_n") for name in "xd")
    graph.node("Div", top, bottom, out="y")
    got = {"x_n": on_levels(-x, np.ptp(x) / 254), "d_n": on_levels(-d, 3 / 255)}
    quotients = np.divide(got["x_n"], got["d_n"], out=np.full(x.shape, 3.0), where=got["d_n"] != 0)
    got["y"] = on_levels(np.clip(quotients * gain, -3, 3), 6 / 254)
    right = {"x": x, "d": d, "x_n": -x, "d_n": -d, "y": x / d}
    assert wrong_nodes(judged(tmp_path, graph, right, got)) == wrong


def test_functions_that_saturate_show_no_narrow_type(tmp_path, rng):
    graph, x = GraphBuilder(), rng.choice([-12.0, 13.0], size=(16, 16))
    graph.node("Tanh", graph.input("x", x.shape), out="y")
    model, inputs = graph.save(tmp_path / "m.onnx", "y"), save_inputs(tmp_path / "x.npz", x=x.astype("f4"))
    assert report("run", model, "--input", inputs)["target"]["arithmetic"]["storage"] == "f32"


def test_f16_is_recognised_though_widening_set_the_last_bits(tmp_path, rng):
    graph, x = GraphBuilder(), rng.normal(size=(64, 64))
    graph.node("Exp", graph.input("x", x.shape), out="y")
    widened = (half(np.exp(half(x))).astype("f4").view("u4") | 1).view("f4")
    result = judged(tmp_path, graph, {"x": x, "y": np.exp(x)}, {"y": widened})
    assert (result["verdict"], result["target"]["arithmetic"]["storage"]) == ("pass", "f16")


class Quantized(GraphBuilder):
    """Keeps each quantizer's scale and zero point."""

    def __init__(self):
        super().__init__(opset=21)
        self.grids = {}

    def levels(self, name, values, scale, zero):
        """In 16 bits if the zero point needs them."""
        zero = np.min_scalar_type(zero).type(zero)
        self.grids[name] = scale, zero
        return np.clip(np.round(values / scale) + zero, 0, np.iinfo(zero).max).astype(zero.dtype)

    def values(self, name, levels):
        scale, zero = self.grids[name]
        return (levels.astype("f8") - zero) * scale

    def convert(self, op_type, tensor, grid, **names):
        scale, zero = self.grids[grid]
        return self.node(op_type, tensor, self.weight(scale), self.weight(zero, zero.dtype), **names)

    def group(self, op_type, *inputs, out):
        floats = [self.convert("DequantizeLinear", name, name) for name in inputs]
        return self.convert("QuantizeLinear", self.node(op_type, *floats, out=f"{out}_float"), out, out=out)


@pytest.mark.parametrize(("zero", "highest", "wrong"), [(70, 127, False), (70, 100, True), (0, 127, True)])
def test_a_multiplier_may_clip_one_factor_to_signed_bytes(tmp_path, rng, zero, highest, wrong):
    graph = Quantized()
    a = graph.levels("a", rng.normal(size=(32, 64)), 1 / 32, 128)
    b = graph.levels("b", rng.uniform(0.1, 5.5, size=(64, 32)), 1 / 32, zero)
    first, second = graph.values("a", a), graph.values("b", b)
    right = graph.levels("y", first @ second, 1, 128)
    got = graph.levels("y", first @ np.minimum(second, highest / 32), 1, 128)
    graph.group("MatMul", graph.input("a", a.shape, "u1"), graph.input("b", b.shape, "u1"), out="y")
    result = judged(tmp_path, graph, {"a": a, "b": b, "y": right}, {"y": got})
    assert ("y_float_MatMul" in wrong_nodes(result), is_noted(result, "signed 8 bits")) == (wrong, not wrong)


@pytest.mark.parametrize(("scale", "zero", "wrong"), [(1 / 53, 128, False), (1 / 53, 0, True), (1 / 127, 128, True)])
def test_a_kernel_may_span_two_groups_unless_the_range_between_is_an_activation(tmp_path, rng, scale, zero, wrong):
    graph = Quantized()
    a, b = (graph.levels(name, rng.normal(size=(32, 64)), 1 / 32, 128) for name in "ab")
    product = graph.values("a", a) * graph.values("b", b)
    between = graph.levels("m", product, scale, zero)
    right = graph.levels("y", graph.values("m", between) + graph.values("a", a), 1 / 16, 128)
    got = graph.levels("y", product + graph.values("a", a), 1 / 16, 128)
    inputs = graph.input("a", a.shape, "u1"), graph.input("b", b.shape, "u1")
    graph.group("Add", graph.group("Mul", *inputs, out="m"), "a", out="y")
    result = judged(tmp_path, graph, {"a": a, "b": b, "m": between, "y": right}, {"y": got})
    assert ("y_float_Add" in wrong_nodes(result)) == wrong


@pytest.mark.parametrize(("gain", "is_blamed"), [(4, False), (1, True)])
def test_levels_that_a_fault_saturated_prove_nothing_of_the_next_kernel(tmp_path, rng, gain, is_blamed):
    graph = Quantized()
    a = graph.levels("a", rng.normal(size=(32, 64)), 1 / 32, 128)
    x = graph.values("a", a)
    right = {"a": a, "m": graph.levels("m", -x, 1 / 33, 128), "y": graph.levels("y", np.abs(x), 1 / 16, 1)}
    got = {"m": graph.levels("m", -x * gain, 1 / 33, 128), "y": graph.levels("y", np.abs(x) * 4, 1 / 16, 1)}
    graph.group("Abs", graph.group("Neg", graph.input("a", a.shape, "u1"), out="m"), out="y")
    blamed = wrong_nodes(judged(tmp_path, graph, right, got))
    assert ("m_float_Neg" in blamed, "y_float_Abs" in blamed) == (not is_blamed, is_blamed)


@pytest.mark.parametrize(
    ("op_type", "function", "most", "wrong"),
    [("Tanh", np.tanh, 2, False), ("Tanh", np.tanh, 4, True), ("Neg", np.negative, 2, True)],
)
def test_only_a_table_or_a_statistic_may_cost_a_second_level(tmp_path, rng, op_type, function, most, wrong):
    graph = Quantized()
    x = graph.levels("x", rng.normal(size=(32, 64)) / 4, 1 / 100, 128)
    right = graph.levels("y", function(graph.values("x", x)), 1 / 90, 128)
    graph.group(op_type, graph.input("x", x.shape, "u1"), out="y")
    got = right + rng.integers(-most, most + 1, right.shape)
    result = judged(tmp_path, graph, {"x": x, "y": right}, {"y": got})
    assert (f"y_float_{op_type}" in wrong_nodes(result)) == wrong
    assert wrong or result["target"]["arithmetic"]["storage"] == "i8"


@pytest.mark.parametrize("offset", [1, 2])
def test_a_wrong_zero_point_is_no_second_rounding(tmp_path, rng, offset):
    graph = Quantized()
    x = graph.levels("x", rng.normal(size=(32, 64)) / 4, 1 / 100, 128)
    right = graph.levels("y", np.tanh(graph.values("x", x)), 1 / 90, 128)
    graph.group("Tanh", graph.input("x", x.shape, "u1"), out="y")
    result = judged(tmp_path, graph, {"x": x, "y": right}, {"y": right + offset})
    assert ("y_float_Tanh" in wrong_nodes(result)) == (offset == 2)


@pytest.mark.parametrize("gain", [1, 1.005])
def test_16_bit_products_may_rescale_their_weights_with_a_short_multiplier(tmp_path, rng, gain):
    graph = Quantized()
    x = graph.levels("x", rng.normal(size=(32, 64)), 1 / 7000, 32768)
    w = graph.levels("w", rng.uniform(-1, 1.5, size=(64, 48)), 1 / 100, 100)
    first, second = graph.values("x", x), graph.values("w", w)
    step = second.max(0) / 127
    rescaled = np.round(second / step * (1 + rng.uniform(-2e-4, 2e-4, 48))) * step
    right = graph.levels("y", first @ second, 1 / 1000, 32768)
    got = graph.levels("y", first @ rescaled * gain + rng.normal(0, 1e-3, right.shape), 1 / 1000, 32768)
    graph.group("MatMul", graph.input("x", x.shape, "u2"), graph.weight(w, "u1", name="w"), out="y")
    result = judged(tmp_path, graph, {"x": x, "y": right}, {"y": got})
    assert ("y_float_MatMul" in wrong_nodes(result)) == (gain != 1)
