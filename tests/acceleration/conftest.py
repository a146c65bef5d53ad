import warnings

import pytest

import fastunsup
from fastunsup.acceleration._state import STATE


@pytest.fixture
def acceleration():
    with warnings.catch_warnings(action="ignore"):  # other tests' modules hold the originals
        switch = fastunsup.accelerate()
    with switch:
        yield switch
    STATE.active = None


@pytest.fixture
def reasons(acceleration):
    """For each call so far, why it ran on the original, or None."""
    return lambda: {name: reason for name, _, reason in acceleration.calls()}
