"""WebGPU shares a model with the CPU, as it has no Hardmax and no Dropout."""

import json

import numpy as np
import pytest
from graph_builder import GraphBuilder
from support import call, causes, report, root, save_inputs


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
    (file,) = manifest.parent.glob("*most.npy")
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
