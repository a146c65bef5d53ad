"""Apriori: frequent itemsets, and the rules and recommendations that follow from them."""

import math
from collections.abc import Iterable
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np

from fastunsup_kernels.methods.association.lattice import MAX_ITEMSETS, MAX_LENGTH, Lattice
from fastunsup_kernels.methods.association.levels import Miner
from fastunsup_kernels.methods.association.recommend import Ranking
from fastunsup_kernels.methods.association.rules import LEFT, RIGHT, Criteria, generate_rules
from fastunsup_kernels.runtime import Array

from .._base.estimator import Estimator, fit_method
from .._base.fields import COUNT, Ints, Record, Sizes, Table
from .._base.lazy import is_dask
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval
from .._base.warm_up import sample_rows
from .._data.frames import is_frame, python_values
from ._baskets import Baskets, check_collection, read_items
from ._counting import GivenSets, LocalCounts, in_natural_order, rare_best_sellers
from ._itemsets import Itemset, Itemsets, braces
from ._mined import MiningResult, validate_itemsets
from ._recommender import RareItems, Recommendation, Recommendations, Recommender
from ._rules import Rule, Rules

_MAX_BASKETS = 2**31 - 1


def _threshold(name: str, value: Any, most: float) -> float:
    """Through its digits, so that float32's 0.07 is still seven in a hundred."""
    if isinstance(value, bool) or not (isinstance(value, Real) and 0 <= float(value) <= most):
        raise ValueError(f"{name} must be a number from 0 to {most}, got {value!r}.")
    return float(str(value)) if isinstance(value, np.floating) else float(value)


def _positive(name: str, value: Any) -> int:
    if not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a positive integer, got {value!r}.")
    return min(int(value), 2**62)


def _min_count(min_support: Any, n: int) -> int:
    """The fewest baskets whose share, as a float, is at least `min_support`."""
    if isinstance(min_support, Integral):
        return min(int(min_support), n + 1)
    share = _threshold("min_support", min_support, 1)
    guess = math.ceil(share * n)
    return next(count for count in range(max(guess - 1, 1), guess + 2) if count / n >= share)


def _items_of(given: Any) -> Any:
    if isinstance(given, Rule):
        return (*given.antecedents, *given.consequents)
    return given.items if isinstance(given, Itemset) else given


