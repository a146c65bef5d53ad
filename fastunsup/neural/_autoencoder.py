"""A dense network that learns to squeeze rows through a narrow code, and rebuild them."""

import math
from functools import partial
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from fastunsup_kernels.methods.fitted.stages import Layer, Stages
from fastunsup_kernels.methods.network.activation import ACTIVATIONS
from fastunsup_kernels.methods.network.layout import NOISE_LANES, Layout
from fastunsup_kernels.methods.network.training import CROSS_ENTROPY, KL_WEIGHT, NOISE, Trainer
from fastunsup_kernels.runtime import Array, read_only, require_memory

from .._base.estimator import check_n_samples, fit_method
from .._base.fields import (
    COUNT,
    POSITIVE,
    SCALES,
    SCORE,
    Floats,
    ListOf,
    Of,
    Record,
    Sizes,
    Whole,
    require,
)
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval, StrOptions
from .._base.warm_up import exercise, sample_rows
from .._data.blocks import mean_and_weight, row_wise
from .._data.validation import ValidatedArray, check_magnitude
from .._mixins.compiled import Encoder
from .._mixins.transformer import Reducer
from ._network import Network, first_layers
from ._scaling import Scaling

# Noise is read from a pool of up to this many normal draws, which is new in each epoch.
_POOL = 2**16
# With a sharper decoder than this, the prior would weigh too little to shape the codes.
_MIN_VARIANCE = 0.05
# An automatic batch gives about this many steps an epoch, within these sizes.
_STEPS_PER_EPOCH = 32
_MIN_BATCH = 8
_MAX_BATCH = 256


