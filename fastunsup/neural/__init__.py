"""Self-organizing maps and autoencoders."""

from ._autoencoder import Autoencoder
from ._som import SelfOrganizingMap

__all__ = ["Autoencoder", "SelfOrganizingMap"]
