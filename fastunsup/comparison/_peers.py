"""The class of another package that does the same job as one of ours."""

import inspect
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import fastunsup

from .._base.timing import Failed

# They let us approximate. The peer does as it always does, and the agreement shows the cost.
_APPROXIMATING = "recall", "neighbors", "n_landmarks"


class Recipe(NamedTuple):
    """A model that is made where it is to run: only that process imports its package."""

    module: str
    name: str
    parameters: dict[str, Any]

    def make(self) -> Any:
        """On all cores, as ours is, unless `n_jobs` says otherwise."""
        kind = getattr(import_module(self.module), self.name)
        taken = inspect.signature(kind).parameters
        if lacking := sorted(self.parameters.keys() - taken.keys()):
            raise Failed(f"it has no parameter {lacking[0]}, so it cannot do the same job")
        return kind(**({"n_jobs": -1} if "n_jobs" in taken else {}) | self.parameters)


def recipes(estimator: Any) -> tuple[Recipe, Recipe | None]:
    """Ours and its peer, from an estimator of either, with the parameters that were changed."""
    name = type(estimator).__name__
    package = type(estimator).__module__.removeprefix("fastunsup.acceleration.").partition(".")[0]
    known = name in fastunsup.__all__ and hasattr(estimator, "get_params")
    if not (known and package in ("fastunsup", "sklearn", "umap")):
        raise TypeError(
            "compare takes an estimator of fastunsup, or one of scikit-learn or umap-learn that "
            f"fastunsup has too; got {estimator!r}."
        )
    defaults = inspect.signature(type(estimator)).parameters
    changed = {
        key: value
        for key, value in estimator.get_params(deep=False).items()
        if repr(value) != repr(defaults[key].default)
    }
    ours = Recipe("fastunsup", name, changed)
    module = "umap" if name == "UMAP" else f"sklearn.{fastunsup._MODULE_OF[name]}"
    if module != "umap" and not (find_spec(module) and hasattr(import_module(module), name)):
        return ours, None
    theirs = {key: value for key, value in changed.items() if key not in _APPROXIMATING}
    return ours, Recipe(module, name, theirs)
