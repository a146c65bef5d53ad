"""Race workloads against their peers: ``python -m asv_bench.race 'lloyd-*' silhouette --write``."""

import argparse
import os
import sys
from fnmatch import fnmatch
from functools import partial

from fastunsup._base.timing import Failed, run_apart

from .benchmarks.workloads import WORKLOADS, Workload
from .contender import MEMORY_CAP, OURS, measure
from .report import Result, Row, format_row, write_report

TIME_LIMIT_SECONDS = 600
# These pin OpenBLAS to an old kernel, which would flatter us.
UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


def benchmark_environment() -> dict[str, str]:
    return {key: value for key, value in os.environ.items() if key not in UNSET}


def run_contender(workload: Workload, contender: str) -> Result | str:
    """The contender's result, or why there is none."""
    job = partial(measure, workload.name, contender)
    try:
        return Result(**run_apart(job, TIME_LIMIT_SECONDS, MEMORY_CAP, benchmark_environment()))
    except Failed as failure:
        print(f"{workload.name}, {contender}: {failure}", file=sys.stderr)
        return "failed" if ":" in str(failure) else str(failure)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="workload names, with wildcards")
    parser.add_argument("--list", action="store_true", help="only name the workloads")
    parser.add_argument("--write", action="store_true", help="update these rows of docs/results")
    arguments = parser.parse_args()
    chosen = [
        w for name, w in WORKLOADS.items() if any(fnmatch(name, p) for p in arguments.patterns)
    ]
    if not chosen:
        parser.error("no workload matches; see --list")
    rows = []
    for workload in chosen:
        if arguments.list:
            print(f"{workload.name}: {workload.title}")
        elif isinstance(ours := run_contender(workload, OURS), Result):
            peers = {peer: run_contender(workload, peer) for peer in workload.peers}
            rows.append(Row(workload, ours, peers))
            print(format_row(rows[-1]), flush=True)
    if arguments.write:
        write_report(rows)
    return int(
        not arguments.list and (len(rows) < len(chosen) or not all(row.sound for row in rows))
    )


if __name__ == "__main__":
    sys.exit(main())
