"""From any detector's output to numbered, measured defects."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_outlier_detector

from thermoskl.core.reshaping import to_image
from thermoskl.detection.analysis import Analysis
from thermoskl.detection.conduction import ConductionResiduals
from thermoskl.detection.detector import DefectDetector, DoubtfulRecordingWarning
from thermoskl.detection.guiding.guided import MOST_LOOSE, GuidedDetector
from thermoskl.detection.measuring.defects import MOST_FLAGGED, describe_defects
from thermoskl.detection.measuring.doubt import Doubt, find_doubt
from thermoskl.detection.network.findings import MIN_AREA, label_regions, name_kinds
from thermoskl.detection.network.outputs import KINDS
from thermoskl.detection.sensitivity.result import Sensitivity
from thermoskl.detection.sensitivity.trials import Trials, finder
from thermoskl.detection.tuning.tuned import TunedDetector
from thermoskl.simulation.materials import Material, materials_like


@dataclass(kw_only=True, eq=False, repr=False)
class DefectMap:
    """What was found in one recording. `Inspection` describes the fields."""

    probability: np.ndarray | None
    score: np.ndarray
    examined: np.ndarray
    surroundings: np.ndarray
    found: np.ndarray
    defects: pd.DataFrame
    curves: pd.DataFrame
    depth: np.ndarray
    depth_error: np.ndarray
    left_out: dict[str, int]
    pixel_size: float | None
    diffusivity: float | None
    sensitivity: Sensitivity
    doubt: Doubt | None
    # The echo from each depth, as a share of the rise, (n_depths, height, width). Depths are in
    # sqrt(seconds), as in `Sensitivity`.
    contrasts: np.ndarray
    contrast_depths: np.ndarray

    @property
    def seen_depth(self) -> np.ndarray:
        """How deep a gap is found nine times in ten; see `Inspection`."""
        return self.sensitivity.seen * np.float32(np.sqrt(self.diffusivity or 1))

    def contrasts_at(self, depths: np.ndarray) -> np.ndarray:
        """Return the contrasts that are nearest to other depths."""
        nearest = np.abs(np.log(depths[:, None] / self.contrast_depths)).argmin(axis=1)
        return self.contrasts[nearest].astype(np.float32)


def map_defects(
    model: Any,
    analysis: Analysis,
    pixel_size: float | None,
    diffusivity: float | None,
    kinds: Collection[str] = KINDS,
) -> DefectMap:
    """Apply a fitted classifier, whose class 0 is sound material, to one recording.

    Findings of other than these ``kinds`` are left out of the map and the table, and only counted.
    """
    probability, score = _apply(model, analysis)
    is_ours = isinstance(model, DefectDetector)
    examined = asked = np.isfinite(score)
    if is_ours:
        examined = asked & analysis.is_object

    flagged = (score > 0) & examined
    regions = label_regions(flagged)
    flagged &= np.bincount(regions.ravel())[regions] >= MIN_AREA
    if (share := flagged.sum() / analysis.seen.sum()) > MOST_FLAGGED and not is_ours:
        raise ValueError(
            f"The model takes {share:.0%} of the area for defects, so it does not suit this "
            "recording. Train it on one like it, or check that the labels mark the defects."
        )
    most = MOST_LOOSE if isinstance(model, GuidedDetector) else MOST_FLAGGED
    flagged &= share <= most
    defects, curves = describe_defects(
        analysis, flagged, pixel_size, diffusivity, return_curves=True, max_share=most
    )
    if not is_ours:
        defects["confidence"] = np.nan
    found, counts = label_regions(flagged), defects["kind"].isin(kinds).to_numpy()
    left_out = defects["kind"][~counts].value_counts().to_dict()
    if left_out:
        numbers = np.append(0, counts * counts.cumsum())
        is_left_out, found = (found > 0) & (numbers[found] == 0), numbers[found]
        score = np.where(is_left_out, -1, score)
        probability = None if probability is None else np.where(is_left_out, 0, probability)
        defects, curves = (
            table.assign(defect=numbers[table["defect"]]).query("defect > 0").reset_index(drop=True)
            for table in (defects, curves)
        )
    depth = _spread(analysis.uncrop(analysis.cropped.depth, 1), found, defects["depth_mm"] / 1000)
    depth_error = depth * analysis.uncrop(analysis.cropped.depth_error, 1)
    contrasts = analysis.cropped.fine(analysis.cropped.residuals.contrasts[1::2])
    return DefectMap(
        probability=None if probability is None else np.where(examined, probability, np.nan),
        score=np.where(examined, score, np.nan),
        examined=examined,
        surroundings=asked & ~examined,
        found=found,
        defects=defects,
        curves=curves,
        depth=depth,
        depth_error=depth_error,
        left_out=left_out,
        pixel_size=pixel_size,
        diffusivity=diffusivity,
        sensitivity=Sensitivity.unmeasured(asked),
        doubt=find_doubt(analysis) if is_ours else None,
        contrasts=np.array([analysis.uncrop(image, 0) for image in contrasts], np.float16),
        contrast_depths=np.sqrt(analysis.cropped.model.filters.delays[1::2]),
    )


def with_sensitivity(
    found: DefectMap,
    model: Any,
    analysis: Analysis,
    part: np.ndarray,
    material: Material | None = None,
    kinds: Collection[str] = KINDS,
) -> DefectMap:
    """Return a model's map with what it would have shown in a ``part`` of the view.

    For a `TunedDetector`, here and in `map_defects`, the analysis must be by its own weights.
    """
    is_shipped = type(model) in (DefectDetector, GuidedDetector, TunedDetector)

    # Nobody tapped the planted gaps, so marks are no help in finding them.
    detect = finder(model.threshold) if is_shipped else lambda each: _apply(model, each)[1] > 0

    def find(planted: Analysis) -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):  # the user has had them once
            flagged = detect(planted)
        if set(kinds) == set(KINDS) or not flagged.any():
            return flagged
        regions, maps = label_regions(flagged), planted.maps
        shares = np.array([planted.uncrop(image, 0) for image in maps.kinds])
        names, _ = name_kinds(shares, regions, np.ones(regions.max()), maps.calibration)
        return np.append(False, np.isin(names, list(kinds)))[regions]

    diffusivity, side = found.diffusivity, found.pixel_size
    scale = np.sqrt(diffusivity) / side if diffusivity and side else None
    candidates = [material] if material else materials_like(diffusivity) if diffusivity else []
    sideways = max((float(np.mean(each.anisotropy)) ** 0.5 for each in candidates), default=None)
    sound = found.examined & (found.found == 0)
    sensitivity = Trials(analysis, find, sound, scale, sideways).measure(part)
    doubt = found.doubt
    is_blind = found.defects.empty and sensitivity.sees_little(found.examined)
    if is_blind and doubt not in (Doubt.UNSTEADY, Doubt.LOOSE):
        doubt = model._blindness if is_shipped else Doubt.MISSED
        if doubt is Doubt.SHORT and sensitivity.far_side.most**2 < sensitivity.duration:
            doubt = Doubt.THIN  # the heat has crossed it, so a longer recording would not help
    return replace(found, sensitivity=sensitivity, doubt=doubt)


def finds_outliers(model: Any) -> bool:
    """Tell whether a model is an outlier detector that can score any pixels."""
    has_tags = isinstance(model, BaseEstimator)
    return has_tags and is_outlier_detector(model) and hasattr(model, "decision_function")


def _spread(image: np.ndarray, found: np.ndarray, medians: pd.Series) -> np.ndarray:
    """Return an image scaled to have each finding's median, and NaN elsewhere."""
    inside = found > 0
    own = pd.Series(image[inside]).groupby(found[inside]).median()
    return image * np.append(np.nan, medians.to_numpy() / own.to_numpy()).astype(np.float32)[found]


