from contextlib import suppress

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

import thermoskl as tk
from thermoskl.metrics import probability_of_detection

RULES = ("handbook", "corrected")
A90 = 4 * 9 ** (1 / 3)


def trials(n, seed):
    rng = np.random.default_rng(seed)
    sizes = np.exp(rng.uniform(0, np.log(20), n))
    return sizes, rng.random(n) < expit(3 * np.log(sizes / 4))


def test_agrees_with_scikit_learns_logistic_fit_and_its_large_sample_bound():
    sizes, hits = trials(3000, 0)
    logs = np.log(sizes)[:, None]
    peer = LogisticRegression(C=1e12, tol=1e-10).fit(logs, hits)
    places = (logit([0.5, 0.9]) - peer.intercept_) / peer.coef_[0]
    design = np.column_stack([np.ones(len(logs)), logs])
    covariance = np.linalg.inv(design.T * peer.predict_proba(logs).prod(axis=1) @ design)
    point = np.array([1, places[1]])
    error = np.sqrt(point @ covariance @ point) / peer.coef_[0, 0]

    curve = probability_of_detection(sizes, hits)
    np.testing.assert_allclose([curve.a50, curve.a90], np.exp(places), rtol=1e-4)
    assert np.log(curve.a90_95 / curve.a90) == pytest.approx(1.96 * error, rel=0.08)
    np.testing.assert_allclose(curve.probability(sizes), peer.predict_proba(logs)[:, 1], atol=1e-4)


def test_either_bound_holds_95_times_in_100_with_60_defects():
    holds = []
    for seed in range(200):
        with suppress(ValueError):
            curves = [probability_of_detection(*trials(60, seed), bound=rule) for rule in RULES]
            holds.append([curve.a90_95 >= A90 for curve in curves])
    assert len(holds) >= 185
    assert np.mean(holds, axis=0) == pytest.approx([0.95, 0.95], abs=0.025)


def test_the_handbooks_third_example_on_a_linear_axis():
    """Crack lengths from MIL-HDBK-1823A, in thousandths of an inch. It prints 0.1973 inches."""
    found = """
        45 80 80 85 90 95 110 111 116 125 125 130 130 137 138 140 141 144 145 150 152 152 155 157
        165 167 175 176 179 180 180 182 185 187 187 188 190 194 195 195 200 200 202 205 207 207
        207 210 210 210 210 211 212 212 213 215 215 216 216 220 225 227 235 235 235 240 240 240
        242 247 250 250 255 257 260 262 262 265 275 300 300 315 317 320 320 320 324 325 345 352
        355 407
    """
    missed = """
        19 23 25 25 34 34 50 50 57 65 65 67 67 70 70 70 75 75 79 80 80 82 82 84 85 85 87 90 91 95
        97 102 115 117 125 125 125 142 150 155 177 182
    """
    sizes = np.array((found + missed).split(), float) / 1000
    curve = probability_of_detection(sizes, np.arange(134) < 92, scale="linear")
    assert curve.a90_95 == pytest.approx(0.1973, abs=1e-4)
    assert curve.lower_bound(curve.a90_95) == pytest.approx(0.9, abs=1e-4)
    ax = tk.plot.probability_of_detection(curve)
    assert ax.get_xscale() == "linear"
    plt.close(ax.figure)


def test_detection_that_levels_off_has_no_a90():
    rng = np.random.default_rng(0)
    sizes = np.exp(rng.uniform(0, np.log(20), 120))
    hits = rng.random(120) < 0.85 / (1 + (3 / sizes) ** 5)
    with pytest.raises(ValueError, match=r"levels off at about 8\d%"):
        probability_of_detection(sizes, hits)


def test_the_bound_crosses_nine_tenths_at_a90_95_in_any_unit():
    sizes, hits = trials(80, 1)
    curve = probability_of_detection(sizes / 1000, hits.astype(int))
    assert 1000 * curve.a90_95 == pytest.approx(probability_of_detection(sizes, hits).a90_95)
    assert curve.lower_bound(curve.a90_95) == pytest.approx(0.9, abs=1e-4)
    grid = np.geomspace(1e-4, 0.1, 9)
    assert (curve.lower_bound(grid) < curve.probability(grid)).all()


SIZES = np.arange(1.0, 41)


@pytest.mark.parametrize(
    ("sizes", "hits", "message"),
    [
        (SIZES, SIZES > 15, "Size separates"),
        (SIZES // 4 + 1, SIZES > 13, "Size separates"),  # but for one shared size
        (SIZES, SIZES > 0, "40 hits and 0 misses are too few"),
        (SIZES[:8], [0, 0, 1, 0, 1, 0, 1, 1], "too few"),
        (SIZES, SIZES % 2 == 0, "do not show that larger ones"),
        (SIZES, SIZES < 15, "do not show that larger ones"),
        (SIZES * 0 + 2, SIZES > 15, "one size"),
        (SIZES - 1, SIZES > 15, "positive"),
        (SIZES, SIZES / 40, "True or False"),
        (SIZES, [1, 0], "one value per defect"),
    ],
)
def test_trials_that_give_no_curve_are_refused(sizes, hits, message):
    with pytest.raises(ValueError, match=message):
        probability_of_detection(sizes, hits)


def test_the_plot_marks_the_three_sizes():
    curve = probability_of_detection(*trials(80, 1))
    ax = tk.plot.probability_of_detection(curve, label="Diameter (mm)")
    marked = [line.get_xydata()[0].tolist() for line in ax.lines if len(line.get_xdata()) == 1]
    assert marked == [[curve.a50, 0.5], [curve.a90, 0.9], [curve.a90_95, 0.9]]
    plt.close(ax.figure)
