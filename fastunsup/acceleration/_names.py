"""Which names of which modules have stand-ins, and the module of ours that holds those."""

import fastunsup

_PREDICTIONS = "approximate_predict", "membership_vector", "all_points_membership_vectors"
_OF_OTHERS = {
    "umap": ("UMAP",),
    "umap.umap_": ("UMAP",),
    "hdbscan": ("HDBSCAN", *_PREDICTIONS),
    "hdbscan.hdbscan_": ("HDBSCAN",),
    "hdbscan.prediction": _PREDICTIONS,
}
_SHARED = {f"sklearn.{module}": tuple(names) for module, names in fastunsup._EXPORTS.items()}
# By module. A name counts only where there is such a module, and it has the name.
REPLACEABLE = {
    **_SHARED,
    **_OF_OTHERS,
    "sklearn.metrics.cluster": _SHARED["sklearn.metrics"],
    "sklearn.metrics.pairwise": _SHARED["sklearn.metrics"],
}


def package_of(module: str) -> str:
    return module.partition(".")[0]


def home_of(module: str) -> str:
    """Pickles name it, so a process that loads one need not have called `accelerate`."""
    return f"{__package__}.{package_of(module)}"
