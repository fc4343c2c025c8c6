"""Our steps inside scikit-learn's own tools."""

import pickle
import random
import subprocess
import sys

import joblib
import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

import thermoskl as tk

MURAL = {
    "shape": (48, 48),
    "painted": False,
    "n_defects": 4,
    "depth_range": (0.002, 0.004),
    "random_state": 5,
    "return_X_y": True,
}
FOLDS = tk.PatchGroupKFold(3, patch_size=8)


@pytest.fixture(scope="module")
def data():
    return tk.datasets.make_mural(n_frames=80, **MURAL)


def two_stages(*middle):
    return make_pipeline(
        tk.ColdFrameSubtract(),
        tk.Decimate(step=4),
        *middle,
        tk.ProbabilityMap(tk.SCGMLPClassifier(max_iter=40, random_state=0)),
        tk.PatchSplitter(patch_size=8),
        tk.UNetSegmenter(max_epochs=4, random_state=0),
    )


def classical():
    heating = make_pipeline(tk.TimeWindow(phase="heating"), tk.TSR(3))
    return make_pipeline(
        tk.ColdFrameSubtract(),
        make_union(tk.PPT(4), tk.PCT(3), heating),
        StandardScaler(),
        LogisticRegression(),
    )


@pytest.fixture(scope="module")
def fitted(data):
    return two_stages().fit(*data)


def test_search_over_decimation_and_patch_size(data):
    grid = {"decimate__step": [2, 8], "patchsplitter__patch_size": [4, 8]}
    search = GridSearchCV(two_stages(), grid, scoring="neg_log_loss", cv=FOLDS, error_score="raise")
    scores = search.fit(*data).cv_results_["mean_test_score"]
    assert scores.min() > -0.1 and len(set(scores)) == 4
    assert search.best_estimator_["decimate"].step == search.best_params_["decimate__step"]


def test_nested_search_needs_no_groups(data):
    grid = {"featureunion__pct__n_components": [1, 3]}
    search = GridSearchCV(classical(), grid, scoring="roc_auc", cv=FOLDS, error_score="raise")
    assert cross_val_score(search, *data, cv=FOLDS, scoring="roc_auc").min() > 0.95


def test_cross_val_predict_maps_every_pixel(data):
    X, y = data
    probability = cross_val_predict(two_stages(), X, y, cv=FOLDS, method="predict_proba")[:, 1]
    image = tk.to_image(probability, X)
    assert roc_auc_score(tk.to_image(y, X).ravel(), image.ravel()) > 0.95


def test_stock_scorers_give_the_same_in_two_processes_as_in_one(data):
    scoring = ["roc_auc", "f1_macro", "accuracy", "neg_log_loss"]
    serial, parallel = (
        cross_validate(two_stages(), *data, cv=FOLDS, scoring=scoring, n_jobs=n) for n in (1, 2)
    )
    assert serial["test_f1_macro"].min() > 0.7
    for name in scoring:
        np.testing.assert_allclose(parallel[f"test_{name}"], serial[f"test_{name}"], rtol=1e-6)


def test_a_stock_scaler_in_the_middle(data):
    model = two_stages(StandardScaler()).set_output(transform="pandas")
    assert cross_val_score(model, *data, cv=FOLDS, scoring="roc_auc").min() > 0.95


def test_a_union_of_features_keeps_names_and_positions(data):
    features = classical()[:2].set_output(transform="pandas")
    table = features.fit_transform(data[0])
    assert table.index.equals(data[0].index)
    assert list(table) == list(features.get_feature_names_out())
    assert [name[:8] for name in table.columns[[0, 4, 7]]] == ["ppt__pha", "pct__pct", "pipeline"]


def test_memory_caches_the_steps_and_changes_nothing(data, fitted, tmp_path):
    cached = two_stages().set_params(memory=str(tmp_path))
    n_stored = []
    for _ in range(2):
        probability = clone(cached).fit(*data).predict_proba(data[0])
        np.testing.assert_array_equal(probability, fitted.predict_proba(data[0]))
        n_stored.append(len(list(tmp_path.rglob("output.pkl"))))
    assert n_stored[0] == 4 and n_stored[1] < 8


def test_pickle_and_joblib_keep_the_predictions(data, fitted, tmp_path):
    joblib.dump(fitted, tmp_path / "model.joblib")
    for copy in (pickle.loads(pickle.dumps(fitted)), joblib.load(tmp_path / "model.joblib")):
        np.testing.assert_array_equal(copy.predict_proba(data[0]), fitted.predict_proba(data[0]))


def test_shuffled_rows_and_labels_give_the_same_model(data, fitted):
    X, y = data
    order = np.random.default_rng(0).permutation(len(X))
    refitted = two_stages().fit(X.iloc[order], y.iloc[::-1])
    expected = fitted.predict_proba(X)[order]
    np.testing.assert_allclose(fitted.predict_proba(X.iloc[order]), expected, atol=1e-4)
    np.testing.assert_allclose(refitted.predict_proba(X.iloc[order]), expected, atol=1e-3)


def test_a_second_recording_with_another_onset_and_frame_rate(data):
    other, truth = tk.datasets.make_mural(n_frames=130, n_cold_frames=9, duration=230, **MURAL)
    model = two_stages(tk.Resample(16)).set_output(transform="pandas").fit(*data)
    assert roc_auc_score(truth, model.predict_proba(other)[:, 1]) > 0.95
    with pytest.raises(ValueError, match="Resample"):
        two_stages().fit(*data).predict(other)


def test_fits_repeat_and_leave_global_random_state_alone(data, fitted):
    def states():
        numpy_state = np.random.get_state()  # noqa: NPY002
        return random.getstate(), pickle.dumps(numpy_state), torch.get_rng_state().tolist()

    before = states()
    again = two_stages().fit(*data)
    np.testing.assert_array_equal(again.predict_proba(data[0]), fitted.predict_proba(data[0]))
    unseeded = tk.make_stdnn().set_params(unetsegmenter__max_epochs=1)
    for model in (unseeded, tk.ThermalKMeans(), tk.PCT(), tk.DefectDetector()):
        model.fit(*data)
    assert states() == before


def test_classical_work_imports_neither_torch_nor_matplotlib():
    script = (
        "import sys, thermoskl as tk\n"
        "X, y = tk.datasets.make_mural((16, 16), 30, n_defects=0, return_X_y=True)\n"
        "tk.ThermalKMeans().fit(tk.PCT().fit_transform(tk.ColdFrameSubtract().fit_transform(X)))\n"
        "sys.exit(', '.join({'torch', 'matplotlib'} & set(sys.modules)) or 0)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


def test_every_public_name_resolves():
    for package in (tk, tk.datasets, tk.metrics, tk.plot):
        assert all(getattr(package, name).__doc__ for name in package.__all__)
