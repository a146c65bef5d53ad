"""How many of this process's CPUs other processes have lately left free."""

import os
from time import monotonic, process_time

import psutil

# The system counts in ticks of 10 ms, so a shorter interval says little.
_MIN_SECONDS = 0.1


def own_cpus() -> set[int]:
    everywhere = set(range(os.cpu_count() or 1))
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else everywhere


class _Meter:
    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self._taken = 0.0
        self._last = self._reading()

    def _reading(self) -> tuple[float, float, list[float]]:
        """The time, this process's CPU seconds, and each CPU's busy seconds."""
        busy = [cpu.user + cpu.system for cpu in psutil.cpu_times(percpu=True)]
        return monotonic(), process_time(), busy

    def free_cpus(self) -> int:
        """On average since the last reading. Processes at a lowered priority do not count."""
        cpus = own_cpus()
        then, own_then, busy_then = self._last
        if monotonic() - then >= _MIN_SECONDS:
            self._last = now, own, busy = self._reading()
            pairs = enumerate(zip(busy, busy_then, strict=False))
            used = sum(after - before for cpu, (after, before) in pairs if cpu in cpus)
            self._taken = max(used - (own - own_then), 0) / (now - then)
        return max(round(len(cpus) - self._taken), 1)


_meter = _Meter()
free_cpus = _meter.free_cpus
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_meter.restart)
