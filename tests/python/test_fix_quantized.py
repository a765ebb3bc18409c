"""`whydiff fix --target-model`, on what ONNX Runtime's quantizers write, and checked by ONNX Runtime."""

import re

import numpy as np
import onnx
import onnxruntime
import pytest
import whydiff
from decoders.onnx_models import tiny_llama, write_decoder, write_tokenizer
from graph_builder import GraphBuilder
from onnx import TensorProto, numpy_helper
from onnxruntime.quantization import (
    CalibrationDataReader,
    QuantFormat,
    QuantType,
    quantize_dynamic,
    quantize_static,
)
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from support import ROOT, call, causes, error, report, root
from test_fix import typed
from test_html import HOSTILE, in_browser

WIDTH = 64
# Some processors saturate otherwise, and the remedies would depend on the machine.
ORT = "ort,config.session.x64quantprecision=1"


class Samples(CalibrationDataReader):
    def __init__(self, samples):
        self.samples = iter(samples)

    def get_next(self):
        return next(self.samples, None)


def draw(rng, count, shape=(32, WIDTH), size=1):
    return [{"x": (size * rng.normal(size=shape)).astype("f4")} for _ in range(count)]


def dense(graph, x, name, rng, gains=1):
    matrix = np.linalg.qr(rng.normal(size=(WIDTH, WIDTH)))[0] * gains
    bias = graph.weight(rng.normal(size=WIDTH) / 10 * np.max(np.atleast_2d(gains), 0), name=f"{name}.bias")
    return graph.node("Gemm", x, graph.weight(matrix, name=f"{name}.weight"), bias, out=name)


def network(path, rng, kind, opset=17):
    """Each kind has one trouble, at the tensor `middle`."""
    graph = GraphBuilder(opset)
    x = graph.input("x", [32, WIDTH])
    spike = np.where(np.arange(WIDTH) == 5, 60.0, 1.0)
    if kind == "outliers":
        x = graph.node("LayerNormalization", x, graph.weight(spike), graph.weight(np.zeros(WIDTH)), out="middle")
        x = dense(graph, x, "last", rng, 1 / spike[:, None])
    elif kind == "rounding":
        x = graph.node("Relu", dense(graph, x, "first", rng, spike), out="middle")
        x = dense(graph, graph.node("Tanh", x, out="bounded"), "last", rng)
    else:
        x = graph.node("Relu", dense(graph, x, "first", rng), out="middle")
        x = dense(graph, x, "last", rng)
    return typed(graph, path, x)


def static(model, samples, name="twin.onnx", **settings):
    quantize_static(model, model.with_name(name), Samples(samples), **settings)
    return model.with_name(name)


def outputs(model, sample):
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(model, options).run(None, sample)[0]


def worst_error(model, other, samples):
    pairs = [(outputs(model, sample), outputs(other, sample)) for sample in samples]
    return max(np.linalg.norm(got - due) / np.linalg.norm(due) for due, got in pairs)


def folder_of(model, samples):
    folder = model.with_name("samples")
    folder.mkdir(exist_ok=True)
    for number, sample in enumerate(samples):
        np.savez(folder / f"{number:02}.npz", **sample)
    return folder


def fix(model, twin, samples, *options):
    out = model.with_name("out.onnx")
    options += () if "--target" in options else ("--target", ORT)
    result = report("fix", model, "--target-model", twin, "--input", folder_of(model, samples), "-o", out, *options)
    assert "error" not in result, result
    if result["verdict"] == "pass":
        onnx.checker.check_model(out, full_check=True)
        assert len(result["fix"]["loaded_by"]) >= 2, result["fix"]["runtimes"]
    return result, out


def remedies(result):
    return {row["tensor"]: row["remedies"] for row in result["fix"]["ranking"] if row["remedies"]}


def settings_of(result, **names):
    scope = {"np": np, "QuantType": QuantType, "MatMulNBitsQuantizer": MatMulNBitsQuantizer, **names}
    exec(result["fix"]["recipe"], scope)
    return scope


