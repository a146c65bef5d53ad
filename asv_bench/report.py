"""What a race found for a workload: its verdict for the console, and its row for docs/results."""

import re
from pathlib import Path
from typing import NamedTuple

from .benchmarks.workloads import WORKLOADS, Workload
from .headlines import write_headlines
from .results import format_seconds, replace_rows

HEADER = [
    "workload",
    "call and data",
    "seconds",
    "ratio",
    "scikit-learn ratio",
    "specialist",
    "specialist ratio",
    "other peers",
    "our MB",
    "fastest peer's MB",
    "machine",
]


class Result(NamedTuple):
    seconds: float
    bytes: int
    quality: float


class Row(NamedTuple):
    workload: Workload
    ours: Result
    peers: dict[str, Result | str]

    @property
    def finishers(self) -> dict[str, Result]:
        return {name: peer for name, peer in self.peers.items() if isinstance(peer, Result)}

    @property
    def sound(self) -> bool:
        """Whether our result is as good as that of every peer that finished, and one did."""
        qualities = [peer.quality for peer in self.finishers.values()]
        return bool(qualities) and all(
            self.workload.as_good(self.ours.quality, q) for q in qualities
        )

    @property
    def ratios(self) -> dict[str, float]:
        """Each finisher's time over ours, the fastest first."""
        ratios = {name: peer.seconds / self.ours.seconds for name, peer in self.finishers.items()}
        return dict(sorted(ratios.items(), key=lambda pair: pair[1]))

    @property
    def outcomes(self) -> dict[str, str]:
        """Each peer's ratio, the fastest first, or why it has none."""
        failures = {name: why for name, why in self.peers.items() if isinstance(why, str)}
        return {name: f"{ratio:.1f}" for name, ratio in self.ratios.items()} | failures


def _machine() -> str:
    import numba

    from fastunsup_kernels.vector import VECTOR_BYTES

    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{numba.config.NUMBA_NUM_THREADS} x {(model or ['CPU'])[0]}, {4 * VECTOR_BYTES}-bit"


def format_row(row: Row) -> str:
    workload = row.workload
    met = min(row.ratios.values(), default=0) >= workload.target
    verdict = ("met" if met else "missed") if row.sound else "unequal quality"
    peers = ", ".join(f"{name} {outcome}" for name, outcome in row.outcomes.items())
    ours = f"{format_seconds(row.ours.seconds)}, {row.ours.bytes / 1e6:.0f} MB"
    return f"{workload.name} | {ours} | {peers} | target {workload.target:g}, {verdict}"


def _cells(row: Row) -> list[str]:
    outcomes, ratios = row.outcomes, row.ratios
    fastest = next(iter(ratios))
    specialist = next((name for name in ratios if name != "scikit-learn"), "")
    return [
        row.workload.name,
        row.workload.title.replace("`", ""),
        f"{row.ours.seconds:.3g}",
        outcomes[fastest],
        outcomes.pop("scikit-learn") if "scikit-learn" in ratios else "",
        specialist,
        outcomes.pop(specialist, ""),
        "; ".join(f"{name} {outcome}" for name, outcome in outcomes.items()),
        f"{row.ours.bytes / 1e6:.0f}",
        f"{row.finishers[fastest].bytes / 1e6:.0f}",
        _machine(),
    ]


def write_report(rows: list[Row]) -> None:
    """Replace these workloads' rows, and remove those whose result was not as good as a peer's."""
    unsound = {row.workload.name for row in rows if not row.sound}
    kept = [name for name in WORKLOADS if name not in unsound]
    write_headlines(replace_rows("race", HEADER, [_cells(row) for row in rows if row.sound], kept))
