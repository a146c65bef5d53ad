"""Looking for itemsets and rules, and the ways in which one basket can be given."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from fastunsup import Apriori, Baskets

from ..optional import pl

BASKETS = [["a", "b"], ["a", "b", "c"], ["a"], ["c", "d"]]
SUBSETS = [some for size in range(6) for some in combinations(range(5), size)]


@given(st.lists(st.sets(st.integers(0, 4)), min_size=1), st.integers(1, 3))
def test_in_finds_exactly_what_iteration_gives(baskets, min_count):
    model = Apriori(min_count).fit(Baskets(list(map(frozenset, baskets))))
    for itemsets in model.itemsets_, model.itemsets_.maximal():
        listed = {itemset.items for itemset in itemsets}
        assert {some for some in SUBSETS if some[::-1] in itemsets} == listed
        assert all(itemset in itemsets for itemset in itemsets)
    rules = model.rules(0.6)
    listed = {rule[:2] for rule in rules}
    assert {pair for pair in product(SUBSETS, repeat=2) if pair in rules} == listed
    assert all(rule in rules for rule in rules)


def test_in_refuses_what_is_no_collection_of_items():
    model = Apriori(2).fit(BASKETS)
    assert ["b", "a"] in Baskets(BASKETS)
    assert ["b"] not in Baskets(BASKETS)
    for found, wrong in (model.itemsets_, "ab"), (model.rules(), ("b", "a")), (model.rules(), 1):
        with pytest.raises(TypeError, match=r"collection of items|as a pair"):
            found.__contains__(wrong)


@pytest.mark.parametrize(
    "many",
    [
        [("a",), ("b",)],
        [("x", "y")],
        [frozenset("a")],
        [["a"], ["b"]],
        np.array([["a"], ["b"]]),
        pd.Series([["a"], ["b"]]),
        pd.DataFrame({"a": [True]}),
        pl.Series([["a"]]),
        pa.array([["a"]]),
        pa.table({"a": [True]}),
        sparse.csr_array([[1, 0]]),
        Baskets(BASKETS),
    ],
    ids=lambda many: type(many).__name__,
)
def test_several_baskets_are_not_read_as_one(many):
    model = Apriori(2).fit(BASKETS)
    for call in model.recommend, lambda items: model.rules(antecedents=items):
        with pytest.raises(TypeError, match="one collection of items"):
            call(many)


def test_tuples_can_be_items_and_unknown_ones_are_ignored():
    model = Apriori(1).fit([[("size", 1), ("tint", "red")]])
    assert model.recommend([("size", 1), ("size", 9)])[0].item == ("tint", "red")
    with pytest.raises(TypeError, match="one collection of items"):
        model.recommend([(("size", 1),)])


def test_a_row_of_yes_and_no_is_not_read_as_the_items_zero_and_one():
    ticks = np.array([[1, 0, 1], [1, 1, 1]])
    for row in ticks[0], ticks[0] > 0, pd.Series(ticks[0]), (ticks[0] > 0).tolist():
        with pytest.raises(ValueError, match="row of yes and no"):
            Apriori(1).fit(ticks).recommend(row)


@pytest.mark.parametrize(
    "baskets",
    [
        pa.array(BASKETS),
        pa.chunked_array([BASKETS[:1], BASKETS[1:]]),
        list(pa.array(BASKETS)),
        list(map(pa.array, BASKETS)),
        pd.Series(BASKETS, dtype=pd.ArrowDtype(pa.list_(pa.string()))),
        pl.Series(BASKETS),
        pa.table({item: [item in basket for basket in BASKETS] for item in "abcd"}),
        pd.DataFrame({item: [item in b for b in BASKETS] for item in "abcd"}, dtype="Sparse[bool]"),
    ],
    ids=lambda baskets: type(baskets).__name__,
)
def test_items_of_any_library_are_python_values(baskets):
    model = Apriori(2).fit(baskets)
    assert list(model.itemsets_) == list(Apriori(2).fit(BASKETS).itemsets_)
    for basket in ["b"], pa.array(["b"]), list(pa.array(["b"])), pa.array([["b"]])[0]:
        assert [item for item, _ in model.recommend(basket)] == ["a", "c", "d"]


def test_a_sparse_frame_of_quantities_is_refused_by_its_column():
    with pytest.raises(ValueError, match="Column 'b' holds more than"):
        Baskets(pd.DataFrame({"a": [0, 1], "b": [2, 0]}, dtype="Sparse[int]"))
