"""The tables in docs/results, which are the only store of measured figures."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"


def format_seconds(seconds: float) -> str:
    unit, size = next(
        ((u, s) for u, s in [("s", 1), ("ms", 1e-3)] if seconds >= 0.9995 * s), ("µs", 1e-6)
    )
    return f"{seconds / size:.3g} {unit}"


def show(row: list[str]) -> list[str]:
    print(*row, sep=" | ", flush=True)
    return row


def replace_rows(
    table: str, header: Sequence[str], rows: Iterable[list[str]], order: Iterable[str]
) -> dict[str, dict[str, str]]:
    """Replace the rows that start as these do, and keep the others. Returns all, by first cell."""
    path = DOCS / "results" / f"{table}.csv"
    stored = list(csv.reader(path.read_text("utf-8").splitlines()))[1:]
    found = {row[0]: dict(zip(header, row, strict=True)) for row in [*stored, *rows]}
    latest = {key: found[key] for key in order if key in found}
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, header, lineterminator="\n")
        writer.writeheader()
        writer.writerows(latest.values())
    return latest
