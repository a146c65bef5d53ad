"""Rank calls by their ratio to a peer: ``python -m asv_bench.sweep 'KMeans*' --write``."""

import argparse
import json
import statistics
import subprocess
import sys
from fnmatch import fnmatch
from typing import Any

from ..contender import OURS
from ..race import TIME_LIMIT_SECONDS, benchmark_environment
from ..results import replace_rows, show
from .inputs import INPUTS
from .side import CALLS

HEADER = [
    "call",
    "peer",
    "usual rows",
    "inputs",
    "median ratio",
    "least ratio",
    "at 10x rows: time, memory",
    "every loss",
]


def run_side(side: str, cases: list[tuple[str, str]]) -> list[Any]:
    """For each case, its seconds and bytes, or why there are none."""
    done = subprocess.run(
        [sys.executable, "-m", "asv_bench.sweep.side", side],
        input=json.dumps(cases),
        stdout=subprocess.PIPE,
        text=True,
        env=benchmark_environment(),
        timeout=2 * TIME_LIMIT_SECONDS,
        check=True,
    )
    return list(map(json.loads, done.stdout.splitlines()))


def _cells(name: str, results: dict[str, tuple[Any, Any]]) -> list[str]:
    timed = {i: pair for i, pair in results.items() if str not in map(type, pair)}
    ratios = dict(
        sorted(((i, p[0] / o[0]) for i, (o, p) in timed.items()), key=lambda pair: pair[1])
    )
    worst, growth = next(iter(ratios)), ""
    ours = {i: pair[0] for i, pair in results.items() if not isinstance(pair[0], str)}
    if {"usual", "10x rows"} <= set(ours):
        (before, _), (after, extra) = ours["usual"], ours["10x rows"]
        growth = f"{after / before:.0f}x, {extra / 1e6:.0f} MB"
    return [
        name,
        CALLS[name].peer.partition(".")[0],
        f"{CALLS[name].n:,}",
        str(len(ratios)),
        f"{statistics.median(ratios.values()):.1f}",
        f"{ratios[worst]:.1f}, {worst}",
        growth,
        "; ".join(f"{i} {ratio:.2f}" for i, ratio in ratios.items() if ratio < 1),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="calls, with wildcards")
    parser.add_argument("--inputs", nargs="*", default=list(INPUTS), choices=list(INPUTS))
    parser.add_argument("--write", action="store_true", help="update these rows of docs/results")
    arguments = parser.parse_args()
    names = [name for name in CALLS if any(fnmatch(name, p) for p in arguments.patterns)]
    cases = [
        (name, kind)
        for name in names
        for kind in arguments.inputs
        if INPUTS[kind].needs in ("", *CALLS[name].traits.split())
    ]
    results: dict[str, dict[str, Any]] = {name: {} for name in names}
    for (name, kind), *pair in zip(
        cases, run_side(OURS, cases), run_side("peer", cases), strict=True
    ):
        results[name][kind] = pair
        print(json.dumps([name, kind, *pair]), file=sys.stderr)
    compared = {
        n: r for n, r in results.items() if any(str not in map(type, p) for p in r.values())
    }
    rows = [show(_cells(*item)) for item in compared.items()]
    if arguments.write:
        replace_rows("sweep", HEADER, rows, CALLS)


if __name__ == "__main__":
    main()
