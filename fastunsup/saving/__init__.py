"""Models on disk, without pickle. docs/saving.md describes the format."""

import io
import os
from functools import partial
from types import SimpleNamespace
from typing import IO, Any

from .. import __version__
from ._archive import read_archive, write_archive, write_stream
from ._migrations import FORMAT
from ._models import build, describe
from ._values import Decoder, Encoder

__all__ = ["load", "save"]


def _is_file_object(path: Any, method: str) -> bool:
    if isinstance(path, io.TextIOBase):
        raise TypeError(f'A model is binary: open the file with mode "{method[0]}b".')
    return hasattr(path, method)


def save(model: Any, path: str | os.PathLike[str] | IO[bytes]) -> None:
    """Write a model, fitted or not, to one ``.npz`` file.

    Parameters
    ----------
    model : estimator
        One of this library's, or a scikit-learn `Pipeline` of them and of `StandardScaler`,
        `MinMaxScaler`, `RobustScaler` or `Normalizer`.
    path : path or binary file object
        A file at a path is replaced only once the new one is complete. A file object is written
        from where it stands, flushed, and left open.

    Raises
    ------
    TypeError
        If the model holds what only pickle could store, such as a function or any other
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
    if not hasattr(model, "get_params"):
        raise TypeError(f"The first argument must be an estimator, got {type(model).__name__}.")
    encoder = Encoder(describe)
    node = encoder.estimator(model, type(model).__name__)
    try:
        Decoder(encoder.arrays, build)(node)  # so that no file is written which would not open
    except ValueError as error:
        raise ValueError(f"This model cannot be saved: {error}") from None
    document = {"format": FORMAT, "fastunsup": __version__, "model": node}
    file: Any = path
    if _is_file_object(file, "write"):
        # Without `seek`, zipfile only appends, as sockets, gzip and files in append mode need.
        write_stream(
            SimpleNamespace(write=file.write, flush=getattr(file, "flush", lambda: None)),
            document,
            encoder.arrays,
        )
    else:
        write_archive(file, document, encoder.arrays)


def load(path: str | os.PathLike[str] | IO[bytes]) -> Any:
    """Read a model that `save` wrote, in this release or an earlier one.

    No code from the file is run, and every shape and index in it is checked.

    Parameters
    ----------
    path : path or binary file object
        A file object is read from where it stands to its end, and left open.

    Returns
    -------
    model : estimator

    Raises
    ------
    ValueError
        If the file is not a saved model, is truncated or altered, or has a newer format.
    """
    source: Any = path
    if isinstance(source, bytes | bytearray | memoryview) and source[:4] == b"PK\x03\x04":
        raise TypeError("To load a model from its bytes, pass io.BytesIO(data).")
    if not _is_file_object(source, "read"):
        with open(source, "rb") as file:
            return _read(file, os.fspath(source))
    if not (content := source.read()):
        raise ValueError("The file object has nothing left to read: seek to the model's start.")
    return _read(io.BytesIO(content), "the file object")


def _read(file: IO[bytes], name: str) -> Any:
    try:
        document, arrays = read_archive(file, FORMAT)
        if list(document["model"]) != ["estimator"]:
            raise ValueError("it holds no estimator.")
        return Decoder(arrays, partial(build, version=document["format"]))(document["model"])
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # damage can trip any step of zipfile, json or NumPy
        cause = error if isinstance(error, ValueError) else f"it is damaged ({error!r})."
        raise ValueError(f"Cannot load {name}: {cause}") from error