class Apriori(Estimator):
    """Find every set of items that occurs together in enough baskets.

    Parameters
    ----------
    min_support : float or int, default=0.01
        A share of the baskets (float), or a number of them (int): 1 is one basket, 1.0 is all.
    max_length : int, optional
        The most items in a set.
    max_itemsets : int, default=20_000_000
        Finding more than this raises `ValueError`; a result is never cut short.
    verbose : int, default=0
        Print a line for each length.

    Attributes
    ----------
    itemsets_ : Itemsets
    n_baskets_ : int
    min_count_ : int
        `min_support` as a number of baskets.

    See Also
    --------
    Baskets : The forms that baskets can take.
    Itemsets, Rules, Recommendations : The results.

    References
    ----------
    Agrawal and Srikant, "Fast algorithms for mining association rules", 1994.

    Examples
    --------
    >>> model = Apriori(0.5).fit([["tea", "milk"], ["tea", "milk", "jam"], ["tea"], ["jam"]])
    >>> [itemset.items for itemset in model.itemsets_.maximal()]
    [('jam',), ('milk', 'tea')]
    >>> model.recommend(["milk"])[0].item
    'tea'
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "min_support": [
            Interval(Integral, 1, None, closed="left"),
            Interval(Real, 0, 1, closed="right"),
        ],
        "max_length": [Interval(Integral, 1, None, closed="left"), None],
        "max_itemsets": [Interval(Integral, 1, MAX_ITEMSETS, closed="both")],
        "verbose": ["verbose"],
    }
    _saved = Schema(
        optional="n_features_in_ _rare",
        derived="itemsets_ _recommender",
        _mined=Record(
            validate_itemsets,
            lattice=Record(
                Lattice,
                counts=Ints("n", "i4", least=1),
                parents=Ints("n", "i4", least=0, below="n"),
                items=Ints("n", "i4"),
                children=Ints("n+1", "i4"),
            ),
            levels=Ints("v", "i8"),
            items=Table("m?", "O"),
            places=Ints("m?", "i4"),
        ),
        _rare=Record(RareItems, items=Table("r?", "O"), counts=Ints("r?", "i4", least=1)),
        n_baskets_=COUNT,
        min_count_=COUNT,
    )

    def __init__(
        self,
        min_support: float = 0.01,
        max_length: int | None = None,
        max_itemsets: int = 20_000_000,
        *,
        verbose: int = 0,
    ) -> None:
        self.min_support = min_support
        self.max_length = max_length
        self.max_itemsets = max_itemsets
        self.verbose = verbose

    @fit_method
    def fit(self, baskets: Any, y: Any = None) -> Self:
        """Mine `baskets`: a `Baskets`, anything that it accepts, or a Dask bag of baskets.

        Returns
        -------
        self
        """
        least = partial(_min_count, self.min_support)
        if is_dask(baskets):
            from ._bag import BagCounts

            data: Any = BagCounts(baskets, least)
        else:
            data = LocalCounts(baskets)
        if not 0 < data.n_baskets <= _MAX_BASKETS:
            raise ValueError(f"Expected 1 to {_MAX_BASKETS:,} baskets, got {data.n_baskets:,}.")
        self.n_baskets_, self.min_count_ = data.n_baskets, least(data.n_baskets)
        task = Task.of_fit(self, None, baskets)
        counts = data.counts
        frequent = in_natural_order(np.flatnonzero(counts >= self.min_count_).tolist(), data.items)
        places = np.argsort(counts[frequent], kind="stable").astype(np.int32)
        codes = np.array(frequent, np.intp)[places]
        data.keep(codes)
        miner = Miner(counts[codes], data.n_baskets)
        length = 1
        found = len(codes)
        allowed = int(self.max_itemsets) - len(codes)
        while found and allowed >= 0 and length != self.max_length:
            step = task.begin("length")
            length = length + 1
            found = data.add_level(miner, self.min_count_, allowed)
            allowed -= found
            step.end(f"Length {length}: {found:,} itemsets.".format if allowed >= 0 else None)
        if allowed < 0:
            raise ValueError(
                f"There are more than max_itemsets={self.max_itemsets:,} frequent itemsets of "
                f"length {length} or less. Raise min_support or max_itemsets, or set max_length."
            )
        self._mined = MiningResult(*miner.finish(), [data.items[code] for code in frequent], places)
        rare = rare_best_sellers(counts, data.items, self.min_count_)
        items = np.fromiter(map(data.items.__getitem__, rare), object, len(rare))
        self._rare = RareItems(items, counts[rare].astype(np.int32))
        self._restore({})
        task.end(model=dict)
        return self

    def rules(
        self,
        min_confidence: float = 0.8,
        min_lift: float = 0,
        *,
        antecedents: Iterable[Any] = (),
        consequents: Iterable[Any] = (),
        max_consequents: int | None = None,
        max_rules: int = 20_000_000,
    ) -> Rules:
        """Return every rule among the frequent itemsets that meets both thresholds.

        Parameters
        ----------
        min_confidence, min_lift : float
            A rule exactly at a threshold is kept. To select by lift alone, pass
            ``min_confidence=0``.
        antecedents, consequents : collections of items
            Keep only the rules with all these items on the left, or on the right.
        max_consequents : int, optional
            The most items on the right.
        max_rules : int
            Finding more than this raises `ValueError`; a result is never cut short.

        Returns
        -------
        rules : Rules
            If there are none, printing them says what the best confidence was.
        """
        self._require_fitted("itemsets_")
        least = (
            _threshold("min_confidence", min_confidence, 1),
            _threshold("min_lift", min_lift, math.inf),
        )
        mined = self._mined
        sides = np.zeros(len(self._mined.items), np.int8)
        n_required = 0
        for name, items, side in (
            ("antecedents", antecedents, LEFT),
            ("consequents", consequents, RIGHT),
        ):
            required = read_items(items, name, mined.numbers)
            sides[[mined.numbers[item] for item in required if item in mined.numbers]] |= side
            n_required += len(required)
        longest = (
            MAX_LENGTH if max_consequents is None else _positive("max_consequents", max_consequents)
        )
        criteria = Criteria(*least, sides, n_required, longest, _positive("max_rules", max_rules))
        table = generate_rules(mined.lattice, mined.levels, criteria)
        if table is None:
            raise ValueError(
                f"There are more than max_rules={max_rules:,} rules. Raise min_confidence or "
                "min_lift, set max_consequents, fit with a higher min_support, or raise max_rules."
            )
        return Rules(mined, table, criteria)

    def _ranking(self, min_confidence: Any, min_lift: Any, best_sellers: Any) -> Ranking:
        self._require_fitted("itemsets_")
        if not isinstance(best_sellers, bool | np.bool_):
            raise ValueError(f"best_sellers must be True or False, got {best_sellers!r}.")
        return self._recommender.ranking(
            _threshold("min_confidence", min_confidence, 1),
            _threshold("min_lift", min_lift, math.inf),
            bool(best_sellers),
        )

    def recommend(
        self,
        basket: Iterable[Any],
        n: int = 5,
        *,
        min_confidence: float = 0,
        min_lift: float = 0,
        best_sellers: bool = True,
    ) -> list[Recommendation]:
        """Return the `n` likeliest items that are not in the one `basket`, each with its rule.

        An item's chance is its share of all baskets, unless a rule from some part of the basket
        raises it. So a rule either has a lift above 1, or is a best seller's, with an empty left
        side. To allow for luck, a rule is ranked by the confidence that it would have with two
        baskets fewer behind it, or with 1% of all baskets fewer if that is less. Ties go to the
        higher support. The first call builds an index of the rules.

        Parameters
        ----------
        basket : collection of items
            Unknown items are ignored.
        n : int, default=5
            The model knows the frequent items, and at least the 100 commonest.
        min_confidence, min_lift : float, default=0
            They apply to best sellers too, whose lift is 1, so fewer than `n` may be left.
        best_sellers : bool, default=True
            If False, items are ranked by their most confident rule alone, whatever its lift, and
            a basket that fits no rule gets an empty list.

        Returns
        -------
        list of named tuples ``(item, rule)``, the best first
        """
        ranking = self._ranking(min_confidence, min_lift, best_sellers)
        return self._recommender.for_one(basket, _positive("n", n), ranking)

    def recommend_many(
        self,
        baskets: Any,
        n: int = 5,
        *,
        min_confidence: float = 0,
        min_lift: float = 0,
        best_sellers: bool = True,
    ) -> Recommendations:
        """`recommend` for each of `baskets`: a `Baskets`, or anything that it accepts.

        Returns
        -------
        recommendations : Recommendations
        """
        ranking = self._ranking(min_confidence, min_lift, best_sellers)
        data = baskets if isinstance(baskets, Baskets) else Baskets(baskets)
        return self._recommender.for_each(data, _positive("n", n), ranking)

    def support(self, itemsets: Iterable[Any], baskets: Any = None) -> Array:
        """Return the share of the baskets that hold all the items of each given set.

        Parameters
        ----------
        itemsets : collection of collections of items, `Itemsets` or `Rules`
            A rule stands for all its items.
        baskets : anything that `fit` takes, optional
            The sets are counted in these, however rare they are, and the model need not be fitted.
            By default they are looked up among those that the fit found. The model keeps no
            baskets, so a set that is not among them then raises `ValueError`.

        Returns
        -------
        support : ndarray of shape (n_itemsets,)

        Examples
        --------
        >>> model = Apriori(0.5).fit([["tea", "milk"], ["tea", "milk", "jam"], ["tea"], ["jam"]])
        >>> model.support([["tea"], ["milk", "tea"]])
        array([0.75, 0.5 ])
        >>> model.support([["tea"], ["jam", "rum"]], [["tea", "jam"], ["milk"]])
        array([0.5, 0. ])
        """
        if is_frame(itemsets):
            raise TypeError("itemsets must not be a frame: pass its column of itemsets.")
        check_collection(type(itemsets := python_values(itemsets)), "itemsets")
        sets = list(map(_items_of, itemsets))
        if baskets is None:
            self._require_fitted("itemsets_")
            return np.array(list(map(self._fitted_count, sets)), float) / self.n_baskets_
        wanted = GivenSets(sets)
        if is_dask(baskets):
            from ._bag import count_in_bag

            counts = count_in_bag(baskets, wanted)
        else:
            counts = wanted.count(baskets)
        if not counts[-1]:
            raise ValueError("Expected at least one basket.")
        return counts[:-1] / counts[-1]

    def _fitted_count(self, given: Any) -> int:
        mined = self._mined
        items = read_items(given, "Each itemset", mined.numbers)
        if (node := mined.node_of(items)) < 0:
            raise ValueError(
                f"{braces(tuple(given))} is not among the frequent itemsets, and the model keeps "
                "no baskets to count it in: pass them as `baskets`."
            )
        return mined.lattice.counts.item(node)

    def _restore(self, sizes: Sizes) -> None:
        self.itemsets_ = Itemsets(self._mined)
        self._recommender = Recommender(self._mined, getattr(self, "_rare", None))

    @classmethod
    def _warm_up(cls) -> None:
        model = cls().fit(sample_rows() > 1)
        model.rules()
        model.recommend([0])
        model.recommend_many([[0]])
        model.support([[0]], sample_rows() > 1)
