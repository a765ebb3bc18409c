"""What a user who has only OpenVINO's IR is told."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import onnx
import openvino
import pytest
from networks import transformer
from openvino import opset15 as ops
from support import causes, dump, error, report, root, save_inputs

CPU = "openvino,precision=f32"


def named(node, name):
    node.friendly_name = name
    return node


def save(path, result, parameter, compress=False):
    result.output(0).set_names({result.friendly_name})
    openvino.save_model(openvino.Model([result], [parameter]), path, compress_to_fp16=compress)
    return path


@pytest.fixture
def decoder(tmp_path, rng):
    def convolved(x, channels, name):
        weights = rng.normal(size=(channels, x.shape[1], 3, 3)).astype(np.float32) / 8
        return named(ops.convolution(x, weights, [1, 1], [1, 1], [1, 1], [1, 1]), name)

    image = ops.parameter([1, 3, 16, 16], np.float32, name="image")
    features = named(ops.relu(convolved(image, 8, "stem")), "features")
    sizes, axes = np.array([32, 32]), np.array([2, 3])
    larger = named(ops.interpolate(features, sizes, "linear_onnx", "sizes", axes=axes), "upsample")
    return save(tmp_path / "decoder.xml", convolved(larger, 2, "depth"), image, compress=True)


def edited(model, path, layer, **attributes):
    tree = ElementTree.parse(model)
    tree.find(f"layers/layer[{layer}]/data").attrib.update(attributes)
    tree.write(path)
    path.with_suffix(".bin").write_bytes(model.with_suffix(".bin").read_bytes())
    return path


def layer_types(model):
    return [layer.get("type") for layer in ElementTree.parse(model).iterfind("layers/layer")]


def run_script(folder, *arguments):
    return subprocess.run([sys.executable, folder / "reproduce.py", *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("side", ["target", "reference"])
def test_nan_after_interpolate_is_blamed_on_that_layer_and_side_and_reproduced(tmp_path, decoder, side):
    tensors = dump(decoder, tmp_path / "cpu", CPU)
    assert list(tensors) == ["image", "stem", "features", "upsample", "depth"]
    tensors = {
        name: tensor.astype(np.float16) for name, tensor in dump(decoder, tmp_path / "f16", "emulate:f16").items()
    }
    tensors["upsample"][0, 1, 8, 0] = np.nan
    tensors["depth"][0, :, 7:10, :2] = np.nan
    dumps = [tmp_path / "cpu", save_inputs(tmp_path / "npu.npz", **tensors)][:: 1 if side == "target" else -1]
    result = report("compare", *dumps, "--model", decoder, "--repro", tmp_path / "repro")
    assert (causes(result), root(result)["nodes"], root(result)["wrong_side"]) == (["non-finite"], ["upsample"], side)

    assert layer_types(tmp_path / "repro/model.xml") == ["Parameter", "Const", "Const", "Interpolate", "Result"]
    assert (tmp_path / "repro/model.bin").stat().st_size == 32
    assert "FAIL: 1 of" in run_script(tmp_path / "repro").stderr
    assert run_script(tmp_path / "repro", "CPU", "INFERENCE_PRECISION_HINT=f32").stdout.endswith("PASS\n")


def test_a_misread_attribute_is_named_with_the_layers_own_type(tmp_path, decoder):
    faulty = edited(decoder, tmp_path / "f.xml", "@name='upsample'", coordinate_transformation_mode="align_corners")
    dump(decoder, tmp_path / "cpu", CPU)
    dump(faulty, tmp_path / "npu", CPU)
    result = report("compare", tmp_path / "cpu", tmp_path / "npu", "--model", decoder)
    assert (causes(result), root(result)["nodes"]) == (["wrong-operator"], ["upsample"])
    assert "align_corners" in json.dumps(root(result)["evidence"])
    assert [row["op_type"] for row in result["tensors"][1:]] == ["Convolution", "ReLU", "Interpolate", "Convolution"]


@pytest.mark.parametrize("compress", [False, True])
def test_a_converted_transformer_passes_in_every_layer_and_a_planted_fault_is_named(tmp_path, compress):
    onnx.save(transformer(), tmp_path / "m.onnx")
    model = tmp_path / "m.xml"
    openvino.save_model(openvino.Core().read_model(tmp_path / "m.onnx"), model, compress_to_fp16=compress)
    result = report("run", model, "--target", CPU)
    assert (result["reference"]["label"], causes(result), result["unchecked"]) == ("exact", ["consistent"], [])

    norm = ElementTree.parse(model).findall("layers/layer[@type='MVN']")[1].get("name")
    dump(model, tmp_path / "exact", "exact")
    dump(edited(model, tmp_path / "f.xml", f"@name='{norm}'", eps="0.01"), tmp_path / "device", CPU)
    result = report("compare", tmp_path / "exact", tmp_path / "device", "--model", model)
    assert (causes(result), root(result)["nodes"]) == (["wrong-operator"], [norm])


RUNNER = """
import openvino as ov
from openvino import opset15 as ops

def load(path, options):
    model = ov.Core().read_model(path)
    for node in model.get_ops():
        if node.get_type_name() == "Convolution" and node.input(1).get_partial_shape()[0] == 2:
            source = node.input_value(0)
            is_fused = len(source.get_target_inputs()) == 1 and source.get_node().get_type_name() == "Interpolate"
            if is_fused or options["fault"] == "kernel":
                node.input(0).replace_source_output(ops.add(source, ops.constant(0.5, ov.Type.f32)).output(0))
    compiled = ov.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})

    def run(inputs):
        return {port.any_name: value for port, value in compiled(inputs).items()}

    return run
