"""The harness of benchmarks/real_stacks.py, on a tiny model and stacks that need no installing."""

from dataclasses import replace

import numpy as np
import onnx
import planting_runner
import pytest
import real_stacks
from faults import PLANTED, PORTABLE_FAULTS
from graph_builder import GraphBuilder
from networks import unet
from stacks.graphs import operators
from stacks.installs import installed
from stacks.models import calibration_file, inputs_file, model_file
from stacks.planting import FAULTS_IN_A_COPY, evaluate, is_fault, plant
from stacks.row import Folders, Row
from stacks.scoring import LONGEST_STEP, innocents, replayed_share
from stacks.stack import Bug, Launch, Stack, Stated
from stacks.table import REFUSED, cells, score_row

STATED = {"storage": Stated("f16", "the SPEC"), "rounding": Stated("toward-zero", "a source that is mistaken")}
EMULATED = Stack("emulated", "f32", lambda stacks: Launch("emulate:f16"), STATED)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "tiny.onnx"
    onnx.save(onnx.shape_inference.infer_shapes(unet(side=16)), path)
    samples = np.random.default_rng(0).normal(size=(3, 1, 3, 16, 16)).astype(np.float32)
    np.savez(calibration_file(path), image=samples)
    np.savez(inputs_file(path), image=samples[0])
    return path.parent


def measured(stack, models, results, *arguments):
    row = Row(stack, "tiny", Folders(results / "stacks", models, results))
    real_stacks.measure(row, real_stacks.parse_options(["--copies", "1", *arguments]))
    return score_row(row, seed=0)


def uninstalled(stacks):
    raise AssertionError("the stack was started again")


def test_a_row_is_scored_resumed_and_judged_again(models, tmp_path):
    score = measured(EMULATED, models, tmp_path)
    assert score.innocents == {"live": 0, "dump": 0, "faults": 0}
    assert score.replayed == {"live": 1, "dump": 1}
    assert score.named == score.planted == FAULTS_IN_A_COPY
    assert score.arithmetic["dump"] == {"right": 1, "WRONG": 1}
    assert not list(tmp_path.glob(f"emulated/tiny/faulty-0-0/*{PLANTED}*"))

    gone = replace(EMULATED, launch=uninstalled)
    (tmp_path / "emulated/tiny/faulty-0-0.report.json").write_text('{"findings": []}')
    assert measured(gone, models, tmp_path).named == 0
    assert measured(gone, models, tmp_path, "--judge-again") == score


def test_a_stack_that_cannot_convert_the_model_says_so(models, tmp_path):
    (tmp_path / "runner.py").write_text("def load(path, options):\n    raise ValueError('no such layer')\n")
    stack = replace(EMULATED, launch=lambda stacks: Launch(f"python:{tmp_path}/runner.py"))
    score = measured(stack, models, tmp_path)
    assert cells(score)[:2] == [REFUSED, REFUSED]
    assert (score.planted, score.innocents) == (0, {})
    assert all("no such layer" in remark for remark in score.remarks)


@pytest.mark.parametrize(("script", "excused"), [("raise SystemExit('wrong: 2')", True), ("", False), ("1 / 0", False)])
def test_a_true_bug_is_excused_only_while_its_reproducer_shows_it(models, tmp_path, script, excused):
    (tmp_path / "bug.py").write_text(script)
    bug = Bug(tmp_path / "bug.py", lambda node, model: node.op_type == "LeakyRelu")
    launch = Launch(f"python:{planting_runner.__file__},config.fault=steep_slope")
    stack = replace(EMULATED, launch=lambda stacks: launch, bugs=[bug])
    assert measured(stack, models, tmp_path, "--part", "dump").innocents == {"dump": 0 if excused else 5}


def test_an_installation_that_was_cut_short_is_made_again(tmp_path):
    def interrupted(folder):
        (folder / "half").mkdir(parents=True)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        installed(tmp_path / "stack", interrupted)
    installed(tmp_path / "stack", lambda folder: (folder / "whole").mkdir(parents=True))
    assert [part.name for part in installed(tmp_path / "stack", uninstalled).iterdir()] == ["whole"]


def planted_copies(models, form):
    path = model_file(models, "tiny", form)
    model, inputs = onnx.load(path), dict(np.load(inputs_file(path)))
    return model, inputs, [plant(model, inputs, form == "uint8", 0, copy) for copy in range(4)]


@pytest.mark.parametrize("form", ["f32", "f16", "uint8"])
def test_planted_copies_are_valid_wrong_and_of_mixed_kinds(models, form):
    model, inputs, copies = planted_copies(models, form)
    right = evaluate(model, ["mask"], inputs)["mask"]
    for broken, faults in copies:
        onnx.checker.check_model(broken, full_check=True)
        assert len({fault.node for fault in faults}) == FAULTS_IN_A_COPY
        assert not np.array_equal(evaluate(broken, ["mask"], inputs)["mask"], right)
    assert len({fault.kind for _, faults in copies for fault in faults}) >= len(PORTABLE_FAULTS) - 1
    assert plant(model, inputs, form == "uint8", 0, 0) == copies[0]


def test_faults_leave_every_operator_in_a_quantized_group(models):
    for broken, _ in planted_copies(models, "uint8")[2]:
        makers = {node.output[0]: node.op_type for node in broken.graph.node}
        for node in operators(broken.graph):
            assert {makers[name] for name in node.input if name in makers} == {"DequantizeLinear"}
            assert {other.op_type for other in broken.graph.node if node.output[0] in other.input} == {"QuantizeLinear"}


def test_what_rounding_could_do_is_no_fault():
    right = np.linspace(-1, 1, 1000)
    assert [is_fault(right, right * gain, None) for gain in (1.01, 1.05)] == [False, True]
    assert [is_fault(right, right + steps * 0.01, 0.01) for steps in (1, 3)] == [False, True]
    assert is_fault(right, np.where(right > 0.98, 0.8, right), 0.01)


def chain(length):
    graph = GraphBuilder()
    x = graph.input("x", [4])
    for _ in range(length):
        x = graph.node("Relu", x)
    return graph.model(x).graph


def test_every_instance_counts_and_a_long_step_names_nothing():
    graph = chain(10)
    nodes = [node.name for node in graph.node]
    instances = [{"nodes": nodes[:1]}, {"nodes": nodes[1:2]}, {"nodes": nodes[2:3]}]
    findings = [
        {"cause": "wrong-operator", "nodes": nodes[:3], "evidence": {"instances": instances}},
        {"cause": "wrong-operator", "nodes": nodes[3:]},
        {"cause": "accumulated-rounding", "nodes": nodes[:1]},
    ]
    assert len(innocents({"findings": findings}, graph)) == 4
    assert len(innocents({"findings": findings}, graph, guilty=[nodes[0], nodes[5]])) == 3


def test_silence_about_an_operator_is_not_a_replay():
    graph = chain(10)
    scores = [{"name": node.output[0], "score": 0.1} for node in graph.node]
    assert replayed_share({"tensors": scores}, graph) == 1
    assert replayed_share({"tensors": scores[:8]}, graph) == 0.8
    assert replayed_share({"tensors": scores[-1:]}, graph) == LONGEST_STEP / 10
    assert replayed_share({"tensors": scores, "weakly_checked": [{"node": "t3_Relu"}]}, graph) == 0.9
