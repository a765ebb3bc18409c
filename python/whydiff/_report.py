"""The JSON report as typed objects."""

import html
import json
import math
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Literal, cast

from . import _core
from ._keywords import Request

_COMMON_KEYS = ("schema", "verdict", "command", "findings", "notes")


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
    commands: list[str] = field(default_factory=list)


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
    """A tensor that both sides have. If it has no `metrics`, `problem` says why.

    The table that `advise` reads has no shapes or counts. Those are then None, and an error that it lacks is NaN.
    """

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
    return {member.name: entry.get(member.name) for member in fields(kind)}


def _number(value: Any) -> Any:
    """Strict JSON spells NaN and infinities as strings."""
    return float(value) if isinstance(value, str) else value


def _finding(entry: dict[str, Any]) -> Finding:
    return Finding(**_fields_in({"nodes": [], "passes": [], "details": [], "commands": []} | entry, Finding))


def _tensor(entry: dict[str, Any]) -> ComparedTensor:
    given = _fields_in(entry, ComparedTensor)
    given.update(shape=tuple(entry["shape"]) if "shape" in entry else None, score=_number(entry.get("score")))
    if "metrics" in entry:
        metrics = dict.fromkeys(("cosine", "relative_l2", "max_abs", "mean_abs"), math.nan) | entry["metrics"]
        given["metrics"] = Metrics(**{key: _number(value) for key, value in _fields_in(metrics, Metrics).items()})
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

    def __init__(self, source: _core.Report, verbose: bool = False) -> None:
        self._source: _core.Report | _Rendered = source
        self._verbose = verbose

    @property
    def verdict(self) -> Literal["pass", "fail", "inconclusive"]:
        return cast(Literal["pass", "fail", "inconclusive"], self._source.verdict())

    @cached_property
    def findings(self) -> list[Finding]:
        """Failing ones come first, in execution order, so the first is the root cause. A pass has one too."""
        return [_finding(entry) for entry in self._document["findings"]]

    @cached_property
    def tensors(self) -> list[ComparedTensor]:
        return [_tensor(entry) for entry in self._document.get("tensors", [])]

    @cached_property
    def notes(self) -> list[str]:
        """What was assumed or inferred."""
        return list(self._document.get("notes", []))

    @cached_property
    def unpaired(self) -> dict[str, list[str]]:
        """Under "reference" and "target", the tensors that only that side has."""
        return dict(self._document.get("unpaired", {"reference": [], "target": []}))

    @cached_property
    def generation(self) -> dict[str, Any] | None:
        """Of `generate`: the tokens, the texts and each step's divergence, under the JSON's keys."""
        return self._document.get("generation")

    @cached_property
    def fix(self) -> dict[str, Any] | None:
        """Of `fix`: what was written and what changed, under the JSON's keys."""
        return self._document.get("fix")

    @cached_property
    def soak(self) -> dict[str, Any] | None:
        """Of `soak`: how requests were handled, how many were wrong, and their speed, under the JSON's keys."""
        return self._document.get("soak")

    @cached_property
    def kernel(self) -> dict[str, Any] | None:
        """Of `kernel`, and of `compare` with `time_axis`: how the difference grows, under the JSON's keys."""
        return self._document.get("kernel")

    @cached_property
    def ascend(self) -> dict[str, Any] | None:
        """Of `advise`: what Ascend's own advisor would say, under the JSON's keys."""
        return self._document.get("ascend")

    @cached_property
    def doctor(self) -> dict[str, Any] | None:
        """Of `doctor`: the keys that it adds to the JSON, such as "devices", "drivers" or "explanations"."""
        if self._document.get("command") != "doctor":
            return None
        return {key: value for key, value in self._document.items() if key not in _COMMON_KEYS}

    def to_text(self, *, verbose: bool | None = None) -> str:
        """What the command prints. By default it is verbose if the call was."""
        return self._source.text(self._verbose if verbose is None else verbose)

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
        texts = {
            "text": self.to_text(verbose=False),
            "verbose": self.to_text(verbose=True),
            "is_verbose": self._verbose,
        }
        return {"version": 1, "verdict": self.verdict, "json": self.to_json(), "html": self.to_html(), **texts}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._source = _Rendered(state)
        self._verbose = state.get("is_verbose", False)


def report_on(request: Request) -> Report:
    return Report(_core.Report(_core.send(request)), request.is_verbose)
