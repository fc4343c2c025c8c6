"""What a buried inclusion adds to a surface's temperature, whatever the heating.

The work is done on Laplace transforms, at a few real values of p = sqrt(s). A depth is divided by
the root of the diffusivity, and so is in root seconds. Effusivities are relative to the front
layer's. An inclusion is taken for a sheet at its top that reflects heat as the whole of it does,
and the heat that flows around that sheet is solved for in three dimensions.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import scipy  # which loads signal only when it is used
from scipy import fft, special
from scipy.sparse.linalg import LinearOperator, cg

ROOT_RATIO = 1.45  # from one value of p to the next
N_STEPS = 2**15  # of the even time axis on which curves are convolved
SMOOTHING = 2e-4  # of the inversion: errors in a transform that are smaller are not amplified
DISTANCES = np.linspace(0, 8, 513)  # from the centre of a disc, in its radii


class Stratum(NamedTuple):
    """A layer. Heat spreads in it by ``spread`` pixels per root second, down and across."""

    thickness: Any
    effusivity: Any = 1.0
    spread: tuple[float, float] = (0.0, 0.0)


class Host(NamedTuple):
    """Sound material: its layers from the front, and each face's loss over the effusivity."""

    strata: Sequence[Stratum]
    loss: Any = 0.0

    def between(self, top: float, bottom: float = np.inf) -> list[Stratum]:
        """Return what lies between two depths."""
        faces = np.cumsum([0, *(stratum.thickness for stratum in self.strata)]).clip(top, bottom)
        parts = zip(self.strata, faces, faces[1:], strict=False)
        return [each._replace(thickness=end - start) for each, start, end in parts if end > start]

    def spreading(self, spread: Any) -> "Host":
        """Return these layers with one sideways spread."""
        return Host([each._replace(spread=(spread, spread)) for each in self.strata], self.loss)

    def factor(self, roots: np.ndarray, wavenumber: Any = 0) -> np.ndarray:
        """Return the transform of the surface's rise, over that of a thick solid with no loss.

        With a ``wavenumber`` in radians per pixel, it is that of a pattern in the absorbed heat.
        """
        admittance, _ = _across(self.strata[::-1], roots, self.loss, (wavenumber, 0))
        return roots / (self.loss + admittance)


def laplace_roots(first: float, last: float) -> np.ndarray:
    """Return the values of p that describe a curve from ``first`` to ``last`` seconds."""
    return np.exp(np.arange(np.log(0.2 / last**0.5), np.log(3 / first**0.5), np.log(ROOT_RATIO)))


