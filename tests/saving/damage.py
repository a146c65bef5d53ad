"""Damage saved files, seal them again, and use whatever loads. It runs under bounds checking."""

import copy
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

import fastunsup as fu
from fastunsup.saving import FORMAT
from fastunsup.saving._archive import read_archive, write_archive

from .models import MODELS, everything, fitted

ODD = [None, True, -1, 0, 1, 3, 10**6, 2**63, 1e308, "", "precomputed", "cosine", [], {"dict": []}]


def opened(path):
    with open(path, "rb") as file:
        return read_archive(file, FORMAT)


def damaged_array(array, random):
    array, way = array.copy(), random.integers(8)
    if way < 4 and array.size and array.dtype.kind in "iuf":
        at, top = tuple(random.integers(array.shape)), array.max()
        with np.errstate(all="ignore"):
            odd = [-1, 0, 1, 2**31 - 1, -(2**31), float(top) + 1, np.nan, np.inf, 1e300, 1e-300]
            array[at] = np.array(random.choice(odd) if way < 3 else random.choice(array.ravel()))
        return array
    if way < 7 and array.ndim:
        axis = random.integers(array.ndim)
        kept = [np.arange(array.shape[axis] - 1), [], np.arange(2 * array.shape[axis]) // 2]
        return array.take(np.array(kept[way % 3], int), axis)
    with np.errstate(all="ignore"):
        return (
            array.astype(random.choice(["f4", "f8", "i4", "i8", "u1"]))
            if array.dtype.kind != "U"
            else array[None]
        )


def places(node):
    for key in (
        node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    ):
        yield node, key
        yield from places(node[key])


def damage(document, arrays, random):
    if arrays and random.random() < 0.6:
        number = random.integers(len(arrays))
        arrays[number] = damaged_array(arrays[number], random)
        return
    found = list(places(document["model"]))
    (node, key), (other, other_key) = (found[at] for at in random.integers(len(found), size=2))
    way = random.integers(4)
    if way == 0:
        del node[key]
    elif way == 1:
        node[key] = copy.deepcopy(other[other_key])
    else:
        node[key] = (
            node[key] + 1 if type(node[key]) is int and way == 2 else ODD[random.integers(len(ODD))]
        )


def main(trials):
    warnings.simplefilter("ignore")
    outcomes, faults = Counter(), {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.npz")
        for name in MODELS:
            fu.save(fitted(name), path)
            document, arrays = opened(path)
            for trial in range(trials):
                parts = copy.deepcopy(document), arrays.copy()
                damage(*parts, np.random.default_rng([trial, *name.encode()]))
                write_archive(path, *parts)
                try:
                    model = fu.load(path)
                except ValueError:
                    outcomes["refused"] += 1
                    continue
                try:
                    everything(model, name)
                    outcomes["worked"] += 1
                except (ValueError, MemoryError):  # such as for rows that no longer suit it
                    outcomes["refused the rows"] += 1
                except Exception as error:
                    faults.setdefault(f"{name}: {error!r}", trial)
    assert not faults, "\n".join(f"{fault} in trial {trial}" for fault, trial in faults.items())
    print(*(outcomes[key] for key in ("refused", "worked", "refused the rows")))


if __name__ == "__main__":
    main(int(sys.argv[1]))
