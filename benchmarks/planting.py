"""Planting's promises on recordings from another solver, and what planting costs.

    python -m benchmarks.planting [others] [cost]

``others`` adds ever more noise to the recordings in ../shared/data, and sorts their true gaps by
their depth over that which is promised for their width and place.
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
from scipy import ndimage

import thermoskl as tk
from benchmarks.commands import WALL_SHAPE
from benchmarks.cubes import enlarged
from benchmarks.objects import PLASTER
from benchmarks.scenes import SHARED_DATA
from benchmarks.timing import print_table
from thermoskl.detection.defect_map import map_defects, with_sensitivity

SCENES = ["wall", "wall-scaffold", "plate-clamps", "steel-holes"]
OBJECTS = ["mural", "rubble", "repairs", "panel", "canvas", "honeycomb", "stiffened"]
NOISES = (0, 0.02, 0.04, 0.08, 0.16)  # that are added, as shares of the peak rise


def load(name):
    if name in SCENES:
        truth = np.load(SHARED_DATA / "scenes" / f"{name}.npz")
        return tk.Recording(truth["frames"], truth["times"], unit="degC"), truth
    recording = tk.read_recording(SHARED_DATA / "objects" / f"{name}.h5")
    return recording, np.load(SHARED_DATA / "objects" / f"{name}-truth.npz")


def true_gaps(name, rng):
    """Yield each true gap's depth over the promised one, and whether it is found, at each noise."""
    recording, truth = load(name)
    diffusivity = float(truth.get("diffusivity", PLASTER))
    sizes = {"pixel_size": float(truth["pixel_size"]), "diffusivity": diffusivity}
    room = ndimage.distance_transform_edt(truth["mask"])
    gaps = ndimage.value_indices(ndimage.label(truth["mask"])[0], ignore_value=0)
    for noise in NOISES:
        added = noise * np.ptp(recording.frames.mean(axis=(1, 2)))
        frames = rng.normal(recording.frames, added).astype(np.float32)
        try:
            result = tk.inspect_recording(tk.Recording(frames, recording.times, "degC"), **sizes)
        except ValueError:  # too noisy to show any heating
            continue
        for pixels in gaps.values():
            # A gap of any shape counts as the widest disc that it holds.
            centre = tuple(at[room[pixels].argmax()] for at in pixels)
            promised = result.sensitivity.depth_for(2 * room[centre] - 1)[centre] * diffusivity**0.5
            yield {
                "name": name,
                "noise": noise,
                "ratio": np.median(truth["depth"][pixels]) / max(promised, 1e-9),
                "found": np.mean(result.found[pixels] > 0) >= 0.25,
            }


def others():
    rng = np.random.default_rng(1000)
    table = pd.DataFrame(gap for name in SCENES + OBJECTS for gap in true_gaps(name, rng))
    table["Depth over the promise"] = pd.cut(table["ratio"], [0, 0.7, 1, 1.5, 2.5, np.inf])
    counts = table.groupby("Depth over the promise")["found"].agg(Gaps="size", Found="sum")
    print_table(counts.reset_index().to_dict("records"))
    print("Missed within the promise:", table.query("ratio <= 1 and not found"), sep="\n")


def seconds(recording):
    """Return the processor's time for the detection, from the prepared table, and for planting."""
    start = time.process_time()
    analysis = tk.Analysis(recording)
    model = tk.DefectDetector().fit(analysis)
    found = map_defects(model, analysis, None, None)
    middle = time.process_time()
    with_sensitivity(found, model, analysis, analysis.seen)
    return middle - start, time.process_time() - middle


def cost():
    rows, make = [], tk.datasets.make_mural
    for wall in make((96, 128), 160, random_state=0).recording, enlarged(make, WALL_SHAPE):
        recording, shape = tk.prepare_recording(wall), wall.frames.shape
        detection, planting = np.median([seconds(recording) for _ in range(3)], axis=0)
        row = {"Recording": " x ".join(map(str, shape)), "Detection (s)": detection}
        rows.append(row | {"Planting (s)": planting, "Ratio": planting / detection})
    print_table(rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for section in sys.argv[1:] or ("others", "cost"):
        {"others": others, "cost": cost}[section]()
