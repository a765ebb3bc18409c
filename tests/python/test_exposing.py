"""Exposing tensors leaves the device's work as it was, in models that ONNX's checker accepts."""

import json

import numpy as np
import onnx
import pytest
from graph_builder import GraphBuilder
from onnx import TensorProto, helper
from support import ROOT, call, causes, dump, load_dump, report, root, save_inputs


class Checker:
    """The runner of checking_runner.py."""

    def __init__(self, folder):
        self.log = folder / "models.jsonl"

    def spec(self, **options):
        settings = "".join(f",config.{key}={value}" for key, value in {"log": self.log, **options}.items())
        return f"python:{ROOT}/tests/python/checking_runner.py{settings}"

    def models(self):
        entries = [json.loads(line) for line in self.log.read_text().splitlines()]
        assert [entry["invalid"] for entry in entries if "invalid" in entry] == []
        return entries

    def borders(self):
        return {name for entry in self.models() for name in entry["inputs"] + entry["outputs"]}


@pytest.fixture
def checker(tmp_path):
    return Checker(tmp_path)


def save_valid(graph, folder, output, shape):
    """Only the output is declared, and the inputs are given so that no further samples are tried."""
    model = graph.model()
    model.graph.output.append(helper.make_tensor_value_info(output, TensorProto.FLOAT, shape))
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, folder / "m.onnx")
    extents = [axis.dim_value or 2 for axis in graph.inputs[0].type.tensor_type.shape.dim]
    x = np.random.default_rng(1).normal(size=extents).astype("f4")
    return [folder / "m.onnx", "--input", save_inputs(folder / "x.npz", x=x)]


