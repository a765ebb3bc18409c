"""`check_export`, on the files of both exporters."""

import onnx
import pytest
import torch
import whydiff
from helpers import Net, convnet, ids, line_of
from torch import nn
from whydiff.torch import check_export

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(params=["traced", "dynamo", "nameless"])
def export(request, tmp_path):
    def write(model, args, **options):
        path = tmp_path / "model.onnx"
        torch.onnx.export(model, args, path, dynamo=request.param == "dynamo", external_data=False, **options)
        if request.param == "nameless":
            edit(path, strip_names)
        return path

    return write


def trace(model, args, path, **options):
    torch.onnx.export(model, args, path / "model.onnx", dynamo=False, **options)
    return path / "model.onnx"


def edit(path, change):
    model = onnx.load(path)
    change(model.graph)
    onnx.save(model, path)


def strip_names(graph):
    outputs = {output.name for output in graph.output}
    names = [name for node in graph.node for name in node.output] + [weight.name for weight in graph.initializer]
    numbers = {name: f"t{number}" for number, name in enumerate(names) if name not in outputs}
    for number, node in enumerate(graph.node):
        node.name = f"n{number}"
        for names in (node.input, node.output):
            names[:] = [numbers.get(name, name) for name in names]
    for weight in graph.initializer:
        weight.name = numbers[weight.name]
    del graph.value_info[:]


def parting(report):
    finding = report.findings[0]
    assert finding.cause == "conversion", report
    return finding.evidence["why"], finding.evidence.get("module")


def picture():
    return (torch.randn(2, 3, 16, 16),)


def test_healthy_and_then_stale(export):
    model, args = Net().eval(), ids()
    path = export(model, args)
    assert check_export(model, args, path)
    assert check_export(model, ids(), path, target="ort")
    model.blocks[1].up.weight.data += 0.01 * torch.randn(64, 32)
    report = check_export(model, args, path)
    assert parting(report) == ("stale-weights", "blocks.1.up")
    assert report.findings[0].evidence["parameter"] == "blocks.1.up.weight"


def test_stale_statistics_that_were_folded_away(export):
    model, args = convnet(), picture()
    path = export(model, args)
    assert check_export(model, args, path)
    model[1].running_var *= 1.3
    assert parting(check_export(model, args, path)) == ("stale-weights", "1")


def test_a_wrong_attribute(export):
    model, args = convnet(), picture()
    path = export(model, args)

    def change(graph):
        next(node for node in graph.node if node.op_type == "LeakyRelu").attribute[0].f = 0.01

    edit(path, change)
    report = check_export(model, args, path)
    assert (*parting(report), report.findings[0].evidence["node_type"]) == ("attribute", "5", "LeakyRelu")


def test_a_module_in_training_mode(export):
    model, args = convnet(), picture()
    path = export(model, args)
    statistics = model[1].running_mean.clone()
    assert parting(check_export(model.train(), args, path)) == ("training-mode", "1")
    assert model[1].training and torch.equal(model[1].running_mean, statistics)


def test_a_file_in_training_mode(tmp_path):
    model, args = nn.Sequential(nn.Linear(8, 8), nn.Dropout(0.5), nn.Linear(8, 2)), (torch.randn(4, 8),)
    path = trace(model, args, tmp_path, training=torch.onnx.TrainingMode.TRAINING, do_constant_folding=False)
    assert parting(check_export(model.eval(), args, path)) == ("training-mode", "1")


class Gate(nn.Module):
    def forward(self, x):
        if x.sum() > 0:
            return x.relu()
        return x.tanh()


def test_a_frozen_branch(tmp_path):
    model = nn.Sequential(nn.Softsign(), Gate(), nn.Linear(8, 2)).eval()
    path = trace(model, (torch.rand(4, 8),), tmp_path)
    assert check_export(model, (torch.rand(4, 8),), path)
    report = check_export(model, (torch.randn(4, 8) - 1,), path)
    assert (*parting(report), report.findings[0].confirmed) == ("frozen-branch", "1", True)
    assert line_of(report.findings[0].evidence["frozen_source"]) == "if x.sum() > 0:"


class Mean(nn.Module):
    def forward(self, x):
        count = int(x.shape[0])
        return x.sum(0) / count


class Rows(nn.Module):
    def forward(self, x):
        return x.reshape(len(x), 2, 4).sum(1)


@pytest.mark.parametrize("kind", [Mean, Rows])
def test_a_frozen_size(kind, tmp_path):
    model = nn.Sequential(nn.Linear(8, 8), kind()).eval()
    path = trace(model, (torch.randn(4, 8),), tmp_path, input_names=["x"], dynamic_axes={"x": [0]})
    assert parting(check_export(model, (torch.randn(6, 8),), path)) == ("frozen-size", "1")


def test_an_input_of_a_fixed_size(tmp_path):
    model = nn.Linear(8, 2)
    path = trace(model, (torch.randn(4, 8),), tmp_path)
    assert parting(check_export(model, (torch.randn(6, 8),), path))[0] == "frozen-size"


def test_the_runtimes_fault_is_not_the_exporters(tmp_path):
    class Square(nn.Module):
        def forward(self, x):
            return (x * x).sqrt()

    args = (torch.randn(4, 8) * 500,)
    path = trace(Square(), args, tmp_path)
    assert check_export(Square(), args, path)
    assert check_export(Square(), args, path, target="emulate:f16").findings[0].cause == "overflow"


def test_bad_input(tmp_path):
    with pytest.raises(whydiff.Error, match=r"missing\.onnx"):
        check_export(Net(), ids(), tmp_path / "missing.onnx")
    with pytest.raises(whydiff.Error, match="no argument fits"):
        check_export(nn.Identity(), (torch.randn(3),), trace(Net(), ids(), tmp_path))


class Rows(nn.Module):
    def forward(self, x, y):
        return [x[i] - y for i in range(x.shape[0])]


def test_outputs_that_the_file_lacks_and_names_that_mislead(tmp_path):
    y = torch.randn(1, 4)
    path = trace(Rows(), (torch.randn(2, 4), y), tmp_path, input_names=["input", "x"], dynamic_axes={"input": [0]})
    assert check_export(Rows(), (torch.randn(2, 4), y), path)
    assert check_export(Rows(), (torch.randn(5, 4), y), path).verdict == "inconclusive"
