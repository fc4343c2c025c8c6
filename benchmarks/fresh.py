"""The steps and commands again, on sizes and specimens drawn from a seed that nobody tuned to.

The plate cools into its noise, which the cubes of the other sections never do.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import thermoskl as tk
from benchmarks import classical, commands, readers
from benchmarks.cubes import shrunk
from benchmarks.timing import print_table


def step_rows(path, folder):
    recording, cold = tk.read_recording(path), tk.ColdFrameSubtract()
    X = cold.fit_transform(recording.to_pixels())
    frames = X.to_numpy().T.reshape(-1, *recording.image_shape)
    del recording
    rise, curves = tk.Recording(frames, cold.times_), np.ascontiguousarray(X)
    for step in classical.ppt, classical.tsr, classical.pct, classical.kmeans:
        yield from step(rise, X, curves, folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=int(np.random.default_rng().integers(10**6)))
    seed = parser.parse_args().seed
    rng = np.random.default_rng(seed)
    plate, window = (
        shrunk(rng.integers((n_frames, 440, 560), (n_frames + 300, 560, 720)).tolist())
        for n_frames in (1500, 200)
    )
    print(f"Seed {seed}: a flashed plate of {plate}, and a window of {window}.\n")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        part = folder, tk.datasets.make_composite_plate, plate, seed
        print_table(
            [
                commands.inspect(*part),
                commands.info(*part),
                commands.materials(folder, window, seed),
            ]
        )
        print_table(list(step_rows(commands.saved(*part), folder)))
        small = plate[1] // 4, plate[2] // 4
        sizes = {"large": (plate[1:], 60), "small": (small, 400)}
        print_table([readers.compare_csv(folder / name, *size, 5) for name, size in sizes.items()])


if __name__ == "__main__":
    main()
