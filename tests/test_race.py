"""The race's verdicts and report, on made-up timings."""

from asv_bench import report
from asv_bench.benchmarks.workloads import WORKLOADS
from asv_bench.report import Result, Row, format_row


def row(name, seconds, quality=1.0):
    peers = {"slow": Result(90, 0, 1.0), "quick": Result(9, 0, 1.0), "big": "out of memory"}
    return Row(WORKLOADS[name], Result(seconds, 0, quality), peers)


def test_the_verdict_is_against_the_fastest_peer_and_needs_equal_quality():
    assert "| quick 9 s | 9.0 | 8, met |" in format_row(row("silhouette", 1))
    assert "| 3.0 | 8, **missed** |" in format_row(row("silhouette", 3))
    assert "unequal quality" in format_row(row("silhouette", 1, quality=1.1))
    assert row("kmeans-defaults", 1, quality=0.5).sound
    assert not row("kmeans-defaults", 1, quality=1.5).sound


def test_a_report_replaces_its_own_rows_and_keeps_the_rest(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "PAGE", tmp_path / "page.md")
    report.PAGE.write_text("before\n<!-- race -->\n<!-- end -->\nafter\n")
    report.write_report([row("silhouette", 1), row("pdist", 1)])
    report.write_report([row("pdist", 3)])
    rows = [format_row(row("pdist", 3)), format_row(row("silhouette", 1))]
    assert report.PAGE.read_text().splitlines()[4:] == [*rows, "<!-- end -->", "after"]
    assert (tmp_path / "page.png").exists()