def assert_whole_groups(path):
    """Every operator reads dequantizers and feeds quantizers of one width, and its bias has its sums' scale."""
    graph = onnx.load(path).graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    makers = {node.output[0]: node for node in graph.node}
    for node in graph.node:
        if node.op_type.endswith("uantizeLinear"):
            continue
        before = [makers[name] for name in node.input if name in makers]
        after = [reader for reader in graph.node if node.output[0] in reader.input]
        assert {one.op_type for one in before} == {"DequantizeLinear"}
        assert {one.op_type for one in after} == {"QuantizeLinear"}
        assert len({constants[one.input[2]].itemsize for one in before + after if one.input[0] not in constants}) == 1
        if node.op_type in ("Gemm", "Conv"):
            scales = [constants[one.input[1]] for one in before]
            np.testing.assert_allclose(scales[0] * scales[1], scales[2], rtol=1e-5)


def test_clipping_gets_a_wider_range_and_nothing_dearer(tmp_path, rng):
    model = network(tmp_path / "m.onnx", rng, "plain")
    calibration = draw(rng, 8)
    narrow = {"TensorQuantOverrides": {"middle": [{"rmin": np.float32(0), "rmax": np.float32(1)}]}}
    twin = static(model, calibration, extra_options=narrow)
    result, out = fix(model, twin, draw(rng, 8))
    assert (causes(result), remedies(result)) == (["repaired"], {"middle": ["range"]})
    costliest = result["fix"]["ranking"][0]
    assert (costliest["tensor"], costliest["mostly"], costliest["share"] > 0.9) == ("middle", "clipping", True)
    assert result["fix"]["samples"] == {"fitted": 6, "held_back": 2}
    assert result["fix"]["repaired"]["work"]["8-bit"] == pytest.approx(1)
    unseen = draw(rng, 4)
    assert worst_error(model, out, unseen) < 0.05 < worst_error(model, twin, unseen)
    assert_whole_groups(out)
    assert (
        worst_error(model, static(model, calibration, "again.onnx", **settings_of(result)["settings"]), unseen) < 0.05
    )


@pytest.mark.parametrize("opset", [13, 21])
def test_rounding_gets_16_bits_in_whole_groups(tmp_path, rng, opset):
    model = network(tmp_path / "m.onnx", rng, "rounding", opset)
    calibration, unseen = draw(rng, 8), draw(rng, 4)
    twin = static(model, calibration)
    result, out = fix(model, twin, draw(rng, 8))
    assert remedies(result) == {"middle": ["16-bit"], "first.weight": ["per-channel"]}
    assert worst_error(model, out, unseen) < 0.05 < worst_error(model, twin, unseen)
    assert_whole_groups(out)
    assert (
        worst_error(model, static(model, calibration, "again.onnx", **settings_of(result)["settings"]), unseen) < 0.05
    )


@pytest.mark.parametrize("activation", [QuantType.QInt8, QuantType.QUInt8])
def test_float_brings_back_the_relu_that_a_range_stood_for(tmp_path, rng, activation):
    model = network(tmp_path / "m.onnx", rng, "rounding")
    twin = static(model, draw(rng, 8), activation_type=activation)
    assert "Relu" not in [node.op_type for node in onnx.load(twin).graph.node]
    result, out = fix(model, twin, draw(rng, 8), "--remedies", "per-channel,float")
    assert remedies(result) == {"middle": ["float"], "first.weight": ["per-channel"]}
    assert worst_error(model, out, draw(rng, 4)) < 0.05


def test_outliers_move_into_the_weights(tmp_path, rng):
    model = network(tmp_path / "m.onnx", rng, "outliers")
    twin = static(model, draw(rng, 8))
    result, out = fix(model, twin, draw(rng, 8))
    assert remedies(result)["middle"] == ["move-outliers"]
    assert result["fix"]["repaired"]["work"]["8-bit"] == pytest.approx(1)
    assert worst_error(model, out, draw(rng, 4)) < 0.05
    assert_whole_groups(out)


def test_what_cannot_be_reached_says_how_near_it_came(tmp_path, rng):
    model = network(tmp_path / "m.onnx", rng, "rounding")
    result, out = fix(model, static(model, draw(rng, 8)), draw(rng, 4), "--remedies", "range,per-channel")
    assert (causes(result), out.exists(), "path" in result["fix"]) == (["unrepairable"], False, False)
    assert 0.05 < root(result)["evidence"]["relative_l2"] < result["fix"]["before"]["relative_l2"]


