import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.exceptions import NotFittedError

from fastunsup import Apriori, Baskets

BASKETS = [["tea", "milk"], ["tea", "milk", "jam", "tea"], ["tea"], [], ["jam"]]


@given(
    st.lists(st.lists(st.sampled_from("abcdef"), max_size=9), min_size=1, max_size=70),
    st.lists(st.lists(st.sampled_from("abcdz"), max_size=4), max_size=9),
)
def test_given_sets_are_counted_in_new_baskets(baskets, itemsets):
    expected = [sum(set(s) <= set(b) for b in baskets) / len(baskets) for s in itemsets]
    assert Apriori().support(itemsets, baskets).tolist() == expected


def test_counting_agrees_with_mining_over_several_strips_of_baskets():
    baskets = Baskets(sparse.random_array((70_001, 300), density=0.03, rng=0))
    model = Apriori(75).fit(baskets)
    mined = [itemset.support for itemset in model.itemsets_]
    assert len(mined) > 1000
    assert model.support(model.itemsets_, baskets).tolist() == mined
    assert model.support(model.itemsets_).tolist() == mined


def test_baskets_may_be_a_frame():
    frame = pd.DataFrame({"tea": [1, 1, 0, 1], "jam": [0, 1, 1, 1]})
    assert Apriori().support([{"jam", "tea"}, ("tea",)], frame).tolist() == [0.5, 0.75]


def test_what_cannot_be_answered_is_refused():
    model = Apriori(2).fit(BASKETS)
    assert model.support([[], ["milk", "tea"]]).tolist() == [1, 0.4]
    with pytest.raises(ValueError, match=r"\{milk, jam\} is not among .* pass them"):
        model.support([["milk", "jam"]])
    for baskets in None, BASKETS:
        for itemsets in "tea", ["tea", "milk"]:
            with pytest.raises(TypeError, match="collection of items"):
                model.support(itemsets, baskets)
    with pytest.raises(ValueError, match="at least one basket"):
        model.support([["tea"]], [])
    with pytest.raises(NotFittedError):
        Apriori().support([["tea"]])


def test_a_rule_stands_for_its_items():
    rules = Apriori(2).fit(BASKETS).rules(0.5)
    assert Apriori().support(rules, BASKETS).tolist() == [0.4, 0.4]


def test_sets_that_could_only_count_zero_are_refused():
    with pytest.raises(ValueError, match="column numbers"):
        Apriori().support([["tea"]], np.ones((2, 2), bool))
    with pytest.raises(TypeError, match="holds collections"):
        Apriori().support([(("tea",), ("milk",))], BASKETS)
    with pytest.raises(TypeError, match="frame"):
        Apriori().support(Apriori(2).fit(BASKETS).itemsets_.to_frame(), BASKETS)
