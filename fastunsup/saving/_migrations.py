"""From the fitted state of an older format to today's, with the answers that the model gave."""

from typing import Any

import numpy as np

State = dict[str, Any]


def _from_format_1(name: str, state: State) -> State:
    d = np.size(state.get("scale_", ()))
    if name in ("DensityDetector", "ReconstructionDetector"):
        old = state["_scaled"]
        no_constants = {"constant": np.empty(0, np.intp), "rounding": np.empty(0), "departure": 1.0}
        return state | {"_scaled": {"origin": old["_origin"], "scale": old["scale"]} | no_constants}
    if name == "Autoencoder":
        no_strays = {"low": np.full(d, -np.inf), "high": np.full(d, np.inf), "excess": np.zeros(d)}
        return state | {"_scaling": state["_scaling"] | no_strays}
    if name == "KMedoids" and state["_coding"] is not None:
        skipped = np.full(len(state["_coding"]["_scales"]), np.nan)
        return state | {"_coding": state["_coding"] | {"_expected": skipped}}
    return state


# Each takes the state of one format, counted from 1, to that of the next.
_STEPS = [_from_format_1]
FORMAT = len(_STEPS) + 1


def upgraded(version: int, name: str, state: State) -> State:
    for step in _STEPS[version - 1 :] if state else ():
        state = step(name, state)
    return state
