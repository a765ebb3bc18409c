"""`advise` on Ascend's result tables, and the tables that `--csv` writes.

In tests/data/ascend, metrics.json was computed by Ascend's own code. The tables are made up.
"""

import csv
import io
import json
import re

import numpy as np
import pytest
from graph_builder import GraphBuilder
from support import ROOT, call, causes, error, report, root, save_dump

DATA = ROOT / "tests/data/ascend"
ADVICE = json.loads((DATA / "advice.json").read_text())
METRICS = json.loads((DATA / "metrics.json").read_text())
FULL = (DATA / "full.csv").read_text()
FULL_ROWS = list(csv.reader(io.StringIO(FULL)))


def located(result):
    return result["verdict"], root(result)["cause"], root(result).get("index")


def as_text(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def read_table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def table(tmp_path):
    def save(content):
        (tmp_path / "result.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "result.csv"

    return save


@pytest.mark.parametrize("name", ADVICE)
def test_our_answer_and_ascends(name):
    case = ADVICE[name]
    result = report("advise", DATA / f"{name}.csv", *(f"--input-nodes={node}" for node in case["input_nodes"]))
    assert result["ascend"] == case["ascend"]
    assert located(result)[:2] == (case["verdict"], case["cause"])
    assert case["index"] in (None, root(result).get("index"))


def test_a_scale_error_is_found_past_exact_weights_and_lone_operators():
    result = report("advise", DATA / "full.csv")
    assert (located(result), len(result["findings"])) == (("fail", "divergence", 3), 1)
    assert (root(result)["nodes"], root(result)["evidence"]["reference_nodes"]) == (["scalebias"], ["scale", "bias"])
    assert root(result)["evidence"]["factor"] == pytest.approx(100, 1e-2)
    assert result["unpaired"]["target"] == ["trans_TransData_1:output:0", "trans_Cast_5:output:0"]
    assert result["ascend"] == {"detection_type": "Global Consistency", "operator_index": "NA"}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--output-nodes", "relu1"], ("pass", "recovered-dip", 3)),
        (["--max-relative-l2", 100], ("pass", "consistent", None)),
        (["--atol", 500], ("pass", "recovered-dip", 3)),
        (["--input-nodes", "image;scalebias"], ("fail", "input-mismatch", 3)),
        (["--output-nodes", "trans_TransData_1"], ("inconclusive", "unmeasured", 1)),
    ],
)
def test_options(options, expected):
    assert located(report("advise", DATA / "full.csv", *options)) == expected


def test_a_mistyped_name_is_an_error():
    assert '"imgae"' in error("advise", DATA / "full.csv", "--input-nodes", "imgae")


def test_summary_file(tmp_path):
    assert call("advise", DATA / "overflow.csv", "-o", tmp_path / "new/advice").returncode == 1
    lines = (tmp_path / "new/advice/advisor_summary.txt").read_text().splitlines()
    assert lines[:2] == ["Detection Type: FP16 Overflow", "Operator Index: 1"]
    assert re.fullmatch(r"Expert Advice: .*float32.*", "\n".join(lines[2:]))


def with_cells(change):
    def changed(cell):
        return change(float(cell)) if re.fullmatch(r"\d+\.\d+", cell) else cell

    return [[changed(cell) for cell in row] for row in FULL_ROWS]


RESAVED = {
    "bom, all quoted": "\ufeff" + as_text(FULL_ROWS, quoting=csv.QUOTE_ALL),
    "tabs, old Mac lines": as_text(FULL_ROWS, delimiter="\t", lineterminator="\r"),
    "Unicode text": as_text(FULL_ROWS, delimiter="\t").encode("utf-16"),
    "German": as_text(with_cells(lambda x: f"{x:,}".translate({44: ".", 46: ","})), delimiter=";"),
    "French": as_text(with_cells(lambda x: f"{x:,}".translate({44: "\u202f", 46: ","}))),
    "thousands": as_text(with_cells(lambda x: f"{x:,}")),
    "exponents": as_text(with_cells(lambda x: f"{x:.6E}")),
    "title and empty rows": 'sep=,\n"Run 7, ""final""",,\n\n' + FULL.replace("\n", ",\n,,,\n"),
    "columns reversed": as_text(row[::-1] for row in FULL_ROWS),
    "old names": FULL.replace("NPUDump", "LeftOp").replace("GroundTruth", "RightOp").replace("OverFlow", "Overflow"),
    "no addresses": as_text(row[:4] + row[5:7] + row[8:] for row in FULL_ROWS),
    "pandas": as_text([number or "", *row] for number, row in enumerate(FULL_ROWS))
    .replace("NaN", "")
    .replace("GroundTruth,DataType", "GroundTruth,DataType.1"),
    "sorted by name": as_text([FULL_ROWS[0], *sorted(FULL_ROWS[1:], key=lambda row: row[2])]),
}


