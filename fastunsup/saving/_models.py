"""Taking an estimator apart by its schema, and putting it together again."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import fastunsup

from .._base.estimator import Estimator, own_state
from .._base.fields import Sizes, load_fields, require
from .._base.schema import Schema
from .._base.sklearn_internals import (
    VERSION_ATTRIBUTE,
    dump_settings,
    parameter_names,
    restore_settings,
)
from ._migrations import FORMAT, upgraded
from ._pipelines import SCHEMAS, check_restored, scikit_learn_class

Group = dict[str, Any]


def _schema_of(kind: Any) -> Schema | None:
    """None for a class that cannot be saved, as no subclass of the user's can."""
    if kind.__module__.startswith("fastunsup."):
        return vars(kind).get("_saved")
    name = kind.__name__
    return SCHEMAS[name] if name in SCHEMAS and kind is scikit_learn_class(name) else None


@cache
def _parameter_names(kind: Any) -> frozenset[str]:
    return frozenset(parameter_names(kind))


def _descendants(kind: Any) -> Iterator[type]:
    for child in kind.__subclasses__():
        yield child
        yield from _descendants(child)


def _class_named(name: str) -> Any:
    """A public estimator, a private one that some public one holds, or a part of a pipeline."""
    if name in SCHEMAS:
        return scikit_learn_class(name)
    if name in fastunsup.__all__:
        kinds = [getattr(fastunsup, name)]
    else:
        for public in fastunsup.__all__:
            getattr(fastunsup, public)  # imports its module
        kinds = [kind for kind in _descendants(Estimator) if kind.__name__ == name]
    kinds = list(filter(_schema_of, kinds))
    require(kinds, f"{name!r} is not an estimator of this release, nor one that it may load.")
    return kinds[0]


def describe(model: Any) -> tuple[str, Group, Group, Group] | None:
    """The class's name, the parameters, the fitted state, and what users have set or attached."""
    if not (schema := _schema_of(type(model))):
        return None
    parameters = model.get_params(deep=False)
    attributes = own_state(model)
    left_out = {*parameters, *schema.reserved, VERSION_ATTRIBUTE}
    settings = {name: value for name, value in attributes.items() if name not in left_out}
    return type(model).__name__, parameters, schema.dump(attributes), dump_settings(settings)


def build(
    name: str, parameters: Group, state: Group, settings: Group, version: int = FORMAT
) -> Any:
    kind = _class_named(name)
    schema = SCHEMAS.get(name) or kind._saved
    try:
        state = upgraded(version, name, state)
        unknown = set(parameters) - _parameter_names(kind)
        unknown |= set(state) - set(schema.fields)
        require(not unknown, f"has the unexpected attributes {sorted(unknown)}.")
        model = kind(**parameters)
        if state:
            require(not (missing := schema.required - set(state)), f"lacks {sorted(missing)}.")
            model._validate_params()
            sizes = Sizes()
            vars(model).update(load_fields(schema.fields, state, sizes))
            if name not in SCHEMAS:
                model._restore(sizes)
        if name in SCHEMAS:
            check_restored(model)
        for key, value in restore_settings(model, settings).items():
            free = not (key.startswith("_") or key in schema.reserved or key in dir(model))
            require(free, f"has the unexpected attribute {key!r}.")
            setattr(model, key, value)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    return model
