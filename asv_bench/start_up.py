"""Time each first call with an empty and a warm cache: ``python -m asv_bench.start_up --write``."""

import sys

from .benchmarks.first_call import all_calls, first_calls
from .report import replace_table

HEADER = ["| call | empty cache | warm cache |", "| --- | ---: | ---: |"]

if __name__ == "__main__":
    lines = []
    for name in all_calls():
        empty, warm = first_calls(name, 2)
        lines.append(f"| {name} | {empty:.1f} s | {warm:.2f} s |")
        print(lines[-1], flush=True)
    if "--write" in sys.argv:
        replace_table("start-up", HEADER, lines, all_calls())
