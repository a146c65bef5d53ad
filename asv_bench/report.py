"""The race's table and chart in docs/. The table is the only store of results."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from .benchmarks.workloads import WORKLOADS, Workload

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"
HEADER = [
    "| workload | call and data | ours | fastest peer | ratio | target "
    "| our memory | peer's | other peers' ratios | machine |",
    "| --- | --- | ---: | --- | ---: | --- | ---: | ---: | --- | --- |",
]
# For the README: the first full-sized workload of each method, whether it meets its target or not.
HEADLINES = """
    lloyd-photo-float32 euclidean-float32 silhouette dbscan-2d hdbscan-2d mean-shift linkage-ward-4d
    birch-4d kmedoids-16d affinity-3k forest apriori-chess gaussian-full tsne-20k umap-20k som
    autoencoder-30d pca-tall kernel-pca choose-k
""".split()  # noqa: SIM905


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


def format_seconds(seconds: float) -> str:
    unit, size = next(
        ((u, s) for u, s in [("s", 1), ("ms", 1e-3)] if seconds >= 0.9995 * s), ("µs", 1e-6)
    )
    return f"{seconds / size:.3g} {unit}"


def _machine() -> str:
    import numba

    from fastunsup_kernels.vector import VECTOR_BYTES

    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{numba.config.NUMBA_NUM_THREADS} x {(model or ['CPU'])[0]}, {4 * VECTOR_BYTES}-bit"


def format_row(row: Row) -> str:
    workload, ours, finishers = row.workload, row.ours, row.finishers
    ratios = {name: peer.seconds / ours.seconds for name, peer in finishers.items()}
    notes = {
        name: f"{ratios[name]:.1f}" if name in ratios else peer for name, peer in row.peers.items()
    }
    fastest = ratio = verdict = memory = ""
    if ratios:
        name = min(ratios, key=ratios.__getitem__)
        fastest, ratio = f"{name} {format_seconds(finishers[name].seconds)}", notes.pop(name)
        verdict = "met" if ratios[name] >= workload.target else "**missed**"
        verdict = verdict if row.sound else "**unequal quality**"
        memory = f"{finishers[name].bytes / 1e6:.0f} MB"
    cells = [
        workload.name,
        workload.title,
        format_seconds(ours.seconds),
        fastest,
        ratio,
        f"{workload.target:g}, {verdict}",
        f"{ours.bytes / 1e6:.0f} MB",
        memory,
        ", ".join(f"{name} {note}" for name, note in notes.items()),
        _machine(),
    ]
    return f"| {' | '.join(cells)} |"


def _draw(lines: list[str], path: Path) -> None:
    from matplotlib.figure import Figure

    cells = [line.strip("| ").split(" | ") for line in lines]
    names, ratios = zip(*((row[0], float(row[4])) for row in cells if row[4]), strict=True)
    targets = [WORKLOADS[name].target for name in names]
    figure = Figure(figsize=(8, 1 + 0.17 * len(names)), layout="constrained")
    axes = figure.subplots()
    colors = ["#2a7f62" if r >= t else "#c8553d" for r, t in zip(ratios, targets, strict=True)]
    bars = axes.barh(names, [ratio - 1 for ratio in ratios], left=1, color=colors)
    axes.bar_label(bars, [f" {ratio:g}" for ratio in ratios], fontsize=7)
    axes.plot(targets, names, "k|", label="target")
    axes.set(xscale="log", xlabel="fastest peer's time / ours", ylim=(len(names), -1))
    axes.set_xlim(min(*ratios, 1) / 1.5, max(*ratios, *targets) * 1.5)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.tick_params(axis="y", labelsize=7)
    axes.legend(loc="upper right")
    figure.savefig(path, dpi=100)


def replace_table(
    name: str, header: list[str], lines: list[str], order: Iterable[str]
) -> dict[str, str]:
    """Replace the rows that start as these do, and keep the others. Returns all, by first cell."""
    text = PAGE.read_text()
    table = re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    found = {
        line[2:].partition(" |")[0]: line for line in table.findall(text)[0].splitlines() + lines
    }
    latest = {key: found[key] for key in order if key in found}
    PAGE.write_text(
        table.sub(lambda _: "\n".join([*header, *latest.values()]) + "\n", text, count=1)
    )
    return latest


def write_report(rows: list[Row]) -> None:
    """Replace these workloads' rows, and redraw the charts."""
    latest = replace_table("race", HEADER, list(map(format_row, rows)), WORKLOADS)
    lines = list(latest.values())
    _draw(lines, PAGE.with_suffix(".png"))
    if headlines := [latest[name] for name in HEADLINES if name in latest]:
        _draw(headlines, PAGE.with_name("headlines.png"))
