"""What every seeded method draws. ``python -m tests.seeded FILE`` writes it to an ``.npz`` file."""

import sys
import warnings

import numpy as np

import fastunsup as fu

from .catalog import CATALOG, answers, groups

# So few steps that rounding, which does differ between vector widths, is not magnified.
_BRIEF = {
    "TSNE": {"init": "random", "learning_rate": 1e-3},
    "UMAP": {"init": "random", "n_epochs": 2},
}
# The options that draw what the defaults do not.
_VARIANTS = {
    "Autoencoder": [{"noise": 0.5}, {"variational": True}, {"early_stopping": True}],
    "GaussianMixture": [{"init_params": "random", "max_iter": 2}],
    "IsolationForest": [{"bootstrap": True, "max_features": 0.5}],
    "KMeans": [{"init": "random"}],
    "KMedoids": [{"sample_size": 40}],
    "KernelPCA": [{"n_landmarks": 20}],
    "SelfOrganizingMap": [{"init": "random"}],
    "UMAP": [{"neighbors": "approximate"}],
}


def seeded_answers():
    # No vector is filled by these sizes, and the clusters overlap enough for a start to matter.
    X = groups(301, 19) + 9 * np.random.default_rng(0).normal(size=(301, 19))
    results = {"kmeans_plusplus": fu.kmeans_plusplus(X, 40, random_state=0)[1]}
    for entry in CATALOG:
        if "random_state" not in entry.make().get_params():
            continue
        for options in [{}, *_VARIANTS.get(entry.name, [])]:
            with warnings.catch_warnings(action="ignore"):
                model = entry.make(**_BRIEF.get(entry.name, {}) | options).fit(entry.suited(X))
            found = {"embedding_": model.embedding_} if entry.chaotic else {}
            if entry.name != "TSNE":  # it places new rows without draws
                found |= answers(model, entry.suited(X))
            if hasattr(model, "sample"):
                drawn = model.sample(9)
                found["sample"] = drawn[0] if isinstance(drawn, tuple) else drawn
            results |= {f"{entry} {options} {name}": value for name, value in found.items()}
    return results


if __name__ == "__main__":
    np.savez(sys.argv[1], **seeded_answers())
