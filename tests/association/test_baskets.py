from itertools import groupby

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from fastunsup import Apriori, Baskets

from ..cases import untidy_csr
from ..optional import pl

LISTS = [["a", "b"], ["b"], [], ["c", "a", "b"]]
TICKS = np.array([[item in basket for item in "abc"] for basket in LISTS])
FRAME = pd.DataFrame(TICKS, columns=list("abc"))
LONG = {
    "shop": [1, 2, 2, 1, 2, 2, 1, 2],
    "day": [1, 2, 1, 2, 2, 2, 1, 2],
    "item": ["a", "c", None, "b", "a", "b", "b", "a"],
}
PADDED = {"x": ["a", "b", None, "c"], "y": ["b", "", None, "a"], "z": [None, None, None, "b"]}


def reusing_one_list():
    basket = []
    for items in LISTS:
        basket[:] = items
        yield basket


FORMS = {
    "sets": lambda: tuple(map(set, LISTS)),
    "iterators": lambda: [iter(basket) for basket in LISTS],
    "reused list": reusing_one_list,
    "pandas series": lambda: pd.Series(LISTS),
    "polars series": lambda: pl.Series(LISTS),
    "booleans": lambda: FRAME,
    "ones": lambda: FRAME.astype({"a": int, "b": float, "c": object}),
    "nullable": lambda: FRAME.convert_dtypes(),
    "sparse columns": lambda: FRAME.astype(pd.SparseDtype(bool)),
    "polars": lambda: pl.DataFrame(TICKS, schema=list("abc")),
    "long pandas": lambda: Baskets.from_long(
        pd.DataFrame(LONG, index=[7] * 8).astype({"item": "category"}),
        basket=["shop", "day"],
        item="item",
    ),
    "long polars": lambda: Baskets.from_long(
        pl.DataFrame(LONG), basket=["shop", "day"], item="item"
    ),
    "padded pandas": lambda: Baskets.from_rows(pd.DataFrame(PADDED).set_axis(range(3), axis=1)),
    "padded polars": lambda: Baskets.from_rows(pl.DataFrame(PADDED)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_itemsets(form):
    assert list(Apriori(1).fit(FORMS[form]()).itemsets_) == list(Apriori(1).fit(LISTS).itemsets_)


@pytest.mark.parametrize(
    "convert", [np.asarray, np.float32, sparse.csc_matrix, lambda ticks: untidy_csr(3.0 * ticks)]
)
def test_the_items_of_a_matrix_are_its_column_numbers(convert):
    assert list(Baskets(convert(TICKS))) == [(0, 1), (1,), (), (0, 1, 2)]


def test_groups_that_expire_are_read_in_time():
    assert list(Baskets(group for _, group in groupby([2, 4, 5], lambda x: x % 2))) == [
        (2, 4),
        (5,),
    ]


@pytest.mark.parametrize("other", [3, -1, 10**9, 2**70, 2.5, "3", np.int64(3)])
def test_item_numbers_may_be_mixed_with_anything(other):
    assert list(Baskets([[7, 0, other], [other, 7]])) == [(7, 0, other), (other, 7)]


def test_items_may_be_any_mix_of_hashable_values():
    items = [1, "1", (1, 2), frozenset([3]), b"x", 2.5]
    (whole,) = Apriori(1).fit([items]).itemsets_.maximal()
    assert set(whole.items) == set(items)


@pytest.mark.parametrize(
    ("data", "advice"),
    [
        (["milk,tea", "jam"], "Split text"),
        (iter(["milk,tea"]), "Split text"),
        ("baskets.csv", "got str"),
        ([1, 2], "got int"),
        ({1: ["a"]}, r"values\(\)"),
        ([{"a": False}], "got dict"),
        ([[["a"]]], "hashable"),
        ([["a", np.nan]], "from_rows"),
        ([["a", pd.NA]], "from_rows"),
        (TICKS.tolist(), "NumPy array"),
        (TICKS * 2, r"array > 0"),
        (pd.DataFrame(LONG), "from_long.*from_rows"),
        (pl.DataFrame(PADDED), "from_long.*from_rows"),
        (FRAME.where(FRAME), "Column 'a'"),
        (sparse.csr_array([[np.nan]]), "NaN"),
    ],
)
def test_input_that_could_be_misread_names_the_right_way_in(data, advice):
    with pytest.raises((TypeError, ValueError), match=advice):
        Apriori().fit(data)


def test_a_long_frame_needs_its_columns_and_a_basket_for_every_purchase():
    with pytest.raises(ValueError, match="among the columns"):
        Baskets.from_long(pd.DataFrame(LONG), basket="order", item="item")
    with pytest.raises(ValueError, match="missing values"):
        Baskets.from_long(pd.DataFrame(LONG), basket="item", item="day")


SURVEY = {
    "car": ["yes", "no", None, "yes"],
    "pet": ["no", "yes", "", "no"],
    "kids": [2, None, None, 0],
}


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(SURVEY),
        pd.DataFrame(SURVEY).convert_dtypes(),
        pd.DataFrame(SURVEY, dtype="category"),
        pl.DataFrame(SURVEY),
        pa.table(SURVEY),
    ],
)
def test_attributes_become_items_named_by_their_columns(frame):
    assert list(Baskets.from_attributes(frame)) == [
        ("car=yes", "pet=no", "kids=2"),
        ("car=no", "pet=yes"),
        (),
        ("car=yes", "pet=no", "kids=0"),
    ]
    with pytest.raises(ValueError, match="from_attributes"):
        Apriori().fit(frame)


def test_attributes_that_would_mislead_are_named():
    with pytest.raises(ValueError, match="'a=b=c'"):
        Baskets.from_attributes(pd.DataFrame({"a": ["b=c"], "a=b": ["c"]}))
    with pytest.warns(UserWarning, match="'price' holds measurements"):
        Baskets.from_attributes(pd.DataFrame({"price": np.arange(30) + 0.5}))
    assert list(Baskets.from_attributes(pd.DataFrame({"a": [1, "1"]}))) == [("a=1",)] * 2


def test_whole_amounts_are_measurements_but_shared_codes_are_not():
    with pytest.warns(UserWarning, match="'spend' holds measurements"):
        Baskets.from_attributes(pd.DataFrame({"spend": np.arange(90) * 7}))
    assert len(Baskets.from_attributes(pd.DataFrame({"shop": np.arange(90) % 30}))) == 90
