"""Dumps whose names, folders and layouts differ, with and without their model."""

import numpy as np
import pytest
import vendor_files as vendor
from graph_builder import GraphBuilder
from support import call, causes, dump, error, report, root
from vendor_files import nc1hwc0, nhwc, pad, save_files

SHAPES = {"input": (1, 3, 6, 10), "conv": (1, 20, 6, 10), "cube": (1, 6, 6, 6), "pool": (1, 5, 3, 7), "logits": (1, 9)}
PACKINGS = {
    "batchless": (lambda x: x[0], "axes of extent 1"),
    "nhwc": (nhwc, "NHWC"),
    "hwc": (lambda x: nhwc(x)[0], "NHWC"),
    "padded": (lambda x: pad(x, 1, 8), "padding"),
    "padded-nhwc": (lambda x: pad(nhwc(x), -1, 16, 77) if x.ndim == 4 else x, "NHWC and stripped of padding"),
    "nc1hwc0": (nc1hwc0, "NC1HWC0"),
    "fractal": (vendor.fractal_nz, "FRACTAL_NZ"),
}


@pytest.fixture
def good(rng):
    return {name: rng.normal(size=shape).astype("f4") for name, shape in SHAPES.items()}


def numbered(tensors, pack=lambda x: x, suffix=""):
    return {f"{i:03d}_{name}{suffix}": pack(x) for i, (name, x) in enumerate(tensors.items())}


def spoiled(tensors, first):
    """Unrelated values from this tensor on."""
    rng, names = np.random.default_rng(1), list(tensors)
    later = names[names.index(first) :]
    return {**tensors, **{name: rng.normal(size=tensors[name].shape).astype("f4") for name in later}}


def notes(result):
    return " ".join(result.get("notes", []))


def unequal(result):
    return [row.get("metrics", {}).get("unequal_count") for row in result["tensors"]]


def located(result):
    return result["verdict"], root(result)["cause"], root(result).get("tensor")


@pytest.mark.parametrize("extension", [".npy", ".raw"])
@pytest.mark.parametrize("packing", PACKINGS)
def test_a_layout_is_undone_and_stated(tmp_path, good, packing, extension):
    pack, words = PACKINGS[packing]
    cpu = save_files(tmp_path / "cpu", numbered(good))
    npu = save_files(tmp_path / "npu", numbered(good, pack), extension)
    for result in (report("compare", cpu, npu), report("compare", npu, cpu)):
        assert (causes(result), unequal(result)) == (["consistent"], [0] * 5)
    assert words in notes(report("compare", cpu, npu)) or (packing, extension) == ("batchless", ".raw")
    # Tensors that agree in no layout follow the others.
    faulty = save_files(tmp_path / "faulty", numbered(spoiled(good, "cube"), pack), extension)
    assert located(report("compare", cpu, faulty)) == ("fail", "divergence", "cube")


@pytest.mark.parametrize(
    "change",
    [lambda x: x * 100, lambda x: np.where(x > 2, np.nan, x), lambda x: x + np.sin(1000 * x)],
    ids=["scaled", "nan", "noisy"],
)
def test_values_show_a_layout_through_a_fault(tmp_path, good, change):
    x = good["conv"]
    npu = save_files(tmp_path / "b", {"x": nhwc(change(x))}, ".raw")
    result = report("compare", save_files(tmp_path / "a", {"x": x}), npu)
    assert (result["verdict"], "NHWC, as the values show" in notes(result)) == ("fail", True)


def test_a_sparse_tensor_shows_its_layout(tmp_path):
    x = np.zeros((1, 20, 50, 60), "f4")
    x[0, 3, 7, 9] = 1
    dumps = save_files(tmp_path / "a", {"x": x}), save_files(tmp_path / "b", {"x": nhwc(x)}, ".raw")
    assert unequal(report("compare", *dumps)) == [0]


def test_a_large_tensor_is_transposed_in_tiles(tmp_path, rng):
    x = rng.integers(0, 1 << 30, (2, 21, 230, 231))
    cpu = save_files(tmp_path / "a", {"blocked": x, "fortran": x})
    npu = save_files(tmp_path / "b", {"blocked": nc1hwc0(x, 8), "fortran": np.asfortranarray(x)})
    assert unequal(report("compare", cpu, npu)) == [0, 0]


