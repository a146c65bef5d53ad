"""Small calls that compile the kernels which k-means uses only for many centres of wide rows."""

import numpy as np

from fastunsup_kernels.k_means.candidates import CandidateFilter
from fastunsup_kernels.k_means.snapshots import SnapshotAssignment

from .._base.warm_up import forms, sample_rows


def warm_up_wide_rows() -> None:
    for X in forms(sample_rows(), False):
        CandidateFilter(X, 3.0).measure(np.arange(1), X[:, 0].copy(), X.T.copy())
        assignment = SnapshotAssignment(X, X[:9], 3.0)
        for _ in range(3):
            assignment.update(np.zeros(9))
