"""Small calls that compile the kernels which an index uses only for many wide rows."""

from itertools import product

import numpy as np

from fastunsup_kernels.neighbors.cells import Cells

from .._base.warm_up import forms, sample_rows
from .._data.validation import check_rows
from .._distance.metric import resolve_metric
from .scanner import Scanner


def warm_up_scans() -> None:
    tables = forms(sample_rows(200), False)
    for X, queries in product(tables, tables):
        scanner = Scanner(check_rows(X), resolve_metric("cosine"))
        scanner.exact_width(1)
        scanner.exact(scanner.coded(queries[:9]), 1, np.inf, None, lambda: None)
    Cells(scanner.own.codes, scanner.distinct, 64, 0, lambda: None)
