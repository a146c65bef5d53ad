from collections import Counter
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastunsup
from asv_bench.benchmarks.workloads.association import groceries, numbered, shop
from asv_bench.benchmarks.workloads.datasets import real_path
from fastunsup import Apriori, Baskets

from .. import naive
from .test_apriori import shares, some_baskets


@settings(max_examples=60)
@given(
    some_baskets,
    st.sampled_from([1, 30]),
    st.lists(st.sampled_from("abcdz")),
    st.integers(1, 9),
    st.just(0) | shares,
    st.just(0) | shares,
)
def test_rules_and_best_sellers_share_one_ranking(baskets, copies, basket, n, confidence, lift):
    baskets, total = baskets * copies, len(baskets) * copies
    counts, luck = naive.itemsets(baskets[: total // copies], 1), min(2, 0.01 * total)
    counts = {items: count * copies for items, count in counts.items()} | {frozenset(): total}
    best = {}
    for items, count in counts.items():
        if len(items - set(basket)) == 1 and (len(items) == 1 or count >= 2 * copies):
            (item,), left = items - set(basket), items & set(basket)
            chance = count / counts[left]
            raised = count * total / (counts[left] * counts[frozenset([item])])
            if chance >= float(confidence) and raised >= float(2 * lift):
                strength = (count - luck * bool(left)) / counts[left]
                best[item] = max(best.get(item, ()), (strength, count / total, chance, raised))
    model = Apriori(2 * copies).fit(baskets)
    least = {"min_confidence": float(confidence), "min_lift": float(2 * lift)}
    found = model.recommend(basket, n, **least)
    assert [best[item][:2] for item, _ in found] == sorted(v[:2] for v in best.values())[::-1][:n]
    assert len({item for item, _ in found}) == len(found)
    for item, rule in found:
        assert (rule.consequents, rule[2:5]) == ((item,), best[item][1:])
        assert set(rule.antecedents) <= set(basket)
        assert rule.lift > 1 if rule.antecedents else rule.lift == 1
    assert list(model.recommend_many([[], basket], n, **least))[1] == found


def test_best_sellers_that_are_not_frequent_fill_the_list_and_are_saved(tmp_path):
    baskets = shop(400, 300)
    model, counts = Apriori(1.0).fit(baskets), Counter(i for b in baskets for i in set(b))
    fastunsup.save(model, tmp_path / "model.npz")
    found = fastunsup.load(tmp_path / "model.npz").recommend([], 500)
    assert [rule.support for _, rule in found] == [n / 400 for _, n in counts.most_common(100)]
    assert all(rule.support == counts[item] / 400 for item, rule in found)
    assert found == Apriori(1.0).fit(baskets[::-1]).recommend([], 500)
    assert model.recommend([found[0].item], 3) == found[1:4]
    empty = Apriori().fit([[]])
    assert [empty.recommend(["a"])] == list(empty.recommend_many([["a"]])) == [[]]


@pytest.mark.parametrize("backend", ["pandas", "polars"])
def test_a_batch_is_each_basket_alone(backend):
    baskets = [[*basket, *basket[:1], 999] for basket in shop(301, 30)] + [[]]
    model, encoded = Apriori(5).fit(shop(500, 30)), Baskets(baskets)
    found, expected = model.recommend_many(encoded, 3), [model.recommend(b, 3) for b in baskets]
    assert (list(found), found[-2], len(found)) == (expected, expected[-2], 302)
    assert list(encoded) == list(Baskets(baskets))
    frame = found.to_frame(backend)
    columns = (map(tuple, frame[n]) if n == "antecedents" else frame[n] for n in frame.columns)
    assert list(zip(*columns, strict=True)) == [
        (basket, rank, item, rule.antecedents, *rule[2:5])
        for basket, listed in enumerate(expected)
        for rank, (item, rule) in enumerate(listed, 1)
    ]
    assert model.recommend_many([]).to_frame(backend).shape == (0, 7)


@cache
def long_groceries():
    log = pd.read_csv(real_path("groceries_long.csv.gz"))
    return list(Baskets.from_long(log, basket=["transaction_number", "date"], item="items"))


def planted():
    """Each of 50 items brings its own partner seven times in ten."""
    random, chances = np.random.default_rng(1), 1 / np.arange(1, 201)
    drawn = random.choice(200, (6000, 3), p=chances / chances.sum())
    brings = (drawn >= 10) & (drawn < 60) & (random.random(drawn.shape) < 0.7)
    return [sorted({*row, *(row[more] + 100)}) for row, more in zip(drawn, brings, strict=True)]


def hit_rates(baskets, min_support):
    """Of `recommend`, of its rules alone, and of popularity, in a fifth that is held out."""
    random = np.random.default_rng(0)
    baskets = [list(baskets[at]) for at in random.permutation(len(baskets))]
    cut = len(baskets) * 4 // 5
    train, test = baskets[:cut], [basket for basket in baskets[cut:] if len(basket) > 1]
    hidden = np.array([basket.pop(random.integers(len(basket))) for basket in test], object)
    model = Apriori(min_support).fit(train)
    rates = []
    for best_sellers in True, False:
        frame = model.recommend_many(test, best_sellers=best_sellers).to_frame()
        rates.append((frame["item"] == hidden[frame["basket"]]).sum() / len(test))
    popular = [item for item, _ in Counter(i for b in train for i in b).most_common(40)]
    lists = ([item for item in popular if item not in basket][:5] for basket in test)
    return *rates, np.mean([item in listed for item, listed in zip(hidden, lists, strict=True)])


@pytest.mark.parametrize(
    ("data", "min_support", "documented"),
    [
        (groceries, 0.01, [0.275, 0.248, 0.266]),
        (groceries, 0.001, [0.279, 0.274, 0.266]),
        (long_groceries, 0.1, [0.239, 0.0, 0.239]),
        (long_groceries, 0.01, [0.239, 0.038, 0.239]),
        (long_groceries, 2, [0.239, 0.226, 0.239]),
        (partial(numbered, "retail"), 0.0002, [0.252, 0.249, 0.213]),
    ],
)
def test_hit_rates_are_those_in_the_docs(data, min_support, documented):
    ours, rules, popular = rates = hit_rates(data(), min_support)
    assert ours > max(rules, popular) - 0.01
    assert np.round(rates, 3).tolist() == documented


def test_planted_rules_are_used():
    ours, rules, popular = hit_rates(planted(), 0.002)
    assert ours >= rules > popular + 0.2
