"""Every keyword of every command: how it is checked, and what it means if several commands share it.

A command's function declares its keywords, and hands `locals()` to `request_for`. `commands.cpp` reads them by name.
"""

import inspect
import textwrap
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from . import _values as v
from ._arguments import Arrays
from ._error import Error

_Function = TypeVar("_Function", bound=Callable[..., Any])

# The library checks the names of types, and the ranges of what is only `real` here.
_SHARED: dict[str, tuple[v.Spelling, str]] = {
    "inputs": (
        v.inputs,
        "The model's inputs: a file or folder, a dict of arrays or of files by name, or one array for a model "
        "of one input. A folder of samples, or a list of arrays or dicts, gives several.",
    ),
    "shapes": (v.shapes, 'The shapes of made-up inputs or of flat files, such as {"ids": (1, 128)}.'),
    "seed": (v.whole(0, 2**64 - 1), "The seed of the random inputs that are made up when `inputs` is not given."),
    "input_layout": (
        v.one_of("NCHW", "NHWC", "NC1HWC0", "FRACTAL_NZ"),
        'The layout of a flat input file: "NCHW", "NHWC", "NC1HWC0" or "FRACTAL_NZ". By default, the model\'s own.',
    ),
    "input_dtype": (v.text, 'The type of an input file with no header, such as "f16". By default, the model\'s own.'),
    "mean": (
        v.several(v.fraction),
        "Is subtracted from an image file's pixels, which run from 0 to 255. One number, or one for each channel.",
    ),
    "scale": (v.several(v.fraction), "Then multiplies them, such as 1 / 255. One number, or one for each channel."),
    "channel_order": (
        v.one_of("rgb", "bgr"),
        'The order in which the model wants an image\'s colours: "rgb" or "bgr".',
    ),
    "min_cosine": (v.real, "The least cosine similarity that an output may have."),
    "max_relative_l2": (v.real, "The largest relative L2 error that an output may have."),
    "max_mismatch": (v.real, "The share of an integer tensor that may differ."),
    "atol": (v.real, "A tensor whose errors are all below this passes anyway."),
    "output_nodes": (v.several(v.text), "The tensors that decide the verdict, in place of the outputs."),
    "input_nodes": (v.several(v.text), "The tensors that are inputs, when there is no model to say so."),
    "repro": (v.path, "A new or empty folder for a small model and script that reproduce the root cause."),
    "json": (v.report_path, "A file to write the result to, as JSON."),
    "html": (v.report_path, "A file to write the report to, as a page with charts."),
    "csv": (v.report_path, "A file to write the tensors' metrics to, as Ascend's result table."),
    "verbose": (v.switch, "Whether printing the result shows every detail."),
    "timeout": (v.real, "The limit for each call to a runtime or driver, in seconds."),
    "memory_mib": (
        v.real_between(0, 1e9),
        "How many MiB of tensors to keep in memory. The rest go to a temporary file.",
    ),
    "threads": (
        v.whole(1, 1024),
        "The most threads for whydiff's own work in this call. By default, one for each core.",
    ),
}
_SPELLINGS: dict[str, v.Spelling] = {
    **{key: spelling for key, (spelling, _) in _SHARED.items()},
    **dict.fromkeys(("model", "target_model", "map_file", "like", "path", "result", "case", "from_"), v.path),
    **dict.fromkeys(("output", "folder"), v.path),
    **dict.fromkeys(("reference", "target", "on"), v.side),
    **dict.fromkeys(("precision", "dtype", "prompt"), v.text),
    **dict.fromkeys(("remedies", "prompts"), v.several(v.text)),
    **dict.fromkeys(("max_kl", "max_mean_kl"), v.real_between(0, 1e6)),
    **dict.fromkeys(("sync", "async_"), v.switch),
    "time_axis": v.whole(-32, 31),
    "prompt_ids": v.token_ids,
    "tokens": v.whole(0, 2**63 - 1),
    "models": v.several(v.path),
    "requests": v.whole(1, 1024),
    "iterations": v.whole(1, 10**15),
    "duration": v.real_between(1e-3, 1e9),
    "policy": v.one_of("reuse", "fresh"),
    "batch": v.whole(1, 65536),
    "samples": v.whole(2, 256),
    "max_growth": v.real_between(1, 1e9),
    "explain": v.code,
}
_EXCLUSIVE = (
    ("time_axis", "model"),
    ("time_axis", "target_model"),
    ("time_axis", "inputs"),
    ("time_axis", "map_file"),
    ("time_axis", "dtype"),
    ("iterations", "duration"),
    ("sync", "async_"),
    ("from_", "explain"),
)
# The keywords that are not their flag's name.
_RENAMED = {
    "input": "inputs",
    "shape": "shapes",
    "map": "map_file",
    "memory": "memory_mib",
    "prompt": "prompts",
    "from": "from_",
    "async": "async_",
}


@dataclass(frozen=True)
class Request:
    """A call whose keywords have been checked. It can be sent to another process."""

    command: str
    settings: dict[str, list[bytes | Arrays]]
    """Every keyword of the command. None and False have no values."""

    @property
    def is_verbose(self) -> bool:
        return bool(self.settings["verbose"])


def spelled(key: str, value: object) -> list[bytes | Arrays]:
    try:
        return list(_SPELLINGS[key](key, value))
    except (TypeError, OverflowError, UnicodeError) as error:
        # Such a message already names the sample or the array.
        if key == "inputs" and str(error):
            raise
        raise TypeError(f"{key} cannot be {value!r}.") from None


def request_for(function: Callable[..., object], given: Mapping[str, Any], *, but: Collection[str] = ()) -> Request:
    """`but` names the keywords that are not for the library. None is allowed only where it is the default."""
    settings = {
        key: [] if given[key] is None and parameter.default is None else spelled(key, given[key])
        for key, parameter in inspect.signature(function).parameters.items()
        if key not in but
    }
    for first, second in _EXCLUSIVE:
        if settings.get(first) and settings.get(second):
            raise Error(f"{first} and {second} do not go together. Give one of them.")
    return Request(function.__name__, settings)


def keyword_for(flag: str, keywords: Collection[str]) -> str | None:
    name = flag.removeprefix("--").replace("-", "_")
    return next((keyword for keyword in (name, _RENAMED.get(name)) if keyword in keywords), None)


def with_shared_help(function: _Function) -> _Function:
    """Continues the list of arguments that ends the function's docstring."""
    lines = [
        textwrap.fill(f"{key}: {_SHARED[key][1]}", 116, initial_indent=" " * 4, subsequent_indent=" " * 8)
        for key in inspect.signature(function).parameters
        if key in _SHARED
    ]
    function.__doc__ = "\n".join([inspect.cleandoc(function.__doc__ or ""), *lines])
    return function
