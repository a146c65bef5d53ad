import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from asv_bench.benchmarks.workloads.association import groceries, numbered, shop
from asv_bench.benchmarks.workloads.datasets import real_path
from fastunsup import Apriori, Baskets

from .. import naive
from ..cases import Recorder
from ..saving import samples

some_items = st.lists(st.sampled_from("abcdefgh"), max_size=9)
some_baskets = st.lists(some_items, min_size=1, max_size=40)
few_items = st.sets(st.sampled_from("abcz"), max_size=2)
shares = st.fractions(0, 1, max_denominator=10)

SAVED = {"Apriori": (partial(Apriori, 3), samples.BASKETS, None)}
LONG_JOBS = [lambda X: Apriori(1, 4).fit(np.tile(X > 0.05, len(X) // 125000 + 1))]


def counts_of(itemsets):
    counts = {frozenset(itemset.items): itemset.n_baskets for itemset in itemsets}
    assert len(counts) == len(itemsets)
    return counts


@pytest.mark.any_width
@given(
    some_baskets, st.integers(1, 5), st.sampled_from([None, 1, 2, 4]), st.sampled_from([1, 13, 300])
)
def test_itemsets_are_those_of_brute_force(baskets, min_count, max_length, copies):
    found = Apriori(min_count * copies, max_length).fit(baskets * copies).itemsets_
    expected = {s: c * copies for s, c in naive.itemsets(baskets, min_count, max_length).items()}
    assert counts_of(found) == expected
    supersets = {s: [c for t, c in expected.items() if s < t] for s in expected}
    assert counts_of(found.closed()) == {s: c for s, c in expected.items() if c not in supersets[s]}
    assert counts_of(found.maximal()) == {s: c for s, c in expected.items() if not supersets[s]}


@pytest.mark.parametrize(("n_items", "min_count"), [(3000, 3), (60, 4)])
def test_sparse_baskets_with_many_candidates_match_brute_force(n_items, min_count):
    baskets = [basket[:6] for basket in shop(30_000, n_items)]
    assert counts_of(Apriori(min_count).fit(baskets).itemsets_) == naive.itemsets(
        baskets, min_count
    )


def test_a_level_larger_than_expected_is_complete():
    found = Apriori(1, max_length=2).fit([range(1600)]).itemsets_
    assert found.to_frame()["itemsets"].nunique() == len(found) == 1600 * 1601 // 2


@given(
    some_baskets,
    st.integers(1, 3),
    shares,
    shares,
    few_items,
    few_items,
    st.sampled_from([None, 1, 2]),
)
def test_rules_are_those_of_brute_force(baskets, min_count, confidence, lift, left, right, longest):
    model = Apriori(min_count).fit(baskets)
    every = naive.rules(naive.itemsets(baskets, min_count), len(baskets))
    for left_items, right_items in (set(), set()), (left, right):
        found = model.rules(
            float(confidence),
            float(2 * lift),
            antecedents=left_items,
            consequents=right_items,
            max_consequents=longest,
        )
        expected = {
            (a, c): tuple(map(float, numbers))
            for (a, c), numbers in every.items()
            if numbers[1] >= confidence
            and numbers[2] >= 2 * lift
            and left_items <= a
            and right_items <= c
            and len(c) <= (longest or 9)
        }
        assert {
            (frozenset(r.antecedents), frozenset(r.consequents)): r[2:5] for r in found
        } == expected
        assert len(found) == len(expected)


@given(some_baskets, st.lists(st.sampled_from("abcdz")), st.integers(1, 9), shares, shares)
def test_without_best_sellers_items_go_by_confidence(baskets, basket, n, confidence, lift):
    model, best = Apriori(2).fit(baskets), {}
    for (left, right), numbers in naive.rules(naive.itemsets(baskets, 2), len(baskets)).items():
        fits = left <= set(basket) and len(right) == 1 and not right <= set(basket)
        if fits and numbers[1] >= confidence and numbers[2] >= 2 * lift:
            best[min(right)] = max(best.get(min(right), ()), (float(numbers[1]), float(numbers[0])))
    least = {"min_confidence": float(confidence), "min_lift": float(2 * lift)}
    found = model.recommend(basket, n, best_sellers=False, **least)
    assert [best[item] for item, _ in found] == sorted(best.values(), reverse=True)[:n]
    assert len({item for item, _ in found}) == len(found)
    for item, rule in found:
        assert (rule.consequents, (rule.confidence, rule.support)) == ((item,), best[item])
        assert rule in set(model.rules(0, antecedents=rule.antecedents, consequents=[item]))


@pytest.mark.parametrize(
    ("share", "count", "n"),
    [(0.07, 7, 100), (np.float32(0.07), 7, 100), (5 / 6, 5, 6), (1.0, 3, 3), (1e-9, 1, 5)],
)
def test_an_item_exactly_at_the_support_is_frequent(share, count, n):
    baskets = [["at", "below"]] * (count - 1) + [["at", "at"]] + [[]] * (n - count)
    assert list(Apriori(share).fit(baskets).itemsets_) == [(("at",), count / n, count)]


def test_a_rule_exactly_at_the_confidence_is_kept_with_all_its_measures():
    model = Apriori(1).fit([["a", "b"]] * 16 + [["a"]] * 4 + [["b"]] * 8 + [[]] * 12)
    (rule,) = model.rules(0.8)
    assert rule == (("a",), ("b",), 0.4, 0.8, 4 / 3, 0.1, 2)
    assert not model.rules(np.nextafter(0.8, 1))
    assert [rule.conviction for rule in Apriori(1).fit([[5, 6]]).rules()] == [np.inf] * 2


def test_published_counts_on_groceries():
    common, rare = (Apriori(share).fit(groceries()) for share in (0.01, 0.001))
    assert (len(common.itemsets_), len(common.rules(0.5))) == (333, 15)
    assert (len(rare.itemsets_), len(rare.rules(0.5)), len(rare.rules(0.8))) == (13_492, 5829, 413)


def test_published_counts_on_long_groceries():
    log = pd.read_csv(real_path("groceries_long.csv.gz"))
    model = Apriori(0.001).fit(
        Baskets.from_long(log, basket=["transaction_number", "date"], item="items")
    )
    assert (model.n_baskets_, len(model.itemsets_), len(model.rules(0.1))) == (14_963, 750, 131)


@pytest.mark.parametrize(
    ("name", "support", "count"), [("chess", 0.5, 1_272_932), ("retail", 18, 67_186)]
)
def test_published_counts_on_the_fimi_sets(name, support, count):
    assert len(Apriori(support).fit(numbered(name)).itemsets_) == count


def test_too_many_itemsets_or_rules_is_an_error_and_keeps_the_last_model():
    model = Apriori(1, max_itemsets=7).fit([list("abc")])
    with pytest.raises(ValueError, match="max_itemsets=7"):
        model.fit([list("abc"), ["d"]])
    assert (len(model.itemsets_), len(model.rules(max_rules=12))) == (7, 12)
    with pytest.raises(ValueError, match="max_rules=11"):
        model.rules(max_rules=11)
    with pytest.raises(ValueError, match=r"max_itemsets=20,000,000.*min_support.*max_length"):
        Apriori().fit([range(40)] * 3)
    with pytest.raises(ValueError, match="max_rules=1,000,000"):
        Apriori().fit([range(20)]).rules(max_rules=10**6)


def test_the_order_depends_on_the_data_alone():
    baskets = shop(500, 30)
    one, other = Apriori(5).fit(baskets), Apriori(5).fit([basket[::-1] for basket in baskets[::-1]])
    assert (list(one.itemsets_), list(one.rules())) == (list(other.itemsets_), list(other.rules()))


@pytest.mark.parametrize("backend", ["pandas", "polars"])
def test_frames_hold_what_iteration_gives(backend):
    model = Apriori(2).fit([["a", "b"], ["a", "b", "c"], ["c"]])
    rules, itemsets = model.rules().to_frame(backend), model.itemsets_.to_frame(backend)
    assert list(rules.columns)[:7] == [
        "antecedents",
        "consequents",
        "support",
        "confidence",
        "lift",
        "leverage",
        "conviction",
    ]
    assert [tuple(items) for items in rules["consequents"]] == [
        rule.consequents for rule in model.rules()
    ]
    assert list(
        zip(map(tuple, itemsets["itemsets"]), itemsets["support"], itemsets["count"], strict=True)
    ) == list(model.itemsets_)
    assert Apriori(9).fit([["a"]]).rules().to_frame(backend).shape == (0, 14)


def test_items_are_printed_as_text_on_one_line():
    text = repr(Apriori(1).fit([["{0}%s", "two\nlines"]]).rules())
    assert "{{0}%s} -> {'two\\nlines'}" in text
    assert repr(Apriori(2).fit([["a"]]).itemsets_) == "0 itemsets"


def test_it_behaves_as_an_estimator(capsys):
    baskets, recorder = shop(300, 20), Recorder()
    model = Apriori(9, verbose=1).set_callbacks(recorder).fit(baskets)
    assert (
        recorder.events.count("begin")
        == recorder.events.count("end")
        == capsys.readouterr().out.count("\n") + 1
    )
    assert pickle.loads(pickle.dumps(model)).recommend([1, 2]) == model.recommend([1, 2]) != []
    with pytest.raises(NotFittedError):
        clone(model).rules()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda _: Apriori(0).fit([["a"]]), "min_support"),
        (lambda _: Apriori(5.0).fit([["a"]]), "min_support"),
        (lambda _: Apriori().fit([]), "baskets, got 0"),
        (lambda model: model.rules(80), "min_confidence"),
        (lambda model: model.rules(min_lift=np.nan), "min_lift"),
        (lambda model: model.rules(consequents="a"), "collection of items"),
        (lambda model: model.recommend("a"), "collection of items"),
        (lambda model: model.recommend(["a"], 0), "positive"),
        (lambda model: model.recommend(["a"], best_sellers="no"), "True or False"),
        (lambda model: model.recommend([["a"]]), "recommend_many"),
        (lambda model: model.recommend_many(["a"]), "collection of items"),
        (lambda model: model.recommend_many(np.eye(3, dtype=bool)), "column numbers"),
        (lambda model: model.rules()["lift"], "to_frame"),
        (lambda model: model.rules().to_frame(separator=True), "separator"),
        (lambda model: model.itemsets_.to_frame("arrow"), "backend"),
    ],
)
def test_bad_arguments_are_refused(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call(Apriori().fit([["a"]]))
