"""Dumps that are fitted to their model, with and without their inputs."""

import numpy as np
import pytest
import vendor_files as vendor
from dump_cases import PACKINGS, SHAPES, notes, numbered, spoiled, unequal
from graph_builder import GraphBuilder
from support import causes, dump, error, report, root
from vendor_files import nc1hwc0, nhwc, save_files


@pytest.fixture
def network(tmp_path, rng):
    """A model, and its tensors on ONNX Runtime."""
    graph = GraphBuilder()
    x = graph.input("input", SHAPES["input"])
    for name, shape in (("conv", (20, 3, 1, 1)), ("cube", (6, 20, 1, 5)), ("pool", (5, 6, 2, 3))):
        x = graph.node("Conv", x, graph.weight(rng.normal(size=shape) / 4), out=name)
    model = graph.save(tmp_path / "net.onnx", graph.node("Flatten", x, out="logits"))
    return model, dump(model, tmp_path / "cpu", "ort")


@pytest.mark.parametrize(
    ("packing", "extension"), [*((packing, ".npy") for packing in PACKINGS), ("nhwc", ".raw"), ("nc1hwc0", ".raw")]
)
def test_operators_are_replayed_in_the_models_layout(tmp_path, network, packing, extension):
    model, tensors = network
    pack = PACKINGS[packing][0]
    healthy = save_files(tmp_path / "npu", numbered(tensors, pack), extension)
    result = report("compare", tmp_path / "cpu", healthy, "--model", model)
    assert (causes(result), unequal(result)) == (["consistent"], [0] * 5)
    wrong = spoiled(tensors, "pool")
    faulty = save_files(tmp_path / "bad", numbered({**wrong, "logits": wrong["pool"].reshape(1, -1)}, pack), extension)
    result = report("compare", tmp_path / "cpu", faulty, "--model", model)
    assert (causes(result), root(result)["nodes"]) == (["wrong-operator"], ["pool_Conv"])


def test_the_model_alone_gives_types_shapes_and_layouts(tmp_path, network):
    model, tensors = network
    raw = save_files(tmp_path / "raw", {name: nhwc(x) for name, x in tensors.items()}, ".bin")
    result = report("compare", raw, raw, "--model", model, "--input-nodes", "conv")
    assert (causes(result), [row["shape"] for row in result["tensors"]][1]) == (["consistent"], [1, 20, 6, 10])
    assert "--input-nodes was not used" in notes(result)
    np.ones(SHAPES["input"], "f4").tofile(raw / "input.bin")
    assert "layout is unknown" in error("compare", raw, raw, "--model", model)


def test_an_input_that_was_fed_in_the_wrong_layout(tmp_path, network):
    model, tensors = network
    np.save(tmp_path / "fed.npy", nhwc(tensors["input"]).reshape(SHAPES["input"]))
    misfed = {**dump(model, tmp_path / "run", "ort", "--input", tmp_path / "fed.npy"), "input": nhwc(tensors["input"])}
    result = report("compare", tmp_path / "cpu", save_files(tmp_path / "npu", misfed), "--model", model)
    assert (causes(result), root(result)["evidence"]["differences"]) == (["input-mismatch"], ["layout"])


def test_rounded_text_is_not_blamed_on_operators(tmp_path, network):
    model, tensors = network
    (tmp_path / "out.json").write_text(vendor.trtexec_json({name: x.round(3) for name, x in tensors.items()}))
    result = report("compare", tmp_path / "cpu", tmp_path / "out.json", "--model", model)
    assert (causes(result), "No operator was recomputed" in notes(result)) == (["consistent"], True)


def test_quantized_dumps_need_their_scales(tmp_path, network):
    model, tensors = network
    scale = max(float(np.abs(x).max()) for x in tensors.values()) / 127
    stored = {f"q{i}": np.rint(nhwc(x) / scale + 128).astype("u1") for i, x in enumerate(tensors.values())}
    same_names = save_files(tmp_path / "named", dict(zip(tensors, stored.values(), strict=True)))
    result = report("compare", tmp_path / "cpu", same_names)
    assert (causes(result), "scale and zero_point" in root(result)["summary"]) == (["unmeasured"], True)
    rules = [f'[[target]]\nname = "q{i}.raw"\npartner = "{name}"' for i, name in enumerate(tensors)]
    rules += [f'[[target]]\nname = "q*"\ndtype = "uint8"\nscale = {scale}\nzero_point = 128']
    (tmp_path / "map.toml").write_text("\n".join(rules))
    raw = save_files(tmp_path / "raw", stored, ".raw")
    for options in ([], ["--model", model]):
        result = report("compare", tmp_path / "cpu", raw, "--map", tmp_path / "map.toml", *options)
        assert [row["metrics"]["max_abs"] < 0.501 * scale for row in result["tensors"]] == [True] * 5
        assert causes(result) == ["consistent"]


