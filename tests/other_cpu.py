"""Fit every estimator: ``python -m tests.other_cpu write FILE``, elsewhere ``compare FILE``."""

import sys

import numpy as np

import fastunsup as fu

from .cases import assert_same_answers, groups
from .seeded import seeded_answers

if __name__ == "__main__":
    action, file = sys.argv[1:]
    found = seeded_answers(every_estimator=True)
    found["Apriori"] = fu.Apriori(0.05).fit(groups(301, 9) > 4).rules(0.6).to_frame()["lift"]
    if action == "write":
        np.savez(file, **found)
    else:
        with np.load(file) as expected:
            assert_same_answers(found, dict(expected), rtol=1e-3)
        print(f"All {len(found)} answers agree.")
