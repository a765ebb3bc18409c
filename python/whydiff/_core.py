"""The library's verbs."""

import os
import re
import sys
import threading
from collections.abc import Mapping
from typing import Literal

from ._arguments import Array, Arrays, Options, StrPath
from ._error import Error
from ._keywords import Request, keyword_for, spelled
from ._library import Call, Outcome
from ._views import view_of

VERSION = Call("version").make().text()

Role = Literal["input", "intermediate", "output"]


def _add_array(call: Call, key: str, label: str, array: Array, origin: str) -> None:
    view = view_of(array.value, origin)
    call.add_array(key, label, array.name, array.dtype or view.dtype, view)


def _add(call: Call, key: str, values: list[bytes | Arrays]) -> None:
    for value in values:
        if isinstance(value, bytes):
            call.add(key, value)
            continue
        call.add(f"{key}.label", value.label.encode())
        call.add("backing_files", *map(os.fsencode, value.files))
        for array in value.arrays:
            origin = value.label if array.name is None else f'"{array.name}" of {value.label}'
            _add_array(call, key, value.label, array, origin)


def add_options(call: Call, options: Options) -> None:
    for key, value in vars(options).items():
        if value is not None or key != "repro":
            _add(call, key, spelled(key, value))


def add_host(call: Call) -> None:
    """So that runtimes are found where `import` would find them now."""
    call.add("python", os.fsencode(sys.executable or ""))
    call.add("module_folders", *(os.fsencode(folder) for folder in sys.path if isinstance(folder, (str, os.PathLike))))


def _with_keywords(message: str, request: Request) -> str:
    """The library's messages name flags. They are left as they are, since some quote a command or a path."""
    first, newline, rest = message.partition("\n")
    flags = dict.fromkeys(re.findall(r"(?<![\w/-])--[a-z][a-z0-9-]*", first))
    keywords = ", ".join(f"{keyword}=" for flag in flags if (keyword := keyword_for(flag, request.settings)))
    return f"{first} (In Python: {keywords}){newline}{rest}" if keywords else message


def send(request: Request, verb: str | None = None, more: Mapping[str, list[bytes]] | None = None) -> Outcome:
    """Runs the request's command, or another verb that takes the same settings and `more`."""
    call = Call(verb or request.command)
    for key, values in request.settings.items():
        _add(call, key, values)
    for key, texts in (more or {}).items():
        call.add(key, *texts)
    add_host(call)
    try:
        return call.make_interruptibly()
    except Error as error:
        raise Error(_with_keywords(str(error), request)) from None


class Report:
    """The library's report or listing."""

    def __init__(self, source: Call | Outcome) -> None:
        self._outcome = source.make_interruptibly() if isinstance(source, Call) else source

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


class DumpWriter:
    """Several threads may use one."""

    def __init__(self, folder: StrPath) -> None:
        call = Call("open_dump")
        _add(call, "folder", spelled("folder", folder))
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
