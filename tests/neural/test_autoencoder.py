from functools import partial

import numpy as np
import pytest
from scipy import special
from sklearn.datasets import load_digits

from asv_bench.benchmarks.workloads.datasets import blobs, real
from fastunsup import PCA, Autoencoder
from fastunsup.neural._network import Network
from fastunsup.neural._scaling import Scaling
from fastunsup_kernels.methods.network.activation import ACTIVATIONS
from fastunsup_kernels.methods.network.layout import Layout
from fastunsup_kernels.methods.network.training import Trainer
from fastunsup_kernels.runtime import read_only

from ..cases import Case
from ..saving import samples

FUNCTIONS = {
    "identity": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "elu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "tanh": np.tanh,
    "logistic": special.expit,
}
SIZES, DRAW, NOISE, KL = [5, 19, 3, 19, 5], 0.7, 0.2, 0.4

CASES = [
    Case(
        Autoencoder,
        {"hidden_layer_sizes": (40,), "max_iter": 2},
        out_of_range=({"hidden_layer_sizes": (0,)}, {"noise": -1}),
        drawing=({"noise": 0.5}, {"variational": True}, {"early_stopping": True}),
        for_saving={"hidden_layer_sizes": (5,)},
    )
]
SAVED = {
    "Autoencoder-variational": (
        partial(Autoencoder, 2, (5,), max_iter=2, variational=True),
        samples.X,
        None,
    )
}
LONG_JOBS = [lambda X: Autoencoder(max_iter=len(X) // 2000).fit(X)]


def random_layers(variational):
    shapes = zip([6, 20, 4, 20], [19, 6 if variational else 3, 19, 5], strict=True)
    return [0.4 * np.random.default_rng(n).normal(size=shape) for n, shape in enumerate(shapes)]


def naive_outputs(layers, X, activation, draw=0.0):
    """Every normal draw is `draw`."""
    first, second, third, last = (lambda Z, m=m: Z @ m[:-1] + m[-1] for m in layers)
    heads = second(FUNCTIONS[activation](first(X + NOISE * draw)))
    means, logs = heads[:, :3], heads[:, 3:]
    codes = means + np.exp(logs / 2) * draw if logs.size else means
    divergence = (means**2 + np.expm1(logs) - logs).sum() / 2 if logs.size else 0
    return means, last(FUNCTIONS[activation](third(codes))), divergence


def naive_loss(layers, X, activation, cross_entropy):
    _, out, divergence = naive_outputs(layers, X, activation, DRAW)
    return (
        np.logaddexp(0, out) - out * X if cross_entropy else (out - X) ** 2
    ).sum() + KL * divergence


@pytest.mark.any_width
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(
    ("n", "cross_entropy", "variational"),
    [(1, False, False), (131, True, False), (7, False, True), (2051, True, True)],
)
@pytest.mark.compiles
def test_gradients_equal_finite_differences(activation, n, cross_entropy, variational):
    X, layers = np.random.default_rng(0).random((n, 5)), random_layers(variational)
    layout = Layout(SIZES, ACTIVATIONS.index(activation), variational, np.float64)
    trainer = Trainer(layout, [layout.flatten(layers)], read_only(X), np.repeat([0.0, 1], 5), n)
    trainer.settings[:] = cross_entropy, NOISE, KL * variational
    parts = trainer.differentiate(np.arange(n), np.full(2 * layout.width, DRAW), 0)
    assert trainer.losses[:, :2].sum(axis=0) @ [1, KL] == pytest.approx(
        naive_loss(layers, X, activation, cross_entropy)
    )
    total = trainer.gradients[:parts].sum(axis=0)
    np.testing.assert_array_equal(
        total, layout.flatten(layout.matrices(total)), "padding has no gradient"
    )
    for layer, gradient in zip(layers, layout.matrices(total), strict=True):
        for at in range(0, layer.size, 1 if n < 999 else 23):
            sides = []
            for step in 1e-7, -2e-7:
                layer.flat[at] += step
                sides.append(naive_loss(layers, X, activation, cross_entropy))
            layer.flat[at] += 1e-7
            assert gradient.flat[at] == pytest.approx(
                (sides[0] - sides[1]) / 2e-7, rel=1e-4, abs=1e-6 * n
            )


@pytest.mark.any_width
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_fitted_network_is_the_one_that_was_trained(activation):
    X = blobs(37, 5, 2)
    layers = random_layers(True)
    scaling = Scaling(np.arange(5.0), np.arange(1.0, 6), X.min(0), X.max(0), np.zeros(5))
    codes, out, _ = naive_outputs(layers, (X - scaling.origin) / scaling.scale, activation)
    network = Network(layers, scaling, ACTIVATIONS.index(activation), True)
    rows = special.expit(out) * scaling.scale + scaling.origin
    np.testing.assert_allclose(network.apply(X, network.encoder), codes, atol=1e-12)
    np.testing.assert_allclose(
        network.apply(np.ascontiguousarray(codes), network.decoder), rows, atol=1e-12
    )
    np.testing.assert_allclose(network.errors(X), ((X - rows) ** 2).sum(axis=1))


@pytest.mark.compiles
def test_steps_are_adams():
    X, layout = np.random.default_rng(0).random((9, 5)), Layout(SIZES, 1, False, np.float64)
    state = [layout.flatten(random_layers(False)), np.zeros(layout.size), np.zeros(layout.size)]
    trainer = Trainer(layout, state, read_only(X), np.repeat([0.0, 1], 5), 9)
    expected = state[0].copy()
    mean = 0
    square = 0
    for t in 1, 2, 3:
        trainer.step(np.arange(9), np.zeros(2 * layout.width), 0, 0.01, t)
        gradient = trainer.gradients[0] / 9
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        expected -= 0.01 * (1 - 0.999**t) ** 0.5 / (1 - 0.9**t) * mean / (square**0.5 + 1e-8)
        np.testing.assert_allclose(state[0], expected, atol=1e-8)


def test_defaults_rebuild_unseen_digits_far_better_than_pca():
    X = real("mnist_5k")[np.random.default_rng(0).permutation(5000)]
    ours, linear = (
        m.fit(X[:4000]).reconstruction_error(X[4000:]).mean()
        for m in (Autoencoder(8, random_state=0), PCA(8))
    )
    assert ours < 0.8 * linear


def spiral(n, seed=0):
    t = np.random.default_rng(seed).uniform(0, 4, n)
    return np.column_stack([np.cos(t), np.sin(t), t / 2])


@pytest.mark.parametrize(
    "options", [{}, {"loss": "cross_entropy"}, {"activation": "tanh"}], ids=str
)
def test_columns_of_any_scale_are_rebuilt_in_their_own_units(options):
    units, origin = np.array([1e-9, 1, 1e9]), np.array([1, 1e9, 0])
    model = Autoencoder(1, (32, 32), random_state=0, **options).fit(spiral(500) * units + origin)
    new = spiral(99, 1)
    rebuilt = (model.inverse_transform(model.transform(new * units + origin)) - origin) / units
    assert np.square(rebuilt - new).mean(axis=0).max() < 0.005
    assert len(model.loss_curve_) == model.n_iter_ == 50


def test_noise_teaches_it_to_clean_rows():
    clean = load_digits().data
    noisy = clean + np.random.default_rng(0).normal(0, 4, clean.shape)
    models = (
        Autoencoder(32, (128,), max_iter=40, noise=noise, random_state=0).fit(clean)
        for noise in (0, 0.8)
    )
    plain, denoising = (
        np.square(m.inverse_transform(m.transform(noisy)) - clean).mean() for m in models
    )
    assert denoising < 0.7 * plain


def test_early_stopping_keeps_the_best_epoch():
    X = blobs(120, 20, 1)
    model = Autoencoder(
        8, early_stopping=True, validation_fraction=0.25, n_iter_no_change=5, random_state=0
    ).fit(X)
    assert model.n_iter_ == np.argmin(model.validation_curve_) + 6 < 50
    held = X[model._split(120, True)[1]]
    residuals = (model.inverse_transform(model.transform(held)) - held) / model.scale_
    assert np.square(residuals).mean() == pytest.approx(min(model.validation_curve_))


def test_batches_go_on_from_each_other():
    model = Autoencoder(1, (32, 32), random_state=0)
    for seed in range(60):
        model.partial_fit(spiral(200, seed))
    assert model.reconstruction_error(spiral(99, 99)).mean() < 0.02 < model.loss_curve_[0]
    with pytest.raises(ValueError, match="cannot change"):
        model.set_params(n_components=2).partial_fit(spiral(9))


def test_a_variational_model_draws_rows_like_the_data():
    X = spiral(1500)
    rows = Autoencoder(2, (32, 32), variational=True, random_state=0).fit(X).sample(4000)
    assert np.median(np.abs(np.hypot(rows[:, 0], rows[:, 1]) - 1)) < 0.05
    np.testing.assert_allclose(rows.mean(axis=0), X.mean(axis=0), atol=0.15)
    np.testing.assert_allclose(rows.std(axis=0), X.std(axis=0), rtol=0.15)
    assert not hasattr(Autoencoder(), "sample")


def test_divergence_is_an_error():
    with pytest.raises(ValueError, match="diverged"):
        Autoencoder(learning_rate_init=1e30).fit(spiral(99))


def unexplained(model, X):
    """For each column, the share of its variance that the model does not rebuild."""
    return np.square(model.inverse_transform(model.transform(X)) - X).mean(axis=0) / X.var(axis=0)


@pytest.mark.parametrize("options", [{}, {"loss": "cross_entropy"}], ids=str)
@pytest.mark.parametrize("sentinels", [[9999], [-9999] * 10, [1e30, 9999, -999]], ids=str)
def test_sentinels_ruin_no_other_row_and_show_in_their_own(sentinels, options):
    X, count = spiral(600), len(sentinels)
    X[:count, 0] = sentinels
    model = Autoencoder(1, (32, 32), random_state=0, **options).fit(X)
    assert unexplained(model, X[count:]).max() < 0.05
    errors = model.reconstruction_error(X)
    assert errors[:count].min() > 1000 * errors[count:].max()


@pytest.mark.parametrize("first", [0, 1e-6], ids=["zero", "faint"])
def test_a_column_that_wakes_in_a_later_batch_is_learned_beside_the_others(first):
    def rows(seed, unit):
        X = spiral(200, seed)
        return np.c_[X, unit * X[:, 2]]

    model = Autoencoder(1, (32, 32), random_state=0).partial_fit(rows(0, first))
    for seed in range(1, 60):
        model.partial_fit(rows(seed, 1e4))
    assert unexplained(model, rows(99, 1e4)).max() < 0.05


def test_a_stream_of_single_rows_is_learned():
    model = Autoencoder(2, (16,), random_state=0)
    for row in spiral(2500) * 1000:
        model.partial_fit([row])
    assert unexplained(model, spiral(99, 1) * 1000).max() < 0.1


def test_rounding_in_a_constant_column_is_not_learned():
    X = np.c_[spiral(300), np.ones(300)]
    rounded = X + [0, 0, 0, 2.0**-52] * (np.arange(300)[:, None] % 2)
    exact, noisy = (Autoencoder(max_iter=3, random_state=0).fit(rows) for rows in (X, rounded))
    np.testing.assert_allclose(noisy.transform(rounded), exact.transform(X), atol=1e-6)
