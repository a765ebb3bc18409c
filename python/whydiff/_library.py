"""Calls the library beside this file. `library.cpp` has the other end."""

import ctypes
import os
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import nullcontext
from ctypes import POINTER, c_bool, c_char_p, c_int64, c_size_t, c_void_p
from pathlib import Path

from ._error import Error
from ._views import View

_ERROR, _OUT_OF_MEMORY = 1, 2
# On Windows, Ctrl-C does not end a wait.
_SECONDS_BETWEEN_SIGNALS = 0.1


class _Setting(ctypes.Structure):
    _fields_ = (("key", c_char_p), ("value", c_char_p), ("size", c_int64))


class ArrayView(ctypes.Structure):
    _fields_ = (
        ("key", c_char_p),
        ("label", c_char_p),
        ("name", c_char_p),
        ("name_size", c_int64),
        ("dtype", c_char_p),
        ("rank", c_int64),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("data", c_void_p),
    )


def array_view(key: str, label: str, name: str | None, dtype: str, view: View) -> ArrayView:
    spelled = None if name is None else name.encode(errors="backslashreplace")
    axes = c_int64 * len(view.shape)
    names = key.encode(), label.encode(), spelled, len(spelled or b""), dtype.encode()
    return ArrayView(*names, len(view.shape), axes(*view.shape), axes(*view.strides), view.address)


class _Header(ctypes.Structure):
    _fields_ = (("status", c_int64), ("data", c_void_p), ("size", c_int64))


_LIBRARY = ctypes.CDLL(
    str(Path(__file__).with_name("whydiff_python.dll" if os.name == "nt" else "libwhydiff_python.so"))
)
_LIBRARY.whydiff_call.restype = c_void_p
_LIBRARY.whydiff_call.argtypes = (c_char_p, c_void_p, c_void_p, c_size_t, c_void_p, c_size_t, POINTER(c_bool))
_LIBRARY.whydiff_free.restype = None
_LIBRARY.whydiff_free.argtypes = (c_void_p,)


class Outcome:
    """Some bytes, a report, a dump or a trace."""

    def __init__(self, address: int) -> None:
        self.address = address
        # The module's names may be gone when this is.
        self._free = _LIBRARY.whydiff_free

    def __del__(self) -> None:
        self._free(self.address)

    def content(self) -> bytes:
        header = _Header.from_address(self.address)
        return bytes((ctypes.c_char * header.size).from_address(header.data))

    def text(self) -> str:
        """Names and paths may be any bytes."""
        return self.content().decode(errors="replace")


class Call:
    """Other threads run while it does."""

    def __init__(self, verb: str, subject: Outcome | None = None) -> None:
        self._verb = verb
        self._subject = subject
        self._settings: list[_Setting] = []
        self._arrays: list[ArrayView] = []
        self._views: list[View] = []
        self._is_cancelled = c_bool(False)

    def add(self, key: str, *values: bytes) -> None:
        self._settings += [_Setting(key.encode(), value, len(value)) for value in values]

    def add_array(self, key: str, label: str, name: str | None, dtype: str, view: View) -> None:
        self._arrays.append(array_view(key, label, name, dtype, view))
        self._views.append(view)

    def make(self) -> Outcome:
        settings = (_Setting * len(self._settings))(*self._settings)
        arrays = (ArrayView * len(self._arrays))(*self._arrays)
        subject = self._subject and self._subject.address
        given = settings, len(settings), arrays, len(arrays), self._is_cancelled
        outcome = Outcome(_LIBRARY.whydiff_call(self._verb.encode(), subject, *given))
        status = _Header.from_address(outcome.address).status
        if status == _OUT_OF_MEMORY:
            raise MemoryError
        if status == _ERROR:
            raise Error(outcome.text())
        return outcome

    def make_interruptibly(self, thread: ThreadPoolExecutor | None = None) -> Outcome:
        """Python handles signals only on its main thread, and only between its own steps.

        A worker dies with the thread that started it, so give a `thread` if the subject keeps its workers.
        """
        if threading.current_thread() is not threading.main_thread():
            return self.make()
        with nullcontext(thread) if thread else ThreadPoolExecutor(1, "whydiff") as executor:
            try:
                result = executor.submit(self.make)
                while not result.done():
                    wait([result], _SECONDS_BETWEEN_SIGNALS)
            except BaseException:
                self._is_cancelled.value = True
                executor.shutdown()
                raise
        return result.result()
