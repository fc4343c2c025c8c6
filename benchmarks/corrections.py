"""How long an edit and a save take on a mosaic of 50 views with 300 findings.

    python -m benchmarks.corrections [--view HEIGHT WIDTH] [--folder DIR]

One simulated view with six voids is inspected, and copies of it are laid out five by ten, so that
building the mosaic takes seconds. An existing ``--folder`` is used again.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import thermoskl as tk
from thermoskl.placement.geometry import similarity
from thermoskl.placement.lens import Lens
from thermoskl.placement.plane import frame_views
from thermoskl.workflow.joining import join_views
from thermoskl.workflow.journal import Journal

GRID, STRIDE, N_REPEATS = (5, 10), 0.8, 15


def make_mosaic(shape):
    """Join 50 views at known places. Their voids lie outside the overlaps."""
    pixel_size = 0.36 / shape[0]
    voids = [
        {"row": row * shape[0], "col": col * shape[1], "diameter": 0.04, "depth": 0.004}
        for row in (0.35, 0.65)
        for col in (0.3, 0.5, 0.7)
    ]
    wall = tk.datasets.make_mural(shape, 60, defects=voids, pixel_size=pixel_size, random_state=0)
    one = tk.inspect_recording(wall.recording, pixel_size=pixel_size, diffusivity=wall.diffusivity)
    places = np.argwhere(np.ones(GRID)) * np.multiply(shape, STRIDE)
    poses = np.array([similarity(place[::-1]) for place in places])
    warps = frame_views(poses, [Lens(shape)] * len(poses))
    views = [replace(one.view(), name=f"view-{n + 1}") for n in range(len(poses))]
    joined = join_views(views, warps, pixel_size)
    rows, cols = (places + np.divide(shape, 2)).T
    table = {"recording": [view.name for view in views], "row": rows, "col": cols}
    table = pd.DataFrame(table).assign(turn=0.0, error=0.0, remarks="")
    return tk.Mosaic(
        **vars(joined), caveats=[], views=table, warps=warps, misfits={}, provenance=one.provenance
    )


def timed(times, name, call):
    start = time.perf_counter(), time.process_time()
    outcome = call()
    times.append((name, time.perf_counter() - start[0], time.process_time() - start[1]))
    return outcome


def correct(folder):
    """Do each kind of edit several times, as the page does, and return the seconds of each."""
    times, journal = [], Journal(folder)
    result = timed(times, "open", lambda: tk.load_inspection(folder).automatic)
    print(f"{len(result.defects)} findings in a map of {result.found.shape} pixels")
    findings = result.defects.sample(3 * N_REPEATS, random_state=0)
    angles = np.linspace(0, 2 * np.pi, 40)
    ring = np.c_[np.cos(angles), np.sin(angles)] * findings["diameter"].median() / 2
    rows = findings[["defect", "col", "row"]].to_records(index=False).tolist()
    for (first, x, y), (second, *centre), (_, tap_x, tap_y) in zip(*[iter(rows)] * 3, strict=True):
        for name, *arguments in [
            ("drop", first),
            ("add", np.add(ring, (x, y))),
            ("redraw", second, 1.2 * ring + centre),
            ("set_kind", second, "insulating"),
            ("annotate", second, "Hollow to the knuckle."),
            ("tap", None, [(tap_x, tap_y)]),
            ("tap", [(tap_x, tap_y + 2.4 * ring[0, 0])]),
            ("confirm", second),
            ("undo",),
        ]:
            edit = partial(getattr(result, name), *arguments)
            result = timed(times, name, edit)
            timed(times, "record", partial(journal.record, result))
        timed(times, "curve_at", partial(result.curve_at, x, y))
    for _ in range(3):
        timed(times, "save in place", partial(result.save, folder, overwrite=True))
    timed(times, f"open with {len(result.edits)} edits", partial(tk.load_inspection, folder))
    return pd.DataFrame(times, columns=["call", "wall", "processor"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--view", type=int, nargs=2, default=(120, 160))
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.folder or Path(temporary)
        if not (folder / "inspection.npz").exists():
            make_mosaic(tuple(options.view)).save(folder)
        times = correct(folder).groupby("call", sort=False).agg(["median", "max"])
        print(times.round(3).to_string())
        for name in ("report.html", "inspection.npz", "edits.json"):
            print(f"{name}: {(folder / name).stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