def test_a_twin_of_other_weights_is_not_called_repaired(tmp_path, rng):
    twin = static(network(tmp_path / "other.onnx", rng, "plain"), draw(rng, 8))
    result, out = fix(network(tmp_path / "m.onnx", rng, "plain"), twin, draw(rng, 4))
    assert (causes(result), out.exists()) == (["unrepairable"], False)
    assert "The original has no weights like" in "".join(result["notes"])


def test_the_recipe_covers_the_tensors_that_share_a_grid(tmp_path, rng):
    graph = GraphBuilder()
    pooled = graph.node("MaxPool", graph.input("x", [32, 16, 4, 4]), kernel_shape=[2, 2], strides=[2, 2])
    model = typed(graph, tmp_path / "m.onnx", dense(graph, graph.node("Flatten", pooled), "y", rng))
    quiet, samples = draw(rng, 4, (32, 16, 4, 4), 0.3), draw(rng, 12, (32, 16, 4, 4))
    result, out = fix(model, static(model, quiet), samples[:8])
    again = static(model, quiet, "again.onnx", **settings_of(result)["settings"])
    assert max(worst_error(model, one, samples[8:]) for one in (out, again)) < 0.05


@pytest.mark.parametrize(("dtype", "levels", "remedy"), [("f2", "UINT8", "range"), ("f4", "UINT4", "8-bit")])
def test_pairs_of_other_types(tmp_path, rng, dtype, levels, remedy):
    def write(name, is_quantized):
        graph = GraphBuilder(21)
        x = graph.node("Abs", graph.input("x", [32, WIDTH], dtype), out="middle")
        if is_quantized:
            zero = graph.weight(0, onnx.helper.tensor_dtype_to_np_dtype(getattr(TensorProto, levels)))
            grid = graph.weight(0.004 if levels == "UINT8" else 0.3, dtype), zero
            x = graph.node("DequantizeLinear", graph.node("QuantizeLinear", x, *grid), *grid)
        return typed(graph, tmp_path / name, graph.node("Neg", x, out="y"))

    samples = [{"x": sample["x"].astype(dtype)} for sample in draw(rng, 8)]
    model = write("m.onnx", False)
    result, out = fix(model, write("twin.onnx", True), samples[:4])
    assert (remedies(result), worst_error(model, out, samples[4:]) < 0.05) == ({"middle": [remedy]}, True)


def test_a_remedy_that_the_target_lacks_is_left_out(tmp_path, rng):
    model = network(tmp_path / "m.onnx", rng, "rounding")
    (tmp_path / "runner.py").write_text(
        "import onnx, onnxruntime\n"
        "def load(path, options):\n"
        "    assert onnx.TensorProto.UINT16 not in [one.data_type for one in onnx.load(path).graph.initializer]\n"
        "    session = onnxruntime.InferenceSession(path)\n"
        "    return lambda inputs: {'last': session.run(None, inputs)[0]}\n"
    )
    twin = static(model, draw(rng, 8), activation_type=QuantType.QUInt8, weight_type=QuantType.QUInt8)
    result, _ = fix(model, twin, draw(rng, 8), "--target", f"python:{tmp_path}/runner.py")
    assert (result["verdict"], remedies(result)["middle"]) == ("pass", ["float"])
    assert "The remedy 16-bit worked in float64" in "".join(result["notes"])


def test_a_good_twin_is_left_as_it_is(tmp_path, rng):
    model = network(tmp_path / "m.onnx", rng, "plain")
    twin = static(model, draw(rng, 8))
    result, out = fix(model, twin, draw(rng, 4))
    assert (causes(result), remedies(result), worst_error(twin, out, draw(rng, 1))) == (["consistent"], {}, 0)