def pooling_model(path, shape, seed=0, **pooling):
    graph, rng = GraphBuilder(), np.random.default_rng(seed)
    x = graph.node("Conv", graph.input("input", shape), graph.weight(rng.normal(size=(8, 3, 1, 1))), out="first")
    x = graph.node("Conv", graph.node("Relu", x, out="relu"), graph.weight(rng.normal(size=(8, 8, 1, 1))), out="second")
    return graph.save(path, graph.node("AveragePool", x, kernel_shape=[3, 3], pads=[1] * 4, out="pool", **pooling))


@pytest.fixture
def runs(tmp_path, rng):
    """A model, its input's file, and a function that dumps a variant of either, without the input."""
    shape = (1, 3, 8, 8)
    x = rng.normal(size=shape).astype("f4")
    np.save(tmp_path / "x.npy", x)

    def run(name, change=lambda x: x, pack=lambda x: x, **variant):
        np.save(tmp_path / "fed.npy", change(x))
        model = pooling_model(tmp_path / "variant.onnx", shape, **variant)
        tensors = dump(model, tmp_path / f"{name}-run", "emulate:f16", "--input", tmp_path / "fed.npy")
        return save_files(tmp_path / name, {name: pack(x) for name, x in tensors.items() if name != "input"})

    return pooling_model(tmp_path / "m.onnx", shape), tmp_path / "x.npy", run


def test_a_fault_in_a_partial_dump_is_not_put_down_to_the_input(runs):
    model, x, run = runs
    reference, target = run("cpu"), run("npu", count_include_pad=1)
    (reference / "input.npy").write_bytes(x.read_bytes())
    for name in ("first", "relu", "second"):
        (target / f"{name}.npy").unlink()
    result = report("compare", reference, target, "--model", model, "--input", x)
    assert (causes(result), "--input was not used" in notes(result)) == (["wrong-operator"], True)


def test_a_target_that_was_fed_otherwise_than_the_given_input(runs):
    model, x, run = runs
    result = report("compare", run("cpu"), run("npu", lambda x: x[:, ::-1]), "--model", model, "--input", x)
    assert (causes(result), root(result)["evidence"]["differences"]) == (["input-mismatch"], ["channel-order"])


@pytest.mark.parametrize(("fed", "cause"), [(np.negative, "unmeasured"), (np.square, "divergence")])
def test_an_input_that_neither_side_was_fed_is_no_operators_fault(runs, fed, cause):
    model, x, run = runs
    result = report("compare", run("cpu", np.negative), run("npu", fed), "--model", model, "--input", x)
    assert (causes(result), root(result)["evidence"]["doubted_input"]) == ([cause], "input")


def test_dumps_of_other_weights_put_the_model_in_doubt(runs):
    model, x, run = runs
    dumps = run("cpu", seed=1), run("npu", seed=1)
    for folder in dumps:
        (folder / "input.npy").write_bytes(x.read_bytes())
    assert root(report("compare", *dumps, "--model", model))["evidence"]["doubted_model"] == str(model)


@pytest.mark.parametrize("pack", [nhwc, lambda x: x[0], lambda x: nhwc(x)[0]], ids=["nhwc", "chw", "hwc"])
def test_with_no_input_the_references_layout_is_the_one_that_explains_it(runs, pack):
    model, _, run = runs
    reference = run("cpu", pack=pack)
    result = report("compare", reference, run("npu"), "--model", model)
    assert (causes(result), "Neither dump has a usable input" in notes(result)) == (["consistent"], True)
    result = report("compare", reference, run("bad", pack=pack, count_include_pad=1), "--model", model)
    assert (causes(result), root(result)["nodes"]) == (["wrong-operator"], ["pool_AveragePool"])


def test_several_inferences_in_one_folder_are_named_as_such(tmp_path, network):
    model, tensors = network
    twice = save_files(
        tmp_path / "npu", {f"{name}.0.{vendor.TIME + i}": tensors[name] for name in tensors for i in (0, 1)}
    )
    assert "a folder of its own" in error("compare", tmp_path / "cpu", twice, "--model", model)


def chain(path, shape, dtype=np.float32):
    graph = GraphBuilder()
    x = graph.node("Cast", graph.input("x", shape, dtype), to=1, out="a")
    x = graph.node("Sin", graph.node("Neg", x, out="b"), out="c")
    return graph.save(path, graph.node("Cos", x, out="y"))


