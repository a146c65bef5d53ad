"""Rules as results: slices, columns, CSV, and what an empty one says."""

import csv
import io

import numpy as np
import pytest
from hypothesis import given, settings

from asv_bench.benchmarks.workloads.association import shop
from fastunsup import Apriori
from fastunsup_kernels.methods.association import rules as kernels

from .test_apriori import few_items, some_baskets


def test_rules_and_itemsets_are_indexed_as_lists_are():
    model = Apriori(9).fit(shop(300, 20))
    for found in model.rules(0.1), model.itemsets_, model.itemsets_.maximal():
        listed, mask = list(found), np.arange(len(found)) % 3 == 0
        assert (found[0], found[np.int8(-2)]) == (listed[0], listed[-2])
        for some in slice(5), slice(None, None, -2), slice(3, 3):
            assert (type(found[some]), list(found[some])) == (type(found), listed[some])
        assert list(found[mask]) == listed[::3]
        assert list(found[[4, 1]]) == [listed[4], listed[1]]
        with pytest.raises(IndexError):
            found[len(found)]
    assert repr(model.rules(0.1)[:0]) == "0 rules"


def test_mlxtends_further_columns_follow_their_definitions():
    frame = Apriori(9).fit([[*basket, -1] for basket in shop(300, 20)]).rules(0).to_frame()
    both, confidence = frame["support"], frame["confidence"]
    left, right = both / confidence, confidence / frame["lift"]
    certain = np.isclose(left, 1) | np.isclose(right, 1)
    without = ((right - both) / (1 - left)).mask(certain, confidence)
    expected = {
        "antecedent support": left,
        "consequent support": right,
        "representativity": 1,
        "zhangs_metric": (confidence - without) / np.maximum(confidence, without),
        "jaccard": both / (left + right - both),
        "certainty": ((confidence - right) / (1 - right)).mask(certain, 0),
        "kulczynski": (confidence + both / right) / 2,
    }
    assert list(frame.columns[7:]) == list(expected)
    for name, values in expected.items():
        np.testing.assert_allclose(frame[name], values, atol=1e-12, err_msg=name)


@pytest.mark.parametrize("backend", ["pandas", "polars"])
def test_either_frame_writes_csv(backend):
    model = Apriori(1).fit([['5" nail', "tea, green", 7], [7]])
    for found, column in (
        (model.rules(), "antecedents"),
        (model.itemsets_, "itemsets"),
        (model.recommend_many([['5" nail', "tea, green"], []]), "antecedents"),
    ):
        frame = found.to_frame(backend, separator="|")
        text = frame.to_csv() if backend == "pandas" else frame.write_csv()
        assert [row[column] for row in csv.DictReader(io.StringIO(text))] == [
            "|".join(map(str, items)) for items in found.to_frame()[column]
        ]


@settings(max_examples=40)
@given(some_baskets, few_items, few_items)
def test_no_rules_says_the_best_confidence(baskets, left, right):
    model, sides = Apriori(2).fit(baskets), {"antecedents": left, "consequents": right}
    best = max((rule.confidence for rule in model.rules(0, **sides)), default=None)
    text = repr(model.rules(1, 1e9, **sides))
    if best is None:
        assert ("those items" if left or right else "lower min_support") in text
        return
    said = float(text.split("the best confidence is ")[1].split(",")[0])
    assert 0.99 * best < said <= best
    assert ("min_lift" in text) == (best == 1)
    assert len(model.rules(said, **sides))


@pytest.mark.parametrize("most", [1, 4, 1000])
def test_the_best_confidence_is_found_among_too_many_rules_to_list(most, monkeypatch):
    monkeypatch.setattr(kernels, "_MAX_LISTED", most)
    model = Apriori(1).fit(
        [["a", "b"], ["a"], ["b"], ["c", "d"], *[["c"], ["d"]] * 3, ["a", "e"], ["e"]]
    )
    assert repr(model.rules().top()) == (
        "0 rules: the best confidence is 0.5, under min_confidence=0.8"
    )
