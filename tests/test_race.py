"""The race's verdicts and report, on made-up timings."""

import csv
import shutil

import pytest

from asv_bench import report, results
from asv_bench.benchmarks.workloads import WORKLOADS
from asv_bench.headlines import HEADLINES
from asv_bench.report import Result, Row, format_row


def row(name, seconds, quality=1.0):
    times = {"slow": 90, "scikit-learn": 18, "quick": 9}
    peers = {peer: Result(time, 0, 1.0) for peer, time in times.items()} | {"big": "out of memory"}
    return Row(WORKLOADS[name], Result(seconds, 0, quality), peers)


def stored(docs):
    lines = (docs / "results/race.csv").read_text("utf-8").splitlines()
    return {cells["workload"]: cells for cells in csv.DictReader(lines)}


@pytest.fixture
def docs(tmp_path, monkeypatch):
    shutil.copytree(results.DOCS / "results", tmp_path / "results")
    shutil.copy(results.DOCS / "benchmarks.md", tmp_path)
    monkeypatch.setattr(results, "DOCS", tmp_path)
    return tmp_path


def test_the_verdict_is_against_the_fastest_peer_and_needs_equal_quality():
    assert format_row(row("silhouette", 1)).endswith(
        "| quick 9.0, scikit-learn 18.0, slow 90.0, big out of memory | target 8, met"
    )
    assert format_row(row("silhouette", 3)).endswith("target 8, missed")
    assert "unequal quality" in format_row(row("silhouette", 1, quality=1.1))
    assert row("kmeans-defaults", 1, quality=0.5).sound
    assert not row("kmeans-defaults", 1, quality=1.5).sound


def test_a_report_replaces_its_own_rows_and_keeps_the_rest(docs):
    before = stored(docs)
    report.write_report([row("silhouette", 3), row("pdist", 1, quality=1.1)])
    after = stored(docs)
    cells = list(after.pop("silhouette").values())
    assert cells[2:8] == ["3", "3.0", "6.0", "quick", "3.0", "slow 30.0; big out of memory"]
    assert after == {name: before[name] for name in set(before) - {"silhouette", "pdist"}}
    assert "| 3 s | 6.0× | 3.0×, quick |" in (docs / "benchmarks.md").read_text("utf-8")
    assert (docs / "headlines.png").exists()


def test_the_page_shows_the_stored_figures(docs):
    page = (docs / "benchmarks.md").read_text("utf-8")
    report.write_report([])
    assert (docs / "benchmarks.md").read_text("utf-8") == page
    assert set(HEADLINES) <= set(stored(docs))
