"""What the two detectors that take whole tables make of them, with no parameter but a seed."""

from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from asv_bench import detectors
from fastunsup import DensityDetector, DetectorEnsemble, NeighborsDetector, top_anomalies

from ..optional import pl

both = pytest.mark.parametrize("kind", [DetectorEnsemble, NeighborsDetector])


def customers(n=2000, seed=0):
    """With skewed spending, rare flags, categories, an id and missing values."""
    random = np.random.default_rng(seed)
    income = random.normal(52_000, 21_000, n).clip(2000)
    frame = pd.DataFrame({"income": np.where(random.random(n) < 0.01, np.nan, income)})
    for j in range(6):
        frame[f"spent {j}"] = (random.lognormal(3, 0.7, n) * income / 50_000).round()
    for share in 0.001, 0.01, 0.013, 0.07, 0.15:
        frame[f"flag {share}"] = random.random(n) < share
    frame["school"] = random.choice(["BA", "MA", "PhD", None], n, p=[0.5, 0.3, 0.18, 0.02])
    frame["status"] = pd.Categorical(random.choice(["single", "married"], n))
    frame["id"] = [f"c{seed}-{i}" for i in range(n)]
    return frame


@both
@pytest.mark.parametrize("seed", range(3))
def test_a_gross_typo_comes_first_with_its_reason(kind, seed):
    frame = customers(seed=seed)
    frame.loc[7, "income"] = 666_666
    first = top_anomalies(kind(random_state=seed).fit(frame), frame)[0]
    assert (first.row, first.flagged, first.reasons[0][:2]) == (7, True, ("income", 666_666))


CLEAN = {
    "normal": lambda random, n: random.normal(size=(n, 5)),
    "uniform": lambda random, n: random.random((n, 2)),
    "lognormal": lambda random, n: random.lognormal(0, 2, (n, 3)),
    "cauchy": lambda random, n: random.standard_cauchy((n, 1)),
    "counts": lambda random, n: random.poisson([0.1, 1, 5], (n, 3)),
    "ratings": lambda random, n: random.integers(1, 6, (n, 3)),
    "rare flags": lambda random, n: random.random((n, 5)) < 0.01,
    "mostly zero": lambda random, n: random.lognormal(size=(n, 2)) * (random.random((n, 2)) < 0.04),
    "unequal groups": lambda random, n: (
        random.normal(size=(n, 2)) + random.choice([0, 9, -12], (n, 1), p=[0.7, 0.25, 0.05])
    ),
    "table": lambda random, n: customers(n, random.integers(999)),
}


@both
@pytest.mark.parametrize("shape", CLEAN)
def test_at_most_two_percent_of_clean_rows_are_flagged(kind, shape):
    random, model = np.random.default_rng(0), kind(random_state=0)
    assert np.mean(model.fit_predict(CLEAN[shape](random, 1000)) == -1) <= 0.02
    assert np.mean(model.predict(CLEAN[shape](random, 2000)) == -1) <= 0.02


def test_both_rank_real_anomalies_better_than_the_forest():
    sets = list(detectors.labelled_sets())
    forest, neighbors, ensemble = (
        np.mean([detectors.measure(partial(detectors.ours, name), *pair, 0) for pair in sets], 0)
        for name in ("IsolationForest", "NeighborsDetector", "DetectorEnsemble")
    )
    assert ensemble[0] > forest[0] + 0.015
    assert min(ensemble[1], neighbors[1]) > forest[1] + 0.03


def shops(n=900):
    kinds = np.arange(n) % 3
    return pd.DataFrame(
        {
            "kind": np.array(["kiosk", "shop", "mall"])[kinds],
            "area": np.random.default_rng(0).normal(10 + 30 * kinds),
        }
    )


@both
def test_a_new_category_and_a_category_with_the_wrong_numbers_are_flagged(kind):
    model = kind(random_state=0).fit(shops())
    new = pd.DataFrame({"kind": ["shop", None, "stall", "kiosk"], "area": [40, 70, 40, 70]})
    assert model.predict(new).tolist() == [1, 1, -1, -1]
    scores = model.score_samples(new)
    assert [model.score_samples(new[i : i + 1])[0] for i in range(4)] == scores.tolist()
    np.testing.assert_allclose(model.explain(new).sum(axis=1), -scores)
    report = top_anomalies(model, new[1:3], reference=shops())
    assert str(report[0].reasons[0]) == "kind is stall (typically kiosk)"
    for backend in "pandas", "polars":
        assert report.to_frame(backend)["value"][0] == "stall"


@both
@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table])
def test_every_library_gives_the_same_report(kind, convert):
    frame = customers(200)
    frame.loc[3, "school"] = "none"
    found, expected = (
        repr(top_anomalies(kind(random_state=0).fit(X), X, 200)) for X in (convert(frame), frame)
    )
    assert found == expected


@both
def test_an_id_changes_no_distance_and_text_that_spoils_numbers_is_refused(kind):
    frame = customers(300)
    assert not NeighborsDetector().fit(frame).explain(customers(9, 1))[:, -1].any()
    frame["id"] = [*map(str, range(299)), "1,412"]
    with pytest.raises(ValueError, match="Column 'id' holds numbers, but also '1,412'"):
        kind().fit(frame)


@both
def test_missing_values_are_not_strange_and_hide_nothing(kind):
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 1)) + random.normal(size=(3000, 4)) / 9
    holed = np.where(random.random(X.shape) < 0.15, np.nan, X)
    holed[0] = np.nan, 9, 0, 0
    for fitted in X[-1000:], holed[:1000]:
        flagged = kind(random_state=0).fit(fitted).predict(holed) == -1
        assert flagged[0]
        assert flagged[np.isnan(holed).any(axis=1)].mean() < 0.02


def test_max_samples_bounds_the_rows_that_the_ensemble_keeps():
    X = np.random.default_rng(0).normal(size=(12_000, 2))
    X[5] = 30
    for options, sizes in [({}, [10_000, 256]), ({"max_samples": 99}, [99, 99])]:
        model = DetectorEnsemble(random_state=0, **options).fit(X)
        assert [member._index.size for member in model.detectors_[1:]] == sizes
        assert model.score_samples(X[:500]).argmin() == 5


def test_a_member_that_cannot_take_missing_values_says_so():
    with pytest.raises(ValueError, match="contains NaN"):
        DetectorEnsemble([DensityDetector()]).fit(customers(300))


@both
@pytest.mark.parametrize("values", [(False, True), (0, 1, 2), ("no", "yes")])
def test_a_rare_answer_is_no_gap_but_gross_errors_are(kind, values):
    random = np.random.default_rng(0)
    for n in 200, 1500:
        frame = pd.DataFrame(random.random((n, 2)), columns=["a", "b"])
        frame["answer"] = [values[0]] * (n - n // 30) + [*random.choice(values[1:], n // 30)]
        assert np.mean(kind(random_state=0).fit_predict(frame) == -1) <= 0.02
    frame.loc[:44, "a"] = 9999 + 99 * np.arange(45)
    assert (kind(random_state=0).fit_predict(frame)[:45] == -1).all()


@both
def test_a_small_table_flags_few_new_rows_on_average(kind):
    random = np.random.default_rng(0)
    new = random.lognormal(size=(1000, 3))
    models = (kind(random_state=seed).fit(random.lognormal(size=(100, 3))) for seed in range(30))
    assert np.mean([model.predict(new) == -1 for model in models]) < 0.015
