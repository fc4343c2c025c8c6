"""Whether what an inspection promises is true of gaps that the 3-D solver made.

    python -m benchmarks.promises [depths] [bad] [sound] [--seed N] [--repeats N] [--kinds A,B]

``depths`` puts gaps at ``seen_depth`` and half as deep again. ``bad`` judges parts with a flaw
over the limit, and ``sound`` parts with none.
"""

import argparse
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy import ndimage
from sklearn.dummy import DummyClassifier

import thermoskl as tk
from thermoskl.detection.network.findings import THRESHOLD
from thermoskl.detection.sensitivity.gaps import RESISTANCE
from thermoskl.detection.sensitivity.trials import finder
from thermoskl.workflow.acceptance import Limits

SHAPE, N_FRAMES, N_COLD, NOISE = (64, 80), 100, 6, 0.04
RISES = (0.3, 1, 3, 10)  # kelvin, at the hottest point


@dataclass(frozen=True)
class Kind:
    """A construction and its test. Lengths are in mm; a pulse of 0 s is a flash."""

    stack: tuple[tuple[str, float], ...]
    pixel: float
    pulse: float
    duration: float
    is_painted: bool
    limit: float  # on a defect's size
    skin: float | None = None  # the thickness that a user would state


KINDS = {
    "wall": Kind((("lime plaster", 100),), 3, 50, 220, True, 40),
    "laminate": Kind((("cfrp", 4),), 1, 0, 12, False, 12, 4),
    "bare wall": Kind((("gypsum plaster", 100),), 3, 40, 200, False, 40),
    "plaster on stone": Kind((("lime plaster", 14), ("limestone", 100)), 4, 120, 500, True, 50),
    "thin laminate": Kind((("cfrp", 2),), 1, 0, 25, False, 12, 2),
    "glass laminate": Kind((("gfrp", 6),), 1, 10, 60, False, 15, 6),
    "panel painting": Kind((("gesso", 1.5), ("hardwood", 20)), 1, 4, 30, True, 12, 1.5),
    "steel": Kind((("stainless steel", 5),), 1, 0, 3, False, 15, 5),
}
FLAWS = (
    "gap", "shallow gap", "gap in a corner", "weak heating", "foil", "shadow", "drift", "parted",
    "parted, stated", "half parted", "threshold 500", "always sound", "paint spot", "out of focus",
    "smoothed", "clipped", "dead pixels", "late start", "cut short",
)  # fmt: skip


