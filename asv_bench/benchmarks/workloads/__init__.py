"""Every benchmark workload, by name. asv, pytest-benchmark and the race all read these."""

from . import (
    association,
    cluster,
    density,
    distances,
    exemplars,
    files,
    forest,
    hierarchy,
    kmeans,
    maps,
    mixtures,
    projections,
    workflows,
)
from .workload import Workload

WORKLOADS: dict[str, Workload] = {
    workload.name: workload
    for family in (
        kmeans,
        distances,
        density,
        hierarchy,
        exemplars,
        forest,
        association,
        mixtures,
        maps,
        projections,
        workflows,
        files,
        cluster,
    )
    for workload in family.workloads()
}
