"""Modules that give stand-ins to programs, and their own names to the packages themselves.

No module's dictionary is changed, only its class. So a module's own code, which reads its globals,
sees no difference, and undoing it leaves no trace.
"""

import copy
import copyreg
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from ._names import REPLACEABLE, home_of, package_of
from ._state import STATE

# Code in these gets the originals. The last two look a name up to see whether it is the object
# that they are pickling.
_INSIDERS = {"sklearn", "umap", "hdbscan", "fastunsup", "pickle", "cloudpickle", "joblib"}
_WATCHED = {*REPLACEABLE, "joblib"}


def _is_insider(module: Any) -> bool:
    return package_of(str(module)) in _INSIDERS


class _Module(ModuleType):
    def __getattribute__(self, name: str) -> Any:
        found = super().__getattribute__(name)
        own = super().__getattribute__("__name__")
        if name not in REPLACEABLE[own] or name in STATE.excluded:
            return found
        if _is_insider(sys._getframe(1).f_globals.get("__name__")):
            return found
        # What a program has put there itself, such as a mock, stays.
        if package_of(getattr(found, "__module__", "")) != package_of(own):
            return found
        return getattr(import_module(home_of(own)), name)


def _switch(module: ModuleType, on: bool) -> None:
    if module.__name__ == "joblib":
        if "loky" in module.parallel.BACKENDS:  # not where processes are unavailable
            from ._workers import switch_backend

            switch_backend(on)
    else:
        module.__class__ = _Module if on else ModuleType


class _Finder:
    """Switches a module once it is imported.

    Nothing is imported sooner than the program asks: umap takes seconds, and programs set NumPy's
    variables before they import it.
    """

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name not in _WATCHED:
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def exec_module(module: ModuleType) -> None:
            execute(module)
            _switch(module, self in sys.meta_path)

        spec.loader = copy.copy(spec.loader)
        vars(spec.loader)["exec_module"] = exec_module
        return spec


_FINDER = _Finder()


def switch_all(on: bool) -> None:
    STATE.active = on
    sys.meta_path[:] = [_FINDER] * on + [other for other in sys.meta_path if other is not _FINDER]
    for module in filter(None, map(sys.modules.get, _WATCHED)):
        _switch(module, on)


def bound_too_early() -> list[str]:
    """Where modules already hold an original, as ``module.name``."""
    originals = {
        id(value)
        for path, names in REPLACEABLE.items()
        for name, value in getattr(sys.modules.get(path), "__dict__", {}).items()
        if name in names and name not in STATE.excluded
    }
    return [
        f"{path}.{name}"
        for path, module in (sys.modules.copy() if originals else {}).items()
        if isinstance(module, ModuleType) and not _is_insider(path) and path != "__mp_main__"
        for name, value in object.__getattribute__(module, "__dict__").copy().items()
        if id(value) in originals
    ]


def new_original(module: str, name: str) -> Any:
    kind = getattr(import_module(module), name)
    return kind.__new__(kind)


def keep_picklable(original: type) -> None:
    """Pickle refuses an object whose class is not what its module gives under that name."""
    if original.__module__ in REPLACEABLE:

        def reduce(model: Any) -> Any:
            if not STATE.active:
                return model.__reduce_ex__(2)
            return new_original, (original.__module__, original.__name__), model.__getstate__()

        copyreg.pickle(original, reduce)
