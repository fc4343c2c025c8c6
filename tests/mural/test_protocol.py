import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut, cross_validate
from sklearn.pipeline import make_pipeline

import thermoskl as tk


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    mask = np.kron(rng.random((6, 6)) < 0.3, np.ones((7, 7), bool))
    X = tk.Recording(mask + rng.normal(size=(3, 42, 42)), [0, 1, 2]).to_pixels()
    return X, tk.from_image(np.where(mask, "void", "sound"), X)


@pytest.fixture(scope="module")
def result(data):
    model = make_pipeline(
        tk.ProbabilityMap(tk.SCGMLPClassifier(max_iter=5)), LogisticRegression(C=0.01)
    )
    X, y = data
    return tk.run_protocol(model, X, y[::-1], n_splits=3, n_repeats=2, random_state=0)


def test_scores_are_those_of_the_stock_scorers(data):
    cv = tk.PatchShuffleSplit(2, random_state=0)
    scores = tk.run_protocol(LogisticRegression(), *data, cv=cv).scores
    names = ["accuracy", "precision_macro", "recall_macro", "f1_macro", "roc_auc"]
    stock = cross_validate(
        LogisticRegression(), *data, cv=cv, scoring=names, return_train_score=True
    )
    expected = [np.r_[stock[f"train_{name}"], stock[f"test_{name}"]] for name in names]
    np.testing.assert_allclose(scores.T, expected)


@pytest.mark.parametrize("stage", ["temporal", "spatial"])
def test_the_stitched_maps_hold_what_was_scored(result, stage):
    test = result.maps[1].query("test")
    scores = result.scores.xs((stage, "test", 1, 0))
    assert scores["auc"] == pytest.approx(roc_auc_score(test.truth, test[stage]))
    assert scores["f1"] == pytest.approx(f1_score(test.truth, test[stage] > 0.5, average="macro"))


def test_trainings_differ_and_the_summary_spreads_over_the_splits_means(result):
    aucs = result.scores["auc"].to_numpy().reshape(2, 2, 3, 2)[0, 1]
    assert np.all(aucs[:, 0] != aucs[:, 1])
    expected = [aucs.mean(), aucs.mean(axis=1).std(ddof=1)]
    assert result.summary.loc[("temporal", "test"), "auc"].tolist() == pytest.approx(expected)


def test_several_classes_and_groups_give_the_stock_scorers_figures(data):
    X = data[0]
    y = np.array(["a", "b", "c"])[np.digitize(X["t=0"] + X["t=1"], [0, 1])]
    options = {"cv": LeaveOneGroupOut(), "groups": X.index.get_level_values("row") % 3}
    model = make_pipeline(tk.ProbabilityMap(LogisticRegression(C=0.01)), LogisticRegression())
    result = tk.run_protocol(model, X, y, **options)
    names = ["accuracy", "precision_macro", "recall_macro", "f1_macro", "roc_auc_ovr"]
    for stage, estimator in {"temporal": model[0].estimator, "spatial": model}.items():
        stock = cross_validate(estimator, X, y, scoring=names, **options)
        found = result.scores.xs((stage, "test"))
        np.testing.assert_allclose(found.T, [stock[f"test_{name}"] for name in names], rtol=1e-6)
    np.testing.assert_allclose(result.maps[0]["spatial"], 1 - result.maps[0]["spatial: a"])


@pytest.mark.parametrize("names", [[0, 1], ["sound", "defect"]], ids=str)
def test_the_detector_is_scored_on_the_folds_of_the_trained_models(names, analyses):
    X, y = tk.datasets.make_mural((64, 64), 60, n_defects=3, random_state=0, return_X_y=True)
    cv = tk.DefectGroupKFold(3)
    models = {
        "detector": tk.DefectDetector(),
        "physics": make_pipeline(tk.ConductionResiduals(), LogisticRegression()),
        "curves": make_pipeline(tk.ProbabilityMap(tk.SCGMLPClassifier(5)), LogisticRegression()),
    }
    result = tk.run_protocol(models, X, np.array(names)[y], cv=cv)
    assert analyses.call_count == 2
    assert result.summary.index.unique("stage").tolist() == [
        "detector", "physics", "curves (temporal)", "curves"
    ]  # fmt: skip
    found = tk.DefectDetector().fit_predict(X)
    tests = [np.flatnonzero(split["test"]) for split in result.maps]
    expected = [f1_score(y.iloc[rows], found[rows], average="macro") for rows in tests]
    np.testing.assert_allclose(result.scores.xs(("detector", "test"))["f1"], expected)
    assert min(expected) > 0.7


def test_one_class_is_refused(data):
    with pytest.raises(ValueError, match="has only"):
        tk.run_protocol(LogisticRegression(), data[0], np.zeros(42 * 42))
