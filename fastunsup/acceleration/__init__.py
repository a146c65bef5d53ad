"""Speeding up programs that import scikit-learn, umap-learn or hdbscan, without editing them."""

from ._switch import Acceleration, accelerate
from ._switch import load_ipython_extension as load_ipython_extension
from ._switch import unload_ipython_extension as unload_ipython_extension

__all__ = ["Acceleration", "accelerate"]