def test_an_ambiguous_layout_is_named_and_the_map_settles_it(tmp_path, good):
    cpu = save_files(tmp_path / "a", {"x": good["conv"]})
    npu = save_files(tmp_path / "b", {"x": spoiled(good, "conv")["conv"]}, ".raw")
    assert "x.raw has an ambiguous layout" in error("compare", cpu, npu)
    (tmp_path / "map.toml").write_text('[[target]]\nlayout = "nhwc"\n')
    result = report("compare", cpu, npu, "--map", tmp_path / "map.toml")
    assert (result["verdict"], "as --map says" in notes(result)) == ("fail", True)


def test_a_transposing_fault_is_not_taken_for_a_layout(tmp_path, good):
    wrong = {**spoiled(good, "pool"), "cube": nhwc(good["cube"])}
    result = report("compare", save_files(tmp_path / "a", numbered(good)), save_files(tmp_path / "b", numbered(wrong)))
    assert located(result) == ("fail", "divergence", "cube")


@pytest.mark.parametrize("longer", [lambda x: np.c_[x, x[:, :7]], lambda x: np.tile(x, (16, 2))[:, :16]])
def test_further_values_are_not_taken_for_padding(tmp_path, good, longer):
    x = good["logits"]
    result = report("compare", save_files(tmp_path / "a", {"x": x}), save_files(tmp_path / "b", {"x": longer(x)}))
    assert causes(result) == ["unmeasured"]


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
    assert (causes(result), "No operator was replayed" in notes(result)) == (["consistent"], True)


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


def test_a_map_overrides_names_and_gives_scales_by_channel(tmp_path):
    q = np.arange(6, dtype="i1").reshape(2, 3)
    cpu = save_files(tmp_path / "a", {"a": (q - [0, 1, 2]) * [0.5, 1, 2], "b": q.T, "junk": q})
    npu = save_files(tmp_path / "b", {"b": q, "a": q, "junk": -q})
    (tmp_path / "map.toml").write_text("""
        target = [{name = "b", partner = "a", scale = [0.5, 1, 2], zero_point = [0, 1, 2], axis = -1},
                  {name = "a", partner = "b", transpose = [1, 0]}, {name = "junk", ignore = true}]""")
    assert unequal(report("compare", cpu, npu, "--map", tmp_path / "map.toml")) == [0, 0]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[[target]]\nscael = 1", 'line 2: "scael" is unknown'),
        ("[[target]\n", "line 1"),
        ("version = 2", "Upgrade"),
        ('[[target]]\nname = "typo"\nscale = 1', '"typo"'),
        ('[[target]]\nname = "x"\npartner = "typo"', "the reference lacks"),
        ('[[target]]\nname = "x"\nscale = [1, 2]', "2 scales"),
        ('[[target]]\nscale = "1"', "without quotes"),
        ("[[target]]\nshape = [7]", "do not fill"),
        ("a" + ".a" * 100_000 + " = 1", "nested"),
    ],
    ids=range(9),
)
def test_a_bad_map(tmp_path, good, text, words):
    folder = save_files(tmp_path / "a", {"x": good["conv"]})
    (tmp_path / "map.toml").write_text(text)
    assert words in error("compare", folder, folder, "--map", tmp_path / "map.toml")


@pytest.mark.parametrize(
    ("reference", "target"),
    [
        ("{}_CPU", "{}_NPU"),
        ("ort_fp32_{}", "myboard_int8_{}"),
        ("{}", "{}_npu"),
        ("snapshot/golden/{}", "snapshot/runtime/{}"),
        ("step_0/cpu/{}", "step_0/gpu/{}"),
        ("{}_20240131_235959_CPU", "{}_20240201_000102_GPU"),
    ],
)
def test_both_sides_in_one_folder(tmp_path, good, reference, target):
    for form, tensors in ((reference, good), (target, spoiled(good, "cube"))):
        save_files(tmp_path, {form.format(name): x for name, x in numbered(tensors).items()})
    (tmp_path / "log.txt").write_text("done in 3 s")
    result = report("compare", tmp_path)
    assert (located(result), len(result["tensors"])) == (("fail", "divergence", "cube"), 5)
    assert result["tensors"][-1]["metrics"]["reference"]["max"] == good["logits"].max()
    assert "taken as the reference" in notes(result)


def test_one_folder_whose_sides_cannot_be_ranked(tmp_path, good):
    save_files(tmp_path, numbered(good, suffix="_left"))
    assert "one side only" in error("compare", tmp_path)
    save_files(tmp_path, numbered(good, suffix="_right"))
    assert f"'{tmp_path}#left' '{tmp_path}#right'" in error("compare", tmp_path)
    assert unequal(report("compare", f"{tmp_path}#left", f"{tmp_path}#right")) == [0] * 5


