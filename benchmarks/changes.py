"""How often `compare_inspections` names a change rightly, from 1 to 70% of the view."""

import argparse
import warnings

import numpy as np
import pandas as pd

import thermoskl as tk
from benchmarks.timing import print_table

SIDE, PIXEL, DURATION = 72, 0.003, 216
CHANGES = ["new", "gone", "grown", "shrunk"]


def make_visits(seed):
    """Return a wall with a small gap, the same on another visit, and one with a gap added or grown.

    The last two differ from the first in their lamps, their noise, and the camera's place. The
    repeated visit is also up to three times shorter.
    """
    rng = np.random.default_rng(seed)
    share = (
        np.exp(rng.uniform(np.log(0.01), np.log(0.7))) if seed % 4 < 2 else rng.uniform(0.1, 0.7)
    )
    first = rng.uniform(0.012, 0.08) * (seed % 2)
    diameters = 2 * SIDE * np.sqrt(np.array([first, first + share]) / np.pi)
    row, col = 42 + rng.uniform(-1, 1, 2) * max(SIDE - diameters[1], 0) / 4
    depth = rng.uniform(0.003, min(0.009, max(diameters[1] * PIXEL / 4, 0.004)))
    gaps = [
        [{"row": row, "col": col, "diameter": PIXEL * diameter, "depth": depth, "shape": "disc"}]
        for diameter in diameters
    ]
    bystander = [{"row": 15, "col": 15, "diameter": 0.03, "depth": 0.004}] * int(share < 0.4)

    def film(defects, visit):
        duration = DURATION * (rng.uniform(1 / 3, 1) if visit == 2 else 1)
        wall = tk.datasets.make_mural_views(
            (1, 1), (SIDE, SIDE), 60, noise=rng.uniform(0.03, 0.08), pixel_size=PIXEL, visit=visit,
            defects=[each for each in bystander + defects if each["diameter"]], random_state=seed,
            duration=duration, heating_duration=duration / 4,
        )  # fmt: skip
        return wall.recordings[0]

    return share, [film(gaps[which], visit) for visit, which in enumerate((0, 1, seed // 2 % 2))]


def judge(seed, share, small, large, again):
    """Compare both ways round, and each state with itself on another visit."""
    names = ("grown", "shrunk") if seed % 2 else ("new", "gone")
    same = (small, large)[seed // 2 % 2]
    trials = [(small, large, names[0]), (large, small, names[1])]
    for before, after, truth in [*trials, (same, again, "none"), (again, same, "none")]:
        try:
            changes = tk.compare_inspections(before, after).changes
            named = sorted(changes["change"][changes["change"].isin(CHANGES)]) or ["none"]
        except ValueError:
            named = ["refused"]
        yield {
            "Change": truth,
            "Share of the view": "1 to 10%"
            if share < 0.1
            else "10 to 40%"
            if share < 0.4
            else "40 to 70%",
            "Trials": 1,
            "Right": named == [truth],
            "Refused": named == ["refused"],
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=(1000, 1040))
    warnings.simplefilter("ignore")
    rows = []
    for seed in range(*parser.parse_args().seeds):
        share, visits = make_visits(seed)
        rows += judge(seed, share, *map(tk.inspect_recording, visits))
    table = pd.DataFrame(rows).groupby(["Change", "Share of the view"]).sum()
    print_table(table.reset_index().to_dict("records"))
