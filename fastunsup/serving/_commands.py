"""The command line: ``python -m fastunsup precompile [--check] [names]``, and ``config``."""

import argparse
import logging
import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor

from fastunsup_kernels.runtime import thread_count
from fastunsup_kernels.runtime.memory import least_allowance

from ._config import show_config
from ._precompile import known_names, not_precompiled, precompile

# Each process compiles the callees that its kernels share, so that more gain little.
_MAX_PROCESSES = 4
_BYTES_PER_PROCESS = 2**30


def _precompile_quietly(name: str) -> str:
    logging.getLogger("fastunsup").setLevel(logging.ERROR)
    precompile(name)
    return name


def _precompile_on_all_cores(names: Sequence[str]) -> None:
    count = min(thread_count(), _MAX_PROCESSES, int(least_allowance()[0]) // _BYTES_PER_PROCESS)
    with ProcessPoolExecutor(max(count, 1), multiprocessing.get_context("spawn")) as pool:
        for name in (pool.map if min(count, len(names)) > 1 else map)(_precompile_quietly, names):
            print("compiled", name, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m fastunsup")
    commands = parser.add_subparsers(dest="command", required=True)
    compiling = commands.add_parser("precompile", help="compile kernels for this CPU")
    compiling.add_argument("names", nargs="*", help="such as KMeans or linkage; by default all")
    compiling.add_argument(
        "--check", action="store_true", help="compile nothing, and fail if anything would need it"
    )
    commands.add_parser("config", help="print the threads, the memory and the cache folder")
    arguments = parser.parse_args()
    try:
        if arguments.command == "config":
            show_config()
        elif not arguments.check:
            _precompile_on_all_cores(known_names(arguments.names))
            show_config()
        elif missing := list(not_precompiled(arguments.names)):
            parser.exit(1, f"These would compile on this machine: {' '.join(missing)}\n")
        else:
            print("Nothing would compile.")
    except (OSError, ValueError) as error:
        parser.exit(1, f"{error}\n")
