"""What the sound material is like, as far as a recording shows it."""

from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import fft
from scipy.optimize import nnls

from thermoskl.detection.image_analysis import ImageAnalysis
from thermoskl.detection.physics.residuals import ConductionModel
from thermoskl.detection.physics.time_bins import TimeBins
from thermoskl.detection.physics.virtual_flash import VirtualFlash
from thermoskl.simulation.echoes import Host, Stratum, delayed_curves, inversion, laplace_roots

GAS = 1e-3  # an effusivity so low that a layer of it holds no heat

# The constructions that are tried: a front layer, a joint, a backing, and a far side.
FACES = np.append(np.geomspace(0.03, 1.6, 34), np.inf)  # in roots of the recording's length
JOINTS = (0.5, 1.2, 2, 3.3, 5.5, 10)  # the resistance of a gap under the whole view, in that unit
SOLIDS = (0.35, 0.5, 0.6, 0.75, 1.4, 2, 4)  # the backing's effusivity
FOAMS = (0.07, 0.18)  # a backing that holds heat back as a gap does
LOSSES = (0, 0.06, 0.12, 0.2, 0.32, 0.5, 0.8, 1.3)  # Biot numbers, over the depth that heat reaches
CURVE_ERROR = 0.015  # of the mean rise in each bin, from all that the constructions leave out
COST = 5  # in chi-squared: what a far side, or a second material, must explain to be believed
DOUBT = 4  # in chi-squared, which is two standard deviations
SKIN = 0.35  # of the root of the recording's length
PARKER = 0.1388  # of thickness^2 / diffusivity: when a flashed plate's far face is half warm
GLARE = 0.1  # of the rise: the standard deviation of the lamps' reflection in the mean curve

SPREADS = np.geomspace(0.2, 25, 64)  # that are tried, in pixels over the recording's length
BANDS = np.geomspace(0.2, 2, 9)  # radians per pixel; longer waves hold the lamps' own pattern
NOISE_ERROR = 0.3  # of the variance that is estimated for the camera's noise
FADED = 0.1  # of a pattern; if less is left in the early image, it cannot be what is seen there
PATTERN_ERROR = 0.02  # of a pattern's first size, in each bin


class FarSide(NamedTuple):
    """The depth at which heat is held back under the whole view, in root seconds.

    That may be a plate's back face, a sandwich's core, or a delamination. ``least`` and ``most``
    bound it. ``most`` is infinite if the recording does not show one, and ``least`` is 0 if the
    heating is not known well enough to rule one out.
    """

    least: float = 0.0
    best: float = np.inf
    most: float = np.inf


def node_curves(bins: TimeBins) -> tuple[np.ndarray, np.ndarray]:
    """Return values of sqrt(s), and the matrix from a factor at those to the bins' rise."""
    roots = laplace_roots(bins.ages[bins.ages > 0][0], bins.duration)

    def delayed(depths: np.ndarray) -> np.ndarray:
        return bins.rise(lambda delays: np.exp(-(depths[:, None, None] ** 2) / delays))

    return roots, inversion(roots, delayed)