def inversion(roots: np.ndarray, delayed: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Return the matrix, (n_roots, n_samples), that turns a factor at ``roots`` into a curve.

    ``delayed(depths)`` gives a curve for each factor exp(-2 p depth), which is the echo from that
    depth. Any factor is written as a sum of those.
    """
    depths = np.append(0, np.geomspace(0.1 / roots[-1], 3 / roots[0], 4 * len(roots)))
    left, sizes, right = np.linalg.svd(np.exp(-2 * np.outer(roots, depths)), full_matrices=False)
    return (left * (sizes / (sizes**2 + SMOOTHING**2))) @ right @ delayed(depths)


def delayed_curves(curve: np.ndarray, ages: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """Return a curve's echo from each depth, (n_depths, n_frames)."""
    is_hot, edges = ages > 0, np.linspace(0, ages[-1], N_STEPS + 1)
    middles = ((np.sqrt(edges[1:]) + np.sqrt(edges[:-1])) / 2) ** 2
    # The rise times the root of the age is level after a flash, even before the first frame.
    fine = np.interp(middles, ages[is_hot], curve[is_hot] * np.sqrt(ages[is_hot])) / middles**0.5
    arrived = special.erfc(depths[:, None] / np.sqrt(edges[1:]))
    kernels = np.diff(arrived, prepend=0)
    echoes = scipy.signal.fftconvolve(fine[None], kernels, axes=1)[:, :N_STEPS]
    return np.array([np.interp(ages, edges[1:], echo, left=0) for echo in echoes])


def inclusion_echo(
    cover: np.ndarray,
    host: Host,
    depths: tuple[float, float],
    insert: Stratum,
    roots: np.ndarray,
    is_transmitted: bool = False,
) -> np.ndarray:
    """Return what an inclusion adds, as a factor of the sound rise, (n_roots, height, width).

    ``cover`` is the share of each pixel under which ``insert`` replaces the host between two
    ``depths``. The heating is even, and comes from the far face if it ``is_transmitted``.
    """
    waves = np.ix_(*(np.pi * np.arange(n) / n for n in cover.shape))
    stiffness, transfer = _sheet(host, depths, insert, roots, waves, is_transmitted)
    return _images(transfer * _spectra(_solve_sheet(np.sqrt(cover), stiffness)))


def disc_echo(
    radius: float,
    host: Host,
    depths: tuple[float, float],
    insert: Stratum,
    roots: np.ndarray,
    is_transmitted: bool = False,
) -> np.ndarray:
    """Return a round gap's `inclusion_echo` at each of `DISTANCES`, (n_roots, n_distances).

    ``radius`` is in pixels, and heat must spread alike down and across. The symmetry leaves only a
    few unknowns, which Galerkin's method finds.
    """
    disc = _unit_disc()
    waves = disc.wavenumbers[None] / radius, np.zeros((1, 1))
    stiffness, transfer = _sheet(host, depths, insert, roots, waves, is_transmitted)
    systems = disc.overlaps + (disc.spectra * stiffness) @ disc.spectra.T
    sources = np.linalg.solve(systems, disc.areas[:, None]).mT @ disc.spectra
    pixel = np.exp(-(waves[0] ** 2) / 24)  # a square pixel blurs with a variance of 1 / 12
    return (sources * transfer * pixel)[:, 0] @ disc.modes


class _Disc(NamedTuple):
    """Shapes of the source in a unit disc, and the Bessel modes of the cylinder around it."""

    wavenumbers: np.ndarray
    modes: np.ndarray
    spectra: np.ndarray
    overlaps: np.ndarray
    areas: np.ndarray


@cache
def _unit_disc(n_shapes: int = 6, n_modes: int = 120) -> _Disc:
    rim = DISTANCES[-1]
    wavenumbers = np.append(0, special.jn_zeros(1, n_modes - 1)) / rim
    norms = rim * np.abs(special.j0(wavenumbers * rim)) / np.sqrt(2)

    def modes(radii: np.ndarray) -> np.ndarray:
        return special.j0(np.outer(wavenumbers, radii)) / norms[:, None]

    # The shapes fall to zero at the edge as a root does, as the jump across a crack does.
    step = np.pi / 2 / n_modes
    angles = step * (np.arange(n_modes) + 0.5)
    shapes = np.sin(np.outer(2 * np.arange(n_shapes) + 1, angles))
    weighted = shapes * np.cos(angles) * np.sin(angles) * step
    spectra = weighted @ modes(np.cos(angles)).T
    return _Disc(wavenumbers, modes(DISTANCES), spectra, weighted @ shapes.T, weighted.sum(axis=1))


def _sheet(
    host: Host,
    depths: tuple[float, float],
    insert: Stratum,
    roots: np.ndarray,
    waves: Sequence[np.ndarray],
    is_transmitted: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Return how a sheet's source acts on itself and on the surface, at each root and wavenumber.

    The first of the ``waves`` must be zero.
    """
    p = roots[:, None, None]
    upwards, passed = _across(host.between(0, depths[0]), p, host.loss, waves)
    downwards, _ = _across(host.between(depths[0])[::-1], p, host.loss, waves)
    upwards, passed, downwards = np.broadcast_arrays(upwards, passed, downwards, *waves)[:3]
    above, through, sound = (a[:, :1, :1] for a in (upwards, passed, downwards))
    flawed, _ = _across([*host.between(depths[1])[::-1], insert], p, host.loss)

    # The sheet is a resistance if the inclusion holds heat back, and else a sink.
    resists, total = flawed < sound, upwards + downwards
    size = np.where(resists, 1 / flawed - 1 / sound, flawed - sound)
    stiffness = size * np.where(resists, upwards * downwards, 1) / total
    flux = -above if is_transmitted else sound
    temperature = (
        1 / through if is_transmitted else through / (host.factor(p) / p * (above + sound))
    )
    drive = size * temperature * np.where(resists, flux, -1)
    return stiffness, drive * passed * np.where(resists, downwards, 1) / total


def _across(
    strata: Sequence[Stratum], p: np.ndarray, beyond: Any, waves: Sequence[Any] = (0, 0)
) -> tuple[np.ndarray, np.ndarray]:
    """Return the admittance of layers, the farthest first, and the far face's share of the rise."""
    admittance, passed = beyond + 0 * p, np.ones_like(p)
    for thickness, effusivity, spread in strata:
        q = np.sqrt(p**2 + (spread[0] * waves[0]) ** 2 + (spread[1] * waves[1]) ** 2)
        decay = np.exp(-np.minimum(q * thickness, 60))
        tanh = (1 - decay**2) / (1 + decay**2)
        loading = 1 + admittance * tanh / (effusivity * q)
        passed = passed * 2 * decay / ((1 + decay**2) * loading)
        admittance = (admittance + effusivity * q * tanh) / loading
    return admittance, passed


def _solve_sheet(mask: np.ndarray, stiffness: np.ndarray) -> np.ndarray:
    """Solve ``source = mask^2 (1 - stiffness * source)``, where ``*`` acts on cosine spectra."""
    # Scaled so that every root's solution is near 1, and so is found to the same precision.
    scale, shape = 1 + stiffness[:, :1, :1], stiffness.shape
    inside = mask > 0

    def operator(local: Any, spectral: np.ndarray, weights: np.ndarray) -> LinearOperator:
        def apply(vector: np.ndarray) -> np.ndarray:
            images = vector.reshape(shape)
            return (
                local * images + weights * _images(spectral * _spectra(weights * images))
            ).ravel()

        return LinearOperator((stiffness.size,) * 2, apply, dtype=float)

    system = operator(1 / scale, stiffness / scale, mask)
    nearly_inverse = operator(0, scale / (1 + stiffness), inside)
    solution, _ = cg(system, np.broadcast_to(mask, shape).ravel(), M=nearly_inverse, rtol=3e-3)
    return mask * solution.reshape(shape) / scale


def _spectra(images: np.ndarray) -> np.ndarray:
    return fft.dctn(images, axes=(-2, -1), norm="ortho")


def _images(spectra: np.ndarray) -> np.ndarray:
    return fft.idctn(spectra, axes=(-2, -1), norm="ortho", overwrite_x=True)
