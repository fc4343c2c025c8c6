"""The mural paper's protocol: repeated splits by patch, and repeated trainings on each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.metrics import accuracy_score, precision_recall_fscore_support, roc_auc_score
from sklearn.model_selection import cross_validate
from sklearn.pipeline import Pipeline

from thermoskl.core.parameters import check_integer
from thermoskl.core.seeding import Seed, make_rng
from thermoskl.core.table import align_target, as_table
from thermoskl.model_selection.patches import PatchShuffleSplit
from thermoskl.mural.probability_map import ProbabilityMap

METRICS = ["accuracy", "precision", "recall", "f1", "auc"]


@dataclass(frozen=True)
class ProtocolResult:
    """What `run_protocol` measured.

    A stage is "temporal", the classifier in the model's `ProbabilityMap`, or "spatial", the whole
    model. A model without a ProbabilityMap has the one stage "model".

    Attributes
    ----------
    scores : DataFrame
        A row for each (stage, set, split, repeat), where set is "train" or "test". The columns are
        accuracy, macro precision, recall and f1, and auc.
    maps : list of DataFrame
        For each split's first training, on X's index: each stage's probability of the second
        class, that class's ``truth``, and whether the pixel is in the ``test`` set. The two sets
        are predicted apart and stitched together, as in the paper.
    """

    scores: pd.DataFrame
    maps: list[pd.DataFrame]

    @property
    def by_split(self) -> pd.DataFrame:
        """Each split's mean and standard deviation over its trainings."""
        return self.scores.groupby(["stage", "set", "split"], sort=False).agg(["mean", "std"])

    @property
    def summary(self) -> pd.DataFrame:
        """The mean and standard deviation of the splits' means, for each stage and set."""
        means = self.by_split.xs("mean", axis=1, level=1)
        return means.groupby(["stage", "set"], sort=False).agg(["mean", "std"])


def run_protocol(
    model: Any,
    X: pd.DataFrame,
    y: ArrayLike,
    *,
    n_splits: int = 10,
    n_repeats: int = 1,
    cv: Any = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> ProtocolResult:
    """Score both stages of a model as the mural paper does, with `cross_validate`.

    Parameters
    ----------
    model : classifier
        Such as ``make_stdnn()``. Every ``random_state`` in it is replaced for each training.
    X : DataFrame of shape (n_pixels, n_frames)
        A pixel table.
    y : array-like of shape (n_pixels,)
        Two classes.
    n_splits : int, default=10
        Random 70/30 splits of 10 x 10 patches.
    n_repeats : int, default=1
        Trainings on each split, from different first weights. The paper has 10.
    cv : splitter, optional
        Replaces the splits above, such as ``PatchShuffleSplit(gap=3)``.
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
    classes, labels = np.unique(
        align_target(y, as_table(X, "run_protocol", own_clocks=True)), return_inverse=True
    )
    if len(classes) != 2:
        raise ValueError(
            f"The protocol compares two classes, and y has {len(classes)}. Merge the kinds of "
            "defect into one, or call cross_validate with your own scorers."
        )
    rng = make_rng(random_state)
    seeds = rng.integers(2**31, size=1 + check_integer("n_repeats", n_repeats)).tolist()
    splitter = PatchShuffleSplit(n_splits, random_state=seeds[0]) if cv is None else cv
    splits = list(splitter.split(X, labels))
    seeded = [name for name in model.get_params() if name.split("__")[-1] == "random_state"]
    runs = [
        cross_validate(
            clone(model).set_params(**dict.fromkeys(seeded, seed)),
            X,
            classes[labels],
            cv=splits,
            scoring=_score_stages,
            n_jobs=n_jobs,
            return_train_score=True,
            return_estimator=True,
            error_score="raise",
        )
        for seed in seeds[1:]
    ]
    maps = [
        _stitch(fitted, X, test)
        for fitted, (_, test) in zip(runs[0]["estimator"], splits, strict=True)
    ]
    stages = maps[0].columns.drop("test")
    index = pd.MultiIndex.from_product(
        [stages, ["train", "test"], range(len(splits)), range(n_repeats)],
        names=["stage", "set", "split", "repeat"],
    )
    scores = [
        [runs[repeat][f"{side}_{stage}_{metric}"][split] for metric in METRICS]
        for stage, side, split, repeat in index
    ]
    maps = [stitched.assign(truth=labels.astype(bool)) for stitched in maps]
    return ProtocolResult(pd.DataFrame(scores, index, METRICS), maps)


def _predict_stages(model: Any, X: pd.DataFrame) -> dict[str, np.ndarray]:
    """Return each stage's probability of the second class."""
    steps = [step for _, step in model.steps] if isinstance(model, Pipeline) else []
    for number, step in enumerate(steps):
        if isinstance(step, ProbabilityMap):
            middle = model[: number + 1].transform(X)
            final = model[number + 1 :].predict_proba(middle)
            return {"temporal": np.asarray(middle)[:, 0], "spatial": final[:, 1]}
    return {"model": model.predict_proba(X)[:, 1]}


def _score_stages(model: Any, X: pd.DataFrame, y: np.ndarray) -> dict[str, float]:
    truth = y == model.classes_[1]
    scores: dict[str, float] = {}
    for stage, probability in _predict_stages(model, X).items():
        flagged = probability > 0.5
        macro = precision_recall_fscore_support(truth, flagged, average="macro", zero_division=0)
        values = accuracy_score(truth, flagged), *macro[:3], roc_auc_score(truth, probability)
        scores |= {f"{stage}_{name}": value for name, value in zip(METRICS, values, strict=True)}
    return scores


def _stitch(model: Any, X: pd.DataFrame, test: np.ndarray) -> pd.DataFrame:
    is_test = np.isin(np.arange(len(X)), test)
    columns: dict[str, np.ndarray] = {}
    for rows in (is_test, ~is_test):
        for stage, probability in _predict_stages(model, X.loc[rows]).items():
            columns.setdefault(stage, np.empty(len(X), probability.dtype))[rows] = probability
    return pd.DataFrame({**columns, "test": is_test}, index=X.index)
