"""Simulate the scenes, fit the network, calibrate its findings and write the shipped weights.

An interrupted run goes on from the checkpoint in its folder. Empty the folder after any change to
the scenes or to the network's inputs.
"""

import argparse
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from joblib import cpu_count

from thermoskl.core.devices import resolve_device
from thermoskl.detection.image_analysis import WEIGHTS
from training.calibration import fit_calibration, gather_findings
from training.fitting import Recipe, fit_network
from training.scenes import training_batch

TRAINING_SEED, CALIBRATION_SEED = 0, 1
RICHNESS = 2  # the scenes are crowded with faint defects, which would flatter a doubtful finding
AHEAD = 200  # batches that are simulated before they are needed


def train(
    folder: Path, weights: Path, recipe: Recipe, n_calibrating: int, workers: Executor
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    batches = partial(_in_order, workers, partial(training_batch, TRAINING_SEED))
    arrays = fit_network(batches, recipe, folder / "state.pt", resolve_device("auto")).weights()
    findings = workers.map(partial(gather_findings, arrays, CALIBRATION_SEED), range(n_calibrating))
    np.savez_compressed(weights, calibration=fit_calibration(findings, RICHNESS), **arrays)


def _in_order(workers: Executor, function: Callable, items: Iterable) -> Iterator:
    """Map a function over the workers, never far ahead of whoever takes the results."""
    pending: deque = deque()
    for item in items:
        pending.append(workers.submit(function, item))
        if len(pending) > AHEAD:
            yield pending.popleft().result()
    yield from (future.result() for future in pending)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("build/training"))
    parser.add_argument("--weights", type=Path, default=WEIGHTS)
    parser.add_argument("--n-kept", type=int, default=Recipe.n_kept, help="batches in memory")
    parser.add_argument("--n-calibrating", type=int, default=400, help="batches of 4 scenes")
    options = vars(parser.parse_args())
    recipe = Recipe(n_kept=options.pop("n_kept"))
    with ProcessPoolExecutor(max(cpu_count() - 1, 1), get_context("spawn")) as workers:
        train(**options, recipe=recipe, workers=workers)
