"""Search for the panes' types, weigh each number of types, and give known types to new panes."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy import optimize, special
from scipy.cluster import hierarchy, vq

from thermoskl.glass.mixture import SLOPE, SLOPE_SPREAD, Grouping, Mixture, Panes, Types

MAX_LINKED = 200  # panes in a start's tree, whose cost is quadratic
# The slopes that the search starts from, each with its weight for the thickness.
STARTS = (SLOPE, 0.3), (SLOPE + SLOPE_SPREAD, 0.1), (SLOPE - SLOPE_SPREAD, 0.1)
N_RIVALS = 30  # groupings that have a say in the confidence
CAUTION = 1.5  # divides their log evidence, since the model is never quite right
OUT_OF_REACH = 12.0  # log evidence behind the best, per 30 panes, at which refining stops


class _Search:
    """Scores groupings of one mixture's panes, and remembers them."""

    def __init__(self, mixture: Mixture, max_types: int) -> None:
        self.mixture, self.max_types = mixture, max_types
        self.seen: set[bytes] = set()
        self.best: dict[int, Grouping] = {}
        self.leaders: list[Grouping] = []

    def refine(self, labels: np.ndarray, n_rounds: int = 6) -> None:
        """Refit the types and move the panes in turn, until a grouping comes up again."""
        for _ in range(n_rounds):
            _, first, labels = np.unique(labels, return_index=True, return_inverse=True)
            if len(first) > self.max_types or (key := first[labels].tobytes()) in self.seen:
                return
            self.seen.add(key)
            found = Grouping(self.mixture, labels)
            self.leaders = sorted([*self.leaders, found], key=lambda one: -one.log_evidence)[
                :N_RIVALS
            ]
            if found.log_evidence > self.best.setdefault(found.n_types, found).log_evidence:
                self.best[found.n_types] = found
            if found.log_evidence < self.leaders[0].log_evidence - OUT_OF_REACH * (
                1 + len(labels) / 30
            ):
                return
            labels = found.probabilities[self.mixture.trusted].argmax(axis=1)

    def start_from(self, points: np.ndarray, rng: np.random.Generator) -> None:
        """Refine the cuts of Ward's tree of the panes' ``points``."""
        some = np.sort(rng.permutation(len(points))[:MAX_LINKED])
        tree = hierarchy.ward(points[some])
        tree[:, 2] = np.arange(len(tree))  # so that tied heights still give each count
        for n_types in range(2, min(self.max_types, len(some)) + 1):
            if n_types in self.best and n_types > self.leaders[0].n_types + 3:
                return
            cut = hierarchy.fcluster(tree, n_types, "maxclust") - 1
            centres = np.array([points[some][cut == one].mean(axis=0) for one in range(n_types)])
            labels = vq.vq(points, centres)[0]
            labels[some] = cut
            self.refine(labels)


def group_panes(mixture: Mixture, max_types: int, rng: np.random.Generator) -> list[Grouping]:
    """Return the likeliest groupings, best first, with one for each count up to ``max_types``."""
    search, trusted = _Search(mixture, max_types), mixture.trusted
    level, thickness = mixture.panes.features[trusted].T
    search.refine(np.zeros(len(level), int))
    if min(max_types, len(level)) > 1:
        # Each start guesses a slope, and an error of the lamps: none, or what would make the parts
        # alike. Then the best groupings say what to guess.
        parts = np.unique(mixture.panes.parts[trusted], return_inverse=True)[1]
        alike = (np.bincount(parts, level) / np.bincount(parts))[parts]
        for lamp, (slope, weight) in product([0, alike] if parts.any() else [0], STARTS):
            points = np.column_stack([level - slope * thickness - lamp, weight * thickness])
            search.start_from(points, rng)
        visited: list[Grouping] = []
        while fresh := [one for one in search.leaders[:2] if one not in visited]:
            visited.append(fresh[0])
            points = _standardized(fresh[0].even_features[trusted], fresh[0].types)
            search.start_from(points, rng)
            for labels in _splits_and_merges(fresh[0], points):
                search.refine(labels)
    found = dict.fromkeys([*search.best.values(), *search.leaders])
    return sorted(found, key=lambda one: -one.log_evidence)


