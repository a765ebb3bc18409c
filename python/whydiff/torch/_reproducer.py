"""Writes a specimen as a script that needs only PyTorch, and runs it."""

import io
import math
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from ._specimen import Observe, Sighting, Specimen, copies_of, largest_error
from ._subject import cotangent
from ._tensors import Geometry, on_host, storage_of
from ._trace import GRADIENT, Trace

_SECONDS_TO_START = 60
# The script fails at this share of the error that was seen. If that was NaN or Inf, at the second share of the values.
_SHARE_THAT_FAILS = 0.5
_SHARE_OF_VALUES = 0.05

_SCRIPT = '''\
"""Prints FAIL, and exits with 1, for as long as the fault is there."""

import sys
from pathlib import Path

import torch
{imports}

{function}


saved = torch.load(Path(__file__).with_name("tensors.pt"), weights_only=True)
memory = [block.to(device) for block, device in zip(saved["memory"], {devices})]
inputs = [
{inputs}
]
{run}
got = got.detach().cpu()
got = (torch.view_as_real(got.resolve_conj()) if got.is_complex() else got).double()
expected = saved["expected"].double()
if got.shape != expected.shape:
    sys.exit(f"FAIL: the shape is {{tuple(got.shape)}}, and should be {{tuple(expected.shape)}}")
wrong = ~torch.isclose(got, expected, rtol=0, atol={limit!r}, equal_nan=True)
if wrong.any():
    count = f"wrong values: {{int(wrong.sum())}} of {{wrong.numel()}}"
    sys.exit(f"FAIL: got {{got[wrong][:4].tolist()}}, expected {{expected[wrong][:4].tolist()}} ({{count}})")
print("PASS")
'''


def _import_of(name: str, value: Any) -> str:
    if isinstance(value, ModuleType):
        return f"import {value.__name__} as {name}"
    if isinstance(value, float):
        return f'{name} = float("{value}")'
    return f"from {value.__module__} import {value.__name__} as {name}"


def _function_of(specimen: Specimen) -> tuple[str, list[str]]:
    code = specimen.module.graph.python_code(root_module="self")
    text = re.sub(r";  .*= None$", "", code.src[code.src.index("def forward(") :], flags=re.MULTILINE)
    text = re.sub(r"def forward\(self(, )?", "def function(", text).strip()
    used = {name: value for name, value in code.globals.items() if re.search(rf"(?<![\w.]){name}\b(?! =)", text)}
    return text, [_import_of(name, value) for name, value in used.items() if name != "torch"]


def _run_lines(specimen: Specimen, sighting: Sighting, saved: dict[str, Any], imports: list[str]) -> str:
    backend, target = specimen.backend, specimen.target
    function = "function"
    if backend is not None:
        if not isinstance(backend, str):
            imports.append(_import_of("backend", backend if hasattr(backend, "__name__") else type(backend)))
        function = f"torch.compile(function, backend={repr(backend) if isinstance(backend, str) else 'backend'})"
    lines = [f"outputs = {function}(*inputs)"]
    if target.autocast:
        lines = [f"with torch.autocast({specimen.subject().device.type!r}, {target.autocast}):", f"    {lines[0]}"]
    number = int(re.findall(r"\d+", sighting.name)[0])
    if not sighting.name.startswith(GRADIENT):
        return "\n".join([*lines, f"got = {'outputs' if sighting.name.startswith('output') else 'inputs'}[{number}]"])
    outputs = specimen.subject().run()
    saved["seeds"] = [cotangent(name, output) for name, output in outputs.items() if name.startswith("output")]
    lines.append('pairs = [(y, seed.to(y.device)) for y, seed in zip(outputs, saved["seeds"]) if y.requires_grad]')
    lines.append(f"got = torch.autograd.grad([y for y, _ in pairs], inputs[{number}], [seed for _, seed in pairs])[0]")
    return "\n".join(lines)


