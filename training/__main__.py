"""Simulate the scenes, fit the network, calibrate its findings and write the shipped weights.

An interrupted run goes on from the checkpoints in its folder. Empty the folder after any change to
the scenes or to the network's inputs.
"""

import argparse
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch
from joblib import cpu_count

from thermoskl.core.devices import resolve_device
from thermoskl.detection.image_analysis import WEIGHTS
from thermoskl.detection.network.torch_layers import SceneNet
from training.calibration import fit_calibration, gather_findings
from training.fitting import Recipe, fit_network
from training.scenes import training_batch

# The later stages refine the first on fresh scenes, in steps that are small enough for a CPU.
STAGES = [
    Recipe(),
    Recipe(2, 11_000, 3500, 2400, 250_000, learning_rate=1.4e-3, settled=0, head_start=480),
    Recipe(3, 900, 1100, 1100, 250_000, learning_rate=3e-4, settled=0, head_start=280),
]
CALIBRATION_SEED = 1
AHEAD = 200  # batches that are simulated before they are needed


def train(
    folder: Path, weights: Path, stages: list[Recipe], n_calibrating: int, workers: Executor
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    network = SceneNet()
    for number, recipe in enumerate(stages, 1):
        batches = partial(_in_order, workers, partial(training_batch, recipe.seed))
        fit_network(network, batches, recipe, folder / f"stage-{number}.pt", resolve_device("auto"))
    arrays = network.weights()
    findings = workers.map(partial(gather_findings, arrays, CALIBRATION_SEED), range(n_calibrating))
    np.savez_compressed(weights, calibration=fit_calibration(findings), **arrays)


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
    n_kept = options.pop("n_kept")
    stages = [replace(stage, n_kept=min(stage.n_kept, n_kept)) for stage in STAGES]
    with ProcessPoolExecutor(max(cpu_count() - 1, 1), get_context("spawn")) as workers:
        train(**options, stages=stages, workers=workers)
