"""What a workload is."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

# Given the data, does the untimed set-up and returns the call to time.
Contender = Callable[[Any], Callable[[], Any]]


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    data: Callable[[], Any]
    ours: Contender
    peers: dict[str, Contender]
    # A number from the data and a contender's result, computed without the code under test.
    quality: Callable[[Any, Any], float]
    tolerance: float = 1e-5  # relative
    # 1 if a higher quality is better, -1 if a lower one is, 0 if results must simply agree.
    better: int = 0
    target: float = 2.0

    def as_good(self, ours: float, peer: float) -> bool:
        gain = self.better * (ours - peer) if self.better else -abs(ours - peer)
        return gain >= -self.tolerance * abs(peer)


def resolve(path: str) -> Any:
    """Import ``package.module.name`` only when its contender runs."""
    module, _, name = path.rpartition(".")
    return getattr(import_module(module), name)


def calling(path: str, **options: Any) -> Contender:
    """A function applied to the data, which is a tuple of its arguments."""
    return lambda data: partial(resolve(path), *data, **options)


def fitting(path: str, *args: Any, **parameters: Any) -> Contender:
    """An estimator fitted to the data, which is a tuple of the arguments of `fit`."""
    return lambda data: partial(resolve(path)(*args, **parameters).fit, *data)


def transforming(path: str, *args: Any, **parameters: Any) -> Contender:
    """As `fitting`, through `fit_transform`."""
    return lambda data: partial(resolve(path)(*args, **parameters).fit_transform, *data)


def on_one_row(path: str, method: str, *, new: bool = False, **parameters: Any) -> Contender:
    """A method of an estimator that is fitted beforehand, given the data's first row.

    If that is to be `new`, it is left out of the fit.
    """
    return lambda data: partial(
        getattr(resolve(path)(**parameters).fit(*(part[new:] for part in data)), method),
        data[0][:1],
    )


def beside_scikit_learn(
    name: str,
    title: str,
    data: Callable[[], Any],
    contender: Callable[[str], Contender],
    path: str,
    quality: Callable[[Any, Any], float],
    **judging: Any,
) -> Workload:
    """The same call on both sides: `path` is that of a name within either package."""
    peers = {"scikit-learn": contender(f"sklearn.{path}")}
    return Workload(name, title, data, contender(f"fastunsup.{path}"), peers, quality, **judging)