def _standardized(features: np.ndarray, types: Types) -> np.ndarray:
    """Return features, (..., 2), in which the panes of a type scatter by 1 each way."""
    level, thickness = features[..., 0], features[..., 1]
    return np.stack([level - types.slope * thickness, thickness], axis=-1) / types.scatter


def _splits_and_merges(grouping: Grouping, points: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the labels with a type halved, with the oddest pane apart, or with a type dissolved."""
    trusted = grouping.mixture.trusted
    labels, misfits = grouping.members[trusted], grouping.misfits[trusted]
    for one in range(grouping.n_types):
        here = labels == one
        for values in points.T:
            yield np.where(here & (values > values[here].mean()), -1, labels)
        yield np.where(
            here, (misfits + 1e9 * (np.arange(grouping.n_types) == one)).argmin(axis=1), labels
        )
    for odd in np.argsort(-misfits[np.arange(len(labels)), labels])[:2]:
        yield np.where(np.arange(len(labels)) == odd, -1, labels)


def least_contrast(grouping: Grouping) -> float:
    """Return the distance between the two closest types, discounted for a type of few panes.

    One odd pane is more often scratched or badly outlined than a type of its own, so a type of
    n panes must lie 1 + 1 / n times as far. Thickness, which is harder to measure, counts half.
    """
    first, second = np.triu_indices(grouping.n_types, 1)
    means, counts = grouping.types.means * [1, 0.5], grouping.counts
    distances = np.linalg.norm(means[first] - means[second], axis=1)
    fewer = np.minimum(counts[first], counts[second])
    return float((distances / (1 + 1 / fewer)).min(initial=np.inf))


def differ_only_in_thickness(grouping: Grouping) -> np.ndarray:
    """Flag the pairs of types, (n_types, n_types), that one glass in two thicknesses would give."""
    types = grouping.types
    level, thickness = (types.means[:, None] - types.means).T
    allowance = 2 * np.hypot(grouping.slope_error * thickness, types.scatter[0] + 0.01)
    return (np.abs(level - types.slope * thickness) < allowance) & (thickness != 0)


def type_probabilities(chosen: Grouping, rivals: list[Grouping]) -> np.ndarray:
    """Return each pane's probability of each chosen type, averaged over the likely groupings.

    A rival's types are paired with the chosen ones. What falls to an unpaired one is lost, so a
    row may sum to less than 1.
    """
    total = np.zeros((len(chosen.members), chosen.n_types))
    members = np.eye(chosen.n_types)[chosen.labels]
    weights = special.softmax([rival.log_evidence / CAUTION for rival in rivals])
    for rival, weight in zip(rivals, weights, strict=True):
        if weight > 1e-4:
            chances = rival.probabilities
            own, other = optimize.linear_sum_assignment(members.T @ chances, maximize=True)
            total[:, own] += weight * chances[:, other]
    return total


def assign_types(panes: Panes, types: Types) -> np.ndarray:
    """Give new panes the known types, allowing for lamps of another strength and shape."""
    offsets = _standardized(panes.features[:, None] - types.means, types) * types.scatter
    variances = types.scatter**2 + panes.errors**2
    labels, shifts = np.zeros(len(panes), int), np.linspace(-0.7, 0.7, 141)
    for part in np.unique(panes.parts):
        here = panes.parts == part
        shifted = offsets[here] - np.multiply.outer(shifts, [1, 0])[:, None, None]
        costs = np.log1p(np.sum(shifted**2 / (4 * variances[here, None]), axis=-1))
        strength = np.sum(panes.shared[0][here].mean(axis=0) ** 2)
        best = np.argmin(3 * costs.min(axis=2).sum(axis=1) + shifts**2 / (2 * strength))
        labels[here] = costs[best].argmin(axis=1)
    for _ in range(5):
        misfits = np.zeros(offsets.shape[:2])
        for offset, variance, shared in zip(offsets.T, variances.T, panes.shared, strict=True):
            own = offset[labels, np.arange(len(labels))]
            gram = shared.T / variance @ shared + np.eye(shared.shape[1])
            pull = np.linalg.solve(gram, shared.T / variance)
            leverage = np.sum(shared * pull.T, axis=1)
            error = (shared @ (pull @ own) - leverage * own) / (1 - leverage)  # by the other panes
            misfits += ((offset - error) ** 2 * (1 - leverage) / variance).T
        labels = misfits.argmin(axis=1)
    return labels