def test_the_samples_that_are_held_back_decide(tmp_path, rng):
    model = network(tmp_path / "m.onnx", rng, "plain")
    twin = static(model, draw(rng, 8))
    loud = draw(rng, 1, size=3)
    result, out = fix(model, twin, draw(rng, 3, size=1.5) + loud)
    assert (result["verdict"], result["fix"]["after"]["sample"].endswith("00.npz")) == ("pass", True)
    assert "A first attempt failed" in "".join(result["notes"])
    assert worst_error(model, out, loud) < 0.05

    result, _ = fix(model, twin, [{"x": -abs(loud[0]["x"])}, *draw(rng, 2), {"x": abs(loud[0]["x"])}])
    assert (causes(result), result["fix"]["samples"]["held_back"]) == (["unmeasured", "repaired"], 0)
    alone = call(
        "fix", model, "--target-model", twin, "--target", ORT, "--input", tmp_path / "samples/00.npz", "-o", out
    )
    assert "shows little about others" in " ".join(alone.stdout.split())


@pytest.mark.parametrize(
    ("quantize", "weight_type"), [("static", "QInt8"), ("static", "QUInt8"), ("dynamic", "QUInt8")]
)
def test_convolutions_get_a_scale_for_each_channel(tmp_path, rng, quantize, weight_type):
    graph = GraphBuilder()
    gains = np.array([1, 100, 1, 1, 1, 1, 1, 1.0]).reshape(8, 1, 1, 1)
    # The channel that sets the scale is dead.
    bias = graph.weight(np.where(gains.ravel() > 1, -1e3, 0.5))
    weights = graph.weight(rng.normal(size=(8, 4, 3, 3)) * gains / 6, name="filter"), bias
    x = graph.node("Conv", graph.input("x", [1, 4, 12, 12]), *weights, pads=[1] * 4, out="wide")
    x = graph.node("MaxPool", graph.node("Clip", x, graph.weight(0), graph.weight(6)), kernel_shape=[2, 2])
    model = typed(graph, tmp_path / "m.onnx", graph.node("Flatten", x, out="y"))
    samples, twin = draw(rng, 16, (1, 4, 12, 12)), tmp_path / "twin.onnx"
    if quantize == "static":
        static(model, samples[:8], weight_type=QuantType[weight_type], activation_type=QuantType.QUInt8)
    else:
        quantize_dynamic(model, twin, weight_type=QuantType[weight_type])
    result, out = fix(model, twin, samples[:8], "--max-relative-l2", 0.04)
    assert remedies(result) == {"filter": ["per-channel"]}
    assert worst_error(model, out, samples[8:]) < 0.05 < worst_error(model, twin, samples[8:])
    result, out = fix(model, twin, samples[:8], "--remedies", "float")
    assert (result["verdict"], worst_error(model, out, samples[8:]) < 0.05) == ("pass", True)


@pytest.mark.parametrize(
    ("allowed", "last"), [("per-channel,move-outliers", "move-outliers"), ("per-channel,float", "float")]
)
def test_dynamic_quantization(tmp_path, rng, allowed, last):
    model, twin = network(tmp_path / "m.onnx", rng, "outliers"), tmp_path / "twin.onnx"
    quantize_dynamic(model, twin)
    result, out = fix(model, twin, draw(rng, 8), "--remedies", allowed)
    assert remedies(result)["last.weight"][-1] == last
    assert (out.stat().st_size < 1.5 * twin.stat().st_size) == (last == "move-outliers")
    assert worst_error(model, out, draw(rng, 4)) < 0.05 < worst_error(model, twin, draw(rng, 4))


def test_the_recipe_of_a_dynamic_model_with_an_embedding_is_for_one_quantizer(tmp_path, rng):
    graph = GraphBuilder()
    table = rng.normal(size=(50, WIDTH))
    table[0] *= 300
    rows = graph.node("Gather", graph.weight(table), graph.input("x", [32], np.int64), out="rows")
    model = typed(graph, tmp_path / "m.onnx", dense(graph, graph.node("Tanh", rows), "y", rng))
    quantize_dynamic(model, tmp_path / "twin.onnx")
    samples = [{"x": rng.integers(1, 50, 32)} for _ in range(4)]
    result, _ = fix(model, tmp_path / "twin.onnx", samples, "--remedies", "float")
    assert "quantize_static" not in result["fix"]["recipe"]
    quantize_dynamic(model, tmp_path / "again.onnx", **settings_of(result)["settings"])
    assert worst_error(model, tmp_path / "again.onnx", samples) < 0.05


