"""scikit-learn's common checks, over every estimator."""

import pickle

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import thermoskl as tk
from thermoskl.mural.network_inputs import RiseCurves, SkipFrames

# The checks use arrays of as few as two columns, so these are set up to need no more.
ON_ARRAYS = [
    tk.ColdFrameSubtract(n_frames=1, frame_rate=1),
    tk.DAC(frame_rate=1),
    tk.Decimate(),
    tk.HigherOrderStatistics(),
    tk.LockIn(0.5, drift_degree=0, frame_rate=1),
    tk.NormalizeCurves(),
    tk.PCT(n_components=1),
    tk.PPT(n_frequencies=1, frame_rate=1),
    tk.ProbabilityMap(tk.SCGMLPClassifier(max_iter=10, random_state=0)),
    tk.RepairFrames(frame_rate=1),
    tk.Resample(frame_rate=1),
    RiseCurves(frame_rate=1),
    tk.SCGMLPClassifier(max_iter=50),
    tk.SelectKurtosis(),
    tk.SlabFit(diffusivity=1, frame_rate=1),
    SkipFrames(frame_rate=1),
    tk.ThermalKMeans(),
    tk.TimeWindow(frame_rate=1),
    tk.TSR(degree=0, frame_rate=1),
    tk.UNetRegressor(width=4, patch_size=1, image_width=5, max_epochs=2, residual=True),
    tk.UNetSegmenter(width=4, patch_size=1, image_width=5, max_epochs=2),
]
NEED_POSITIONS_TO_TRANSFORM = [tk.PatchSplitter(), tk.Register()]
NEED_POSITIONS_TO_FIT = [
    tk.ConductionResiduals(),
    tk.DefectDetector(),
    tk.GuidedDetector(),
    tk.PaneClusterer(random_state=0),
    tk.TunedDetector(n_steps=2, planting=0, rehearsal=0, random_state=0),
]
ON_TABLES = NEED_POSITIONS_TO_TRANSFORM + NEED_POSITIONS_TO_FIT

TRANSFORM_AN_ARRAY = """
    dict_unchanged dtype_object estimators_dtypes estimators_nan_inf estimators_pickle
    f_contiguous_array_estimator fit_idempotent fit_score_takes_y methods_sample_order_invariance
    methods_subset_invariance pipeline_consistency transformer_data_not_an_array
    transformer_general transformer_preserve_dtypes
"""
FIT_AN_ARRAY = """
    classifier_data_not_an_array classifier_not_supporting_multiclass classifiers_classes
    classifiers_one_label classifiers_regression_target classifiers_train clustering
    decision_proba_consistency
    dont_overwrite_parameters estimators_fit_returns_self estimators_overwrite_params
    fit2d_1feature fit2d_1sample fit2d_predict1d fit_check_is_fitted n_features_in
    n_features_in_after_fitting positive_only_tag_during_fit readonly_memmap_input supervised_y_2d
"""
NO_POSITIONS = "An array has no positions. test_estimators_of_images checks this on a table."
EXPECTED_FAILURES = [
    (NEED_POSITIONS_TO_TRANSFORM, TRANSFORM_AN_ARRAY, NO_POSITIONS),
    (NEED_POSITIONS_TO_FIT, TRANSFORM_AN_ARRAY + FIT_AN_ARRAY, NO_POSITIONS),
    (
        [tk.DAC(), RiseCurves()],
        "methods_subset_invariance",
        "The heating is found from the table, and one row of random numbers shows another.",
    ),
    ([tk.SlabFit()], "dtype_object", "Ten columns of random numbers show no heating."),
    (
        [tk.UNetRegressor(), tk.UNetSegmenter()],
        "sample_weight_equivalence_on_dense_data",
        "Repeating a row moves the pixels after it, and training draws random tiles.",
    ),
]


@pytest.mark.filterwarnings("ignore::UserWarning")  # the checks provoke them on purpose
@parametrize_with_checks(ON_ARRAYS + ON_TABLES)
def test_common_checks(estimator, check):
    name = check.func.__name__.removeprefix("check_")
    for estimators, names, reason in EXPECTED_FAILURES:
        if type(estimator) in map(type, estimators) and name in names.split():
            # It must fail. A strict xfail mark would spend 0.2 s on formatting each traceback.
            with pytest.raises((ValueError, AssertionError)):
                check(estimator)
            pytest.xfail(reason)
    check(estimator)


def test_no_public_estimator_is_left_out():
    public = {getattr(tk, name) for name in tk.__all__}
    estimators = {c for c in public if isinstance(c, type) and issubclass(c, BaseEstimator)}
    assert estimators - set(map(type, ON_ARRAYS + ON_TABLES)) == {tk.PixelTransformer}


@pytest.mark.parametrize("estimator", ON_TABLES, ids=repr)
def test_estimators_of_images(estimator):
    is_glass = isinstance(estimator, tk.PaneClusterer)
    make = tk.datasets.make_leaded_window if is_glass else tk.datasets.make_mural
    X = make((64, 80), 40, random_state=0).recording.to_pixels()
    X = tk.ColdFrameSubtract().fit_transform(X) if is_glass else X

    def apply(model, X):
        return np.asarray(model.predict(X) if hasattr(model, "predict") else model.transform(X))

    model, before = clone(estimator), X.copy()
    takes_marks = isinstance(model, tk.GuidedDetector | tk.TunedDetector)
    y = np.r_[0, np.full(len(X) - 1, -1)] if takes_marks else None
    assert model.fit(X, y) is model and model.n_features_in_ == X.shape[1]
    assert model.get_params() == estimator.get_params()
    state, expected = pickle.dumps(model), apply(model, X)
    assert pickle.dumps(model) == state and X.equals(before)
    np.testing.assert_array_equal(apply(pickle.loads(state), X), expected)
    np.testing.assert_array_equal(apply(model.fit(X, y), X), expected)
    np.testing.assert_allclose(apply(model, X.iloc[::-1])[::-1], expected, atol=0.01)

    before.iloc[700, 20] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        apply(model, before)
    with pytest.raises(ValueError, match=r"to_pixels\(\)"):
        apply(clone(estimator).fit(X.to_numpy(), y), X.to_numpy())
