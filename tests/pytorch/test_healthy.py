"""No false alarm, and every call replayed."""

import pytest
import torch
from helpers import Net, assert_healthy, convnet, ids
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint
from whydiff.testing import assert_agrees
from whydiff.torch import diagnose

TARGETS = {
    "f32": {},
    "bf16": {"dtype": torch.bfloat16},
    "f16": {"dtype": torch.float16},
    "autocast": {"autocast": torch.bfloat16},
}
MODELS = {
    "transformer": lambda: (Net(), ids()),
    "convnet": lambda: (convnet(), (torch.randn(2, 3, 16, 16),)),
    "training": lambda: (nn.Sequential(convnet(), nn.Dropout(0.3)).train(), (torch.randn(8, 3, 16, 16),)),
    "encoder": lambda: (nn.TransformerEncoderLayer(32, 4, 64, batch_first=True).eval(), (torch.randn(2, 9, 32),)),
    "gru": lambda: (nn.GRU(8, 16), (torch.randn(5, 2, 8),)),
    "lstm": lambda: (nn.LSTM(8, 16, bidirectional=True), (torch.randn(5, 2, 8),)),
}


@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", MODELS)
def test_models(name, target, backward):
    assert_healthy(diagnose(*MODELS[name](), backward=backward, **TARGETS[target]))


def writes_through_views(x):
    y = x.clone()
    y[:, ::2] *= 2
    y.t()[1].add_(y[:, 0])
    y.diagonal().zero_()
    y.unsqueeze_(0)
    return y.flip(1) + y


def out_variants(x):
    wide = torch.zeros(8, 16, dtype=x.dtype)
    torch.mul(x, x, out=wide[:, ::2])
    grown = torch.empty(0, dtype=x.dtype)
    torch.mm(wide, wide.t(), out=grown)
    return wide, grown


def writes_its_argument(x):
    x.mul_(2).t().sigmoid_()
    return x.sum(0)


def through_numpy(x):
    y = x.float() * 2
    y.numpy()[0] = 7
    return y + 1


FUNCTIONS = {
    "views": writes_through_views,
    "out": out_variants,
    "argument": writes_its_argument,
    "numpy": through_numpy,
    "expanded": lambda x: x[:1].expand(5, 8).unfold(1, 3, 2).sum(-1),
    "random": lambda x: x * torch.rand_like(x) + torch.randn(8) + torch.randint(5, (8,))[torch.randperm(8)],
    "ties": lambda x: (x.round().max(1), x.round().sort(0), x.round().topk(3)),
    "complex": lambda x: torch.fft.irfft(torch.fft.rfft(x.float()).conj() * 1j),
    "lists": lambda x: torch._foreach_add(list(x.split(3)), 2),
    "scalars": lambda x: (x * x.max().item(), (x > 0.1).sum(), 3),
    "indexing": lambda x: x.index_put((torch.tensor([0, 0, 3]),), x[:3], accumulate=True)[x[:, 0] > 0],
    "mask": lambda x: x.masked_fill(torch.ones(8, 8).triu(1).bool(), torch.finfo(x.dtype).min).softmax(-1),
    "attention": lambda x: functional.scaled_dot_product_attention(*[x[None, None]] * 3, is_causal=True),
    "empty": lambda x: (x[:0].sum(0), x[:0] * 2),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions(name, dtype):
    assert_healthy(diagnose(FUNCTIONS[name], (torch.randn(8, 8).to(dtype),)))


@pytest.mark.parametrize("is_turned", [False, True])
@pytest.mark.parametrize("beta", [0, 0.5])
def test_a_weight_that_is_widened_in_blocks(is_turned, beta):
    weight = torch.randn(901, 600).t() if is_turned else torch.randn(600, 901)
    bias = torch.randn(901) if beta else torch.full((901,), torch.nan)

    def function(x):
        return x @ weight, torch.addmm(bias, x, weight, beta=beta, alpha=2)

    report = diagnose(function, (torch.randn(5, 600),), max_relative_l2=1e-5)
    assert_healthy(report)
    assert all(tensor.metrics.relative_l2 > 0 for tensor in report.tensors)


@pytest.mark.parametrize("name", ["transformer", "convnet"])
def test_no_wide_copy_of_the_weights_is_held(name):
    model, args = MODELS[name]()
    seen = set()
    model.register_forward_hook(lambda *_: seen.update(one.dtype for one in model.parameters() if one.dim() > 1))
    assert_healthy(diagnose(model, args))
    assert seen == {torch.float32}


def test_arguments_that_are_nested_or_no_tensors():
    def function(batch, scale, *, mode, extra=None):
        return {"y": [batch["pair"][0] * scale + batch["pair"][1]], "mode": mode, "extra": extra}

    report = diagnose(function, ({"pair": (torch.randn(4), torch.randn(4))}, 2.5), {"mode": "fast"}, dtype="bf16")
    assert_agrees(report)
    assert [tensor.name for tensor in report.tensors] == ["output.y.0"]


def test_in_inference_mode():
    model, args = Net(), ids()
    with torch.inference_mode():
        assert_healthy(diagnose(model, args))
    assert_healthy(diagnose(torch.inference_mode()(model), args))


def test_a_model_that_takes_its_own_gradients():
    def force(x):
        return torch.autograd.grad(x.pow(3).sum(), x)[0]

    assert_healthy(diagnose(force, (torch.randn(6, requires_grad=True),)))


def test_distances_by_their_expanded_square():
    assert_healthy(diagnose(lambda x: torch.cdist(x, x), (torch.randn(40, 3),)))


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_checkpoints(use_reentrant):
    model = nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 8))
    report = diagnose(
        lambda x: checkpoint(model[1:], model[0](x), use_reentrant=use_reentrant), (torch.randn(4, 8),), backward=True
    )
    assert_healthy(report)
    assert (len(report.tensors), model[2].weight.grad) == (5, None)


def test_gradients_of_a_norm_over_many_rows():
    assert_healthy(
        diagnose(
            nn.LayerNorm(64),
            (torch.randn(2000, 64),),
            dtype=torch.bfloat16,
            backward=True,
            max_relative_l2=0.3,
            min_cosine=0.9,
        )
    )
