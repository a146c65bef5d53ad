"""Every method at the other x86 width. `.ci/widths` runs this, as it compiles them all again."""

import numpy as np

from ..cases import assert_same_answers
from ..process import OTHER_X86, passes_at_other_width, python
from ..seeded import seeded_answers


def test_every_method_matches_its_reference():
    assert passes_at_other_width("tests")


def test_a_seed_draws_the_same(tmp_path):
    python("-m", "tests.seeded", tmp_path / "answers.npz", **OTHER_X86)
    with np.load(tmp_path / "answers.npz") as found:
        assert_same_answers(dict(found), seeded_answers(), rtol=1e-3)
