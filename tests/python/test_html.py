"""`--html`, in headless Chromium."""

import html
import json
import re
import subprocess

import numpy as np
import pytest
from graph_builder import GraphBuilder
from support import ROOT, call, dump, error, report, save_dump
from test_runtime_bugs import CASES

HOSTILE = "</script><img src=x onerror=document.title=1>&amp;'\"<!--"
PROBE = """<script>
const all = selector => Array.from(document.querySelectorAll(selector));
const texts = selector => all(selector).map(element => element.textContent);
const names = () => texts('.tensors td:nth-child(2)');
const charts = () => Object.values(Chart.instances).map(chart => Object.fromEntries(
    chart.data.datasets.map(set => [set.label, set.data.map(point => [point.x, point.shown])])));
document.body.dataset.result = JSON.stringify((() => { %s })());
</script>"""


def in_browser(page, code):
    """What the code returns in the loaded page, which must log no error and ask for no other file."""
    probe = page.with_name("probe.html")
    probe.write_text(page.read_text() + PROBE % code)
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--enable-logging=stderr",
    ]
    command = ["chromium", *flags, f"--user-data-dir={page.parent}/profile", "--dump-dom", probe.as_uri()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240)
    assert "CONSOLE" not in done.stderr, done.stderr
    return json.loads(html.unescape(re.search('<body data-result="([^"]*)"', done.stdout)[1]))


def test_a_wrong_operator_is_shown_in_the_network_the_graph_and_the_tensor(tmp_path):
    graph = GraphBuilder()
    middle = graph.node("Exp", graph.node("Tanh", graph.input("x", [1, 3, 6, 8]), out="before"), out="middle")
    model = graph.save(tmp_path / "m.onnx", graph.node("Neg", middle, out="y"))
    tensors = dump(model, tmp_path / "cpu", "ort")
    tensors["middle"][0, 2, 4, 5] += 0.5
    tensors["middle"][0, 1, 0, 1], tensors["middle"][0, 1, 3, 0] = np.nan, np.inf
    tensors["y"] = -tensors["middle"]
    page = tmp_path / "report.html"
    result = report("compare", tmp_path / "cpu", save_dump(tmp_path / "npu", tensors), "--model", model, "--html", page)
    seen = in_browser(
        page,
        """return {
        top: texts('main > :nth-child(-n+2)').join(), graph: texts('.graph .op'), blamed: texts('.graph .blamed title'),
        cells: texts('.map:first-child title'), channels: texts('.map:last-child title'), charts: charts()};""",
    )
    assert seen["top"].startswith("FAIL")
    assert result["findings"][0]["summary"] in seen["top"]
    assert (seen["graph"], seen["blamed"]) == (["input", "Tanh", "Exp", "Neg"], ["middle_Exp"])
    assert seen["cells"] == ["[0, 1]: NaN", "[3, 0]: Inf", "[4, 5]: 0.5"]
    assert seen["channels"] == ["[1, 0]: Inf", "[1, 1]: NaN", "[2, 5]: 0.5"]
    errors, introduced, magnitudes = seen["charts"]
    assert errors == {"misses the requirement": [[2, "inf"], [3, "inf"]]}
    assert [x for x, _ in introduced["blamed"]] == [2]
    assert [sum(y for _, y in magnitudes[side]) / 2 for side in ("reference", "target")] == [144, 142]


def test_a_hidden_fault_is_mapped_at_the_output(tmp_path):
    case, page = CASES / "pad-maxpool", tmp_path / "report.html"
    report("run", case / "model.onnx", "--input", case / "inputs.npz", "--html", page)
    assert "error in &#34;y&#34;" in page.read_text()
    assert page.read_text().count('<g class="blamed"') == 2


def test_names_stay_text(tmp_path):
    graph = GraphBuilder()
    model = graph.save(
        tmp_path / "m.onnx", graph.node("Neg", graph.node("Mul", graph.input("x", [8]), graph.weight(1e6), out=HOSTILE))
    )
    page = tmp_path / "report.html"
    report("run", model, "--target", "emulate:f16", "--html", page)
    seen = in_browser(page, "return [all('img').length, document.title, names()[1], texts('.blamed title')];")
    assert seen == [0, "whydiff run: fail", HOSTILE, [f"{HOSTILE}_Mul"]]


def test_twenty_thousand_tensors_are_small_sortable_and_searchable(tmp_path):
    tensors = {f"model_encoder_layer_{i:05d}_attention_output_dense_MatMul": np.full(4, i + 1.0) for i in range(20_000)}
    np.savez(tmp_path / "cpu.npz", **tensors)
    names = list(tensors)
    np.savez(
        tmp_path / "npu.npz",
        **{name: tensor * (2 if name == names[12_345] else 1.0001) for name, tensor in tensors.items()},
    )
    page = tmp_path / "report.html"
    call("compare", tmp_path / "cpu.npz", tmp_path / "npu.npz", "--html", page)
    assert page.stat().st_size < 10e6
    shown, worst, found, dips = in_browser(
        page,
        """
        const shown = names().length;
        all('.tensors th').find(heading => heading.textContent === 'relative L2').click();
        const worst = names()[0], [search] = all('input[type=search]');
        search.value = 'LAYER_00777';
        search.dispatchEvent(new Event('input'));
        return [shown, worst, names(), charts()[0]['misses the requirement']];""",
    )
    assert (shown, worst in names[12_345], len(found), dips) == (100, True, 1, [[12_345, 1]])


def test_a_stream_has_a_timeline(tmp_path, tiny_model):
    page = tmp_path / "report.html"
    report("soak", tiny_model, "--target", "ort", "--iterations", 50, "--html", page)
    timeline = in_browser(page, "return charts()[0];")
    assert (timeline["right"], {y for _, y in timeline["wrong"]}) == ([[i + 1, 1] for i in range(50)], {0})


def test_trajectories_have_their_separation(tmp_path):
    calm = 2 + np.sin(np.arange(300) / 9).reshape(-1, 1, 1)
    np.save(tmp_path / "a.npy", calm)
    np.save(tmp_path / "b.npy", calm + 1e-15 * 1.12 ** np.arange(300).reshape(-1, 1, 1))
    page = tmp_path / "report.html"
    report("compare", tmp_path / "a.npy", tmp_path / "b.npy", "--time-axis", 0, "--html", page)
    (curve,) = in_browser(page, "return charts()[0];").values()
    assert curve[0][1] < 1e-13 < 1e-2 < curve[-1][1]


@pytest.mark.parametrize("arguments", [["doctor"], ["advise", ROOT / "tests/data/ascend/faulty.csv"]])
def test_other_commands(tmp_path, arguments):
    page = tmp_path / "report.html"
    result = report(*arguments, "--html", page)
    text = html.unescape(page.read_text())
    assert result["findings"][0]["summary"] in text
    assert all(re.search(f"<td>#. {re.escape(device['name'])}</td>", text) for device in result.get("devices", []))


def test_it_replaces_no_input_or_other_report(tmp_path, tiny_model):
    assert "Choose another path" in error("run", tiny_model, "--html", tiny_model)
    assert "Choose another path" in error("run", tiny_model, "--html", tmp_path / "a", "--csv", tmp_path / "a")
