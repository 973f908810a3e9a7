"""`python -m benchmarks [NAME ...]` prints each ratio as a row of a Markdown table."""

import os
import sys
from importlib import import_module

NAMES = (
    "inputs",
    "segmentation",
    "spheroid",
    "cell",
    "afm_curves",
    "som",
    "stats",
    "wells",
    "orchestration",
    "end_to_end",
)


def main(names: list[str]) -> None:
    """Run the named benchmarks, or all. Those named `*_accuracy` are run on their own, as modules."""
    if unknown := set(names) - set(NAMES):
        sys.exit(f"There is no benchmark {', '.join(sorted(unknown))}. Choose from: {', '.join(NAMES)}.")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    print("| Work | Ours | Compared with | Its cost | Ratio | Target |\n|---|---|---|---|---|---|")
    for name in names or NAMES:
        for ratio in import_module(f"benchmarks.{name}").run():
            print(ratio, flush=True)


main(sys.argv[1:])