class Quantized(GraphBuilder):
    """Notes the tensors that an integer device holds."""

    def __init__(self, rng, dtype="u1", domain=""):
        super().__init__(21)
        self.rng, self.dtype, self.domain, self.held = rng, dtype, domain, {"x"}

    def grid(self):
        levels = np.iinfo(self.dtype)
        return self.weight(8 / (levels.max - levels.min)), self.weight((levels.max + levels.min + 1) // 2, self.dtype)

    def quantize(self, x, name):
        self.held.add(name)
        return self.node("QuantizeLinear", x, *self.grid(), out=name, domain=self.domain)

    def dequantize(self, levels, out=""):
        return self.node("DequantizeLinear", levels, *self.grid(), out=out, domain=self.domain)

    def pair(self, x, name):
        return self.dequantize(self.quantize(x, name))

    def levels(self, *shape):
        stored = self.weight(self.rng.integers(64, 192, shape), "u1")
        return self.node("DequantizeLinear", stored, self.weight(0.004), self.weight(128, "u1"), domain=self.domain)

    def trained(self, *shape):
        """A float weight that the graph quantizes, as after quantization-aware training."""
        grid = self.weight(0.004), self.weight(128, "u1")
        levels = self.node("QuantizeLinear", self.weight(self.rng.normal(0, 0.15, shape)), *grid, domain=self.domain)
        return self.node("DequantizeLinear", levels, *grid, domain=self.domain)

    def gelu(self, x):
        curve = self.node("Erf", self.node("Div", x, self.weight(2**0.5)), out="erf")
        return self.node("Mul", self.node("Mul", x, self.node("Add", curve, self.weight(1))), self.weight(0.5))

    def floating(self, *args, **options):
        self.held.add(self.node(*args, **options))
        return self.nodes[-1].output[0]


def every_kind_of_group(rng, rows=64, **options):
    graph = Quantized(rng, **options)
    x = graph.pair(graph.input("x", [rows, 32]), "q_x")
    shared = graph.quantize(graph.node("Relu", graph.node("MatMul", x, graph.levels(32, 32), out="first")), "q_relu")
    linear = graph.node("Add", graph.node("MatMul", graph.dequantize(shared), graph.trained(32, 32)), graph.levels(32))
    smooth = graph.pair(graph.gelu(graph.pair(linear, "q_linear")), "q_gelu")
    total = graph.pair(graph.node("Add", smooth, graph.dequantize(shared), out="total"), "q_total")
    # A float region, in which the second product does not read quantized values.
    region = graph.floating("Tanh", graph.floating("MatMul", total, graph.weight(rng.normal(0, 0.2, (32, 32)))))
    region = graph.floating("MatMul", region, graph.weight(rng.normal(0, 0.2, (32, 32))))
    last = graph.node("Mul", graph.pair(region, "q_region"), total)
    graph.held.add(graph.dequantize(graph.quantize(last, "q_y"), out="y"))
    return graph


@pytest.mark.parametrize(
    "options", [{}, {"dtype": "u2"}, {"dtype": "i2", "domain": "com.microsoft"}], ids=["u8", "u16", "microsoft"]
)
def test_only_what_an_integer_device_holds_is_exposed(tmp_path, rng, options):
    graph = every_kind_of_group(rng, **options)
    model = save_valid(graph, tmp_path, "y", [64, 32])
    result = report("run", *model)
    assert (result["verdict"], result["unchecked"], result["healthy_operators"]) == ("pass", [], len(graph.nodes))
    assert {row["name"] for row in result["tensors"]} == graph.held
    assert result["unpaired"] == {"reference": [], "target": []}

    listing = report("dump", *model, "-o", tmp_path / "ort")
    assert (set(load_dump(tmp_path / "ort")), len(listing["notes"])) == (graph.held, 1)
    assert "first" in dump(model[0], tmp_path / "exact", "exact", *model[1:])
    saved = report("compare", tmp_path / "exact", tmp_path / "ort", "--model", model[0])
    assert (saved["verdict"], saved["healthy_operators"]) == ("pass", len(graph.nodes))


@pytest.mark.parametrize("command", ["run", "dump"])
def test_no_window_ends_inside_a_group(tmp_path, rng, checker, command):
    graph = every_kind_of_group(rng, rows=1024)
    model = save_valid(graph, tmp_path, "y", [1024, 32])
    target = ["--target", checker.spec()] if command == "run" else ["--on", checker.spec(), "-o", tmp_path / "dump"]
    assert report(command, *model, *target, "--memory", 1).get("verdict", "pass") == "pass"
    assert checker.borders() == graph.held
    assert sum(entry["inputs"] != ["x"] for entry in checker.models()) > 2


def test_a_runtime_that_gives_no_integers_is_asked_for_their_dequantized_values(tmp_path, rng, checker):
    graph = Quantized(rng)
    x = graph.dequantize(graph.quantize(graph.input("x", [16, 32]), "q_x"), out="real_x")
    x = graph.dequantize(graph.quantize(graph.node("MatMul", x, graph.levels(32, 32)), "q_m"), out="real_m")
    model = save_valid(graph, tmp_path, graph.node("Neg", x, out="y"), [16, 32])
    result = report("run", *model, "--target", checker.spec(refuse="UINT8"))
    assert (result["verdict"], result["unchecked"]) == ("pass", [])
    assert [row["name"] for row in result["tensors"]] == ["x", "real_x", "real_m", "y"]
    assert {name for entry in checker.models() for name in entry["inputs"]} == {"x"}


def test_a_tensor_inside_a_group_is_exposed_if_it_is_to_decide(tmp_path, rng):
    model = save_valid(every_kind_of_group(rng), tmp_path, "y", [64, 32])
    result = report("run", *model, "--output-nodes", "first_MatMul")
    assert [row["name"] for row in result["tensors"] if row["role"] == "output"] == ["first"]


@pytest.mark.parametrize(("op_type", "node"), [("Erf", "erf_Erf"), ("Conv", "conv_Conv")])
def test_a_fault_in_a_group_names_the_operator_that_computes(tmp_path, rng, checker, op_type, node):
    graph = Quantized(rng)
    x = graph.pair(graph.input("x", [1, 8, 8, 8]), "q_x")
    x = graph.pair(graph.node("Relu", graph.node("Conv", x, graph.levels(8, 8, 3, 3), out="conv")), "q_conv")
    model = save_valid(graph, tmp_path, graph.pair(graph.gelu(x), "q_gelu"), [1, 8, 6, 6])
    done = call("run", *model, "--target", checker.spec(op=op_type, gain=1.3), "--json", tmp_path / "r.json")
    (finding,) = json.loads((tmp_path / "r.json").read_text())["findings"]
    assert (finding["cause"], node in finding["nodes"]) == ("wrong-operator", True)
    assert (finding["evidence"]["op_type"], finding["evidence"]["operators"]) == (op_type, [node])
    assert f"  {node}  (tensor {finding['index']})\n" in done.stdout


def many_types(graph):
    x = graph.input("x", ["batch", 6])
    extent = graph.node("Gather", graph.node("Shape", x), graph.weight(0, "i8"))
    half = graph.node("Cast", graph.node("Cast", x, to=TensorProto.FLOAT16), to=TensorProto.FLOAT)
    chosen = graph.node("Where", graph.node("Less", x, half), x, graph.node("Cast", extent, to=TensorProto.FLOAT))
    pieces = graph.node("SequenceConstruct", chosen, x)
    held = graph.node("OptionalGetElement", graph.node("Optional", graph.node("ConcatFromSequence", pieces, axis=1)))
    return graph.node("Neg", graph.node("Tanh", held, out="curve"), out="y")


def test_every_model_of_a_search_is_valid(tmp_path, checker):
    graph = GraphBuilder()
    model = save_valid(graph, tmp_path, many_types(graph), ["batch", 12])
    result = report("run", *model, "--target", checker.spec(op="Tanh", gain=1.1), "--repro", tmp_path / "repro")
    assert (causes(result), root(result)["nodes"]) == (["wrong-operator"], ["curve_Tanh"])
    onnx.checker.check_model(tmp_path / "repro/model.onnx", full_check=True)
    assert "curve" in dump(model[0], tmp_path / "dump", checker.spec(), *model[1:])
    assert len(checker.models()) > 4


def test_a_declared_rank_hides_no_wrong_shape(tmp_path, checker):
    graph = GraphBuilder()
    model = save_valid(
        graph, tmp_path, graph.node("Neg", graph.node("Tanh", graph.input("x", [2, 3]), out="t")), [2, 3]
    )
    finding = root(report("run", *model, "--target", checker.spec(extra_axis="t")))
    assert (finding["nodes"], finding["evidence"]["shape"]) == (["t_Tanh"], [1, 2, 3])


def test_flattened_and_seeded_copies_are_valid(tmp_path, checker):
    def value(name, kind=TensorProto.FLOAT, shape=(4, 8)):
        return helper.make_tensor_value_info(name, kind, shape)

    def branch(op_type):
        return helper.make_graph([helper.make_node(op_type, ["state"], [op_type])], op_type, [], [value(op_type)])

    nodes = [
        helper.make_node("If", ["go"], ["next"], then_branch=branch("Sin"), else_branch=branch("Cos")),
        helper.make_node("Identity", ["go"], ["again"]),
        helper.make_node("Neg", ["next"], ["row"]),
    ]
    flags = [value(name, TensorProto.BOOL, ()) for name in ("go", "again")]
    inputs = [value("i", TensorProto.INT64, ()), flags[0], value("state")]
    body = helper.make_graph(nodes, "body", inputs, [flags[1], value("next"), value("row")])
    graph = GraphBuilder()
    noisy = graph.node("Add", graph.input("x", [4, 8]), graph.node("RandomNormalLike", "x"))
    last = graph.node("Loop", graph.weight(3, "i8"), graph.weight(True, "?"), noisy, body=body)
    graph.nodes[-1].output.append("rows")
    model = save_valid(graph, tmp_path, graph.node("Add", last, "rows", out="y"), [3, 4, 8])
    result = report("run", *model, "--target", checker.spec())
    assert (result["verdict"], result["unchecked"]) == ("pass", [])
    assert "row@2" in checker.borders()


@pytest.mark.parametrize(("when_output", "cause"), [("a", "recovered-dip"), ("b", "graph-rewrite")])
def test_a_fault_that_only_exposed_inputs_bring_on_is_not_the_models(tmp_path, rng, when_output, cause):
    """Neg is right alone, and wrong among the others while the given tensor is an output."""
    (tmp_path / "runner.py").write_text(
        f"""
import onnx, onnxruntime
def load(path, options):
    model = onnx.load(path)
    names = [output.name for output in model.graph.output]
    for node in model.graph.node:
        if node.op_type == "Neg" and len(model.graph.node) > 1 and "{when_output}" in names:
            node.op_type = "Abs"
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return lambda inputs: dict(zip(names, session.run(None, inputs)))
"""
    )
    graph = GraphBuilder()
    minus = graph.node("Neg", graph.node("Exp", graph.input("x", [8, 8]), out="a"), out="b")
    model = graph.save(tmp_path / "m.onnx", graph.node("Sin", minus, out="y"))
    inputs = save_inputs(tmp_path / "x.npz", x=rng.normal(size=(8, 8)).astype("f4"))
    result = report("run", model, "--target", f"python:{tmp_path}/runner.py", "--input", inputs)
    is_noted = any("b_Neg wrong only while" in note for note in result["notes"])
    assert (causes(result), is_noted) == ([cause], when_output == "a")


def run_on_source(folder, source, graph, output, x):
    (folder / "runner.py").write_text(source)
    model = graph.save(folder / "m.onnx", output)
    inputs = save_inputs(folder / "x.npz", x=x.astype("f4"))
    return report("run", model, "--target", f"python:{folder}/runner.py", "--input", inputs)


def test_a_node_that_runs_only_when_fused_hides_no_later_tensor(tmp_path, rng):
    source = """
import onnx, onnxruntime
def load(path, options):
    graph = onnx.load(path).graph
    names = [output.name for output in graph.output]
    for node in graph.node:
        if node.op_type == "Erf" and (node.output[0] in names or node.input[0] in [one.name for one in graph.input]):
            raise ValueError("there is no kernel for a lone Erf")
    session = onnxruntime.InferenceSession(path)
    return lambda inputs: dict(zip(names, session.run(None, inputs)))
"""
    graph = GraphBuilder()
    last = graph.input("x", [8, 8])
    for name, op_type in zip("abcdey", ["Sin", "Neg", "Erf", "Exp", "Cos", "Tanh"], strict=True):
        last = graph.node(op_type, last, out=name)
    result = run_on_source(tmp_path, source, graph, last, rng.normal(size=(8, 8)))
    assert (result["verdict"], [row["name"] for row in result["tensors"]]) == ("pass", [*"xabdey"])


def test_legal_rounding_that_only_the_untouched_model_has_blames_nobody(tmp_path, rng):
    """Unless its inner tensor is exposed, the runner multiplies out."""
    source = """
import onnx, onnxruntime
from onnx.helper import make_node
def load(path, options):
    model = onnx.load(path)
    names = [output.name for output in model.graph.output]
    if names == ["y"] and len(model.graph.node) == 2:
        (x, offset), (_, gain) = (list(node.input) for node in model.graph.node)
        del model.graph.node[:]
        products = [make_node("Mul", [x, gain], ["p"]), make_node("Mul", [offset, gain], ["q"])]
        model.graph.node.extend([*products, make_node("Sub", ["p", "q"], ["y"])])
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return lambda inputs: dict(zip(names, session.run(None, inputs)))
"""
    graph = GraphBuilder()
    centred = graph.node("Sub", graph.input("x", [16, 16]), graph.weight(2.0**22), out="a")
    graph.node("Mul", centred, graph.weight(1.3), out="y")
    result = run_on_source(tmp_path, source, graph, "y", 2.0**22 + rng.normal(size=(16, 16)))
    assert (causes(result), result["findings"][0]["nodes"]) == (["accumulated-rounding"], ["a_Sub", "y_Mul"])
