"""The asv benchmarks: time, peak memory and quality of every workload."""

from .workloads import WORKLOADS


class Workloads:
    params = (list(WORKLOADS),)
    param_names = ("workload",)

    def setup(self, name: str) -> None:
        self.data = WORKLOADS[name].data()
        self.run = WORKLOADS[name].ours(self.data)
        self.run()

    def time_call(self, name: str) -> None:
        self.run()

    def peakmem_call(self, name: str) -> None:
        self.run()

    def track_quality(self, name: str) -> float:
        return WORKLOADS[name].quality(self.data, self.run())


def timeraw_import() -> tuple[str, str]:
    return "import fastunsup", "import numpy"
