"""WebGPU shares a model with the CPU, as it has no Hardmax and no Dropout."""

import json

import ml_dtypes
import numpy as np
import pytest
from graph_builder import GraphBuilder
from support import call, causes, report, root, save_inputs, wrong_nodes


def saved(graph, folder, rng):
    inputs = save_inputs(folder / "x.npz", x=rng.normal(size=(8, 16)).astype("f4"))
    return [graph.save(folder / "m.onnx", "y"), "--input", inputs]


def test_the_exposure_that_takes_a_node_off_the_device_is_left_out(tmp_path, rng, webgpu):
    """The optimiser removes a Dropout, unless its result is an output."""
    spec, env = webgpu
    graph = GraphBuilder()
    x = graph.input("x", [8, 16])
    for layer in "ab":
        x = graph.node("Dropout", graph.node("Abs", x, out=f"{layer}_size"), out=f"{layer}_kept")
        x = graph.node("Neg", x, out=f"{layer}_minus")
    graph.node("Add", x, "x", out="y")
    result = report("run", *saved(graph, tmp_path, rng), "--target", spec, env=env)
    assert (result["verdict"], result["unchecked"], result["healthy_operators"]) == ("pass", [], 7)
    assert result["unpaired"]["reference"] == ["a_kept", "b_kept"]


@pytest.fixture
def mixed(tmp_path, rng, webgpu):
    """The arguments that compare a dump of a mixed run with exact's, and that dump's manifest."""
    spec, env = webgpu
    graph = GraphBuilder()
    most = graph.node("Hardmax", graph.node("Neg", graph.input("x", [8, 16]), out="minus"), out="most")
    graph.node("Add", most, "x", out="y")
    model = saved(graph, tmp_path, rng)
    for folder, on in {"exact": "exact", "gpu": spec}.items():
        report("dump", *model, "--on", on, "-o", tmp_path / folder, env=env)
    return ["compare", tmp_path / "exact", tmp_path / "gpu", "--model", model[0]], tmp_path / "gpu/whydiff-dump.json"


def test_a_finding_says_which_provider_ran_its_node(tmp_path, mixed):
    compare, manifest = mixed
    placement = json.loads(manifest.read_text())["placement"]
    device = placement["asked"]
    assert placement["ran_on"] == {"minus": device, "most": "CPU", "y": device}
    assert causes(report(*compare)) == ["consistent"]
    for file in (*manifest.parent.glob("*most.npy"), *manifest.parent.glob("*_y.npy")):
        np.save(file, np.load(file) * 2)
    done = call(*compare, "--json", tmp_path / "r.json", "--html", tmp_path / "r.html")
    findings = json.loads((tmp_path / "r.json").read_text())["findings"]
    providers = [(finding["nodes"], finding["evidence"]["provider"]) for finding in findings]
    assert providers == [(["most_Hardmax"], "CPU"), (["y_Add"], device)]
    (sentence,) = (detail for detail in findings[0]["details"] if "CPU" in detail)
    assert sentence in done.stdout
    assert sentence in (tmp_path / "r.html").read_text().partition("<main>")[2].partition("</main>")[0]


def test_a_node_that_exposing_moved_is_not_healthy_on_the_device(mixed):
    compare, manifest = mixed
    content = json.loads(manifest.read_text())
    content["placement"]["moved"] = ["most"]
    manifest.write_text(json.dumps(content))
    result = report(*compare)
    assert (result["verdict"], result["healthy_operators"]) == ("pass", 2)
    assert [one["node"] for one in result["unchecked"]] == ["most_Hardmax"]

    moved = ["minus", "most", "y"]
    content["placement"].update(moved=moved, ran_on=dict.fromkeys(moved, "CPU"))
    manifest.write_text(json.dumps(content))
    result = report(*compare)
    assert (result["verdict"], root(result)["evidence"]["missing"]) == ("inconclusive", "device")
    assert result["healthy_operators"] == 0


@pytest.mark.parametrize(("narrow", "wrong"), [({0, 1}, []), ({0, 1, 2}, ["y2_MatMul"])])
def test_one_providers_habit_does_not_excuse_anothers_node(tmp_path, rng, narrow, wrong):
    """The first two products ran on a GPU that rounds their factors to bf16, and the others on the CPU."""
    graph, x = GraphBuilder(), rng.normal(size=(32, 64)).astype("f4")
    name, weights = graph.input("x", x.shape), (rng.normal(size=(5, 64, 64)) / 8).astype("f4")
    for layer, w in enumerate(weights):
        name = graph.node("MatMul", name, graph.weight(w), out=f"y{layer}")
    model = [graph.save(tmp_path / "m.onnx", name), "--input", save_inputs(tmp_path / "x.npz", x=x)]
    for folder in ("exact", "mixed"):
        report("dump", *model, "--on", "exact", "-o", tmp_path / folder)
    for layer, w in enumerate(weights):
        x = np.matmul(*(one.astype(ml_dtypes.bfloat16).astype("f4") if layer in narrow else one for one in (x, w)))
        np.save(next(tmp_path.glob(f"mixed/*y{layer}.npy")), x)
    manifest = tmp_path / "mixed/whydiff-dump.json"
    ran_on = {f"y{layer}": "GPU" if layer < 2 else "CPU" for layer in range(5)}
    facts = {"producer": "a board", "precision": "f32", "placement": {"asked": "GPU", "ran_on": ran_on, "moved": []}}
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | facts))
    result = report("compare", tmp_path / "exact", tmp_path / "mixed", "--model", model[0])
    target = result["target"]
    operands = target["arithmetic"]["operands"], target["other_arithmetic"]["CPU"]["operands"]
    assert (wrong_nodes(result), operands) == (wrong, ("bf16", "f32"))
