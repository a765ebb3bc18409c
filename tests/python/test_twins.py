"""A twin that was converted wrongly fails, and one that was only rewritten or rounded does not."""

import numpy as np
import onnx
import pytest
from graph_builder import GraphBuilder
from onnx import numpy_helper
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16
from support import causes, report, root, save_inputs


def network(path, alpha=0.1, activation="LeakyRelu", **changes):
    rng = np.random.default_rng(1)
    graph = GraphBuilder()

    def weight(name, shape, size):
        return graph.weight(changes.get(name, lambda values: values)(rng.normal(0, size, shape)), name=name)

    x = graph.node("MatMul", graph.input("x", [32, 64]), weight("first", (64, 64), 0.125), out="product")
    x = graph.node("Add", x, weight("bias", 64, 0.04), out="sum")
    x = graph.node(activation, x, out="act", **({"alpha": alpha} if activation == "LeakyRelu" else {}))
    model = graph.model(graph.node("MatMul", x, weight("second", (64, 64), 0.125), out="y"))
    model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [32, 64]))
    onnx.save(model, path)
    return path


X = np.random.default_rng(2).normal(size=(32, 64)).astype("f4")


class Calibration(quantization.CalibrationDataReader):
    def __init__(self):
        self.samples = iter([{"x": X}])

    def get_next(self):
        return next(self.samples, None)


def to_f16(path):
    onnx.save(convert_float_to_float16(onnx.load(path), keep_io_types=True), path)


CONVERTERS = {
    "f32": lambda path: None,
    "f16": to_f16,
    "qdq": lambda path: quantization.quantize_static(path, path, Calibration()),
    "qdq per channel": lambda path: quantization.quantize_static(path, path, Calibration(), per_channel=True),
    "dynamic": lambda path: quantization.quantize_dynamic(path, path, per_channel=True),
}


@pytest.fixture
def against(tmp_path):
    def run(converter="f32", **changes):
        twin = network(tmp_path / "twin.onnx", **changes)
        CONVERTERS[converter](twin)
        inputs = save_inputs(tmp_path / "x.npz", x=X)
        return report(
            "run", network(tmp_path / "m.onnx"), "--target-model", twin, "--target", "exact", "--input", inputs
        )

    return run


def one_column_negated(values):
    return np.where(np.arange(64) == 5, -values, values)


@pytest.mark.parametrize("converter", CONVERTERS)
def test_a_right_conversion_passes(against, converter):
    assert against(converter)["verdict"] == "pass"


@pytest.mark.parametrize("converter", CONVERTERS)
@pytest.mark.parametrize(
    ("name", "change", "node"),
    [
        ("bias", np.zeros_like, "sum_Add"),
        ("first", np.transpose, "product_MatMul"),
        ("second", one_column_negated, "y_MatMul"),
        ("second", lambda values: 1.04 * values, "y_MatMul"),
    ],
)
def test_a_wrong_weight_is_named(against, converter, name, change, node):
    result = against(converter, **{name: change})
    assert (causes(result), root(result)["tensor"], root(result)["nodes"]) == (["conversion"], name, [node])


@pytest.mark.parametrize("converter", CONVERTERS)
def test_a_wrong_attribute_is_named(against, converter):
    result = against(converter, alpha=0.14)
    assert (causes(result), root(result)["nodes"]) == (["conversion"], ["act_LeakyRelu"])
    evidence = root(result)["evidence"]
    assert (evidence["attribute"], evidence["value"], evidence["original_value"]) == ("alpha", "0.14", "0.1")


@pytest.mark.parametrize("converter", CONVERTERS)
def test_another_operator_is_a_wrong_conversion(against, converter):
    result = against(converter, activation="Elu")
    assert (causes(result), root(result)["nodes"]) == (["conversion"], ["act_LeakyRelu"])


@pytest.mark.parametrize("converter", CONVERTERS)
def test_a_factor_that_was_moved_between_layers_is_no_fault(against, converter):
    moved = {"first": lambda values: 4 * values, "bias": lambda values: 4 * values, "second": lambda values: values / 4}
    assert against(converter, **moved)["verdict"] == "pass"


def test_another_operator_in_f16_fails_although_the_outputs_pass(tmp_path):
    twin = network(tmp_path / "twin.onnx", activation="Relu")
    to_f16(twin)
    result = report("run", network(tmp_path / "m.onnx", alpha=0.02), "--target-model", twin, "--target", "exact")
    assert (causes(result), result["tensors"][-1]["meets_requirement"]) == (["conversion"], True)


def test_weights_that_were_rounded_and_stored_as_floats_are_no_fault(against):
    def on_grid(values):
        step = np.abs(values).max(0) / 127
        return np.round(values / step) * step

    assert against(first=on_grid, second=lambda values: values.astype("f2"))["verdict"] == "pass"


def test_a_renamed_weight_is_found_by_its_place(tmp_path):
    twin = onnx.load(network(tmp_path / "twin.onnx"))
    twin.graph.initializer[1].CopyFrom(numpy_helper.from_array(np.zeros(64, "f4"), "Constant_7"))
    twin.graph.node[1].input[1] = "Constant_7"
    onnx.save(twin, tmp_path / "twin.onnx")
    result = report("run", network(tmp_path / "m.onnx"), "--target-model", tmp_path / "twin.onnx")
    assert (causes(result), root(result)["tensor"]) == (["conversion"], "bias")
