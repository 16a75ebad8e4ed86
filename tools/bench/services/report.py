# SPDX-License-Identifier: MIT
"""The samples, their file, and the tables that are made of them."""
import math
from pathlib import Path
from typing import Iterable, Iterator, NamedTuple


class Sample(NamedTuple):
    """A line of the TSV file, whose first five columns memory.gp draws."""
    service: str
    allocator: str
    seconds: float
    mib: float
    phase: str  # start, load, done, idle, end; or else killed or failed
    cpu_seconds: float  # at the end


class Ratio(NamedTuple):
    """The @figure of @subject, over the least of those of @others."""
    subject: str
    figure: str
    others: str
    target_each: float | None = None
    target_mean: float | None = None


ANY_PEER = "leanest peer"
RATIOS = [
    Ratio("libshim-module", "idle", ANY_PEER, target_each=1.15),
    Ratio("libshim-module", "peak", ANY_PEER, target_each=1.15),
    *(Ratio("libshim-module", "idle", peer, target_mean=0.5)
      for peer in ("glibc", "jemalloc", "mimalloc3")),
    *(Ratio("libshim-embedded", figure, "glibc or jemalloc-background",
            target_each=1.25) for figure in ("idle", "peak")),
    Ratio("libshim-background", "idle", "libshim-module", target_each=1.15),
    *(Ratio(f"libshim-{way}", "CPU", "mimalloc3", target_mean=1)
      for way in ("module", "embedded", "background")),
]

# By service, then by allocator: the figures, or the word for why it has none.
Cell = dict[str, float] | str
Table = dict[str, dict[str, Cell]]


def save(samples: list[Sample], path: Path) -> None:
    path.write_text("".join("\t".join(map(str, line)) + "\n"
                            for line in (Sample._fields, *samples)))


def load(path: Path) -> list[Sample]:
    lines = (line.split("\t") for line in path.read_text().splitlines()[1:])
    return [Sample(service, allocator, float(seconds), float(mib), phase,
                   float(cpu))
            for service, allocator, seconds, mib, phase, cpu in lines]


def summarize(trace: list[Sample]) -> Cell:
    if trace[-1].phase != "end":
        return trace[-1].phase
    return {"start": trace[0].mib, "peak": max(sample.mib for sample in trace),
            "idle": trace[-1].mib, "CPU": trace[-1].cpu_seconds}


def tabulate(samples: list[Sample]) -> Table:
    traces: dict[str, dict[str, list[Sample]]] = {}
    for sample in samples:
        row = traces.setdefault(sample.service, {})
        row.setdefault(sample.allocator, []).append(sample)
    return {service: {name: summarize(trace) for name, trace in row.items()}
            for service, row in traces.items()}


def evaluate(ratio: Ratio, row: dict[str, Cell]) -> float | None:
    values = {name: cell[ratio.figure] for name, cell in row.items()
              if isinstance(cell, dict) and cell[ratio.figure]}
    others = ratio.others.split(" or ")
    if ratio.others == ANY_PEER:
        others = [name for name in values if not name.startswith("libshim")]
    if not others or {ratio.subject, *others} - values.keys():
        return None
    return values[ratio.subject] / min(values[name] for name in others)


def judged(value: float | None, target: float | None) -> str:
    if value is None:
        return "-"
    return f"**{value:.2f}**" if target and value > target else f"{value:.2f}"


def ratio_rows(table: Table) -> Iterator[list[str]]:
    for ratio in RATIOS:
        values = [evaluate(ratio, row) for row in table.values()]
        known = [value for value in values if value]
        if not known:
            continue
        mean = math.prod(known) ** (1 / len(known)) if all(values) else None
        yield [f"{ratio.subject} / {ratio.others}", ratio.figure,
               *(judged(value, ratio.target_each) for value in values),
               judged(mean, ratio.target_mean),
               f"each {ratio.target_each}" if ratio.target_each else
               f"mean {ratio.target_mean}"]


def figure_rows(table: Table) -> Iterator[list[str]]:
    for service, row in table.items():
        for name, cell in row.items():
            if isinstance(cell, str):
                yield [service, name, *[cell] * 4]
            else:
                yield [service, name, *(f"{cell[when]:.0f}" for when in
                                        ("start", "peak", "idle")),
                       f"{cell['CPU']:.2f}"]


def print_table(title: str, header: list[str],
                rows: Iterable[list[str]]) -> None:
    """In Markdown: two columns of names, then numbers."""
    lines = [header, *rows]
    if len(lines) == 1:
        return
    widths = [max(map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * (width - 1) + ("-" if i < 2 else ":")
                     for i, width in enumerate(widths)])
    print(f"### {title}\n")
    for line in lines:
        print("|", " | ".join(
            text.ljust(width) if i < 2 else text.rjust(width)
            for i, (text, width) in enumerate(zip(line, widths))), "|")
    print()


def print_report(samples: list[Sample]) -> None:
    table = tabulate(samples)
    print_table("Services", ["Service", "Allocator", "Start, MiB", "Peak, MiB",
                             "Idle, MiB", "CPU, s"], figure_rows(table))
    print_table("Ratios: lower is better, and bold misses its target",
                ["Ratio", "Of", *table, "Geomean", "Target"], ratio_rows(table))
