"""From a recording to the field's standard images, and how clearly each shows a defect."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from thermoskl.core.errors import ParameterError
from thermoskl.core.parameters import check_integer, check_option, check_positive, require
from thermoskl.core.reshaping import to_image
from thermoskl.io.atomic import Writers, write_files
from thermoskl.io.maps import write_map
from thermoskl.io.options import takes_read_options
from thermoskl.metrics.contrast import defect_contrasts
from thermoskl.plot.colors import unwrap_phase
from thermoskl.preprocessing import MAX_FRAMES
from thermoskl.preprocessing.decimation import Source, probe
from thermoskl.preprocessing.prepare import PreparedRecording, prepare_recording, read_marks
from thermoskl.report.content import Provenance
from thermoskl.report.wording import count
from thermoskl.workflow.provenance import trace, with_checksums_ahead
from thermoskl.workflow.result import write_csv
from thermoskl.workflow.standard_images import METHODS, Recipe

INDEX = "images.csv"
PHASES = ("ppt-phase", "lock-in-phase")

log = logging.getLogger(__name__)


@dataclass(kw_only=True, eq=False, repr=False)
class StandardImages:
    """The result of `compute_images`. ``images["ppt-phase"]`` is a stack, (height, width, n).

    Attributes
    ----------
    stacks : dict of DataFrame
        By name, each with a row per pixel and a labelled column per image.
    contrast : DataFrame or None
        With labels, their `contrast_table`.
    notes : list of str
        Why any method was left out.
    recording : PreparedRecording
    """

    stacks: dict[str, pd.DataFrame]
    contrast: pd.DataFrame | None = None
    notes: list[str]
    recording: PreparedRecording
    pixel_size: float | None
    provenance: Provenance

    def __getitem__(self, name: str) -> np.ndarray:
        return to_image(self.stacks[name], self.stacks[name])

    def __repr__(self) -> str:
        return f"<StandardImages: {', '.join(self.stacks)}>"

    @property
    def headline(self) -> str:
        """What was computed, in one sentence."""
        n_images = count(sum(stack.shape[1] for stack in self.stacks.values()), "image")
        return f"{n_images} in {count(len(self.stacks), 'stack')}."

    def __str__(self) -> str:
        first = f"{self.recording.name}: {self.headline}"
        return "\n  ".join([first, *self.recording.faults, *self.notes])

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> Path:
        """Write a 32-bit TIFF for each stack, and ``images.csv``, whose path is returned.

        With labels, ``contrast-to-noise.csv`` is written too. ``overwrite`` is as for `Inspection`.
        """
        folder = Path(folder).expanduser()
        slices = [
            (f"{name}.tif", number, label)
            for name, stack in self.stacks.items()
            for number, label in enumerate(stack.columns, 1)
        ]
        index = pd.DataFrame(slices, columns=["file", "slice", "image"])
        files: Writers = {INDEX: partial(write_csv, index)}
        files |= {f"{name}.tif": partial(self._write_stack, name) for name in self.stacks}
        if self.contrast is not None:
            table = self.contrast["cnr"].join(self.contrast["image"].add_suffix(" image"))
            files["contrast-to-noise.csv"] = partial(write_csv, table.reset_index())
        write_files(files, folder, overwrite, self.provenance.inputs)
        return folder / INDEX

    def _write_stack(self, name: str, path: Path) -> None:
        notes = {"Labels": list(self.stacks[name].columns), "Info": self.provenance.command}
        write_map(np.moveaxis(self[name], -1, 0), self.pixel_size, path, axes="ZYX", **notes)


@with_checksums_ahead
@takes_read_options
def compute_images(
    source: Source,
    *,
    methods: str | Sequence[str] | None = None,
    frequencies: ArrayLike | None = None,
    times: ArrayLike | None = None,
    n_components: int = 5,
    labels: Any = None,
    mask: Any = None,
    invert_mask: bool = False,
    pixel_size: float | None = None,
    max_frames: int = MAX_FRAMES,
    **options: Any,
) -> StandardImages:
    """Compute the standard methods' images, as ``thermoskl images`` does.

    Parameters
    ----------
    source : path or Recording
    methods : str or list of str, optional
        Of "frames", "ppt", "lock-in", "pct", "tsr", "dac" and "statistics". By default all that
        suit the heating.
    frequencies : array-like, optional
        In hertz. By default PPT's ten lowest, or the lock-in's own. Given these, even a
        recording that shows no heating is measured.
    times : array-like, optional
        Seconds after the onset, for the frames, TSR and DAC; the nearest frames are taken. By
        default 30 over the whole recording.
    n_components : int, default=5
        Of PCT.
    labels : path or image of shape (height, width), optional
        Marks the defects, for `contrast_table`.
    mask, invert_mask, max_frames
        As for `prepare_recording`.
    pixel_size : float, optional
        In metres, for the saved stacks' scale.

    Returns
    -------
    StandardImages

    Examples
    --------
    >>> import thermoskl as tk
    >>> plate = tk.datasets.make_composite_plate((32, 40), 100, random_state=0)
    >>> images = tk.compute_images(plate.recording, methods="ppt", frequencies=[0.1, 0.4])
    >>> images, images["ppt-phase"].shape
    (<StandardImages: ppt-amplitude, ppt-phase>, (32, 40, 2))
    """
    arguments = dict(locals())
    methods = [methods] if isinstance(methods, str) else list(methods or ())
    for name in methods:
        check_option("methods", name, METHODS)
    wanted = _positive("frequencies", frequencies), _positive("times", times)
    check_integer("n_components", n_components)
    if pixel_size is not None:
        check_positive("pixel_size", pixel_size)
    if labels is not None:  # before a long read, which a mistake should not wait for
        labels = read_marks(labels, probe(source, **options).image_shape, "labels")
    recording = prepare_recording(
        source,
        mask=mask,
        invert_mask=invert_mask,
        max_frames=max_frames,
        require_heating=frequencies is None,
        **options,
    )

    if {"tsr", "dac"} & set(methods):
        recording.require_one_pulse()

    log.info("Computing the images")
    recipe = Recipe(recording, *wanted, n_components)
    stacks: dict[str, pd.DataFrame] = {}
    notes = []
    for name in methods or recipe.usual_methods:
        try:
            stacks |= getattr(recipe, name.replace("-", "_"))()
        except ValueError as error:
            if methods or name not in ("tsr", "dac"):
                raise
            notes.append(f"There are no {name.upper()} images: {error}")
    images = StandardImages(
        stacks=stacks,
        notes=notes,
        recording=recording,
        pixel_size=pixel_size,
        provenance=trace("compute_images", arguments),
    )
    images.contrast = None if labels is None else contrast_table(images, labels)
    return images


def contrast_table(
    images: StandardImages | Source, defects: Any, sound: Any = None
) -> pd.DataFrame:
    """Give each defect's contrast-to-noise ratio in the best image of each standard method.

    The ratio is that of `metrics.contrast_to_noise`. The best image is chosen for each defect with
    its outline known, as papers do, which an inspector cannot.

    Parameters
    ----------
    images : StandardImages, path or Recording
        From `compute_images`, which is otherwise called with its defaults.
    defects : path or image of shape (height, width)
        Non-zero on the defects. Numbers are kept if each marks one region, as in
        ``Inspection.found``; else regions are numbered from 1 as a scan by rows meets them.
    sound : path or image of shape (height, width), optional
        The sound reference. By default a ring around each defect, from half its radius outside it
        to one and a half, and as far from the other defects.

    Returns
    -------
    DataFrame
        A row for each defect. ``table["cnr"]`` has the ratio in each stack, and ``table["image"]``
        the best image's label. A defect with no examined pixels, or no reference, has NaN.

    Examples
    --------
    >>> import thermoskl as tk
    >>> plate = tk.datasets.make_composite_plate((48, 48), 100, n_defects=2, random_state=0)
    >>> table = tk.contrast_table(plate.recording, plate.mask)
    >>> table["cnr"].shape, table["cnr"].columns[:3].tolist()
    ((2, 9), ['frames', 'ppt-amplitude', 'ppt-phase'])
    """
    images = images if isinstance(images, StandardImages) else compute_images(images)
    shape = images.recording.check.bad_pixels.shape
    defects = read_marks(defects, shape, "defects")
    sound = None if sound is None else read_marks(sound, shape, "sound") != 0
    if sound is not None and defects[sound].any():
        raise ParameterError("$sound and $defects overlap.", sound=..., defects=...)
    ratios, best = {}, {}
    for name, stack in images.stacks.items():
        cube = to_image(stack.transform(unwrap_phase) if name in PHASES else stack, stack)
        each = defect_contrasts(cube, defects, sound).set_axis(stack.columns, axis=1)
        ratios[name], best[name] = each.max(axis=1), each.dropna().idxmax(axis=1)
    table = pd.concat({"cnr": pd.DataFrame(ratios), "image": pd.DataFrame(best)}, axis=1)
    return table.rename_axis("defect")


def _positive(name: str, values: ArrayLike | None) -> np.ndarray | None:
    if values is None:
        return None
    numbers = np.unique(np.asarray(values, float))
    is_valid = len(numbers) > 0 and numbers[0] > 0 and np.isfinite(numbers[-1])
    require(is_valid, name, values, "positive numbers")
    return numbers
