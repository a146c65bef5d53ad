"""The one way to report progress: to scikit-learn's callbacks, and as lines for `verbose`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from .sklearn_internals import callback_context

_Attributes = Callable[[], dict[str, Any]]


class Task:
    """A step of a fit. Without callbacks or `verbose`, it costs a fraction of a microsecond."""

    def __init__(self, estimator: Any, context: Any, data: dict[str, Any]) -> None:
        self._estimator = estimator
        self._context = context
        self._data = data
        if context is not None:
            context.call_on_fit_task_begin(estimator=estimator, **data)

    @classmethod
    def of_fit(
        cls, estimator: Any, n_subtasks: int | None, X: Any, sample_weight: Any = None
    ) -> "Task":
        """Begin the whole fit, inside a `fit_method`."""
        context = callback_context(estimator, n_subtasks)
        metadata = None if sample_weight is None else {"sample_weight": sample_weight}
        return cls(estimator, context, {"X": X, "metadata": metadata})

    @property
    def watched(self) -> bool:
        """Whether a callback or `verbose` needs to hear of each step."""
        return self._context is not None or bool(getattr(self._estimator, "verbose", False))

    def begin(self, name: str, n_subtasks: int | None = 0) -> "Task":
        if self._context is None:
            return self
        context = self._context.subcontext(task_name=name, max_subtasks=n_subtasks)
        return Task(self._estimator, context, self._data)

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        """A subtask that the fit cannot do without, so no callback can stop it."""
        subtask = self.begin(name)
        yield
        subtask.end()

    def advance(self) -> None:
        """Report one more step of a task whose steps are not counted beforehand."""
        self.begin("step").end()

    def follow(self, name: str, steps: Iterable[Any]) -> Any:
        """Run a subtask that yields after each of its steps, and return what it yields last."""
        subtask = self.begin(name, None)
        last = None
        for last in steps:  # noqa: B007
            subtask.advance()
        subtask.end()
        return last

    def end(self, line: Callable[[], str] | None = None, model: _Attributes | None = None) -> bool:
        """Finish the task, and say whether a callback asks to stop.

        `line` gives the text for `verbose`, and `model` the attributes that would make the
        estimator usable as it stands. Each is called only if needed.
        """
        if line is not None and getattr(self._estimator, "verbose", False):
            print(line())
        return self._context is not None and self._context.call_on_fit_task_end(
            estimator=self._estimator, reconstruction_attributes=model, **self._data
        )


SILENT = Task(None, None, {})
