"""Score the same models on the same simulated murals, split in five ways."""

import warnings

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import ShuffleSplit, cross_validate
from sklearn.pipeline import make_pipeline

import thermoskl as tk
from benchmarks.timing import print_table

SPLITS = {
    "by pixel": ShuffleSplit(1, test_size=0.3, random_state=0),
    "by patch": tk.PatchShuffleSplit(1, random_state=0),
    "by patch, gap of 3": tk.PatchShuffleSplit(1, gap=3, random_state=0),
    "by defect": tk.DefectGroupKFold(3),
}
MODELS = {
    "make_stdnn()": tk.make_stdnn(random_state=0),
    "PCT and boosted trees": make_pipeline(
        tk.ColdFrameSubtract(), tk.PCT(8), HistGradientBoostingClassifier(random_state=0)
    ),
}
PHYSICS = {'features="physics"': tk.make_stdnn(random_state=0, features="physics")}
SEEDS = (110, 111, 112, 113)
ALIKE = [{"diffusivity": value} for value in np.linspace(4e-7, 6e-7, 4)]
UNLIKE = [
    {"diffusivity": 9e-7, "peak_rise": 6.0, "reflection": 0.3, "drift": 0.3},
    {"diffusivity": 2.5e-7, "peak_rise": 2.5, "reflection": 0.3, "drift": -0.3},
    {"diffusivity": 9e-7, "peak_rise": 2.5, "reflection": 0.0, "drift": 0.3},
    {"diffusivity": 2.5e-7, "peak_rise": 6.0, "reflection": 0.0, "drift": -0.3},
]


def murals(settings, offset=0):
    return [
        tk.datasets.make_mural((160, 160), random_state=seed + offset, return_X_y=True, **setting)
        for seed, setting in zip(SEEDS, settings, strict=True)
    ]


def pair(training, test):
    """Join two murals, and split them apart again."""
    X, y = tk.concat_recordings([training[0], test[0]]), np.concatenate([training[1], test[1]])
    return X, y, [np.split(np.arange(len(X)), [len(training[0])])]


def row(split, models, cases):
    """Score each model on each (X, y, cv)."""
    cells = {"split": split}
    for name, model in models.items():
        results = [
            cross_validate(model, X, y, cv=cv, scoring=["roc_auc", "f1_macro"], error_score="raise")
            for X, y, cv in cases
        ]
        auc, f1 = np.hstack([[r["test_roc_auc"], r["test_f1_macro"]] for r in results])
        cells[name] = f"{auc.mean():.3f} ({auc.min():.3f}), {f1.mean():.2f}"
    return cells


def main():
    warnings.filterwarnings("ignore", "The training pixels are scattered")
    walls = murals(ALIKE)
    rows = [
        row(name, MODELS, [(*wall, [next(cv.split(*wall))]) for wall in walls])
        for name, cv in SPLITS.items()
    ]
    others = {
        "by specimen, alike": walls[1:] + walls[:1],
        "by specimen, unlike": murals(UNLIKE, 10),
    }
    for name, tests in others.items():
        rows.append(row(name, MODELS | PHYSICS, list(map(pair, walls, tests))))
    print("Mean test AUC (lowest of four murals), mean macro F1\n")
    print_table(rows)


if __name__ == "__main__":
    main()
