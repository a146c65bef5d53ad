"""Run the tests that ship inside scikit-learn, with our names in place of its own.

Arguments go to pytest, as in ``python -m tests.drop_in -k birch``.
"""

import os
import sys
from pathlib import Path

import pytest
import sklearn

from .plugin import Swap, Tally

MODULES = {
    "cluster": "affinity_propagation birch dbscan hdbscan hierarchical k_means mean_shift optics "
    "spectral",
    "covariance": "elliptic_envelope robust_covariance",
    "decomposition": "fastica incremental_pca kernel_pca nmf online_lda pca truncated_svd",
    "ensemble": "iforest",
    "impute": "knn",
    "manifold": "isomap mds spectral_embedding t_sne",
    "metrics": "pairwise",
    "metrics.cluster": "common supervised unsupervised",
    "mixture": "bayesian_mixture gaussian_mixture mixture",
    "neighbors": "graph kde lof neighbors neighbors_pipeline",
    "": "discriminant_analysis",
}


def main(arguments):
    os.environ.update(SKLEARN_SKIP_NETWORK_TESTS="1", SKLEARN_RUN_FLOAT32_TESTS="1")
    modules = [
        ".".join(filter(None, ["sklearn", package, "tests", f"test_{name}"]))
        for package, names in MODULES.items()
        for name in names.split()
    ]
    root = Path(sklearn.__file__).parent
    # Our pytest settings do not apply to these tests, and nothing is written beside them.
    options = ["-c", os.devnull, f"--rootdir={root}", f"--confcutdir={root}"]
    options += ["-p", "no:cacheprovider", "-q", "--tb=short", "--disable-warnings"]
    return pytest.main([*options, *arguments, "--pyargs", *modules], plugins=[Swap(), Tally()])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
