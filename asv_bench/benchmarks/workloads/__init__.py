"""Every benchmark workload, by name. asv, pytest-benchmark and the race all read these."""

from . import density, distances, forest, kmeans
from .workload import Workload

WORKLOADS: dict[str, Workload] = {
    workload.name: workload
    for family in (kmeans, distances, density, forest)
    for workload in family.workloads()
}
