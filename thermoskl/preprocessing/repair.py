"""Steps that undo a camera's faults, and leave a sound recording as it is."""

import warnings
from typing import Any

import numpy as np

from thermoskl._streaming.blocks import float_dtype
from thermoskl.core.base import PixelTransformer
from thermoskl.core.table import Table
from thermoskl.faults.shutter import find_shutters, hides_switch, repair_freezes
from thermoskl.preprocessing.registration import register


class Repair(PixelTransformer):
    """Repairs each recording on its own, and keeps the rows and the columns."""

    _any_times = _never_aligned = True

    def _repair(self, table: Table) -> np.ndarray | None:
        """Return one recording's repaired values, or None if it needs nothing."""
        return self._mend(table)

    def _fit(self, table: Table) -> None:
        """Nothing is learnt: each recording has its own faults."""

    def _transform(self, table: Table) -> Any:
        values = table.values
        for rows, part in table.recordings():
            repaired = self._repair(part)
            if repaired is None:
                continue
            if part is table:
                values = repaired
            else:
                values = values.astype(float_dtype(values), copy=values is table.values)
                values[rows] = repaired
        return table.wrap(values)


class RepairFrames(Repair):
    """Fill in the frames frozen by the camera's shutter, and remove the step that follows.

    Many cameras recalibrate by closing a shutter: the image freezes, and then all values shift.
    A freeze is five or more repeats of one frame. A smooth curve and a step are fitted across it
    for each pixel, and likewise where all pixels step with no freeze. If the lamps were switched
    during a freeze, the step cannot be told from the heating, and that is an error. With nothing
    to repair the table is returned without a copy.

    Parameters
    ----------
    frame_rate : float, optional
        In hertz, for a plain array.

    Examples
    --------
    >>> import numpy as np, thermoskl as tk
    >>> times = np.arange(1.0, 61)
    >>> curve = 20 + np.sqrt(times)
    >>> faulty = np.r_[curve[:30], [curve[29]] * 8, curve[38:] + 0.5]
    >>> X = tk.Recording(faulty[:, None, None], times).to_pixels()
    >>> np.allclose(tk.RepairFrames().fit_transform(X), curve, atol=0.002)
    True
    """

    def __init__(self, frame_rate: float | None = None) -> None:
        self.frame_rate = frame_rate

    def _repair(self, table: Table) -> np.ndarray | None:
        return repair_frames(table)


def repair_frames(table: Table, overwrite: bool = False) -> np.ndarray | None:
    """Return one recording's values after `RepairFrames`, or None if it needs nothing."""
    times, freezes = table.times, find_shutters(table.times, table.working_curves)
    for freeze in freezes:
        if hides_switch(table.mean_curve, freeze):
            raise ValueError(
                f"The camera's shutter froze frames {freeze.start} to {freeze.stop - 1} "
                f"({times[freeze.start]:.4g} s to {times[freeze.stop - 1]:.4g} s) just as the "
                "lamps were switched, so the step after it cannot be measured. Use the frames "
                "before it, or record again with the automatic shutter off."
            )
    if not freezes:
        return None
    heating = table.excitation
    return repair_freezes(table.values, times, freezes, heating.switches, heating.onset, overwrite)


class Register(Repair):
    """Undo the shift, rotation and zoom of a handheld camera, a creeping tripod or the object.

    Each frame is moved back to where the scene was at the start, to 0.1 or 0.2 pixels
    where the scene has detail. Where the scene has left the image, the edge's values stand in. A
    still recording is returned without a copy: heat that spreads, emerges from below or follows a
    lamp is not taken for motion, and so motion that is too small to tell from those is left alone.
    It warns if the recording is too unsteady to follow. It needs whole recordings, so it belongs
    before any split. :doc:`/faults` gives the method and its limits.

    Examples
    --------
    >>> import numpy as np, thermoskl as tk
    >>> row, col = np.mgrid[:40, :40]
    >>> frames = [np.exp(-((row - 20) ** 2 + (col - x) ** 2) / 18) for x in (18, 19, 20, 21)]
    >>> still = tk.Register().fit_transform(tk.Recording(frames, range(4)).to_pixels())
    >>> [int(col) for _, _, col, *_ in still.idxmax()]
    [18, 18, 18, 18]
    """

    def _repair(self, table: Table) -> np.ndarray | None:
        registered, motion = register(table)
        if motion.status == "unsteady":
            warnings.warn(
                f"{table.positions.names[0]!r} is too unsteady to register well, so its edges may "
                "pass for defects. Use a steadier part of it, or record again from a tripod.",
                stacklevel=2,
            )
        return None if registered is table else registered.values