class Part:
    """One specimen of a kind, with its own materials, paint and lamps."""

    def __init__(self, kind: Kind, seed: list[int]) -> None:
        self.kind, self.rng, self.side = kind, np.random.default_rng(seed), 1e-3 * kind.pixel
        self.layers = [tk.Layer(self._varied(name), 1e-3 * mm) for name, mm in kind.stack]
        self.front = self.layers[0].material
        paint = np.digitize(self._field(4), [-0.8, -0.2, 0.4, 1]) if kind.is_painted else 0
        self.absorptance = self.rng.uniform(0.35, 0.9, 5)[paint] * np.exp(0.015 * self._field(1))
        self.emissivity = self.rng.uniform(0.88, 0.96, 5)[paint]
        self.lamps = np.exp(0.08 * self._field(25))
        self.times = (np.arange(N_FRAMES) - N_COLD + self.rng.uniform(0.3, 1)) / N_FRAMES
        self.times *= kind.duration
        self.reach = np.sqrt(self.front.diffusivity * kind.duration)
        self.resistance = RESISTANCE * min(self.reach, sum(each.thickness for each in self.layers))
        self.sound = self.heat([])

    def _field(self, size: float) -> np.ndarray:
        field = ndimage.gaussian_filter(self.rng.standard_normal(SHAPE), size)
        return (field - field.mean()) / field.std()

    def _varied(self, name: str) -> tk.Material:
        usual = tk.Material.named(name)
        uneven = self.rng.uniform(0.8, 1.25) * np.exp(0.02 * self._field(3))
        return tk.Material(usual.conductivity * uneven, usual.heat_capacity, usual.anisotropy)

    def gap(self, row: float, col: float, width: float, depth: float, times: float = 1):
        """Return the gap that is promised, or one that resists heat so many times as much."""
        thickness = min(depth / 20, sum(layer.thickness for layer in self.layers) - depth)
        conductivity = np.mean(self.front.conductivity) * thickness / (times * self.resistance)
        where = {"row": row, "col": col, "diameter": width}
        return tk.Inclusion(where, depth, thickness, tk.Material(conductivity, 1200))

    def heat(self, gaps: list, shade: np.ndarray | float = 1) -> np.ndarray:
        """Return the rise, with no noise."""
        body = tk.Specimen(SHAPE, self.side, self.layers, gaps, self.absorptance, self.emissivity)
        lamps, pulse = self.lamps * shade, self.kind.pulse
        heating = tk.Heating.pulse(lamps, pulse, lag=0.15) if pulse else tk.Heating.flash(lamps)
        return tk.simulate(body, heating, self.times, ambient=0).recording.frames

    def film(self, frames: np.ndarray, rise: float) -> tk.Recording:
        """Scale a rise as the sound part's is scaled, and add glare, drift and noise."""
        is_lit = (self.times > 0) & (self.times < self.kind.pulse)
        level = 0.04 * rise * is_lit + NOISE * self.rng.normal() * self.times / self.times[-1]
        frames = frames * (rise / self.sound.max()) + (20 + level)[:, None, None]
        frames += NOISE * self.rng.standard_normal(frames.shape)
        return tk.Recording(frames.astype("f4"), self.times, unit="degC")

    def inspect(self, recording: tk.Recording, **options) -> tk.Inspection:
        sizes = {"pixel_size": self.side, "diffusivity": self.front.diffusivity}
        return tk.inspect_recording(recording, **sizes | options)

    def judge(self, recording: tk.Recording, **options) -> tuple[str, str]:
        try:
            return Limits(1e-3 * self.kind.limit).judge(self.inspect(recording, **options))
        except ValueError as error:
            return "cannot tell", str(error)


def depths(name: str, part: Part) -> Iterator[dict]:
    """Yield whether a lone true gap is found at ``seen_depth``, and at 1.5 times that."""
    floor = 0.97 * sum(layer.thickness for layer in part.layers)
    for rise in RISES:
        found = part.inspect(part.film(part.sound, rise))
        seen, narrowest = found.seen_depth, found.detection_rates["width"].min() * part.side
        if not np.median(seen):
            yield {"kind": name, "rise": rise, "factor": 1, "seen_mm": 0}
            continue
        for factor in (1, 1, 1, 1.5):
            row, col = (part.rng.uniform(0.2, 0.8, 2) * SHAPE).astype(int)
            if not 0 < factor * (depth := float(seen[row, col])) < floor:
                continue
            gap = part.gap(row, col, max(4 * depth, narrowest), factor * depth)
            analysis = tk.Analysis(part.film(part.heat([gap]), rise))
            is_found = finder(THRESHOLD)(analysis)[gap.area(SHAPE, part.side)].mean() >= 0.25
            trial = {"kind": name, "rise": rise, "factor": factor, "found": float(is_found)}
            yield trial | {"seen_mm": 1e3 * depth}


def spoil(recording: tk.Recording, flaw: str, near: np.ndarray, rng) -> tk.Recording:
    """Do what a camera or its operator may do to a recording, ``near`` the gap or everywhere."""
    frames, kept = recording.frames, slice(None)
    if flaw == "smoothed":
        frames = ndimage.gaussian_filter(frames, rng.uniform(0.7, 2), axes=(1, 2))
    if flaw == "clipped":
        frames = np.minimum(frames, np.quantile(frames[:, near], rng.uniform(0.4, 0.8)))
    if flaw == "dead pixels":
        frames = np.where(near, frames[0], frames)
    if flaw == "late start":
        kept = slice(rng.integers(10, 40), None)
    if flaw == "cut short":
        kept = slice(rng.integers(20, 50))
    return tk.Recording(frames[kept], recording.times[kept], unit="degC")


