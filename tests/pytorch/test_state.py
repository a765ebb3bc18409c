"""What a diagnosis leaves as it was, and what it refuses."""

import collections
import copy
import dataclasses
import random

import numpy as np
import pytest
import torch
import whydiff
from helpers import Broken, Net, aten, convnet, ids
from torch import nn
from whydiff.torch import diagnose


class Restless(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = convnet().train()
        self.gain = nn.Parameter(torch.ones(()))
        self.calls, self.seen = 0, []

    def forward(self, x):
        self.calls += 1
        self.seen.append(x.mean())
        self.gain.data.mul_(1.5)
        return nn.functional.dropout(self.net(x.clamp_(-1, 1) * self.gain), 0.2) * (1 + random.random())


@pytest.mark.parametrize("is_broken", [False, True])
@pytest.mark.parametrize("target", [{}, {"dtype": torch.bfloat16}, {"backward": True}, {"compile": "eager"}], ids=str)
def test_nothing_changes(target, is_broken):
    model, x = Restless(), torch.randn(8, 3, 16, 16)
    weights, kept, parameters = copy.deepcopy(model.state_dict()), x.clone(), list(model.parameters())
    states = torch.get_rng_state(), random.getstate()
    if is_broken:
        with Broken(aten.leaky_relu, lambda y, *_: y * 2):
            assert not diagnose(model, (x,), **target)
    else:
        assert diagnose(model, (x,), **target)
    torch.testing.assert_close((model.state_dict(), x), (weights, kept), rtol=0, atol=0)
    assert all(now is then and now.grad is None for now, then in zip(model.parameters(), parameters, strict=True))
    assert (model.calls, model.seen, model.training, x.requires_grad) == (0, [], True, False)
    assert torch.equal(torch.get_rng_state(), states[0]) and random.getstate() == states[1]


@pytest.mark.parametrize("target", [{}, {"dtype": torch.bfloat16}], ids=str)
def test_a_backend_that_writes_to_the_weights_changes_nothing(target):
    def doubles_its_inputs(graph_module, example_inputs):
        def run(*inputs):
            for tensor in inputs:
                tensor.data.mul_(2)
            return graph_module(*inputs)

        return run

    model, x = nn.Sequential(nn.Linear(4, 4), nn.Tanh()), torch.randn(2, 4)
    before = copy.deepcopy((model.state_dict(), x))
    report = diagnose(model, (x,), compile=doubles_its_inputs, **target)
    torch.testing.assert_close((model.state_dict(), x), before, rtol=0, atol=0)
    assert (report.findings[0].cause, report.findings[0].passes) == ("graph-rewrite", ["doubles_its_inputs"])


def test_the_callers_own_mistake_is_raised_and_changes_nothing():
    model = Net()
    with pytest.raises(IndexError):
        diagnose(model, (torch.tensor([[99]]),), dtype=torch.float16)
    assert model.head.weight.dtype == torch.float32


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "xpu"}, "xpu cannot be used"),
        ({"dtype": torch.int8}, "Give a float type"),
        ({"autocast": torch.float64}, "autocast is"),
        ({"compile": "fastest"}, 'no backend "fastest"'),
    ],
)
def test_a_target_that_cannot_be(options, message):
    with pytest.raises(whydiff.Error, match=message):
        diagnose(Net(), ids(), **options)


def test_nothing_to_judge():
    with pytest.raises(whydiff.Error, match="holds no tensor"):
        diagnose(lambda x: None, (torch.ones(2),))
    with pytest.raises(whydiff.Error, match="no output has a gradient"):
        diagnose(lambda x: x.argmax(), (torch.ones(2),), backward=True)
    with pytest.raises(TypeError, match="named arguments as kwargs"):
        diagnose(Net(), {"ids": ids()[0]})


@dataclasses.dataclass(slots=True)
class Cache:
    values: torch.Tensor
    length: int = 0


class Streaming(nn.Module):
    calls = 0

    def __init__(self):
        super().__init__()
        self.recent, self.noise = collections.deque([torch.ones(4)], 3), np.random.default_rng(0)

    def forward(self, x, cache):
        self.recent.append(x)
        cache.values[cache.length] = x
        cache.length += 1
        return sum(self.recent) + cache.values.sum(0) + self.noise.normal()


def test_state_in_deques_slots_and_generators():
    model, cache = Streaming(), Cache(torch.zeros(9, 4))
    assert diagnose(model, (torch.randn(4), cache))
    assert (len(model.recent), cache.length, bool(cache.values.any())) == (1, 0, False)
    assert model.noise.normal() == np.random.default_rng(0).normal()


@pytest.mark.parametrize("target", [{}, {"compile": "eager"}], ids=str)
def test_state_out_of_reach_is_not_blamed_on_the_target(target):
    def counting(x):
        Streaming.calls += 1
        return x * Streaming.calls

    report = diagnose(counting, (torch.randn(4),), **target)
    assert (report.verdict, "another answer each time" in report.findings[0].summary) == ("inconclusive", True)
