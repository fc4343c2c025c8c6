"""Working memory of the classical steps, and a recording four times larger than a memory cap."""

import multiprocessing
import tempfile
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.pipeline import make_pipeline

import thermoskl as tk
from benchmarks.cubes import enlarged, flash_recording
from benchmarks.timing import print_table

CAP = 2**30
CAPPED_SHAPE = (3280, 512, 640)  # 4 GiB of float32
LARGE_SHAPE = (200, 1024, 1280)


def working_memory():
    """Yield each step's peak allocation beyond its output, as a share of the input cube."""
    recording = flash_recording(seed=12)
    counts = tk.Recording(np.empty(recording.frames.shape, np.uint16), recording.times)
    np.multiply(recording.frames, 500, out=counts.frames, casting="unsafe")
    tables = {"float32": recording.to_pixels(), "uint16": counts.to_pixels()}
    for step in (tk.PPT(), tk.PCT(), tk.TSR(), tk.Decimate(5), tk.ThermalKMeans(random_state=0)):
        shares = {}
        for dtype, X in tables.items():
            tracemalloc.start()
            output = np.asarray(getattr(step, "fit_predict", step.fit_transform)(X))
            extra = tracemalloc.get_traced_memory()[1] - output.nbytes
            tracemalloc.stop()
            shares[f"Extra memory, {dtype}"] = f"{extra / X.to_numpy().nbytes:.1%}"
        yield {"Step": type(step).__name__, **shares}


def run_capped(path, last):
    """Run in a process whose private memory, libraries included, the kernel holds under CAP."""
    import resource  # Linux only; a read-only file mapping does not count against RLIMIT_DATA

    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    start = time.perf_counter()
    X = tk.read_recording(path, frame_rate=10).to_pixels()
    model = make_pipeline(tk.ColdFrameSubtract(step=40), last)
    if hasattr(last, "fit_predict"):
        model.fit_predict(X)
    else:
        model.fit_transform(X)
    return time.perf_counter() - start


def capped_runs():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "large.npy"
        frames = np.lib.format.open_memmap(path, "w+", np.float32, CAPPED_SHAPE)
        flash_recording(CAPPED_SHAPE, n_cold=20, ambient=20, seed=13, out=frames)
        frames.flush()
        for last in (tk.PPT(), tk.PCT(), tk.TSR(), tk.ThermalKMeans(), tk.DefectDetector()):
            seconds = in_child(run_capped, path, last)
            name = f"ColdFrameSubtract(step=40), {type(last).__name__}"
            yield {"4 GiB file, capped memory": name, "Seconds": seconds}


def run_inspection(path):
    import resource

    start = time.perf_counter()
    inspection = tk.inspect_recording(path)
    inspection.save(path.parent / "report", overwrite=True)
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    size = inspection.recording.X.to_numpy().nbytes
    return {"Seconds": time.perf_counter() - start, "Beyond the recording, GB": (peak - size) / 1e9}


def wide_wall(shape):
    """Return a wall seen from afar: heat spreads over so few pixels that none can be binned."""
    wall = tk.datasets.make_mural((128, 160), shape[0], pixel_size=0.006, random_state=0).recording
    around = [(0, 0), (0, shape[1] - 128), (0, shape[2] - 160)]
    return tk.Recording(np.pad(wall.frames, around, "symmetric"), wall.times, wall.unit)


SCENES = {
    "Mural": partial(enlarged, tk.datasets.make_mural),
    "Plate": partial(enlarged, tk.datasets.make_composite_plate),
    "Wide wall": wide_wall,
}


def save_large(scene, path, drift):
    recording = SCENES[scene](LARGE_SHAPE)
    for frame, shift in zip(
        recording.frames, np.linspace(0, drift, len(recording.times)), strict=True
    ):
        frame[:] = np.roll(frame, round(shift), axis=1)
    recording.save(path)


def large_inspections():
    """A child starts with its parent's peak, so the files are made in children too."""
    with tempfile.TemporaryDirectory() as folder:
        for scene, drift in product(SCENES, (0, 20)):
            in_child(save_large, scene, path := Path(folder) / "large.h5", drift)
            case = {f"inspect, {LARGE_SHAPE}": scene, "Drift, px": drift}
            yield case | in_child(run_inspection, path)


def in_child(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


if __name__ == "__main__":
    print_table(list(large_inspections()))
    print_table(list(working_memory()))
    print_table(list(capped_runs()))
