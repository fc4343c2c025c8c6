"""How often `map_thickness` bounds the least thickness, on plates solved in three dimensions."""

import argparse
import warnings

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

import thermoskl as tk
from benchmarks.timing import print_table

# Conductivity, heat capacity, anisotropy, and a range of thicknesses in millimetres.
MATERIALS = [
    (15, 3.8e6, 1, 2, 8),
    (45, 3.7e6, 1, 4, 12),
    (0.7, 1.6e6, 5, 1, 4),
    (0.2, 1.5e6, 1, 1, 3),
]
SHAPES = ["sound", "flat", "ball", "square", "groove", "cone", "sound", "flat", "ball", "three"]
SIDE = 36  # pixels


def remaining_wall(shape, radius, wall, rng):
    """Return what a pit leaves of a plate of thickness 1, at each pixel."""
    down, across = np.indices((SIDE, SIDE)) - rng.integers(12, SIDE - 12, (2, 1, 1))
    r = np.hypot(down, across) / radius
    if shape == "three":
        others = [remaining_wall("flat", radius, rng.uniform(wall, 1), rng) for _ in range(2)]
        return np.min([np.where(r < 1, wall, 1), *others], axis=0)
    floor = {
        "sound": 1 + 0 * r,
        "flat": r >= 1,
        "ball": 1 - np.sqrt(1 - np.minimum(r, 1) ** 2),
        "square": np.maximum(abs(down), abs(across)) >= radius,
        "groove": np.hypot(down / 4, across) >= radius,
        "cone": np.clip(1.3 * r - 0.3, 0, 1),
    }[shape]
    return wall + (1 - wall) * floor


def make_plate(seed):
    """Film a plate of any material under uneven lamps that lag, with a pit in four of five."""
    rng, shape = np.random.default_rng(seed), SHAPES[seed % len(SHAPES)]
    *properties, thinnest, thickest = MATERIALS[rng.integers(len(MATERIALS))]
    material, thickness = tk.Material(*properties), rng.uniform(thinnest, thickest) / 1000
    crossing, stretch = thickness**2 / material.diffusivity, properties[2] ** 0.5
    pixel, wall = rng.uniform(0.15, 0.4), rng.uniform(0.2, 0.85)
    width = np.clip(wall * np.exp(rng.uniform(np.log(0.8), np.log(8))), 2.1 * pixel, 20 * pixel)
    left = thickness * remaining_wall(shape, width / pixel / 2, wall, rng)
    pits = [tk.Inclusion(left < thickness, left, thickness - left)] if shape != "sound" else []
    specimen = tk.Specimen(
        (SIDE, SIDE), pixel * thickness * stretch, [tk.Layer(material, thickness)], pits,
        emissivity=rng.normal(0.9, 0.01, (SIDE, SIDE)), loss=rng.uniform(5, 20),
    )  # fmt: skip
    seconds, n_frames = crossing * rng.uniform(0.6, 2.5), rng.integers(150, 400)
    lamp = np.exp(-np.sum((np.indices((SIDE, SIDE)) / SIDE - rng.random((2, 1, 1))) ** 2, 0) / 4)
    kind = rng.choice(["flash", "pulse", "pulse", "step", "far flash"])
    if "flash" in kind:
        lag = rng.uniform(0, 0.5) * seconds / n_frames
        heating = tk.Heating.flash(lamp, "back" if "far" in kind else "front", lag=lag)
    else:
        lag = min(rng.uniform(0, 0.4), seconds / 30)
        lasts = seconds * rng.uniform(0.15, 0.6) if kind == "pulse" else np.inf
        heating = tk.Heating.pulse(lamp, lasts, lag=lag)
    times = (np.arange(n_frames) - rng.uniform(8, 20)) * seconds / n_frames
    rise = tk.simulate(specimen, heating, times, ambient=0).recording.frames
    rise *= rng.uniform(3, 12) / np.quantile(np.median(rise, axis=(1, 2)), 0.99)
    frames = rng.normal(20 + rise, rng.uniform(0.015, 0.04)).astype(np.float32)
    return Bunch(
        frames=frames, times=times - times[0], shape=shape, heating=kind, thickness=thickness,
        least=left.min(), width=width * thickness, diffusivity=material.diffusivity,
        pixel_size=specimen.pixel_size,
    )  # fmt: skip


def judge(plate):
    recording = tk.Recording(plate.frames, plate.times)
    known = {"diffusivity": plate.diffusivity, "pixel_size": plate.pixel_size}
    try:
        result = tk.map_thickness(recording, **known)
    except ValueError:
        return {"Pit": plate.shape, "Refused": True}
    low, high = np.array(result.least_thickness_bounds) / plate.least
    return {
        "Pit": plate.shape,
        "Refused": False,
        "Within the bounds": low <= 1 <= high,
        "Lower": low,
        "Upper": high,
        "Error": abs(result.least_thickness / plate.least - 1),
        "Accepted at 85% of the plate": result.is_at_least(0.85 * plate.thickness) is True,
        "Accepted at 90%": result.is_at_least(0.9 * plate.thickness) is True,
        "Missed, though as wide as named": low > 1
        and plate.width >= result.narrowest_pit(plate.least),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=(3000, 3200))
    warnings.simplefilter("ignore")
    table = pd.DataFrame(judge(make_plate(seed)) for seed in range(*parser.parse_args().seeds))
    how = dict.fromkeys(table.columns[1:], "sum") | dict.fromkeys(
        ["Lower", "Upper", "Error"], "median"
    )
    table[list(how)] = table[list(how)].astype(float)
    groups = table.assign(Plates=1).groupby("Pit").agg({"Plates": "sum"} | how)
    print_table(groups.round(3).reset_index().to_dict("records"))
