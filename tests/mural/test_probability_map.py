import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    cross_val_predict,
    cross_validate,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import thermoskl as tk


@pytest.fixture(scope="module")
def X():
    frames = np.random.default_rng(0).normal(size=(3, 40, 40)).astype(np.float32)
    return tk.Recording(frames, [0, 1, 2]).to_pixels()


def test_a_stock_classifier_gets_aligned_labels_and_the_index_is_kept(X):
    y = X["t=1"] > 1
    result = tk.ProbabilityMap(LogisticRegression()).fit_transform(X, y[::-1])
    assert result.index.equals(X.index)
    assert result.dtypes.tolist() == [np.float32]
    assert_allclose(result, LogisticRegression().fit(X, y).predict_proba(X)[:, 1:], rtol=1e-5)


def test_three_classes_give_three_columns_before_those_passed_through(X):
    step = tk.ProbabilityMap(LogisticRegression(), passthrough=True)
    result = step.fit_transform(X, np.digitize(X["t=0"], [-1, 1]))
    assert list(result) == [f"probability_{n}" for n in range(3)] + list(X)
    assert list(result) == step.get_feature_names_out().tolist()
    assert_allclose(result.iloc[:, :3].sum(axis=1), 1, rtol=1e-5)
    assert_array_equal(result.iloc[:, 3:], X)


def test_out_of_fold_probabilities_cannot_copy_from_the_same_patch():
    # Each patch has a feature value of its own and an unrelated class: only memory can predict it.
    rng = np.random.default_rng(0)
    feature, classes = (np.kron(rng.random((12, 12)), np.ones((5, 5))) for _ in range(2))
    X = tk.PatchSplitter(5).fit_transform(tk.Recording([feature, -feature], [0, 1]).to_pixels())
    y = tk.from_image(classes > 0.5, X)
    step = tk.ProbabilityMap(KNeighborsClassifier(1), cv=4)
    assert roc_auc_score(y, step.fit_transform(X, y)) < 0.65
    assert roc_auc_score(y, step.transform(X)) == 1


def test_a_defect_inside_one_patch_still_gets_out_of_fold_probabilities(X):
    mask = np.zeros((40, 40), bool)
    mask[1:4, 1:4] = True
    y = tk.from_image(mask, X)
    result = tk.ProbabilityMap(LogisticRegression(), cv=3).fit_transform(X.add(9 * y, axis=0), y)
    assert roc_auc_score(y, result) == 1


def test_what_is_missing_is_named(X):
    y = X["t=1"] > 1
    with pytest.raises(TypeError, match="predict_proba"):
        tk.ProbabilityMap(LinearSVC()).fit(X, y)
    with pytest.raises(ValueError, match="position"):
        tk.ProbabilityMap(LogisticRegression(), cv=3).fit_transform(X.to_numpy(), y.to_numpy())


def test_set_output_labels_a_plain_arrays_result(X):
    step = tk.ProbabilityMap(LogisticRegression(), cv=KFold(2)).set_output(transform="pandas")
    assert list(step.fit_transform(X.to_numpy(), X["t=1"].to_numpy() > 1)) == ["probability_True"]


@pytest.mark.parametrize("name", [None, "sample_weight", "trust"], ids=str)
def test_weights_and_groups_reach_the_classifier_and_the_splitter(X, name):
    y, groups = X["t=1"] + X["t=2"] > 1, np.arange(len(X)) % 3
    weights = 0.1 + X["t=2"] ** 2
    expected = cross_val_predict(
        LogisticRegression(),
        X,
        y,
        groups=groups,
        cv=GroupKFold(3),
        params={"sample_weight": weights},
        method="predict_proba",
    )
    with config_context(enable_metadata_routing=name is not None):
        inner, params = LogisticRegression(), {name: weights[::-1], "groups": groups}
        if name is None:
            params = {f"probabilitymap__{key or 'sample_weight'}": v for key, v in params.items()}
        else:
            inner.set_fit_request(sample_weight=name)
        model = make_pipeline(tk.ProbabilityMap(inner, GroupKFold(3)), "passthrough")
        assert_allclose(model.fit_transform(X, y, **params), expected[:, 1:], atol=1e-5)


@config_context(enable_metadata_routing=True)
def test_weights_that_the_classifier_does_not_request_are_an_error(X):
    step, y, weights = tk.ProbabilityMap(LogisticRegression()), X["t=1"] > 1, np.ones(len(X))
    with pytest.raises(UnsetMetadataPassedError):
        step.fit(X, y, sample_weight=weights)
    step.estimator.set_fit_request(sample_weight=False)
    model = make_pipeline(step, LogisticRegression().set_fit_request(sample_weight=True))
    model.fit(X, y, sample_weight=weights * y + 0.01)
    assert_allclose(step.estimator_.coef_, LogisticRegression().fit(X, y).coef_)


@config_context(enable_metadata_routing=True)
def test_the_two_stage_network_takes_groups_and_weights_by_routing():
    murals = [tk.datasets.make_mural((32, 32), 30, random_state=n, return_X_y=True) for n in (0, 1)]
    X, y = tk.concat_recordings([X for X, _ in murals]), np.r_[murals[0][1], murals[1][1]]
    model = tk.make_stdnn(random_state=0)
    model.set_params(unetsegmenter__max_epochs=1, probabilitymap__estimator__max_iter=20)
    model["probabilitymap"].estimator.set_fit_request(sample_weight=True)
    model[-1].set_fit_request(sample_weight=True)
    params = {"groups": X.index.get_level_values("recording"), "sample_weight": 1.0 + y}

    def n_rows(model, X, y):
        return len(model.predict(X))

    options = {"cv": LeaveOneGroupOut(), "scoring": n_rows, "error_score": "raise"}
    assert (
        cross_validate(model, X, y, params=params, **options)["test_score"].tolist() == [1024] * 2
    )


def test_a_number_of_folds_keeps_given_groups_whole(X):
    groups = np.random.default_rng(0).integers(12, size=len(X))
    marked = X.assign(**{"t=0": 100.0 * groups})
    step = tk.ProbabilityMap(KNeighborsClassifier(1), cv=3)
    y = groups % 2
    assert roc_auc_score(y, step.fit_transform(marked, y)) > 0.99
    assert roc_auc_score(y, step.fit_transform(marked, y, groups=groups)) < 0.6
