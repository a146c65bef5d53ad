"""Changing an import from scikit-learn's module to ours never breaks it."""

import re
from importlib import import_module
from importlib.util import find_spec

import pytest

import fastunsup

from .process import ROOT

MIRRORED = [name for name in fastunsup._EXPORTS if find_spec(f"sklearn.{name}")]


@pytest.mark.parametrize("name", [*MIRRORED, "metrics.pairwise", "metrics.cluster"])
def test_every_public_name_is_ours_or_else_scikit_learns_own(name):
    ours, theirs = (import_module(f"{package}.{name}") for package in ("fastunsup", "sklearn"))
    for public in getattr(theirs, "__all__", ["rbf_kernel", "cosine_similarity"]):
        found = getattr(ours, public)
        if public in fastunsup.__all__:
            assert found is getattr(fastunsup, public)
        elif public != "cluster":
            assert found is getattr(theirs, public)


@pytest.mark.parametrize("name", ["Missing", "_kmeans_single_lloyd", "_bicluster"])
def test_other_names_are_missing_from_our_module(name):
    with pytest.raises(AttributeError, match=r"'fastunsup\.cluster' has no attribute"):
        getattr(fastunsup.cluster, name)


@pytest.mark.parametrize("name", MIRRORED)
def test_the_manual_lists_the_names_that_are_ours(name):
    page = (ROOT / "docs" / "scikit-learn.md").read_text(encoding="utf-8")
    listed = re.findall(r"`(\w+)`", re.search(rf"^\| `{name}` (.*)", page, re.MULTILINE)[1])
    theirs = dir(import_module(f"sklearn.{name}")) + dir(import_module("sklearn.metrics.pairwise"))
    assert set(listed) == set(fastunsup._EXPORTS[name]) & set(theirs)
