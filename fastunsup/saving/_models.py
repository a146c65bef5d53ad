"""Taking an estimator apart by its schema, and putting it together again."""

import inspect
from typing import Any

from sklearn import config_context

import fastunsup

from .._base.estimator import Estimator, own_state
from .._base.fields import Sizes, load_fields, require
from ..semi_supervised._logistic import LogisticModel
from ._migrations import FORMAT, upgraded
from ._schemas import SCHEMAS

_OUTPUT, _REQUESTS = "_sklearn_output_config", "_metadata_request"

Group = dict[str, Any]


def _class_named(name: str) -> Any:
    return LogisticModel if name == "LogisticModel" else getattr(fastunsup, name)


def describe(model: Any) -> tuple[str, Group, Group, Group] | None:
    """The class's name, the parameters, the fitted state, and what users have set or attached."""
    name = type(model).__name__
    if not (isinstance(model, Estimator) and name in SCHEMAS and type(model) is _class_named(name)):
        return None
    schema, parameters = SCHEMAS[name], model.get_params(deep=False)
    left_out = {*parameters, *schema.derived}
    rest = {key: value for key, value in own_state(model).items() if key not in left_out}
    state = {key: field.dump(rest.pop(key)) for key, field in schema.fields.items() if key in rest}
    if _REQUESTS in rest:
        rest[_REQUESTS] = rest[_REQUESTS]._serialize()
    return name, parameters, state, rest


def _restore_settings(model: Any, settings: Group, reserved: set[str]) -> None:
    for key, value in settings.items():
        if key == _OUTPUT:
            require(
                set(value.values()) <= {"default", "pandas", "polars"}, "has an unknown output."
            )
            model.set_output(**value)
        elif key == _REQUESTS:
            with config_context(enable_metadata_routing=True):
                for method, requests in value.items():
                    if hasattr(model, setter := f"set_{method}_request"):
                        getattr(model, setter)(**requests)
        else:
            free = not (key.startswith("_") or key in reserved or key in dir(model))
            require(free, f"has the unexpected attribute {key!r}.")
            setattr(model, key, value)


def build(
    name: str, parameters: Group, state: Group, settings: Group, version: int = FORMAT
) -> Any:
    require(name in SCHEMAS, f"{name!r} is not an estimator of this release.")
    schema, kind, sizes = SCHEMAS[name], _class_named(name), Sizes()
    try:
        state = upgraded(version, name, state)
        unknown = set(parameters) - set(inspect.signature(kind).parameters)
        unknown |= set(state) - set(schema.fields)
        require(not unknown, f"has the unexpected attributes {sorted(unknown)}.")
        model = kind(**parameters)
        if state:
            require(not (missing := schema.required - set(state)), f"lacks {sorted(missing)}.")
            model._validate_params()
            vars(model).update(load_fields(schema.fields, state, sizes))
            if schema.finish:
                schema.finish(model, sizes)
        _restore_settings(model, settings, {*schema.fields, *schema.derived})
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    return model
