"""Every benchmark workload, by name. asv, pytest-benchmark and the race all read these."""

from . import density, distances, kmeans
from .workload import Workload

WORKLOADS: dict[str, Workload] = {
    workload.name: workload
    for family in (kmeans, distances, density)
    for workload in family.workloads()
}
