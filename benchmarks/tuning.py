"""What labels buy on other specimens: `TunedDetector`, the two-stage network and `UNetRegressor`.

    python -m benchmarks.tuning [walls] [card] [mirrors] [depth]

The defaults were chosen on the first three of `STRUCTURES`, with seeds below 10, and the depth's
pipeline on seeds below 5. Times are those of the processor, on one thread.
"""

import sys
import time
from functools import cache

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.special import expit
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.utils import Bunch

import thermoskl as tk
from benchmarks import odd_walls
from benchmarks.detector import mural, plate
from benchmarks.objects import CONSTRUCTIONS, FIRST_SEED, N_SPECIMENS
from benchmarks.timing import print_table
from thermoskl.detection.network.findings import label_regions, name_kinds
from thermoskl.detection.tuning.examples import rehearsed_examples

STRUCTURES = [
    "hollow_blocks", "field_stones", "wooden_pegs", "conduits", "timber_frame", "foam_patches",
]  # fmt: skip
MIRRORS = {"not": (), "across": (-1,), "down": (-2,), "both": (-1, -2)}
LABELLED, TESTED = (7100, 7101), range(7102, 7106)


def joined(specimens, key):
    X = tk.concat_recordings([each.recording.to_pixels() for each in specimens])
    return X, np.concatenate([each[key].ravel() for each in specimens])


def labelled_walls(name):
    X, y = joined([odd_walls.odd_wall(getattr(odd_walls, name), seed) for seed in LABELLED], "mask")
    return X, y.astype(int)


@cache
def tuned_on(name):
    """Return the detector, and the seconds of a first fit, which also simulates its scenes."""
    X, y = labelled_walls(name)
    if name == STRUCTURES[0]:
        rehearsed_examples.cache_clear()
    start = time.process_time()
    return tk.TunedDetector(random_state=0).fit(X, y), time.process_time() - start


def iou(truth, found):
    return (truth & found).sum() / (truth | found).sum()


def walls():
    """Each model learns from two walls, and is scored on four more of the same construction."""
    rows = []
    for name in STRUCTURES:
        X, y = labelled_walls(name)
        models = {
            "shipped": tk.DefectDetector().fit(X),
            "two-stage": tk.make_stdnn(features="physics", random_state=0).fit(X, y),
            "tuned": tuned_on(name)[0],
        }
        tested = [odd_walls.odd_wall(getattr(odd_walls, name), seed) for seed in TESTED]
        for label, model in models.items():
            maps = [
                model.predict(w.recording.to_pixels()).reshape(w.mask.shape) > 0 for w in tested
            ]
            pairs = [(wall.mask, found) for wall, found in zip(tested, maps, strict=True)]
            hits, misses, false = np.sum([tk.match_defects(*pair)[:3] for pair in pairs], axis=0)
            overlaps = [iou(*pair) for pair in pairs]
            rows.append(
                {"construction": name, "model": label, "IoU": np.mean(overlaps)}
                | {"least IoU": min(overlaps), "found": f"{hits} of {hits + misses}"}
                | {"false": false, "seconds": tuned_on(name)[1] if label == "tuned" else ""}
            )
    print_table(rows)


def card():
    """The model card's scenes, after tuning on each construction."""
    scenes = [("murals", mural, range(20)), ("plates", plate, range(20))] + [
        (
            name,
            lambda seed, name=name: tk.datasets.make_construction(name, random_state=seed),
            range(FIRST_SEED, FIRST_SEED + N_SPECIMENS),
        )
        for name in CONSTRUCTIONS
    ]
    weights = {"shipped": None} | {name: tuned_on(name)[0].weights_ for name in STRUCTURES}
    rows = []
    for kind, make, numbers in scenes:
        for specimen in map(make, numbers):
            shipped = tk.Analysis(specimen.recording)
            for model, arrays in weights.items():
                analysis = shipped if arrays is None else shipped.with_weights(arrays)
                for score, value in card_scores(analysis, specimen, kind in CONSTRUCTIONS).items():
                    rows.append({"scenes": kind, "score": score, "model": model, "value": value})
    means = pd.DataFrame(rows).pivot_table("value", ["scenes", "score"], "model", sort=False)
    print_table(means.reset_index().to_dict("records"))


def card_scores(analysis, specimen, only_gaps):
    """As in the card, a construction is scored by the findings that are called gaps."""
    cropped = analysis.cropped
    logits = analysis.uncrop(cropped.weighed(), -99)
    found, truth = logits > 0, specimen.mask
    if not only_gaps:
        return {
            "AUC": roc_auc_score(truth.ravel(), logits.ravel()),
            "F1": f1_score(truth.ravel(), found.ravel()),
            "false regions each": tk.match_defects(truth, found)[2],
        }
    regions = label_regions(found)
    confidence = expit(ndimage.maximum(logits, regions, np.arange(regions.max()) + 1))
    shares = np.array([analysis.uncrop(image, 0) for image in cropped.kinds])
    kinds, _ = name_kinds(shares, regions, confidence, cropped.calibration)
    gaps = np.append(False, specimen.defects["kind"] == "gap")[specimen.defect_labels]
    return {"IoU": iou(gaps, np.append(False, kinds == "gap")[regions])}


def mirrors():
    """How far the shipped network's own scores move when the constructions are only mirrored."""
    rows = []
    for name in CONSTRUCTIONS:
        for seed in range(FIRST_SEED, FIRST_SEED + N_SPECIMENS):
            test = tk.datasets.make_construction(name, random_state=seed)
            for label, axes in MIRRORS.items():
                frames = np.flip(test.recording.frames, axes).copy()
                truth = {key: np.flip(test[key], axes) for key in ("mask", "defect_labels")}
                analysis = tk.Analysis(tk.Recording(frames, test.recording.times))
                scores = card_scores(analysis, Bunch(**test | truth), True)
                rows.append({"scenes": name, "mirrored": label} | scores)
    means = pd.DataFrame(rows).pivot_table("IoU", "scenes", "mirrored", sort=False)
    print_table(means.reset_index().to_dict("records"))


def depth():
    """Each of four specimens is predicted from the other three; the mean error over its defects."""
    makers = {
        "painted walls": lambda seed: tk.datasets.make_mural(
            (110, 110), 120, n_defects=8, random_state=seed
        ),
        "flashed plates": lambda seed: tk.datasets.make_composite_plate(
            (96, 120), 120, random_state=seed
        ),
        "walls of hollow blocks": lambda seed: odd_walls.odd_wall(odd_walls.hollow_blocks, seed),
        "plaster on brick": lambda seed: tk.datasets.make_construction(
            "plaster on brick", n_repairs=0, random_state=seed
        ),
    }
    model = make_pipeline(tk.RiseCurves(24), tk.NormalizeCurves(), tk.UNetRegressor(random_state=0))
    rows = []
    for name, make in makers.items():
        X, y = joined([make(seed) for seed in TESTED], "depth")
        groups = X.index.get_level_values("recording")
        found = cross_val_predict(model, X, y, groups=groups, cv=LeaveOneGroupOut())
        errors = pd.Series(np.abs(found / y - 1)).groupby(groups).mean()
        rows.append({"specimens": name, "mean error": errors.mean(), "worst": errors.max()})
    print_table(rows)


if __name__ == "__main__":
    sections = {each.__name__: each for each in (walls, card, mirrors, depth)}
    for name in sys.argv[1:] or sections:
        sections[name]()