def _files(specimen: Specimen, sighting: Sighting) -> tuple[bytes, bytes]:
    function, imports = _function_of(specimen)
    blocks: dict[Any, torch.Tensor] = {}
    inputs = []
    for tensor in specimen.inputs:
        key = storage_of(tensor), tensor.dtype
        size = tensor.untyped_storage().nbytes() // tensor.element_size()
        blocks.setdefault(key, tensor.detach().as_strided((size,), (1,), 0))
        view = Geometry.of(tensor)
        gradient = ".detach().requires_grad_()" if tensor.requires_grad else ""
        layout = f"{view.shape}, {view.strides}, {view.offset}"
        inputs.append(f"    memory[{list(blocks).index(key)}].as_strided({layout}){gradient},  # {tensor.dtype}")
    saved = {"memory": [block.cpu() for block in blocks.values()], "expected": sighting.expected.clone()}
    run = _run_lines(specimen, sighting, saved, imports)
    limit = _SHARE_THAT_FAILS * largest_error(sighting) if sighting.got.is_floating_point() else 0.0
    if not math.isfinite(limit):
        limit = _SHARE_OF_VALUES * float(
            sighting.expected.double().abs().nan_to_num(0, 0).sum() / sighting.expected.numel()
        )
    devices = [str(block.device) for block in blocks.values()]
    parts = {"imports": "".join(f"{line}\n" for line in imports), "inputs": "\n".join(inputs), "run": run}
    content = io.BytesIO()
    torch.save(saved, content)
    return _SCRIPT.format(function=function, devices=devices, limit=limit, **parts).encode(), content.getvalue()


def _only_what_is_read(specimen: Specimen, randomised: bool) -> Specimen:
    """With zeros in the rest of its inputs' memory, which may hold other data of the user's."""
    generator = torch.Generator().manual_seed(0)
    inputs = copies_of(specimen.inputs)
    for tensor in inputs:
        tensor.untyped_storage().fill_(0)
    for tensor, own in zip(inputs, specimen.inputs, strict=True):
        once = tuple(slice(0, 1 if stride == 0 else None) for stride in tensor.stride())
        values = own.detach()[once]
        if randomised and _is_randomised(own):
            finite = values.cpu().double().nan_to_num(0, 0, 0)
            drawn = torch.randn(values.shape, generator=generator, device="cpu") * finite.square().mean().sqrt()
            values = drawn.abs() if bool((finite >= 0).all()) else drawn
        tensor[once] = values.to(tensor.device, tensor.dtype)
    return specimen.with_inputs(
        [new.requires_grad_(old.requires_grad) for new, old in zip(inputs, specimen.inputs, strict=True)]
    )


def _is_randomised(tensor: torch.Tensor) -> bool:
    return bool(tensor.is_floating_point() and tensor.numel())


def _run_script(script: bytes, tensors: bytes, seconds: float) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "reproduce.py").write_bytes(script)
        Path(folder, "tensors.pt").write_bytes(tensors)
        command = [sys.executable, "-B", str(Path(folder, "reproduce.py"))]
        try:
            done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=seconds)
        except (OSError, subprocess.TimeoutExpired) as error:
            return {"last_words": type(error).__name__}
    fails = done.returncode == 1 and "FAIL: " in done.stderr
    last_words = (done.stderr if done.returncode else done.stdout).strip().rpartition("\n")[2]
    return {"fails": fails, "could_run": fails or done.returncode == 0, "last_words": last_words}


def add_reproducer(trace: Trace, specimen: Specimen, observe: Observe, seconds: float) -> None:
    """With random values, if the fault survives them. Adds none if the fault does not show in the specimen."""
    if any(node.op in ("get_attr", "call_module") for node in specimen.module.graph.nodes):
        return
    for randomised in (True, False):
        chosen = _only_what_is_read(specimen, randomised)
        if sighting := observe(chosen):
            break
    else:
        return
    script, tensors = _files(chosen, sighting)
    inputs = {f"x{i}": on_host(tensor) for i, tensor in enumerate(chosen.inputs)}
    calls = [{"name": place.op_type, "place": place.fields(), "outputs": ["result"]} for place in chosen.places]
    request = {
        "calls": [call | {"inputs": list(inputs) if len(calls) == 1 else ["..."]} for call in calls],
        "originals": [name for name, tensor in inputs.items() if not (randomised and _is_randomised(tensor))],
        "survives_random_values": randomised,
        **_run_script(script, tensors, seconds + _SECONDS_TO_START),
    }
    results = {"expected": sighting.expected, "got": sighting.got}
    trace.ask("reproducer", request, inputs | results, script=script, tensors=tensors)