@pytest.mark.parametrize("form", RESAVED)
def test_resaved_tables_give_the_same_result(table, form):
    expected, result = report("advise", DATA / "full.csv"), report("advise", table(RESAVED[form]))
    for key in ("findings", "tensors", "ascend"):
        assert result[key] == expected[key]


HEADER = "Index,NPUDump,CosineSimilarity\n"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        ("a,b\n1,2\n", "no row that names the columns"),
        ("Index,NPUDump\n0,a\n", "CosineSimilarity is missing"),
        ("Index,CosineSimilarity,cosine similarity\n0,1,0\n", "there twice"),
        (b"PK\x03\x04\x14\x00", "workbook"),
        (FULL.encode("utf-16")[:-1], "not valid UTF-16"),
        (HEADER + "0,a,1\n\n1,b,about 0.5\n", 'line 4: CosineSimilarity is "about 0.5"'),
        (HEADER + "0,a,999.871\n", "thousands mark"),
        (HEADER + "0,a,1\nTotal,,1\n", 'line 3: Index is "Total"'),
        (HEADER + "0,a,0,5\n", "4 cells"),
        (HEADER + '0,"a,1\n1,b,0.1\n', "line 2: a quote"),
        (FULL[: FULL.index("0.999871")], "line 9: the row ends"),
        (HEADER + "0,a,1" + "," * 20_000, "16,384 cells"),
        (HEADER + '0,"a,1\n' + "1,b,1\n" * 200_000, "line 2: the row is longer than"),
        ("Index,OverFlow\n0,maybe\n", "YES or NO"),
    ],
    ids=range(16),
)
def test_bad_tables_are_refused(table, content, words):
    assert words in error("advise", table(content))


def test_control_characters_do_not_reach_the_terminal(table):
    for content in (HEADER + "0,a\x1b[2J\x9b,0.5\n", HEADER + "0,a,\x1b[2J\n"):
        done = call("advise", table(content), "--verbose")
        assert "\\x1b[2J" in done.stdout + done.stderr
        assert not re.search("[\x1b\x9b]", done.stdout + done.stderr)


@pytest.mark.parametrize("name", METRICS)
def test_columns_match_ascends_own_code(tmp_path, name):
    wanted = dict(METRICS[name]["metrics"])
    overflow = wanted.pop("OverFlow_if_fp16")
    rows = {}
    for dtype in ("f4", "f2"):
        np.save(tmp_path / "a.npy", np.array(METRICS[name]["reference"], "f4"))
        np.save(tmp_path / "b.npy", np.array(METRICS[name]["target"], dtype))
        call("compare", tmp_path / "a.npy", tmp_path / "b.npy", "--csv", tmp_path / "result.csv")
        [rows[dtype]] = read_table(tmp_path / "result.csv")
    assert (tmp_path / "result.csv").read_text().splitlines()[0] == FULL.splitlines()[0]
    assert (rows["f2"]["OverFlow"], rows["f4"]["StandardDeviation"]) == (overflow, wanted.pop("StandardDeviation"))
    got = {key: float(rows["f4"][key]) for key in wanted}
    assert got == pytest.approx({key: float(value) for key, value in wanted.items()}, 1e-5, 2e-6, nan_ok=True)


