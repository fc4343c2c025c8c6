"""Correcting the detector's map by a few marks, as far as the recording bears them out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage

from thermoskl.detection.guiding.marks import DEFECTIVE, SLACK, SOUND, Marks, cores
from thermoskl.detection.image_analysis import ImageAnalysis
from thermoskl.detection.network.array_layers import unbin_pixels
from thermoskl.detection.network.findings import MIN_AREA, label_regions
from thermoskl.detection.physics.diffusion import diffusion_blur, robust_std, sparse

VOTE = np.log(9)  # what a mark adds to a logit, if nine in ten are right
BLURS = (1.5, 3.0)  # of the model's pixels, over which a faint contrast is averaged
DEEP = -2  # the contrast whose sign tells a warm defect from a cool one
LEAST_SIGNAL = 4.0  # standard deviations, for a contrast under a mark to be more than chance
WIDE = 0.25  # of the object; an area so large can bend the model of sound material
SPECK = 0.015  # of the object
NO_STEP = 2.2  # standard deviations; splitting pure noise in two gives a slightly smaller step
LEAST_PROOF = 2.7  # of (step - NO_STEP) x share of the object x marks explained, to redraw a map


@dataclass(frozen=True, eq=False, repr=False)
class GuideImages:
    """What a `Guide` reads of an analysis. A result keeps it, so that taps can follow later.

    ``defect`` is the network's logit. ``contrasts`` have each depth's echo, and ``plain`` the same
    with only the pigments removed, and no fit to what most pixels show. Those and their
    ``weights`` are in pixels that are ``binning`` times as large.
    """

    defect: np.ndarray
    is_object: np.ndarray
    contrasts: np.ndarray
    plain: np.ndarray
    weights: np.ndarray
    binning: int

    @classmethod
    def of(cls, cropped: ImageAnalysis) -> Self:
        model, matched = cropped.model, cropped.model.filters.match()
        lateral = np.tensordot(matched @ cropped.residuals.lateral, model.blurs, 1)
        plain = np.tensordot(matched, model.images, 1) / model.strength - lateral
        # Dark paint is trusted less.
        weights = np.minimum(model.strength, 1) ** 2 * cropped.coarse(cropped.is_object) + 1e-3
        defect, *coarse = (
            image.clip(-1e4, 1e4).astype(np.float16)
            for image in (cropped.defect, cropped.residuals.contrasts, plain, weights)
        )
        return cls(defect, cropped.is_object, coarse[0], coarse[1], coarse[2], cropped.binning)

    def averaged(self, contrasts: np.ndarray, width: float) -> np.ndarray:
        """Blur within the object; return images at the full size."""
        weights, (height, breadth) = self.weights.astype(np.float32), self.defect.shape
        means = diffusion_blur(contrasts * weights, width) / diffusion_blur(weights, width)
        return unbin_pixels(means.astype(np.float32), self.binning)[:, :height, :breadth]


class Guide:
    """Corrects one recording's ``unguided`` logits for any set of marks on it.

    A map that agrees with the marks stays as it is. No single mark can remove a sure finding, or
    add one where the recording shows nothing.
    """

    def __init__(self, images: GuideImages, unguided: np.ndarray) -> None:
        self.images, self.unguided = images, unguided

    def logits(self, marks: Marks) -> np.ndarray:
        """Return the logits of a defect, given the marks."""
        if not marks.astray(self.unguided > 0).any():
            return self.unguided
        logits = self._grown(self._voted(self.unguided, marks), marks)
        redrawn = self._redrawn(logits > 0, marks)
        return logits if redrawn is None else self._grown(redrawn, marks)

    def _redrawn(self, found: np.ndarray, marks: Marks) -> np.ndarray | None:
        """Return a new map, if the marks lie on two sides of a wide step that ``found`` misses.

        Where much is loose, the detector can take that for the sound material.
        """
        is_object, kinds = self.images.is_object, marks.is_defective
        # In a wide detachment a mark often gets a faint outline by chance, which half explains it.
        n_astray = (np.sum(~marks.fit(found)) + np.sum(~marks.fit(self.unguided > 0))) / 2
        if not n_astray or kinds.all() or not kinds.any():
            return None
        best, clearest = None, NO_STEP
        for image in self._plain_contrasts:
            levels = marks.means(image[marks.pixels])
            hollow, sound = np.median(levels[kinds]), np.median(levels[~kinds])
            middle, step, clarity = _step(sparse(image)[sparse(is_object)], (hollow + sound) / 2)
            above = np.sign(hollow - sound) * (image - middle)
            is_loose = (above > 0) & is_object
            if clarity > clearest and self._is_proven(is_loose, clarity, marks, n_astray):
                best, clearest = 2 * VOTE * above / step, clarity
        return None if best is None else self._without_specks(best, marks)

    def _is_proven(
        self, is_loose: np.ndarray, clarity: float, marks: Marks, n_astray: float
    ) -> bool:
        """Tell whether one side of a step explains enough marks to replace the map."""
        is_object, found = self.images.is_object, self.unguided > 0
        share, seen = is_loose[is_object].mean(), (found & is_loose)[is_object].mean()
        if share < WIDE or seen > 0.9 * share:
            return False
        n_left = np.sum(~marks.fit(is_loose))
        # A wide finding on the loose side counts as one more mark in favour of the step.
        is_begun = seen > WIDE / 2 and is_loose[found].mean() > 0.8
        n_explained = n_astray - n_left + is_begun
        is_ample = n_explained * (clarity - NO_STEP) * share > LEAST_PROOF
        return bool(is_ample and n_explained > 1 and n_left <= len(marks) / 5)

    def _without_specks(self, logits: np.ndarray, marks: Marks) -> np.ndarray:
        """Remove what a wall's unevenness leaves on either side, unless a mark vouches for it."""
        is_object = self.images.is_object
        logits = np.where(is_object, logits.clip(-2 * VOTE, 2 * VOTE), self.unguided)
        for side, label in (1, DEFECTIVE), (-1, SOUND):
            regions = label_regions((side * logits > 0) & is_object)
            is_speck = np.bincount(regions.ravel()) < SPECK * is_object.sum()
            is_speck &= marks.count_in(regions, label) == 0
            logits = np.where(is_speck[regions] & (regions > 0), -logits, logits)
        return logits

    def _voted(self, logits: np.ndarray, marks: Marks) -> np.ndarray:
        """Weigh each finding against the marks on it."""
        regions = label_regions(logits > 0)
        ayes = marks.count_in(regions, DEFECTIVE)
        noes = marks.count_in(regions * cores(logits > 0), SOUND)
        ayes[0] = noes[0] = 0
        if not noes.any():
            return logits
        warmth = np.bincount(regions.ravel(), self._warmth.ravel()) / np.bincount(regions.ravel())
        confirmed, logits = warmth[ayes > noes], logits.copy()
        for number in np.flatnonzero(noes):
            area = regions == number
            if not ayes[number]:
                belief = (
                    _belief(logits[area].max(), warmth[number], confirmed) - VOTE * noes[number]
                )
                if belief < 0:
                    logits[area] = np.minimum(logits[area], belief)
            elif noes[number] > 1:
                logits[area] = self._trimmed(logits, area, marks)
        return logits

    def _trimmed(self, logits: np.ndarray, area: np.ndarray, marks: Marks) -> np.ndarray:
        """Return a finding's logits, less its weaker part if only sound marks lie there."""
        evidence, is_inside = self.images.defect, area[marks.pixels]
        levels, kinds = (
            evidence[marks.pixels][is_inside],
            marks.is_defective[marks.owners][is_inside],
        )
        weak = levels[~kinds].max()
        if weak >= levels[kinds].min():
            return logits[area]
        return np.minimum(logits[area], evidence[area] - weak)

    def _grown(self, logits: np.ndarray, marks: Marks) -> np.ndarray:
        """Outline the faint defects under the marks that lie on no finding."""
        is_unmet = marks.astray(logits > 0) & marks.is_defective[marks.owners]
        seeds = np.zeros(logits.shape, bool)
        seeds[marks.pixels] = is_unmet
        for pixels in ndimage.value_indices(label_regions(seeds), ignore_value=0).values():
            if (logits[pixels] > 0).mean() > 0.5:  # an earlier mark's outline took it in
                continue
            outline = self._outline(pixels)
            if outline is not None:
                n_noes = marks.count_in(cores(outline > 0).astype(int), SOUND)[1:].sum()
                n_ayes = marks.count_in((outline > 0).astype(int), DEFECTIVE)[1:].sum()
                logits = np.maximum(logits, outline) if n_ayes >= n_noes else logits
        return logits

    def _outline(self, pixels: tuple[np.ndarray, ...]) -> np.ndarray | None:
        """Return logits for the spot that holds some pixels, down to half of its contrast."""
        is_object, defect = self.images.is_object, self.images.defect
        # A scribble may run past its defect, so its strongest quartile is used, warm or cool.
        warm, cool = np.quantile(self._signals[:, pixels[0], pixels[1]], [0.75, 0.25], axis=1)
        signals = np.array([warm, -cool])
        is_cool, index = np.unravel_index(signals.argmax(), signals.shape)
        if (peak := signals.max()) < LEAST_SIGNAL:
            return None
        image = self._signals[index] * (-1 if is_cool else 1)
        # The peak is updated, so a mark on the flank of a stronger finding gets no outline.
        for _ in range(3):
            regions = label_regions((image > peak / 2) & is_object)
            area = np.isin(regions, regions[pixels]) & (regions > 0)
            if not MIN_AREA <= area.sum() <= WIDE * is_object.sum():
                return None
            peak = np.quantile(image[area], 0.9)
        # The network rejects common artefacts, so it must rate the area above sound material.
        if np.median(defect[area]) <= np.median(sparse(defect)[self._is_calm]):
            return None
        return np.where(area, VOTE * np.clip(2 * image / peak - 1, 0.05, 1), -np.inf)

    @cached_property
    def _is_calm(self) -> np.ndarray:
        """Flag those of the `sparse` pixels that show the object's own clutter."""
        is_object = sparse(self.images.is_object)
        is_calm = is_object & ~sparse(ndimage.maximum_filter(self.unguided > 0, 4 * SLACK + 1))
        return is_calm if is_calm.sum() > 20 else np.ones_like(is_object)

    @cached_property
    def _signals(self) -> np.ndarray:
        """Each depth's contrast at each blur, in standard deviations of the clutter."""
        contrasts = self.images.contrasts
        images = np.concatenate([self.images.averaged(contrasts, width) for width in BLURS])
        clutter = robust_std(sparse(images)[:, self._is_calm], axis=1)
        return images / np.maximum(clutter, 1e-3)[:, None, None]

    @property
    def _warmth(self) -> np.ndarray:
        return self._signals[DEEP]

    @cached_property
    def _plain_contrasts(self) -> np.ndarray:
        return self.images.averaged(self.images.plain, BLURS[0])


def _belief(logit: float, warmth: float, confirmed: np.ndarray) -> float:
    """Return a finding's logit, given the warmth of those that marks confirm.

    It is held low enough for two marks to overrule it, since the detector was calibrated on
    simulated scenes.
    """
    is_alike = confirmed * warmth > 0
    if len(confirmed) and not is_alike.any():  # cool where all that is hollow is warm
        return min(logit, 0.9 * VOTE)
    has_peer = np.any(is_alike & (np.abs(confirmed) < 2 * abs(warmth)))
    return min(logit + VOTE * has_peer, 1.9 * VOTE)


def _step(values: np.ndarray, middle: float) -> tuple[float, float, float]:
    """Find two levels about a guess; return their middle, their distance, and that over spread."""
    for _ in range(5):
        sides = values[values <= middle], values[values > middle]
        if min(map(len, sides)) < 10:
            return middle, 0, 0
        low, high = map(np.median, sides)
        middle = float(low + high) / 2
    spread = np.hypot(robust_std(sides[0] - low), robust_std(sides[1] - high)) / np.sqrt(2)
    return middle, high - low, (high - low) / max(spread, 1e-4)
