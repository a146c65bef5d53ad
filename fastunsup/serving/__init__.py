"""For services: compiling ahead of time, and seeing how the library will run."""

from ._config import show_config
from ._precompile import precompile

__all__ = ["precompile", "show_config"]
