"""Runs in the interpreter that has PyTorch: torch_cases.py FOLDER."""

import copy
import dataclasses
import json
import sys
import unittest
from pathlib import Path

import torch
import whydiff
from torch import nn
from whydiff.torch import record


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(16, 32), nn.ReLU(inplace=True), nn.Linear(32, 32))
        self.act = nn.Tanh()
        self.head = nn.Linear(32, 8)

    def forward(self, x, gain=None):
        hidden = self.act(self.act(self.body(x)) * gain)
        return {"logits": self.head(hidden), "more": (hidden, None)}


folder = Path(sys.argv[1])
torch.manual_seed(0)
net, x, gain = Net(), torch.randn(4, 16), torch.tensor(2.0)

output = record(net, folder / "runs/f32", x, gain=gain)
assert torch.equal(output["logits"], net(x, gain)["logits"])
assert not any(module._forward_hooks for module in net.modules())

# A tensor that needs gradients, before the next module changed it in place.
names = ["input", "gain", "body.0", "body.1", "body.2", "act", "act (call 2)", "head", "output.logits", "output.more.0"]
result = whydiff.compare(folder / "runs/f32", {"body.0": net.body[0](x)}, output_nodes="body.0")
assert (result.verdict, result.tensors[0].metrics.unequal_count) == ("pass", 0), result

record(copy.deepcopy(net).bfloat16(), folder / "bf16", x.bfloat16(), gain=gain)
result = whydiff.compare(folder / "runs/f32", folder / "bf16")
assert [tensor.name for tensor in result.tensors] == names, result.tensors
assert (result.verdict, json.loads(result.to_json())["target"]["precision"]) == ("pass", "bf16"), result

broken = copy.deepcopy(net)
broken.body[2].weight.data *= -1
record(broken, folder / "broken", x, gain=gain)
result = whydiff.compare(folder / "runs/f32", folder / "broken")
assert (result.findings[0].cause, result.findings[0].tensor) == ("divergence", "body.2"), result

try:
    record(net, folder / "raised", x)
except TypeError:
    result = whydiff.compare(folder / "runs/f32", folder / "raised")
assert (result.verdict, result.tensors[-1].name) == ("inconclusive", "act"), result

halves = x.bfloat16().T
assert whydiff.compare(halves.float(), halves).tensors[0].metrics.unequal_count == 0


@dataclasses.dataclass
class Result:
    spectrum: torch.Tensor
    loss: float


class Odd(nn.Module):
    def __init__(self):
        super().__init__()
        self.output = nn.Linear(16, 4)

    def forward(self, x, wrap):
        return wrap(self.output(x))


odd = Odd()
record(odd, folder / "right", x, wrap=lambda y: Result(torch.fft.fft(y), 1.0))
record(nn.DataParallel(odd), folder / "wrong", x, wrap=lambda y: Result(torch.fft.fft(y).conj(), 2.0))
seen = {tensor.name: tensor.meets_requirement for tensor in whydiff.compare(folder / "right", folder / "wrong").tensors}
assert seen == {"input": True, "output (module)": True, "output.spectrum": False, "output.loss": False}, seen

with unittest.TestCase().assertRaisesRegex(whydiff.Error, "holds no tensor"):
    record(odd, folder / "none", x, wrap=lambda y: None)
