"""What machine code depends on besides its source, and the levels of CPU that a wheel holds."""

import hashlib
import os
import platform
import sys
from typing import NamedTuple

import llvmlite
import numba
import numpy as np

# Tests set this to run the code of another CPU's vector width.
FORCED_REGISTER_BYTES = int(os.environ.get("FASTUNSUP_REGISTER_BYTES", "0"))

# Code built on any of these runs on the others.
_SHIPPED_PYTHONS = (3, 11), (3, 12), (3, 13), (3, 14)


class Level(NamedTuple):
    cpu: str
    features: list[str]
    # The level that holds the kernels which would be the same at this one.
    base: str | None = None


def _flags(names: str) -> list[str]:
    return [f"+{name}" for name in names.split()]


_V2 = _flags("sse sse2 sse3 ssse3 sse4.1 sse4.2 cx16 sahf popcnt")
_V3 = _V2 + _flags("avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave")
_V4 = _V3 + _flags("avx512f avx512bw avx512cd avx512dq avx512vl")
# The best first.
LEVELS = {
    "x86-64-v4-vnni": Level("x86-64-v4", [*_V4, "+avx512vnni"], "x86-64-v4"),
    "x86-64-v4": Level("x86-64-v4", _V4),
    "x86-64-v3-vnni": Level("x86-64-v3", [*_V3, "+avxvnni"], "x86-64-v3"),
    "x86-64-v3": Level("x86-64-v3", _V3),
}


def register_bytes(features: list[str]) -> int:
    return 64 if "+avx512f" in features else 32 if "+avx2" in features else 16


def levels_for(host_features: list[str], width: int) -> list[str]:
    """Those that the CPU can run. Python sizes arrays by the vector width, so that must agree."""
    return [
        name
        for name, level in LEVELS.items()
        if set(level.features) <= set(host_features) and register_bytes(level.features) == width
    ]


def _abi() -> tuple[object, ...]:
    """The flags tell the free-threaded and debug builds apart, whose objects have other layouts."""
    system = sys.platform, platform.machine(), sys.maxsize
    python = sys.implementation.name, getattr(sys, "abiflags", "")
    return *system, *python, bool(numba.config.BOUNDSCHECK)


def _folder_name(label: str, *facts: object) -> str:
    return f"{label}-{hashlib.sha256(repr((_abi(), facts)).encode()).hexdigest()[:12]}"


def native_target(cpu: str, features: list[str]) -> str:
    """A name for code that was compiled in an environment just like this one."""
    versions = sys.version_info[:2], numba.__version__, llvmlite.__version__, np.__version__
    return _folder_name(cpu, features, FORCED_REGISTER_BYTES, versions, int(numba.config.OPT))


def shipped_target(level: str) -> str:
    """A name for a wheel's code, which suits any patch release of the Numba that built it."""
    python = sys.version_info[:2]
    series = [package.__version__.split(".")[:2] for package in (numba, llvmlite)]
    numpy = np.__version__.partition(".")[0]
    return _folder_name(level, python in _SHIPPED_PYTHONS or python, series, numpy)
