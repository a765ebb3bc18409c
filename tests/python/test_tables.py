"""Tables of variables: their columns, the forms in which people paste them, and final states of simulations."""

import json
import shlex

import numpy as np
import pytest
from support import causes, error, report, root

ROWS = 12


def text_of(columns, separator=",", heading="{}"):
    """`columns` is a list of headings and values."""
    lines = [heading.format(separator.join(name for name, _ in columns))] if heading else []
    lines += [separator.join(f"{value:.9g}" for value in row) for row in zip(*(x for _, x in columns), strict=True)]
    return "\n".join(lines) + "\n"


@pytest.fixture
def compare(tmp_path):
    def run(reference, target, *options, names=("a.csv", "b.csv"), **style):
        for name, table in zip(names, (reference, target), strict=True):
            columns = list(table.items()) if isinstance(table, dict) else table
            (tmp_path / name).write_text(table if isinstance(table, str) else text_of(columns, **style))
        return report("compare", *names, *options, cwd=tmp_path)

    return run


@pytest.fixture
def xyz(rng):
    return {name: rng.normal(size=ROWS) for name in "xyz"}


def backwards(table):
    return dict(reversed(table.items()))


@pytest.mark.parametrize(
    "style",
    [
        {},
        {"heading": "# {}"},
        {"separator": " ", "heading": "# made by savetxt\n# {}"},
        {"separator": "\t", "heading": "Run 5\n\n{}\n(m)\t(m)\t(m)"},
        {"separator": " | ", "heading": "{}\n--- | --- | ---"},
    ],
)
def test_columns_pair_by_heading(compare, xyz, style):
    assert compare(xyz, backwards(xyz), **style)["tensors"][0]["metrics"]["unequal_count"] == 0
    mislabelled = dict(zip("zyx", xyz.values(), strict=True))
    assert root(compare(xyz, mislabelled, **style))["evidence"]["columns"] == ["x", "z"]


def test_headings_may_differ_in_case_and_device(compare, xyz):
    target = {f"{name.upper()}_gpu": values for name, values in backwards(xyz).items()}
    assert compare(xyz, target)["verdict"] == "pass"


def test_columns_pair_in_folders_too(tmp_path, xyz):
    for side, table in (("a", xyz), ("b", backwards(xyz))):
        (tmp_path / side).mkdir()
        for name in ("one.csv", "two.csv"):
            (tmp_path / side / name).write_text(text_of(list(table.items())))
    assert report("compare", tmp_path / "a", tmp_path / "b")["verdict"] == "pass"


@pytest.mark.parametrize(
    ("ours", "theirs"), [("xyz", "xy"), ("xy", "xyz"), ("xyz", "xyw"), ("xyz", "uvw"), ("xxy", "xyy")]
)
def test_column_without_a_partner_is_no_pass(compare, rng, ours, theirs):
    values = rng.normal(size=ROWS)
    result = compare([(name, values) for name in ours], [(name, values) for name in theirs])
    assert (causes(result), root(result)["evidence"]["missing"]) == (["unmeasured"], "tensors")


def test_repeated_headings_pair_in_order(compare, xyz):
    x, y, z = xyz.values()
    assert compare([("v", x), ("v", y), ("w", z)], [("w", z), ("v", x), ("v", y)])["verdict"] == "pass"
    assert compare([("v", x), ("v", y), ("w", z)], [("w", z), ("v", x), ("v", x)])["verdict"] == "fail"


@pytest.mark.parametrize(
    ("target", "verdict"),
    [
        ("x,run\n1.5,cold\n2.5,warm\n", "pass"),
        ("run,x\ncold,9.5\nwarm,2.5\n", "fail"),
        ("run,x\nwarm,1.5\ncold,2.5\n", "inconclusive"),
        ("x\n1.5\n2.5\n", "inconclusive"),
    ],
)
def test_column_of_words_must_be_the_same(compare, target, verdict):
    assert compare("run,x\ncold,1.5\nwarm,2.5\n", target)["verdict"] == verdict


def test_column_that_counts_the_rows_on_one_side_is_still_compared(compare, xyz):
    steps = np.arange(ROWS)
    assert compare({"n": steps, **xyz}, {**xyz, "n": steps})["verdict"] == "pass"
    assert compare({"n": steps, **xyz}, xyz)["verdict"] == "pass"
    assert root(compare({"n": steps, **xyz}, {"n": steps % 5, **xyz}))["evidence"]["columns"] == ["n"]


