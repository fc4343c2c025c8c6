"""The analysis of one recording, which everything that finds or measures defects is given."""

import copy
import warnings
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import ndimage

from thermoskl._streaming.blocks import project
from thermoskl.core.devices import resolve_device
from thermoskl.core.masks import filled_in
from thermoskl.core.recording import check_image
from thermoskl.core.table import Table, as_table
from thermoskl.detection.image_analysis import (
    ImageAnalysis,
    analyse_images,
    shipped_model,
    trained_model,
)
from thermoskl.detection.physics.moving_lamp import sweep_as_flash
from thermoskl.detection.physics.residuals import masked_areas
from thermoskl.detection.physics.screening import working_pixels
from thermoskl.detection.physics.time_bins import MIN_BINS, TimeBins, plan_time_bins
from thermoskl.detection.physics.virtual_flash import plan_virtual_flash
from thermoskl.faults.noise import sample_noise
from thermoskl.faults.shutter import find_shutters
from thermoskl.preprocessing.quality import under_mask
from thermoskl.preprocessing.registration import register

MIN_SIDE = 8  # pixels


class Analysis:
    """The detector's work on one recording, done once.

    `DefectDetector`, `GuidedDetector`, `ConductionResiduals`, `describe_defects` and `find_object`
    take it in place of the pixel table. Given the table, each call repeats this work.

    Parameters
    ----------
    X : DataFrame, Recording or PreparedRecording
        One whole recording, or its raw pixel table.
    mask : array-like of shape (height, width), optional
        Non-zero on the pixels to report on. The others still serve as a reference.
    device : str, default="cpu"
        As for `DefectDetector`.
    weights : dict, optional
        The ``weights_`` of a `TunedDetector`, in place of the shipped network's.

    Attributes
    ----------
    X : DataFrame
        The pixel table under the mask. Results have a value for each of its rows.

    Examples
    --------
    >>> import thermoskl as tk
    >>> analysis = tk.Analysis(tk.datasets.make_mural((64, 64), 100, random_state=0).recording)
    >>> len(tk.describe_defects(analysis, tk.DefectDetector().fit_predict(analysis)))
    3
    """

    def __init__(
        self,
        X: Any,
        mask: ArrayLike | None = None,
        device: str = "cpu",
        weights: dict[str, np.ndarray] | None = None,
    ) -> None:
        motion = getattr(X, "motion", None)  # a prepared recording is registered already
        X = X.to_pixels() if hasattr(X, "to_pixels") else X
        table = X if isinstance(X, Table) else as_table(X, "Analysis", own_clocks=True)
        if len(table.positions.names) > 1:
            raise ValueError(f"X holds the recordings {table.positions.names}. Analyse each alone.")
        table = next(table.recordings())[1]
        require_recordings(table)
        view = _whole_view(table)
        if mask is not None:
            image = np.nan_to_num(check_image(mask, table.positions.shapes[0], "mask"))
            table = under_mask(table, image != 0).within(view)
        self.table, self.pixels = table, (table.positions.row, table.positions.col)
        view, motion = (view, motion) if motion else register(view)
        self.is_unsteady = motion.status == "unsteady"
        device = resolve_device(device)
        self.trained = shipped_model(device) if weights is None else trained_model(weights, device)
        self._analyse(view, motion.in_view)
        is_masked = len(table.values) < len(view.values)
        if is_masked and self.is_object[self.pixels].mean() < 0.5:
            # The network took the masked area for surroundings, but the user says it is the object.
            rows = view.positions.rows_of(table.positions)
            part = replace(table, values=view.take(rows).values)
            self._analyse(part, motion.in_view[rows] | self.is_unsteady)

    def _analyse(self, table: Table, in_view: np.ndarray) -> None:
        """Bin the frames, and analyse the ``box`` that holds the working pixels.

        ``images`` and ``present`` are cropped to that box. ``seen`` flags what was analysed, and
        ``is_object`` the object, at the recording's size.
        """
        self.bins, curves = _binned_curves(table)
        self.images, present, self.box = _binned_images(table, curves, in_view)
        del curves
        self.present = present[self.box]
        self.cropped = analyse_images(self.images, self.present, self.bins, self.trained)
        self.seen = np.zeros_like(present)
        self.seen[self.box] = ~masked_areas(self.present)
        self.seen[table.positions.row, table.positions.col] &= in_view
        self.is_object = self.uncrop(self.cropped.is_object, False)

    def with_weights(self, weights: dict[str, np.ndarray], device: str = "cpu") -> Self:
        """Return the analysis of the same binned images by a network with these ``weights``."""
        if weights is self.trained.weights:
            return self
        other = copy.copy(self)
        other.trained = trained_model(weights, resolve_device(device))
        other.images = self.images.copy()  # whose level the analysis shifts
        other.cropped = analyse_images(other.images, self.present, self.bins, other.trained)
        other.is_object = self.uncrop(other.cropped.is_object, False)
        return other

    @property
    def maps(self) -> ImageAnalysis:
        """The same as ``cropped``, for those who need neither its model nor its residuals."""
        return self.cropped

    @cached_property
    def X(self) -> pd.DataFrame:
        return self.table.wrap(self.table.values)

    def uncrop(self, image: np.ndarray, unseen: float) -> np.ndarray:
        """Return a cropped image at the recording's size."""
        whole = np.empty(self.seen.shape, image.dtype)
        whole[self.box] = image
        whole[~self.seen] = unseen
        return whole


