"""Scores the rows' kept reports, and prints the table with every miss below it."""

from collections import Counter
from dataclasses import dataclass, field

import onnx

from .graphs import label
from .row import Row
from .scoring import Blame, Report, arithmetic, blames, device_share, innocents, names, refusal, replayed_share

COLUMNS = [
    "stack",
    "model",
    "innocents: live",
    "dump",
    "beside faults",
    "replayed: live",
    "dump",
    "on the device",
    "faults named",
    "arithmetic: live",
    "dump",
]
NOT_MEASURED = "-"
REFUSED = "cannot run"
CHARACTERS_QUOTED = 300


@dataclass
class Score:
    """A row's. The dictionaries are by part, `live` or `dump`, and lack those that were not judged."""

    innocents: dict[str, int] = field(default_factory=dict)
    replayed: dict[str, float] = field(default_factory=dict)
    # How many expected fields were `right`, `left out` and `WRONG`.
    arithmetic: dict[str, Counter[str]] = field(default_factory=dict)
    refused: set[str] = field(default_factory=set)
    on_device: float | None = None
    planted: int = 0
    named: int = 0
    remarks: list[str] = field(default_factory=list)

    def refuse(self, part: str, name: str, reason: str) -> None:
        self.refused.add(part)
        self.remarks.append(f"{name}: {REFUSED}: {' '.join(reason.split())[:CHARACTERS_QUOTED]}")

    def count_innocents(self, part: str, name: str, blamed: list[Blame], graph: onnx.GraphProto) -> None:
        self.innocents[part] = self.innocents.get(part, 0) + len(blamed)
        types = {label(node): node.op_type for node in graph.node}
        groups: dict[str, list[Blame]] = {}
        for blame in blamed:
            steps = "+".join(types.get(node, node) for node in blame.nodes)
            groups.setdefault(f"{blame.cause} in {steps[:CHARACTERS_QUOTED]}", []).append(blame)
        for what, group in groups.items():
            self.remarks.append(f"{name}: innocent: {len(group)} x {what}, first at {''.join(group[0].nodes[:1])}")


def score_healthy(row: Row, part: str, report: Report, graph: onnx.GraphProto, buggy: list[str], score: Score) -> None:
    score.count_innocents(part, part, innocents(report, graph, buggy=buggy), graph)
    score.replayed[part] = replayed_share(report, graph)
    score.arithmetic[part] = Counter()
    expected = {name: fact.value for name, fact in row.stack.arithmetic.items()}
    for name, said in arithmetic(report, expected).items():
        outcome = "right" if said == expected[name] else "WRONG" if said else "left out"
        score.arithmetic[part][outcome] += 1
        if outcome != "right":
            score.remarks.append(f"{part}: {name} is {expected[name]}, and the report says {said or 'nothing'}")
    if report["verdict"] != "pass":
        causes = dict.fromkeys(finding["cause"] for finding in report["findings"])
        score.remarks.append(f"{part}: the verdict is {report['verdict']} ({', '.join(causes)})")


def score_faulty(row: Row, name: str, report: Report, graph: onnx.GraphProto, buggy: list[str], score: Score) -> None:
    faults = row.read(f"{name}.faults.json")
    score.count_innocents("faults", name, innocents(report, graph, [one["node"] for one in faults], buggy), graph)
    for fault in faults:
        is_named = any(names(blame, fault["node"], graph) for blame in blames(report))
        score.planted += 1
        score.named += is_named
        if not is_named:
            score.remarks.append("{}: missed: {kind} of {size:.1%} in {op_type} {node}".format(name, **fault))
    if "error" in report:
        score.remarks.append(f"{name}: whydiff failed: {refusal(report)}")


def score_row(row: Row, seed: int) -> Score:
    score = Score()
    if not row.folder.exists():
        return score
    graph = onnx.load(row.model).graph
    buggy = list(row.read("buggy.json"))
    if buggy:
        score.remarks.append(f"a known bug excuses {len(buggy)} nodes, first {buggy[0]}")
    live, healthy = row.read("live.json"), row.read("healthy.report.json")
    for part, report, reason in (("live", live, ""), ("dump", healthy, refusal(row.read("healthy.dump.json")))):
        if reason := reason or refusal(report):
            score.refuse(part, part, reason)
        elif report:
            score_healthy(row, part, report, graph, buggy, score)
    score.on_device = device_share(live)
    for name in row.dumps(f"faulty-{seed}-*"):
        if reason := refusal(row.read(f"{name}.dump.json")):
            score.refuse("faults", name, reason)
        elif report := row.read(f"{name}.report.json"):
            score_faulty(row, name, report, graph, buggy, score)
    return score


def cells(score: Score) -> list[str]:
    def absent(part: str) -> str:
        return REFUSED if part in score.refused else NOT_MEASURED

    def fields(counts: Counter[str] | None) -> str:
        return ", ".join(f"{count} {outcome}" for outcome, count in (counts or {}).items()) or NOT_MEASURED

    def share(value: float | None) -> str:
        return NOT_MEASURED if value is None else f"{value:.1%}"

    return [
        *(str(score.innocents.get(part, absent(part))) for part in ("live", "dump", "faults")),
        *(share(score.replayed.get(part)) for part in ("live", "dump")),
        share(score.on_device),
        f"{score.named} of {score.planted}" if score.planted else absent("faults"),
        *(fields(score.arithmetic.get(part)) for part in ("live", "dump")),
    ]


def print_table(rows: list[Row], seed: int) -> None:
    scores = [score_row(row, seed) for row in rows]
    print(f"| {' | '.join(COLUMNS)} |\n|---|---|{'--:|' * (len(COLUMNS) - 4)}---|---|")
    for row, score in zip(rows, scores, strict=True):
        print(f"| {' | '.join([row.stack.name, row.model_name, *cells(score)])} |")
    replayed = [share for score in scores for share in score.replayed.values()]
    fields = sum((counts for score in scores for counts in score.arithmetic.values()), Counter[str]())
    print(f"\nInnocent operators blamed: {sum(sum(score.innocents.values()) for score in scores)}")
    print(f"Least share replayed: {f'{min(replayed):.1%}' if replayed else NOT_MEASURED}")
    print(f"Faults named: {sum(score.named for score in scores)} of {sum(score.planted for score in scores)}")
    print(f"Fields of arithmetic: {fields['right']} right, {fields['left out']} left out, {fields['WRONG']} wrong\n")
    for row, score in zip(rows, scores, strict=True):
        for remark in score.remarks:
            print(f"{row.name}  {remark}")
