import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

import thermoskl as tk


@pytest.fixture(scope="module")
def mural():
    return tk.datasets.make_mural((57, 60), 60, random_state=0, return_X_y=True)


def overlapping(n=3000):
    rng = np.random.default_rng(0)
    y = rng.random(n) < 0.2
    return rng.normal(size=(n, 2)) + y[:, None], y


def test_without_hidden_layers_it_is_weighted_logistic_regression():
    X, y = overlapping()
    weights, shared = np.random.default_rng(1).random(len(y)), {"class_weight": {0: 1, 1: 3}}
    model = tk.SCGMLPClassifier((), regularization=0, tol=None, **shared).fit(X, y, weights)
    expected = LogisticRegression(C=1e12, tol=1e-10, **shared).fit(X, y, weights)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-4)


def test_thinning_keeps_the_class_shares_and_balancing_evens_them():
    X, y = overlapping()
    thinned = (
        tk.SCGMLPClassifier((), regularization=0, random_state=0, max_samples=500)
        .fit(X, y)
        .predict_proba(X)
    )
    assert thinned[:, 1].mean() == pytest.approx(y.mean(), abs=0.01)
    balanced = tk.SCGMLPClassifier(
        (), regularization=0, random_state=0, class_weight="balanced"
    ).fit(X, y)
    assert balanced.predict_proba([[0.5, 0.5]])[0, 1] == pytest.approx(0.5, abs=0.03)


def test_rings_with_string_labels_are_learnt_and_the_loss_never_rises():
    X = np.random.default_rng(0).normal(size=(1500, 2))
    y = np.array(["inner", "middle", "outer"])[np.digitize(np.hypot(*X.T), [0.8, 1.5])]
    model = tk.SCGMLPClassifier(random_state=0).fit(X[:1000], y[:1000])
    assert model.score(X[1000:], y[1000:]) > 0.95
    assert len(model.loss_curve_) == model.n_iter_ < 1000
    assert np.all(np.diff(model.loss_curve_) <= 0)


def test_a_faint_cue_under_a_strong_low_rank_background_is_found():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(4000, 50))
    X, y = noise + 100 * rng.normal(size=(4000, 2)) @ rng.normal(size=(2, 50)), noise[:, 3] > 0
    model = tk.SCGMLPClassifier(random_state=0).fit(X[:3000], y[:3000])
    assert roc_auc_score(y[3000:], model.decision_function(X[3000:])) > 0.95


def test_row_order_and_thread_count_do_not_matter(mural):
    X, y = mural
    model = tk.SCGMLPClassifier(max_iter=30, random_state=0)
    with threadpool_limits(1):
        expected = model.fit(X, y).predict_proba(X)
    with threadpool_limits(2):
        actual = model.fit(X.sample(frac=1, random_state=0), y[::-1]).predict_proba(X)
    assert actual.dtype == np.float32
    assert_array_equal(actual, expected)
    assert model.score(X, y[::-1]) == model.score(X, y)


@pytest.mark.parametrize("whiten", [True, False])
def test_bad_pixels_give_the_fit_that_masking_them_gives(mural, whiten):
    X, y = mural
    spoiled = X.copy()
    spoiled.iloc[5], spoiled.iloc[700], spoiled.iloc[2000, 50] = 0, 900, 300
    masked = X.drop(X.index[[5, 700, 2000]])
    model = tk.SCGMLPClassifier(whiten=whiten, max_iter=20, random_state=0)
    assert_array_equal(
        model.fit(spoiled, y).predict_proba(masked), model.fit(masked, y).predict_proba(masked)
    )


@pytest.mark.parametrize(
    "bad", [{"regularization": 1}, {"hidden_layer_sizes": (3, 0)}, {"device": "tpu"}, {"tol": -1}]
)
def test_bad_parameters_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        tk.SCGMLPClassifier(**bad).fit(*overlapping(50))


def test_one_class_is_refused():
    with pytest.raises(ValueError, match="one class"):
        tk.SCGMLPClassifier().fit(np.eye(3), [0, 0, 0])


def test_a_cpu_fit_shows_progress_and_does_not_import_torch():
    code = (
        "import os, sys, thermoskl as tk; os.environ['PATH'] = '';"
        "tk.SCGMLPClassifier(verbose=True).fit([[0], [1]], [0, 1]); print('torch' in sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert result.stdout.strip() == b"False"
    assert b"loss=" in result.stderr


@pytest.mark.parametrize(
    ("device", "n_rows", "asks"),
    [("auto", 500, []), ("auto", 9000, ["auto"]), ("cuda", 500, ["cuda"])],
)
def test_a_small_fit_starts_a_gpu_only_when_told_to(device, n_rows, asks, monkeypatch):
    asked = []
    monkeypatch.setattr(
        "thermoskl.mural.scg_mlp.resolve_device", lambda d: asked.append(d) or "cpu"
    )
    X = np.random.default_rng(0).random((n_rows, 300))
    tk.SCGMLPClassifier(max_iter=1, whiten=False, device=device).fit(X, X[:, 0] > 0.5)
    assert asked == asks


def test_a_gpu_trains_as_the_cpu_does():
    import torch

    if not torch.cuda.is_available():
        pytest.skip("no GPU")
    X, y = overlapping()
    cpu, gpu = (
        tk.SCGMLPClassifier(max_iter=10, device=device, random_state=0).fit(X, y).predict_proba(X)
        for device in ("cpu", "cuda")
    )
    assert_allclose(gpu, cpu, atol=1e-4)
