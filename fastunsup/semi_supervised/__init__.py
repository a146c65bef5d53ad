"""Learning from a few labels and many rows."""

from ._labels import suggest_labels
from ._pseudo_label import PseudoLabelClassifier

__all__ = ["PseudoLabelClassifier", "suggest_labels"]
