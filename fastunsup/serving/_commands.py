"""The command line: ``python -m fastunsup precompile [--check] [names]``, and ``config``."""

import argparse

from ._config import show_config
from ._precompile import known_names, not_precompiled, precompile_on_all_cores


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
            names = known_names(arguments.names)
            for name, _ in zip(names, precompile_on_all_cores(names), strict=True):
                print("compiled", name, flush=True)
            show_config()
        elif missing := list(not_precompiled(arguments.names)):
            parser.exit(1, f"These would compile on this machine: {' '.join(missing)}\n")
        else:
            print("Nothing would compile.")
    except (OSError, ValueError) as error:
        parser.exit(1, f"{error}\n")
