"""Serves a Python runner to whydiff. The protocol and the checking are in the library beside this file: bridge.cpp."""

from __future__ import annotations

import ctypes
import importlib
import inspect
import itertools
import os
import platform
import sys
import threading
import traceback
import types
from collections.abc import Callable, Mapping
from ctypes import POINTER, c_char_p, c_int64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

LIBRARY = str(Path(__file__).with_name("python_host.dll" if os.name == "nt" else "libpython_host.so"))
HOST = ctypes.CDLL(LIBRARY)
# These calls keep the interpreter's lock, so that no other request runs meanwhile.
LOCKED_HOST = ctypes.PyDLL(LIBRARY)

# By ONNX's numbers. NumPy has those up to LAST_NUMPY_TYPE, and ml_dtypes the rest.
TYPE_NAMES = {
    **{1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64", 9: "bool"},
    **{10: "float16", 11: "float64", 12: "uint32", 13: "uint64", 16: "bfloat16", 17: "float8_e4m3fn"},
    **{18: "float8_e4m3fnuz", 19: "float8_e5m2", 20: "float8_e5m2fnuz", 24: "float8_e8m0fnu"},
}
TYPE_NUMBERS = {name: number for number, name in TYPE_NAMES.items()}
LAST_NUMPY_TYPE = 13
# Deep recursion would fill the screen.
FRAMES_SHOWN = 12
IDENTITY_KEYS = ("runtime", "version", "device", "precision")
PRECISIONS = ("f64", "f32", "f16", "bf16", "int8")
# A name shares a line with others.
LONGEST_NAME = 100


class Array(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("type", c_int64),
        ("rank", c_int64),
        ("shape", POINTER(c_int64)),
        ("data", c_void_p),
        ("bytes", c_int64),
    )

    def copy(self) -> Any:
        if self.type not in TYPE_NAMES:
            raise TypeError(f"the input {os.fsdecode(self.name)} has a 4-bit type, which a runner cannot be given")
        package = np if self.type <= LAST_NUMPY_TYPE else importlib.import_module("ml_dtypes")
        name = TYPE_NAMES[self.type]
        dtype = np.dtype(name if package is np else getattr(package, name))
        # The runner may keep or change its inputs.
        content = bytearray((ctypes.c_char * self.bytes).from_address(self.data))
        return np.frombuffer(content, dtype).reshape(self.shape[: self.rank])


class Request:
    def __init__(self, infer: Callable[..., Any], is_shared: bool) -> None:
        self.infer = infer
        self.is_shared = is_shared
        self.unread: dict[str, Any] = {}

    def run(self, call: c_void_p, inputs: dict[str, Any]) -> None:
        LOCKED_HOST.whydiff_act(call)
        outputs = self.infer(inputs)
        if not isinstance(outputs, Mapping):
            raise TypeError(f"infer must return a dict of arrays by output name, not {type(outputs).__name__}")
        # ONNX Runtime gives a sequence as a list, which is no tensor even if its members have one shape.
        self.unread = {
            str(name): array_of(value)
            for name, value in outputs.items()
            if not (isinstance(value, list) and value and isinstance(value[0], np.ndarray))
        }
        # Another thread's call of the same function may reuse its buffers.
        if self.is_shared:
            self.read(call)

    def read(self, call: c_void_p) -> None:
        unread, self.unread = self.unread, {}
        for name, value in unread.items():
            array = np.asarray(value, value.dtype if value.dtype.isnative else value.dtype.newbyteorder(), order="C")
            number = TYPE_NUMBERS.get(array.dtype.name)
            if number is not None:
                shape = (c_int64 * array.ndim)(*array.shape)
                described = Array(os.fsencode(name), number, array.ndim, shape, array.ctypes.data, array.nbytes)
                LOCKED_HOST.whydiff_keep(call, ctypes.byref(described))


def array_of(output: object) -> np.ndarray[Any, Any]:
    """A classifier's list of maps becomes a matrix, with its columns in the order of their keys."""
    if isinstance(output, list) and output and all(isinstance(row, dict) for row in output):
        return np.array([[row[key] for key in sorted(row)] for row in output], np.float32)
    return np.asarray(output)


def identity_of(infer: object) -> Mapping[str, str]:
    identity = getattr(infer, "identity", {})
    if not isinstance(identity, Mapping):
        raise TypeError(f"infer.identity must be a dict, not {type(identity).__name__}")
    for key, value in identity.items():
        if key not in IDENTITY_KEYS:
            raise ValueError(f"infer.identity has the key {key!r}, but its keys are {', '.join(IDENTITY_KEYS)}")
        if not isinstance(value, str):
            raise TypeError(f"infer.identity[{key!r}] must be a str, not {type(value).__name__}")
        if not value.strip() or not value.isprintable() or len(value) > LONGEST_NAME:
            raise ValueError(f"infer.identity[{key!r}] must be one line of 1 to {LONGEST_NAME} printable characters")
    if identity.get("precision", "f32") not in PRECISIONS:
        raise ValueError(f"infer.identity['precision'] must be one of {', '.join(PRECISIONS)}")
    if "version" in identity and "runtime" not in identity:
        raise ValueError("infer.identity has a version, so it must name the runtime too")
    return identity


def import_runner(path: Path) -> types.ModuleType:
    """As a script is run: its neighbours can be imported, and no bytecode is left beside it."""
    sys.argv = [str(path)]
    sys.path.insert(0, str(path.absolute().parent))
    module = types.ModuleType("whydiff_runner")
    module.__file__ = str(path.absolute())
    sys.modules[module.__name__] = module
    exec(compile(path.read_bytes(), module.__file__, "exec", dont_inherit=True), module.__dict__)
    return module


def open_imported_sources() -> None:
    """Python opens only a module's bytecode if that is fresh, but whydiff protects the files that it sees opened."""
    for module in list(sys.modules.values()):
        # Asking a lazy module for an attribute would import it.
        source = inspect.getattr_static(module, "__file__", None)
        if isinstance(source, str) and os.access(source, os.R_OK):
            os.close(os.open(source, os.O_RDONLY))


class Worker:
    """Its public methods are the callbacks that bridge.cpp declares."""

    def __init__(self) -> None:
        self.module: types.ModuleType | None = None
        self.objects: dict[int, Any] = {}
        self.numbers = itertools.count(1)
        self.modules_seen = 0

    def _hold(self, value: object) -> int:
        number = next(self.numbers)
        self.objects[number] = value
        return number

    def _show_imports(self) -> None:
        if len(sys.modules) != self.modules_seen:
            self.modules_seen = len(sys.modules)
            open_imported_sources()

    def load(self, call: c_void_p, runner: bytes, model: bytes, options: Any) -> int:
        self.module = self.module or import_runner(Path(os.fsdecode(runner)))
        if not callable(getattr(self.module, "load", None)):
            raise TypeError("the runner must define load(model_path, options)")
        words = [os.fsdecode(word) for word in itertools.takewhile(lambda word: word is not None, options)]
        infer = self.module.load(os.fsdecode(model), {words[i]: words[i + 1] for i in range(0, len(words), 2)})
        self._show_imports()
        if not callable(infer):
            raise TypeError(f"load must return a function infer(inputs), not {type(infer).__name__}")
        for key, value in identity_of(infer).items():
            LOCKED_HOST.whydiff_identify(call, key.encode(), value.encode())
        return self._hold(infer)

    def has_requests(self, call: c_void_p, model: int) -> int:
        return hasattr(self.objects[model], "new_request")

    def create(self, call: c_void_p, model: int, alone: int) -> int:
        if alone or not self.has_requests(call, model):
            return self._hold(Request(self.objects[model], is_shared=True))
        infer = self.objects[model].new_request()
        if not callable(infer):
            raise TypeError(f"new_request must return a function infer(inputs), not {type(infer).__name__}")
        return self._hold(Request(infer, is_shared=False))

    def release(self, call: c_void_p, number: int) -> None:
        del self.objects[number]

    def run(self, call: c_void_p, request: int, inputs: Any, count: int) -> None:
        try:
            self.objects[request].run(call, {os.fsdecode(array.name): array.copy() for array in inputs[:count]})
            self._show_imports()
        except SystemExit as leaving:
            if not isinstance(leaving.code, (int, type(None))):
                print(leaving.code, file=sys.stderr)
            os._exit(leaving.code if isinstance(leaving.code, int) else int(leaving.code is not None))

    def read(self, call: c_void_p, request: int) -> None:
        self.objects[request].read(call)

    def in_threads(self, call: c_void_p, count: int) -> None:
        others = [threading.Thread(target=HOST.whydiff_act, args=(call,)) for _ in range(count - 1)]
        for thread in others:
            thread.start()
        HOST.whydiff_act(call)
        for thread in others:
            thread.join()


def describe(error: BaseException) -> str:
    """The exception on one line, then its traceback without this file's frames."""
    headline = " ".join(f"{type(error).__name__}: {error}".split()).rstrip(":")
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if frame.filename != __file__][-FRAMES_SHOWN:]
    if not report.stack and not isinstance(error, SyntaxError):
        return headline
    lines = [line for line in "".join(report.format()).splitlines() if line.strip(" ^~")]
    return "\n".join([headline, *lines])


def callback(method: Callable[..., int | None], *parameters: Any) -> Any:
    def answer(address: int, *arguments: Any) -> int:
        call = c_void_p(address)
        try:
            return method(call, *arguments) or 0
        except BaseException as error:
            LOCKED_HOST.whydiff_raise(call, describe(error).encode(errors="backslashreplace"))
            return 0

    return ctypes.CFUNCTYPE(c_int64, c_void_p, *parameters)(answer)


def main() -> None:
    worker = Worker()
    callbacks = [
        callback(worker.load, c_char_p, c_char_p, POINTER(c_char_p)),
        callback(worker.has_requests, c_int64),
        callback(worker.create, c_int64, c_int64),
        callback(worker.release, c_int64),
        callback(worker.run, c_int64, POINTER(Array), c_int64),
        callback(worker.read, c_int64),
        callback(worker.in_threads, c_int64),
    ]
    table = (c_void_p * len(callbacks))(*(ctypes.cast(function, c_void_p) for function in callbacks))
    HOST.whydiff_serve(table, f"Python {platform.python_version()}".encode())


if __name__ == "__main__":
    main()
