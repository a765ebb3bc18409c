"""Snapshots as rknn-toolkit2 2.5.0 writes them, with the names and shapes that it gives attention's tensors."""

import re
import shutil

import pytest
from compiled_cases import attention, blamed, conv_net, first_wrong, gain
from support import dump, error, report, root, save_inputs
from vendor_files import save_snapshot


def as_image(x):
    return x.reshape(16, 16).T.reshape(1, 16, 1, 16)


def rewritten(tensors):
    """Sequences become images, with the features as channels."""
    return {
        "x": tensors["x"],
        "x_rs#1": tensors["x"].reshape(1, 16, 1, 16),
        "x_tp-rs": as_image(tensors["x"]),
        "/v/Reshape_output_0_sw-rs": as_image(tensors["/v/Add_output_0"]),
        "/k/Reshape_output_0_sw-rs": as_image(tensors["/k/Add_output_0"]),
        "/q/MatMul_output_0_mm_tp_sw": as_image(tensors["/q/Add_output_0"]),
        "/ctx/MatMul_output_0_sdpa": tensors["/ctx/MatMul_output_0"].transpose(1, 3, 0, 2),
        "y-rs_tp": as_image(tensors["y"]),
        "y": tensors["y"],
    }


def references(net, tmp_path):
    model = net.save(tmp_path / "model.onnx")
    dump(model, tmp_path / "onnx", "exact", "--input", save_inputs(tmp_path / "x.npz", **{net.input: net.x}))
    return tmp_path / "onnx", model


def test_every_way_to_give_a_snapshot(tmp_path):
    net = conv_net()
    snapshot = save_snapshot(tmp_path / "s", golden=net.run(), simulator=net.run({"/b.0/Conv": gain}))
    golden, simulator = snapshot / "golden", snapshot / "simulator"
    ways = [[snapshot], [golden, simulator], [golden / "npy", f"{simulator}/npy/"], [golden, f"{snapshot}#simulator"]]
    for way in ways:
        result = report("compare", *way)
        assert ([row["name"] for row in result["tensors"]], root(result)["tensor"]) == (
            list(net.run()),
            "/b.0/Conv_output_0",
        )
    assert blamed(report("compare", ".", "../simulator", "--model", net.save(tmp_path / "m.onnx"), cwd=golden)) == [
        ["/b.0/Conv"]
    ]
    # Without the list, the npy files still stand for the text.
    (snapshot / "map_name_to_file.txt").unlink()
    assert blamed(report("compare", golden, simulator, "--model", tmp_path / "m.onnx")) == [["/b.0/Conv"]]


def test_a_board_is_the_target_if_there_is_one(tmp_path):
    net = conv_net()
    snapshot = save_snapshot(tmp_path, golden=net.run(), simulator=net.run(), runtime=net.run({"/b.1/Conv": gain}))
    (snapshot / "runtime/npy").rename(snapshot / "runtime/dumps")
    assert first_wrong(snapshot) == "/b.1/Conv_output_0"
    assert first_wrong(snapshot / "golden", snapshot / "simulator") == "pass"


@pytest.mark.parametrize("faulty", [None, "/q/MatMul", "/k/Add", "/att/Softmax"])
def test_renamed_tensors_are_told_by_their_golden_values(tmp_path, faulty):
    net = attention()
    onnx_side, model = references(net, tmp_path)
    snapshot = save_snapshot(tmp_path / "s", golden=rewritten(net.run()), simulator=rewritten(net.run({faulty: gain})))
    for reference in (snapshot / "golden", onnx_side):
        result = report("compare", reference, snapshot / "simulator", "--model", model)
        if faulty:
            assert [faulty in nodes and "/v/MatMul" not in nodes for nodes in blamed(result)] == [True]
        else:
            assert (blamed(result), len(result["tensors"])) == ("pass", 6)
    rows = report("compare", onnx_side, snapshot / "simulator")["tensors"]
    wrong = [row["name"].split("/")[1] for row in rows[:-1] if row["metrics"]["relative_l2"] > 0.01]
    assert wrong == {None: [], "/q/MatMul": ["q", "ctx"], "/k/Add": ["k", "ctx"], "/att/Softmax": ["ctx"]}[faulty]


@pytest.mark.parametrize("meaning", [lambda x: x / 3, lambda x: x.transpose(0, 2, 1), lambda x: x + 1])
def test_a_name_with_another_meaning_is_not_believed(tmp_path, meaning):
    net = attention()
    onnx_side, model = references(net, tmp_path)
    tensors = net.run()
    tensors["/k/Add_output_0"] = meaning(tensors["/k/Add_output_0"])
    snapshot = save_snapshot(tmp_path / "s", golden=tensors, simulator=tensors)
    for arguments in ([snapshot, "--model", model], [onnx_side, snapshot / "simulator"]):
        assert root(report("compare", *arguments))["cause"] == "consistent"


def test_a_wrong_conversion_is_not_taken_for_another_meaning(tmp_path):
    net = conv_net()
    onnx_side, model = references(net, tmp_path)
    tensors = net.run({"/b.0/Conv": gain})
    snapshot = save_snapshot(tmp_path / "s", golden=tensors, simulator=tensors)
    assert blamed(report("compare", onnx_side, snapshot / "simulator", "--model", model)) == [["/b.0/Conv"]]


def test_a_damaged_snapshot(tmp_path):
    snapshot = save_snapshot(tmp_path, golden=conv_net().run(), simulator=conv_net().run())
    names = snapshot / "map_name_to_file.txt"
    text = names.read_text()
    names.write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    assert first_wrong(snapshot) == "pass"
    shutil.rmtree(snapshot / "simulator/npy")
    (snapshot / "simulator/logits.txt").unlink()
    assert first_wrong(snapshot) == "inconclusive"
    names.write_text(text[: text.index("images.txt")])
    assert re.search("map_name_to_file.txt .* line 3", error("compare", snapshot))
