"""The measured panes of one or more recordings of a window, as the mixture's samples."""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, ndimage

from thermoskl.core.errors import ParameterError
from thermoskl.glass.mixture import Panes
from thermoskl.glass.outlines import misshapen, oversized
from thermoskl.glass.pane_features import PaneFeatures, measure_panes
from thermoskl.glass.rise_images import USE_KMEANS, RiseImages

MAX_PANES = 10_000
MAX_UNEVENNESS = 0.09  # beyond it, a usual pane differs from itself as much as two types do
# A pane is not uniform from this many times the usual unevenness, and from this share.
UNEVEN, LEAST_UNEVEN = 2.5, 0.035
# How well the lamps of two recordings can be matched: by their cames, or by trust alone.
CAME_UNCERTAINTY, LAMP_UNCERTAINTY = 0.04, 0.15
AIR_UNCERTAINTY = 0.03  # how much the cooling rate may change from one recording to the next
LEAST_LOSS = 0.05  # of the rise, during the spans; less is lost in the camera's drift


class Part(NamedTuple):
    """One recording. ``flags`` name what is wrong with each pane."""

    view: RiseImages
    image: np.ndarray  # the panes as they were found or given
    numbers: np.ndarray  # their labels there
    panes: np.ndarray  # the same, counted from 1
    measured: PaneFeatures
    flags: dict[str, np.ndarray]
    glazing: np.ndarray


def measure_part(view: RiseImages, given: Any, n_recordings: int) -> Part:
    """Measure the panes that were ``given``, or else those that the recording shows."""
    if given is None:
        image, glazing = view.find_panes()
    else:
        image = view.check_panes(given, n_recordings)
        glazing = image > 0
    numbers = np.unique(image[image > 0])
    if len(numbers) > MAX_PANES:
        raise ParameterError(
            f"{view.name!r} has {len(numbers)} panes, and the limit is {MAX_PANES}.",
            in_python=USE_KMEANS,
        )
    panes = np.searchsorted(numbers, image, side="right")
    measured = measure_panes(view.images, view.durations, view.is_cooling, panes, view.present)
    usual = np.median(np.r_[0, measured.unevenness][panes[panes > 0]])
    if given is None and usual > MAX_UNEVENNESS:
        raise ParameterError(
            f"No leaded window shows in {view.name!r}: the rise varies by {usual:.0%} inside the "
            "areas that were found. If it is a window, draw its panes and pass them as $panes.",
            in_python=f"find_panes gives outlines to start from. {USE_KMEANS}",
            panes=...,
        )
    is_open = (given is None) & ~measured.too_small  # to doubt about its outline
    flags = {
        "too_small": measured.too_small,
        "narrow": measured.narrow,
        "oversized": is_open & oversized(panes),
        "misshapen": is_open & misshapen(panes),
        "uneven": ~measured.too_small & (measured.unevenness > max(UNEVEN * usual, LEAST_UNEVEN)),
    }
    return Part(view, image, numbers, panes, measured, flags, glazing)


def classifiable(parts: list[Part]) -> np.ndarray:
    """Return the level and decay of the panes that are not too small, (n_panes, 2)."""
    return np.vstack([part.measured.features[~part.measured.too_small] for part in parts])


def to_thickness(features: np.ndarray, lossless: float) -> np.ndarray:
    """Turn (level, decay) into (level, log thickness): the rate of loss goes as 1 / thickness."""
    level, decay = features.T
    return np.column_stack([level, -np.log(np.maximum(lossless - decay, LEAST_LOSS / 2))])


def gather(parts: list[Part], came_level: float, lossless: float) -> Panes:
    """Join the classifiable panes of all parts, with each part's lamps brought to one strength."""
    features, errors, shared = [], [], []
    for part in parts:
        measured, kept = part.measured, ~part.measured.too_small
        shift = came_level - measured.came_level
        strength = LAMP_UNCERTAINTY if np.isnan(shift) else CAME_UNCERTAINTY
        own = to_thickness(measured.features[kept] + [np.nan_to_num(shift), 0], lossless)
        gains = np.exp(own * [0, 1])  # the derivatives of that conversion
        features.append(own)
        errors.append(gains * measured.errors[kept])
        shared.append(
            [
                _compress(np.column_stack([gain[:, None] * terms[kept], np.full(len(own), offset)]))
                for gain, terms, offset in zip(
                    gains.T, measured.shared, (strength, AIR_UNCERTAINTY), strict=True
                )
            ]
        )
    owners = np.repeat(np.arange(len(parts)), [len(some) for some in features])
    blocks = tuple(linalg.block_diag(*some) for some in zip(*shared, strict=True))
    return Panes(np.vstack(features), np.vstack(errors), blocks, owners)


def _compress(shared: np.ndarray) -> np.ndarray:
    """Return fewer columns for the same shared errors, without those too small to matter."""
    axes, sizes, _ = np.linalg.svd(shared, full_matrices=False)
    return (axes * sizes)[:, sizes > 0.004]


def join_flags(parts: list[Part]) -> dict[str, np.ndarray]:
    """Return each flag for the panes of all parts."""
    return {name: np.concatenate([part.flags[name] for part in parts]) for name in parts[0].flags}


def tabulate(parts: list[Part], **classified: np.ndarray) -> dict[str, np.ndarray]:
    """Return columns with a row for every pane, from columns for the classified ones."""
    flags = join_flags(parts)
    centres = np.vstack(
        [ndimage.center_of_mass(part.image > 0, part.image, part.numbers) for part in parts]
    )
    columns = {
        "recording": np.array([str(part.view.name) for part in parts for _ in part.numbers]),
        "pane": np.concatenate([part.numbers for part in parts]),
    }
    for name, values in classified.items():
        blank = {"i": -1, "b": False, "f": np.nan}[values.dtype.kind]
        columns[name] = np.full(len(centres), blank)
        columns[name][~flags["too_small"]] = values
    columns["area"] = np.concatenate([np.bincount(part.panes.ravel())[1:] for part in parts])
    return {**columns, "row": centres[:, 0], "col": centres[:, 1], **flags}
