"""t-SNE, UMAP, self-organizing maps and autoencoders."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from .datasets import blobs, embeddings, real
from .workload import Contender, Workload, calling, fitting, resolve, transforming


def trust(data: Any, points: Any) -> float:
    """Trustworthiness at ten neighbours, on at most 5,000 of the rows."""
    rows = slice(None, None, max(len(points) // 5000, 1))
    return resolve("sklearn.manifold.trustworthiness")(
        data[0][rows], np.asarray(points)[rows], n_neighbors=10
    )


def digits() -> tuple[Any]:
    return (
        resolve("sklearn.decomposition.PCA")(50, svd_solver="full").fit_transform(
            real("mnist_5k") / 255
        ),
    )


def quantization_error(data: Any, model: Any) -> float:
    nodes = np.asarray(model.weights_).reshape(-1, data[0].shape[1])
    return float(resolve("scipy.spatial.distance.cdist")(data[0], nodes).min(axis=1).mean())


def by_torch(hidden: int) -> Contender:
    """The same network, scaling and falling rate."""

    def prepare(data: Any) -> Callable[[], Any]:
        import torch
        from torch.nn import Linear, ReLU, Sequential

        X, d = torch.tensor(data[0], dtype=torch.float32), data[0].shape[1]

        def train() -> Any:
            torch.manual_seed(0)
            mean, spread = X.mean(0), X.std(0).clamp(min=1e-9)
            scale = torch.maximum(spread, (X.amax(0) - X.amin(0)) / 2)
            scale *= (spread / scale)[spread > 1e-9].square().mean().sqrt()
            rows = (X - mean) / scale
            net = Sequential(
                Linear(d, hidden),
                ReLU(),
                Linear(hidden, 8),
                Linear(8, hidden),
                ReLU(),
                Linear(hidden, d),
            )
            adam = torch.optim.Adam(net.parameters(), 0.003, fused=True)
            falling = torch.optim.lr_scheduler.CosineAnnealingLR(adam, 10)
            for _ in range(10):
                for batch in rows[torch.randperm(len(rows))].split(256):
                    adam.zero_grad()
                    torch.nn.functional.mse_loss(net(batch), batch).backward()
                    adam.step()
                falling.step()
            return lambda: (net(rows) * scale + mean).detach().numpy()

        return train

    return prepare


def rebuilding_error(data: Any, result: Any) -> float:
    rebuilt = result() if callable(result) else result.inverse_transform(result.transform(data[0]))
    return float(np.square(rebuilt - data[0]).mean())


def workloads() -> Iterator[Workload]:
    for name, title, data in (
        ("20k", "20k x 50", lambda: (embeddings(20_000, 50),)),
        ("mnist", "`mnist_5k` after PCA to 50", digits),
    ):
        # At 20k rows, scikit-learn's picture scores 0.6% better: see docs/benchmarks.md.
        by_sklearn = transforming("sklearn.manifold.TSNE", random_state=0, n_jobs=-1)
        plain = {"scikit-learn": by_sklearn} if name == "mnist" else {}
        yield Workload(
            f"tsne-{name}",
            f"`TSNE`, {title}",
            data,
            transforming("fastunsup.TSNE", random_state=0),
            {"intelex": transforming("sklearnex.manifold.TSNE", random_state=0)} | plain,
            trust,
            0.005,
            better=1,
        )
        yield Workload(
            f"umap-{name}",
            f"`UMAP`, {title}",
            data,
            transforming("fastunsup.UMAP", random_state=0),
            {"umap-learn": transforming("umap.UMAP")},  # a seed would cost it its threads
            trust,
            0.005,
            better=1,
        )
    yield Workload(
        "trustworthiness",
        "`trustworthiness`, 6k x 50",
        lambda: (embeddings(6000, 50), embeddings(6000, 50)[:, :2]),
        calling("fastunsup.trustworthiness"),
        {"scikit-learn": calling("sklearn.manifold.trustworthiness")},
        lambda _, value: value,
    )
    yield Workload(
        "som",
        "`SelfOrganizingMap`, 10 epochs, 50k x 16 float32, 20 x 20",
        lambda: (blobs(50_000, 16, 20).astype("f4"),),
        fitting("fastunsup.SelfOrganizingMap", (20, 20), max_iter=10),
        {"fastersom": fitting("fastersom.SOM", n_rows=20, n_cols=20, n_epochs=10, random_state=0)},
        quantization_error,
        0.02,
        better=-1,
        target=3,
    )
    for name, title, data, hidden, target in [
        ("30d", "100k x 30", partial(embeddings, 100_000, 30), 64, 5),
        ("mnist", "`mnist_5k`", lambda: real("mnist_5k") / 255, 128, 2),
    ]:
        yield Workload(
            f"autoencoder-{name}",
            f"`Autoencoder`, 10 epochs, batch 256, {title}, layers {hidden}-8-{hidden}",
            partial(lambda make: (make(),), data),
            fitting("fastunsup.Autoencoder", 8, (hidden,), 256, 10, 0, activation="relu"),
            {"PyTorch": by_torch(hidden)},
            rebuilding_error,
            0.05,
            better=-1,
            target=target,
        )


FIRST_CALLS = {
    "TSNE": "fastunsup.TSNE().fit(X[:200])",
    "UMAP": "fastunsup.UMAP().fit(X[:200])",
    "Autoencoder": "fastunsup.Autoencoder().fit_transform(X[:200])",
}
