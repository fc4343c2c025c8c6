"""A classifier as a middle step of a pipeline."""

from contextlib import suppress
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import clone
from sklearn.metrics.cluster import contingency_matrix
from sklearn.model_selection import check_cv, cross_val_predict
from sklearn.utils import Tags, metadata_routing
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from thermoskl._streaming.blocks import float_dtype
from thermoskl.core.base import PixelTransformer
from thermoskl.core.familiarity import remember, warn_if_unfamiliar
from thermoskl.core.parameters import check_integer
from thermoskl.core.table import Table, align_target, check_table
from thermoskl.model_selection.patches import PATCH_SIZE, PatchGroupKFold


class ProbabilityMap(PixelTransformer):
    """Emit a classifier's probabilities, on the pixel table's index, for the next step to use.

    Parameters
    ----------
    estimator : classifier
        Any classifier with ``predict_proba``. It is cloned.
    cv : int, splitter or None, default=None
        If given, `fit_transform` returns out-of-fold probabilities, which are as imperfect as
        those that the next step will meet later; `transform` uses a refit on all pixels. An
        integer means `PatchGroupKFold`, on PatchSplitter's patches if X has them, and on smaller
        ones if a class would otherwise miss a fold. ``groups`` take the patches' place if they can
        give every class to every fold.
    passthrough : bool, default=False
        Whether X's own columns follow the probabilities.
    n_jobs : int or None, default=None
        Folds to fit at once.

    Attributes
    ----------
    estimator_ : classifier
        The classifier fitted on all pixels.
    classes_ : ndarray of shape (n_classes,)
        The output has a column for each, or only for the second of two.

    Examples
    --------
    >>> import numpy as np, thermoskl as tk
    >>> from sklearn.linear_model import LogisticRegression
    >>> X = tk.Recording(np.random.default_rng(0).random((3, 20, 20)), [0, 1, 2]).to_pixels()
    >>> y = np.where(X["t=1"] > 0.8, "void", "sound")
    >>> tk.ProbabilityMap(LogisticRegression(), cv=2).fit_transform(X, y).columns.tolist()
    ['probability_void']
    """

    # The weights are the classifier's to request.
    __metadata_request__fit = {"sample_weight": metadata_routing.UNUSED}  # noqa: RUF012

    def __init__(
        self,
        estimator: Any,
        cv: Any = None,
        *,
        passthrough: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.passthrough = passthrough
        self.n_jobs = n_jobs

    def fit(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None, **params: Any
    ) -> Self:
        """Fit the classifier to a pixel table and a class for each pixel.

        ``groups`` go to the splitter, and other ``params`` to the classifier. With metadata
        routing, each goes to whichever of them requests it.
        """
        if not hasattr(self.estimator, "predict_proba"):
            raise TypeError(
                f"ProbabilityMap needs a classifier with predict_proba, which {self.estimator!r} "
                "lacks. Wrap it in sklearn's CalibratedClassifierCV."
            )
        table = check_table(self, X, reset=True)
        y, params = _targets(table, y, sample_weight, params)
        to_fit, _ = self._route(params)
        self.estimator_ = clone(self.estimator).fit(table.wrap(table.values), y, **to_fit)
        self.classes_ = self.estimator_.classes_
        checks_itself = hasattr(self.estimator_, "memory_")
        self.memory_ = None if checks_itself else remember(table, np.asarray)
        return self

    def _upgrade(self, format_version: int) -> None:
        if format_version < 2 and hasattr(self, "classes_"):
            self.memory_ = None

    def fit_transform(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None, **params: Any
    ) -> Any:
        """Fit, and return the training pixels' probabilities: out of fold if ``cv`` is set."""
        self.fit(X, y, sample_weight, **params)
        if self.cv is None:
            return self.transform(X)
        table = check_table(self, X, reset=False, finite="later")
        y, params = _targets(table, y, sample_weight, params)
        to_fit, to_split = self._route(params)
        if get_config()["enable_metadata_routing"]:  # cross_val_predict resolves aliases itself
            request = metadata_routing.get_routing_for_object(self.estimator)
            to_fit = {name: params[name] for name in request.consumes("fit", params)}
        probabilities = cross_val_predict(
            self.estimator,
            table.wrap(table.values),
            y,
            cv=self._splits(table, y, to_split),
            n_jobs=self.n_jobs,
            params=to_fit,
            method="predict_proba",
        )
        return self._columns(probabilities, table)

    def get_metadata_routing(self) -> MetadataRouter:
        """Return how metadata reach the classifier's ``fit`` and the splitter's ``split``."""

        def calling(callee: str) -> MethodMapping:
            mapping = MethodMapping().add(caller="fit", callee=callee)
            return mapping.add(caller="fit_transform", callee=callee)

        splitter = PatchGroupKFold() if isinstance(self.cv, Integral) else self.cv
        router = MetadataRouter(owner=type(self).__name__)
        router.add(estimator=self.estimator, method_mapping=calling("fit"))
        return router.add(splitter=splitter, method_mapping=calling("split"))

    def _route(self, params: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the arguments for the classifier's ``fit``, and those for ``split``."""
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **params)
            return routed.estimator.fit, routed.splitter.split
        to_fit = {name: value for name, value in params.items() if name != "groups"}
        return to_fit, {"groups": params.get("groups")}

    def _splits(self, table: Table, y: np.ndarray, params: dict[str, Any]) -> list[Any]:
        X = table.wrap(table.values)
        if not isinstance(self.cv, Integral):
            return list(check_cv(self.cv).split(X, y, **params))
        n_splits = check_integer("cv", self.cv, minimum=2)
        if params.get("groups") is not None:
            with suppress(ValueError):  # an outer loop may have left too few groups
                return list(PatchGroupKFold(n_splits).split(X, y, **params))
        labels = np.unique(y, return_inverse=True)[1]
        size = table.patch_size or PATCH_SIZE
        while size > 1:
            counts = contingency_matrix(table.positions.patches(size), labels)
            if np.count_nonzero(counts, axis=0).min() >= n_splits:
                break
            size //= 2
        return list(PatchGroupKFold(n_splits, size).split(X, y))

    def _transform(self, table: Table) -> Any:
        warn_if_unfamiliar(table, np.asarray, self.memory_)
        # A row's place changes its rounding, which the training of the next step would amplify.
        keys = table.positions.keys() if table.has_positions else np.zeros(1)
        order: Any = np.argsort(keys) if (np.diff(keys) < 0).any() else slice(None)
        ordered = table.take(order)
        probabilities = np.empty((len(table.values), len(self.classes_)))
        probabilities[order] = self.estimator_.predict_proba(ordered.wrap(ordered.values))
        return self._columns(probabilities, table)

    def _columns(self, probabilities: np.ndarray, table: Table) -> Any:
        kept = probabilities[:, 1:] if len(self.classes_) == 2 else probabilities
        kept, names = kept.astype(float_dtype(table.values), copy=False), self._names_out()
        values = np.vstack([kept.T, table.values.T]).T if self.passthrough else kept
        return table.noting(probabilities=names[: kept.shape[1]]).wrap(values, names)

    def _names_out(self) -> list[str]:
        classes = self.classes_[1:] if len(self.classes_) == 2 else self.classes_
        names = [f"probability_{label}" for label in classes]
        return [*names, *self._names_in()] if self.passthrough else names

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _targets(
    table: Table, y: Any, sample_weight: Any, params: dict[str, Any]
) -> tuple[np.ndarray, dict[str, Any]]:
    """Align y and other values per pixel here, since stock estimators take them by position."""
    if sample_weight is not None:
        params = params | {"sample_weight": align_target(sample_weight, table, "sample_weight")}
    return align_target(y, table), {
        name: align_target(value, table, name) if isinstance(value, pd.Series) else value
        for name, value in params.items()
    }
