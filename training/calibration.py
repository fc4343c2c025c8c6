"""Turning the network's outputs on a finding into probabilities that come true as often."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

from thermoskl.detection.image_analysis import TrainedModel, analyse_images
from thermoskl.detection.network.array_layers import ArrayNet
from thermoskl.detection.network.findings import (
    MIN_AREA,
    label_regions,
    region_features,
    region_means,
)
from thermoskl.detection.network.outputs import KINDS
from training.scenes import draw_scenes

ON_A_DEFECT = 0.5
FEATURES = ["constant", "peak", "mean", "size"]


def gather_findings(weights: dict[str, np.ndarray], seed: int, number: int) -> pd.DataFrame:
    """Return a row for each finding in a batch of fresh scenes.

    It has the `region_features`, the mean probability of each kind, and the ``truth``: the number
    of the kind of defect that most of it lies on, or 0 if less than `ON_A_DEFECT` of it is on any.
    """
    trained, tables = TrainedModel(ArrayNet(weights).run_network, np.zeros(5)), []
    for scene in draw_scenes(seed, number, n_takes=1):
        seen = analyse_images(scene.images, scene.present, scene.bins, trained)
        regions = label_regions(seen.defect > 0)
        values = [
            region_features(seen.defect, regions, seen.binning),
            region_means(seen.kinds, regions),
        ]
        table = pd.DataFrame(np.hstack(values), columns=[*FEATURES, *KINDS])
        true = region_means(
            scene.truth.kinds == np.arange(1, len(KINDS) + 1)[:, None, None], regions
        )
        table["truth"] = (true.argmax(axis=1) + 1) * (true.sum(axis=1) >= ON_A_DEFECT)
        tables.append(table[np.bincount(regions.ravel())[1:] >= MIN_AREA].assign(of=len(table)))
    return pd.concat(tables)


def fit_calibration(tables: Iterable[pd.DataFrame], richness: float = 1) -> np.ndarray:
    """Return the coefficients of `region_features`, and the power that sharpens the kinds' odds.

    The scenes are taken to have ``richness`` times as many defects as users' objects have.
    """
    findings = pd.concat(tables)
    # A scene with a hundred like findings is one piece of evidence.
    weights, is_real = np.minimum(10 / findings["of"], 1), findings["truth"] > 0
    model = LogisticRegression(fit_intercept=False, max_iter=1000)
    model.fit(findings[FEATURES], is_real, sample_weight=weights)
    model.coef_[0, 0] -= np.log(richness)
    real = findings[is_real]
    logs, truth = np.log(real[list(KINDS)].to_numpy() + 1e-9), real["truth"].to_numpy() - 1

    def surprise(power: float) -> float:
        return -log_softmax(power * logs, axis=1)[np.arange(len(real)), truth] @ weights[is_real]

    return np.append(model.coef_[0], minimize_scalar(surprise, bounds=(0.3, 3)).x)