def pixel_table(X: Any) -> Any:
    """Return the pixel table of an argument that may be an `Analysis`."""
    return X.X if isinstance(X, Analysis) else X


def analysis_of(X: Any, recording: Table, device: str = "cpu") -> Analysis:
    """Return X if it is an `Analysis`. Otherwise analyse ``recording``, one of those in X."""
    return X if isinstance(X, Analysis) else Analysis(recording, device=device)


def find_object(X: pd.DataFrame | Analysis) -> np.ndarray:
    """Tell the heated object from clamps, poles and background, as `DefectDetector` does.

    Parameters
    ----------
    X : DataFrame or Analysis
        A raw pixel table of one whole recording.

    Returns
    -------
    ndarray of bool, shape (height, width)
        True on the object. A thing that heats and cools just as the object does is part of it.

    Examples
    --------
    >>> import numpy as np, thermoskl as tk
    >>> wall = tk.datasets.make_mural((48, 64), 80, random_state=0).recording
    >>> wall.frames[:, :, 50:] = np.random.default_rng(0).normal(21, 0.05, (80, 48, 14))
    >>> tk.find_object(wall.to_pixels()).mean(axis=0)[[10, 60]].round()
    array([1., 0.])
    """
    analysis = analysis_of(X, as_table(pixel_table(X), "find_object", own_clocks=True))
    return analysis.is_object & analysis.table.positions.present(0)


def require_recordings(table: Table) -> None:
    """Raise unless the table holds whole, heated recordings, with times and enough frames."""
    if table.clocks is None:
        table.require_whole()
    for _, recording in table.recordings():
        if table.clocks is not None:
            recording.require_whole()
        recording.require_frames(MIN_BINS + 2, " to follow the heat")
        recording.require_heating(single=False)


def _whole_view(table: Table) -> Table:
    """Return the table that a masked one was cut from, if their values still agree; else itself."""
    if table.unmasked is None:
        return table
    if table.unmasked.X is not None:
        view = as_table(table.unmasked.X, table.owner)
        rows = view.positions.rows_of(table.positions)
        frames = zip(view.values.T, table.values.T, strict=False)
        if view.labels == table.labels and all((a[rows] == b).all() for a, b in frames):
            return view
    warnings.warn(
        "X has changed since it was masked, so the pixels outside the mask cannot serve as a "
        "reference, and a defect that fills the mask may be missed. Apply your steps to the "
        "unmasked table, and pass Analysis(X, mask).",
        stacklevel=3,
    )
    return table


def _binned_images(
    table: Table, curves: np.ndarray, in_view: np.ndarray
) -> tuple[np.ndarray, np.ndarray, tuple[slice, slice]]:
    """Return each bin's image within a box, the working pixels, and the box that holds those."""
    positions = table.positions
    curves = table.require_finite(curves).astype(np.float32, copy=False)

    numbers = np.full(positions.shapes[0], -1)
    numbers[positions.row, positions.col] = np.where(in_view, np.arange(len(curves)), -1)
    present = working_pixels(_draw(curves, numbers), numbers >= 0)
    _require_area(table, present)
    box = ndimage.find_objects(present.astype(np.int8))[0]
    return _draw(curves, np.where(present, numbers, -1)[box]), present, box


def _binned_curves(table: Table) -> tuple[TimeBins, np.ndarray]:
    """Return the bins that suit the heating, and each pixel's values in them."""
    _require_area(table, table.positions.present(0))
    if table.excitation.is_moving:
        return sweep_as_flash(table)
    bins = _time_bins(table)
    return bins, project(table.values, bins.weights, offset=float(table.mean_curve[0]))


def _time_bins(table: Table) -> TimeBins:
    heating, times, curve = table.excitation, table.times, table.heating_curve
    faults: dict[str, Any] = {
        "spoilt": heating.is_saturated(times),
        "freezes": find_shutters(times, table.working_curves),
    }
    if heating.is_transmitted:
        bins = plan_time_bins(times, curve, heating.onset, np.inf, **faults)
        return replace(bins, is_transmitted=True)
    if not heating.is_single:
        noise = sample_noise(table.working_curves)
        return plan_virtual_flash(times, curve, heating.onset, noise, **faults)
    end = np.inf if heating.shows_warming and heating.end is None else heating.end
    return plan_time_bins(times, curve, heating.onset, end, **faults)


def _draw(curves: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Return the images of curves, given each pixel's row number or -1 for the nearest one's."""
    return np.ascontiguousarray(curves.T).take(filled_in(numbers, numbers >= 0), axis=1)


def _require_area(table: Table, present: np.ndarray) -> None:
    height, width = (np.count_nonzero(present.any(axis)) for axis in (1, 0))
    if min(height, width) < MIN_SIDE or present.sum() < MIN_SIDE**2:
        raise ValueError(
            f"{table.owner} compares pixels with their surroundings, so it needs at least "
            f"{MIN_SIDE} x {MIN_SIDE} of them; {table.positions.names[0]!r} has {present.sum()} "
            f"that are heated, within {height} x {width}. Keep a larger area."
        )
