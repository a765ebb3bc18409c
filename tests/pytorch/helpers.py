import inspect
import json
import linecache
import subprocess
import sys

import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten


class Block(nn.Module):
    def __init__(self, width=32):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.up = nn.Linear(width, 2 * width)
        self.down = nn.Linear(2 * width, width)

    def forward(self, x):
        q, k, v = self.qkv(self.norm(x)).chunk(3, -1)
        scores = q @ k.transpose(-1, -2) / 6
        x = x + scores.softmax(-1) @ v
        hidden = nn.functional.gelu(self.up(x))
        return x + self.down(hidden) * 0.5


class Net(nn.Module):
    def __init__(self, depth=2):
        super().__init__()
        self.embed = nn.Embedding(50, 32)
        self.blocks = nn.ModuleList(Block() for _ in range(depth))
        self.head = nn.Linear(32, 10)

    def forward(self, ids):
        x = self.embed(ids)
        for block in self.blocks:
            x = block(x)
        return self.head(x)


def ids():
    return (torch.randint(50, (2, 12)),)


def convnet():
    layers = [nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(inplace=True), nn.MaxPool2d(2)]
    layers += [nn.Conv2d(8, 8, 3), nn.LeakyReLU(0.2), nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(32, 5)]
    net = nn.Sequential(*layers)
    net[1].running_mean.normal_(0, 0.3)
    net[1].running_var.uniform_(0.5, 2)
    return net.eval()


class Broken(TorchDispatchMode):
    """A device whose kernel for `operator` gives `change(result, *args)`."""

    def __init__(self, operator, change):
        super().__init__()
        self.operator, self.change = operator, change

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        if func.overloadpacket is self.operator:
            first = result[0] if isinstance(result, tuple) else result
            first.copy_(self.change(first, *args))
        return result


def line_of(source):
    path, _, number = source.rpartition(":")
    return linecache.getline(path, int(number)).strip()


def place(report):
    """The cause, the operator, the module and the text of the line."""
    finding = report.findings[0]
    evidence = finding.evidence
    assert "source" in evidence, report
    return finding.cause, evidence["op_type"], evidence["module"], line_of(evidence["source"])


def assert_healthy(report):
    assert report, report
    assert not json.loads(report.to_json()).get("unchecked"), report


def run_script(folder, before=""):
    """Without whydiff on the path."""
    path = folder / "reproduce.py"
    code = f"{inspect.cleandoc(before)}\nimport runpy; runpy.run_path({str(path)!r})"
    return subprocess.run([sys.executable, "-I", "-c", code], capture_output=True, text=True)
