"""Generated data, and real sets from the folder named by FASTUNSUP_DATA."""

import os
from pathlib import Path
from typing import Any

import numpy as np

FOLDER = Path(os.environ.get("FASTUNSUP_DATA", Path(__file__).parents[4] / "shared" / "data"))


class MissingDataError(NotImplementedError):
    """asv skips a benchmark whose set-up raises NotImplementedError."""


def real_path(name: str) -> Path:
    if not (FOLDER / name).exists():
        raise MissingDataError(f"{name} is not in {FOLDER}; set FASTUNSUP_DATA to its folder")
    return FOLDER / name


def real(name: str, key: str = "X") -> Any:
    with np.load(real_path(f"{name}.npz")) as arrays:
        return arrays[key]


def labelled_blobs(n: int, d: int, k: int, spread: float = 1.0, seed: int = 0) -> tuple[Any, Any]:
    """Unit Gaussians around k centres, themselves Gaussian with standard deviation `spread`."""
    random = np.random.default_rng(seed)
    centers, labels = spread * random.normal(size=(k, d)), random.integers(k, size=n)
    X = random.normal(size=(n, d))
    X += centers[labels]
    return X, labels


def blobs(n: int, d: int, k: int, spread: float = 1.0, seed: int = 0) -> Any:
    return labelled_blobs(n, d, k, spread, seed)[0]


def embeddings(n: int, d: int) -> Any:
    """Like learned embeddings: clusters along 24 directions of falling weight, and noise."""
    random = np.random.default_rng(1)
    directions = random.normal(size=(24, d)) / np.sqrt(np.arange(1, 25))[:, None]
    return blobs(n, 24, 400) @ directions + 0.3 * random.normal(size=(n, d))


def scattered(n: int, d: int) -> Any:
    """Sparse rows with one value in two hundred."""
    from scipy import sparse

    return sparse.random(n, d, 0.005, "csr", random_state=np.random.default_rng(0))


def grid_graph(side: int) -> Any:
    """The links between a square's pixels. Its leading singular values lie close together."""
    from sklearn.feature_extraction.image import grid_to_graph

    return grid_to_graph(side, side, dtype=float).tocsr()


def photo() -> Any:
    from sklearn.datasets import load_sample_image

    return load_sample_image("china.jpg").reshape(-1, 3) / 255


def documents() -> Any:
    from scipy import sparse
    from sklearn.feature_extraction.text import TfidfTransformer

    return TfidfTransformer().fit_transform(sparse.csr_array(real("basehock_terms").astype(float)))


def _vocabulary(model: str, tensor: str) -> Any:
    """A language model's input vectors at unit length. The first call downloads the model."""
    try:
        from huggingface_hub import hf_hub_download
        from safetensors import safe_open
    except ImportError as error:
        raise MissingDataError(f"{error.name} is needed to fetch {model}") from None
    with safe_open(hf_hub_download(model, "model.safetensors"), "np") as tensors:
        X = tensors.get_tensor(tensor)
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def tokens() -> Any:
    """250,037 x 384. Reimers and Gurevych, 2020."""
    model = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    return _vocabulary(model, "embeddings.word_embeddings.weight")


def word_pieces() -> Any:
    """119,547 x 768. Devlin, Chang, Lee and Toutanova, 2019."""
    model = "google-bert/bert-base-multilingual-cased"
    return _vocabulary(model, "bert.embeddings.word_embeddings.weight")


def patches(n: int) -> Any:
    """Up to a million patches of 12 x 12 pixels, from two photos and their mirror images.

    Each has 432 values, less their mean, at unit length.
    """
    from sklearn.datasets import load_sample_images

    photos = np.array(load_sample_images().images)
    photos = np.concatenate([photos, photos[:, :, ::-1]])
    windows = np.lib.stride_tricks.sliding_window_view(photos, (12, 12), axis=(1, 2))
    shape = windows.shape[:3]
    chosen = np.random.default_rng(0).choice(np.prod(shape), n, replace=False)
    X = windows[np.unravel_index(chosen, shape)].reshape(n, -1).astype(np.float32)
    X -= X.mean(axis=1, keepdims=True)
    X /= np.sqrt(np.einsum("ij,ij->i", X, X)).clip(1e-9)[:, None]
    return X


def sentences() -> Any:
    return real("banking77_minilm").astype(np.float32)
