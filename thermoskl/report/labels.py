"""Where to write the numbers on a map, so that none hides another or a small finding."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from thermoskl.core.masks import deepest_pixel

# Lengths here are in ems: multiples of the type's size.
HEIGHT, LETTER, PADDING = 1.5, 0.68, 0.6
WIDTHS = (16 * 1.25 ** np.arange(17)).round()  # of a page's map, from a phone's to the last zoom
SMALL = 0.08  # of an image's side: a region that its number would hide
CLEAR = 1.3  # times as far as usual, a name lies from a point, which has a symbol
AROUND = [(0, -1), (0, 1), (1, 0), (-1, 0)]


class Label(NamedTuple):
    """Text at a point (x, y) from the image's corner: on it, or ``across`` and ``down`` from it.

    It has room once the map is ``least_width`` ems wide.
    """

    text: str
    x: float
    y: float
    across: float
    down: float
    least_width: float

    @property
    def width(self) -> float:
        return _width(self.text)


def label_regions(
    regions: np.ndarray,
    names: Mapping[int, str],
    widths: Sequence[float] | np.ndarray = WIDTHS,
    points: Mapping[str, tuple[float, float]] | None = None,
    small: float = SMALL,
) -> dict[int | str, Label]:
    """Place the names of regions, and then those of ``points`` (x, y), which stay uncovered.

    A small region's name lies beside it. The first names get room first, and one that has none at
    any of the map's ``widths`` is left out.
    """
    boxes, points = ndimage.find_objects(regions), points or {}
    spots, choices = list[tuple](), dict[int | str, list]()
    for number in names:
        if number > len(boxes) or (box := boxes[number - 1]) is None:
            continue
        inside, (top, left) = regions[box] == number, (side.start for side in box)
        row, col = deepest_pixel(inside)
        rows, cols = top + np.flatnonzero(inside[:, col]), left + np.flatnonzero(inside[row])
        x, y = left + col + 0.5, top + row + 0.5
        ends = [(x, rows[0]), (x, rows[-1] + 1), (cols[-1] + 1, y), (cols[0], y)]
        beside = [(*end, *side) for end, side in zip(ends, AROUND, strict=True)] if small else []
        is_small = inside.sum() < (small * max(regions.shape)) ** 2
        choices[number] = beside if is_small else [(x, y, 0, 0), *beside]
        spots.append((x, y, 0))
    for name, (x, y) in points.items():
        choices[name] = [(x + 0.5, y + 0.5, *np.multiply(side, CLEAR)) for side in AROUND[::-1]]
        spots.append((x + 0.5, y + 0.5, 0.5))
    texts = {key: key if isinstance(key, str) else names[key] for key in choices}
    return _place(texts, choices, np.reshape(spots, (-1, 3)), regions.shape, widths)


def _place(
    texts: dict[int | str, str],
    choices: dict[int | str, list],
    spots: np.ndarray,
    shape: tuple[int, ...],
    widths: Sequence[float] | np.ndarray,
) -> dict[int | str, Label]:
    """Give each text its first free choice, on the narrowest map that has one.

    A label touches its point, so two that are apart stay apart as the map grows. ``spots`` are the
    x, the y and the radius of what each text names, which no other may cover.
    """
    labels, n = dict[int | str, Label](), len(spots)
    # Boxes to avoid, the spots' and then the labels': a point, a shift from it, and half the size.
    boxes = np.zeros((3, 2, 2 * n))
    boxes[0, :, :n], boxes[2, :, :n], boxes[0, :, n:] = spots[:, :2].T, spots[:, 2], np.inf
    options = {key: np.array(each, float).T for key, each in choices.items()}
    for width in widths:
        zoom = width / shape[1]
        centres, corner = zoom * boxes[0] + boxes[1], zoom * np.c_[[shape[1], shape[0]]]
        for index, (key, text) in enumerate(texts.items()):
            if key in labels:
                continue
            points, sides, half = *np.split(options[key], 2), np.c_[[_width(text), HEIGHT]] / 2
            tried = zoom * points + sides * half
            hits = np.all(
                np.abs(tried[..., None] - centres[:, None]) < (half + boxes[2])[:, None], 0
            )
            hits[:, index] = False
            is_free = ~hits.any(axis=1) & np.all((tried >= half) & (tried <= corner - half), 0)
            if is_free[best := is_free.argmax()]:
                labels[key] = Label._make([text, *options[key][:, best].tolist(), float(width)])
                boxes[..., n + index] = points[:, best], (sides * half)[:, best], half[:, 0]
                centres[:, n + index] = tried[:, best]
    return labels


def _width(text: str) -> float:
    return max(HEIGHT, PADDING + LETTER * len(text))
