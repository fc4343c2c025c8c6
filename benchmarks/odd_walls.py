"""Walls whose sound construction the shipped detector takes for defects."""

import numpy as np
from scipy import ndimage

import thermoskl as tk

SHAPE, PIXEL_SIZE = (96, 128), 0.003
TIMES = np.arange(-9.5, 150) * 2


def _places(rng):
    """Return x and y in millimetres, for a camera that is not quite level."""
    rows, cols = np.indices(SHAPE) * 1e3 * PIXEL_SIZE
    place = (cols + 1j * rows) * np.exp(1j * rng.normal(0, 0.03))
    return place.real + rng.uniform(0, 999), place.imag + rng.uniform(0, 999)


def _field(rng, length):
    field = ndimage.gaussian_filter(rng.normal(size=SHAPE), length)
    return field / field.std()


def _spots(rng, count, radii, ragged=0.15):
    """Return ragged discs that stay apart. The radii are in pixels."""
    (rows, cols), spots, taken = np.indices(SHAPE), [], np.zeros(SHAPE, bool)
    for _ in range(50 * count):
        radius = rng.uniform(*radii)
        row, col = rng.uniform(radius, np.subtract(SHAPE, radius))
        spot = np.hypot(rows - row, cols - col) < radius * (1 + ragged * _field(rng, 5))
        if spot.any() and not (spot & taken).any():
            spots.append(spot)
            taken |= ndimage.binary_dilation(spot, iterations=5)
        if len(spots) == count:
            break
    return spots


def hollow_blocks(rng, face):
    """Clay blocks whose cells lie just under the plaster."""
    x, y = _places(rng)
    return [((x % 130 < 70) & (y % 95 < 45), face + 0.001, 0.02, "air")]


def field_stones(rng, face):
    """Granite boulders in the mortar."""
    stones = _spots(rng, 7, (7, 14))
    return [(stone, face * rng.uniform(0.8, 1.1), 0.03, "granite") for stone in stones]


def wooden_pegs(rng, face):
    """Pegs that were driven into the masonry to hold the plaster."""
    pegs = _spots(rng, 9, (3, 5), ragged=0)
    return [(peg, face * rng.uniform(0.5, 0.7), 0.03, "softwood") for peg in pegs]


def conduits(rng, face):
    """Empty plastic conduits, chased into the wall."""
    x, y = _places(rng)
    return [((x % 260 < 20) | (y % 330 < 20), 0.8 * face, 0.015, "air")]


def timber_frame(rng, face):
    """A post and a brace of oak, plastered over."""
    x, y = _places(rng)
    brace = (x + rng.choice([-1, 1]) * rng.uniform(0.6, 1.2) * y) % 520 < 70
    return [((x % 370 < 60) | brace, 0.8 * face, 0.04, "hardwood")]


def foam_patches(rng, face):
    """Squares of insulation under the plaster."""
    x, y = _places(rng)
    return [((x % 210 < 60) & (y % 170 < 60), face, 0.02, "polyurethane foam")]


def odd_wall(structure, seed):
    """Return a painted wall with four detachments. Its plaster, paint and lamps are its own."""
    rng = np.random.default_rng(seed)
    face = rng.uniform(0.009, 0.011)
    plaster = tk.Material(rng.uniform(0.65, 0.95), rng.uniform(1.3e6, 1.6e6))
    parts = [tk.Inclusion(*part, is_structure=True) for part in structure(rng, face)]
    parts += [
        tk.Inclusion(spot, rng.uniform(0.003, 0.006), rng.uniform(0.0005, 0.0015))
        for spot in _spots(rng, 4, (6, 13))
    ]
    paint = rng.uniform(0.45, 0.95, 5)[np.argmax([_field(rng, 6) for _ in range(5)], axis=0)]
    layers = [tk.Layer(plaster, face), tk.Layer("brick", 0.08)]
    lamps = tk.Heating.pulse(
        rng.uniform(550, 750) * (1 + 0.08 * _field(rng, 40)).clip(0.6, 1.4), 60
    )
    specimen = tk.Specimen(SHAPE, PIXEL_SIZE, layers, parts, paint)
    return tk.simulate(specimen, lamps, TIMES, noise=0.04, random_state=seed)
