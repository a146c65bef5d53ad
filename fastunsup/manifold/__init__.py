"""Pictures of many-dimensional rows."""

from .._base.mirror import scikit_learn_names
from ._isomap import Isomap
from ._mds import MDS
from ._spectral import SpectralEmbedding
from ._trustworthiness import trustworthiness
from ._tsne import TSNE
from ._umap import UMAP

__all__ = ["MDS", "TSNE", "UMAP", "Isomap", "SpectralEmbedding", "trustworthiness"]
__getattr__ = scikit_learn_names(__name__)
