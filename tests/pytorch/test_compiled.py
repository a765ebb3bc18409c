"""`compile=`."""

import operator

import pytest
import torch
import torch._inductor.config
import torch._inductor.decomposition
from helpers import Net, aten, ids, line_of, place
from whydiff.torch import diagnose


@pytest.mark.parametrize(
    "target", [{"compile": True}, {"compile": "aot_eager", "backward": True, "dtype": torch.bfloat16}], ids=str
)
def test_healthy(target):
    report = diagnose(Net(1), ids(), **target)
    assert report, report


def test_more_accurate_than_eager_is_no_fault():
    def cancels(x):
        return (x + 256) - 256

    x = torch.randn(64).bfloat16()
    assert not diagnose(cancels, (x,))
    assert diagnose(cancels, (x,), compile=True)


def drops_halves(module, _inputs):
    for node in module.graph.nodes:
        if node.target is operator.mul and node.args[1] == 0.5:
            node.args = (node.args[0], 1.0)
    module.recompile()
    return module.forward


@pytest.mark.parametrize("backward", [False, True])
def test_a_backend_of_the_users(backward):
    report = diagnose(Net(), ids(), compile=drops_halves, backward=backward)
    assert place(report) == ("graph-rewrite", "aten.mul", "blocks.0", "return x + self.down(hidden) * 0.5")
    assert (report.findings[0].passes, len(report.findings[0].nodes)) == (["drops_halves"], 1)


def chain(x):
    y = x.cos() + 1
    y = torch.nn.functional.softplus(y)
    return y * 2


def test_a_pass_of_inductor(tmp_path):
    def swap(graph):
        for node in graph.find_nodes(op="call_function", target=aten.cos.default):
            node.target = aten.sin.default

    with torch._inductor.config.patch(post_grad_custom_post_pass=swap):
        finding = diagnose(chain, (torch.randn(64),), compile=True).findings[0]
    assert (finding.passes, line_of(finding.evidence["source"])) == (
        ["inductor", "post_grad_custom_post_pass"],
        "y = x.cos() + 1",
    )
    assert finding.evidence["workaround"] == "torch._inductor.config.post_grad_custom_post_pass = None"


def test_a_decomposition(monkeypatch):
    table = torch._inductor.decomposition
    monkeypatch.setitem(table.decompositions, aten.softplus.default, lambda x, *_: x.relu())
    monkeypatch.setattr(torch._inductor.config, "force_disable_caches", True)
    table.fast_random_decomps.cache_clear()
    finding = diagnose(chain, (torch.randn(64),), compile=True).findings[0]
    assert (finding.passes, finding.evidence["op_type"]) == (["decompositions", "aten.softplus"], "aten.softplus")
    assert finding.confirmed


def test_nothing_compiled_is_no_pass():
    report = diagnose(lambda x: torch.compiler.disable(chain)(x), (torch.randn(8),), compile="eager")
    assert report.verdict == "inconclusive"


def test_a_backend_that_raises():
    def refuses(_module, _inputs):
        raise RuntimeError("no such kernel")

    finding = diagnose(chain, (torch.randn(8),), compile=refuses).findings[0]
    assert (finding.cause, "no such kernel" in finding.summary) == ("runtime-error", True)


def test_the_module_is_named_after_a_graph_break():
    class Steps(torch.nn.Module):
        def forward(self, x):
            return torch.floor(x * 4 if x.sum() > -1e9 else x)

    def truncates(graph_module, _examples):
        for node in graph_module.graph.nodes:
            node.target = torch.trunc if node.target is torch.floor else node.target
        graph_module.recompile()
        return graph_module.forward

    report = diagnose(torch.nn.Sequential(torch.nn.Linear(8, 8), Steps()), (torch.randn(6, 8),), compile=truncates)
    assert report.findings[0].evidence["module"] == "1"
