"""The mural paper's protocol: repeated splits by patch, and repeated trainings on each."""

from collections.abc import Callable, Mapping
from itertools import product, takewhile
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.metrics import accuracy_score, precision_recall_fscore_support, roc_auc_score
from sklearn.model_selection import check_cv, cross_validate
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from thermoskl.core.parameters import check_integer
from thermoskl.core.seeding import Seed, make_rng
from thermoskl.core.table import align_target, as_table
from thermoskl.detection.analysis import Analysis, pixel_table
from thermoskl.detection.conduction import ConductionResiduals
from thermoskl.detection.detector import DefectDetector
from thermoskl.detection.guiding.marks import UNKNOWN
from thermoskl.model_selection.patches import PatchShuffleSplit
from thermoskl.model_selection.regions import find_sound
from thermoskl.mural.probability_map import ProbabilityMap
from thermoskl.mural.protocol_result import ProtocolResult
from thermoskl.preprocessing.repair import Register

METRICS = ["accuracy", "precision", "recall", "f1", "auc"]


def run_protocol(
    model: Any,
    X: pd.DataFrame | Analysis,
    y: ArrayLike,
    *,
    n_splits: int = 10,
    n_repeats: int = 1,
    cv: Any = None,
    groups: ArrayLike | None = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> ProtocolResult:
    """Score one model or several on the same splits, as the mural paper does.

    `DefectDetector` needs whole recordings and no labels. So it maps X once, and that map is scored
    on each split's pixels. Steps up to `ConductionResiduals` or `Register` run once too. A
    `TunedDetector` gets the whole recordings, with the labels of the training pixels alone.

    Parameters
    ----------
    model : classifier, or dict of them by name
        Such as ``make_stdnn()``. Every ``random_state`` in it is replaced for each training.
    X : DataFrame of shape (n_pixels, n_frames), or Analysis
        A pixel table.
    y : array-like of shape (n_pixels,)
        Two or more classes.
    n_splits : int, default=10
        Random 70/30 splits of 10 x 10 patches.
    n_repeats : int, default=1
        Trainings on each split, from different first weights. The paper has 10.
    cv : splitter, optional
        Replaces the splits above, such as ``DefectGroupKFold()`` or ``LeaveOneGroupOut()``.
    groups : array-like of shape (n_pixels,), optional
        For the splitter.
    n_jobs : int, optional
        Splits to run at once.
    random_state : int, RandomState or None, default=None
        Seeds the splits and the trainings.

    Returns
    -------
    ProtocolResult

    Examples
    --------
    >>> import thermoskl as tk
    >>> X, y = tk.datasets.make_mural((60, 60), 60, random_state=0, return_X_y=True)
    >>> result = tk.run_protocol(tk.SCGMLPClassifier(), X, y, n_splits=2, random_state=0)
    >>> result.summary.index.tolist()
    [('model', 'train'), ('model', 'test')]
    >>> tk.to_image(result.maps[0]["model"], X).shape
    (60, 60)
    """
    source, X = X, pixel_table(X)
    table = as_table(X, "run_protocol", own_clocks=True)
    y = align_target(y, table)
    classes, labels = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"The protocol compares classes, and y has only {classes.tolist()}.")
    rng = make_rng(random_state)
    seeds = rng.integers(2**31, size=1 + check_integer("n_repeats", n_repeats)).tolist()
    splitter = PatchShuffleSplit(n_splits, random_state=seeds[0]) if cv is None else check_cv(cv)
    groups = None if groups is None else align_target(groups, table, "groups")
    splits = list(splitter.split(X, labels, groups))
    maps = [
        pd.DataFrame({"test": np.isin(np.arange(len(X)), test), "truth": labels > 0}, X.index)
        for _, test in splits
    ]
    scores = {}
    for name, whole in model.items() if isinstance(model, Mapping) else [(None, model)]:
        rest, inputs = _run_label_free_steps(whole, source, y)
        runs = [
            cross_validate(
                _seeded(rest, seed),
                inputs,
                y,
                cv=splits,
                scoring=_score_stages,
                n_jobs=n_jobs,
                return_train_score=True,
                return_estimator=True,
                error_score="raise",
            )
            for seed in seeds[1:]
        ]
        for fitted, stitched in zip(runs[0]["estimator"], maps, strict=True):
            stages = _stitch(fitted, inputs, stitched["test"].to_numpy(), classes)
            for stage, probability in stages.items():
                title = _title(name, stage)
                stitched[title] = probability[:, 1:].sum(axis=1)
                if len(classes) > 2:
                    stitched[[f"{title}: {label}" for label in classes]] = probability
        for stage, side, split, repeat in product(
            stages, ["train", "test"], range(len(splits)), range(n_repeats)
        ):
            row = [runs[repeat][f"{side}_{stage}_{metric}"][split] for metric in METRICS]
            scores[_title(name, stage), side, split, repeat] = row
    # Levels in the order of the rows, or pandas would warn of an unsorted index at each look-up.
    codes, levels = zip(
        *(pd.factorize(pd.Index(keys)) for keys in zip(*scores, strict=True)), strict=True
    )
    index = pd.MultiIndex(levels, codes, names=["stage", "set", "split", "repeat"])
    return ProtocolResult(pd.DataFrame(list(scores.values()), index, METRICS), maps)