@pytest.mark.parametrize("rows", [1, 4, 1000])
@pytest.mark.parametrize("spoil", [np.zeros_like, lambda x: 1.2 * x, lambda x: np.append(x[:-1], 0)])
def test_small_column_is_judged_at_its_own_scale(compare, rng, rows, spoil):
    weather = {"pressure": 101325 + rng.normal(size=rows), "humidity": rng.uniform(0.008, 0.012, rows)}
    finding = root(compare(weather, {**weather, "humidity": spoil(weather["humidity"])}))
    assert (finding["cause"], finding["evidence"]["columns"]) == ("divergence", ["humidity"])


@pytest.mark.parametrize("rows", [1, 4, 100])
@pytest.mark.parametrize("form", [np.positive, np.abs])
@pytest.mark.parametrize(("size", "noise"), [(1, 1e-7), (1e5, 1e-6), (1e-3, 1e-15)])
def test_column_of_noise_is_no_failure(compare, rng, rows, form, size, noise):
    energy = size * rng.uniform(1, 2, rows)
    sides = [{"energy": energy, "residual": form(rng.normal(0, noise, rows))} for _ in range(2)]
    assert compare(*sides)["verdict"] == "pass"


@pytest.fixture
def final_states():
    """Of Henon maps, the last four of them chaotic, from two ways to round."""
    rates = np.array([0.1, 0.2, 0.5, 1.28, 1.35, 1.38, 1.4], "f4")

    def run(square):
        x, y = np.zeros((2, len(rates)), "f4")
        for _ in range(2000):
            x, y = 1 - square(x) + y, np.float32(0.3) * x
        return {"a": rates, "x": x, "y": y}

    return run(lambda x: rates * x * x), run(lambda x: rates * (x * x))


@pytest.mark.parametrize("heading", ["{}", ""])
def test_final_states_cannot_tell_chaos_from_a_defect(compare, final_states, heading):
    result = compare(*final_states, heading=heading)
    evidence = root(result)["evidence"]
    assert (evidence["agreeing_rows"], evidence["parted_rows"]) == ([0, 1, 2], [3, 4, 5, 6])
    assert evidence["may_be_chaos"] and "whydiff kernel" in root(result)["advice"]
    assert "ONNX" not in json.dumps(result)


@pytest.mark.parametrize(
    ("spoil", "defects"),
    [
        (lambda x: np.append(x[1:], np.nan), []),
        (np.zeros_like, ["zero"]),
        (lambda x: 2 * x + 1, ["linear"]),
        (np.flip, ["reordered"]),
        (lambda x: 1e6 * x * x, ["far-outside"]),
    ],
)
def test_chaos_is_not_offered_where_it_cannot_be_the_reason(compare, final_states, spoil, defects):
    reference = final_states[0]
    result = compare(reference, {**reference, "x": spoil(reference["x"])})
    assert (result["verdict"], root(result)["evidence"]["columns"]) == ("fail", ["x"])
    assert [defect["kind"] for defect in root(result)["evidence"].get("defects", [])] == defects
    assert "chao" not in json.dumps(result)


def test_chaos_is_not_offered_for_a_networks_values(compare, final_states, rng):
    scores = [dict(zip(["id", "score", "logit_1"], side.values(), strict=True)) for side in final_states]
    wide = [[("", column) for column in rng.normal(size=(64, 8))] for _ in range(2)]
    for result in (
        compare(*scores),
        compare(*final_states, heading="", names=("conv1_cpu.txt", "conv1_npu.txt")),
        compare(*wide, heading=""),
    ):
        assert result["verdict"] == "fail" and "chao" not in json.dumps(result)


def test_table_of_steps_gets_the_command_that_reads_it(compare, tmp_path):
    sides = [[np.float32(0.3)], [np.float32(0.3)]]
    for _ in range(99):
        sides[0].append(np.float32(3.9) * sides[0][-1] * (1 - sides[0][-1]))
        sides[1].append(np.float32(3.9) * (sides[1][-1] - sides[1][-1] * sides[1][-1]))
    tables = [{"time": np.arange(100) / 4, "x": side} for side in sides]
    command = root(compare(*tables, names=("run a.csv", "b.csv")))["advice"].split("`")[1]
    assert causes(report(*shlex.split(command)[1:], cwd=tmp_path)) == ["chaotic"]


PASTED = {
    "repr": repr,
    "print": str,
    "prompt": lambda x: f"Out[3]: \n{x!r}\n",
    "assignment": lambda x: f"```python\nx = np.{x!r}\n```\n",
    "label": lambda x: f"final state: {x}",
    "json": lambda x: json.dumps(x.tolist()),
    "indented json": lambda x: json.dumps(x.tolist(), indent=2),
    "list of arrays": lambda x: repr(list(x)),
    "torch": lambda x: repr(x).replace("array", "tensor").replace("dtype=float32", "device='cuda:0', grad_fn=<Add0>"),
    "tensorflow": lambda x: f"tf.Tensor(\n{x}, shape={x.shape}, dtype=float32)",
}


