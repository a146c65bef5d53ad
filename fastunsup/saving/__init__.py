"""Models on disk, without pickle. docs/saving.md describes the format."""

import os
from functools import partial
from typing import Any

from .. import __version__
from ._archive import read_archive, write_archive
from ._migrations import FORMAT
from ._models import build, describe
from ._values import Decoder, Encoder

__all__ = ["load", "save"]


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write an estimator of this library, fitted or not, to one ``.npz`` file.

    The file at `path` is replaced only once the new one is complete.

    Raises
    ------
    TypeError
        If the model holds what only pickle could store, such as a function or another library's
        estimator. The message names it.
    ValueError
        If attributes were changed so that they no longer make a model.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from fastunsup import KMeans
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "model.npz")
    ...     save(KMeans(2, init=[[0], [9]]).fit([[1], [3], [10]]), path)
    ...     load(path).predict([[8]])
    array([1], dtype=int32)
    """
    encoder = Encoder(describe)
    node = encoder.estimator(model, type(model).__name__)
    try:
        Decoder(encoder.arrays, build)(node)  # so that no file is written which would not open
    except ValueError as error:
        raise ValueError(f"This model cannot be saved: {error}") from None
    write_archive(path, {"format": FORMAT, "fastunsup": __version__, "model": node}, encoder.arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote, in this release or an earlier one.

    No code from the file is run, and every shape and index in it is checked.

    Returns
    -------
    model : estimator

    Raises
    ------
    ValueError
        If the file is not a saved model, is truncated or altered, or has a newer format.
    """
    with open(path, "rb") as file:
        try:
            document, arrays = read_archive(file, FORMAT)
            if list(document["model"]) != ["estimator"]:
                raise ValueError("it holds no estimator.")
            return Decoder(arrays, partial(build, version=document["format"]))(document["model"])
        except (ImportError, MemoryError):
            raise
        except Exception as error:  # damage can trip any step of zipfile, json or NumPy
            cause = error if isinstance(error, ValueError) else f"it is damaged ({error!r})."
            raise ValueError(f"Cannot load {os.fspath(path)}: {cause}") from error
