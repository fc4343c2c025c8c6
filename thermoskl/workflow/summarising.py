"""From a recording to what its report shows of it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from thermoskl.core.reshaping import to_image
from thermoskl.detection.measuring.spot_curves import SpotCurves
from thermoskl.detection.physics.residuals import masked_areas
from thermoskl.plot.colors import robust_limits
from thermoskl.plot.thermograms import Thermograms, quantity
from thermoskl.preprocessing.prepare import PreparedRecording
from thermoskl.report import wording
from thermoskl.report.content import MASKED, UNSEEN
from thermoskl.report.recording import RecordingSummary, StandardImage, encode_frame
from thermoskl.workflow.standard_images import binned_images, standard_images

N_FRAMES, N_JOINED = 40, 8  # of a recording, and of a mosaic


def summarise(
    recording: PreparedRecording, shown: np.ndarray, n_parts: int = 1
) -> RecordingSummary:
    """Keep a few frames, with colour limits that suit the ``shown`` area, and the standard images.

    A report on several parts has room for fewer frames of each.
    """
    frames, check, whole = Thermograms(recording.X), recording.check, recording.whole
    hottest, last = frames.index(None), len(frames.times) - 1
    n_frames = max(8, int(N_FRAMES / n_parts**0.5))
    picks = np.linspace(0, last, n_frames - 1)
    if check.excitation.is_flash:  # the temperature changes fastest just after a flash
        picks = np.r_[0, hottest - 1 + np.geomspace(1, last - hottest + 1, n_frames - 2)]
    indices = np.unique(np.r_[picks, hottest].round().astype(int))
    codes, limits = [], []
    for image in map(frames.frame, indices):
        limits.append(robust_limits(image[shown] if shown.any() else image))
        codes.append(encode_frame(image, limits[-1]))

    zero, (height, width), image = wording.zero_time(check), frames.shape, frames.frame(hottest)
    is_seen = np.isfinite(to_image(np.zeros(len(whole)), whole))
    standard, reasons = standard_images(recording)
    return RecordingSummary(
        name=recording.name,
        hottest=image.astype(np.float32),
        gaps={MASKED: is_seen & ~np.isfinite(image), UNSEEN: masked_areas(is_seen)},
        times=frames.times[indices] - zero,
        codes=np.array(codes),
        limits=limits,
        start=int(np.searchsorted(indices, hottest)),
        label=frames.label,
        quantity=quantity(check.unit, is_rise=True),
        typical_times=frames.times - zero,
        typical_curve=frames.typical_curve,
        standard=standard,
        reasons=reasons,
        facts={
            "Frames": f"{recording.n_frames:,} of {width} \N{MULTIPLICATION SIGN} {height} pixels, "
            f"over {wording.number(np.ptp(frames.times))} s",
            "Examined": f"{shown.mean():.0%} of the image",
            **wording.heating_facts(check, zero),
        },
        metadata=wording.metadata_facts(recording.metadata),
        faults=recording.faults,
        notes=recording.notes,
        peak=check.peak_rise,
        peak_rise=wording.peak_rise(check),
        unit=check.unit,
        has_rise=recording.has_rise,
        is_periodic=check.excitation.is_periodic,
        is_single=check.excitation.is_single,
    )


def summarise_joined(spots: SpotCurves, name: str, quantity: str) -> RecordingSummary:
    """Make a mosaic's frames and standard images from its joined curves, in their cells."""
    cube, is_known = spots.curves(spots.measured), np.isfinite(spots.measured[0])
    typical = np.median(cube[:, is_known][:, :: is_known.sum() // 2000 + 1], axis=1)
    picks = np.linspace(0, len(cube) - 1, N_JOINED - 1).round().astype(int)
    indices = np.unique(np.r_[picks, typical.argmax()])
    limits = [robust_limits(cube[index]) for index in indices]
    return RecordingSummary(
        name=name,
        hottest=cube[typical.argmax()].copy(),
        times=spots.times[indices],
        codes=np.array(list(map(encode_frame, cube[indices], limits))),
        limits=limits,
        start=int(np.searchsorted(indices, typical.argmax())),
        label=quantity,
        quantity=quantity,
        typical_times=spots.times,
        typical_curve=typical,
        standard=binned_images(cube, spots.times),
        reasons=[],
        is_joined=True,
    )


def without_frames(
    name: str, hottest: np.ndarray, quantity: str, standard: Sequence[StandardImage] = ()
) -> RecordingSummary:
    """Return the summary of a recording of which only some images are left."""
    none: Any = dict.fromkeys(["times", "codes", "typical_times", "typical_curve"], np.empty(0))
    words: Any = {"name": name, "label": quantity, "quantity": quantity, "reasons": []}
    return RecordingSummary(
        hottest=hottest, limits=[], start=0, standard=[*standard], **none, **words
    )
