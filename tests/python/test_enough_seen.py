"""A pass needs evidence: every output, the tensors that decide, a replay, an independent judge and usable inputs."""

import numpy as np
import pytest
from graph_builder import GraphBuilder
from support import causes, dump, report, root, save_dump, save_inputs


def missing(result):
    return result["verdict"], root(result)["evidence"].get("missing")


def save_folder(folder, tensors):
    folder.mkdir()
    for name, tensor in tensors.items():
        np.save(folder / f"{name}.npy", tensor)
    return folder


HEADS = {
    "numbered": ["out0", "out1", "out2"],
    "named": ["input", "backbone_Conv", "boxes", "scores", "classes"],
    "one operator": ["input", "/stem/Relu", "/p3/Sigmoid", "/p4/Sigmoid", "/p5/Sigmoid"],
    "no telling names": ["input", "trunk", "depth", "normals", "albedo"],
    "heads": ["input", "trunk", "head_0", "head_1", "head_2"],
}


@pytest.mark.parametrize("names", HEADS.values(), ids=HEADS)
@pytest.mark.parametrize("place", [-3, -2])
def test_a_ruined_tensor_that_may_be_an_output_is_no_pass(tmp_path, rng, names, place):
    good = {name: rng.normal(size=(4, 64)).astype("f4") for name in names}
    ruined = {**good, names[place]: rng.normal(size=(4, 64)).astype("f4")}
    sides = save_dump(tmp_path / "cpu", good, "CPU"), save_dump(tmp_path / "npu", ruined)
    result = report("compare", *sides)
    assert result["verdict"] != "pass"
    assert root(result)["index"] == len(names) + place
    assert report("compare", *sides, "--output-nodes", names[place])["verdict"] == "fail"
    assert causes(report("compare", *sides, "--output-nodes", names[-1])) == ["recovered-dip"]


def test_a_head_of_another_shape_is_no_consumer(tmp_path, rng):
    shapes = {"input": 64, "cls_Conv": 80, "box_Relu": 64, "box_Conv": 4}
    good = {name: rng.normal(size=(9, size)).astype("f4") for name, size in shapes.items()}
    ruined = {**good, "cls_Conv": 0 * good["cls_Conv"]}
    result = report("compare", save_dump(tmp_path / "cpu", good, "CPU"), save_dump(tmp_path / "npu", ruined))
    assert missing(result) == ("inconclusive", "outputs")


def test_a_fused_result_under_an_earlier_name_is_a_dip(tmp_path, rng):
    x, y = rng.normal(size=(2, 4, 64)).astype("f4")
    good = {"input": x, "first": y, "second": np.maximum(y, 0), "third": x + y}
    fused = {**good, "first": good["second"]}
    result = report("compare", save_dump(tmp_path / "cpu", good, "CPU"), save_dump(tmp_path / "npu", fused))
    assert causes(result) == ["recovered-dip"]


@pytest.mark.parametrize(("nodes", "verdict"), [('"conv,sigmoid"', "inconclusive"), ("conv", "pass")])
def test_ascend_never_marks_a_fused_output(tmp_path, nodes, verdict):
    (tmp_path / "result.csv").write_text(
        "Index,OpType,NPUDump,GroundTruth,Shape,CosineSimilarity,IsOutputNode\n"
        f'0,Data,x,x,"[1,64]",1.0,NO\n1,Conv2D,conv,{nodes},"[1,80]",0.5,NO\n2,Reshape,y,y,"[1,64]",1.0,YES\n'
    )
    assert report("advise", tmp_path / "result.csv")["verdict"] == verdict


@pytest.mark.parametrize(
    ("ours", "theirs", "verdict"),
    [
        ("embedding mel wav encoder decoder", "embedding melspec audio enc dec", "inconclusive"),
        ("embedding mel wav encoder decoder", "embedding", "inconclusive"),
        ("embedding", "embedding melspec audio enc dec", "inconclusive"),
        ("embedding mel encoder wav", "embedding mel encoder audio", "inconclusive"),
        ("out0 out1 out2", "out2", "inconclusive"),
        ("boxes logits", "logits", "inconclusive"),
        ("embedding mel encoder logits", "logits", "pass"),
    ],
)
def test_unpaired_tensors_that_may_decide(tmp_path, ours, theirs, verdict):
    def tensors(names):
        return {name: np.random.default_rng(list(name.encode())).normal(size=(4, 64)) for name in names.split()}

    result = report("compare", save_folder(tmp_path / "a", tensors(ours)), save_folder(tmp_path / "b", tensors(theirs)))
    assert missing(result) == (verdict, None if verdict == "pass" else "tensors")


