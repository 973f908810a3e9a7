"""One batch map of 1,036 cells by nine properties, on the paper's 11 × 18 torus, for 1,000 epochs."""

import importlib.util
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numba
import numpy as np

from benchmarks.harness import Ratio, best_time
from screening_assets import parallel, som
from screening_assets.mechanics import PROPERTIES
from screening_assets.simulate.afm_properties import simulate_properties

GRID = som.Grid(11, 18)
_KOHONEN = """
if (!requireNamespace("kohonen", quietly = TRUE)) quit()
data <- as.matrix(read.csv(commandArgs(TRUE)[1], header = FALSE))
grid <- kohonen::somgrid(11, 18, "hexagonal", "gaussian", toroidal = TRUE)
cat(min(replicate(2, sum(system.time(kohonen::som(data, grid, rlen = 1000, mode = "batch"))[1:2]))))
"""


def _kohonen_seconds(data: np.ndarray) -> float | None:
    """R's own CPU time for the training alone, if Rscript is on the PATH and has kohonen."""
    if not shutil.which("Rscript"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        script, table = Path(folder, "train.R"), Path(folder, "data.csv")
        script.write_text(_KOHONEN)
        np.savetxt(table, data, delimiter=",")
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        printed = subprocess.run(["Rscript", script, table], env=one_thread, capture_output=True, check=True).stdout
    return float(printed) if printed else None


def _python_som_seconds(data: np.ndarray) -> float | None:
    if not importlib.util.find_spec("python_som"):
        return None
    from python_som import SOM
    from threadpoolctl import threadpool_limits

    def train() -> None:
        radius = som.radius_schedule(GRID, 1)[0]
        network = SOM(11, 18, 9, neighborhood_radius=radius, cyclic_x=True, cyclic_y=True, random_seed=0)
        network.train(data, 1000, "batch")

    threads = numba.get_num_threads()
    numba.set_num_threads(1)
    with threadpool_limits(1):
        seconds = best_time(train)
    numba.set_num_threads(threads)
    return seconds


def run() -> Iterator[Ratio]:
    """Our time includes choosing the start and both errors of the finished map."""
    values = simulate_properties(rng=0)[list(PROPERTIES)].to_numpy()
    data = (values - values.mean(axis=0)) / values.std(axis=0, ddof=1)
    ours = best_time(lambda: som.fit_map(data, rng=0, grid=GRID, training=som.Training(restarts=1), mapper=map))
    what = "One 1,036 × 9 map, 1,000 epochs"
    if seconds := _kohonen_seconds(data):
        yield Ratio(what, ours, "R kohonen", seconds, 40)
    if seconds := _python_som_seconds(data):
        yield Ratio(what, ours, "python-som", seconds, 5)

    if (cores := parallel.cores()) > 1:
        spread, serial = (
            best_time(
                lambda mapper=mapper: som.fit_map(data, rng=0, grid=GRID, mapper=mapper), warm_up=False, wall=True
            )
            for mapper in (som.map_in_threads, map)
        )
        yield Ratio(f"Best of 50 such maps on {cores} threads, elapsed", spread, "one thread", serial, cores**0.5)


if __name__ == "__main__":
    for ratio in run():
        print(ratio, flush=True)