def _apply(model: Any, analysis: Analysis) -> tuple[np.ndarray | None, np.ndarray]:
    """Return images of a defect's probability, if the model gives one, and of a signed score."""
    model, X = _model_input(model, analysis)
    if hasattr(model, "predict_proba"):
        with warnings.catch_warnings(action="ignore", category=DoubtfulRecordingWarning):
            probability = to_image(model.predict_proba(X)[:, 1:].sum(axis=1), analysis.X)
        return probability, 2 * probability - 1
    values = model.decision_function(X)
    if finds_outliers(model):  # whose score is negative on outliers
        values = -values
    if values.ndim == 2:  # a column for each kind of defect
        values = values[:, 1:].max(axis=1) - values[:, 0]
    return None, to_image(values, analysis.X)


def _model_input(model: Any, analysis: Analysis) -> tuple[Any, Any]:
    """Return the model and its input: the analysis where a step takes one, and else the table.

    A pipeline is cut before that step, unless its earlier steps change the table.
    """
    for number, step in enumerate(model if hasattr(model, "steps") else [model]):
        if isinstance(step, DefectDetector | ConductionResiduals):
            if not number:
                return model, analysis
            X = model[:number].transform(analysis.X)
            return model[number:], analysis if analysis.X.equals(X) else X
    return model, analysis.X
