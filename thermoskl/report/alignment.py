"""Words for how well two pictures were aligned."""

import numpy as np

from thermoskl.placement.alignment import Alignment
from thermoskl.placement.lens import lattice
from thermoskl.report import wording

PLACES = (
    ("top left", "top", "top right"),
    ("left", "middle", "right"),
    ("bottom left", "bottom", "bottom right"),
)


def pixels(error: float, pixel_size: float | None) -> str:
    """Give an error in pixels, and in millimetres if their size is known."""
    error = max(error, 0.1)
    length = f" ({wording.length(error, pixel_size)})" if pixel_size else ""
    return f"{error:.{int(error < 10)}f} pixels{length}"


def describe_error(alignment: Alignment, pixel_size: float | None) -> str:
    """State the greatest error, and where it is if the rest of the map has much less."""
    worst, usual = alignment.error, alignment.usual_error
    if worst < 2 * max(usual, 1):
        return f"The alignment's error is about {pixels(worst, pixel_size)} at most."
    is_bad = alignment.errors + alignment.hidden > (usual + worst) / 2
    points = lattice((2, 2))[is_bad]
    col, row = np.minimum(3 * points.mean(axis=0), 2).astype(int)
    is_round = (row, col) == (1, 1) and np.abs(points - 0.5).max(axis=1).mean() > 1 / 3
    cause = (
        "Too few points lie there, or they disagree."
        if alignment.is_from_points
        else "Little paint shows there in both pictures, or it does not agree, as where the "
        "object is not flat."
    )
    return (
        f"The alignment's error is about {pixels(usual, pixel_size)} or less over half of the map, "
        f"and up to {pixels(worst, pixel_size)} at its {'rim' if is_round else PLACES[row][col]}. "
        f"{cause}"
    )


def describe_lens(barrel: float, whose: str) -> list[str]:
    """Say what distortion was undone, in one sentence or none."""
    if not round(barrel, 3):
        return []
    kind = "barrel" if barrel > 0 else "pincushion"
    return [f"A {kind} distortion of {abs(barrel):.1%} in {whose} was measured and undone."]
