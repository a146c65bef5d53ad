"""Time each first call with an empty and a warm cache: ``python -m asv_bench.start_up --write``."""

import sys

from .benchmarks.first_call import all_calls, first_calls
from .results import replace_rows, show

if __name__ == "__main__":
    rows = []
    for name in all_calls():
        empty, warm = first_calls(name, 2)
        rows.append(show([name, f"{empty:.1f} s", f"{warm:.2f} s"]))
    if "--write" in sys.argv:
        replace_rows("start-up", ["call", "empty cache", "warm cache"], rows, all_calls())
