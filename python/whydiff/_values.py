"""Checks one keyword's value, and spells it for the library.

A wrong type raises a bare TypeError, which `_keywords` words. A wrong value raises Error.
"""

import numbers
import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from ._arguments import Arrays, as_inputs
from ._error import Error

Spelling: TypeAlias = Callable[[str, Any], Sequence[bytes | Arrays]]


def text(_key: str, value: Any) -> list[bytes]:
    if not isinstance(value, str):
        raise TypeError
    return [os.fsencode(value)]


def path(key: str, value: Any) -> list[bytes]:
    spelled = os.fsencode(value)
    # The system would take it to end there.
    if b"\0" in spelled:
        raise TypeError
    if not spelled:
        raise Error(f"{key} is an empty path. Give a file or a folder.")
    return [spelled]


def report_path(key: str, value: Any) -> list[bytes]:
    if value == "-":
        raise Error(f'{key} is "-". Give a file, or print what the result\'s methods return, such as to_json().')
    return path(key, value)


def spec(key: str, value: Any) -> list[bytes]:
    if "\0" in value:
        raise TypeError
    return text(key, value)


def side(key: str, value: Any) -> Sequence[bytes | Arrays]:
    """A SPEC, or what `compare` has made of its tensors."""
    return [value] if isinstance(value, Arrays) else spec(key, value)


def switch(_key: str, value: Any) -> list[bytes]:
    if value not in (True, False):
        raise TypeError
    return [b""] if value else []


def real(_key: str, value: Any) -> list[bytes]:
    if isinstance(value, (str, bytes)):
        raise TypeError
    return [repr(float(value)).encode()]


def real_between(low: float, high: float) -> Spelling:
    def spell(key: str, value: Any) -> list[bytes]:
        spelled = real(key, value)
        if not low <= value <= high:
            raise Error(f"{key} is {value}. Give a number from {low:g} to {high:g}.")
        return spelled

    return spell


def whole(low: int, high: int) -> Spelling:
    def spell(key: str, value: Any) -> list[bytes]:
        if not low <= operator.index(value) <= high:
            raise Error(f"{key} is {value}. Give a whole number from {low} to {high}.")
        return [b"%d" % operator.index(value)]

    return spell


def one_of(*choices: str) -> Spelling:
    def spell(key: str, value: Any) -> list[bytes]:
        chosen = [choice.encode() for choice in choices if [choice.lower().encode()] == text(key, str.lower(value))]
        if not chosen:
            raise Error(f'{key} is "{value}". Give one of: {", ".join(choices)}.')
        return chosen

    return spell


def several(each: Spelling) -> Spelling:
    """One value, or any number of them."""

    def spell(key: str, value: Any) -> list[bytes | Arrays]:
        is_one = isinstance(value, (str, bytes)) or not isinstance(value, Iterable)
        return [spelled for item in ([value] if is_one else value) for spelled in each(key, item)]

    return spell


def fraction(key: str, value: Any) -> list[bytes]:
    """Reports quote it, so it is spelled as it was given."""
    if isinstance(value, str):
        return os.fsencode(value).split(b",")
    return [b"%d" % int(value)] if isinstance(value, numbers.Integral) else real(key, value)


def code(key: str, value: Any) -> list[bytes]:
    return text(key, value) if isinstance(value, str) else [b"%d" % operator.index(value)]


def token_ids(key: str, value: Any) -> list[bytes]:
    ids = [operator.index(each) for each in value]
    if not all(0 <= each < 1 << 63 for each in ids):
        raise Error(f"{key} holds a number that is no token. Give whole numbers from 0 up.")
    return [b",".join(b"%d" % each for each in ids)]


def shapes(_key: str, value: Any) -> list[bytes]:
    if not isinstance(value, Mapping):
        raise TypeError
    return [os.fsencode(f"{name}={'x'.join(str(operator.index(n)) for n in shape)}") for name, shape in value.items()]


def inputs(key: str, value: Any) -> list[bytes | Arrays]:
    return [path(key, sample)[0] if isinstance(sample, str) else sample for sample in as_inputs(value)]
