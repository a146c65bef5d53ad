"""Projections onto a few components."""

from ._kernel_pca import KernelPCA
from ._pca import PCA
from ._truncated_svd import TruncatedSVD

__all__ = ["PCA", "KernelPCA", "TruncatedSVD"]