def test_weights_are_narrowed_where_the_target_saturates(tmp_path, rng):
    graph = GraphBuilder()
    x = graph.node(
        "MatMul", graph.input("x", [32, WIDTH]), graph.weight(rng.uniform(-1, 1, (WIDTH, WIDTH)), name="full")
    )
    peaked = rng.normal(size=(WIDTH, WIDTH)) / 10 + np.eye(WIDTH)[:, ::-1] * 1.5
    peaked[0::2] = np.where(abs(peaked[1::2]) > 1, 0, peaked[0::2])
    peaked[1::2] = np.where(abs(peaked[0::2]) > 1, 0, peaked[1::2])
    model = typed(graph, tmp_path / "m.onnx", graph.node("MatMul", x, graph.weight(peaked, name="peaked"), out="y"))
    twin = tmp_path / "twin.onnx"
    quantize_dynamic(model, twin)
    samples = [{"x": rng.uniform(0, 1, (32, WIDTH)).astype("f4")} for _ in range(4)]
    target = f"python:{ROOT}/tests/python/saturating_runner.py"
    result, _ = fix(model, twin, samples, "--target", target)
    assert remedies(result) == {"full": ["narrow-weights"]}
    assert result["fix"]["runtimes"][0]["passes"] and not result["fix"]["before"]["passes"]
    result, _ = fix(model, twin, samples, "--target", target, "--remedies", "range")
    assert causes(result) == ["unrepairable"]
    result, _ = fix(model, twin, samples, "--target", "exact")
    assert (causes(result), remedies(result)) == (["consistent"], {})


def four_bits(model, **settings):
    quantizer = MatMulNBitsQuantizer(model, **{"bits": 4, "block_size": 64} | settings)
    quantizer.process()
    return quantizer.model.model


def decoder_inputs(model, ids):
    positions = np.arange(ids.shape[1])[None]
    given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "position_ids": positions}
    for one in onnxruntime.InferenceSession(model).get_inputs():
        given.setdefault(one.name, np.zeros([1, one.shape[1], 0, one.shape[3]], "f4") if len(one.shape) == 4 else None)
    return given


def divergences(model, other, ids):
    logits = [outputs(path, decoder_inputs(model, ids))[0].astype("f8") for path in (model, other)]
    due, got = (one - np.logaddexp.reduce(one, -1, keepdims=True) for one in logits)
    return (np.exp(due) * (due - got)).sum(-1)


@pytest.fixture
def decoder(tmp_path):
    return write_decoder(tmp_path / "m.onnx", *tiny_llama(), "optimum")


@pytest.mark.parametrize("is_symmetric", [False, True])
def test_a_decoder_is_held_to_its_logits(decoder, rng, is_symmetric):
    twin = decoder.with_name("twin.onnx")
    onnx.save(four_bits(onnx.load(decoder), is_symmetric=is_symmetric), twin)
    samples = [{"input_ids": rng.integers(256, size=(1, 48))} for _ in range(8)]
    result, out = fix(decoder, twin, samples, "--max-kl", 0.1)
    unseen = rng.integers(256, size=(1, 48))
    assert causes(result) == ["repaired"]
    assert divergences(decoder, out, unseen).mean() < divergences(decoder, twin, unseen).mean() / 2
    held_back = max(divergences(decoder, out, samples[i]["input_ids"]).max() for i in (3, 7))
    assert result["fix"]["after"]["max_kl"] == pytest.approx(held_back, rel=0.01)
    assert {remedy for some in remedies(result).values() for remedy in some} <= {"8-bit", "smaller-blocks"}

    scope = settings_of(result, model=onnx.load(decoder))
    onnx.save(four_bits(scope["model"], is_symmetric=is_symmetric, **scope["settings"]), twin)
    assert divergences(decoder, twin, unseen).mean() < 2 * divergences(decoder, out, unseen).mean()


def test_a_limit_on_the_mean_costs_less(decoder, rng):
    twin = decoder.with_name("twin.onnx")
    onnx.save(four_bits(onnx.load(decoder)), twin)
    samples = [{"input_ids": rng.integers(256, size=(1, 48))} for _ in range(8)]
    limit = divergences(decoder, twin, samples[0]["input_ids"]).mean() / 2
    sizes = [fix(decoder, twin, samples, flag, limit)[1].stat().st_size for flag in ("--max-kl", "--max-mean-kl")]
    assert twin.stat().st_size < sizes[1] < sizes[0]
    assert divergences(decoder, decoder.with_name("out.onnx"), samples[3]["input_ids"]).mean() < limit