def dense(path, rng):
    graph = GraphBuilder()
    hidden = graph.node("MatMul", graph.input("x", [4, 64]), graph.weight(rng.normal(0, 0.125, (64, 64))), out="hidden")
    return graph.save(path, graph.node("MatMul", hidden, graph.weight(rng.normal(0, 0.125, (64, 64))), out="y"))


@pytest.mark.parametrize(
    ("stored", "gain", "verdict"),
    [("f4", 1.04, "inconclusive"), ("f4", 1.002, "inconclusive"), ("f2", 1.02, "inconclusive"), ("f2", 1, "pass")],
)
def test_a_difference_beyond_rounding_must_be_replayed(tmp_path, rng, stored, gain, verdict):
    model = dense(tmp_path / "m.onnx", rng)
    true = dump(model, tmp_path / "all", "ort")
    got = (gain * true["y"]).astype(stored).astype("f4")
    sides = save_folder(tmp_path / "a", {"y": true["y"]}), save_folder(tmp_path / "b", {"y": got})
    result = report("compare", *sides, "--model", model)
    assert missing(result) == (verdict, None if verdict == "pass" else "replay")
    given = report("compare", *sides, "--model", model, "--input", save_inputs(tmp_path / "x.npz", x=true["x"]))
    assert given["verdict"] == ("pass" if verdict == "pass" else "fail")


@pytest.mark.parametrize(("gain", "verdict"), [(1.03, "inconclusive"), (1, "pass")])
def test_text_that_is_too_rough_to_replay_must_agree_to_its_digits(tmp_path, rng, gain, verdict):
    model = dense(tmp_path / "m.onnx", rng)
    true = dump(model, tmp_path / "all", "ort")
    (tmp_path / "b").mkdir()
    for name, tensor in true.items():
        np.savetxt(tmp_path / f"b/{name}.txt", tensor * (gain if name == "y" else 1), "%.3f")
    assert report("compare", tmp_path / "all", tmp_path / "b", "--model", model)["verdict"] == verdict


def test_onnx_runtime_never_judges_itself(tmp_path):
    graph = GraphBuilder()
    y = graph.node("SampleOp", graph.input("x", [2, 2]), out="y", domain="com.microsoft")
    result = report("run", graph.save(tmp_path / "m.onnx", y), "--target", "ort")
    assert (missing(result), root(result)["nodes"]) == (("inconclusive", "reference"), ["y_SampleOp"])


@pytest.mark.parametrize(("name", "verdict"), [("last (of all)", "inconclusive"), ("on the provider", "pass")])
def test_a_node_that_fell_back_to_the_stand_ins_kernel_shows_nothing(tmp_path, faulty, name, verdict):
    graph = GraphBuilder()
    graph.node("SampleOp", graph.input("x", [2, 2]), out="y", domain="com.microsoft")
    graph.nodes[0].name = name
    spec, env = faulty("split")
    result = report(
        "run", graph.save(tmp_path / "m.onnx", "y"), "--target", spec.replace("ort", "ort:azure", 1), env=env
    )
    assert result["verdict"] == verdict


def test_an_operator_that_nothing_else_can_run_shows_nothing(tmp_path):
    graph = GraphBuilder()
    text = graph.node("Cast", graph.input("x", [2, 2]), out="text", to=8)
    model = graph.save(tmp_path / "m.onnx", graph.node("Cast", text, out="y", to=1))
    assert missing(report("run", model, "--reference", "ort,opt=none")) == ("inconclusive", "reference")


