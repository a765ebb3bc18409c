"""What `dump` and `inspect` return."""

import json
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, cast

from . import _core
from ._keywords import Request


@dataclass(frozen=True, kw_only=True)
class ListedTensor:
    """One tensor. The fields are the JSON's keys, and are None where the file does not say."""

    index: int
    name: str
    role: str | None
    dtype: str | None
    shape: str | None
    """Text such as "1x3x224x224", since a model's axes may have names."""
    node: str | None


class Listing:
    """The tensors of a dump or a model. It has no verdict, and prints as the command's output does."""

    def __init__(self, source: _core.Report, verbose: bool) -> None:
        self._texts = {"json": source.json(), "text": source.text(False), "verbose": source.text(True)}
        self._verbose = verbose

    @property
    def path(self) -> str:
        return str(self._document["path"])

    @cached_property
    def tensors(self) -> list[ListedTensor]:
        names = [field.name for field in fields(ListedTensor)]
        return [ListedTensor(**{name: entry.get(name) for name in names}) for entry in self._document["tensors"]]

    @property
    def producer(self) -> dict[str, Any] | None:
        """Of `dump`: the runtime and the device that ran the model, under the JSON's keys."""
        return self._document.get("producer")

    @property
    def notes(self) -> list[str]:
        """What was assumed, and what is missing."""
        return list(self._document.get("notes", []))

    def to_text(self, *, verbose: bool | None = None) -> str:
        """What the command prints. By default it is verbose if the call was."""
        return self._texts["verbose" if (self._verbose if verbose is None else verbose) else "text"]

    def to_json(self) -> str:
        """What `--json` writes."""
        return self._texts["json"]

    @cached_property
    def _document(self) -> dict[str, Any]:
        return cast(dict[str, Any], json.loads(self.to_json()))

    def __repr__(self) -> str:
        return self.to_text().rstrip()


def listing_of(request: Request) -> Listing:
    return Listing(_core.Report(_core.send(request)), request.is_verbose)
