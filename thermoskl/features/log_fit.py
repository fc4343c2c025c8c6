"""Least squares of ln T on powers of ln t, without the bias that noise gives a logarithm."""

import cv2
import numpy as np
from numpy.polynomial import chebyshev

from thermoskl._streaming.blocks import finite_pixels, float_dtype, map_blocks, project, take_pixels
from thermoskl._streaming.threads import one_thread
from thermoskl.core.time_grid import mix_frames, run_weights

# Noise lowers the mean of ln T by 1 / (2 SNR^2). Above this signal-to-noise ratio, that changes no
# slope by more than 0.005, and the plain logarithm serves.
CLEAR_SNR = 10
N_LAST = 64  # frames that show a curve's noise
N_SMOOTH = 4  # terms of the polynomial that is the signal in those frames


class LogFit:
    """A polynomial in ln t for the logarithm of each curve, less a ``level`` or one for each.

    ``terms``, (n_pixels, degree + 1), are of Chebyshev polynomials, which float32 fits well.
    """

    def __init__(
        self, curves: np.ndarray, times: np.ndarray, degree: int, level: float | np.ndarray
    ) -> None:
        self.degree, dtype = degree, float_dtype(curves)
        first, last = np.log([times[0], times[-1]])
        self.centre, self.radius = (first + last) / 2, (last - first) / 2 or 1.0
        levels = np.broadcast_to(np.asarray(level, dtype), len(curves))
        end, noise = _end_and_noise(curves, times)
        with np.errstate(invalid="ignore"):
            is_faint = np.minimum(curves[:, 0], end) - levels < CLEAR_SNR * noise
        self.terms = np.empty((len(curves), degree + 1), dtype, order="F")
        if not is_faint.all():
            self.terms = self._fit_frames(curves, times, levels if np.any(level) else None)
            is_faint |= ~finite_pixels(self.terms)
        if is_faint.any():
            # Picking out scattered curves is about 50 times slower than reading all in order.
            rows = np.flatnonzero(is_faint)
            is_few = len(rows) < len(curves) / 50
            some, read = (take_pixels(curves, rows), rows) if is_few else (curves, slice(None))
            terms = self._fit_means(some, times, levels[read], noise[read])
            self.terms[rows] = terms[is_faint[read]]

    def _basis(self, times: np.ndarray, derivative: int = 0) -> np.ndarray:
        """Return the polynomials, or their derivatives in ln t, as (n_times, degree + 1)."""
        members = chebyshev.chebder(np.eye(self.degree + 1), derivative, 1 / self.radius)
        scaled = (np.log(times) - self.centre) / self.radius
        return chebyshev.chebvander(scaled, len(members) - 1) @ members

    def _fit_frames(
        self, curves: np.ndarray, times: np.ndarray, levels: np.ndarray | None
    ) -> np.ndarray:
        """Fit the logarithm of every frame. A curve that reaches zero gets NaN."""

        def take_logs(tile: np.ndarray, out: np.ndarray, pixels: slice) -> None:
            rise = tile if levels is None else np.subtract(tile, levels[pixels], out=out)
            if rise.dtype == np.float32 and cv2.ipp.useIPP():
                # Intel's logarithm is as exact as numpy's, and without AVX-512 four times as fast.
                cv2.log(*((rise, out) if out.strides[1] == out.itemsize else (rise.T, out.T)))
            else:
                np.log(rise, out=out, dtype=out.dtype)

        with one_thread():
            solve = np.linalg.pinv(self._basis(times))
        return project(curves, solve.T, take_logs)

    def _fit_means(
        self, curves: np.ndarray, times: np.ndarray, levels: np.ndarray, noise: np.ndarray
    ) -> np.ndarray:
        """Fit the logarithms of runs of frames that are equally long in ln t."""
        edges = np.geomspace(times[0], times[-1], 4 * (self.degree + 3))[:-1]
        starts = np.unique(np.searchsorted(times, edges * (1 - 1e-12)))
        if len(starts) <= self.degree:
            starts = np.arange(len(times))
        counts = np.diff(starts, append=len(times))
        runs, root = run_weights(starts, starts + counts, len(times)), np.sqrt(counts)
        solve = np.linalg.pinv(runs @ self._basis(times) * root[:, None]) * root

        all_means = mix_frames(curves, runs, levels).T
        terms = np.empty((len(solve), len(curves)), all_means.dtype)

        @np.errstate(invalid="ignore", over="ignore")
        def work(pixels: slice) -> None:
            # For a mean m of variance v, (m + sqrt(m^2 + 2 v)) / 2 is always positive, and its
            # logarithm is unbiased to second order. For m < 0, the quotient keeps its precision.
            means = all_means[:, pixels].astype(np.float64)
            floor = (1e-6 * np.abs(means).max(axis=0)) ** 2 + 1e-60
            spread = 2 * np.maximum(noise[pixels] ** 2, floor) / counts[:, None]
            large = np.abs(means) + np.sqrt(means**2 + spread)
            terms[:, pixels] = solve @ np.log(np.where(means > 0, large, spread / large) / 2)

        map_blocks(work, all_means.T, 2048)
        return terms.T

    def coefficients(self) -> np.ndarray:
        """Return the coefficients of 1, ln t, (ln t)^2 and so on, (n_pixels, degree + 1)."""
        nodes = self.centre + self.radius * chebyshev.chebpts1(self.degree + 1)
        with one_thread():
            change = np.linalg.solve(np.vander(nodes, increasing=True), self._basis(np.exp(nodes)))
            return (change @ self.terms.T).astype(self.terms.dtype).T

    def at(self, times: np.ndarray, derivative: int) -> np.ndarray:
        """Return the fitted T, or a derivative of ln T in ln t, as (n_pixels, n_times)."""
        basis = self._basis(times, derivative).astype(self.terms.dtype)
        cube = np.empty((len(times), len(self.terms)), self.terms.dtype)

        def work(pixels: slice) -> None:
            np.matmul(basis, self.terms[pixels].T, out=cube[:, pixels])
            if derivative == 0:
                np.exp(cube[:, pixels], out=cube[:, pixels])

        map_blocks(work, cube.T)
        return cube.T


def _end_and_noise(curves: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each curve's last value and its noise, from a smooth fit to the last frames."""
    n_last, dtype = min(N_LAST, len(times) // 2), float_dtype(curves)
    end, noise = curves[:, -1].astype(dtype), np.zeros(len(curves), dtype)
    if n_last <= N_SMOOTH:
        return end, noise
    smooth = np.linalg.qr(np.vander(np.log(times[-n_last:] / times[-1]), N_SMOOTH)).Q.astype(dtype)

    @np.errstate(invalid="ignore", over="ignore")
    def work(pixels: slice) -> None:
        last = curves[pixels, -n_last:].T - end[pixels]
        fitted = smooth @ (smooth.T @ last)
        last -= fitted
        end[pixels] += fitted[-1]
        noise[pixels] = np.sqrt(np.einsum("fp,fp->p", last, last) / (n_last - N_SMOOTH))

    map_blocks(work, curves[:, -n_last:], 2048)
    return end, noise