@pytest.mark.parametrize("operators", [["Log"], ["Sqrt"], ["Acosh"], ["Asin"], ["Neg", "Log"], ["Relu", "Log"]])
@pytest.mark.parametrize("target", ["ort", "openvino,precision=f32"])
def test_made_up_inputs_stay_in_the_domain(tmp_path, operators, target):
    graph = GraphBuilder()
    x = graph.input("x", [1, 4, 8, 8])
    for operator in operators:
        x = graph.node(operator, x)
    model = graph.save(tmp_path / "m.onnx", graph.node("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]))
    result = report("run", model, "--target", target)
    assert result["verdict"] == "pass"
    assert [row["metrics"]["finite_count"] for row in result["tensors"][-2:]] == [256, 64]


def test_each_made_up_input_gets_its_own_range(tmp_path):
    graph = GraphBuilder()
    y = graph.node("Add", graph.node("Asin", graph.input("a", [64])), graph.node("Acosh", graph.input("b", [64])))
    assert report("run", graph.save(tmp_path / "m.onnx", y))["verdict"] == "pass"


def test_made_up_inputs_that_no_range_helps_blame_nobody(tmp_path):
    graph = GraphBuilder()
    x = graph.input("x", [1, 4, 8, 8])
    logs = graph.node("Log", graph.node("Sub", x, graph.node("ReduceMean", x)), out="logs")
    model = graph.save(tmp_path / "m.onnx", graph.node("MaxPool", logs, kernel_shape=[2, 2], strides=[2, 2]))
    result = report("run", model)
    assert (missing(result), root(result)["nodes"]) == (("inconclusive", "inputs"), ["logs_Log"])


@pytest.mark.parametrize(("factor", "verdict"), [(1, "pass"), (1e5, "fail")])
def test_made_up_inputs_keep_both_signs_where_the_model_guards_the_domain(tmp_path, factor, verdict):
    graph = GraphBuilder()
    x = graph.input("x", [256])
    below = graph.node("Mul", graph.node("Min", x, graph.weight(0)), graph.weight(factor / 2))
    y = graph.node("Where", graph.node("Greater", x, graph.weight(0)), graph.node("Sqrt", x), below)
    assert report("run", graph.save(tmp_path / "m.onnx", y), "--target", "emulate:f16")["verdict"] == verdict


@pytest.mark.parametrize(("gain", "verdict"), [(1, "pass"), (1.03, "inconclusive")])
def test_an_original_on_exact_judges_a_twin_that_exact_lacks(tmp_path, gain, verdict):
    graph, twin = GraphBuilder(), GraphBuilder()
    product = graph.node("Tanh", graph.node("MatMul", graph.input("a", [4, 8]), graph.input("b", [8, 4])), out="y")
    activation = {"activation": "ScaledTanh", "activation_alpha": 1.0 * gain, "activation_beta": 1.0}
    fused = twin.input("a", [4, 8]), twin.input("b", [8, 4])
    twin.save(tmp_path / "twin.onnx", twin.node("FusedGemm", *fused, out="y", domain="com.microsoft", **activation))
    result = report("run", graph.save(tmp_path / "m.onnx", product), "--target-model", tmp_path / "twin.onnx")
    assert result["verdict"] == verdict


def test_the_first_of_many_overflows_is_named_and_all_are_listed(tmp_path):
    graph = GraphBuilder()
    total = x = graph.input("x", [4, 16])
    for block, weight in enumerate([0.005, 0.005, 0.005, 0.005, 1]):
        loud = graph.node("Mul", x, graph.weight(300))
        size = graph.node("Sqrt", graph.node("ReduceMean", graph.node("Mul", loud, loud, out=f"square{block}")))
        total = graph.node("Add", total, graph.node("Mul", graph.node("Div", loud, size), graph.weight(weight)))
    result = report("run", graph.save(tmp_path / "m.onnx", total), "--target", "emulate:f16")
    assert [finding["nodes"] for finding in result["findings"]] == [["square0_Mul"], ["square4_Mul"]]
    assert root(result)["evidence"]["overflowing_nodes"] == [f"square{block}_Mul" for block in range(5)]
    assert root(result)["evidence"]["fails_with_later_ones"]


def test_a_lost_nan_is_no_constant_factor(tmp_path, rng):
    graph = GraphBuilder()
    model = graph.save(tmp_path / "m.onnx", graph.node("ReduceMax", graph.input("x", [32, 4]), out="y", axes=[1]))
    x = rng.normal(size=(32, 4)).astype("f4")
    x[3:6, 1] = np.nan
    sides = [
        save_inputs(tmp_path / f"{side}.npz", x=x, y=largest(x, 1, keepdims=True))
        for side, largest in (("a", np.max), ("b", np.nanmax))
    ]
    finding = root(report("compare", *sides, "--model", model))
    assert (finding["nodes"], finding["evidence"].get("pattern")) == (["y_ReduceMax"], None)
