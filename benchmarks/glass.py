"""Accuracy of the material map on simulated windows, beside two simpler ways, and its scaling.

Run with ``python -m benchmarks.glass [--repeats N] [--rows WORD ...]``. A row covers 1 to 5 types
of glass. Plain k-means is given the true number of types, and only the true interiors. The Gaussian
mixture is scikit-learn's, with a shared covariance and k by BIC, on our own rise and thickness.
"""

import argparse
import time

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline

import thermoskl as tk
from benchmarks.timing import print_table

FIRST_SEED, SETTING_SEED = 80_000, 110_000  # the method was developed on other seeds
LAYOUTS = ("grid", "diamond", "irregular")
HAND_MADE = {"thickness_variation": 0.05, "wedge": 0.025}
CASES = {  # each with its number of windows for each count of types
    "thickness scatter 1%": (4, {}),
    "thickness scatter 5%": (4, HAND_MADE),
    "thickness scatter 10%": (4, {"thickness_variation": 0.1, "wedge": 0.05}),
    "6 cm panes, 15% steps in rise": (
        3,
        {"differ_in": "absorption", "pane_size": 0.06, "type_contrast": 0.15},
    ),
    "one replaced pane among 50, 5%": (
        2,
        {**HAND_MADE, "n_types": 1, "n_replaced": 1, "pane_size": 0.046, "small_panes": False},
    ),
    "heating filmed, no frame, 5%": (2, {**HAND_MADE, "record_heating": True, "frame": False}),
    "in two parts, 5%": (2, {**HAND_MADE, "parts": ("upper", "lower")}),
    "roundels, 5%": (2, {**HAND_MADE, "layout": "round", "pane_size": 0.07}),
    "cracks, mending leads, a saddle bar, 5%": (
        2,
        {**HAND_MADE, "cracked": 0.3, "n_saddle_bars": 1},
    ),
    "reflections of lamps and a person, 5%": (
        2,
        {**HAND_MADE, "reflection": 0.3, "passer_by": 0.3},
    ),
    "paint on 30% of panes, grime, 5%": (2, {**HAND_MADE, "painted": 0.3, "grime": 0.1}),
    "types differ only in thickness, 1%": (2, {"differ_in": "thickness"}),
    "types differ only in thickness, 10%": (
        2,
        {"differ_in": "thickness", "thickness_variation": 0.1},
    ),
}
SETTINGS = {  # each gives a window's options from its seed
    "in stone, with 1 or 2 lights": lambda seed: {"n_lights": 1 + seed // 3 % 2, "pane_size": 0.07},
    "askew, by 20 to 50 degrees": lambda seed: {"view_angle": 20 + 10 * (seed % 4)},
    "in a draught of 60%": lambda seed: {"draught": 0.6},
    "with lead from half to fully bright": lambda seed: {"bright_lead": 0.5 + seed % 4 / 6},
}


def score_window(n_types, seed, parts=(None,), **options):
    options = {"lamp_unevenness": 0.5, "layout": LAYOUTS[seed % 3], "n_types": n_types, **options}
    windows = {
        str(part): tk.datasets.make_leaded_window(
            (128, 160), 48, part=part, random_state=seed, **options
        )
        for part in parts
    }
    X = tk.concat_recordings({name: one.recording.to_pixels() for name, one in windows.items()})
    truth, interior = (
        tk.from_image({name: one[key] for name, one in windows.items()}, X).to_numpy()
        for key in ("material", "interior")
    )
    interior = interior if interior.any() else truth >= 0  # small panes have none
    n_types = truth.max() + 1
    model = tk.make_material_map(random_state=0)
    labels = model.fit_predict(X)
    plain = make_pipeline(
        tk.ColdFrameSubtract(),
        tk.TimeWindow(phase="cooling"),
        tk.ThermalKMeans(n_types, random_state=0),
    ).fit_predict(X[interior])
    labelled = (truth >= 0) & (labels >= 0)
    table = tk.describe_panes(model).query("type >= 0 and note != 'narrow'")
    is_right = right_panes(table, model[-1].panes_, windows)
    is_sure = table["confidence"].to_numpy() >= 0.9
    # A replaced pane counts as found only if it has a type to itself.
    is_found = "n_replaced" not in options or is_right.all()
    return {
        "right": labels.max() + 1 == n_types and is_found,
        "ari": adjusted_rand_score(truth[labelled], labels[labelled]),
        "labelled": np.mean(labels[interior] >= 0),
        "panes": len(table),
        "sure": is_sure.sum(),
        "sure and right": np.sum(is_sure & is_right),
        "mixture": count_by_mixture(np.log(table[["rise", "thickness"]].to_numpy())) == n_types,
        "plain": adjusted_rand_score(truth[interior], plain) if n_types > 1 else np.nan,
    }


def right_panes(table, panes, windows):
    """Flag the panes whose type is paired with their true one. A piece of came is never right."""
    true = np.array(
        [
            np.bincount(windows[name].material[panes[name] == pane] + 1).argmax()
            for name, pane in zip(table["recording"], table["pane"], strict=True)
        ]
    )
    found, actual = (np.unique(some, return_inverse=True)[1] for some in (table["type"], true))
    paired = dict(zip(*linear_sum_assignment(-contingency_matrix(found, actual)), strict=True))
    return (np.array([paired.get(one, -1) for one in found]) == actual) & (true > 0)


def count_by_mixture(features):
    mixtures = [
        GaussianMixture(k, covariance_type="tied", reg_covar=0.01**2, random_state=0).fit(features)
        for k in range(1, min(7, len(features) - 1) + 1)
    ]
    return 1 + int(np.argmin([mixture.bic(features) for mixture in mixtures]))


def accuracy(number, name, repeats):
    n_each, options = CASES[name]
    seeds = FIRST_SEED + 1000 * number + np.arange(5 * n_each * repeats)
    scores = pd.DataFrame(
        [
            score_window(**{"n_types": 1 + int(seed) % 5, **options}, seed=int(seed))
            for seed in seeds
        ]
    )
    total = scores.sum()
    return {
        "Windows": name,
        "Right k": f"{total['right']:.0f} of {len(scores)}",
        "Mean ARI": f"{scores['ari'].mean():.3f}",
        "Lowest ARI": f"{scores['ari'].min():.2f}",
        "Sure panes": f"{total['sure'] / total['panes']:.0%}",
        "Of those, right": f"{total['sure and right']:.0f} of {total['sure']:.0f}",
        "Least labelled": f"{scores['labelled'].min():.0%}",
        "Mixture: right k": f"{total['mixture']:.0f}",
        "k-means: ARI": f"{scores['plain'].mean():.2f}",
    }


def score_setting(seed, **options):
    """Judge the map that a user gets, pixel by pixel."""
    options |= {"n_types": 1 + seed % 5, "layout": LAYOUTS[seed % 3], **HAND_MADE}
    options |= {"record_heating": seed % 2 == 0, "small_panes": False, "lamp_unevenness": 0.5}
    window = tk.datasets.make_leaded_window((160, 200), 48, random_state=seed, **options)
    result = tk.map_materials(window.recording)
    is_typed = result.types >= 0
    return {
        "right": result.types.max() == window.material.max(),
        "ari": adjusted_rand_score(
            *(image[is_typed & window.mask] for image in (window.material, result.types))
        ),
        "glass": is_typed[window.mask].mean(),
        "stated": 1 - result.untyped_share,
        "stone": is_typed[window.stone].mean() if window.stone.any() else np.nan,
    }


def setting(number, name, repeats):
    seeds = range(start := SETTING_SEED + 1000 * number, start + 20 * repeats)
    scores = pd.DataFrame([score_setting(seed, **SETTINGS[name](seed)) for seed in seeds])
    glass, stone = scores["glass"], scores["stone"].dropna()
    return {
        "Windows": name,
        "Right k": f"{scores['right'].sum()} of {len(scores)}",
        "Mean ARI": f"{scores['ari'].mean():.3f}",
        "Glass typed": f"{glass.median():.0%}",
        "Least": f"{glass.min():.0%}",
        "By the headline": f"{scores['stated'].median():.0%}",
        "Most stone typed": f"{stone.max():.1%}" if len(stone) else "",
    }


def scaling():
    """Fit windows of about 200 and 2,000 panes, each 14 pixels wide."""
    rows = []
    for shape in (14 * 12, 14 * 17), (14 * 40, 14 * 50):
        options = {"pixel_size": 0.005, "pane_size": 0.07, "small_panes": False, **HAND_MADE}
        window = tk.datasets.make_leaded_window(
            shape, 24, lamp_unevenness=0.5, frame=False, random_state=FIRST_SEED, **options
        )
        X, start = window.recording.to_pixels(), time.process_time()
        model = tk.make_material_map(random_state=0).fit(X)
        seconds, labels = time.process_time() - start, model[-1].labels_
        truth = window.material.ravel()[labels >= 0]
        rows.append(
            {
                "Panes": len(tk.describe_panes(model)),
                "Types (3)": model[-1].n_clusters_,
                "ARI": adjusted_rand_score(truth, labels[labels >= 0]),
                "CPU seconds": seconds,
                "Ratio": seconds / rows[0]["CPU seconds"] if rows else 1.0,
            }
        )
    return rows


def main(repeats=1, words=("",)):
    chosen = [name for name in [*CASES, *SETTINGS, "scaling"] if any(one in name for one in words)]
    for names, measure in (CASES, accuracy), (SETTINGS, setting):
        if rows := [measure(n, name, repeats) for n, name in enumerate(names) if name in chosen]:
            print_table(rows)
    if "scaling" in chosen:
        print_table(scaling())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1, help="multiplies the windows in a row")
    parser.add_argument(
        "--rows", nargs="+", default=[""], help='words in their names, or "scaling"'
    )
    arguments = parser.parse_args()
    main(arguments.repeats, arguments.rows)
