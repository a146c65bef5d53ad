from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from scipy import sparse, stats
from sklearn.feature_extraction.text import TfidfVectorizer

from fastunsup import describe_clusters
from fastunsup.selection._chance import chance_of_hits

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
# Eight rows could differ in any way by chance.
PEOPLE = {name: np.tile(v, 40) if name == "joined" else v * 40 for name, v in PEOPLE.items()}
LABELS = [0, 0, 0, 0, 1, 1, 1, -1] * 40


@settings(max_examples=25)
@given(tables(rows=(2, 60)), RANDOM)
def test_medians_and_strengths_are_the_definitions(X, random):
    # Repeated, so that any difference that is worth telling is beyond chance.
    X, labels = X[:, :5].astype(float), random.integers(0, 3, len(X))
    report = describe_clusters(X.repeat(2000, axis=0), labels.repeat(2000), n_traits=5)
    for cluster in report:
        inside, outside = X[labels == cluster.label], X[labels != cluster.label]
        np.testing.assert_allclose(
            list(cluster.typical.values()), np.median(inside, axis=0), atol=1e-12
        )
        deltas = np.sign(inside[:, None] - outside).sum(axis=(0, 1)) / max(
            len(inside) * len(outside), 1
        )
        found = {int(trait.feature[1:]): trait for trait in cluster.traits}
        for j, trait in found.items():
            expected = deltas[j]
            if trait.between:
                low, high = trait.between
                held = (low <= X[:, j]) & (X[:, j] <= high)
                own = held[labels == cluster.label].mean()
                expected = own - held[labels != cluster.label].mean()
                assert (trait.inside, trait.overall) == pytest.approx((own, held.mean()))
                assert expected > abs(deltas[j]) - 1e-9
            assert trait.strength == pytest.approx(expected)
        assert set(np.flatnonzero(np.abs(deltas) > 0.11)) <= set(found)
        assert (labels.repeat(2000)[cluster.examples] == cluster.label).all()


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
        "Cluster 1: 120 rows (37.5%)",
        "spend is higher: typically 9500, against 50 overall",
        "joined is lower: typically 2010-01-02,",
        "Noise: 40 rows ",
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
    frame = pd.concat([pd.DataFrame({"a": column})] * 20)
    assert text in repr(describe_clusters(frame, [0, 0, 0, 1, 1, 1] * 20))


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
    X = vectorizer.fit_transform(texts * 10)
    report = describe_clusters(
        X,
        (["hockey"] * 3 + ["baseball"] * 3) * 10,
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
    text = repr(
        describe_clusters(
            pd.DataFrame({"a\nb": ["x\x1b[2J", "y"] * 9}, ["i\nj"] * 18), ["p\nq", "r"] * 9
        )
    )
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
        ([[1], [2]], {"categorical": ["b"]}, "'b', which is no column's name"),
    ],
)
def test_errors_name_their_cause(X, options, cause):
    with pytest.raises(ValueError, match=cause):
        describe_clusters(X, [0, 1], **options)


def test_the_last_bits_of_a_constant_column_set_no_cluster_apart():
    labels = np.arange(200) % 2
    report = describe_clusters(1 + labels[:, None] * 2.0**-52, labels)
    assert not any(cluster.traits for cluster in report)


def test_a_middle_tier_is_described_by_its_range():
    labels = np.repeat(range(5), 100)
    age = np.random.default_rng(0).normal(5 + 20 * labels, 2).round()
    report = describe_clusters(pd.DataFrame({"age": age, "stars": labels + 1}), labels)
    assert [bool(cluster.traits[0].between) for cluster in report] == [0, 1, 1, 1, 0]
    assert "stars is 3 in 100% of rows, against 20% overall" in repr(report)
    low, high = np.sort(age[labels == 2])[[5, -6]]
    assert f"age is between {low:.0f} and {high:.0f} in 9" in repr(report)


def test_a_cluster_is_not_described_by_anothers_missing_values():
    labels = np.arange(300) % 3
    income = np.where(labels == 2, np.nan, np.arange(300))
    frame = pd.DataFrame({"income": income, "home": np.where(labels == 2, None, "own")})
    report = describe_clusters(frame, labels)
    assert [[trait.category for trait in c.traits] for c in report] == [[], [], ["missing"] * 2]


def test_examples_are_named_by_the_index():
    frame = pd.DataFrame({"a": [1, 2, 3, 7, 8, 9]}, index=list("uvwxyz"))
    report = describe_clusters(frame, [0, 0, 0, 1, 1, 1], n_examples=1)
    assert (report[1].examples, report[1].example_labels) == ([4], ["y"])
    assert "at index 'y'" in repr(report)


@pytest.mark.parametrize(
    "make",
    [
        lambda random: random.lognormal(size=(100, 12)),
        lambda random: (random.random((400, 9)) < 0.02) * random.random((400, 9)),
        lambda random: np.array(list("abcdefgh"))[random.geometric(0.4, (100, 2)).clip(max=7)],
        lambda random: np.where(random.random((60, 2)) < 0.2, np.nan, random.random((60, 2))),
        lambda random: sparse.csr_array(random.poisson(0.1, (100, 50))),
    ],
    ids=["skewed", "mostly zero", "categories", "missing", "sparse"],
)
def test_at_most_one_random_labelling_in_twenty_gets_a_trait(make):
    random = np.random.default_rng(0)
    X = make(random)
    labelings = random.choice(4, (100, X.shape[0]), p=[0.6, 0.25, 0.1, 0.05])
    assert sum(any(c.traits for c in describe_clusters(X, labels)) for labels in labelings) <= 5


def test_the_bound_on_hits_is_close_above_the_hypergeometric_tail():
    hits = np.arange(31)
    bound, exact = chance_of_hits(hits, 30, 50, 200), stats.hypergeom.sf(hits - 1, 200, 50, 30)
    assert (bound >= exact * (1 - 1e-9)).all()
    assert (bound <= 1.1 * exact)[exact < 0.02].all()


def test_categorical_takes_what_the_clusterers_take():
    labels = np.arange(60) % 2
    frame = pd.DataFrame({"n": 1.0, "code": labels + 7})
    for categorical in "code", [1], {"code"}:
        assert describe_clusters(frame, labels, categorical=categorical)[0].traits[0].category == 7
    assert describe_clusters(frame, labels, categorical=None)[0].traits[0].category is None
