import io
import json
import pickle
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, RepeatedKFold, TunedThresholdClassifierCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

import thermoskl as tk
from thermoskl.io import model_limits

POINTS = np.random.default_rng(0).normal(size=(60, 3))
LABELS = np.where(POINTS[:, 0] > 0, "defect", "sound")


class Homemade(BaseEstimator):
    n_restored = 0

    def fit(self, X, y):
        self.mean_ = X.mean()
        return self

    def __setstate__(self, state):
        Homemade.n_restored += 1
        super().__setstate__(state)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.skops"


@pytest.fixture
def saved(path):
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(POINTS, LABELS)
    tk.save_model(model, path)
    return model


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = change(members[name].decode("latin-1"))
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(FunctionTransformer(np.tanh), StandardScaler(), SVC()),
        MLPClassifier((4,), learning_rate_init=0.1, tol=0.01, random_state=0),
        CalibratedClassifierCV(SVC(), cv=2),
        GridSearchCV(SVC(), {"C": [1, 2]}, cv=RepeatedKFold(n_splits=2, n_repeats=1)),
        GridSearchCV(SVC(), {"C": [1, 2]}, scoring=["roc_auc", "f1_macro"], refit="roc_auc"),
    ],
    ids=["svc", "mlp", "calibrated", "search", "multimetric"],
)
def test_stock_models_load_without_further_trust(model, path):
    tk.save_model(model.fit(POINTS, LABELS), path)
    assert_array_equal(tk.load_model(path).predict(POINTS), model.predict(POINTS))


def test_pandas_objects_in_a_model_come_back_equal(saved, path):
    index = pd.MultiIndex.from_tuples([("a", 1), ("b", 0)], names=["recording", "pane"])
    table = pd.DataFrame({"type": ["x", None], 3: [0.5, np.nan], "small": [True, False]}, index)
    saved[-1].notes_ = {"table": table, "more": [(table[3], table)]}
    tk.save_model(saved, path)
    notes = tk.load_model(path)[-1].notes_
    [(column, again)] = notes["more"]
    pd.testing.assert_frame_equal(notes["table"], table)
    pd.testing.assert_frame_equal(again, table)
    pd.testing.assert_series_equal(column, table[3])


def test_an_unknown_type_is_refused_before_any_of_its_code_runs(path, monkeypatch):
    with pytest.warns(UserWarning, match="trusted=.*Homemade"):
        tk.save_model(Homemade().fit(POINTS, LABELS), path)
    monkeypatch.setattr(Homemade, "n_restored", 0)
    with pytest.raises(ValueError, match=r"not trusted.*Homemade"):
        tk.load_model(path)
    assert Homemade.n_restored == 0
    assert tk.load_model(path, trusted=[f"{__name__}.Homemade"]).mean_ == POINTS.mean()


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("thermoskl.core.recording", "Recording"),
        ("thermoskl", "Recording"),
        ("thermoskl", "read_recording"),
        ("thermoskl.mural.absent", "Step"),
        ("thermoskl.features.pct", "np"),
        ("elsewhere", "KFold"),
        ("elsewhere", "f1_score"),
        ("sklearn.model_selection._validation", "cross_validate"),
    ],
)
def test_a_familiar_looking_name_is_not_enough(module, name, saved, path):
    renamed = {"__module__": module, "__class__": name}
    rewrite(path, "schema.json", lambda text: json.dumps(json.loads(text) | renamed))
    with pytest.raises(ValueError, match="not trusted"):
        tk.load_model(path)


def test_a_forest_loads_once_its_trees_are_trusted(path, recwarn):
    forest = RandomForestClassifier(3, random_state=0).fit(POINTS, LABELS)
    tk.save_model(forest, path)
    loaded = tk.load_model(path, trusted=["sklearn.tree._tree.Tree"])
    assert_array_equal(loaded.predict_proba(POINTS), forest.predict_proba(POINTS))


def test_a_newer_format_asks_for_an_upgrade(saved, path):
    rewrite(path, "thermoskl.json", lambda _: '{"format_version": 99}')
    with pytest.raises(ValueError, match=r"version 3.*Upgrade thermoskl"):
        tk.load_model(path)


