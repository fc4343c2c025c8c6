"""The only reader and writer of the pixel table's index, column labels and attrs."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np
import pandas as pd

PIXEL_LEVELS = ["recording", "row", "col"]
SHAPE_LEVELS = ["height", "width"]
PATCH_LEVELS = ["patch", "patch_row", "patch_col", "patch_size"]
ATTRS_KEY, UNMASKED_KEY, CLOCKS_KEY = "thermoskl", "thermoskl_unmasked", "thermoskl_clocks"


@dataclass(frozen=True)
class Positions:
    """Where each row of a table lies.

    ``recording``, ``row`` and ``col`` have an entry per pixel. ``recording`` indexes ``names``
    and ``shapes``, which list the recordings that have pixels in the table.
    """

    recording: np.ndarray
    row: np.ndarray
    col: np.ndarray
    names: list[Hashable]
    shapes: list[tuple[int, int]]

    def keys(self) -> np.ndarray:
        """Return an integer per pixel that identifies it and sorts in reading order."""
        height, width = np.max(self.shapes, axis=0)
        return (self.recording * height + self.row) * width + self.col

    def present(self, number: int) -> np.ndarray:
        """Return the image that is True on a recording's pixels."""
        image, here = np.zeros(self.shapes[number], bool), self.recording == number
        image[self.row[here], self.col[here]] = True
        return image

    def images(self, values: np.ndarray) -> Iterator[tuple[np.ndarray, tuple, np.ndarray]]:
        """Yield each recording's rows, their (row, col), and the image of a value for each row."""
        for number, shape in enumerate(self.shapes):
            image, here = np.zeros(shape, values.dtype), self.recording == number
            pixels = self.row[here], self.col[here]
            image[pixels] = values[here]
            yield here, pixels, image

    def rows_of(self, part: "Positions") -> np.ndarray:
        """Return the rows at which this one recording holds another table's pixels, or -1."""
        rows = np.full(np.maximum(self.shapes[0], part.shapes[0]), -1)
        rows[self.row, self.col] = np.arange(len(self.row))
        return rows[part.row, part.col]

    def patches(self, size: int) -> np.ndarray:
        """Return an integer per pixel that identifies its square patch."""
        n_down, n_across = -(-np.max(self.shapes, axis=0) // size)
        return (self.recording * n_down + self.row // size) * n_across + self.col // size


class Unmasked(dict):
    """Refers from a masked table to the table ``X`` that it was cut from, or None if that is lost.

    It is an empty dict so that pandas can compare ``attrs`` and write them as JSON.
    """

    def __init__(self, X: pd.DataFrame | None = None) -> None:
        self.X = X

    def __deepcopy__(self, memo: dict) -> "Unmasked":
        return self  # pandas copies attrs at every operation


class Member(TypedDict):
    """One of several joined recordings: its own table's column labels and ``attrs``."""

    name: Hashable
    labels: str  # joined by spaces, since pandas copies every list in attrs at every operation
    attrs: dict


class SharedClock(TypedDict):
    """The frames that recordings which were made alike have in common."""

    labels: str
    n_cold: int
    anchor: float  # the moment on which they are aligned
    heating: dict
    kept_share: float  # of its heated frames, for the recording that keeps least
    moves: list[tuple[Hashable, float, int, float]]  # each one's name, anchor, n_cold and power


class Clocks(TypedDict):
    """What the columns of a table of joined recordings mean. It is plain, so JSON can hold it."""

    labels: str  # the joined table's own
    members: list[Member]
    span: tuple[float, float]  # the seconds from the onset that all of them cover
    shared: SharedClock | None


def read_clocks(frame: pd.DataFrame, labels: list[Hashable], owner: str) -> Clocks | None:
    """Return the clocks of joined recordings, if they still describe this table."""
    clocks = frame.attrs.get(CLOCKS_KEY)
    if clocks and has_positions(frame.index) and clocks["labels"] == " ".join(map(str, labels)):
        names = {member["name"] for member in clocks["members"]}
        if names.issuperset(frame.index.unique("recording")):
            return clocks
    if are_frame_labels(labels):
        raise ValueError(
            f"X holds recordings with their own clocks, and {owner} cannot tell their times, since "
            "its columns, names or attrs have changed. Put Resample() before any stock step, and "
            "take one recording as X.loc[[name]]."
        )
    return None


def frame_labels(n_frames: int) -> list[Any]:
    """Label the columns of joined recordings that have no times in common."""
    return [f"frame={number}" for number in range(n_frames)]


def are_frame_labels(labels: Sequence[Hashable]) -> bool:
    return all(isinstance(label, str) and label.startswith("frame=") for label in labels)


def read_attrs(attrs: dict) -> tuple[dict[str, Any], Unmasked | None]:
    """Return a table's note, and its reference to the unmasked table if it was masked."""
    stored = attrs.get(UNMASKED_KEY)
    unmasked = None if stored is None else Unmasked(getattr(stored, "X", None))
    return attrs.get(ATTRS_KEY, {}), unmasked


def write_attrs(
    frame: pd.DataFrame, note: dict[str, Any], unmasked: Unmasked | None, clocks: Clocks | None
) -> None:
    entries = {ATTRS_KEY: note, UNMASKED_KEY: unmasked, CLOCKS_KEY: clocks}
    frame.attrs.update({key: entry for key, entry in entries.items() if entry is not None})


def time_labels(times: np.ndarray) -> list[Any]:
    """Label frames to the microsecond or better, so that rounding errors do not show."""
    smallest = np.diff(times).min(initial=1.0)
    decimals = max(6, 4 - int(np.floor(np.log10(smallest))))
    return [f"t={time:.15g}" for time in (np.round(times, decimals) + 0.0).tolist()]


def read_times(labels: Sequence[Hashable]) -> np.ndarray | None:
    """Return the seconds that the labels stand for, or None if they are not frames."""
    seconds = [label[2:] for label in labels if isinstance(label, str) and label[:2] == "t="]
    try:
        return np.array(seconds, np.float64) if len(seconds) == len(labels) else None
    except ValueError:
        return None


def make_index(positions: Positions) -> pd.MultiIndex:
    shapes = np.array(positions.shapes)
    height, width = shapes.max(axis=0)
    sizes = [np.unique(size, return_inverse=True) for size in shapes.T]
    return pd.MultiIndex(
        levels=[positions.names, np.arange(height), np.arange(width), *(s[0] for s in sizes)],
        codes=[
            positions.recording,
            positions.row,
            positions.col,
            *(codes[positions.recording] for _, codes in sizes),
        ],
        names=PIXEL_LEVELS + SHAPE_LEVELS,
        verify_integrity=False,
    )


def has_positions(index: Any) -> bool:
    return isinstance(index, pd.Index) and set(PIXEL_LEVELS) <= set(index.names)


def _level(index: pd.MultiIndex, name: str) -> tuple[pd.Index, np.ndarray]:
    number = index.names.index(name)
    return index.levels[number], index.codes[number]


def _integers(index: pd.MultiIndex, name: str) -> np.ndarray:
    level, codes = _level(index, name)
    return level.to_numpy(np.intp)[codes]


def read_positions(index: Any, owner: str) -> Positions:
    if not has_positions(index):
        raise ValueError(
            f"{owner} needs each pixel's position, and X has no (recording, row, col) index. Pass "
            "the table from Recording.to_pixels(), and keep its index through stock steps with "
            'set_output(transform="pandas").'
        )
    names, codes = _level(index, "recording")
    row, col = _integers(index, "row"), _integers(index, "col")
    # An index made by hand may lack the shape; the pixels' extent then stands for it.
    has_shape = set(SHAPE_LEVELS) <= set(index.names)
    sizes = [_level(index, name)[0] for name in SHAPE_LEVELS if has_shape]
    if len(row) and len(names) == 1 and [len(size) for size in sizes] == [1, 1]:
        shape = int(sizes[0][0]), int(sizes[1][0])
        return Positions(np.zeros(len(row), np.intp), row, col, names.tolist(), [shape])

    present = np.bincount(codes, minlength=len(names)) > 0
    recording = (np.cumsum(present) - 1)[codes]
    extents = [_integers(index, name) for name in SHAPE_LEVELS] if has_shape else [row + 1, col + 1]
    shapes = []
    for number in range(present.sum()):
        height, width = (extent[recording == number] for extent in extents)
        if has_shape and (np.ptp(height) or np.ptp(width)):
            raise ValueError(
                f"Images of different shapes share the name {names[present][number]!r}. "
                "Join recordings with concat_recordings, which makes names unique."
            )
        shapes.append((int(height.max()), int(width.max())))
    return Positions(recording, row, col, names[present].tolist(), shapes)


def with_patches(index: pd.MultiIndex, positions: Positions, size: int) -> pd.MultiIndex:
    """Add (or replace) the levels that give each pixel's patch and its place in it."""
    kept = [number for number, name in enumerate(index.names) if name not in PATCH_LEVELS]
    patches = positions.patches(size)
    inside = np.arange(min(size, np.max(positions.shapes)))
    levels = [np.arange(patches.max() + 1), inside, inside, [size]]
    codes = [patches, positions.row % size, positions.col % size, np.zeros(len(index), np.int8)]
    return pd.MultiIndex(
        levels=[index.levels[number] for number in kept] + levels,
        codes=[index.codes[number] for number in kept] + codes,
        names=[index.names[number] for number in kept] + PATCH_LEVELS,
        verify_integrity=False,
    )


def read_patch_size(index: pd.Index) -> int | None:
    return int(_integers(index[:1], "patch_size")[0]) if "patch_size" in index.names else None


def in_row_order(values: np.ndarray, given: Any, wanted: Any, name: str) -> np.ndarray:
    """Order the values of ``given`` as the ``wanted`` index's pixels, if both have positions."""
    index: Any = getattr(given, "index", None)
    if not (has_positions(index) and has_positions(wanted)):
        return values
    have, want = (
        pixels.droplevel([n for n in pixels.names if n not in PIXEL_LEVELS]).reorder_levels(
            PIXEL_LEVELS
        )
        for pixels in (index, wanted)
    )
    if have.equals(want):
        return values
    if not have.is_unique:
        raise ValueError(
            f"{name} holds some pixels twice, so it cannot be aligned with X. Join recordings with "
            "concat_recordings, which makes names unique, and use from_image."
        )
    rows = have.get_indexer(want)
    if (rows < 0).any():
        raise ValueError(
            f"{name} is not aligned with X: it lacks {(rows < 0).sum()} of X's {len(rows)} pixels. "
            f"Build it from X, as from_image(image, X) does, and split X and {name} together."
        )
    return values[rows]