def test_kl_divergence_of_a_tensor_that_several_threads_share(tmp_path, rng):
    sides = rng.normal(size=(2, 2_500_003)).astype("f4")
    for name, side in zip("ab", sides, strict=True):
        np.save(tmp_path / name, side)
    call("compare", tmp_path / "a.npy", tmp_path / "b.npy", "--csv", tmp_path / "result.csv")
    q, p = (np.maximum((side - side.min()) / np.ptp(side), 2**-23) for side in sides.astype("f8"))
    expected = np.sum(p / p.sum() * np.log(p / p.sum() / (q / q.sum())))
    assert float(read_table(tmp_path / "result.csv")[0]["KullbackLeiblerDivergence"]) == pytest.approx(expected, 1e-4)


def noisy(tensor):
    return tensor + np.random.default_rng(1).normal(size=tensor.shape) * tensor.std()


def spoiled(tensor, value):
    return np.where(tensor == tensor.max(), value, tensor)


def same(tensor):
    return tensor


# For each tensor from the third on: what the reference holds, and what the target makes of it. Then the answer.
ROUND_TRIPS = {
    "healthy": ([same] * 3, [same] * 3, ("pass", "consistent", None)),
    "dip": ([same] * 3, [noisy, same, same], ("pass", "recovered-dip", 2)),
    "dip, then a fault": ([same] * 3, [noisy, same, noisy], ("fail", "divergence", 4)),
    "scale": ([same] * 3, [lambda x: x * 100] * 3, ("fail", "divergence", 2)),
    "zero output": ([same] * 3, [same, same, np.zeros_like], ("fail", "divergence", 4)),
    "zero reference": ([same, same, np.zeros_like], [same, same, lambda x: x + 1], ("fail", "divergence", 4)),
    "NaN": ([same] * 3, [same, lambda x: spoiled(x, np.nan), lambda x: x * np.nan], ("fail", "non-finite", 3)),
    "Inf that is no overflow": ([same] * 3, [lambda x: spoiled(x, np.inf), noisy, noisy], ("fail", "non-finite", 2)),
    "overflow": ([lambda x: x * 1e5, same, same], [same, noisy, noisy], ("fail", "overflow", 2)),
    "overflow beside NaN": (
        [lambda x: x * 1e6, same, same],
        [lambda x: spoiled(x, np.nan), noisy, noisy],
        ("fail", "overflow", 2),
    ),
    "overflow after a fault": ([same] * 3, [noisy, lambda x: x * 1e6, noisy], ("fail", "divergence", 2)),
    "harmless overflow": ([lambda x: spoiled(x, -1e9), same, same], [same] * 3, ("pass", "recovered-dip", 2)),
    "mask on both sides": ([lambda x: spoiled(x, -np.inf), same, same], [same] * 3, ("pass", "consistent", None)),
    "NaN in place of Inf": (
        [same, same, lambda x: spoiled(x, -np.inf)],
        [same, same, lambda x: np.where(np.isinf(x), np.nan, x)],
        ("fail", "non-finite", 4),
    ),
    "underflow": ([same, lambda x: x * 1e-9, same], [same, same, noisy], ("fail", "underflow", 3)),
    "one element": ([same, same, lambda x: x.max()], [same, same, np.negative], ("fail", "divergence", 4)),
    "other shape": ([same] * 3, [same, same, lambda x: x[..., :5, :7]], ("inconclusive", "unmeasured", 4)),
}


@pytest.mark.parametrize("name", ROUND_TRIPS)
def test_advise_on_a_written_table_agrees_with_compare(tmp_path, rng, name):
    holds, makes, expected = ROUND_TRIPS[name]
    reference = [make(rng.uniform(-1, 1, (1, 3, 12, 8))).astype("f4") for make in [same, same, *holds]]
    with np.errstate(over="ignore"):
        target = [make(x).astype("f2").astype("f4") for make, x in zip([same, same, *makes], reference, strict=True)]
    names = ["input", "conv", "resize", "relu", "head"]
    cpu = save_dump(tmp_path / "cpu", dict(zip(names, reference, strict=True)), "CPU")
    npu = save_dump(tmp_path / "npu", dict(zip(names, target, strict=True)))
    assert located(report("compare", cpu, npu, "--csv", tmp_path / "result.csv")) == expected
    assert located(report("advise", tmp_path / "result.csv")) == expected


