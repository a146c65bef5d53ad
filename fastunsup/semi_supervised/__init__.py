"""Learning from a few labels and many rows."""

from .._base.mirror import scikit_learn_names
from ._labels import suggest_labels
from ._pseudo_label import PseudoLabelClassifier

__all__ = ["PseudoLabelClassifier", "suggest_labels"]
__getattr__ = scikit_learn_names(__name__)