@pytest.mark.parametrize("form", PASTED)
@pytest.mark.parametrize("shape", [(40,), (3, 40), (2, 3, 4)])
def test_pasted_array_keeps_its_values_and_shape(tmp_path, rng, form, shape):
    values = (rng.integers(-4000, 4000, shape) / 16).astype("f4")
    np.save(tmp_path / "x.npy", values)
    path = tmp_path / ("x.json" if "json" in form else "x.txt")
    path.write_text(PASTED[form](values))
    (row,) = report("compare", path, tmp_path / "x.npy")["tensors"]
    assert (row["shape"], row["metrics"]["unequal_count"]) == (list(shape), 0)


def test_json_lists_in_a_folder(tmp_path):
    for side, last in (("a", 3.5), ("b", 9.5)):
        (tmp_path / side).mkdir()
        (tmp_path / side / "one.json").write_text("[1.5, NaN, -Infinity]")
        (tmp_path / side / "two.json").write_text(f"[1.5, {last}]")
    assert root(report("compare", tmp_path / "a", tmp_path / "b"))["tensor"] == "two"


@pytest.mark.parametrize(
    "text",
    [
        " 1.0D-3 -0.25d+01\n 1.0000000000-100 5.Q0\n",
        "| a | b |\n|---|---|\n| 0.001 | \N{MINUS SIGN}2.5 |\n| 1.0000000000e-100 | 5 |\n",
        "       a    b\n0  0.001 -2.5\n1  1e-100  5.0\n",
    ],
    ids=["fortran", "markdown", "pandas"],
)
def test_other_spellings(tmp_path, text):
    np.save(tmp_path / "x.npy", [[1e-3, -2.5], [1e-100, 5]])
    (tmp_path / "x.txt").write_text(text)
    assert report("compare", tmp_path / "x.npy", tmp_path / "x.txt")["tensors"][0]["metrics"]["unequal_count"] == 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (repr(np.arange(2000.0)), '"..." on line 1'),
        (str(np.ones((2000, 2))), '"..." on line 4'),
        ("array([[1., 2.],\n [3., 4.]", "brackets close"),
        ("[[1, 2],\n [3]]", "line 2"),
        ("[null, 1.5]", '"null"'),
        ("x,y\n1.5,about 2\n2.5,3.5\n", '"about 2" on line 2'),
        ("array([1., 2.], [3., 4.])", "outside"),
        ("x,y\nn/a,1.5\n2.5,3.5\n", '"n/a" on line 2'),
    ],
)
def test_pasted_text_that_lacks_values_is_refused(tmp_path, text, words):
    (tmp_path / "x.txt").write_text(text)
    assert words in error("compare", tmp_path / "x.txt", tmp_path / "x.txt")


@pytest.mark.parametrize("separator", [",", " "])
def test_a_heading_may_be_a_joining_word(compare, xyz, separator):
    field = dict(zip(["bx", "by", "bz"], xyz.values(), strict=True))
    assert compare(field, backwards(field), separator=separator)["verdict"] == "pass"
    swapped = dict(zip(["by", "bx", "bz"], xyz.values(), strict=True))
    assert compare(field, swapped, separator=separator)["verdict"] == "fail"


@pytest.mark.parametrize(
    ("ours", "theirs", "width"),
    [
        ("# PyTorch reference output", "# TensorRT engine result", 3),
        ("# CPU results", "# results GPU", 2),
        ("expected", "actual", 1),
    ],
)
def test_remarks_and_lone_headings_move_no_column(tmp_path, rng, ours, theirs, width):
    values = rng.normal(size=(9, width))
    for name, first_line in (("a.txt", ours), ("b.txt", theirs)):
        np.savetxt(tmp_path / name, values, header=first_line, comments="")
    assert report("compare", tmp_path / "a.txt", tmp_path / "b.txt")["verdict"] == "pass"


@pytest.mark.parametrize(("gain", "verdict"), [(0, "fail"), (1, "inconclusive")])
def test_a_column_in_other_units_is_not_taken_for_noise(compare, rng, gain, verdict):
    x, velocity, other = rng.normal(size=(3, 50))
    assert (
        compare({"x": 1.5e11 * x, "v": 3e4 * velocity}, {"x": 1.5e11 * x, "v": 3e4 * gain * other})["verdict"]
        == verdict
    )
