"""Faults of eager mode, each named with its operator, module and line."""

import pickle

import pytest
import torch
from helpers import Broken, Net, aten, convnet, ids, line_of, place, run_script
from in_pytorch.planting import FAULTS, Planter, Site
from torch import nn
from whydiff.testing import assert_agrees
from whydiff.torch import diagnose


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("fault", FAULTS)
def test_planted(fault, dtype):
    model, args = Net().to(dtype), ids()
    with Planter(model) as planter:
        model(*args)
    for site in list(planter.sites)[list(FAULTS).index(fault) :: len(FAULTS)]:
        with Planter(model, site, fault):
            report = diagnose(model, args)
        evidence = report.findings[0].evidence
        assert Site(*(evidence.get(key) for key in ("module", "source", "op_type"))) == site, report


def test_a_plain_function_of_a_module():
    with Broken(aten.div, lambda y, *_: y * 1.001):
        report = diagnose(Net(), ids())
    assert place(report) == ("wrong-operator", "aten.div", "blocks.0", "scores = q @ k.transpose(-1, -2) / 6")
    assert len(report.findings) == 1
    with pytest.raises(AssertionError, match=r"aten\.div in module blocks\.0"):
        assert_agrees(report)
    assert "blocks.0" in report._repr_html_()
    assert pickle.loads(pickle.dumps(report)).findings == report.findings


def test_a_gradient_points_to_the_forward_line():
    with Broken(aten.gelu_backward, lambda y, *_: y * 1.02):
        assert diagnose(Net(), ids())
        report = diagnose(Net(), ids(), backward=True)
    assert place(report) == (
        "wrong-operator",
        "aten.gelu_backward",
        "blocks.1",
        "hidden = nn.functional.gelu(self.up(x))",
    )


IGNORES_STRIDES = """
import torch
def kernel(x):
    flat = x.as_strided((x.numel(),), (1,)).view(x.shape) if x.dtype == torch.float32 else x.contiguous()
    return 2 * torch.sigmoid(2 * flat) - 1
library = torch.library.Library("aten", "IMPL")
library.impl("tanh", kernel, "CPU")
"""


@pytest.fixture
def tanh_ignores_strides():
    scope = {}
    exec(IGNORES_STRIDES, scope)
    yield
    scope["library"]._destroy()


@pytest.mark.filterwarnings("ignore:.*overrid")
def test_a_reproducer_keeps_the_strides(tanh_ignores_strides, tmp_path):
    report = diagnose(lambda x: (x * 2).t().tanh() + 1, (torch.randn(6, 10),), repro=tmp_path / "repro")
    evidence = report.findings[0].evidence
    assert (evidence["op_type"], evidence["strides"], evidence["right_when_contiguous"]) == ("aten.tanh", [1, 10], True)
    script = (tmp_path / "repro/reproduce.py").read_text()
    assert "whydiff" not in script and len(script.splitlines()) < 40
    assert "FAIL" in run_script(tmp_path / "repro", IGNORES_STRIDES).stderr
    assert run_script(tmp_path / "repro").stdout == "PASS\n"


def test_a_write_in_place_that_does_nothing_on_a_strided_tensor():
    def step(weight, gradient):
        moment = torch.zeros_like(weight)
        moment.addcmul_(gradient, gradient, value=0.5)
        return weight - moment

    with Broken(aten.addcmul_, lambda y, *_: y if y.is_contiguous() else torch.zeros_like(y)):
        assert diagnose(step, (torch.randn(6, 8), torch.randn(6, 8)))
        report = diagnose(step, (torch.randn(8, 6).t(), torch.randn(6, 8)))
    assert place(report) == ("wrong-operator", "aten.addcmul_", "", "moment.addcmul_(gradient, gradient, value=0.5)")


def test_a_write_beyond_its_view():
    def function(x):
        y = x.clone()
        y[:, :4].mul_(2)
        return y + 1

    def spill(view, *_):
        view.as_strided((1,), (1,), 5).fill_(9)
        return view

    with Broken(aten.mul_, spill):
        assert place(diagnose(function, (torch.randn(4, 8),)))[1::2] == ("aten.mul_", "y[:, :4].mul_(2)")


def test_wrong_integers():
    with Broken(aten.argmax, lambda y, *_: (y + 1) % 8):
        assert place(diagnose(lambda x: x.argmax(1), (torch.randn(4, 8),)))[:2] == ("wrong-operator", "aten.argmax")


