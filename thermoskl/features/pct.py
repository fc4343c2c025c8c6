"""Principal component thermography."""

from dataclasses import replace

import numpy as np

from thermoskl.core.base import PixelTransformer
from thermoskl.core.familiarity import remember, warn_if_unfamiliar
from thermoskl.core.parameters import check_integer, check_option
from thermoskl.core.table import Table
from thermoskl.features.pca import Covariance
from thermoskl.features.sketch import score_curves

# "auto" forms the full covariance up to either limit, where that is about as quick.
FEW_FRAMES = 300
SMALL_COST = 4e9  # n_pixels * n_frames^2


class PCT(PixelTransformer):
    """Principal component thermography: each curve's scores on the leading components.

    Curves are standardised, the mean curve is removed, and the rest is projected on the leading
    eigenvectors of the frames' covariance. Each component's sign makes its largest entry positive.
    Dead, hot and spiking pixels get scores but do not shape the components.

    Parameters
    ----------
    n_components : int, default=5
        The number of images to return.
    standardize : {"pixel", "frame"} or None, default="pixel"
        "pixel" z-scores each curve over time, which cancels a pigment's gain; "frame" z-scores
        each frame, as most tools do; None only centres.
    solver : {"auto", "covariance", "lanczos"}, default="auto"
        Both read every pixel. "covariance" decomposes the frames' full covariance. "lanczos" is
        quicker on long recordings: it iterates until each component that stands out of the noise
        is the exact one, and does not wait for those of pure noise. If it converges slowly, the
        covariance takes over, as it does for "frame".
        "auto" takes it for large tables of over 300 frames.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_frames)
    explained_variance_, explained_variance_ratio_ : ndarray of shape (n_components,)
    mean_, scale_ : ndarray of shape (n_frames,)
        What is subtracted from each frame, and what it is divided by.
    solver_ : {"covariance", "lanczos"}
        The solver that gave the components; None in a model saved before 0.3.0.

    Warns
    -----
    UserWarning
        If it is applied to curves unlike those that it was fitted on.

    References
    ----------
    Rajic, "Principal component thermography for flaw contrast enhancement and flaw depth
    characterisation in composite structures", Compos. Struct. 58 (2002).

    Examples
    --------
    >>> import numpy as np, thermoskl as tk
    >>> curves = np.exp(-np.outer([1, 1, 2, 2], np.linspace(0, 1, 10)))
    >>> np.sign(tk.PCT(n_components=1).fit_transform(curves)[:, 0])
    array([-1., -1.,  1.,  1.])
    """

    def __init__(
        self, n_components: int = 5, standardize: str | None = "pixel", solver: str = "auto"
    ) -> None:
        self.n_components = n_components
        self.standardize = standardize
        self.solver = solver

    def _fit(self, table: Table) -> None:
        self._fit_scores(table)

    def _fit_transform(self, table: Table) -> np.ndarray:
        scores = self._fit_scores(table)
        return self._scores(table.values) if scores is None else scores

    def _fit_scores(self, table: Table) -> np.ndarray | None:
        """Fit, and return the scores if they came with the fit."""
        check_option("standardize", self.standardize, ("pixel", "frame", None))
        check_option("solver", self.solver, ("auto", "covariance", "lanczos"))
        n_components = check_integer("n_components", self.n_components)
        table.require_frames(n_components, f" for n_components={n_components}")
        if len(table.values) < n_components:
            raise ValueError(
                f"PCT needs at least n_components={n_components} pixels, and X has "
                f"{len(table.values)} sample(s)."
            )
        n_frames = table.values.shape[1]
        is_large = n_frames > FEW_FRAMES and table.values.size * n_frames > SMALL_COST
        iterates = self.solver == "lanczos" or (self.solver == "auto" and is_large)
        iterates &= self.standardize != "frame"
        covariance = Covariance(table, n_components, self.standardize, iterates)
        found = covariance.lanczos() if iterates else None
        variances, axes, scores = found or (*covariance.decompose(), None)
        self.solver_: str | None = "lanczos" if found else "covariance"

        signs = np.sign([axis[abs(axis).argmax()] for axis in axes.T])
        self.components_ = axes.T * signs[:, None]
        self.explained_variance_ = np.maximum(variances, 0)
        self.explained_variance_ratio_ = self.explained_variance_ / (covariance.trace or 1)
        self.mean_, self.scale_ = covariance.mean, covariance.scale
        if scores is None:
            self.memory_ = remember(table, self._scores)
        else:
            scores *= signs.astype(scores.dtype)
            self.memory_ = remember(replace(table, values=scores), np.asarray)
        return scores

    def _upgrade(self, format_version: int) -> None:
        if format_version < 2 and hasattr(self, "components_"):
            self.memory_ = None
        if format_version < 3:
            self.solver = "auto"
            if hasattr(self, "components_"):
                self.solver_ = None

    def _transform(self, table: Table) -> np.ndarray:
        warn_if_unfamiliar(table, self._scores, self.memory_)
        return self._scores(table.values)

    def _scores(self, curves: np.ndarray) -> np.ndarray:
        weights = (self.components_ / self.scale_).T
        return score_curves(curves, weights, self.mean_, self.standardize == "pixel")[0]

    def _names_out(self) -> list[str]:
        return [f"pct{number}" for number in range(len(self.components_))]
