"""The command line: ``python -m fastunsup run``, ``precompile`` and ``config``."""

import argparse
import os
import runpy
import sys
from pathlib import Path
from types import ModuleType

import fastunsup


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m fastunsup")
    commands = parser.add_subparsers(dest="command", required=True)
    running = commands.add_parser(
        "run", help="run a script, with sklearn, umap and hdbscan sped up"
    )
    running.add_argument("--report", action="store_true", help="then list what ran where, and why")
    running.add_argument(
        "--exclude", action="append", default=[], metavar="NAME", help="leave this class alone"
    )
    running.add_argument("-m", action="store_true", help="the script is a module's name")
    running.add_argument("script", nargs=argparse.PARSER, help="and its own arguments")
    compiling = commands.add_parser("precompile", help="compile kernels for this CPU")
    compiling.add_argument("names", nargs="*", help="such as KMeans or linkage; by default all")
    compiling.add_argument(
        "--check", action="store_true", help="compile nothing, and fail if anything would need it"
    )
    commands.add_parser("config", help="print the threads, the memory and the cache folder")
    return parser


def _run_script(path: Path) -> None:
    """Its module stays `__main__` afterwards, as threads and exit handlers may pickle from it."""
    if path.suffix != ".py":  # a folder, an archive or compiled code
        runpy.run_path(str(path), run_name="__main__")
        return
    module = sys.modules["__main__"] = ModuleType("__main__")
    module.__file__ = str(path)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))


def _run(arguments: argparse.Namespace, acceleration: object) -> None:
    """As ``python script`` would: the script has its own arguments, folder and exit status."""
    sys.argv = arguments.script
    try:
        if arguments.m:
            runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        else:
            if not sys.flags.safe_path:
                sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
            _run_script(Path(sys.argv[0]).absolute())
    finally:
        if arguments.report:
            print(acceleration, file=sys.stderr)


def main() -> None:
    parser = _parser()
    arguments = parser.parse_args()
    try:
        if arguments.command == "config":
            return fastunsup.show_config()
        if arguments.command == "precompile":
            return fastunsup.serving.precompile_command(arguments.names, arguments.check)
        if not arguments.m:
            os.stat(arguments.script[0])
        acceleration = fastunsup.accelerate(exclude=arguments.exclude)
    except (OSError, ValueError) as error:
        parser.exit(1, f"{error}\n")
    _run(arguments, acceleration)
