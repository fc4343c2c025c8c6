"""joblib's Dask backend, on a real cluster of two local processes."""

from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_task_stream
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

import thermoskl as tk

FOLDS = tk.PatchGroupKFold(2, patch_size=8)


@pytest.fixture(scope="module")
def on_cluster():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster):

        def run(job):
            with joblib.parallel_config(backend="dask"):
                return job(n_jobs=-1)

        yield run


@pytest.fixture(scope="module")
def data():
    return tk.datasets.make_mural((40, 40), 50, random_state=0, return_X_y=True)


def test_a_search_equals_the_serial_one(on_cluster, data):
    model = make_pipeline(
        tk.ColdFrameSubtract(), tk.Decimate(), tk.SCGMLPClassifier(max_iter=30, random_state=0)
    )

    def search(n_jobs):
        grid = GridSearchCV(model, {"decimate__step": [2, 4]}, scoring="roc_auc", cv=FOLDS)
        return grid.set_params(n_jobs=n_jobs).fit(*data).cv_results_["mean_test_score"]

    np.testing.assert_allclose(on_cluster(search), search(1), rtol=1e-6, equal_nan=False)


def test_cross_validation_of_both_networks_equals_the_serial_one(on_cluster, data):
    model = tk.make_stdnn(random_state=0).set_params(unetsegmenter__max_epochs=3)

    def scores(n_jobs):
        return cross_val_score(model, *data, cv=FOLDS, scoring="roc_auc", n_jobs=n_jobs)

    np.testing.assert_allclose(on_cluster(scores), scores(1), rtol=1e-6, equal_nan=False)


def test_each_recording_of_a_batch_is_a_task_on_the_workers(on_cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # which is not the workers' folder
    paths = [f"wall{seed}.h5" for seed in range(3)]
    for seed, path in enumerate(paths):
        tk.datasets.make_mural((32, 32), 30, random_state=seed).recording.save(path)

    def batch(folder, **options):
        sources = [*paths, "lost.h5"]
        return tk.process_batch(sources, folder, "images", methods=["pct"], **options).summary

    with get_task_stream() as tasks:
        summary = on_cluster(lambda n_jobs: batch("cluster"))
    assert len(tasks.data) == 4 and len({task["worker"] for task in tasks.data}) == 2
    pd.testing.assert_frame_equal(summary, batch("serial", n_jobs=1))
    assert summary["status"].tolist() == ["done"] * 3 + ["failed"]
    assert all(Path("cluster", page).is_file() for page in summary["report"][:3])
