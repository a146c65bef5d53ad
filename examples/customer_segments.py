"""Find segments in a table of customers, and describe them for a manager.

It reads UCI's Wholesale customers table if that is in the current folder, or else makes one up.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import fastunsup
from fastunsup import plot

TABLE = Path("wholesale_customers.csv")
CODES = ["Channel", "Region"]


def made_up() -> pd.DataFrame:
    random = np.random.default_rng(0)
    kind = random.integers(3, size=900)
    levels = np.array([[10, 7, 7, 7], [7, 9.5, 8.5, 7], [7, 7, 10, 10]])
    spending = random.lognormal(levels[kind], 0.4).round()
    table = pd.DataFrame(spending, columns=["Fresh", "Milk", "Grocery", "Frozen"])
    return table.assign(Channel=1 + (kind == 1), Region=random.integers(1, 4, 900))


customers = pd.read_csv(TABLE) if TABLE.exists() else made_up()
model = fastunsup.KPrototypes(categorical=CODES, random_state=0)
# Spending is skewed, so distances are taken between its logarithms. Codes stay codes.
choice = fastunsup.choose_k(model, np.log1p(customers), criterion="silhouette")
print(choice, fastunsup.describe_clusters(customers, choice.labels, categorical=CODES), sep="\n\n")
plot.criteria(choice).figure.savefig("customer_segments.png")
