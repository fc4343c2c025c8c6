"""Burying gaps, inserts and fills in a body, and noting the truth about them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import ndimage

from thermoskl.detection.network.outputs import KINDS
from thermoskl.simulation.materials import Material
from training.body import AIR, Body
from training.jobs import ANY, MURAL, STRINGERS, Job

CLASSES = {kind: number for number, kind in enumerate(KINDS, 1)}
FILL = CLASSES["unknown"]
SHALLOWEST = 0.025


class Defects:
    """Draws a body's defects.

    ``numbers``, ``kinds`` and ``depths`` are images, 0 where it is sound. A fill's depth is that
    of its lower face.
    """

    def __init__(self, body: Body, inside: np.ndarray, is_faint: bool, job: Job) -> None:
        self.body, self.dice, self.inside, self.is_faint = body, body.dice, inside, is_faint
        self.job = job
        self.numbers, self.kinds = np.zeros((2, *inside.shape), np.int16)
        self.depths = np.zeros(inside.shape, np.float32)
        if job is STRINGERS and body.bonds and self.dice.chance(0.7):
            self._disbond()
        usual = self._kind()
        for area, radius in self._outlines():
            self._bury(area, radius, usual if self.dice.chance(job.alike) else self._kind())

    def _kind(self) -> str:
        chances = {"gap": 52, "cavity": 9, "insulating": 12, "conducting": 15, "fill": 10}
        water = 25 * (self.body.cells is not None and self.job is ANY)
        return self.dice.choose(chances | {"impact": 4, "water": water} | self.job.kinds)

    def _outlines(self) -> Iterator[tuple[np.ndarray, float]]:
        """Yield each defect's area, and the radius that limits how deep it can be seen."""
        dice, side, blur = self.dice, self.dice.side, self.body.blur
        large = 45 if self.is_faint else 15
        chances = {"none": 15, "few": 55, "large": large, "band": 3, "dense": 11, "array": 8}
        layout = dice.choose(self.job.layouts or chances)
        if layout == "array":
            yield from self._array()
            return
        if layout == "dense":
            radius = dice.scale(1.7, max(side / 14, 2))
            pitch, jitter = radius * dice.between(2.6, 5), dice.choose({0: 1, 0.18: 2})
            holes = dice.dots(pitch, radius, jitter)
            yield holes & (dice.field(side / 4) > dice.between(-4, 0.3)), radius
        elif layout == "band":
            yield dice.band(radius := side * dice.between(0.05, 0.2)), radius
        elif layout == "large":
            radius = side * (dice.between(0.12, 0.42) if self.is_faint else dice.between(0.2, 0.6))
            yield dice.outline(radius, 0.3 if dice.chance(0.7) else 0.03), radius
        count = {"none": 0, "few": dice.rng.integers(1, side / 6)}.get(layout, dice.rng.integers(3))
        for _ in range(count):
            smallest = 3.5 if self.job is MURAL and dice.chance(0.7) else 1.6
            radius = max(dice.scale(smallest, side / 5), blur * dice.between(0.25, 0.8))
            yield dice.outline(radius, 0.03), radius

    def _disbond(self) -> None:
        """Part a length of a stringer from its skin."""
        (depth, bars), radius = self.body.bonds[0], self.dice.side * self.dice.between(0.07, 0.18)
        bars = bars & self.inside
        outlines = (self.dice.outline(radius, 0.2) & bars for _ in range(5))
        if (area := max(outlines, key=np.sum)).sum() > 12:
            self._gap(_span(area, bars) if self.dice.chance(0.8) else area, depth, radius)

    def _array(self) -> Iterator[tuple[np.ndarray, float]]:
        """Yield the squares or discs of a test plate, which shrink from row to row."""
        dice = self.dice
        (u, v), power = dice.axes(0.4, upright=0.9), dice.choose({2: 1, 30: 1})
        pitch = dice.side / dice.between(2.5, 5)
        radii = np.geomspace(max(pitch * dice.between(0.15, 0.33), 2), dice.scale(1.5, 4), 5)
        for row, col in np.ndindex(5, 5):
            offsets = np.abs([u - pitch * (row - 2), v - pitch * (col - 2)]).astype(float)
            if dice.chance(0.85):
                yield np.linalg.norm(offsets, power, axis=0) < radii[row], 1.5 * radii[row]

    def _bury(self, area: np.ndarray, radius: float, kind: str) -> None:
        dice, body = self.dice, self.body
        area = area & self.inside
        taken = ndimage.maximum_filter(self.numbers > 0, 5)
        if area.sum() < 6 or (area & taken).any() or area.sum() > 0.85 * self.inside.sum():
            return
        if kind == "fill" and ndimage.label(area)[1] > 3:  # rows of these are fasteners
            kind = "gap"
        reach = min(1.05 if radius > dice.side / 5 else 1.2, 1.7 * radius / body.blur)
        deepest = min(reach, body.floor[area].min())
        is_shallow = dice.chance(0.5 if self.is_faint else 0.12)
        share = dice.scale(0.06, 0.4) if is_shallow else dice.between(0.015, 1) ** 0.7
        share = dice.between(0.25, 1) if self.job is MURAL and not is_shallow else share
        depth: Any = min(max(deepest * share, SHALLOWEST), 0.9 * body.thickness)
        bonds = [(z, at) for z, at in body.bonds if np.mean(z) < reach and (at & area).sum() > 8]
        if kind in ("gap", "conducting") and bonds and dice.chance(len(bonds) / (len(bonds) + 1)):
            depth, joined = bonds[dice.rng.integers(len(bonds))]
            area = (area if joined.all() or dice.chance(0.4) else _span(area, joined)) & joined
            area &= self.inside & ~taken
        elif kind in ("gap", "cavity") and dice.chance(0.25):
            sloping = depth * np.exp(dice.between(0, 0.3) * dice.field(1.5 * radius))
            depth = np.clip(sloping, SHALLOWEST, np.maximum(body.floor, depth))
        elif radius < 5 and area.sum() > 12 * radius**2 and dice.chance(0.6):  # many, each its own
            spots = ndimage.label(area)[0]
            depth = (depth * dice.rng.uniform(0.5, 1, spots.max() + 1))[spots].clip(SHALLOWEST)
        if area.any():
            getattr(self, f"_{kind}")(area, depth, radius)

    def _note(self, area: np.ndarray, kind: int, depth: Any) -> None:
        spots = ndimage.label(area, np.ones((3, 3)))[0]
        self.numbers[area], self.kinds[area] = self.numbers.max() + spots[area], kind
        self.depths[area] = np.broadcast_to(depth, area.shape)[area]

    def _gap(self, area: np.ndarray, depth: Any, radius: float) -> None:
        dice, usual = self.dice, float(np.mean(depth))
        ratios = (0.03, 0.7) if self.is_faint else self.job.resistances
        resistance = usual * dice.scale(*ratios)
        thickness: Any = min(resistance * dice.scale(0.02, 0.15), usual / 2)
        air = Material(thickness / resistance, AIR.heat_capacity)
        if dice.chance(0.25):  # it closes towards its rim
            inwards = ndimage.distance_transform_edt(area)
            thickness *= np.minimum(inwards / (dice.between(0.2, 0.9) * inwards.max()), 1)
        self.body.include(area, depth, depth + thickness, air)
        self._note(area, CLASSES["gap"], depth)

    def _cavity(self, area: np.ndarray, depth: Any, radius: float) -> None:
        if self.is_faint:
            return self._insulating(area, depth, radius)
        bottom = np.inf if self.dice.chance(0.7) else depth * self.dice.scale(1.3, 4)
        self.body.include(area, depth, bottom, AIR)
        return self._note(area, CLASSES["gap"], depth)

    def _impact(self, area: np.ndarray, depth: float, radius: float) -> None:
        """Add lobes that turn from ply to ply, the deepest and widest first."""
        dice = self.dice
        offset = dice.rows - dice.rows[area].mean() + 1j * (dice.cols - dice.cols[area].mean())
        turn, free = dice.between(0.6, 1.6), self.inside & (self.numbers == 0)
        for share in np.linspace(1, dice.between(0.15, 0.5), dice.rng.integers(2, 6)):
            offset *= np.exp(1j * turn)
            lobe = np.hypot(offset.real, dice.between(1.3, 2.5) * offset.imag) < radius * share**0.4
            if (lobe & free).any():
                self._gap(lobe & free, np.maximum(depth * share, SHALLOWEST), radius)

    def _insert(self, area: np.ndarray, depth: Any, ratio: float, diffusivity: float) -> None:
        dice, usual = self.dice, float(np.mean(depth))
        bulk = usual * (dice.scale(0.04, 0.8) if self.is_faint else dice.scale(0.15, 4))
        bulk /= ratio if ratio > 4 and dice.chance(0.7) else 1  # a sheet of metal
        host = self.body.effusivity_at(usual + 1e-6)
        material = self.body.material(min(ratio * host, 30), diffusivity, usual)
        self.body.include(area, depth, np.minimum(depth + bulk, _back(self.body, depth)), material)
        self._note(area, CLASSES["conducting" if ratio > 1 else "insulating"], depth)

    def _insulating(self, area: np.ndarray, depth: Any, radius: float) -> None:
        self._insert(area, depth, self.dice.scale(0.17, 0.8), self.dice.scale(0.15, 1.2))

    def _conducting(self, area: np.ndarray, depth: Any, radius: float) -> None:
        ratio = self.dice.scale(1.25, 4) if self.dice.chance(0.55) else self.dice.scale(4, 18)
        self._insert(area, depth, ratio, ratio * self.dice.scale(0.3, 2))

    def _water(self, area: np.ndarray, depth: Any, radius: float) -> None:
        """Fill whole cells of a core with water or resin."""
        body, top = self.body, self.body.floor.max() / 0.85
        assert body.cells is not None
        wet = np.bincount(body.cells.ravel(), area.ravel()) / np.bincount(body.cells.ravel()) > 0.4
        area = wet[body.cells] & self.inside & (self.numbers == 0)
        if area.any():
            water = body.material(self.dice.scale(0.6, 2.5), 0.35, top)
            body.include(area, top, top + self.dice.scale(0.15, 1.5), water)
            self._note(area, CLASSES["conducting"], top)

    def _fill(self, area: np.ndarray, depth: Any, radius: float) -> None:
        dice, body = self.dice, self.body
        bottom = min(dice.between(0.15, 1), body.floor[area].min() / 0.85)
        ratio = dice.scale(1.2, 2.6) ** dice.choose({-1: 1, 1: 1})
        material = body.material(ratio, ratio * dice.scale(0.6, 1.4), 0)
        body.include(area, 0, bottom, material)
        self._note(area, FILL, bottom / np.sqrt(material.diffusivity / 1e-6))


def _span(area: np.ndarray, bars: np.ndarray) -> np.ndarray:
    """Return a length of the bar that an outline lies on, over the whole of its breadth."""
    [box] = ndimage.find_objects((area & bars).astype(np.int8))
    length = np.zeros_like(area)
    is_upright = bars[box[0]].mean(axis=0).std() > bars[:, box[1]].mean(axis=1).std()
    length[np.s_[box[0], :] if is_upright else np.s_[:, box[1]]] = True
    pieces = ndimage.label(length & bars)[0]
    span = pieces == np.bincount(pieces[area & bars]).argmax()
    return span if span.sum() < 0.4 * bars.sum() else area


def _back(body: Body, depth: Any) -> np.ndarray:
    """Return the depth of the back face, for what must not stick out of it."""
    return np.maximum(body.floor / 0.85, 1.6 * depth)