def test_timestamps_give_the_order_if_both_sides_agree(tmp_path, good):
    def save(side, tensors, step):
        stamped = {f"{name}-{1_700_000_000_000 + step * i}": x for i, (name, x) in enumerate(tensors.items())}
        return save_files(tmp_path / side, stamped)

    cpu, wrong = save("a", good, 7), spoiled(good, "pool")
    assert "starts here" in root(report("compare", cpu, save("b", wrong, 3)))["summary"]
    assert "no execution order" in notes(report("compare", cpu, save("c", wrong, -3)))


def test_steps_and_ranks_are_judged_apart(tmp_path, good):
    faults = {"step_2/rank0": "pool", "step_2/rank1": "cube", "step_10/rank0": "input"}
    for run in (f"step_{step}/rank{rank}" for step in (1, 2, 10) for rank in (0, 1)):
        save_files(tmp_path / "a" / run, numbered(good))
        save_files(tmp_path / "b" / run, numbered(spoiled(good, faults[run]) if run in faults else good))
    result = report("compare", tmp_path / "a", tmp_path / "b")
    assert (located(result), len(result["findings"])) == (("fail", "divergence", "step_2/rank1/cube"), 1)
    assert (len(result["tensors"]), result["samples"]["failed"]) == (30, 3)
    result = report("compare", tmp_path / "a", f"{tmp_path}/b#step_1")
    assert (causes(result), len(result["tensors"])) == (["unmeasured"], 10)


def test_folders_made_of_slashes_and_stray_files(tmp_path, good):
    tensors = {"/model/a/Conv": good["conv"], "/model/b/Conv": good["pool"], "logits": good["logits"]}
    np.savez(tmp_path / "cpu.npz", **tensors)
    save_files(tmp_path / "qnn/Result_0", {name.lstrip("/"): nhwc(x) for name, x in tensors.items()}, ".raw")
    for stray in ("timings.csv", "model.bin", "Result_0/logits.txt", "execution_metadata.yaml"):
        (tmp_path / "qnn" / stray).write_text("1,2,3\n")
    result = report("compare", tmp_path / "cpu.npz", tmp_path / "qnn")
    assert (unequal(result), result["unpaired"]["target"]) == ([0] * 3, [])
    assert "/model/a/Conv = model/a/Conv" in notes(result)


def test_verbose_notes_name_every_tensor(tmp_path, good):
    dumps = save_files(tmp_path / "a", numbered(good)), save_files(tmp_path / "b", numbered(good, lambda x: x[0]))
    assert "cube and 2 more" in " ".join(call("compare", *dumps).stdout.split())
    assert "cube, pool, logits" in notes(report("compare", *dumps, "-v"))


def compared(tmp_path, reference, target, *options):
    return report("compare", save_files(tmp_path / "a", reference), save_files(tmp_path / "b", target), *options)


def named(form, tensors):
    shapes = {name: "x".join(map(str, x.shape)) for name, x in tensors.items()}
    return {form.format(i=i, name=name, shape=shapes[name]): x for i, (name, x) in enumerate(tensors.items())}


@pytest.mark.parametrize(
    ("reference", "target"),
    [
        ("20240131_{i}_{name}", "2024-02-01_{i}_{name}"),
        ("{i}_{name}:0", "{i}_{name}"),
        ("{i}_{name}.1234", "{i}_{name}.98765"),
        ("{i}_{name}", "{i}_{name}_{shape}_float32"),
        ("layer{i}_{name}",) * 2,
        ("resnet50_{i:03d}_{name}",) * 2,
        ("{name}_{i:03d}",) * 2,
    ],
)
def test_decorated_names_pair_and_give_the_order(tmp_path, good, reference, target):
    result = compared(tmp_path, named(reference, good), named(target, spoiled(good, "pool")))
    assert (len(result["tensors"]), len(result["findings"])) == (5, 1)
    assert ("pool" in root(result)["tensor"], "starts here" in root(result)["summary"]) == (True, True)


