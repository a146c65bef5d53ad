"""The classes of scikit-learn that a file may name: its pipeline, and four scalers."""

from numbers import Real
from typing import Any

import numpy as np

from .._base.fields import Floats, Of, OrNone, require
from .._base.schema import Schema

# A column that was all missing has NaN for its statistics.
_BY_COLUMN = Floats("d", "f2 f4 f8", finite=False)
_IF_USED = OrNone(_BY_COLUMN)
_ROWS_SEEN = Of(Real | np.ndarray)

SCHEMAS = {
    "Pipeline": Schema(),
    "Normalizer": Schema(),
    "StandardScaler": Schema(
        mean_=_IF_USED, var_=_IF_USED, scale_=_IF_USED, n_samples_seen_=_ROWS_SEEN
    ),
    "RobustScaler": Schema(center_=_IF_USED, scale_=_IF_USED),
    "MinMaxScaler": Schema(
        min_=_BY_COLUMN,
        scale_=_BY_COLUMN,
        data_min_=_BY_COLUMN,
        data_max_=_BY_COLUMN,
        data_range_=_BY_COLUMN,
        n_samples_seen_=_ROWS_SEEN,
    ),
}
# The statistic that each of these options uses.
_OPTIONS = {
    "with_mean": "mean_",
    "with_std": "scale_",
    "with_centering": "center_",
    "with_scaling": "scale_",
}


def scikit_learn_class(name: str) -> Any:
    """Imported only for a model that has it, as that takes longer than loading most models."""
    from sklearn import pipeline, preprocessing

    return getattr(pipeline if name == "Pipeline" else preprocessing, name)


def _is_step(step: Any) -> bool:
    if not (isinstance(step, tuple | list) and len(step) == 2 and isinstance(step[0], str)):
        return False
    skipped = step[1] is None or (isinstance(step[1], str) and step[1] == "passthrough")
    return skipped or hasattr(step[1], "fit")


def check_restored(model: Any) -> None:
    """What the schemas cannot say. Each step of a pipeline was checked as it was built."""
    state = vars(model)
    if "steps" in state:
        steps = model.steps
        require(isinstance(steps, tuple | list) and all(map(_is_step, steps)), "has a bad step.")
        require(model.memory is None, "must have memory=None: a cache's files are pickles.")
    for option, statistic in _OPTIONS.items():
        missing = state.get(option) and state.get(statistic, ()) is None
        require(not missing, f"has {option}=True, but no {statistic}.")
