"""Random numbers, fields and outlines, from which scenes are put together."""

from typing import Any

import cv2
import numpy as np
from scipy.spatial import KDTree

from thermoskl.detection.physics.diffusion import diffusion_blur


class Dice:
    """Draws numbers, and images of one shape. Lengths are in pixels."""

    def __init__(self, seed: tuple[int, ...], shape: tuple[int, int]) -> None:
        self.rng, self.shape = np.random.default_rng(seed), shape
        self.rows, self.cols = np.indices(shape, np.float32)
        self.side = float(np.sqrt(shape[0] * shape[1]))
        self.is_tidy = False

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def mishap(self, probability: float) -> bool:
        """Draw whether something goes wrong, which it seldom does in a tidy test."""
        return self.chance(probability / 8 if self.is_tidy else probability)

    def between(self, low: float = 0.0, high: float = 1.0) -> float:
        return low + (high - low) * self.rng.random()

    def scale(self, low: float, high: float) -> float:
        """Draw evenly on a logarithmic axis."""
        return low * (high / low) ** self.rng.random()

    def choose(self, chances: dict) -> Any:
        """Draw one of a dict's keys, whose values are in proportion to their chances."""
        shares = np.array(list(chances.values()), float)
        return list(chances)[self.rng.choice(len(shares), p=shares / shares.sum())]

    def normal(self, *shape: int) -> np.ndarray:
        return self.rng.standard_normal(shape, np.float32)

    def field(self, length: float | tuple[float, float], *count: int) -> np.ndarray:
        """Draw noise of unit variance that is smooth over a length, or a pair of them."""
        lengths = np.minimum(length, self.side / 2.5)
        noise = diffusion_blur(self.normal(*count, *self.shape), lengths)
        noise -= noise.mean((-2, -1), keepdims=True)
        return noise / noise.std((-2, -1), keepdims=True)

    def axes(self, inset: float = 0.0, upright: float = 0.4) -> tuple[np.ndarray, np.ndarray]:
        """Draw coordinates about a point; ``upright`` is the chance that they are not turned."""
        angle = self.between(0, 2 * np.pi)
        if self.chance(upright):
            angle = np.pi / 2 * self.rng.integers(4) + self.between(-0.04, 0.04) * self.chance(0.5)
        down, across = (
            axis - self.between(inset, 1 - inset) * n
            for axis, n in zip((self.rows, self.cols), self.shape, strict=True)
        )
        cos, sin = float(np.cos(angle)), float(np.sin(angle))
        return down * cos + across * sin, across * cos - down * sin

    def outline(self, radius: float, inset: float = 0.0) -> np.ndarray:
        """Draw an ellipse, a rectangle, a blob or a ring, about as large as such a disc."""
        u, v = self.axes(inset)
        if radius > 6 and self.chance(0.04):
            return np.abs(np.hypot(u, v) / radius - 1) < self.between(0.15, 0.45)
        stretch = self.scale(1, 1.25) if self.chance(0.65) else self.scale(1, 3.2)
        stretch = min(stretch, max(radius / 1.3, 1))
        u, v, kind = u / stretch, v * stretch, self.between()
        if kind < 0.3:
            return np.maximum(np.abs(u), np.abs(v)) < 0.9 * radius
        if kind < 0.7:
            return np.hypot(u, v) < radius
        ragged = self.between(0.08, 0.3) * self.field(radius * self.between(0.25, 0.6))
        return np.hypot(u, v) < radius * (1 + ragged)

    def band(self, radius: float) -> np.ndarray:
        """Draw a strip of twice that breadth, mostly along a side of the view."""
        across = self.axes(0.2, upright=0.7)[0]
        across += self.between(0, 0.3) * radius * self.field(radius) * self.chance(0.6)
        return across < across.min() + 2.6 * radius if self.chance(0.65) else abs(across) < radius

    def strokes(self) -> np.ndarray:
        """Draw thin wandering lines in a part of the view, as of writing, a drawing or cracks."""
        length = self.scale(2, 12)
        lines = np.abs(self.field(length)) < self.between(0.35, 1.2) / length
        return lines & self.outline(self.side * self.scale(0.1, 0.7))

    def spot(self, radius: float) -> np.ndarray:
        """Draw a beam of light, 1 at its centre."""
        u, v = self.axes()
        squared = (u**2 * self.scale(0.6, 1.6) + v**2) / radius**2
        return np.exp(-np.minimum(squared, 20)) if self.chance(0.5) else (1 + squared) ** -1.5

    def picture(self) -> np.ndarray:
        """Draw tones from 0 to 1 as a painting has them: shaded shapes of every size."""
        image, smallest = np.full(self.shape, self.between(), np.float32), self.scale(1, 6)
        shading = sum(self.field(length) * length ** self.between(0, 0.5) for length in (0.7, 2, 8))
        count = int(min(self.between(0.1, 1) * (self.side / smallest) ** 2 / 4, 300)) + 3
        for radius in np.sort(smallest / self.rng.uniform(0.002, 1, count) ** 0.6)[::-1]:
            centre = self.rng.integers(self.shape[::-1]).tolist()
            axes = int(radius * self.between(1, 2)), int(radius * self.between(0.3, 1))
            tone = self.between() if radius > 8 else image[centre[1], centre[0]]
            tone += self.between(-0.3, 0.3)
            cv2.ellipse(image, centre, axes, self.between(0, 180), 0, 360, float(tone), -1)
        busy = np.exp(self.between(0, 1) * self.field(self.side / 5))
        image += self.scale(0.01, 0.2) * busy * shading / np.std(shading)
        return np.clip((image - image.min()) / np.ptp(image) * self.between(1, 1.4) - 0.1, 0, 1)

    def bars(self, pitch: float, breadth: float) -> np.ndarray:
        """Draw parallel or crossing bars, as an image that is 0 in their middle and 1 at a side."""
        u, v = self.axes(upright=0.75)
        distance = np.abs((u + pitch / 2) % pitch - pitch / 2)
        if self.chance(0.3):
            pitch *= self.scale(1, 2.5)
            distance = np.minimum(distance, np.abs((v + pitch / 2) % pitch - pitch / 2))
        return distance / (breadth / 2)

    def cells(self, size: float, layout: str) -> tuple[np.ndarray, np.ndarray]:
        """Draw "bricks", "hexagons" or "stones": each pixel's cell, and its distance to a joint."""
        u, v = (axis / size for axis in self.axes(upright=0.8))
        if layout == "bricks":
            length = self.choose({1.0: 1, self.between(1.5, 3.5): 2})
            along = v / length + np.floor(u) * self.choose({0: 1, 0.5: 2})
            inside = np.minimum(0.5 - np.abs(u % 1 - 0.5), length * (0.5 - np.abs(along % 1 - 0.5)))
            numbers = np.unique(np.floor(u) + 1j * np.floor(along), return_inverse=True)[1]
            return numbers.reshape(self.shape), size * inside
        reach = int(1.7 * max(self.shape) / size) + 2
        row, col = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1)
        centres = np.column_stack([row * 0.75**0.5, col + row % 2 / 2])
        if layout == "stones":
            centres += self.between(0.2, 0.7) * self.normal(*centres.shape)
            u, v = u * self.scale(1, 1.6) + self.between(0, 0.08) * self.field(size / 4), v
        distances, nearest = KDTree(centres).query(np.dstack([u, v]), 2)
        apart = np.linalg.norm(np.diff(centres[nearest], axis=2)[:, :, 0], axis=2)
        numbers = np.unique(nearest[..., 0], return_inverse=True)[1].reshape(self.shape)
        return numbers, size * np.diff(distances**2)[..., 0] / (2 * apart)

    def dots(self, pitch: float, radius: float, jitter: float = 0.0) -> np.ndarray:
        """Draw discs on a square grid, each moved by up to a share of the pitch."""
        u, v = (axis / pitch for axis in self.axes(upright=0.8))
        numbers = np.unique(u.round() + 1j * v.round(), return_inverse=True)[1].reshape(self.shape)
        down, across, size = self.rng.uniform(-jitter, jitter, (3, numbers.max() + 1))[:, numbers]
        return np.hypot(u - u.round() - down, v - v.round() - across) < radius / pitch * (1 + size)
