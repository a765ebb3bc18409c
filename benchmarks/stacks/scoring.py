"""Holds whydiff's reports against what is known of the model, the stack and the planted faults."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import onnx
from simulated.scoring import BLAMING

from .graphs import QUANTIZERS, label, operators, varying_nodes

Report = dict[str, Any]

# GELU, spelled out, has this many operators. A longer step says too little about where a fault is.
LONGEST_STEP = 5
# A bug may be in the kernel that replaces a norm, spelled out.
LONGEST_FUSION = 10
NAMING = {"wrong-operator", "graph-rewrite"}
NOT_RUN = {"runtime-error", "crash", "hang", "silent-exit"}


@dataclass(frozen=True)
class Blame:
    cause: str
    nodes: tuple[str, ...]


def refusal(report: Report) -> str:
    """Why the stack did not run the model. Empty if it did."""
    if "error" in report:
        return str(report["error"]["message"])
    failed = (finding for finding in report.get("findings", []) if finding["cause"] in NOT_RUN)
    return next((" ".join([finding["summary"], *finding.get("details", [])]) for finding in failed), "")


def blames(report: Report) -> Iterator[Blame]:
    """One for each place that a finding blames."""
    for finding in report.get("findings", []):
        if finding["cause"] in BLAMING:
            for instance in finding.get("evidence", {}).get("instances", [finding]):
                yield Blame(finding["cause"], tuple(instance.get("nodes", [])))


def names(blame: Blame, node: str, graph: onnx.GraphProto, longest: int = LONGEST_STEP) -> bool:
    size = sum(label(operator) in blame.nodes for operator in operators(graph))
    return blame.cause in NAMING and node in blame.nodes and size <= longest


def innocents(
    report: Report, graph: onnx.GraphProto, guilty: Collection[str] = (), buggy: Collection[str] = ()
) -> list[Blame]:
    """The blames that name no node with a planted fault or a known bug."""
    longest = dict.fromkeys(guilty, LONGEST_STEP) | dict.fromkeys(buggy, LONGEST_FUSION)
    return [blame for blame in blames(report) if not any(names(blame, node, graph, longest[node]) for node in longest)]


def replayed_share(report: Report, graph: onnx.GraphProto) -> float:
    """An operator counts if exact replayed it, in a step that is short enough to name it.

    Unlike the report's own count, this leaves out whatever the report does not mention.
    """
    scored = {tensor["name"] for tensor in report.get("tensors", []) if "score" in tensor}
    skipped = {entry["node"] for key in ("unchecked", "weakly_checked") for entry in report.get(key, [])}
    # For each tensor, the fewest operators between it and one that has a score.
    distance = dict.fromkeys(scored, 0)
    replayed = 0
    for node in reversed(varying_nodes(graph)):
        ahead = [distance[name] for name in node.output if name in distance]
        if not ahead or label(node) in skipped:
            continue
        length = min(ahead) + (node.op_type not in QUANTIZERS)
        replayed += node.op_type not in QUANTIZERS and length <= LONGEST_STEP
        for name in node.input:
            distance[name] = min(length, distance.get(name, length))
    return replayed / len(operators(graph))


def device_share(report: Report) -> float | None:
    """Of the nodes that a provider ran itself."""
    fallback = report.get("target", {}).get("placement", {}).get("fallback_share")
    return None if fallback is None else 1 - float(fallback)


def arithmetic(report: Report, expected: Mapping[str, str]) -> dict[str, str | None]:
    """What the report says of each expected field, if anything."""
    return {field: report.get("target", {}).get("arithmetic", {}).get(field) for field in expected}