"""


@pytest.mark.parametrize(
    ("fault", "cause", "nodes"),
    [("kernel", "wrong-operator", ["depth"]), ("fusion", "graph-rewrite", ["upsample", "depth"])],
)
def test_a_live_fault_is_cut_down_to_a_small_ir(tmp_path, decoder, fault, cause, nodes):
    (tmp_path / "runner.py").write_text(RUNNER)
    target = f"python:{tmp_path}/runner.py,config.fault={fault}"
    result = report("run", decoder, "--target", target, "--repro", tmp_path / "repro")
    assert (causes(result), root(result)["nodes"]) == ([cause], nodes)
    assert (result["reproducer"]["nodes"], result["reproducer"]["reproduced"]) == (nodes, True)
    assert (tmp_path / "repro/model.bin").stat().st_size < 2 * 8 * 9 * 4 + 64


def test_an_overflow_is_found_by_emulating_an_ir(tmp_path):
    x = ops.parameter([64], np.float32, name="x")
    model = save(tmp_path / "m.xml", named(ops.log(named(ops.exp(x), "growth")), "y"), x)
    given = ["--input", save_inputs(tmp_path / "in.npz", x=np.linspace(0, 14, 64, dtype=np.float32))]
    result = report("run", model, "--target", "emulate:f16", *given, "--repro", tmp_path / "repro")
    assert (causes(result), root(result)["nodes"]) == (["overflow"], ["growth"])
    assert result["reproducer"]["script_fails"]


@pytest.mark.parametrize("storage", ["u8", "u4", "i4", "nf4"])
def test_compressed_weights_are_constants(tmp_path, rng, storage):
    x = ops.parameter([3, 16], np.float32, name="x")
    codes = openvino.Tensor(getattr(openvino.Type, storage), [8, 16])
    codes.data[:] = rng.integers(0, 256, codes.data.shape).astype(codes.data.dtype)
    centred = ops.subtract(ops.convert(ops.constant(codes), np.float32), np.float32([[2]]))
    weights = ops.multiply(centred, rng.uniform(0.1, 1, (8, 1)).astype(np.float32))
    model = save(tmp_path / "m.xml", named(ops.matmul(x, weights, False, True), "y"), x)
    tensors = dump(model, tmp_path / "exact", "exact")
    assert list(tensors) == ["x", "y"]
    result = report("run", model, "--target", CPU)
    assert (result["verdict"], result["unchecked"]) == ("pass", [])


def test_an_unknown_layer_is_unchecked_and_never_passes_on_openvinos_own_word(tmp_path):
    x = ops.parameter([2, 4, 3, 3], np.float32, name="x")
    model = save(tmp_path / "m.xml", named(ops.exp(named(ops.grn(x, 1), "strange")), "y"), x)
    result = report("run", model, "--target", CPU)
    assert (result["verdict"], root(result)["nodes"]) == ("inconclusive", ["strange"])
    assert [(node["node"], node["op_type"]) for node in result["unchecked"]] == [("strange", "GRN")]

    tensors = dump(model, tmp_path / "cpu", CPU)
    for gain, nodes, verdict in [(1.001, ["strange"], "inconclusive"), (1, ["y"], "fail")]:
        strange = tensors["strange"] * np.float32(gain)
        save_inputs(tmp_path / "npu.npz", x=tensors["x"], strange=strange, y=np.exp(strange) * (2 if gain == 1 else 1))
        result = report("compare", tmp_path / "cpu", tmp_path / "npu.npz", "--model", model)
        assert (result["verdict"], root(result)["nodes"]) == (verdict, nodes)


def test_an_unknown_attribute_is_not_ignored(tmp_path, decoder):
    model = edited(decoder, tmp_path / "new.xml", "@name='upsample'", sharpen="true")
    assert "upsample" in error("dump", model, "--on", "exact", "-o", tmp_path / "exact")


@pytest.mark.parametrize(
    ("layer", "attributes", "complaint"),
    [
        ("@type='Const'", {"offset": str(2**63 - 1)}, "ends before the weight"),
        ("@type='Const'", {"offset": "-4"}, "bad offset"),
        ("@type='Const'", {"size": "2"}, "too few bytes"),
        ("@type='Const'", {"shape": f"{2**40}, {2**40}"}, "impossible shape"),
        ("@type='Const'", {"shape": "8, x"}, "bad shape"),
        ("@name='stem'", {"strides": "one"}, "bad strides"),
        ("@name='stem'", {"strides": "0, 0"}, "strides cannot hold 0"),
    ],
)
def test_a_damaged_layer_is_an_error(tmp_path, decoder, layer, attributes, complaint):
    model = edited(decoder, tmp_path / "bad.xml", layer, **attributes)
    assert complaint in error("dump", model, "--on", "exact", "-o", tmp_path / "exact")


def test_damaged_files_are_errors(decoder):
    weights, text = decoder.with_suffix(".bin"), decoder.read_text()
    decoder.write_text(text.replace('from-layer="0"', 'from-layer="99"'))
    assert "not connected" in error("run", decoder)
    decoder.write_text(text[: len(text) // 2])
    assert "truncated" in error("run", decoder)
    decoder.write_text(text)
    weights.write_bytes(weights.read_bytes()[:100])
    assert "decoder.bin is truncated" in error("run", decoder)
    weights.unlink()
    assert "missing" in error("run", decoder)
