"""For services: compiling ahead of time, limiting threads, and seeing how the library will run."""

from ._compiled import compiled
from ._config import show_config
from ._precompile import precompile
from ._precompile import precompile_command as precompile_command
from ._threads import set_num_threads

__all__ = ["compiled", "precompile", "set_num_threads", "show_config"]
