"""Topic models by latent Dirichlet allocation."""

import math
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import digamma, gammaln, logsumexp
from sklearn.utils import check_random_state

from fastunsup_kernels.blocks.distance.sparse import Csr
from fastunsup_kernels.methods.factors.rows import padded, stored_reconstruction, zero_factor
from fastunsup_kernels.methods.factors.topics import Inference, infer, word_weights
from fastunsup_kernels.runtime import Array, limit_threads, read_only, require_memory

from .._base.estimator import fit_method
from .._base.fields import COUNT, POSITIVE, SCORE, Floats, Of
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval, StrOptions
from .._base.warm_up import exercise, sample_rows
from .._data.blocks import row_wise
from .._data.validation import ValidatedArray
from ._counts import NonNegativeReducer, compressed, stored_entries

# The digamma function's kernel takes sums of counts up to 1e30.
_MAX_COUNT = 1e15
_PRIOR = [Interval(Real, 1e-30, _MAX_COUNT, closed="both"), None]


def _log_expectations(parameters: Array) -> Array:
    """``E[log p]`` under the Dirichlet distribution of each row."""
    return digamma(parameters) - digamma(parameters.sum(axis=1, keepdims=True))


def _divergence(parameters: Array, logs: Array, prior: float) -> float:
    """Kullback and Leibler's, of the rows' Dirichlet distributions from the prior, summed."""
    n, size = parameters.shape
    own = gammaln(parameters).sum() - gammaln(parameters.sum(axis=1)).sum()
    of_prior = n * (size * gammaln(prior) - gammaln(size * prior))
    return float(((parameters - prior) * logs).sum() - own + of_prior)


def _word_logs(X: Any, of_documents: Array, of_words: Array) -> Array:
    """``logsumexp(of_documents[i] + of_words[j])`` for each stored entry of `X`."""
    documents = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
    tops = [logs.max(axis=1) for logs in (of_documents, of_words)]
    scaled = (
        padded(np.exp(np.maximum(logs - top[:, None], -300)))
        for logs, top in zip((of_documents, of_words), tops, strict=True)
    )
    found = np.log(stored_reconstruction(Csr.of(X), *scaled))
    lost = np.flatnonzero(found < -250)
    found += tops[0][documents] + tops[1][X.indices]
    if len(lost):
        found[lost] = logsumexp(of_documents[documents[lost]] + of_words[X.indices[lost]], axis=1)
    return found


