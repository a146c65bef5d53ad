from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from sklearn.feature_extraction.text import TfidfVectorizer

from fastunsup import describe_clusters

from ..optional import pl
from ..strategies import RANDOM, tables

PEOPLE = {
    "spend": [10.0, 12, None, 14, 9000, 9500, 9900, 50],
    "home": ["rent", "rent", "rent", None, "own", "own", "own", "rent"],
    "joined": np.array(
        [
            "2020-01-01",
            "2020-01-03",
            "2020-01-05",
            "2020-01-07",
            "2010-01-01",
            "2010-01-02",
            "2010-01-03",
            "2015-01-01",
        ],
        "M8[us]",
    ),
    "size": [1, 2, 1, 2, 1, 2, 1, 2],
}
LABELS = [0, 0, 0, 0, 1, 1, 1, -1]


@given(tables(rows=(2, 60)), RANDOM)
def test_medians_and_strengths_are_the_definitions(X, random):
    X, labels = X[:, :5].astype(float), random.integers(0, 3, len(X))
    for cluster in describe_clusters(X, labels, n_traits=5):
        inside, outside = X[labels == cluster.label], X[labels != cluster.label]
        np.testing.assert_allclose(
            list(cluster.typical.values()), np.median(inside, axis=0), atol=1e-12
        )
        deltas = np.sign(inside[:, None] - outside).sum(axis=(0, 1)) / max(
            len(inside) * len(outside), 1
        )
        found = {int(trait.feature[1:]): trait.strength for trait in cluster.traits}
        np.testing.assert_allclose(list(found.values()), deltas[list(found)])
        assert set(np.flatnonzero(np.abs(deltas) > 0.11)) <= set(found)
        assert (labels[cluster.examples] == cluster.label).all()


@pytest.mark.parametrize(
    "frame",
    [pd.DataFrame(PEOPLE).astype({"home": "category"}), pl.DataFrame(PEOPLE)],
    ids=["pandas", "polars"],
)
def test_a_frame_is_described_in_its_own_units_and_names(frame):
    report = describe_clusters(frame, LABELS)
    assert report[1].typical == {
        "spend": 9500,
        "home": "own",
        "joined": np.datetime64("2010-01-02"),
        "size": 1,
    }
    assert {trait.feature for trait in report[1].traits} == {"spend", "home", "joined"}
    for text in (
        "Cluster 1: 3 rows (37.5%)",
        "spend is higher: typically 9500, against 50 overall",
        "joined is lower: typically 2010-01-02,",
        "Noise: 1 row ",
    ):
        assert text in repr(report)
    for backend in "pandas", "polars":
        assert list(report.to_frame(backend).columns) == [
            "cluster",
            "size",
            "share",
            "traits",
            "spend",
            "home",
            "joined",
            "size_",
        ]
    traits = describe_clusters(frame, LABELS, categorical="size", n_traits=9)[1].traits
    assert ("size", 1) in [trait[:2] for trait in traits]


@pytest.mark.parametrize(
    ("column", "text"),
    [
        ([0, 0, 1, 0, 0, 0], "higher: on average 0.3333, against 0.1667"),
        ([None] * 3 + [1.0] * 3, "is missing in 100% of rows, against 50%"),
        ([2018, 2019, 2020, 2021, 2022, 2023], "typically 2019,"),
        ([Decimal(n) for n in range(6)], "lower: typically 1, against 2.5"),
        ([date(2020, 1, n) for n in range(1, 7)], "lower: typically 2020-01-02,"),
        (pd.period_range("2020-01", periods=6, freq="M"), "lower: typically 2020-02-01,"),
        ([timedelta(n) for n in range(6)], "typically 1 day, 0:00:00,"),
    ],
)
def test_each_kind_of_column_reads_truly(column, text):
    assert text in repr(describe_clusters(pd.DataFrame({"a": column}), [0, 0, 0, 1, 1, 1]))


def test_sparse_text_is_described_by_its_keywords():
    texts = [
        "the puck on ice",
        "the ice rink",
        "ice and the puck",
        "the bat and ball",
        "a ball",
        "the ball park",
    ]
    vectorizer = TfidfVectorizer()
    X = vectorizer.fit_transform(texts)
    report = describe_clusters(
        X,
        ["hockey"] * 3 + ["baseball"] * 3,
        feature_names=vectorizer.get_feature_names_out(),
        n_traits=2,
    )
    assert [trait.feature for trait in report["hockey"].traits] == ["ice", "puck"]
    assert "ball appears in 100% of rows, against 50% overall" in repr(report)
    assert report["hockey"].examples[0] == 2
    assert report["hockey"].typical["ice"] == pytest.approx(
        X[:3, vectorizer.vocabulary_["ice"]].mean()
    )


def test_users_text_cannot_break_the_lines():
    text = repr(describe_clusters(pd.DataFrame({"a\nb": ["x\x1b[2J", "y"]}), ["p\nq", "r"]))
    assert len(text.splitlines()) == 6
    assert "\x1b" not in text


@pytest.mark.parametrize(
    ("X", "options", "cause"),
    [
        ([[1], [2], [3]], {}, "inconsistent"),
        ([[1], [np.inf]], {}, "infinity"),
        ([[1], ["a"]], {}, "mixes"),
        ([[1], [2]], {"feature_names": ["a", "b"]}, "2 names"),
        ([[1, 1], [2, 2]], {"feature_names": ["a", "a"]}, "Two features"),
        ([[1], [2]], {"categorical": ["b"]}, "no features' names"),
    ],
)
def test_errors_name_their_cause(X, options, cause):
    with pytest.raises(ValueError, match=cause):
        describe_clusters(X, [0, 1], **options)


def test_the_last_bits_of_a_constant_column_set_no_cluster_apart():
    labels = np.arange(200) % 2
    report = describe_clusters(1 + labels[:, None] * 2.0**-52, labels)
    assert not any(cluster.traits for cluster in report)
