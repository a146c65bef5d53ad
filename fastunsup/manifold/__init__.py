"""Pictures of many-dimensional rows."""

from ._spectral import SpectralEmbedding
from ._trustworthiness import trustworthiness
from ._tsne import TSNE
from ._umap import UMAP

__all__ = ["TSNE", "UMAP", "SpectralEmbedding", "trustworthiness"]