class LatentDirichletAllocation(NonNegativeReducer):
    """Explain each document's word counts as a mixture of a few topics, by variational Bayes.

    Parameters
    ----------
    n_components : int, default=10
        The number of topics.
    doc_topic_prior, topic_word_prior : float, optional
        Lower values give a document fewer topics, and a topic fewer words. By default
        ``1 / n_components``.
    learning_method : {"batch", "online"}, default="batch"
        Update the topics after each pass, or after each `batch_size` documents.
    learning_decay : float, default=0.7
    learning_offset : float, default=10
        Online, update `t` has the weight ``(learning_offset + t) ** -learning_decay``.
    max_iter : int, default=10
        The passes over the documents.
    batch_size : int, default=128
    evaluate_every : int, default=-1
    perp_tol : float, default=0.1
        If the first is positive, measure the perplexity after so many passes, and stop when it
        changes by less than the second.
    total_samples : float, default=1e6
        For `partial_fit`: the number of documents in the whole stream.
    mean_change_tol : float, default=1e-3
    max_doc_update_iter : int, default=100
        When to stop improving one document's topics.
    n_jobs : int, optional
        The most threads to use. By default, all.
    verbose : int, default=0
    random_state : int or RandomState, optional

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        How often each topic gave each word, plus the prior.
    exp_dirichlet_component_ : ndarray of shape (n_components, n_features)
        The geometric mean of each word's probability, which `transform` uses.
    bound_ : float
        The perplexity of the documents given to `fit`.
    doc_topic_prior_, topic_word_prior_ : float
    random_state_ : RandomState
    n_batch_iter_, n_iter_, n_features_in_ : int
    feature_names_in_ : ndarray of str

    See Also
    --------
    NMF : Takes weighted terms too.
    Leiden : Topics from sentence embeddings.

    References
    ----------
    Blei, Ng and Jordan, "Latent Dirichlet allocation", 2003.

    Examples
    --------
    >>> counts = [[9, 8, 0, 0], [7, 9, 0, 0], [0, 0, 8, 9], [0, 0, 9, 6]]
    >>> shares = LatentDirichletAllocation(2, random_state=0).fit_transform(counts)
    >>> shares.argmax(axis=1) == shares[0].argmax()
    array([ True,  True, False, False])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "doc_topic_prior": _PRIOR,
        "topic_word_prior": _PRIOR,
        "learning_method": [StrOptions({"batch", "online"})],
        "learning_decay": [Interval(Real, 0, 1, closed="both")],
        "learning_offset": [Interval(Real, 1, None, closed="left")],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
        "batch_size": [Interval(Integral, 1, None, closed="left")],
        "evaluate_every": [Integral],
        "total_samples": [Interval(Real, 0, _MAX_COUNT, closed="right")],
        "perp_tol": [Interval(Real, 0, None, closed="left")],
        "mean_change_tol": [Interval(Real, 0, None, closed="left")],
        "max_doc_update_iter": [Interval(Integral, 0, None, closed="left")],
        "n_jobs": [Integral, None],
        "verbose": ["verbose"],
        "random_state": ["random_state"],
    }
    _saved = Schema(
        optional="bound_",
        components_=Floats("k d", least=math.ulp(0), order="K"),
        exp_dirichlet_component_=Floats("k d", least=0, order="K"),
        doc_topic_prior_=POSITIVE,
        topic_word_prior_=POSITIVE,
        random_state_=Of(np.random.RandomState),
        bound_=SCORE,
        n_batch_iter_=COUNT,
        n_iter_=COUNT,
    )

    def __init__(
        self,
        n_components: int = 10,
        *,
        doc_topic_prior: float | None = None,
        topic_word_prior: float | None = None,
        learning_method: str = "batch",
        learning_decay: float = 0.7,
        learning_offset: float = 10.0,
        max_iter: int = 10,
        batch_size: int = 128,
        evaluate_every: int = -1,
        total_samples: float = 1e6,
        perp_tol: float = 0.1,
        mean_change_tol: float = 1e-3,
        max_doc_update_iter: int = 100,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.doc_topic_prior = doc_topic_prior
        self.topic_word_prior = topic_word_prior
        self.learning_method = learning_method
        self.learning_decay = learning_decay
        self.learning_offset = learning_offset
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.evaluate_every = evaluate_every
        self.total_samples = total_samples
        self.perp_tol = perp_tol
        self.mean_change_tol = mean_change_tol
        self.max_doc_update_iter = max_doc_update_iter
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def _read_rows(self, X: Any) -> ValidatedArray:
        rows = super()._read_rows(X)
        if rows.largest > _MAX_COUNT:
            raise ValueError(
                f"The data's largest magnitude is {rows.largest:.3g}, but counts must be at most "
                f"{_MAX_COUNT:g}: rescale the data."
            )
        return rows

    def _infer(self, X: Csr, topics: Array, start: Any) -> tuple[Array, Array, Array]:
        """Each document's Dirichlet parameters, their weights, and the ratios of its counts."""
        n, k = len(X.indptr) - 1, len(self.components_)
        require_memory(56 * n * k, "The topics of {:,} documents", n)
        gammas = zero_factor(n, k)
        gammas[:, :k] = start
        steps, tol = int(self.max_doc_update_iter), float(self.mean_change_tol)
        how = Inference(k, float(self.doc_topic_prior_), steps, tol)
        weights, ratios = infer(X, topics, how, gammas)
        return gammas[:, :k], weights, ratios

    def _draw(self, *shape: int) -> Array:
        """Values near 1, whose differences let the topics part."""
        return self.random_state_.gamma(100.0, 0.01, shape)

    def _set_topics(self, counts: Array, dtype: Any) -> Array:
        """From padded `counts`, with a row for each word. Returns the words' weights."""
        k = self.n_components
        topics = word_weights(counts, k)
        self.components_ = counts[:, :k].T.astype(dtype, order="K")
        self.exp_dirichlet_component_ = topics[:, :k].T.astype(dtype, order="K")
        return topics

    def _start(self, rows: ValidatedArray) -> None:
        k, d = self.n_components, rows.X.shape[1]
        require_memory(48 * k * d, f"{k:,} topics of {d:,} words")
        self.random_state_ = check_random_state(self.random_state)
        self.doc_topic_prior_ = self.doc_topic_prior or 1 / k
        self.topic_word_prior_ = self.topic_word_prior or 1 / k
        self.n_batch_iter_ = 1
        self.n_iter_ = 0
        self._set_topics(padded(self._draw(k, d).T), rows.dtype)

    def _learn(self, X: Any, total: float | None) -> None:
        """One pass: in batches that stand for a `total` of documents, or else in one."""
        k = self.n_components
        counts = padded(self.components_.T)
        topics = word_weights(counts, k)
        size = self.batch_size if total else X.shape[0]
        for top in range(0, X.shape[0], size):
            batch = X[top : top + size] if size < X.shape[0] else X
            n = batch.shape[0]
            topics = word_weights(counts, k) if top else topics
            _, weights, ratios = self._infer(Csr.of(batch), topics, self._draw(n, k))
            rate = (
                (self.learning_offset + self.n_batch_iter_) ** -self.learning_decay
                if total
                else 1.0
            )
            ratios *= rate * (total or n) / n
            found = sparse.csr_array((ratios, batch.indices, batch.indptr), batch.shape).T @ weights
            found *= topics
            counts *= 1 - rate
            counts += found
            counts[:, :k] += rate * self.topic_word_prior_
            self.n_batch_iter_ += 1
        self._set_topics(counts, self.components_.dtype)

    def _gammas(self, X: Any) -> Array:
        topics = self._checked_components(self.exp_dirichlet_component_)
        if topics.shape != self._checked_components(self.components_).shape:
            raise ValueError("components_ and exp_dirichlet_component_ must have one shape.")
        documents = stored_entries(X)
        if len(words := documents.indices) < topics.shape[1]:  # copy no more than they use
            topics = topics[:, words]
            documents = documents._replace(
                indices=read_only(np.arange(len(words), dtype=np.uint32))
            )
        with limit_threads(self.n_jobs):
            return self._infer(documents, padded(topics.T), 1.0)[0]

    def _bound(self, X: Any, gammas: Array, scale: float = 1.0) -> float:
        """The evidence's lower bound, where each document stands for `scale` of them."""
        counts = np.asarray(self.components_, float)
        of_documents, of_topics = _log_expectations(gammas), _log_expectations(counts)
        words = (X.data * _word_logs(X, of_documents, of_topics.T)).sum()
        documents = words - _divergence(gammas, of_documents, self.doc_topic_prior_)
        return float(scale * documents - _divergence(counts, of_topics, self.topic_word_prior_))

    def _perplexity(self, X: Any, gammas: Array, scale: float = 1.0) -> float:
        """Without any word, there is nothing to be perplexed by."""
        words = scale * X.data.sum()
        with np.errstate(over="ignore"):
            return float(np.exp(-self._bound(X, gammas, scale) / words)) if words else 1.0

    @fit_method
    def _fit(self, X: Any) -> Array:
        rows = self._check_rows(X, reset=True)
        task = Task.of_fit(self, self.max_iter, X)
        documents = compressed(rows.X)
        self._start(rows)
        last = np.inf
        for n_iter in range(1, self.max_iter + 1):
            step = task.begin("iteration")
            self._learn(documents, documents.shape[0] if self.learning_method == "online" else None)
            line = f"Iteration {n_iter} of {self.max_iter}."
            change = np.inf
            if self.evaluate_every > 0 and not n_iter % self.evaluate_every:
                change, last = last, self._perplexity(documents, self._gammas(documents))
                change = abs(change - last)
                line += f" Perplexity {last:.4f}."
            if step.end(partial(str, line), dict) or change < self.perp_tol:
                break
            self.n_iter_ = n_iter
        gammas = self._gammas(documents)
        self.bound_ = self._perplexity(documents, gammas)
        task.end(model=dict)
        return gammas

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Find the topics of a table of counts, with a row for each document.

        Returns
        -------
        self
        """
        self._fit(X)
        return self

    @fit_method
    def partial_fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Update the topics online, from some of the `total_samples` documents.

        Returns
        -------
        self
        """
        resume = hasattr(self, "components_")
        rows = self._check_rows(X, reset=not resume)
        task = Task.of_fit(self, 0, X)
        if not resume:
            self._start(rows)
        elif len(self._checked_components(self.components_)) != self.n_components:
            raise ValueError("n_components cannot change between calls of partial_fit.")
        self._learn(compressed(rows.X), self.total_samples)
        task.end(model=dict)
        return self

    def _shares(self, gammas: Array, normalize: bool) -> Array:
        shares = gammas / gammas.sum(axis=1, keepdims=True) if normalize else gammas
        return np.ascontiguousarray(shares, self.components_.dtype)

    def fit_transform(self, X: ArrayLike, y: Any = None, *, normalize: bool = True) -> Array:
        """Fit, and return what `transform` would.

        Returns
        -------
        shares : ndarray of shape (n_samples, n_components)
        """
        return self._shares(self._fit(X), normalize)

    @row_wise
    def transform(self, X: ArrayLike, *, normalize: bool = True) -> Array:
        """Return each topic's share of each document or, unless `normalize`, its count of words.

        Returns
        -------
        shares : ndarray of shape (n_samples, n_components)
        """
        return self._shares(self._gammas(self._check_rows(X).X), normalize)

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """Return a lower bound on the log-likelihood of the documents.

        Returns
        -------
        score : float
        """
        documents = compressed(self._check_rows(X).X)
        return self._bound(documents, self._gammas(documents))

    def perplexity(self, X: ArrayLike, sub_sampling: bool = False) -> float:
        """Return ``exp(-score / words)``: lower is better.

        With `sub_sampling`, the documents stand for `total_samples` of them.

        Returns
        -------
        perplexity : float
        """
        documents = compressed(self._check_rows(X).X)
        scale = self.total_samples / documents.shape[0] if sub_sampling else 1.0
        return self._perplexity(documents, self._gammas(documents), scale)

    @classmethod
    def _warm_up(cls) -> None:
        exercise(cls(2, max_iter=1), sample_rows())
