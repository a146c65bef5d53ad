"""The command line: ``python -m fastunsup precompile [names]``, and ``config``."""

import argparse
import logging
from functools import partial

from .serving import precompile, show_config


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m fastunsup")
    commands = parser.add_subparsers(dest="command", required=True)
    compiling = commands.add_parser("precompile", help="fill the cache of compiled kernels")
    compiling.add_argument("names", nargs="*", help="such as KMeans or linkage; by default all")
    commands.add_parser("config", help="print the threads, the memory and the cache folder")
    arguments = parser.parse_args()
    if arguments.command == "precompile":
        logging.getLogger("fastunsup").setLevel(logging.ERROR)
        try:
            precompile(*arguments.names, report=partial(print, "compiled", flush=True))
        except (OSError, ValueError) as error:
            parser.exit(1, f"{error}\n")
    show_config()


if __name__ == "__main__":
    main()
