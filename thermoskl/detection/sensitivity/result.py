"""The sizes and depths of the gaps that a recording would have shown."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from thermoskl.detection.sensitivity.construction import FarSide

BREADTH = 4  # times its depth: the width of the gap to which ``seen`` refers
RATE = 0.9  # of detection, at the depths that are promised
POOR = 0.5  # of the typical depth; a place that is seen less deep than this counts as blind
LITTLE = 0.4  # of an area or a depth
THINNEST = 0.8  # of a stated thickness, which leaves room for an error in the diffusivity
NEARLY_ALL = 0.95  # of the area that is not blind: where a stated pair of size and depth holds
ARRAYS = ("widths", "depths", "part", "halfway", "n_planted", "n_found")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Sensitivity:
    """What became of the gaps that were planted in a recording.

    Widths are in pixels. Depths are in root seconds: times the root of the diffusivity they are in
    metres. With no widths, nothing was measured.

    Attributes
    ----------
    widths : (n_widths,)
        Increasing.
    depths : (n_widths, height, width)
        Down to which a gap of each width, centred on each pixel, is found nine times in ten.
    part : (height, width)
        The area that the user asked about. Depths are 0 outside it.
    halfway : (n_widths,)
        The depth at which it is found half of the time, in a place with a typical signal.
    n_planted, n_found : (n_widths,)
    sizing : float
        The share of a gap's true width that its finding and one pixel reach, nine times in ten.
    resistance : float
        The thickness of the material that resists heat as the planted gaps do.
    scale : float
        Pixels of depth per root second. Without a diffusivity, the sideways spread stands for it.
    is_scaled : bool
        False if neither was known. The scale is then nominal, and a promise holds only for a gap
        whose depth is also no greater a share of its width than the planted ones' was.
    far_side : FarSide
    duration : float
        Seconds from the onset to the end.
    needed, thickness : float or None
        The depth that matters and the object's thickness, if the user stated them.
    is_assumed : bool
        Whether the diffusivity that turned those into times is only a named material's usual one.
    """

    widths: np.ndarray
    depths: np.ndarray
    part: np.ndarray
    halfway: np.ndarray
    n_planted: np.ndarray
    n_found: np.ndarray
    sizing: float = 1.0
    resistance: float = np.nan
    scale: float = np.nan
    is_scaled: bool = True
    far_side: FarSide = FarSide()  # noqa: RUF009
    duration: float = np.nan
    needed: float | None = None
    thickness: float | None = None
    is_assumed: bool = False

    @classmethod
    def unmeasured(cls, part: np.ndarray) -> "Sensitivity":
        none = dict.fromkeys(["widths", "halfway", "n_planted", "n_found"], np.empty(0))
        return cls(depths=np.empty((0, *part.shape), np.float32), part=part, **none)  # type: ignore[arg-type]

    def without_promises(self) -> "Sensitivity":
        """Drop what the planted gaps showed, and keep what the mean curve tells of the far side."""
        none = self.unmeasured(self.part)
        return replace(self, **{name: getattr(none, name) for name in ARRAYS})

    def stating(
        self, needed: float | None, thickness: float | None, is_assumed: bool
    ) -> "Sensitivity":
        """Add what the user stated. Nothing is promised below the far side."""
        depths, halfway = (
            np.minimum(a, float(thickness or np.inf)) for a in (self.depths, self.halfway)
        )
        capped = replace(self, depths=depths, halfway=halfway)
        return replace(capped, needed=needed, thickness=thickness, is_assumed=is_assumed)

    @property
    def is_measured(self) -> bool:
        return len(self.widths) > 0

    @property
    def is_unexplained(self) -> bool:
        """Whether heat is held back everywhere, and not where a stated thickness says it should."""
        return self.far_side.best < THINNEST * (self.thickness or np.inf)

    @property
    def has_parted(self) -> bool:
        """Whether heat is surely held back everywhere above the stated far side."""
        return self.far_side.most < THINNEST * (self.thickness or 0) and not self.is_assumed

    def depth_for(self, width: float) -> np.ndarray:
        """Return an image of how deep a gap of any width is found. A wider one is no harder."""
        below = np.searchsorted(self.widths, width * (1 + 1e-6)) - 1
        if below < 0:
            return np.zeros(self.depths.shape[1:], np.float32)
        if below == len(self.widths) - 1:
            return self.depths[-1]
        narrow, wide = self.widths[below : below + 2]
        shallow, deep = self.depths[below : below + 2]
        between = shallow + (deep - shallow) * np.float32((width - narrow) / (wide - narrow))
        return np.where(shallow > 0, between, 0)

    @cached_property
    def seen(self) -> np.ndarray:
        """An image of how deep a gap is found that is `BREADTH` times as wide as it is deep."""
        if not self.is_measured:
            return np.full(self.depths.shape[1:], np.nan, np.float32)
        due = self.widths / (BREADTH * self.scale)
        spare = self.depths - due[:, None, None].astype(np.float32)
        # A very shallow gap must be as wide as the narrowest that was planted.
        seen = np.minimum(self.depths[0], due[0])
        for lower, upper in pairwise(range(len(due))):
            with np.errstate(divide="ignore", invalid="ignore"):
                share = np.where(spare[upper] < 0, spare[lower] / (spare[lower] - spare[upper]), 1)
            is_reached = (spare[lower] >= 0) | (spare[upper] >= 0)
            seen = np.where(is_reached, due[lower] + share * (due[upper] - due[lower]), seen)
        return seen.astype(np.float32)

    @cached_property
    def deepest(self) -> np.ndarray:
        """An image of how deep a gap of the most favourable width is found."""
        return self.depths.max(axis=0, initial=0)

    @cached_property
    def typical(self) -> float:
        """The median of `deepest` where anything is seen; NaN if it was not measured."""
        return typical_depth(self.deepest) if self.is_measured else np.nan

    @cached_property
    def is_blind(self) -> np.ndarray:
        """An image that flags where much less is seen than elsewhere, or nothing."""
        return (self.deepest <= POOR * self.typical) & self.part

    def sees_little(self, examined: np.ndarray) -> bool:
        """Tell whether next to nothing is seen, of the area or of the depth that heat reached."""
        reach = min(np.sqrt(self.duration), self.far_side.best)
        is_shallow = self.promised(self.deepest) <= LITTLE * reach
        return bool(is_shallow or np.count_nonzero(self.deepest) < LITTLE * examined.sum())

    def promised(self, image: np.ndarray) -> float:
        """Return the depth that an image of depths reaches nearly wherever it is not blind."""
        values = image[self.part & ~self.is_blind]
        return float(np.quantile(values, 1 - NEARLY_ALL)) if len(values) else 0.0


def typical_depth(image: np.ndarray) -> float:
    """Return the median of an image of depths, leaving out its zeros."""
    return float(np.median(image[image > 0])) if image.any() else 0.0
