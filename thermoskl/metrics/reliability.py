"""How reliably a defect of a given size is found."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq, minimize, minimize_scalar
from scipy.special import expit, log_expit, logit, logsumexp, ndtri, softmax

from thermoskl.core.parameters import check_option

MIN_DEFECTS = 20  # with fewer, the likelihood ratio is too far from its large-sample law
MIN_OUTCOMES = 3  # hits, and misses
Z_95 = ndtri(0.95)
FARTHEST_BOUND = 1000  # times the largest defect
SLOPES = np.geomspace(0.7, 20, 14)  # in log-odds per standard deviation of the sizes
CEILINGS = 1 - np.geomspace(0.11, 0.4, 5)  # at which detection may level off
BAYES_FACTOR = 3  # the usual threshold of positive evidence
# From a size to its place on the axis, and back.
AXES: dict[str, Any] = {"log": (np.log, np.exp), "linear": (np.asarray, np.asarray)}
# The handbook's program lets the log-likelihood drop by 1.92, which is a two-sided 95%.
DEVIATES = {"handbook": ndtri(0.975), "corrected": Z_95}


@dataclass(frozen=True, eq=False)
class DetectionCurve:
    """The result of `probability_of_detection`. Sizes are in the unit that they were given in.

    Attributes
    ----------
    a50, a90 : float
        The sizes that are found half of the time, and nine times in ten.
    a90_95 : float
        a90/95: with 95% confidence, a90 is no larger than this.
    sizes, hits : ndarray of shape (n_defects,)
        The trials.
    scale, bound : str
        As they were given.
    """

    a50: float
    a90: float
    a90_95: float
    sizes: np.ndarray = field(repr=False)
    hits: np.ndarray = field(repr=False)
    scale: str = field(default="log", repr=False)
    bound: str = field(default="handbook", repr=False)

    def probability(self, sizes: ArrayLike) -> np.ndarray:
        """Return the probability of finding a defect of each size."""
        return expit(self._log_odds(sizes))

    def lower_bound(self, sizes: ArrayLike) -> np.ndarray:
        """Return the 95% lower confidence bound of `probability`, at each size."""
        fitted, axis = self._log_odds(self.sizes), AXES[self.scale][0]

        def bound(size: float) -> float:
            places, best = axis(self.sizes) - axis(size), float(self._log_odds(size))

            def slack(log_odds: float) -> float:
                return _slack(places / places.std(), self.hits, fitted, log_odds, self.bound)

            low = 10 * min(best, 0) - 40
            return 0.0 if slack(low) > 0 else expit(brentq(slack, low, best))

        return np.vectorize(bound, otypes=[float])(sizes)

    def _log_odds(self, sizes: ArrayLike) -> np.ndarray:
        places, middle, top = (AXES[self.scale][0](each) for each in (sizes, self.a50, self.a90))
        return logit(0.9) * (places - middle) / (top - middle)


def probability_of_detection(
    sizes: ArrayLike, hits: ArrayLike, *, scale: str = "log", bound: str = "handbook"
) -> DetectionCurve:
    r"""Fit the probability of finding a defect against its size, from hits and misses.

    .. math:: \ln \frac{\mathrm{POD}(a)}{1 - \mathrm{POD}(a)} = \beta_0 + \beta_1 \ln a

    The fit is by maximum likelihood, and the confidence bound by the likelihood ratio.
    The curve says nothing of false alarms, so report those beside it.

    Parameters
    ----------
    sizes : array-like of shape (n_defects,)
        Each true defect's size, in any unit. At least 20 are needed, and 60 are advisable.
    hits : array-like of bool, shape (n_defects,)
        Whether it was found.
    scale : {"log", "linear"}, default="log"
        With "linear", the log-odds are a line in the size itself.
    bound : {"handbook", "corrected"}, default="handbook"
        "handbook" lets the log-likelihood drop by 1.92, as the handbook's own program does.
        "corrected" is a one-sided 95% with a correction for a small sample, and is mostly lower.

    Returns
    -------
    DetectionCurve
        With ``a50``, ``a90`` and ``a90_95``.

    Raises
    ------
    ValueError
        If the trials are too few to bound a90, one size separates all hits from all misses, or
        detection levels off so that there may be no a90.

    References
    ----------
    MIL-HDBK-1823A, "Nondestructive evaluation system reliability assessment" (2009).

    Barndorff-Nielsen, "Inference on full or partial parameters based on the standardized signed
    log likelihood ratio", Biometrika 73 (1986).

    Examples
    --------
    >>> import numpy as np
    >>> sizes = np.repeat([2, 4, 8, 16], 20)
    >>> hits = np.tile(np.arange(20), 4) < np.repeat([2, 10, 18, 20], 20)
    >>> probability_of_detection(sizes, hits)
    DetectionCurve(a50=3.9..., a90=7.6..., a90_95=11.6...)
    """
    sizes, hits = _check_trials(sizes, hits)
    check_option("scale", scale, tuple(AXES))
    check_option("bound", bound, tuple(DEVIATES))
    axis, size_at = AXES[scale]
    centre, spread = axis(sizes).mean(), axis(sizes).std()
    positions = (axis(sizes) - centre) / spread
    design = np.column_stack([np.ones(len(positions)), positions])
    fit = minimize(
        lambda terms: -_log_likelihood(design @ terms, hits),
        np.zeros(2),
        jac=lambda terms: (expit(design @ terms) - hits) @ design,
    )
    fitted = design @ fit.x

    def slack(place: float) -> float:
        return _slack(positions - place, hits, fitted, logit(0.9), bound)

    intercept, slope = fit.x
    middle, top = (logit([0.5, 0.9]) - intercept) / max(slope, 1e-12)
    farthest = (axis(FARTHEST_BOUND * sizes.max()) - centre) / spread
    rises = slope > 0 and -2 * (fit.fun + _log_likelihood(logit(hits.mean()), hits)) > Z_95**2
    if rises:
        _check_ceiling(positions, hits)
    if not rises or top > farthest or slack(farthest) > 0:
        raise ValueError(
            f"These {len(sizes)} defects do not show that larger ones are found more often, or "
            "too few of them are found, so a90 has no bound. Add defects, over a wider range of "
            "sizes."
        )
    places = np.array([middle, top, brentq(slack, top, farthest)])
    a50, a90, a90_95 = size_at(centre + spread * places).tolist()
    return DetectionCurve(a50, a90, a90_95, sizes, hits, scale, bound)


def _check_ceiling(positions: np.ndarray, hits: np.ndarray) -> None:
    """Raise if curves that level off under nine in ten explain the trials better than plain ones.

    Each family's likelihood is averaged over its curves. The best single curve would not do, since
    in a small study a step with a ceiling often fits by chance.
    """
    places, groups = np.unique(positions.round(2), return_inverse=True)
    found, missed = (np.bincount(groups, outcomes) for outcomes in (hits, ~hits))
    middles = np.linspace(places[0] - 1, places[-1] + 1, 60)
    rising = expit(SLOPES[:, None, None] * (places - middles[:, None])).clip(1e-12, 1 - 1e-12)
    plain, *levelling = (
        logsumexp(np.log(ceiling * rising) @ found + np.log1p(-ceiling * rising) @ missed)
        for ceiling in (1, *CEILINGS)
    )
    if logsumexp(levelling, b=1 / len(CEILINGS)) - plain > np.log(BAYES_FACTOR):
        raise ValueError(
            f"Detection levels off at about {softmax(levelling) @ CEILINGS:.0%}, so no size is "
            "surely found nine times in ten, and no a90 can be given. Find out why large defects "
            "are missed, such as by their depth, and fit each kind by itself."
        )


def _log_likelihood(log_odds: np.ndarray, hits: np.ndarray) -> float:
    return float(log_expit(np.where(hits, log_odds, -log_odds)).sum())


def _slack(
    positions: np.ndarray, hits: np.ndarray, fitted: np.ndarray, log_odds: float, bound: str
) -> float:
    """Return how many standard deviations within the bound these odds lie, at position 0.

    That goes by the root of the likelihood ratio, with Barndorff-Nielsen's correction if asked.
    """
    rival = minimize_scalar(lambda slope: -_log_likelihood(log_odds + slope * positions, hits))
    root = np.sqrt(2 * max(_log_likelihood(fitted, hits) + rival.fun, 0))
    if bound == "handbook" or root < 0.1:  # near 0 the correction is 0 / 0, far from any bound
        return DEVIATES[bound] - root
    design = np.column_stack([np.ones(len(positions)), positions])
    best, odds = np.linalg.lstsq(design, fitted)[0][0], log_odds + rival.x * positions
    information = np.linalg.det(design.T * expit(fitted) * expit(-fitted) @ design)
    wald = abs(best - log_odds) * np.sqrt(information / (expit(odds) * expit(-odds) @ positions**2))
    return DEVIATES[bound] - root - np.log(wald / root) / root


def _check_trials(sizes: ArrayLike, hits: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    sizes, hits = np.array(sizes, float), np.asarray(hits)
    if sizes.ndim != 1 or sizes.shape != hits.shape:
        raise ValueError(
            f"sizes has shape {sizes.shape} and hits {hits.shape}; each needs one value per defect."
        )
    if not (np.isfinite(sizes) & (sizes > 0)).all():
        raise ValueError("sizes must be positive and finite. Leave out the false alarms.")
    if not np.isin(hits, (0, 1)).all():
        raise ValueError("hits must be True or False, or 1 or 0, for each defect.")
    hits = hits.astype(bool)
    found, missed = sizes[hits], sizes[~hits]
    if len(sizes) < MIN_DEFECTS or min(len(found), len(missed)) < MIN_OUTCOMES:
        raise ValueError(
            f"{len(found)} hits and {len(missed)} misses are too few for a curve, which needs at "
            f"least {MIN_DEFECTS} defects, with {MIN_OUTCOMES} hits and {MIN_OUTCOMES} misses. Add "
            "defects of the sizes that are found only sometimes."
        )
    if np.ptp(sizes) == 0:
        raise ValueError("All the defects have one size, so there is no curve. Vary their sizes.")
    if missed.max() <= found.min():
        raise ValueError(
            f"Size separates the hits, from {found.min():g} up, from the misses, up to "
            f"{missed.max():g}, so the curve's slope has no estimate. Add defects near those sizes."
        )
    return sizes, hits
