"""Anomaly detectors that are built on other models, and reports of what they find."""

from ._density import DensityDetector
from ._ensemble import DetectorEnsemble
from ._neighbors import NeighborsDetector
from ._reconstruction import ReconstructionDetector
from ._report import Anomalies, top_anomalies
from ._report import Anomaly as Anomaly

__all__ = [
    "Anomalies",
    "DensityDetector",
    "DetectorEnsemble",
    "NeighborsDetector",
    "ReconstructionDetector",
    "top_anomalies",
]