@pytest.mark.parametrize(("allowed", "blocks"), [("8-bit", {64}), ("8-bit,smaller-blocks", {64, 128})])
def test_8_bits_take_larger_blocks_only_if_blocks_may_change(tmp_path, rng, allowed, blocks):
    graph = GraphBuilder()
    x = graph.node("MatMul", graph.input("x", [8, 64]), graph.weight(rng.normal(size=(64, 256))))
    model = typed(graph, tmp_path / "m.onnx", graph.node("MatMul", x, graph.weight(rng.normal(size=(256, 64)))))
    onnx.save(four_bits(onnx.load(model)), tmp_path / "twin.onnx")
    result, out = fix(model, tmp_path / "twin.onnx", draw(rng, 4, (8, 64)), "--remedies", allowed)
    assert causes(result) == ["repaired"]
    assert {onnx.helper.get_node_attr_value(node, "block_size") for node in onnx.load(out).graph.node} == blocks


def test_smaller_blocks_and_prompts(decoder):
    twin, out = decoder.with_name("twin.onnx"), decoder.with_name("out.onnx")
    onnx.save(four_bits(onnx.load(decoder)), twin)
    write_tokenizer(decoder.parent)
    text = "Four bits are few, and a block of sixty-four shares one scale."
    ids = np.array([list(text.encode())])
    limit = 0.9 * divergences(decoder, twin, ids).max()
    result = whydiff.fix(decoder, out, target_model=twin, prompts=text, remedies="smaller-blocks", max_kl=limit)
    assert result, result
    assert divergences(decoder, out, ids).max() == pytest.approx(result.fix["after"]["max_kl"], rel=0.01)


def test_the_ranking_of_a_deep_decoder_is_that_of_its_layers_one_by_one(tmp_path, rng):
    config, weights = tiny_llama(num_hidden_layers=8)
    model, twin = write_decoder(tmp_path / "m.onnx", config, weights, "optimum"), tmp_path / "twin.onnx"
    quantized = four_bits(onnx.load(model), bits=8)
    onnx.save(quantized, twin)
    ids = rng.integers(256, size=(1, 48))
    options = "--max-kl", 0, "--remedies", "range"
    ranking = fix(model, twin, [{"input_ids": ids}], *options)[0]["fix"]["ranking"]
    names = [node.name for node in onnx.load(model).graph.node]
    alone = {}
    for row in ranking:
        others = [name for name in names if name not in row["nodes"]]
        onnx.save(four_bits(onnx.load(model), bits=8, nodes_to_exclude=others), tmp_path / "one.onnx")
        alone[row["nodes"][0]] = divergences(model, tmp_path / "one.onnx", ids).mean()
    assert not all(row["measured"] for row in ranking)
    assert list(alone)[:3] == sorted(alone, key=alone.get, reverse=True)[:3]
    assert np.corrcoef(np.log(list(alone.values())), np.log([row["mean_kl_alone"] for row in ranking]))[0, 1] > 0.9

    np.savez(tmp_path / "inputs.npz", **decoder_inputs(model, ids))
    arguments = "--target-model", twin, "--input", tmp_path / "inputs.npz", "--max-relative-l2", 0.001
    shares = root(report("run", model, *arguments))["evidence"]["shares"]
    assert [share["nodes"][-1] for share in shares[:3]] == list(alone)[:3]


def test_the_pages_plot_cost_and_shares_and_nothing_beside_the_point(tmp_path, rng):
    model = network(tmp_path / "m.onnx", rng, "rounding")
    proto = onnx.load(model)
    proto.graph.node[1].output[0] = proto.graph.node[2].input[0] = HOSTILE
    onnx.save(onnx.shape_inference.infer_shapes(proto), model)
    twin, page = static(model, draw(rng, 8)), tmp_path / "page.html"
    result, _ = fix(model, twin, draw(rng, 4), "--html", page)
    assert HOSTILE in settings_of(result)["overrides"]
    variants, shares = in_browser(page, "return charts()")
    assert variants["written"][0][0] > 0 and variants["written"][0][1] < 0.05 < variants["misses the requirement"][0][1]
    assert sum(share for points in shares.values() for _, share in points) == pytest.approx(100, abs=0.01)

    report(
        "run",
        model,
        "--target-model",
        twin,
        "--target",
        "exact",
        "--input",
        tmp_path / "samples/00.npz",
        "--html",
        page,
    )
    charts = in_browser(page, "return charts()")
    assert [list(chart)[-1] for chart in charts] == ["layer", "misses the requirement"]


