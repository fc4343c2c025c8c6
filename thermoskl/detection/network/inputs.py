"""What the network sees of a recording: images that mean the same under any heating and camera."""

import numpy as np

from thermoskl._streaming.blocks import TILE_SIZE
from thermoskl.detection.physics.diffusion import DARKEST, diffusion_blur, sparse
from thermoskl.detection.physics.matched_filters import N_DEPTHS, MatchedFilters
from thermoskl.detection.physics.residuals import ConductionModel, Residuals, grain, masked_areas
from thermoskl.detection.physics.virtual_flash import VirtualFlash

N_MOMENTS = 12  # of the residual curve
# Those at which the response to a flash is estimated, as shares of the recording's length.
DELAYS = np.geomspace(0.003, 0.9, 10)
N_CONTRASTS = 2 * N_DEPTHS + N_MOMENTS  # the first inputs, which compare pixels with each other
N_INPUTS = N_CONTRASTS + len(DELAYS) + 18
LIMIT = 7.9  # on every input, either way


def network_inputs(model: ConductionModel, residuals: Residuals) -> np.ndarray:
    """Return the network's input, (N_INPUTS, height, width). Changing it calls for retraining.

    The residuals rest on a fit to the pixels that agree most, which may be a large defect's. So
    there are also images from which only the pigments have been removed, and among them each
    pixel's response to a flash, against a thick solid's. Every ratio goes through ``asinh``, which
    keeps a faint contrast and tames a glaring one.
    """
    bins, filters, strength = model.bins, model.filters, model.strength
    moments = _moments(bins.ages > 0)
    rise = np.maximum(moments @ filters.rise, 0.05 * filters.rise.max())[:, None]
    coolest = np.arange(len(bins.ages)) == filters.rise.argmin()
    # Reflected lamps may add several times a thin gap's echo, and do so by the colour of the paint.
    changes = moments @ filters.cleaning(filters.systematic)
    responses = filters.flash_response(DELAYS * bins.duration)
    departures = responses - np.outer(responses @ filters.rise, filters.early)

    def apply(weights: np.ndarray, images: np.ndarray) -> np.ndarray:
        return np.tensordot(weights.astype(np.float32), images, 1)

    def pigment_free(weights: np.ndarray) -> np.ndarray:
        lateral = apply(weights @ residuals.lateral, model.blurs)
        if bins.is_transmitted:  # some of that heat has spread further than the widest blur
            lateral += apply(weights, residuals.uniform)[:, None, None] * (1 / strength - 1)
        return apply(weights, model.images) / strength - lateral

    matched, abruptness = filters.match() / 0.03, _abruptness(residuals.values, filters)
    plain = pigment_free(matched)
    plain -= np.median(sparse(plain)[:, sparse(model.present)], axis=1)[:, None, None]
    # From behind, pale paint shades the early image just as a gap does; only the delay tells.
    detail = 0 * strength if bins.is_transmitted else model.early / strength - 1
    clutter = np.maximum(residuals.clutter, 5e-4)
    ratios = [
        plain,
        residuals.contrasts / 0.002,
        apply(changes / (0.015 * rise), residuals.values),
        pigment_free(departures / 0.1),
        apply((matched @ residuals.lateral)[[2, 6]] / 3, model.blurs),
        [10 * detail, 10 * np.log(model.emissivity)],
        model.images[coolest] * np.float32(20 / np.ptp(filters.rise)),
        abruptness,
    ]
    settings = [
        2 * min(bins.pulse / bins.duration, 1) ** 0.5,
        bins.has_cold,
        3 * (bins.unseen / bins.duration) ** 0.5,
        *np.log(clutter[[2, 6]] / 0.02) / 2,
        np.log(model.width.mean() / 3),
        np.log(bins.ages[bins.ages > 0][0] / bins.duration / 0.01) / 2,
        2 * isinstance(bins, VirtualFlash),
        2 * bins.is_transmitted,
    ]
    inputs = np.empty((N_INPUTS, *strength.shape), np.float32)
    tamed, (light, holes), constants = np.split(inputs, [-len(settings) - 2, -len(settings)])
    np.concatenate(ratios, out=tamed)
    del ratios, plain
    # A noisy image must stay in the linear part of asinh, or the network could not average it.
    noisy, floors = inputs[:N_CONTRASTS], np.repeat([0.7, 0.25], [2 * N_DEPTHS, N_MOMENTS])
    noisy /= np.hypot(floors, 1.4 * grain(noisy, model.present)).astype(np.float32)[:, None, None]
    np.arcsinh(tamed, out=tamed)
    light[:], holes[:] = 2 * np.log(np.maximum(strength, DARKEST)), 0
    constants[:] = np.reshape(settings, (-1, 1, 1))
    if not model.present.all():
        absent = masked_areas(model.present)
        tamed[:, absent], light[absent], holes[absent] = 0, 0, 2
    return np.clip(inputs, -LIMIT, LIMIT, out=inputs)


def _abruptness(values: np.ndarray, filters: MatchedFilters) -> np.ndarray:
    """Return two images of what comes and goes too fast for an echo, as a reflection does.

    The first is its size, and the second its share of each residual curve.
    """
    errors = np.sqrt(np.diag(filters.noise))
    smooth = filters.nuisance + filters.echoes.T @ filters.echoes
    coarse = diffusion_blur(values, 1.2).reshape(len(values), -1)
    energies, n_bands = [], 1 + coarse.size // TILE_SIZE
    for explained in smooth, filters.nuisance:
        strengths, shapes = np.linalg.eigh(explained / np.outer(errors, errors))
        rest = (shapes / np.sqrt(1 + np.abs(strengths))).T / errors
        bands = (rest.astype(np.float32) @ band for band in np.array_split(coarse, n_bands, axis=1))
        energy = np.concatenate([np.einsum("kp,kp->p", parts, parts) for parts in bands])
        energies.append(energy.reshape(values.shape[1:]))
    usual = np.median(sparse(energies[0])) + 1
    abrupt = np.maximum(energies[0] / usual - 1, 0)
    return np.array([np.sqrt(abrupt), 20 * abrupt / (energies[1] / usual + 10)])


def _moments(hot: np.ndarray) -> np.ndarray:
    """Return weights, (N_MOMENTS, n_bins), that resample the hot bins; more finely when late."""
    places = np.cumsum(hot) - 1.0
    centres = np.linspace(0, 1, N_MOMENTS) ** 0.7 * places[-1]
    reach = np.maximum(0.7 * np.gradient(centres), 1)
    weights = np.maximum(1 - np.abs(places - centres[:, None]) / reach[:, None], 0) * hot
    return weights / weights.sum(axis=1, keepdims=True)
