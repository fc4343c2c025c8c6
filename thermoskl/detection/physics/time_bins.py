"""A recording's frames as a few dozen time bins, and the curves that heat conduction gives them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from thermoskl.detection.physics.flash_response import Factor
from thermoskl.heating.excitation import count_unheated

N_BINS = 24
MIN_BINS = 6
POOLED = 12  # pixels that the noise is averaged over before a defect is judged
_NODES = (np.arange(24) + 0.5) / 24


@dataclass(frozen=True)
class TimeBins:
    """Which frames are averaged together, and when they were taken.

    ``weights`` is (n_frames, n_bins) and turns curves into bin means. ``ages`` are the bins' mean
    seconds since ``onset``, and 0 for the bin of cold frames. ``pulse`` is how long the lamps were
    on, and 0 for a flash. ``steps`` is (n_bins, n_freezes), 1 after each freeze of the shutter.
    ``unseen`` is how many seconds after the onset passed unrecorded, if the onset is only inferred.
    ``is_transmitted`` says that the heat came through from the other face.
    """

    weights: np.ndarray
    ages: np.ndarray
    onset: float
    pulse: float
    steps: np.ndarray
    unseen: float
    is_transmitted: bool = field(default=False, kw_only=True)

    @property
    def covariance(self) -> np.ndarray:
        """That of the bins, if each frame has independent noise of variance 1."""
        return self.weights.T @ self.weights

    @property
    def duration(self) -> float:
        return float(self.ages[-1])

    @property
    def has_cold(self) -> bool:
        return bool(self.ages[0] == 0)

    @property
    def lit(self) -> np.ndarray:
        """Whether the lamps are steadily on in each bin."""
        return (self.ages > 0) & (self.ages <= self.pulse)

    @property
    def sees_lamps(self) -> bool:
        return bool(self.lit.any())

    @property
    def offsets(self) -> np.ndarray:
        """The curves that a pixel may gain in any amount: a level, reflected lamps, and steps."""
        return np.column_stack([np.ones(len(self.ages)), self.lit, self.steps])

    def to_frames(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the matrix that turns bins into a curve to show, and that curve's times."""
        return np.eye(len(self.ages)), np.maximum(times, self.onset) @ self.weights

    def rise(self, factor: Factor = np.ones_like) -> np.ndarray:
        """Return the rise of a surface that cools as ``factor(s) / sqrt(s)``, s after a flash.

        The default is a half-space. The scale is arbitrary, but the same for every ``factor``,
        which gets a 2-D array of delays and may put more axes in front.
        """
        # In sqrt(s), the integral over the pulse has no singularity.
        newest = np.sqrt(np.maximum(self.ages - max(self.pulse, 1e-7 * self.duration), 0))
        span = np.sqrt(self.ages) - newest
        delays = (newest[:, None] + span[:, None] * _NODES) ** 2
        return span * factor(np.maximum(delays, 1e-12 * self.duration)).mean(axis=-1)

    def glow(self, lag: float) -> np.ndarray:
        """Return, from 0 to 1, the glow of bulbs that take ``lag`` seconds to warm and cool."""
        pulse = max(self.pulse, 1e-3 * lag)
        warmed = np.expm1(-np.minimum(self.ages, pulse) / lag) / np.expm1(-pulse / lag)
        return warmed * np.exp(-np.maximum(self.ages - pulse, 0) / lag)