class Autoencoder(Reducer, Encoder):
    """Compress rows to a few numbers, along curved directions that PCA cannot follow.

    Columns are scaled inside, so each counts about equally whatever its units, and a
    stray value such as 9999 is read as the end of its column's range. Training is by
    Adam in float32, with a rate that falls to zero along a cosine.

    Parameters
    ----------
    n_components : int, default=2
        The size of the code.
    hidden_layer_sizes : int or sequence of int, default=(128, 64)
        The encoder's layers. The decoder mirrors them.
    batch_size : int or "auto", default="auto"
        "auto" is a 32nd of the rows, from 8 to 256. Each 128 rows of a batch can use a thread.
    max_iter : int, default=50
        The number of epochs.
    activation : {"elu", "relu", "tanh", "logistic", "identity"}, default="elu"
    loss : {"squared", "cross_entropy"}, default="squared"
        Cross-entropy suits pixels and yes/no columns: it keeps outputs within each column's range.
    learning_rate_init : float, default=0.003
    noise : float, default=0
        Denoising: the standard deviation of noise added to the scaled inputs during training.
    variational : bool, default=False
        Pull the codes towards a standard normal, so that `sample` can draw new rows.
    early_stopping : bool, default=False
        Hold out `validation_fraction` of the rows, stop when their error has not fallen for
        `n_iter_no_change` epochs, and keep the best epoch.
    validation_fraction : float, default=0.1
    n_iter_no_change : int, default=10
    verbose : int, default=0
    random_state : int or RandomState, optional

    Attributes
    ----------
    loss_curve_ : list of float
        Each epoch's mean loss for a scaled value; if variational, the negative evidence bound.
    validation_curve_ : list of float
        With `early_stopping`, the held-out mean squared error for a scaled value.
    scale_ : ndarray of shape (n_features,)
        Each column's unit inside the network.
    n_iter_, n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names.

    See Also
    --------
    PCA : Compresses along straight directions, exactly.
    ReconstructionDetector : Flags the rows that a model rebuilds badly.

    References
    ----------
    Hinton and Salakhutdinov, "Reducing the dimensionality of data with neural networks", 2006.

    Kingma and Welling, "Auto-encoding variational Bayes", 2014.

    Examples
    --------
    >>> t = np.linspace(-1, 1, 300)
    >>> X = np.column_stack([t, np.exp(t)])
    >>> model = Autoencoder(1, random_state=0).fit(X)
    >>> bool(model.reconstruction_error(X).max() < 0.01 < model.reconstruction_error([[0, 2]])[0])
    True
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "hidden_layer_sizes": ["array-like", Interval(Integral, 1, None, closed="left")],
        "batch_size": [StrOptions({"auto"}), Interval(Integral, 1, None, closed="left")],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "activation": [StrOptions(set(ACTIVATIONS))],
        "loss": [StrOptions({"squared", "cross_entropy"})],
        "learning_rate_init": [Interval(Real, 0, None, closed="neither")],
        "noise": [Interval(Real, 0, None, closed="left")],
        "variational": ["boolean"],
        "early_stopping": ["boolean"],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "n_iter_no_change": [Interval(Integral, 1, None, closed="left")],
        "verbose": ["verbose"],
        "random_state": ["random_state"],
    }
    _saved = Schema(
        derived="_network",
        _design=Of(tuple),
        _scaling=Record(
            Scaling,
            origin=Floats("d", "f8"),
            scale=SCALES,
            low=Floats("d", "f8", finite=False),
            high=Floats("d", "f8", finite=False),
            excess=Floats("d", "f8", least=0),
        ),
        _state=ListOf(ListOf(Floats("i o", "f4")), "3"),
        _seed=COUNT,
        _steps=COUNT,
        _variance=POSITIVE,
        scale_=SCALES,
        n_iter_=COUNT,
        loss_curve_=ListOf(SCORE),
        validation_curve_=ListOf(SCORE),
    )
    _accepts_sparse = False

    def __init__(
        self,
        n_components: int = 2,
        hidden_layer_sizes: Any = (128, 64),
        batch_size: Any = "auto",
        max_iter: int = 50,
        random_state: Any = None,
        *,
        activation: str = "elu",
        loss: str = "squared",
        learning_rate_init: float = 0.003,
        noise: float = 0.0,
        variational: bool = False,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        verbose: int = 0,
    ) -> None:
        self.n_components = n_components
        self.hidden_layer_sizes = hidden_layer_sizes
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.random_state = random_state
        self.activation = activation
        self.loss = loss
        self.learning_rate_init = learning_rate_init
        self.noise = noise
        self.variational = variational
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.verbose = verbose

    @property
    def _n_features_out(self) -> int:
        return self._design[0][len(self._design[0]) // 2]

    def _make_design(self, d: int) -> tuple[list[int], int, bool, bool]:
        """The sizes, the activation, whether it is variational, and whether outputs are bounded."""
        hidden = np.atleast_1d(self.hidden_layer_sizes)
        if hidden.ndim != 1 or (
            hidden.size and (hidden.dtype.kind not in "iu" or hidden.min() < 1)
        ):
            raise ValueError(
                f"hidden_layer_sizes must be whole numbers from 1, got {self.hidden_layer_sizes!r}."
            )
        half = [d, *hidden.tolist()]
        sizes = [*half, self.n_components, *half[::-1]]
        require_memory(
            128 * sum((a + 1) * (b + 300) for a, b in pairwise(sizes)),
            "This network",
        )
        return (
            sizes,
            ACTIVATIONS.index(self.activation),
            bool(self.variational),
            self.loss == "cross_entropy",
        )

    def _begin(self, X: Array) -> None:
        sizes, activation, variational, bounded = self._design
        random = check_random_state(self.random_state)
        self._scaling: Scaling = Scaling.of(X, bounded)
        layers = first_layers(sizes, activation, variational, random)
        self._state: list[list[Array]] = [layers, *[list(map(np.zeros_like, layers))] * 2]
        self._seed = int(random.randint(2**31))
        self._steps = 0
        self._variance = 0.1
        self.n_iter_ = 0
        self.loss_curve_: list[float] = []
        self.validation_curve_: list[float] = []

    def _run_epoch(
        self, trainer: Trainer, rows: Array, batch: int, width: int, progress: tuple[float, float]
    ) -> float:
        """`progress` is the share of the falling rate's course at the epoch's start and end."""
        random = np.random.default_rng([self._seed, self.n_iter_])
        _, _, variational, bounded = self._design
        # Rybkin, Daniilidis and Levine, 2021: the decoder's variance is its last mean squared
        # error.
        trainer.settings[KL_WEIGHT] = variational * (1 if bounded else 2 * self._variance)
        trainer.settings[CROSS_ENTROPY] = bounded
        trainer.settings[NOISE] = self.noise
        trainer.losses[:] = 0
        pool = min(_POOL, len(rows) * width) if variational or self.noise else 0
        rows = random.permutation(rows)
        normals = random.standard_normal(pool + 2 * width, np.float32)
        for top in range(0, len(rows), batch):
            done = progress[0] + (progress[1] - progress[0]) * top / len(rows)
            self._steps = self._steps + 1
            rate = self.learning_rate_init * (1 + math.cos(math.pi * done)) / 2
            trainer.step(
                rows[top : top + batch], normals, self._seed + self._steps, rate, self._steps
            )
        loss, divergence = trainer.losses[:, :2].sum(axis=0) / (len(rows) * self.n_features_in_)
        if not math.isfinite(loss + divergence):
            raise ValueError("Training diverged: lower learning_rate_init.")
        self._variance = max(float(loss), _MIN_VARIANCE)
        self.n_iter_ = self.n_iter_ + 1
        if variational and not bounded:
            loss = math.log(2 * math.pi * math.e * self._variance) / 2
        return float(loss + divergence)

    def _split(self, n: int, hold_out: bool) -> tuple[Array, Array]:
        held = math.ceil(self.validation_fraction * n) if hold_out else 0
        if held >= n:
            raise ValueError(f"early_stopping leaves none of n_samples={n} to train on.")
        order = np.random.default_rng(self._seed).permutation(n) if held else np.arange(n)
        return order[held:], order[:held]

    def _learn(self, data: Any, whole_fit: bool) -> Self:
        resume = not whole_fit and hasattr(self, "_state")
        X, largest = self._check_rows(data, reset=not resume)
        check_magnitude(largest)
        design = sizes, activation, variational, bounded = self._make_design(X.shape[1])
        if resume and design != self._design:
            raise ValueError(
                "The network's shape and loss cannot change between calls of partial_fit."
            )
        self._design: tuple[list[int], int, bool, bool] = design
        if resume:
            self._scaling = self._scaling.after(X, bounded)
        else:
            self._begin(X)
        self.scale_ = self._scaling.scale.copy()
        X = self._scaling.without_strays(X)
        rows, held = self._split(len(X), whole_fit and self.early_stopping)
        automatic = min(max(len(rows) // _STEPS_PER_EPOCH, _MIN_BATCH), _MAX_BATCH)
        batch = min(automatic if self.batch_size == "auto" else self.batch_size, len(rows))
        epochs = self.max_iter if whole_fit else 1
        layout = Layout(sizes, activation, variational, np.float32)
        width = Layout(sizes, activation, variational, np.float32, NOISE_LANES).width
        state = list(map(layout.flatten, self._state))
        coding = np.append(self._scaling.origin, 1 / self._scaling.scale)
        trainer = Trainer(layout, state, X, coding, batch)
        task = Task.of_fit(self, epochs, data)
        best = state
        self.loss_curve_, held_out = list(self.loss_curve_), read_only(X[held])
        for epoch in range(epochs):
            step = task.begin("epoch")
            progress = (epoch / epochs, (epoch + 1) / epochs) if whole_fit else (0.5, 0.5)
            self.loss_curve_.append(self._run_epoch(trainer, rows, batch, width, progress))
            since_best = 0
            if len(held):
                network = Network(layout.matrices(state[0]), self._scaling, activation, bounded)
                self.validation_curve_.append(
                    float(network.errors(held_out, scaled=True).mean()) / X.shape[1]
                )
                since_best = epoch - int(np.argmin(self.validation_curve_))
                best = best if since_best else [part.copy() for part in state]
            line = partial("Epoch {}, loss {:.6g}.".format, self.n_iter_, self.loss_curve_[-1])
            if step.end(line) or since_best >= self.n_iter_no_change:
                break
        self._state = list(map(layout.matrices, best))
        self._network: Network = Network(self._state[0], self._scaling, activation, bounded)
        task.end(model=dict)
        return self

    @fit_method
    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Train a new network on the rows of `X`.

        Returns
        -------
        self
        """
        return self._learn(X, True)

    @fit_method
    def partial_fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Train for one epoch, at half the initial rate.

        The first rows set the scaling. A column that outgrows it is scaled again.

        Returns
        -------
        self
        """
        return self._learn(X, False)

    @row_wise
    def transform(self, X: ArrayLike) -> Array:
        """Return each row's code; if variational, its mean.

        Returns
        -------
        X_new : ndarray of shape (n_samples, n_components)
        """
        rows: ValidatedArray = self._check_rows(X)
        return self._network.apply(rows.X, self._network.encoder)

    @row_wise
    def inverse_transform(self, X: ArrayLike) -> Array:
        """Return the rows that these codes decode to, in the data's units.

        Returns
        -------
        X_original : ndarray of shape (n_samples, n_features)
        """
        codes = self._check_codes(X)
        return self._network.apply(codes.X, self._network.decoder)

    @row_wise
    def reconstruction_error(self, X: ArrayLike) -> Array:
        """Return the squared distance from each row to ``inverse_transform(transform(row))``.

        Returns
        -------
        errors : ndarray of shape (n_samples,)
        """
        rows = self._check_rows(X)
        return self._network.errors(rows.X)

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """Return the negative mean `reconstruction_error`: higher is better.

        Returns
        -------
        score : float
        """
        return -mean_and_weight(self.reconstruction_error(X))[0]

    @available_if(lambda self: self.variational)
    def sample(self, n_samples: int = 1) -> Array:
        """Decode codes drawn from a standard normal, with `random_state`. Only if variational.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
        """
        self._require_fitted("n_features_in_")
        check_n_samples(n_samples)
        return self.inverse_transform(
            check_random_state(self.random_state).standard_normal((n_samples, self._n_features_out))
        )

    def _encode(self, stages: Stages) -> Layer:
        return self._network.encode(stages)

    def _compiled_state(self, stages: Stages) -> Any:
        return self._network.state(stages)

    def _restore(self, sizes: Sizes) -> None:
        widths, activation, variational, bounded = self._design
        ListOf(Whole(least=1)).load(widths, sizes)
        mirrored = widths == widths[::-1] and len(widths) % 2 and len(widths) > 1
        known = type(activation) is int and activation in range(len(ACTIVATIONS))
        flags = {type(variational), type(bounded)} == {bool}
        require(mirrored and widths[0] == sizes["d"] and known and flags, "has an unknown design.")
        shapes = [
            (inputs + 1, outputs * (1 + (variational and number == len(widths) // 2)))
            for number, (inputs, outputs) in enumerate(pairwise(widths), 1)
        ]
        layered = all([layer.shape for layer in part] == shapes for part in self._state)
        require(layered, "has layers that do not suit its design.")
        self._network = Network(self._state[0], self._scaling, activation, bounded)

    @classmethod
    def _warm_up(cls) -> None:
        exercise(cls(max_iter=1), sample_rows())
