"""Registration of simulated recordings that are filmed with a known motion: accuracy and speed."""

from collections import Counter, defaultdict
from itertools import product

import numpy as np
from scipy import ndimage

import thermoskl as tk
from benchmarks import built_objects
from benchmarks.timing import median_time, print_table
from thermoskl.core.table import as_table
from thermoskl.preprocessing.registration import measure_motion, register

MARGIN, N_COLD, N_FRAMES = 20, 4, 80
RAMP = np.linspace(0, 1, N_FRAMES)


def motions(rng, n_frames=N_FRAMES):
    """Return each kind's shifts (col + i row) and factors (zoom and turn)."""
    ramp = np.linspace(0, 1, n_frames)
    wobble = rng.normal(size=n_frames) + 1j * rng.normal(size=n_frames)
    return {
        "tripod": (ramp * (2 - 1.2j), 1 + ramp * 0.005j),
        "handheld": (
            ramp * (11 - 9j) + wobble,
            (1 + 0.03 * ramp) * np.exp(1j * np.radians(3) * ramp),
        ),
    }


def film(scene, shifts, factors, rng):
    """Film a scene's middle through a sensor with noise, stripes and dead pixels."""
    centre = (complex(*scene.shape[:0:-1]) - (1 + 1j)) / 2
    row, col = np.indices(scene.shape[1:])[:, MARGIN:-MARGIN, MARGIN:-MARGIN]
    places = col + 1j * row - centre
    seen = (centre + (places - shift) / k for shift, k in zip(shifts, factors, strict=True))
    frames = np.array(
        [ndimage.map_coordinates(f, [z.imag, z.real]) for f, z in zip(scene, seen, strict=True)]
    )
    frames += rng.normal(0, 0.03, frames.shape) + rng.normal(0, 0.03, frames.shape[2])
    frames[:, rng.random(places.shape) < 0.002] = 0
    return frames, places


def table_of(frames):
    return as_table(tk.Recording(frames, np.arange(len(frames))).to_pixels())


def misplacements(motion, shifts, factors, places):
    """Return how far each heated frame's pixels stay from their mean place."""
    found = motion.zoom * np.exp(1j * np.radians(motion.rotation))
    true = shifts[:, None] + factors[:, None] * places.ravel()[::7]
    back = ((true - motion.shift @ [[1j], [1]]) / found[:, None])[N_COLD:]
    return np.sqrt(np.mean(np.abs(back - back.mean(axis=0)) ** 2, axis=1))


def verdicts(seeds=range(300, 306)):
    """Count false alarms beside hits, on objects whose heat mimics motion."""
    rng, n_frames, results = np.random.default_rng(0), built_objects.N_FRAMES, defaultdict(list)
    for (build, heat), seed in product(built_objects.CASES, seeds):
        scene = built_objects.make_frames(build, heat, seed)
        lamp = "travelling" if heat in built_objects.TRAVELLING else "fixed"
        roots, upright = np.sqrt(np.maximum(np.arange(n_frames) - N_COLD, 0)), np.ones(n_frames)
        shifts = {
            "still": 0 * roots,
            "warps": (2 - 1.2j) * roots / roots[-1],
            "jolted": 4 * (np.arange(n_frames) > rng.integers(N_COLD + 1, n_frames // 2)),
            "shakes": rng.normal(0, 0.5, (n_frames, 2)) @ [1, 1j],
        }
        kinds = {kind: (each, upright) for kind, each in shifts.items()} | motions(rng, n_frames)
        for kind, (shifts, factors) in kinds.items():
            frames, places = film(scene, shifts, factors, rng)
            motion = measure_motion(table_of(frames))
            error = np.median(misplacements(motion, shifts, factors, places))
            results[f"{lamp}, {kind}"].append((motion.status, error))
    for name, found in results.items():
        counts = Counter(status for status, _ in found)
        errors = [error for status, error in found if status == "registered"] or [np.nan]
        yield {
            "Lamp, camera": name,
            **{status: counts[status] for status in ("still", "registered", "unsteady")},
            "Median error, px": np.median(errors),
            "Largest, px": np.max(errors),
        }


def accuracy():
    common = {"noise": 0, "n_cold_frames": N_COLD, "random_state": 41}
    scenes = {
        "Mural": tk.datasets.make_mural((136, 168), N_FRAMES, **common),
        "Plain plate": tk.datasets.make_composite_plate((136, 168), N_FRAMES, **common),
        "Window": tk.datasets.make_leaded_window((136, 168), N_FRAMES, frame=False, **common),
    }
    rng = np.random.default_rng(0)
    for name, scene in scenes.items():
        for kind, (shifts, factors) in motions(rng).items():
            frames, places = film(scene.recording.frames, shifts, factors, rng)
            motion = measure_motion(table_of(frames))
            errors = misplacements(motion, shifts, factors, places)
            yield {
                "Scene": f"{name}, {kind}",
                "Status": motion.status,
                "Median frame, px": np.median(errors),
                "Worst frame, px": errors.max(),
                "Own estimate, px": motion.residual,
            }


def speed():
    rng = np.random.default_rng(0)
    scene = tk.datasets.make_mural((148, 180), N_FRAMES, noise=0, random_state=41).recording.frames
    scene = scene.repeat(2, axis=1).repeat(2, axis=2)
    for kind, motion in ("still", (0 * RAMP, 1 + 0 * RAMP)), ("moving", motions(rng)["handheld"]):
        frames = film(scene, *motion, rng)[0]
        table = table_of(frames)
        ours = median_time(lambda table=table: register(table))
        shift = median_time(lambda frames=frames: [ndimage.shift(f, 0.5) for f in frames])
        yield {
            f"{frames.shape}": kind,
            "register, s": ours,
            "Against scipy's shift alone": shift / ours,
        }


def main():
    print_table(list(accuracy()))
    print_table(list(verdicts()))
    print_table(list(speed()))


if __name__ == "__main__":
    main()