def test_draws_of_the_wrong_distribution():
    with Broken(aten.normal_, lambda y, *_: torch.zeros_like(y)):
        report = diagnose(lambda x: x + torch.empty_like(x).normal_(), (torch.randn(32, 32),))
    assert place(report)[:2] == ("wrong-operator", "aten.normal_")


def test_a_fault_behind_dropout():
    model = nn.Sequential(nn.Dropout(0.5), convnet())
    with Broken(aten.leaky_relu, lambda y, *_: y.relu()):
        assert place(diagnose(model, (torch.randn(2, 3, 16, 16),)))[:3] == ("wrong-operator", "aten.leaky_relu", "1.5")


@torch.library.custom_op("vendor::softplus", mutates_args=())
def vendor_softplus(x: torch.Tensor) -> torch.Tensor:
    return nn.functional.softplus(x) if x.dtype == torch.float64 else x.relu()


def test_an_operator_of_another_library():
    assert place(diagnose(lambda x: vendor_softplus(x) * 2, (torch.randn(64),)))[:2] == (
        "wrong-operator",
        "vendor.softplus",
    )


class RootMeanSquare(nn.Module):
    def forward(self, x):
        squares = x * x
        return x * torch.rsqrt(squares.mean(-1, keepdim=True) + 1e-6)


@pytest.mark.parametrize("target", [{"dtype": torch.float16}, {"autocast": torch.float16}], ids=str)
def test_an_overflow_names_the_modules_to_keep(target):
    model = nn.Sequential(nn.Linear(16, 16), RootMeanSquare(), nn.Linear(16, 4))
    report = diagnose(model, (torch.randn(4, 16) * 600,), **target)
    assert place(report) == ("overflow", "aten.mul", "1", "squares = x * x")
    assert (report.findings[0].evidence["keep_in_f32"], report.findings[0].confirmed) == (["1"], True)
    assert diagnose(model, (torch.randn(4, 16) * 600,), dtype=torch.bfloat16)


def test_a_mask_that_overflows_leaves_nan():
    def attend(scores, mask):
        scores = scores + mask * -1e9
        return scores.softmax(-1)

    mask = torch.zeros(4, 8).index_fill(0, torch.tensor([2]), 1)
    report = diagnose(attend, (torch.randn(4, 8), mask), dtype=torch.float16)
    assert place(report)[::3] == ("overflow", "scores = scores + mask * -1e9")


def test_nan_of_the_models_own_is_no_pass():
    report = diagnose(lambda x: x.masked_fill(x < 9, -torch.inf).softmax(0) + 1, (torch.randn(16),))
    assert (report.verdict, report.findings[0].evidence["op_type"]) == ("inconclusive", "aten._softmax"), report


def test_a_path_that_only_one_type_takes():
    def function(x):
        if x.dtype == torch.bfloat16:
            x = x.clamp(-0.5, 0.5)
        return x * 2

    report = diagnose(function, (torch.randn(64),), dtype=torch.bfloat16)
    assert (report.verdict, line_of(report.findings[0].evidence["source"])) == ("fail", "x = x.clamp(-0.5, 0.5)")


def test_an_operator_that_the_target_lacks():
    report = diagnose(lambda x: torch.linalg.inv(x), (torch.eye(4) + 0.1,), dtype=torch.float16)
    assert (report.verdict, report.findings[0].cause) == ("fail", "runtime-error")


def test_a_fault_that_comes_once():
    calls = []

    def once(y, *_):
        calls.append(None)
        return y + (len(calls) == 1)

    with Broken(aten.sin, once):
        assert place(diagnose(lambda x: x.sin(), (torch.randn(16),)))[:2] == ("nondeterministic", "aten.sin")


@pytest.mark.filterwarnings("ignore:.*overrid")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_kernel_that_only_moves_values_is_not_its_own_judge(dtype):
    def flip(x, axes):
        turned = x.index_select(axes[0], torch.arange(x.size(axes[0]) - 1, -1, -1))
        return turned if x.dtype == torch.float64 else turned.index_fill(0, torch.tensor([0]), 0)

    library = torch.library.Library("aten", "IMPL")
    library.impl("flip", flip, "CPU")
    try:
        report = diagnose(lambda x: x.flip(0).sum(), (torch.rand(4096),), dtype=dtype)
    finally:
        library._destroy()
    assert place(report)[:2] == ("wrong-operator", "aten.flip")
