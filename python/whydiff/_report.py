"""The JSON report as typed objects."""

import html
import json
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Literal, cast

from . import _core


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One cause. The fields are the JSON report's keys."""

    cause: str
    nodes: list[str]
    tensor: str | None
    index: int | None
    passes: list[str]
    wrong_side: str | None
    confirmed: bool | None
    summary: str
    details: list[str]
    evidence: dict[str, Any]
    advice: str
    step: int | None = None


@dataclass(frozen=True, kw_only=True)
class Metrics:
    """How the target's tensor differs. The errors cover the places where both sides are finite."""

    cosine: float
    relative_l2: float
    max_abs: float
    mean_abs: float
    count: int
    unequal_count: int
    non_finite_mismatches: int


@dataclass(frozen=True, kw_only=True)
class ComparedTensor:
    """A tensor that both sides have. If it has no `metrics`, `problem` says why."""

    index: int
    name: str
    node: str | None
    op_type: str | None
    role: str
    shape: tuple[int, ...]
    meets_requirement: bool
    score: float | None
    metrics: Metrics | None
    problem: str | None


def _fields_in(entry: dict[str, Any], kind: type) -> dict[str, Any]:
    return {field.name: entry.get(field.name) for field in fields(kind)}


def _number(value: Any) -> Any:
    """Strict JSON spells NaN and infinities as strings."""
    return float(value) if isinstance(value, str) else value


def _finding(entry: dict[str, Any]) -> Finding:
    return Finding(**_fields_in({"nodes": [], "passes": [], "details": []} | entry, Finding))


def _tensor(entry: dict[str, Any]) -> ComparedTensor:
    given = _fields_in(entry, ComparedTensor)
    given.update(shape=tuple(entry["shape"]), score=_number(entry.get("score")))
    if "metrics" in entry:
        given["metrics"] = Metrics(
            **{key: _number(value) for key, value in _fields_in(entry["metrics"], Metrics).items()}
        )
    return ComparedTensor(**given)


class _Rendered:
    """Stands for the library's report in a pickle, which then holds only text and opens in any later release."""

    def __init__(self, renderings: dict[str, str]) -> None:
        self._renderings = renderings

    def verdict(self) -> str:
        return self._renderings["verdict"]

    def json(self) -> str:
        return self._renderings["json"]

    def html(self) -> str:
        return self._renderings["html"]

    def text(self, verbose: bool) -> str:
        return self._renderings["verbose" if verbose else "text"]


class Report:
    """What a command found. It is true only for a pass, and prints as the command's output does."""

    def __init__(self, source: _core.Report) -> None:
        self._source: _core.Report | _Rendered = source

    @property
    def verdict(self) -> Literal["pass", "fail", "inconclusive"]:
        return cast(Literal["pass", "fail", "inconclusive"], self._source.verdict())

    @cached_property
    def findings(self) -> list[Finding]:
        """Failing ones come first, in execution order, so the first is the root cause. A pass has one too."""
        return [_finding(entry) for entry in self._document["findings"]]

    @cached_property
    def tensors(self) -> list[ComparedTensor]:
        return [_tensor(entry) for entry in self._document["tensors"]]

    @cached_property
    def notes(self) -> list[str]:
        """What was assumed or inferred."""
        return list(self._document.get("notes", []))

    @cached_property
    def unpaired(self) -> dict[str, list[str]]:
        """Under "reference" and "target", the tensors that only that side has."""
        return dict(self._document["unpaired"])

    @cached_property
    def generation(self) -> dict[str, Any] | None:
        """Of `generate`: the tokens, the texts and each step's divergence, under the JSON's keys."""
        return cast(dict[str, Any] | None, self._document.get("generation"))

    @cached_property
    def fix(self) -> dict[str, Any] | None:
        """Of `fix`: what was written and what changed, under the JSON's keys."""
        return cast(dict[str, Any] | None, self._document.get("fix"))

    def to_text(self, *, verbose: bool = False) -> str:
        return self._source.text(verbose)

    def to_json(self) -> str:
        """What `--json` writes, which has more keys than this object has attributes."""
        return self._source.json()

    def to_html(self) -> str:
        """What `--html` writes."""
        return self._source.html()

    @cached_property
    def _document(self) -> dict[str, Any]:
        return cast(dict[str, Any], json.loads(self.to_json()))

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def __repr__(self) -> str:
        return self.to_text().rstrip()

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles and scripts away from the notebook's.
        return (
            '<iframe title="whydiff report" sandbox="allow-scripts" style="width:100%;height:720px;border:0" '
            f'srcdoc="{html.escape(self.to_html())}"></iframe>'
        )

    def __getstate__(self) -> dict[str, Any]:
        texts = {"text": self.to_text(), "verbose": self.to_text(verbose=True)}
        return {"version": 1, "verdict": self.verdict, "json": self.to_json(), "html": self.to_html(), **texts}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._source = _Rendered(state)
