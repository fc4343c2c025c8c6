"""Curves of detection against depth, fitted by Bayes's rule to a few gaps of each width."""

from itertools import product

import numpy as np
from scipy.special import expit

# The curves that are thought possible: how gradually they fall with the logarithm of the depth,
# and where they level off, each with its prior probability. None is sharper than planting is exact.
SOFTNESS = {0.06: 0.4, 0.1: 0.35, 0.17: 0.25}
CEILINGS = {0.995: 0.95, 0.6: 0.05}
# A model that sees the whole view may find gaps deeper in a crowd than alone, by this logarithm.
CROWDING = {0: 0.7, 0.15: 0.18, 0.3: 0.12}
SHAPES = list(product(SOFTNESS, CROWDING))
BY_CHANCE = 0.002  # that a gap is flagged however deep it is
SURPRISE = 0.01  # the weight of a width's being much harder or easier than its neighbours imply


class Staircase:
    """Proposes depths to try for gaps of some ``widths``, and learns from what became of them.

    The widths inform each other: they share one of `SHAPES`, and a wider gap is expected to be
    found no less deep, and at most as much deeper as it is wider. ``guess`` is the prior's centre
    for the widest. Each method takes the ``number`` of a width.
    """

    def __init__(self, widths: np.ndarray, depths: np.ndarray, guess: float) -> None:
        self.widths, self.depths = widths, depths
        self.trials: list[list[tuple[float, float]]] = [[] for _ in widths]
        # The logarithm of the depth at which half of the lone gaps are found.
        self._halfway = np.linspace(np.log(depths[0]) - 1, np.log(depths[-1]) + 0.7, 100)
        shape = (len(widths), len(SHAPES), 1, len(self._halfway))
        self._evidence = np.ones(shape) * np.array([*CEILINGS.values()])[:, None]
        self._evidence[-1] *= np.reshape([SOFTNESS[a] * CROWDING[b] for a, b in SHAPES], (-1, 1, 1))
        self._evidence[-1] /= (1 + (self._halfway - np.log(guess)) ** 2 / 0.6) ** 2
        gains = self._halfway - self._halfway[:, None]
        most = np.log(widths[-1] / widths[0]) / max(len(widths) - 1, 1)
        self._link = SURPRISE + np.exp(-np.abs(gains - gains.clip(0, most)) / 0.1)

    def record(self, number: int, depth: float, size: float, is_crowded: bool = False) -> None:
        """Note a gap's ``size`` as found, over its true one; 0 for a miss."""
        chances = self._chances(depth, is_crowded)
        self._evidence[number] *= chances if size else 1 - chances
        self.trials[number].append((depth, size))

    def propose(self, number: int, count: int) -> np.ndarray:
        """Return depths to try, spread over those at which most gaps may still be found."""
        shares = np.cumsum(self._belief(number).sum(axis=(0, 1)))
        halfway = np.interp((np.arange(count) + 0.5) / count, shares / shares[-1], self._halfway)
        # Every third is easy, to tell a limit of depth from gaps being missed at any depth.
        ease = np.where((len(self.trials[number]) + np.arange(count)) % 3 == 2, 0.65, 0.93)
        return np.clip(ease * np.exp(halfway), self.depths[0], self.depths[-1])

    def depth_at(self, number: int, rate: float) -> float:
        """Return the depth at which lone gaps are found at this rate; no deeper than any was."""
        belief = self._belief(number)
        rates = np.tensordot(self._chances(self.depths[:, None, None, None]), belief, 3)
        rates /= belief.sum()
        deepest = max((depth for depth, size in self.trials[number] if size), default=0)
        return float(min(np.interp(-rate, -rates, self.depths, left=0), deepest))

    def _chances(self, depth: float | np.ndarray, is_crowded: bool = False) -> np.ndarray:
        softness, crowding = np.array(SHAPES).T[..., None, None]
        falls = expit((self._halfway + is_crowded * crowding - np.log(depth)) / softness)
        return BY_CHANCE + np.array([*CEILINGS])[:, None] * falls

    def _belief(self, number: int) -> np.ndarray:
        """Return one width's posterior, by passing messages along the chain from both ends."""
        each = self._evidence.sum(axis=2)
        from_narrower = from_wider = np.ones_like(each[0])
        for evidence in each[:number]:
            from_narrower = (from_narrower * evidence) @ self._link
        for evidence in each[:number:-1]:
            from_wider = (from_wider * evidence) @ self._link.T
        return self._evidence[number] * (from_narrower * from_wider)[:, None]
