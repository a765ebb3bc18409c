"""The library's verbs. Arguments' types are checked here, and their values there."""

import operator
import os
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any, Literal

from ._arguments import Array, Arrays, CompareCall, FixCall, GenerateCall, Options, RunCall, StrPath
from ._library import Call, Outcome
from ._views import view_of

VERSION = Call("version").make().text()

Role = Literal["input", "intermediate", "output"]


def _text(value: Any) -> bytes:
    if not isinstance(value, str):
        raise TypeError
    return os.fsencode(value)


def _path(value: Any) -> bytes:
    path = os.fsencode(value)
    # The system would take it to end there.
    if b"\0" in path:
        raise TypeError
    return path


def _real(value: Any) -> bytes:
    if isinstance(value, (str, bytes)):
        raise TypeError
    return repr(float(value)).encode()


def _count_below(limit: int) -> Callable[[Any], bytes]:
    def spell(value: Any) -> bytes:
        if not 0 <= operator.index(value) < limit:
            raise TypeError
        return b"%d" % operator.index(value)

    return spell


def _add(call: Call, key: str, spell: Callable[[Any], bytes], *values: object) -> None:
    for value in values:
        try:
            call.add(key, spell(value))
        except (TypeError, OverflowError, UnicodeError):
            raise TypeError(f"{key} cannot be {value!r}.") from None


def _add_optional(call: Call, owner: object, spell: Callable[[Any], bytes], *keys: str) -> None:
    for key in keys:
        if getattr(owner, key) is not None:
            _add(call, key, spell, getattr(owner, key))


def _add_array(call: Call, key: str, label: str, array: Array, origin: str) -> None:
    view = view_of(array.value, origin)
    call.add_array(key, label, array.name, array.dtype or view.dtype, view)


def _add_tensors(call: Call, key: str, given: str | Arrays | None) -> None:
    if isinstance(given, str):
        _add(call, key, _path, given)
    elif given is not None:
        call.add(f"{key}.label", given.label.encode())
        for array in given.arrays:
            origin = given.label if array.name is None else f'"{array.name}" of {given.label}'
            _add_array(call, key, given.label, array, origin)


def add_options(call: Call, options: Options) -> None:
    for key in ("min_cosine", "max_relative_l2", "max_mismatch", "atol", "timeout"):
        _add(call, key, _real, getattr(options, key))
    _add(call, "memory_mib", _count_below(1 << 32), options.memory_mib)
    _add(call, "input_nodes", _text, *options.input_nodes)
    _add(call, "output_nodes", _text, *options.output_nodes)
    _add_optional(call, options, _text, "precision")
    _add_optional(call, options, _path, "repro")


def add_host(call: Call) -> None:
    """So that runtimes are found where `import` would find them now."""
    call.add("python", os.fsencode(sys.executable or ""))
    call.add("module_folders", *(os.fsencode(folder) for folder in sys.path if isinstance(folder, (str, os.PathLike))))


def _command(verb: str, given: CompareCall | RunCall | GenerateCall) -> Call:
    call = Call(verb)
    add_options(call, given.options)
    _add_optional(call, given, _path, "model", "target_model")
    for sample in [] if isinstance(given, GenerateCall) else given.inputs:
        _add_tensors(call, "inputs", sample)
    if isinstance(given, GenerateCall):
        _add_optional(call, given, _text, "reference", "target", "prompt")
        if given.prompt_ids is not None:
            call.add("has_prompt_ids", b"")
            _add(call, "prompt_ids", _count_below(1 << 63), *given.prompt_ids)
        _add(call, "tokens", _count_below(1 << 63), given.tokens)
        _add(call, "max_kl", _real, given.max_kl)
    elif isinstance(given, RunCall):
        _add_optional(call, given, _text, "reference", "target")
        _add(call, "shapes", _text, *given.shapes)
        _add(call, "seed", _count_below(1 << 64), given.seed)
    else:
        _add_optional(call, given, _path, "map_file")
        _add_optional(call, given, _text, "dtype")
        _add_tensors(call, "reference", given.reference)
        _add_tensors(call, "target", given.target)
    add_host(call)
    return call


class Report:
    def __init__(self, call: Call) -> None:
        self._outcome = call.make_interruptibly()

    def _rendered(self, verb: str) -> str:
        return Call(verb, self._outcome).make().text()

    def verdict(self) -> str:
        return self._rendered("verdict")

    def json(self) -> str:
        return self._rendered("json")

    def html(self) -> str:
        return self._rendered("html")

    def text(self, verbose: bool) -> str:
        return self._rendered("verbose" if verbose else "text")


def run(given: RunCall) -> Report:
    return Report(_command("run", given))


def generate(given: GenerateCall) -> Report:
    return Report(_command("generate", given))


def fix(given: FixCall) -> Report:
    call = _command("fix", given)
    _add(call, "output", _path, given.output)
    _add_optional(call, given, _path, "like")
    _add(call, "remedies", _text, *given.remedies)
    _add(call, "prompts", _text, *given.prompts)
    _add_optional(call, given, _real, "max_kl", "max_mean_kl")
    return Report(call)


def compare(given: CompareCall) -> Report:
    return Report(_command("compare", given))


def count_shards(given: CompareCall, most: int) -> int:
    call = _command("count_shards", given)
    _add(call, "most", _count_below(1 << 64), most)
    return int(call.make_interruptibly().text())


def compare_shard(given: CompareCall, index: int, count: int, folder: str) -> bytes:
    call = _command("compare_shard", given)
    call.add("index", b"%d" % index)
    call.add("count", b"%d" % count)
    call.add("folder", os.fsencode(folder))
    return call.make_interruptibly().content()


def merge_shards(given: CompareCall, shards: Sequence[bytes]) -> Report:
    call = _command("merge_shards", given)
    call.add("shards", *shards)
    return Report(call)


class DumpWriter:
    """Several threads may use one."""

    def __init__(self, folder: StrPath) -> None:
        call = Call("open_dump")
        _add(call, "folder", _path, folder)
        self._outcome: Outcome = call.make()
        self._lock = threading.Lock()

    def add(self, array: Array, role: Role) -> None:
        call = Call(role, self._outcome)
        _add_array(call, "", "", array, f'"{array.name}"')
        with self._lock:
            call.make()

    def commit(self, producer: str) -> None:
        call = Call("commit", self._outcome)
        call.add("producer", producer.encode())
        with self._lock:
            call.make()