@pytest.mark.parametrize("form", ["run1_{side}/{{i}}_{{name}}", "{{i}}_{{name}}/{side}"])
def test_sides_in_folders_that_are_named_for_something_else(tmp_path, good, form):
    save_files(tmp_path, named(form.format(side="cpu"), good))
    save_files(tmp_path, named(form.format(side="npu"), spoiled(good, "cube")))
    assert located(report("compare", tmp_path)) == ("fail", "divergence", "cube")


@pytest.mark.parametrize(
    "names",
    [
        ("boxes", "scores", "classes"),
        ("pred_boxes", "pred_logits", "output"),
        ("sample_0", "sample_1", "sample_2"),
        ("img_0000", "img_0001", "img_0002"),
        ("fc", "input", "relu"),
    ],
)
def test_a_wrong_output_is_not_excused_by_what_merely_comes_after_it(tmp_path, good, names):
    tensors = dict.fromkeys(names, good["conv"])
    np.savez(tmp_path / "a.npz", **tensors)
    np.savez(tmp_path / "b.npz", **{**tensors, names[0]: -good["conv"]})
    assert located(report("compare", tmp_path / "a.npz", tmp_path / "b.npz")) == ("fail", "divergence", names[0])


def test_a_dip_says_which_tensor_was_taken_for_the_output(tmp_path, good):
    finding = root(compared(tmp_path, numbered(good), numbered({**good, "pool": -good["pool"]})))
    assert (finding["cause"], 'last tensor, "logits"' in " ".join(finding["details"])) == ("recovered-dip", True)


@pytest.mark.parametrize(
    ("form", "kept"), [("{name}", 1), ("{name}", 4), ("layer{i}_{name}", 4), ("{name}_{i:03d}", 4)]
)
def test_a_target_that_stops_early_is_no_pass(tmp_path, good, form, kept):
    tensors = named(form, good)
    assert causes(compared(tmp_path, tensors, dict(list(tensors.items())[:kept]))) == ["unmeasured"]


def test_a_stray_in_an_unordered_reference_is_named_and_passes(tmp_path, good):
    finding = root(compared(tmp_path, {**good, "labels": np.arange(3)}, good))
    assert (finding["cause"], "lacks: labels" in " ".join(finding["details"])) == ("consistent", True)


def test_folders_made_of_slashes_beside_an_input(tmp_path, good):
    tensors = {"input": good["input"], "net/a/Conv": good["conv"], "net/b/Conv": good["pool"]}
    assert unequal(compared(tmp_path, tensors, tensors)) == [0] * 3


def test_the_rest_of_a_batch_is_not_padding(tmp_path, rng):
    x = rng.normal(size=(4, 8, 6, 5))
    assert causes(compared(tmp_path, {"x": x}, {"x": x[:1]})) == ["unmeasured"]


@pytest.mark.parametrize("order", [(0, 2, 1, 3), (3, 2, 1, 0)])
def test_an_unknown_order_of_axes_is_named_and_not_blamed(tmp_path, rng, order):
    x = rng.normal(size=(1, 8, 6, 6))
    finding = root(compared(tmp_path, {"x": x}, {"x": x.transpose(order)}))
    assert (finding["cause"], f"transpose = {list(order)}" in finding["summary"]) == ("unmeasured", True)
    (tmp_path / "map.toml").write_text(f"[[target]]\ntranspose = {list(order)}")
    assert unequal(report("compare", tmp_path / "a", tmp_path / "b", "--map", tmp_path / "map.toml")) == [0]


def test_raw_integers_are_not_read_as_nan(tmp_path, good):
    npu = save_files(tmp_path / "b", {"x": (good["conv"] * 3000).astype("i4")}, ".raw")
    assert "Give --dtype" in error("compare", save_files(tmp_path / "a", {"x": good["conv"]}), npu)


@pytest.mark.parametrize("wrong_one", [0, 1])
def test_each_inference_under_one_counter_has_an_output(tmp_path, good, wrong_one):
    def counted(runs):
        return {f"{5 * run + i}_{name}": x for run in (0, 1) for i, (name, x) in enumerate(runs[run].items())}

    target = [spoiled(good, "pool") if run == wrong_one else good for run in (0, 1)]
    finding = root(compared(tmp_path, counted([good, good]), counted(target)))
    assert (finding["cause"], finding["index"]) == ("divergence", 5 * wrong_one + 3)


def test_channels_that_the_target_lacks_are_not_padding(tmp_path, rng):
    x = rng.normal(size=(1, 8, 6, 5))
    assert causes(compared(tmp_path, {"x": x}, {"x": x[:, :6]})) == ["unmeasured"]
