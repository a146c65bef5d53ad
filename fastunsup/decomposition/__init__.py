"""Projections onto a few components."""

from .._base.mirror import scikit_learn_names
from ._ica import FastICA
from ._incremental import IncrementalPCA
from ._kernel_pca import KernelPCA
from ._nmf import NMF
from ._pca import PCA
from ._topics import LatentDirichletAllocation
from ._truncated_svd import TruncatedSVD

__all__ = [
    "NMF",
    "PCA",
    "FastICA",
    "IncrementalPCA",
    "KernelPCA",
    "LatentDirichletAllocation",
    "TruncatedSVD",
]
__getattr__ = scikit_learn_names(__name__)