@pytest.mark.parametrize(
    ("change", "options", "expected"),
    [
        ({"input": np.arange(8.0)[::-1]}, [], ("fail", "input-mismatch", 0)),
        ({"boxes": np.ones(8)}, ["--output-nodes", "boxes;labels"], ("fail", "divergence", 1)),
        ({"labels": np.arange(1000, 1008) | 1}, [], ("fail", "divergence", 2)),
        ({"labels": None}, [], ("inconclusive", "unmeasured", 2)),
    ],
)
def test_the_table_keeps_what_decides_the_verdict(tmp_path, change, options, expected):
    tensors = {"input": np.arange(8.0), "boxes": np.arange(8.0), "labels": np.arange(1000, 1008)}
    cpu = save_dump(tmp_path / "cpu", tensors, "CPU")
    npu = save_dump(tmp_path / "npu", {name: x for name, x in (tensors | change).items() if x is not None})
    assert located(report("compare", cpu, npu, "--csv", tmp_path / "result.csv", *options))[:2] == expected[:2]
    assert located(report("advise", tmp_path / "result.csv")) == expected


def test_run_writes_a_table_whose_names_stay_text(tmp_path):
    names = ["=1+1", "+a", "-b", "@c", "'=d", " =e", "*", 'f,"g";\x1b[2J\nh']
    graph = GraphBuilder()
    x = graph.input("x", [64])
    for name in names:
        x = graph.node("Mul", x, graph.weight(1e6 if name == "@c" else 1), out=name)
    model = graph.save(tmp_path / "model.onnx", x)
    result = report("run", model, "--target", "emulate:f16", "--csv", tmp_path / "result.csv")
    rows = read_table(tmp_path / "result.csv")
    assert [row["OpType"] for row in rows] == ["Data"] + ["Mul"] * len(names)
    assert not [cell for row in rows for key, cell in row.items() if re.match(r"\s*([=+@*]|-\D)|.*[\0-\x1f]", cell)]
    advice = report("advise", tmp_path / "result.csv")
    assert [row["node"] for row in advice["tensors"][1:-1]] == [f"{name}_Mul" for name in names[:-1]]
    assert (causes(result)[0], root(advice)["nodes"]) == ("overflow", ["@c_Mul"])


def test_a_table_warns_of_a_fault_that_its_rows_hide(tmp_path):
    case = ROOT / "tests/data/runtime-bugs/pad-maxpool"
    call("run", case / "model.onnx", "--input", case / "inputs.npz", "--csv", tmp_path / "result.csv")
    assert "optimiser breaks framed_Pad" in " ".join(root(report("advise", tmp_path / "result.csv"))["details"])


@pytest.mark.parametrize(
    "text",
    [
        "Index,NPUDump,OverFlow,CosineSimilarity\n0,a,FALSE,100.00%\n1,b,FALSE,93.125%\n",
        "Index;NPUDump;CosineSimilarity\n0;a;100 %\n1;b;93,125 %\n",
        "Index,NPUDump,Shape,CosineSimilarity,StandardDeviation;;\n"
        '"0,a,""[1,3]"",1.0,""(0.1";"1.0),(0.1";"1.0)"""\n"1,b,""[1,3]"",0.93125,NaN";;\n',
    ],
    ids=["percent", "percent-comma", "opened-with-semicolons"],
)
def test_a_table_that_a_spreadsheet_has_reformatted(tmp_path, text):
    (tmp_path / "result.csv").write_text(text)
    finding = root(report("advise", tmp_path / "result.csv"))
    assert (finding["nodes"], finding["evidence"]["cosine"]) == (["b"], pytest.approx(0.93125))


def test_the_runs_in_one_table_are_judged_apart(tmp_path, rng):
    good = {name: rng.normal(size=50) for name in ("input", "conv", "relu", "head")}
    for step in range(3):
        wrong = {"relu": -good["relu"], "head": -good["head"]} if step == 1 else {}
        for side, tensors in (("a", good), ("b", good | wrong)):
            (tmp_path / side).mkdir(exist_ok=True)
            save_dump(tmp_path / side / f"step_{step}", tensors)
    call("compare", tmp_path / "a", tmp_path / "b", "--csv", tmp_path / "result.csv")
    result = report("advise", tmp_path / "result.csv")
    assert (causes(result), root(result)["nodes"], len(result["tensors"])) == (["divergence"], ["step_1/relu"], 12)