def test_bad_requests(tmp_path, rng):
    model = network(tmp_path / "m.onnx", rng, "plain")
    twin, out = static(model, draw(rng, 2)), tmp_path / "out.onnx"
    kernels = static(model, draw(rng, 2), "kernels.onnx", quant_format=QuantFormat.QOperator)
    for options, words in [
        (["--target-model", model], "no quantizer that fix can change"),
        (["--target-model", kernels], "QuantFormat.QDQ"),
        (["--target-model", twin, "--remedies", "luck"], '"luck" is no remedy'),
        (["--target-model", twin, "--precision", "f16"], "Give one"),
        (["--target-model", twin, "--prompt", "Hello"], "for a language model"),
        (["--remedies", "float"], "Give it as --target-model"),
    ]:
        assert words in error("fix", model, "-o", out, *options)
    before = twin.read_bytes()
    assert "Choose another path" in error("fix", model, "--target-model", twin, "-o", twin)
    with pytest.raises(whydiff.Error, match="Choose another path"):
        whydiff.fix(model, twin, target_model=twin)
    sample = folder_of(model, draw(rng, 1)) / "00.npz"
    with pytest.raises(whydiff.Error, match="Choose another path"):
        whydiff.fix(model, sample, inputs=sample)
    assert (twin.read_bytes(), out.exists()) == (before, False)
    assert causes(report("fix", model, "--target-model", twin, "-o", out))[0] == "unmeasured"


@pytest.mark.parametrize("opset", [13, 17, 22])
def test_bf16(tmp_path, rng, opset):
    graph = GraphBuilder(opset)
    x = graph.node("Conv", graph.input("x", [1, 4, 8, 8]), graph.weight(rng.normal(size=(4, 4, 1, 1))), out="mixed")
    offset = graph.weight(300)
    x = graph.node("Sub", graph.node("Add", x, offset, out="raised"), offset, out="lowered")
    x = graph.node("MatMul", graph.node("Tanh", x), graph.weight(rng.normal(size=(8, 8)) * 1e6), out="y")
    model, out = typed(graph, tmp_path / "m.onnx", x), tmp_path / "out.onnx"
    samples = draw(rng, 4, (1, 4, 8, 8))
    result = whydiff.fix(model, out, precision="bf16", inputs=samples)
    kept = {node["node"]: node["reason"] for node in result.fix["kept"]}
    assert kept == {"raised_Add": "rounding", "lowered_Sub": "rounding"} | (
        {"mixed_Conv": "unsupported"} if opset < 22 else {}
    )
    assert (result.verdict, result.fix["bf16_work_share"] > 0.4) == ("pass", True)
    onnx.checker.check_model(out, full_check=True)
    assert TensorProto.BFLOAT16 in [tensor.data_type for tensor in onnx.load(out).graph.initializer]
    assert whydiff.run(model, target_model=out, target="emulate:bf16", inputs=samples)


def test_the_operators_that_take_bf16_are_those_of_the_specification():
    table = (ROOT / "src/ir/onnx/bf16_operators.cpp").read_text()
    rows = re.findall(r'\{(\d+),\s*((?:"[^"]*"\s*)+)\}', table)
    first_opsets = {name: int(opset) for opset, names in rows for name in re.findall(r"\w+", names)}
    specified = {}
    for schema in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda schema: -schema.since_version):
        floats = [types.allowed_type_strs for types in schema.type_constraints]
        floats = [allowed for allowed in floats if "tensor(float16)" in allowed]
        if floats and all("tensor(bfloat16)" in allowed for allowed in floats):
            specified[schema.name] = schema.since_version
    assert len(first_opsets) > 100 and first_opsets.items() <= specified.items()
