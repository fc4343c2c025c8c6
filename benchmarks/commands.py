"""Whole commands, from the interpreter's start to the last file written."""

import argparse
import compileall
import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from functools import partial
from pathlib import Path

import thermoskl as tk
from benchmarks.cubes import enlarged, shrunk
from benchmarks.timing import ROOT, median_time, print_table, ratio_row

RELEASES = {"0.1.0": "9525429", "0.2.0": "08b1e8d"}
WALL_SHAPE, WINDOW_SHAPE = shrunk((1736, 512, 640)), shrunk((300, 512, 640))
PART_SHAPE, PEERS = shrunk((300, 256, 320)), ROOT / "benchmarks" / "peers"


def output(*arguments, source=ROOT):
    """Run a fresh interpreter that imports thermoskl from ``source``."""
    command, environment = [sys.executable, *map(str, arguments)], {"PYTHONPATH": str(source)}
    return subprocess.check_output(command, cwd=source, env=os.environ | environment)


def seconds(*arguments, source=ROOT):
    """Time a command, with the package compiled to bytecode as pip leaves it."""
    compileall.compile_dir(source / "thermoskl", quiet=1)
    return median_time(lambda: output(*arguments, source=source))


def unpacked_release(folder, version="0.1.0"):
    source = folder / version
    if not source.exists():
        command = ["git", "archive", RELEASES[version], "thermoskl"]
        archive = subprocess.check_output(command, cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(source, filter="data")
    return source


def saved(folder, make, shape, seed=0, drift=(0, 0, 0)):
    """Return the path of a simulated recording, which is written on first use."""
    path = folder / f"{make.__name__}-{'-'.join(map(str, [*shape, seed, *drift]))}.h5"
    if not path.exists():
        enlarged(make, shape, seed, drift).save(path)
    return path


def named(command, shape):
    return f"{command}, {' x '.join(map(str, shape))}"


def reporting(command, path, *options, source=ROOT):
    """Time a command that writes results. Each version has a folder of its own for them."""
    results = path.parent / f"{command}-{source.name}"
    arguments = command, path, *options, "-o", results, "--overwrite"
    return seconds("-m", "thermoskl", *arguments, source=source)


inspecting = partial(reporting, "inspect")


def inspect(folder, make=tk.datasets.make_mural, shape=WALL_SHAPE, seed=0):
    path = saved(folder, make, shape, seed)
    ours, theirs = inspecting(path), seconds(PEERS / "bare_inspect.py", path, folder / "bare.png")
    differs = "It draws PCA and FFT phase of all frames. We decimate, check, detect and report"
    return ratio_row(named("inspect", shape), ours, "A bare script", theirs, differs)


def small_inspect(folder, shape=(160, 96, 128)):
    path = folder / "small.h5"
    tk.datasets.make_mural(shape[1:], shape[0], random_state=0).recording.save(path)
    theirs = inspecting(path, source=unpacked_release(folder, "0.2.0"))
    differs = "We also give kinds and depths, and plant gaps"
    return ratio_row(named("inspect", shape), inspecting(path), "Version 0.2.0", theirs, differs)


def depth(folder):
    path = saved(folder, tk.datasets.make_mural, WALL_SHAPE)
    options = "--depth", 10, "--diffusivity", 0.5, "--pixel-size", 0.65
    ours, theirs = seconds("-m", "thermoskl", "info", path, *options), inspecting(path, *options)
    return ratio_row(named("info --depth", WALL_SHAPE), ours, "inspect", theirs, "No report")


def drift(folder):
    still = saved(folder, tk.datasets.make_mural, WALL_SHAPE)
    moving = saved(folder, tk.datasets.make_mural, WALL_SHAPE, drift=(12, -7, 0.5))
    work, differs = named("inspect, with drift", WALL_SHAPE), "14 pixels and half a degree"
    return ratio_row(work, inspecting(moving), "A still one", inspecting(still), differs)


def against_release(folder, work, run):
    theirs = run(source=unpacked_release(folder))
    differs = "The same file and libraries. It checks for fewer faults"
    return ratio_row(work, run(), "Version 0.1.0", theirs, differs)


def materials(folder, shape=WINDOW_SHAPE, seed=0):
    path = saved(folder, tk.datasets.make_leaded_window, shape, seed)
    return against_release(folder, named("materials", shape), partial(reporting, "materials", path))


def small_materials(folder):
    """What the command costs whatever the file: its imports, figures and page."""
    return materials(folder, (40, 128, 160))


def info(folder, make=tk.datasets.make_mural, shape=WALL_SHAPE, seed=0):
    run = partial(seconds, "-m", "thermoskl", "info", saved(folder, make, shape, seed))
    return against_release(folder, named("info", shape), run)


def detection(folder):
    path, script = saved(folder, tk.datasets.make_mural, WALL_SHAPE), PEERS / "detection.py"
    ours, theirs = (float(output(script, path, source=s)) for s in (ROOT, unpacked_release(folder)))
    differs = "The call alone, on all frames. We also look for motion"
    return ratio_row(named("DefectDetector", WALL_SHAPE), ours, "Version 0.1.0", theirs, differs)


def batch(folder):
    path = saved(folder, tk.datasets.make_composite_plate, PART_SHAPE)
    paths = [shutil.copy(path, folder / f"part-{number}.h5") for number in range(12)]
    run = partial(
        seconds, "-m", "thermoskl", "inspect", *paths, "-o", folder / "all", "--overwrite"
    )
    return ratio_row(
        named("inspect, 12 files", PART_SHAPE), run(), "--jobs 1", run("--jobs", 1), ""
    )


INSPECTIONS = inspect, small_inspect, depth, drift, batch
COMMANDS = {
    each.__name__: each for each in (*INSPECTIONS, materials, small_materials, info, detection)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", default=list(COMMANDS), help=", ".join(COMMANDS))
    names = parser.parse_args().commands
    with tempfile.TemporaryDirectory() as scratch:
        print_table([COMMANDS[name](Path(scratch)) for name in names])
