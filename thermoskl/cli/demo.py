"""The ``demo`` command: both jobs on simulated specimens, by way of real files."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from sklearn.metrics import adjusted_rand_score
from sklearn.utils import Bunch

import thermoskl as tk
from thermoskl import plot
from thermoskl.cli.commands import inspect, materials
from thermoskl.cli.console import Console, log
from thermoskl.cli.jobs import run_job
from thermoskl.io.atomic import check_folder, write_files
from thermoskl.workflow.result import PAGE

MURAL, LABELS, WINDOW = "simulated-mural.h5", "simulated-mural-defects.png", "simulated-window.h5"
FOLDERS = ("detector", "network", "glass")
SHEET: dict[str, Any] = {"figsize": (15, 3.8), "dpi": 130, "layout": "compressed"}
PICTURES = ("defects.png", "materials.png")


def run_demo(output: Path, overwrite: bool, seed: int, console: Console) -> None:
    """Simulate a mural and a window, report on them, and compare the results with the truth."""
    check_folder(output, [*PICTURES, *(f"{name}/{PAGE}" for name in FOLDERS)], overwrite)
    log.info("Simulating the specimens")
    mural = tk.datasets.make_mural((140, 180), 200, random_state=seed)
    window = tk.datasets.make_leaded_window((160, 200), 100, lamp_unevenness=0.4, random_state=seed)
    specimens = {
        MURAL: mural.recording.save,
        LABELS: Image.fromarray(mural.mask).save,
        WINDOW: window.recording.save,
    }
    write_files(specimens, output, overwrite)

    def run(command: Any, file: str, folder: str, title: str, **values: Any) -> Any:
        console.say(f"\n{title}")
        values |= {"title": title, "overwrite": overwrite, "random_state": seed}
        return run_job(command, console, (output / file,), output / folder, values)

    wall = {"pixel_size": round(1e3 * mural.pixel_size, 2)}
    wall["diffusivity"] = round(1e6 * mural.diffusivity, 2)
    detected = run(inspect, MURAL, FOLDERS[0], "Simulated mural, inspected with no labels", **wall)
    hits, _, false_alarms, _ = tk.match_defects(mural.mask, detected.found)
    console.say(f"  Truth: {hits} of {len(mural.defects)} found; false alarms: {false_alarms}")

    wall |= {"labels": (output / LABELS,), "features": "curves"}
    learnt = run(inspect, MURAL, FOLDERS[1], "Simulated mural, by the two-stage network", **wall)

    size = round(1e3 * window.pixel_size, 2)
    types = run(materials, WINDOW, FOLDERS[2], "Simulated leaded window", pixel_size=size).types
    agreement = adjusted_rand_score(window.material[window.interior], types[window.interior])
    console.say(f"  Truth: {len(window.types)} types; adjusted Rand index {agreement:.2f}")

    figures = (_mural_figure(mural, detected, learnt), _window_figure(window, types))
    savers = [partial(figure.savefig, bbox_inches="tight") for figure in figures]
    write_files(
        dict(zip(PICTURES, savers, strict=True)),
        output,
        overwrite,
        [output / name for name in specimens],
    )
    console.say(f"\nPictures: {', '.join(str(output / name) for name in PICTURES)}")


def _mural_figure(mural: Bunch, *inspections: Any) -> Figure:
    figure = Figure(**SHEET)
    frame, *axes = figure.subplots(1, 3)
    plot.frames(mural.recording, 1, pixel_size=mural.pixel_size, ax=frame)
    frame.set_title("A simulated mural at its hottest")
    titles = ("With no labels (true defects outlined)", "Two-stage network, trained on the labels")
    for ax, result, title in zip(axes, inspections, titles, strict=True):
        image = result.score if result.probability is None else result.probability
        plot.overlay(image, mural.recording, outline=mural.mask, pixel_size=mural.pixel_size, ax=ax)
        ax.set_title(title)
    return figure


def _window_figure(window: Bunch, found: np.ndarray) -> Figure:
    figure = Figure(**SHEET)
    frame, *axes = figure.subplots(1, 3)
    plot.frames(window.recording, 1, pixel_size=window.pixel_size, ax=frame)
    frame.set_title("A simulated window under an uneven lamp")
    # Number the true types as the found ones are, from the one that warms least.
    rank = np.argsort(np.argsort(window.types["absorption"] / window.types["thickness"]))
    truth = np.where(window.mask, np.asarray(rank)[window.material], -1)
    maps = {"Types of glass found": found, "True types": truth}
    plot.cluster_maps(maps, window.recording, pixel_size=window.pixel_size, ax=axes)
    return figure
