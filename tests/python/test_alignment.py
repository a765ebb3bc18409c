"""Dumps whose names and folders differ, and the map that overrides what is inferred."""

import numpy as np
import pytest
from dump_cases import compared, located, notes, numbered, random_tensors, spoiled, unequal
from support import call, causes, error, report, root
from vendor_files import nhwc, save_files


@pytest.fixture
def good(rng):
    return random_tensors(rng)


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
    finding = root(report("compare", cpu, save("b", wrong, 3)))
    assert (finding["cause"], "unordered" in finding["evidence"]) == ("divergence", False)
    assert root(report("compare", cpu, save("c", wrong, -3)))["evidence"]["unordered"]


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
    assert (causes(result), "pool" in root(result)["tensor"]) == (["divergence"], True)
    assert "unordered" not in root(result)["evidence"]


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
    good = {"input": good["input"], "conv": good["conv"], "relu": good["conv"].clip(0), "logits": good["logits"]}
    finding = root(compared(tmp_path, numbered(good), numbered({**good, "conv": -good["conv"]})))
    assert (finding["cause"], finding["evidence"]["assumed_output"]) == ("recovered-dip", "logits")


@pytest.mark.parametrize(
    ("form", "kept"), [("{name}", 1), ("{name}", 4), ("layer{i}_{name}", 4), ("{name}_{i:03d}", 4)]
)
def test_a_target_that_stops_early_is_no_pass(tmp_path, good, form, kept):
    tensors = named(form, good)
    assert causes(compared(tmp_path, tensors, dict(list(tensors.items())[:kept]))) == ["unmeasured"]


def test_a_stray_in_an_unordered_reference_is_named_and_passes(tmp_path, good):
    finding = root(compared(tmp_path, {**good, "labels": np.arange(3)}, good))
    assert (finding["cause"], "labels" in " ".join(finding["details"])) == ("consistent", True)


def test_folders_made_of_slashes_beside_an_input(tmp_path, good):
    tensors = {"input": good["input"], "net/a/Conv": good["conv"], "net/b/Conv": good["pool"]}
    assert unequal(compared(tmp_path, tensors, tensors)) == [0] * 3


@pytest.mark.parametrize("wrong_one", [0, 1])
def test_each_inference_under_one_counter_has_an_output(tmp_path, good, wrong_one):
    def counted(runs):
        return {f"{5 * run + i}_{name}": x for run in (0, 1) for i, (name, x) in enumerate(runs[run].items())}

    target = [spoiled(good, "pool") if run == wrong_one else good for run in (0, 1)]
    finding = root(compared(tmp_path, counted([good, good]), counted(target)))
    assert (finding["cause"], finding["index"]) == ("divergence", 5 * wrong_one + 3)
