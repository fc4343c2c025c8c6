"""Principal components of all the pixels' curves, without a copy of the cube.

The "covariance" solver decomposes the frames' full covariance. The "lanczos" solver starts from a
sketch of all the curves, and multiplies by the covariance, pass by pass, until it converges.
"""

import numpy as np
from scipy import linalg

from thermoskl._streaming.blocks import (
    TILE_SIZE,
    float_dtype,
    map_blocks,
    over_pixels,
    project,
    split,
    take_pixels,
    tiles,
)
from thermoskl._streaming.threads import one_thread
from thermoskl.core.table import Table
from thermoskl.features.sketch import Sketch, inverse_root, leading_axes, score_curves, standardized

N_KNOTS = 26  # of the sketch
N_SPARE = 3  # directions that are followed beyond the wanted ones
N_ROUGH = 256  # of the roughest curves, in which a small pattern that the sketch misses would be
FAINT_PASSES = 3  # with fewer, a faint pattern that is rough in time can pass for noise
MAX_PASSES = 8  # after which the full covariance is the quicker way
MAX_ANGLE = 0.02  # radians that a component may lie from the exact one, as its residual tells


class Covariance:
    """The covariance between the frames of a table's standardised curves, less the faulty ones.

    A curve is standardised as ``(z - mean) / scale``, z being the curve or its z-score. ``mean``
    is a sample's until a solver has run, which also sets ``trace``, the total variance.
    """

    def __init__(
        self, table: Table, n_components: int, standardize: str | None, will_iterate: bool
    ) -> None:
        self.n_components, self.n_sampled = n_components, len(table.working_curves)
        self.curves, self.dtype = table.values, float_dtype(table.values)
        self.per_pixel, self.per_frame = standardize == "pixel", standardize == "frame"
        n_axes, n_knots = (n_components + N_SPARE, N_KNOTS) if will_iterate else (N_SPARE, 1)
        self.sketch = Sketch(table, n_axes, n_knots, self.per_pixel)
        self.mean, self.scale = self.sketch.origin, np.ones(table.values.shape[1])
        self.is_working = ~self.sketch.faulty_pixels(table)
        self.count = int(self.is_working.sum())

    def decompose(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the largest eigenvalues, and their eigenvectors as columns."""
        n_pixels, n_frames = self.curves.shape

        def work(share: slice) -> np.ndarray:
            totals = np.zeros((n_frames + 1, n_frames))  # the sum, then the sum of products
            for pixels in split(share.stop - share.start, max(1024, TILE_SIZE // n_frames)):
                block = standardized(self.curves[share][pixels], self.mean, self.per_pixel)
                block[:, ~self.is_working[share][pixels]] = 0
                totals[0] += block @ np.ones(block.shape[1], self.dtype)
                totals[1:] += block @ block.T
            return totals

        totals = np.sum(map_blocks(work, self.curves, max(4096, -(-n_pixels // 4))), axis=0)
        shift = totals[0] / self.count
        matrix = (totals[1:] - np.outer(totals[0], shift)) / max(self.count - 1, 1)
        if self.per_frame:
            self.scale = 1 / inverse_root(matrix.diagonal() * (1 - 1 / self.count))
            matrix /= np.outer(self.scale, self.scale)
        self.mean, self.trace = self.mean + shift, max(float(matrix.trace()), 0)
        with one_thread():
            wanted = [n_frames - self.n_components, n_frames - 1]
            variances, axes = linalg.eigh(matrix, subset_by_index=wanted)
        return variances[::-1], axes[:, ::-1]

    def _weigh(self, weights: np.ndarray) -> np.ndarray:
        """Return weighted sums of the working curves, (n_frames, k), from (n_pixels, k) weights.

        They are of z-scores if ``per_pixel``, and else of the curves less ``mean``.
        """
        shares = (weights * (self.sketch.gains * self.is_working)[:, None]).astype(self.dtype)
        mean = self.mean.astype(self.dtype)

        def work(pixels: slice) -> np.ndarray:
            total, origins = np.empty((len(mean), shares.shape[1])), self.curves[pixels, -1]
            for frames, tile, scratch in tiles(self.curves, pixels):
                origin = origins if self.per_pixel else mean[frames, None]
                np.subtract(tile, origin, out=scratch, dtype=self.dtype)
                total[frames] = over_pixels(shares[pixels].T, scratch).T
            return total

        total = np.sum(map_blocks(work, self.curves, 4096), axis=0)
        return total - total.mean(axis=0) if self.per_pixel else total

    def _multiply(self, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return ``covariance @ directions``, the scores on them, and the error of ``mean``."""
        if self.per_pixel:
            scores = project(self.curves, directions - directions.mean(axis=0))
            scores *= self.sketch.gains[:, None]
        else:
            scores = score_curves(self.curves, directions, self.mean, False)[0]
        scores -= scores.mean(axis=0, dtype=np.float64, where=self.is_working[:, None])
        sums = self._weigh(np.column_stack([scores, np.ones(len(scores), self.dtype)]))
        shift = sums[:, -1] / self.count - (self.mean if self.per_pixel else 0)
        return sums[:, :-1] / max(self.count - 1, 1), scores, shift

    def lanczos(self) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """Return the same by the block Lanczos method, with the scores; or None if it is slow.

        It waits for each component that has more variance than noise alone would reach.
        """
        n_frames, n_components = len(self.mean), self.n_components
        basis, products, scores = np.empty((n_frames, 0)), np.empty((n_frames, 0)), []
        new = self._first_directions(n_components + N_SPARE)
        # The largest eigenvalue of white noise is at this edge (Marchenko and Pastur's law). Where
        # pixels differ in noise, they count as fewer.
        noises = self.sketch.remainders[self.is_working].astype(np.float64)
        noises = np.minimum(noises, np.quantile(noises, 0.99)) + np.finfo(np.float32).tiny
        edge = (1 + np.sqrt(n_frames * (noises @ noises)) / noises.sum()) ** 2
        # The sketch's sample shows any pattern that stands well out of the sample's own noise.
        obvious = 2 * (1 + np.sqrt(n_frames / self.n_sampled)) ** 2
        squares = self.sketch.squares.sum(dtype=np.float64, where=self.is_working)
        for n_passes in range(1, MAX_PASSES + 1):
            with one_thread():
                new = np.linalg.qr(np.hstack([basis, new])).Q[:, basis.shape[1] :]
            product, new_scores, shift = self._multiply(new)
            self.trace = max(squares - self.count * shift @ shift, 0) / max(self.count - 1, 1)
            basis, products = np.hstack([basis, new]), np.hstack([products, product])
            scores.append(new_scores)
            with one_thread():
                variances, rotation = np.linalg.eigh(basis.T @ products)
                n_left = n_frames - len(variances)
                noise = max(self.trace - variances.sum(), 0) / max(n_left, 1)
                variances, rotation = variances[::-1], rotation[:, ::-1]
                residuals = products @ rotation - basis @ rotation * variances
                is_open = np.linalg.norm(residuals, axis=0) > MAX_ANGLE * (variances - noise)
                is_open &= variances > edge * noise
                is_sure = n_passes >= FAINT_PASSES or variances[n_components - 1] > obvious * noise
                if n_left == 0 or (is_sure and not is_open[:n_components].any()):
                    wanted = rotation[:, :n_components]
                    turned = wanted.T.astype(self.dtype) @ np.hstack(scores).T
                    self.mean = self.mean + shift
                    return variances[:n_components], basis @ wanted, turned.T
            new = residuals[:, : n_components + N_SPARE]
        return None

    def _first_directions(self, count: int) -> np.ndarray:
        """Return the components of the sketch, and those of the curves that it misses most."""
        sketch = self.sketch
        mean = sketch.points.mean(axis=0, where=self.is_working[:, None])

        def scatter(pixels: slice) -> np.ndarray:
            points = np.subtract(sketch.points[pixels][self.is_working[pixels]], mean, dtype=float)
            return points.T @ points

        missed = sketch.remainders * self.is_working / sketch.gains**2
        roughest = np.sort(np.argsort(-missed)[: max(N_ROUGH, count)])
        rough = standardized(take_pixels(self.curves, roughest), self.mean, self.per_pixel)
        total = np.sum(map_blocks(scatter, sketch.points, 4096), axis=0)
        with one_thread():
            smooth = sketch.axes.T @ np.linalg.eigh(total)[1][:, : -count - 1 : -1]
            rough = rough - sketch.axes.T @ (sketch.axes @ rough)
            return np.hstack([smooth, leading_axes(rough, max(N_SPARE, count - smooth.shape[1]))])