@pytest.mark.parametrize("stored", ["i8", "i4", "f4"])
def test_headerless_tokens_keep_their_number(tmp_path, stored):
    model, x = chain(tmp_path / "m.onnx", [1, "t"], np.int64), np.arange(1, 17).reshape(1, -1)
    np.save(tmp_path / "x.npy", x)
    tensors = dump(model, tmp_path / "run", "ort", "--input", tmp_path / "x.npy")
    raw = save_files(tmp_path / "raw", {**tensors, "x": x.astype(stored)}, ".raw")
    result = report("compare", raw, raw, "--model", model)
    assert (causes(result), [row["shape"] for row in result["tensors"]]) == (["consistent"], [[1, 16]] * 5)


def test_a_headerless_input_of_another_type_is_named(tmp_path):
    model = chain(tmp_path / "m.onnx", [1, "t"])
    tensors = dump(model, tmp_path / "run", "emulate:f16", "--shape", "x=1x64")
    raw = save_files(tmp_path / "raw", {name: x.astype("f2") for name, x in tensors.items()}, ".raw")
    assert "as 1x32 it does not give" in error("compare", raw, raw, "--model", model)
    assert causes(report("compare", raw, raw, "--model", model, "--dtype", "f16")) == ["consistent"]


def test_square_sequences_that_all_lie_transposed_are_left_to_the_map(tmp_path):
    model = chain(tmp_path / "m.onnx", [1, 16, 16])
    tensors = dump(model, tmp_path / "cpu", "ort")
    npu = save_files(tmp_path / "npu", {name: x.swapaxes(1, 2) for name, x in tensors.items()})
    result = report("compare", tmp_path / "cpu", npu, "--model", model)
    assert (causes(result), "may be a layout or a fault" in notes(result)) == (["unmeasured"], True)
    for layout, verdict in (("NHWC", "pass"), ("plain", "fail")):
        (tmp_path / "map.toml").write_text(f'[[target]]\nlayout = "{layout}"')
        assert (
            report("compare", tmp_path / "cpu", npu, "--model", model, "--map", tmp_path / "map.toml")["verdict"]
            == verdict
        )


@pytest.mark.parametrize("with_model", [False, True])
def test_an_input_that_was_dumped_quantized_is_no_mismatch(tmp_path, network, with_model):
    model, tensors = network
    npu = save_files(tmp_path / "npu", numbered({**tensors, "input": np.rint(tensors["input"] * 30).astype("i1")}))
    result = report("compare", tmp_path / "cpu", npu, *(["--model", model] if with_model else []))
    assert (result["verdict"] != "fail", "seems to be quantized" in notes(result)) == (True, True)


def test_a_packed_reference_with_no_input_is_not_blamed(tmp_path):
    graph = GraphBuilder()
    x = graph.node("GlobalMaxPool", graph.node("Relu", graph.input("x", [1, 20, 4, 4]), out="a"), out="b")
    model = graph.save(tmp_path / "m.onnx", graph.node("Flatten", x, out="y"))
    tensors = dump(model, tmp_path / "run", "ort")
    del tensors["x"]
    packed = save_files(tmp_path / "packed", {name: nc1hwc0(x) for name, x in tensors.items()})
    result = report("compare", packed, save_files(tmp_path / "plain", tensors), "--model", model)
    assert (set(causes(result)), root(result)["evidence"]["missing_input"]) == ({"unmeasured"}, "x")


def test_each_run_gets_its_own_sample(tmp_path, runs):
    model, x, run = runs
    changes = {"step_2": np.negative, "step_10": np.square}
    inputs = save_files(tmp_path / "in", {step: change(np.load(x)) for step, change in changes.items()})
    for side in ("cpu", "npu"):
        for step, change in changes.items():
            (tmp_path / side).mkdir(exist_ok=True)
            run(f"{side}-{step}", change).rename(tmp_path / side / step)
    result = report("compare", tmp_path / "cpu", tmp_path / "npu", "--model", model, "--input", inputs)
    assert (causes(result), result["samples"]["count"]) == (["consistent"], 2)
    np.save(inputs / "step_11.npy", np.load(x))
    assert "one for each" in error("compare", tmp_path / "cpu", tmp_path / "npu", "--model", model, "--input", inputs)


def test_a_manifest_may_name_nodes(tmp_path, tiny_model):
    tensors = dump(tiny_model, tmp_path / "cpu", "ort")
    dump(tiny_model, tmp_path / "npu", "ort")
    manifest = tmp_path / "npu/whydiff-dump.json"
    manifest.write_text(manifest.read_text().replace('"middle"', '"middle_Exp"'))
    np.save(next((tmp_path / "npu").glob("*middle.npy")), tensors["middle"] * 2)
    assert root(report("compare", tmp_path / "cpu", tmp_path / "npu", "--model", tiny_model))["nodes"] == ["middle_Exp"]