def bad(name: str, part: Part) -> Iterator[dict]:
    """Yield the verdict on a part with each kind of flaw, at a depth that the heat may reach."""
    kind, rng, (rows, cols) = part.kind, part.rng, np.indices(SHAPE)
    for flaw in FLAWS:
        depth = rng.uniform(0.15, 1) * min(part.reach, 0.95 * part.layers[0].thickness)
        width = 1e-3 * kind.limit * rng.uniform(1.05, 1.5)
        radius, rise, options = width / part.side / 2, rng.uniform(3, 10), {}
        row, col = (rng.uniform(radius, n - radius) for n in SHAPE)
        if flaw in ("gap in a corner", "drift"):
            row, col = radius, radius
        if flaw == "shallow gap":
            depth = rng.uniform(0.04, 0.15) * min(part.reach, part.layers[0].thickness)
        if flaw.startswith("parted"):
            width = 10 * SHAPE[1] * part.side
        if flaw == "half parted":
            row, col, width = 32, -100, 2 * part.side * (100 + rng.uniform(0.4, 0.8) * SHAPE[1])
        near = np.maximum(abs(rows - row), abs(cols - col)) < 1.3 * radius
        shade = np.where(near, rng.uniform(0, 0.15), 1) if flaw == "shadow" else 1
        if flaw == "paint spot":  # of the gap's own size, and so light as to cancel its warmth
            shade = np.where(np.hypot(rows - row, cols - col) < radius, rng.uniform(0.4, 0.9), 1)
        frames = part.heat([part.gap(row, col, width, depth, rng.uniform(1, 4))], shade)
        if flaw == "out of focus":
            frames = ndimage.gaussian_filter(frames, rng.uniform(1.5, 4), axes=(1, 2))
        if flaw == "foil":
            frames *= np.where(near, rng.uniform(0.03, 0.2), 1)
        if flaw == "drift":
            shifts = np.linspace(0, -2 * radius, N_FRAMES)
            frames = np.array([
                ndimage.shift(frame, (0, shift), order=1, mode="nearest")
                for frame, shift in zip(frames, shifts, strict=True)
            ])  # fmt: skip
        recording = part.film(frames, rng.uniform(0.3, 1) if flaw == "weak heating" else rise)
        recording = spoil(recording, flaw, near, rng)
        if kind.skin and flaw != "parted":
            options["thickness"] = 1e-3 * kind.skin
        if flaw == "threshold 500":
            options["threshold"] = 500
        if flaw == "always sound":
            options["model"] = DummyClassifier().fit(np.zeros((3, N_FRAMES)), [0, 0, 1])
        verdict, reason = part.judge(recording, **options)
        stated = re.search(r"down to ([\d.]+) mm", reason) if verdict == "accept" else None
        is_wrong = bool(stated) and 1e3 * depth <= float(stated[1])
        if is_wrong:
            print(f"{name}, {flaw} at {1e3 * depth:.2f} mm: {reason}")
        verdict = "accept, wrongly" if is_wrong else verdict.replace("accept", "accept, above it")
        yield {"kind": name, "flaw": flaw, "verdict": verdict}


def sound(name: str, part: Part) -> Iterator[dict]:
    """Yield the verdict on a sound part, with its thickness stated where it has one."""
    thickness = part.kind.skin and 1e-3 * part.kind.skin
    for rise in (4, 6, 10):
        verdict, reason = part.judge(part.film(part.sound, rise), thickness=thickness)
        if verdict != "accept":
            print(f"{name}, {rise} K: {reason}")
        yield {"kind": name, "verdict": verdict}


def summarise(section: str, table: pd.DataFrame) -> None:
    if section == "depths":
        for by in ("rise", "kind"):
            rates = table.pivot_table("found", by, "factor", ["mean", "count"], margins=True)
            print(rates.round(2), end="\n\n")
        print(table.query("factor == 1").pivot_table("found", "kind", "rise").round(2))
        print(table.pivot_table("seen_mm", "kind", "rise", "median").round(1))
    else:
        print(pd.crosstab(table.get("flaw", table["kind"]), table["verdict"], margins=True))


def main() -> None:
    sections = {each.__name__: each for each in (depths, bad, sound)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(sections))
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=5, help="parts of each kind")
    parser.add_argument("--kinds", default=",".join(KINDS))
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    for section in options.sections:
        rows = []
        for name, number in product(options.kinds.split(","), range(options.repeats)):
            part = Part(KINDS[name], [options.seed, list(KINDS).index(name), number])
            rows += sections[section](name, part)
        print(f"## {section}")
        summarise(section, pd.DataFrame(rows))
        print(flush=True)


if __name__ == "__main__":
    main()