def test_damage_gives_a_clear_error_or_changes_nothing(saved, path):
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    for length in 0, 10, len(whole) // 2, len(whole) - 5:
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="damaged"):
            tk.load_model(path)
    for position in rng.integers(len(whole), size=100):
        damaged = bytearray(whole)
        damaged[position] ^= 1 << rng.integers(8)
        path.write_bytes(damaged)
        try:
            loaded = tk.load_model(path)
        except ValueError as error:
            assert str(path) in str(error)
        else:
            assert_array_equal(loaded.predict_proba(POINTS), saved.predict_proba(POINTS))


def test_a_pickle_is_not_opened(saved, path):
    path.write_bytes(pickle.dumps(saved))
    with pytest.raises(ValueError, match="not written by save_model"):
        tk.load_model(path)


def test_a_missing_file_is_named(path):
    with pytest.raises(FileNotFoundError, match=r"model\.skops"):
        tk.load_model(path)


def test_a_failed_save_leaves_the_earlier_file_alone(saved, path, monkeypatch):
    before = path.read_bytes()
    with_lambda = make_pipeline(FunctionTransformer(lambda X: X), SVC()).fit(POINTS, LABELS)
    with pytest.raises(TypeError, match="lambda"):
        tk.save_model(with_lambda, path)
    with pytest.raises(NotFittedError):
        tk.save_model(SVC(), path)
    with pytest.raises(TypeError, match="estimator first"):
        tk.save_model(path, saved)
    monkeypatch.setattr(model_limits, "MAX_BYTES", 100)
    with pytest.raises(ValueError, match="limit"):
        tk.save_model(saved, path)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == before


def test_a_file_past_the_size_limit_is_refused(saved, path, monkeypatch):
    monkeypatch.setattr(model_limits, "MAX_BYTES", 100)
    with pytest.raises(ValueError, match="limit"):
        tk.load_model(path)


def assert_refused_cheaply(path, match):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=match):
            tk.load_model(path)
        assert tracemalloc.get_traced_memory()[1] < 10e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("dtype", ["S3000000", "U1000000", "(500000,)f8"])
@pytest.mark.parametrize("container", [pd.Index, pd.Series, pd.DataFrame])
def test_a_dtype_cannot_blow_up_a_stored_table(container, dtype, saved, path):
    saved[-1].notes_ = container(np.arange(30, dtype=np.int16))
    tk.save_model(saved, path)
    rewrite(path, "schema.json", lambda text: text.replace("int16", dtype))
    assert_refused_cheaply(path, "damaged")


@pytest.mark.parametrize("claim", [("<f8", (10**8,)), ("|V0", (10**9,)), ("<f8", (10**9, 0))])
def test_an_arrays_header_cannot_claim_more_than_the_file_explains(claim, saved, path):
    header = io.BytesIO()
    fields = {"descr": claim[0], "fortran_order": False, "shape": claim[1]}
    np.lib.format.write_array_header_1_0(header, fields)
    name = next(member.name for member in zipfile.Path(path).iterdir() if member.suffix == ".npy")
    rewrite(path, name, lambda _: header.getvalue())
    assert_refused_cheaply(path, "limit")


def test_references_cannot_multiply_a_small_file(saved, path):
    def nest(text):
        node = {"__class__": "tuple", "__module__": "builtins", "__loader__": "TupleNode"}
        tree = node | {"content": [], "__id__": 1}
        for number in range(2, 40):
            tree = node | {"content": [tree, {"__id__": number - 1}], "__id__": number}
        return json.dumps(json.loads(text) | tree)

    rewrite(path, "schema.json", nest)
    assert_refused_cheaply(path, "limit")


def test_a_model_that_packs_too_well_is_refused_unless_we_saved_it(saved, path, monkeypatch):
    saved[-1].notes_ = np.zeros(10**6)
    tk.save_model(saved, path)
    monkeypatch.setattr(model_limits, "ALLOWANCE", 0)
    assert_refused_cheaply(path, "limit")
    tk.save_model(saved, path)
    assert len(tk.load_model(path)[-1].notes_) == 10**6


@pytest.mark.parametrize("scoring", ["balanced_accuracy", "f1"])
def test_a_tuned_threshold_is_saved_and_trusted(path, scoring):
    model = TunedThresholdClassifierCV(LogisticRegression(), scoring=scoring, cv=2)
    tk.save_model(model.fit(POINTS, POINTS[:, 0] > 0.5), path)
    assert_array_equal(tk.load_model(path).predict(POINTS), model.predict(POINTS))
