"""Itemsets, rules and recommendations, all from lists of items."""

import gzip
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from .datasets import real_path
from .workload import Contender, Workload, resolve


def numbered(name: str) -> list[list[int]]:
    with gzip.open(real_path(f"{name}.dat.gz"), "rt") as lines:
        return [list(map(int, line.split())) for line in lines]


def groceries() -> list[list[str]]:
    with gzip.open(real_path("groceries.csv.gz"), "rt") as lines:
        return [line.rstrip("\r\n").split(",") for line in lines]


def shop(n: int, n_items: int) -> list[list[int]]:
    """About nine items a basket, of falling popularity; half of the baskets hold a planted set."""
    random = np.random.default_rng(0)

    def draw(*shape: int) -> Any:
        return (n_items ** random.random(shape)).astype(int)

    planted, chosen = draw(2000, 4).tolist(), random.integers(4000, size=n)
    rows = zip(draw(n, 13).tolist(), random.integers(1, 14, n), chosen, strict=True)
    return [list({*row[:size], *(planted[at] if at < 2000 else ())}) for row, size, at in rows]


def ticks(baskets: Any) -> Any:
    encoder = resolve("mlxtend.preprocessing.TransactionEncoder")().fit(baskets)
    return resolve("pandas.DataFrame")(encoder.transform(baskets), columns=encoder.columns_)


def itemsets(library: str, count: int, baskets: Any) -> Any:
    share = (count - 0.5) / len(baskets)  # safe from any rounding
    if library == "fastunsup":
        return resolve("fastunsup.Apriori")(count).fit(baskets).itemsets_
    if library.startswith("pyfim"):
        return resolve(f"fim.{library.split()[1]}")(baskets, supp=-count)
    if library == "rusket":
        return resolve("rusket.fpgrowth")(
            resolve("rusket.from_transactions")(baskets), min_support=share
        )
    return resolve("mlxtend.frequent_patterns.fpgrowth")(ticks(baskets), share, use_colnames=True)


def framed(library: str, count: int, baskets: Any) -> Any:
    found = itemsets(library, count, baskets)
    return found.to_frame() if library == "fastunsup" else resolve("pandas.DataFrame")(found)


def rules(library: str, count: int, baskets: Any, longest: int | None = None) -> Any:
    """At confidence 0.5, as a frame. pyfim allows only one item on the right."""
    if library == "fastunsup":
        model = resolve("fastunsup.Apriori")(count).fit(baskets)
        return model.rules(0.5, max_consequents=longest).to_frame()
    if library == "pyfim":
        found = resolve("fim.arules")(baskets, supp=-count, conf=50, zmin=2, report="SCl", mode="o")
        return resolve("pandas.DataFrame")(found)
    frequent = itemsets(library, count, baskets)
    return resolve("mlxtend.frequent_patterns.association_rules")(
        frequent, len(baskets), min_threshold=0.5 - 1e-9
    )


def job(function: Any, library: str, count: int) -> Contender:
    return lambda baskets: partial(function, library, count, baskets)


def recommending(baskets: Any) -> Callable[[], Any]:
    return partial(resolve("fastunsup.Apriori")(10).fit(baskets).recommend, baskets[0], 5)


def recommending_from_a_frame(baskets: Any) -> Callable[[], Any]:
    """As mlxtend's users do: scan the rules, in order of confidence."""
    frequent = itemsets("mlxtend", 10, baskets)
    table = resolve("mlxtend.frequent_patterns.association_rules")(
        frequent, len(baskets), min_threshold=0
    )
    table = table[table["consequents"].map(len) == 1].sort_values("confidence", ascending=False)
    pairs = list(zip(table["antecedents"], table["consequents"], strict=True))
    basket = set(baskets[0])

    def run() -> Any:
        found = set()
        for left, right in pairs:
            if left <= basket and not right <= basket:
                found |= right
                if len(found) == 5:
                    break
        return found

    return run


def size(baskets: Any, result: Any) -> float:
    return len(result)


def workloads() -> Iterator[Workload]:
    chess, retail = partial(numbered, "chess"), partial(numbered, "retail")
    pyfim, single = ["pyfim eclat", "pyfim fpgrowth"], partial(rules, longest=1)
    for name, title, data, function, count, peers, target in [
        ("chess", "`chess` at 50%", chess, itemsets, 1598, [*pyfim, "rusket"], 5),
        ("retail", "`retail` at 18 baskets", retail, itemsets, 18, pyfim, 2),
        ("groceries", "`groceries` at 10 baskets", groceries, itemsets, 10, [*pyfim, "mlxtend"], 2),
        (
            "few",
            "300 baskets of `groceries`, at 5",
            lambda: groceries()[:300],
            itemsets,
            5,
            pyfim,
            2,
        ),
        (
            "million",
            "1M baskets, 100k items, at 20",
            partial(shop, 10**6, 10**5),
            itemsets,
            20,
            pyfim,
            2,
        ),
        ("frame-chess", "`chess` at 50%, to a frame", chess, framed, 1598, pyfim, 2),
        (
            "frame-groceries",
            "`groceries` at 10, to a frame",
            groceries,
            framed,
            10,
            [*pyfim, "mlxtend"],
            2,
        ),
        (
            "rules-chess",
            "`chess` at 70%, to a frame of one-item rules",
            chess,
            single,
            2238,
            ["pyfim"],
            2,
        ),
        (
            "rules-groceries",
            "`groceries` at 10, to a frame of rules",
            groceries,
            rules,
            10,
            ["mlxtend"],
            2,
        ),
    ]:
        ours = job(function, "fastunsup", count)
        rivals = {p: job(function, p, count) for p in peers}
        yield Workload(
            f"apriori-{name}", f"`Apriori`, {title}", data, ours, rivals, size, 0, target=target
        )
    rivals = {"mlxtend rules, scanned": recommending_from_a_frame}
    yield Workload(
        "apriori-recommend",
        "`recommend`, 5 items, `groceries` at 10",
        groceries,
        recommending,
        rivals,
        size,
        0,
    )


FIRST_CALLS = {"Apriori": "fastunsup.Apriori().fit(X > 0.5).rules()"}
