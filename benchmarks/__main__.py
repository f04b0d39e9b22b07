"""Prints the table of speeds: promptc beside its fastest peer, in one run.

python -m benchmarks [rendering] [builds] [batches] [report] [audit]
"""

import sys
from importlib import import_module

PARTS = ("rendering", "builds", "batches", "report", "audit")


def duration(seconds):
    for unit, scale in (("s", 1), ("ms", 1e3)):
        if seconds * scale >= 1:
            return f"{seconds * scale:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def main(parts):
    if not set(parts) <= set(PARTS):
        sys.exit(__doc__)
    print("| Work | Fastest peer | Its time | promptc | Times as fast | Target |")
    print("|---|---|--:|--:|--:|--:|")
    for part in parts:
        for work, peer, theirs, ours, target in import_module(f"benchmarks.{part}").measure():
            ratio = f"{theirs / ours:.2f}" + ", missed" * (theirs / ours < target)
            cells = (work, peer, duration(theirs), duration(ours), ratio, f"{target:.2g}")
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or PARTS)
