import matplotlib
import pytest
from hypothesis import HealthCheck, settings

from asv_bench.benchmarks.workloads import datasets

matplotlib.use("Agg")

# No deadline: an example's first call may compile.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except datasets.MissingDataError as error:
        pytest.skip(str(error))
