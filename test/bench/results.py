"""Holds figures against their goals, and writes them as text and as Markdown."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from servers import BUILDS, PEERS

Sample = dict[str, float]
COLUMNS = (*BUILDS, *PEERS, "floor")


@dataclass
class Result:
    name: str
    work: str
    unit: str
    cells: dict[str, str]
    goal: str = ""
    met: bool | None = None  # None without a goal, or without the peer that it needs
    ratio: float | None = None  # above 1 when miftah beats the best peer
    wanted_ratio: float | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        return {True: "met", False: "short", None: ""}[self.met]

    @property
    def ratio_text(self) -> str:
        return "" if self.ratio is None else f"{self.ratio:.2f}x"


def number(value: float) -> str:
    """Three significant digits."""
    if math.isinf(value):
        return "timed out"
    rounded = float(f"{value:.3g}")
    for scale, suffix in ((1e6, "M"), (1e3, "k")):
        if abs(rounded) >= scale:
            return f"{rounded / scale:g}{suffix}"
    return f"{rounded:g}"


def column(samples: Mapping[str, Sample], figure: str, scale: float = 1) -> dict[str, float]:
    return {name: sample[figure] * scale for name, sample in samples.items()}


def plain(name: str, work: str, unit: str, figures: Mapping[str, float]) -> Result:
    return Result(name, work, unit, {server: number(figure) for server, figure in figures.items()})


def note_baseline(result: Result, figures: Mapping[str, float], more_is_better: bool) -> None:
    """As with peers, a ratio above 1 means that miftah is ahead."""
    pair = [figures.get(build, 0) for build in BUILDS]
    if all(0 < figure < math.inf for figure in pair):
        ratio = pair[0] / pair[1] if more_is_better else pair[1] / pair[0]
        result.notes.append(f"{ratio:.2f}x against the baseline")


def at_most(name: str, work: str, unit: str, figures: Mapping[str, float], limit: float) -> Result:
    result = plain(name, work, unit, figures)
    result.goal, result.met = f"{limit:g} or less", figures["miftah"] <= limit
    note_baseline(result, figures, more_is_better=False)
    return result


def judge(result: Result, scores: Mapping[str, float], times: float | None) -> Result:
    """Holds miftah's score against `times` the best peer's, where more is better."""
    if times:
        result.goal, result.wanted_ratio = "ahead" if times == 1 else f"{times:g}x", times
    if peers := [scores[peer] for peer in PEERS if peer in scores]:
        result.ratio = scores["miftah"] / max(peers)
        result.met = result.ratio >= times if times else None
    note_baseline(result, scores, more_is_better=True)
    return result


def quicker(name: str, work: str, unit: str, figures: Mapping[str, float], times: float) -> Result:
    scores = {server: 1 / figure for server, figure in figures.items()}
    return judge(plain(name, work, unit, figures), scores, times)


def throughput(name: str, work: str, samples: Mapping[str, Sample], times: float | None,
               by_wall_clock: bool = False) -> Result:
    per_cpu = {server: 1e9 / ns for server, ns in column(samples, "server_ns_per_request").items()}
    wall = column(samples, "per_second")
    cells = {server: f"{number(per_cpu[server])} ({number(wall[server])})" for server in samples}
    result = Result(name, work, "per CPU-second (per second)", cells)
    own = samples["miftah"]
    busy = wall["miftah"] / per_cpu["miftah"]
    result.notes.append(f"{own['server_ns_per_request']:,.0f} ns each, {busy:.0%} busy")
    if "p99_seconds" in own:
        median, p99 = (number(own[figure] * 1e3) for figure in ("median_seconds", "p99_seconds"))
        result.notes.append(f"latency {median} ms, p99 {p99} ms")
    judge(result, wall if by_wall_clock else per_cpu, times)
    if by_wall_clock:
        result.goal += ", by wall clock"
    return result


def accept_floor(result: Result, samples: Mapping[str, Sample]) -> None:
    """Where the kernel's share is most of the cost, coming close to it meets the goal too."""
    share = samples["floor"]["server_ns_per_request"] / samples["miftah"]["server_ns_per_request"]
    result.goal += ", or 90% of the floor"
    result.met = share >= 0.9 or result.met
    result.notes.append(f"{share:.0%} of the floor")


def as_text(result: Result) -> str:
    outcome = [result.ratio_text, f"goal: {result.goal}" if result.goal else "", result.verdict.upper()]
    figures = ", ".join(f"{server} {cell}" for server, cell in result.cells.items())
    lines = [f"{result.name:<26} " + "  ".join(filter(None, outcome)), result.work,
             f"{result.unit}: {figures}"]
    return "\n    ".join(filter(None, [*lines, "; ".join(result.notes)]))


def as_markdown(results: Sequence[Result], preamble: Sequence[str]) -> str:
    servers = [server for server in COLUMNS if any(server in result.cells for result in results)]
    head = ["Row", "Work", "Unit", *servers, "Ratio", "Goal", "Verdict", "Notes on miftah"]
    table = [head, ["---"] * len(head)]
    for result in results:
        table.append([f"`{result.name}`", result.work, result.unit,
                      *(result.cells.get(server, "") for server in servers),
                      result.ratio_text, result.goal, result.verdict, "; ".join(result.notes)])
    return "\n".join([*(f"- {line}" for line in preamble), "",
                      *(f"| {' | '.join(cells)} |" for cells in table), ""])