class _Mapped(ClassifierMixin, BaseEstimator):
    """Stands for a detector, which maps whole recordings. X holds the numbers of a fold's rows."""

    def __init__(
        self, map_all: Callable[..., np.ndarray], classes: np.ndarray, random_state: Seed = None
    ) -> None:
        self.map_all, self.classes, self.random_state = map_all, classes, random_state

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        self.classes_ = self.classes
        self.map_ = self.map_all(X["number"].to_numpy(), self.random_state)
        return self

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self.map_[X["number"].to_numpy()]


def _as_mapped(model: Any, X: pd.DataFrame | Analysis, y: np.ndarray, learns: bool) -> _Mapped:
    """Wrap a detector. One that ``learns`` sees all of X, and the labels of the training rows."""
    classes = np.unique(y)
    if len(classes) > 2:
        raise ValueError(
            f"A detector tells defects from sound material, and y has {len(classes)} classes. "
            "Merge the kinds of defect into one."
        )
    positions = as_table(pixel_table(X), own_clocks=True).positions
    defect = 0 if classes[1] in y[find_sound(y, positions)] else 1
    columns = [1 - defect, defect]
    if not learns:
        once = clone(model).fit(X).predict_proba(X)[:, columns]
        return _Mapped(lambda *_: once, classes)

    def map_all(rows: np.ndarray, seed: int) -> np.ndarray:
        shown = np.full(len(y), UNKNOWN)
        shown[rows] = y[rows] == classes[defect]
        return _seeded(model, seed).fit(X, shown).predict_proba(X)[:, columns]

    return _Mapped(map_all, classes)


def _seeded(model: Any, seed: int) -> Any:
    keys = [key for key in model.get_params() if key.split("__")[-1] == "random_state"]
    return clone(model).set_params(**dict.fromkeys(keys, seed))


def _run_label_free_steps(
    model: Any, source: pd.DataFrame | Analysis, y: np.ndarray
) -> tuple[Any, pd.DataFrame]:
    """Run the first steps that need whole recordings; return the rest of the model, and its X."""
    X = pixel_table(source)
    steps = [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]
    if isinstance(steps[-1], DefectDetector):
        learns = get_tags(steps[-1]).target_tags.required
        mapped = _as_mapped(model, source if len(steps) == 1 else X, y, learns)
        return mapped, pd.DataFrame({"number": np.arange(len(X))}, X.index)
    # Steps that take any time axis treat each recording alone, so nothing leaks through them.
    alone = takewhile(lambda step: getattr(step, "_any_times", False), steps[:-1])
    ends = [
        n for n, step in enumerate(alone, 1) if isinstance(step, ConductionResiduals | Register)
    ]
    return (model[ends[-1] :], clone(model[: ends[-1]]).fit_transform(X)) if ends else (model, X)


def _title(name: Any, stage: str) -> Any:
    if name is None:
        return stage
    return f"{name} (temporal)" if stage == "temporal" else name


def _predict_stages(model: Any, X: pd.DataFrame, classes: np.ndarray) -> dict[str, np.ndarray]:
    """Return each stage's probabilities of the ``classes``; 0 for one that it has never seen."""
    steps = [step for _, step in model.steps] if isinstance(model, Pipeline) else []
    number = next((n for n, step in enumerate(steps, 1) if isinstance(step, ProbabilityMap)), None)
    if number is None:
        stages = {"model": model.predict_proba(X)}
    else:
        middle = model[:number].transform(X)
        first = np.asarray(middle)[:, : len(model.classes_)]
        first = (
            np.column_stack([1 - first[:, 0], first[:, 0]]) if len(model.classes_) == 2 else first
        )
        stages = {"temporal": first, "spatial": model[number:].predict_proba(middle)}
    is_same = model.classes_[:, None] == classes
    return {stage: probability @ is_same for stage, probability in stages.items()}


def _score_stages(model: Any, X: pd.DataFrame, y: np.ndarray) -> dict[str, float]:
    classes = np.union1d(model.classes_, y)
    truth = np.searchsorted(classes, y)
    scores: dict[str, float] = {}
    present = np.unique(truth) if len(classes) > 2 else [1]
    for stage, probability in _predict_stages(model, X, classes).items():
        called = probability.argmax(axis=1)
        macro = precision_recall_fscore_support(truth, called, average="macro", zero_division=0)
        auc = np.mean([roc_auc_score(truth == one, probability[:, one]) for one in present])
        values = accuracy_score(truth, called), *macro[:3], auc
        scores |= {f"{stage}_{name}": value for name, value in zip(METRICS, values, strict=True)}
    return scores


def _stitch(
    model: Any, X: pd.DataFrame, is_test: np.ndarray, classes: np.ndarray
) -> dict[str, np.ndarray]:
    stages: dict[str, np.ndarray] = {}
    for rows in (is_test, ~is_test):
        for stage, probability in _predict_stages(model, X.loc[rows], classes).items():
            empty = np.empty((len(X), len(classes)), probability.dtype)
            stages.setdefault(stage, empty)[rows] = probability
    return stages
