"""Dumps whose layouts and types differ."""

import numpy as np
import pytest
from dump_cases import PACKINGS, compared, located, notes, numbered, random_tensors, spoiled, unequal
from support import causes, error, report, root
from vendor_files import nc1hwc0, nhwc, save_files


@pytest.fixture
def good(rng):
    return random_tensors(rng)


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


def test_channels_that_the_target_lacks_are_not_padding(tmp_path, rng):
    x = rng.normal(size=(1, 8, 6, 5))
    assert causes(compared(tmp_path, {"x": x}, {"x": x[:, :6]})) == ["unmeasured"]


def test_a_block_that_moves_nothing_is_not_called_a_transposition(tmp_path, rng):
    tensors = {name: rng.normal(size=(1, 8, 8, 8)).astype("f4") for name in ("a", "b", "c")}
    noisy = {"a": nhwc(tensors["a"]), "b": nhwc(tensors["b"]), "c": tensors["c"] * 1.02}
    result = compared(tmp_path, numbered(tensors), numbered(noisy))
    assert (causes(result), "NHWC" in notes(result), "NC1HWC0" in notes(result)) == (["consistent"], True, False)
