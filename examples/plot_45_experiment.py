"""
A paper's experiments
=====================

Four methods against three simulated plates, with whole defects held out and then whole specimens.
The label-free detector is scored on the same folds as the trained models.
"""

# %%
# Specimens
# ---------
# The plates differ in size, frame rate, length, signal and noise. Joining them loses no frame.
import matplotlib.pyplot as plt
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import thermoskl as tk

settings = {
    "A": {"shape": (64, 80), "n_frames": 240, "duration": 12},
    "B": {"shape": (72, 72), "n_frames": 100, "duration": 14, "peak_rise": 5},
    "C": {"shape": (60, 88), "n_frames": 160, "duration": 10, "noise": 0.06},
}
plates = {
    name: tk.datasets.make_composite_plate(n_defects=5, random_state=seed, **setting)
    for seed, (name, setting) in enumerate(settings.items())
}
X = tk.concat_recordings({name: plate.recording.to_pixels() for name, plate in plates.items()})
y = tk.from_image({name: plate.mask for name, plate in plates.items()}, X)
specimen = X.index.get_level_values("recording")

# %%
# Methods
# -------
# TSR and PCT need one clock, which ``Resample`` gives them. The detector and the physics features
# take each recording as it is.
one_clock = [tk.ColdFrameSubtract(), tk.Resample(30, "log", start=0.15, average=True)]
methods = {
    "Detector": tk.DefectDetector(),
    "TSR, linear": make_pipeline(*one_clock, tk.TSR(4), StandardScaler(), LogisticRegression()),
    "PCT, trees": make_pipeline(*one_clock, tk.PCT(5), HistGradientBoostingClassifier(max_iter=30)),
    "Physics, linear": make_pipeline(tk.ConductionResiduals(), LogisticRegression(max_iter=500)),
}

# %%
# Folds
# -----
# A defect stays in one fold, with the rim into which its heat spreads.
splitters = {"by defect": tk.DefectGroupKFold(3), "by specimen": LeaveOneGroupOut()}
tk.plot.folds(splitters["by defect"], X, y, recording="A")

# %%
# The table
# ---------
# The mean and the standard deviation over the three test folds.
results = {
    "by defect": tk.run_protocol(methods, X, y, cv=splitters["by defect"], random_state=0),
    "by specimen": tk.run_protocol(
        methods, X, y, cv=splitters["by specimen"], groups=specimen, random_state=0
    ),
}
tests = {name: result.summary.xs("test", level="set") for name, result in results.items()}
pd.concat({name: test[["auc", "f1"]] for name, test in tests.items()}, axis=1).round(3)

# %%
# Each method's F1 on each plate, when that plate is held out:
held_out = results["by specimen"].scores["f1"].xs("test", level="set").droplevel("repeat")
held_out.unstack("split").set_axis(list(plates), axis=1).round(2)

# %%
# The figures
# -----------
# The ROC curves of each fold, and the maps of plate B by models that never saw it.
_, axes = plt.subplots(1, 2, figsize=(9.6, 5.2), layout="constrained")
for ax, (name, result) in zip(axes, results.items(), strict=True):
    tk.plot.roc_curves(result, ax=ax).set_title(name.capitalize())

maps = results["by specimen"].maps[1].loc[["B"], list(methods)]
tk.plot.feature_maps(maps, outline=plates["B"].mask, limits=(0, 1), cmap="magma")

# %%
# Depth
# -----
# Split by patch, a model finds the rest of each test defect among its training pixels, and recalls
# its depth. The other two errors, in millimetres, are those to report.
depth = 1000 * tk.from_image({name: plate.depth for name, plate in plates.items()}, X)[y]
curves = make_pipeline(*one_clock, tk.NormalizeCurves()).fit_transform(X)[y]
errors = {}
for name, cv in {"by patch": tk.PatchGroupKFold(3, patch_size=3), **splitters}.items():
    groups = specimen[y] if name == "by specimen" else None
    trees = ExtraTreesRegressor(30, random_state=0)
    errors[name] = abs(cross_val_predict(trees, curves, depth, groups=groups, cv=cv) - depth).mean()
pd.Series(errors, name="mean error (mm)").round(2).to_frame()
