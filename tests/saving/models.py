"""Small fitted models of every kind, and all that can be asked of them.

``python -m tests.saving.models`` writes those of the current format that are not yet kept.
"""

import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np

import fastunsup as fu
from fastunsup.saving import FORMAT

from ..cases import answers
from ..catalog import CATALOG, declared
from . import samples

KEPT = Path(__file__).parent / "files"


# Each is how to make the model, the rows to fit it to, and any labels.
MODELS = {
    str(case): (
        partial(case.make, False, **case.for_saving),
        samples.COUNTS if case.counts else samples.X,
        samples.Y if case.adapter else None,
    )
    for case in CATALOG
} | {name: model for models in declared("SAVED") for name, model in models.items()}


@cache
def fitted(name):
    make, data, y = MODELS[name]
    return make().fit(data, y)


def everything(model, name):
    """Each method's result. Those that go on learning come last, as they change the model."""
    data = MODELS[name][1]
    if isinstance(model, fu.Apriori):
        found = [model.itemsets_, model.itemsets_.closed(), model.rules(0.1), model.recommend([7])]
        return {"found": np.array([repr(list(part)) for part in found])}
    results = {key: np.asarray(found) for key, found in answers(model, data).items()}
    calls = {
        "cut": lambda: model.cut(2),
        "dbscan_clustering": lambda: model.dbscan_clustering(9.0, 2),
        "u_matrix": lambda: model.u_matrix(),
        "get_precision": lambda: model.get_precision(),
        "bic": lambda: model.bic(data),
        "radius_neighbors_graph": lambda: model.radius_neighbors_graph(data, 9).toarray(),
    }
    if getattr(model, "fit_inverse_transform", True):
        calls["inverse_transform"] = lambda: model.inverse_transform(results["transform"])
    calls["partial_fit"] = lambda: model.partial_fit(data[::-1]).transform(data)
    with warnings.catch_warnings(action="ignore"):
        return results | {
            key: np.asarray(call()) for key, call in calls.items() if hasattr(model, key)
        }


if __name__ == "__main__":
    folder = KEPT / f"format-{FORMAT}"
    folder.mkdir(parents=True, exist_ok=True)
    for name in MODELS:
        if not (folder / f"{name}.npz").exists():
            fu.save(fitted(name), folder / f"{name}.npz")
            np.savez_compressed(folder / f"{name}.answers.npz", **everything(fitted(name), name))