def convolution_kernel(
    ages: np.ndarray, energy: Factor, n_delays: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return delays s, and the matrix that turns ``factor(s)`` into the rise at ``ages``.

    The surface cools as ``factor(s) / sqrt(s)`` after a flash, and ``energy(t)`` is the heat that
    the lamps have given by the time t.
    """
    edges = np.append(0, np.geomspace(1e-5, 1.001, n_delays)) * ages.max()
    roots = (np.sqrt(edges[1:]) + np.sqrt(edges[:-1])) / 2
    return roots**2, -np.diff(energy(np.maximum(ages[:, None] - edges, 0))) / roots


def plan_time_bins(
    times: np.ndarray,
    curve: np.ndarray,
    onset: float | None,
    end: float | None,
    *,
    spoilt: np.ndarray | None = None,
    freezes: Sequence[slice] = (),
) -> TimeBins:
    """Group the frames into bins that grow after each switch of the lamps.

    ``curve`` is the mean curve. The lamps come on at ``onset`` and go off at ``end``; either is
    None if that was before the recording, and ``end`` is infinite if they stay on. Frozen and
    ``spoilt`` frames are left out, and so are those next to a switch, which may have seen the
    lamps on or off.
    """
    usable = np.ones(len(times), bool) if spoilt is None else ~spoilt
    for freeze in freezes:
        usable[freeze] = False
    n_shutters = np.searchsorted([run.stop for run in freezes], np.arange(len(times)), "right")
    # Decimation spares the frames around a switch, so the interval that counts is the one there.
    first = 0 if onset is None else min(int(np.searchsorted(times, onset)), len(times) - 2)
    frame = float(min(np.median(np.diff(times)), np.median(np.diff(times[first : first + 4]))))

    unseen = 0.0
    if onset is None:
        usable[0] = False
        early = usable & (n_shutters == 0) & (times < (np.inf if end is None else end))
        onset = _earlier_onset(times[early], curve[early], end is None, times[0], frame)
        unseen = max(times[0] - onset, 0.0)
    ages = times - onset
    pulse = 0.0 if end is None else float(np.clip(end - onset, 0, ages[-1]))
    if pulse > 10 * frame and not np.any((ages > frame) & (ages < pulse - frame)):
        unseen = pulse  # the camera was off meanwhile
    usable &= (ages >= frame) | (ages <= (-frame / 2 if pulse > frame else 0))
    n_before = int(np.sum(ages <= 0))
    usable[count_unheated(curve, n_before) : n_before] = False
    if 0 < pulse < ages[-1]:
        usable &= np.abs(ages - pulse) >= frame

    numbers = _pulse_numbers(ages, pulse, usable) + n_shutters * (N_BINS + 1)
    members = usable[:, None] & (numbers[:, None] == np.unique(numbers[usable]))
    require_moments(members.shape[1])
    weights = members / members.sum(axis=0)
    steps = n_shutters[members.argmax(axis=0), None] > np.arange(len(freezes))
    return TimeBins(weights, np.maximum(ages, 0) @ weights, onset, pulse, steps, float(unseen))


def require_moments(count: int) -> None:
    """Raise unless so many usable moments are enough to follow the heat."""
    if count < MIN_BINS:
        raise ValueError(
            f"Only {count} moments of the recording are usable, once frames that are saturated, "
            f"frozen or next to a switch of the lamps are left out; {MIN_BINS} are needed. Keep "
            "more frames after the onset of heating."
        )


def _pulse_numbers(ages: np.ndarray, pulse: float, usable: np.ndarray) -> np.ndarray:
    """Return each frame's bin: 0 if it is cold, then some for the heating and the cooling."""
    phases = [usable & (ages > 0) & (ages <= pulse), usable & (ages > pulse)]
    n_bins = N_BINS // max(1, sum(phase.any() for phase in phases))
    numbers = np.zeros(len(ages), int)
    for count, (phase, switch) in enumerate(zip(phases, (0, pulse), strict=True)):
        if phase.any():
            # Little happens in the first moments of lamps, compared with those after a flash.
            delays = ages[phase] - max(switch, ages[0])
            clock = np.log(delays + (0.05 if phases[0].any() else 0.002) * delays[-1] + 1e-12)
            edges = np.linspace(clock[0], clock[-1], n_bins + 1)[1:-1]
            numbers[phase] = 1 + count * n_bins + np.searchsorted(edges, clock)
    return numbers


def _earlier_onset(
    times: np.ndarray, curve: np.ndarray, is_cooling: bool, start: float, frame: float
) -> float:
    """Fit the onset of a recording with no cold frames, from the curvature of its first ones."""
    n_early = max(6, len(times) // 5)
    if len(times) < n_early:
        return float(start - frame / 2)
    delays = np.geomspace(frame / 2, times[-1] - times[0], 80)
    ages = times[:n_early] - times[0] + delays[:, None]
    # A cooling curve has room for a third term, for losses and a plate's far side.
    design = ages[..., None] ** ([0, -0.5, 1] if is_cooling else [0, 0.5])
    basis = np.linalg.qr(design).Q
    explained = (((curve[:n_early] - curve[0]) @ basis) ** 2).sum(axis=1)
    return float(times[0] - delays[explained.argmax()])
