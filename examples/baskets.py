"""Mine rules from receipts, and recommend what to add to a basket."""

import numpy as np

import fastunsup
from fastunsup import plot

random = np.random.default_rng(0)
meals = ["bread", "butter", "jam"], ["pasta", "tomatoes", "basil"], ["tea", "milk"], ["eggs"]
chances = {"butter": 0.9, "jam": 0.4, "basil": 0.5}
receipts = [
    [
        item
        for meal in meals
        if random.random() < 0.3
        for item in meal
        if random.random() < chances.get(item, 0.8)
    ]
    for _ in range(5000)
]

model = fastunsup.Apriori(min_support=0.05).fit(receipts)
rules = model.rules(min_confidence=0.7)
print(rules)
print("With bread:", [item for item, _ in model.recommend(["bread"])])
print(model.recommend_many(receipts, 2))
plot.rules(rules, 10).figure.savefig("baskets.png")
