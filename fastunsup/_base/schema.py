"""What an estimator saves. The keys are the file format: see docs/saving.md before changing one."""

from typing import Any

from .fields import Field, Names, Whole


class Schema:
    """Fields by their keys, in the order in which they are checked. The features number `d`.

    A fitted model has them all but the `optional` ones. The `derived` attributes are not saved:
    `Estimator._restore` rebuilds them. Both are names between spaces.
    """

    def __init__(self, *, optional: str = "", derived: str = "", **fields: Field) -> None:
        self.fields = {"n_features_in_": Whole("d"), "feature_names_in_": Names("d", "O"), **fields}
        self.required = set(self.fields) - {"feature_names_in_", *optional.split()}
        self._attributes = {key: field.attribute or key for key, field in self.fields.items()}
        self.reserved = {*self._attributes.values(), *derived.split()}

    def dump(self, attributes: dict[str, Any]) -> dict[str, Any]:
        return {
            key: self.fields[key].dump(attributes[name])
            for key, name in self._attributes.items()
            if name in attributes
        }
