"""Find segments in a table of customers, and describe them for a manager."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PowerTransformer

import fastunsup
from fastunsup import plot

random = np.random.default_rng(0)
kind = random.integers(3, size=900)
customers = pd.DataFrame(
    {
        "spend": random.lognormal(np.array([4, 6, 8])[kind], 0.4),
        "visits": random.poisson(np.array([3, 40, 9])[kind]),
        "channel": np.where(random.random(900) < np.array([0.9, 0.1, 0.5])[kind], "web", "shop"),
    }
)

# Spending is skewed, so it is made bell-shaped before distances are taken.
prepare = make_column_transformer(
    (PowerTransformer(), ["spend", "visits"]), (OneHotEncoder(drop="first"), ["channel"])
)
choice = fastunsup.choose_k(make_pipeline(prepare, fastunsup.KMeans(random_state=0)), customers)
print(choice, fastunsup.describe_clusters(customers, choice.labels), sep="\n\n")
plot.criteria(choice).figure.savefig("customer_segments.png")