def fit_construction(model: ConductionModel, sound: np.ndarray) -> tuple[Host, FarSide]:
    """Return the layers that best explain the mean curve, with ``sound`` as the pixels' weights."""
    bins, reach = model.bins, np.sqrt(model.bins.duration)
    if bins.is_transmitted:
        rise = np.maximum.accumulate(_mean_rise(model))
        half_time = np.interp(rise[-1] / 2, rise, bins.ages)
        return Host([Stratum(np.sqrt(half_time / PARKER))]), FarSide()
    if isinstance(bins, VirtualFlash) or bins.unseen > 0.02 * bins.duration:
        return Host([Stratum(np.inf)]), FarSide()  # the mean curve is all that tells of the lamps
    curve = np.tensordot(model.images, sound / sound.sum(), 2).astype(float)
    roots, to_curves = node_curves(bins)
    # Lamps that lag, or an onset that is timed a little early, delay the whole curve.
    ages = bins.ages[bins.ages > 0]
    lagged = (1 / (1 + ages[0] / 2 * roots**2) - 1) @ to_curves
    # A pulse's length is known only to about a frame, and all the later rise depends on it.
    longer = replace(bins, pulse=bins.pulse + bins.sees_lamps * np.diff(ages).min() / 2)
    timing = np.array([lagged, longer.rise() - bins.rise()])
    timing *= model.filters.rise.max() / bins.rise().max()
    whitening = _whitening(_mean_errors(model, curve, sound.sum()) + timing.T @ timing)
    target, to_curves = whitening @ curve, to_curves @ whitening.T

    front, back = (reach * FACES[side] for side in np.triu_indices(len(FACES), 1))
    losses = np.array(LOSSES)[:, None, None] / reach
    backings = [(0, each) for each in (1, *SOLIDS, *FOAMS)] + [(reach * r, 1) for r in JOINTS]
    misfits = []
    for joint, backing in backings:
        host = _host(front[:, None], back[:, None], joint, backing, losses)
        curves = host.factor(roots) @ to_curves
        explained = np.maximum(curves @ target, 0) ** 2 / np.sum(curves**2, axis=-1)
        misfits.append(target @ target - explained)
    # The errors are scaled up if even the best construction fits badly.
    misfit = np.min(misfits, axis=1) / max(np.min(misfits) / 8, 1)
    joints, effusivities = np.transpose(backings)[..., None]
    cost = misfit + COST * (np.isfinite(back) + 2 * (effusivities != 1) + 3 * (joints > 0))
    kind, pair = best = np.unravel_index(cost.argmin(), cost.shape)

    is_foam, gaps = np.isin(effusivities, FOAMS), np.where(joints > 0, front, back)
    holds = np.where(is_foam, front, gaps)
    is_likely, is_possible = cost <= cost[best] + DOUBT, misfit <= misfit[best] + DOUBT
    likeliest = holds[best]
    if effusivities[kind] <= 0.5:  # so light a backing may be a gap that fits as well
        is_there = is_possible & (joints > 0) & (np.abs(np.log(front / front[pair])) < 0.3)
        if is_there.any():
            likeliest = min(likeliest, holds.flat[np.where(is_there, misfit, np.inf).argmin()])
    # Some thin skin on some gap can mimic any solid, so a shallow one must be likely to count.
    unrefuted = gaps[is_possible & (gaps > SKIN * reach) & (joints != reach * JOINTS[0])]
    far_side = unrefuted.min(initial=likeliest), likeliest, holds[is_likely].max()

    if np.isinf(likeliest) and misfits[kind][:, pair].argmin() == 0:
        # A surface that seems to lose no heat may lie on a backing that conducts less. That
        # would hide gaps, so the promise allows for one on less evidence.
        is_poorer = (effusivities < 1) & ~is_foam
        kind, pair = np.unravel_index((cost - COST * is_poorer).argmin(), cost.shape)
    loss = LOSSES[misfits[kind][:, pair].argmin()] / reach
    joint, backing = backings[kind]
    return _host(front[pair], back[pair], joint, backing, loss), FarSide(*map(float, far_side))


def sound_curves(model: ConductionModel, host: Host) -> tuple[np.ndarray, np.ndarray]:
    """Return values of sqrt(s), and the matrix from a factor of the sound rise to its bins."""
    roots, curves = node_curves(model.bins)
    if model.bins.is_transmitted:
        curves = inversion(roots, partial(delayed_curves, _mean_rise(model), model.bins.ages))
    else:
        curves *= host.factor(roots)[:, None]
    return roots, curves / (model.filters.early @ curves.sum(axis=0))


def _mean_rise(model: ConductionModel) -> np.ndarray:
    curve = model.images[:, model.present].mean(axis=1, dtype=float)
    return curve - curve[0]


def _whitening(covariance: np.ndarray) -> np.ndarray:
    """Return the matrix that makes errors independent, even for a recording with no noise."""
    variances, shapes = np.linalg.eigh(covariance)
    return (shapes / np.sqrt(np.maximum(variances, 1e-14 * variances[-1]))).T


