"""Frequent itemsets, association rules and recommendations."""

from ._apriori import Apriori
from ._baskets import Baskets
from ._itemsets import Itemsets
from ._recommender import Recommendations
from ._rules import Rules

__all__ = ["Apriori", "Baskets", "Itemsets", "Recommendations", "Rules"]