def _host(front: Any, back: Any, joint: float, backing: float, loss: Any) -> Host:
    gap = [Stratum(GAS * joint, GAS)] if joint else []
    return Host([Stratum(front), *gap, Stratum(back - front, backing)], loss)


def _mean_errors(model: ConductionModel, curve: np.ndarray, n_pixels: float) -> np.ndarray:
    """Return the covariance of the mean curve about that of the right construction."""
    bins, filters, peak = model.bins, model.filters, np.ptp(curve)
    rise = np.maximum(curve - curve[0] + filters.rise[0], 0.02 * peak)
    clock = bins.ages / bins.duration
    glows = [bins.glow(lag * bins.duration) for lag in (0.001, 0.004, 0.015)]
    shapes = np.vstack([
        30 * peak * np.column_stack([np.ones(len(curve)), bins.steps]).T,
        GLARE * peak * np.array([bins.lit, *glows]),
        # A camera's level wanders by about as much as one reading's noise.
        filters.frame_noise * np.array([clock, clock * (1 - clock)]),
    ])  # fmt: skip
    return filters.white / n_pixels + shapes.T @ shapes + np.diag((CURVE_ERROR * rise) ** 2)


def bound_spread(cropped: ImageAnalysis, host: Host) -> tuple[float, float, float]:
    """Return how fast heat spreads sideways, in pixels per root second: at least, likely, at most.

    The likely value is one standard deviation above the best, and the bounds two from it.

    Any pattern in the absorbed heat, of paint or of a bare surface's grain, fades as it spreads.
    So each band of the early image's wavenumbers is followed through the later images. What does
    not fade is emissivity.
    """
    model, filters, residuals = cropped.model, cropped.model.filters, cropped.residuals
    if model.bins.is_transmitted:  # the pattern is on the other face
        return 0.0, np.inf, np.inf
    is_sound = cropped.coarse(cropped.is_object & (cropped.defect < 0)) > 0.5
    images = residuals.values * (-model.strength * ~is_sound)
    images += model.images
    spectra = fft.dctn(images, axes=(1, 2), norm="ortho", overwrite_x=True).reshape(len(images), -1)
    down, across = np.ix_(*(2 * np.sin(np.pi / 2 * np.arange(n) / n) for n in is_sound.shape))
    wavenumbers, early = np.hypot(down, across).ravel(), filters.early @ spectra
    roots, to_curves = node_curves(model.bins)
    spreads = SPREADS / np.sqrt(model.bins.duration)
    trials, plain = host.spreading(spreads[:, None]), host.factor(roots) @ to_curves

    misfits = np.zeros(len(spreads))
    for low, high in pairwise(BANDS):
        band = (wavenumbers >= low) & (wavenumbers < high)
        weights = np.where(band, early, 0).astype(float)
        if not (power := weights @ weights):
            continue
        # The early image's own noise is in the first bins too, and would look like a pattern.
        own_noise = band.sum() * filters.frame_noise**2 * model.bins.covariance @ filters.early
        curve = np.einsum("kp,p->k", spectra, weights) - own_noise  # with no copy in float64
        errors = power * filters.white + np.diag((PATTERN_ERROR * power * filters.rise) ** 2)
        errors += power**2 * filters.systematic + NOISE_ERROR**2 * np.outer(own_noise, own_noise)
        whitening = _whitening(errors)
        fading = trials.factor(roots, np.sqrt(weights**2 @ wavenumbers**2 / power)) @ to_curves
        fading[fading @ filters.early < FADED * (plain @ filters.early)] = 0
        designs = (whitening @ np.column_stack([each, plain]) for each in fading)
        misfits += [nnls(design, whitening @ curve)[1] ** 2 for design in designs]
    misfits /= max(misfits.min() / (len(BANDS) * len(plain) / 2), 1)
    first, last = np.flatnonzero(misfits <= misfits.min() + DOUBT)[[0, -1]]
    edges = np.r_[0, np.sqrt(spreads[1:] * spreads[:-1]), np.inf] * cropped.binning
    likely = spreads[misfits <= misfits.min() + 1][-1] * cropped.binning
    return float(edges[first]), float(likely), float(edges[last + 1])
