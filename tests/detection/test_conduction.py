import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

import thermoskl as tk
from thermoskl.datasets import make_composite_plate, make_mural


def test_the_features_do_not_show_the_pigments():
    wall = make_mural((64, 64), 160, n_defects=0, random_state=310)
    features = tk.ConductionResiduals().fit_transform(wall.recording.to_pixels())
    paint = (wall.absorbed * wall.emissivity).ravel()
    assert np.corrcoef(wall.recording.frames[-1].ravel(), paint)[0, 1] > 0.4
    assert features["score"].max() < 0
    for name in features.filter(regex="significance|depth|score"):
        assert abs(np.corrcoef(features[name], paint)[0, 1]) < 0.2


def test_a_classifier_carries_over_to_another_object_and_frame_rate():
    X, y = make_mural((56, 56), 120, random_state=311, return_X_y=True)
    model = make_pipeline(tk.ConductionResiduals(), LogisticRegression(max_iter=500)).fit(X, y)
    X, y = make_mural((48, 64), 200, heating_duration=35, random_state=312, return_X_y=True)
    assert roc_auc_score(y, model.decision_function(X)) > 0.97


def test_each_recording_of_a_table_is_calibrated_on_its_own():
    tables = [
        make_mural(shape, 100, first_delay=0.5, random_state=seed).recording.to_pixels()
        for shape, seed in (((40, 48), 313), ((44, 40), 314))
    ]
    X = tk.concat_recordings(tables)
    together = tk.ConductionResiduals().fit_transform(X)
    second = X.iloc[len(tables[0]) :]
    alone = tk.ConductionResiduals().fit_transform(second)
    np.testing.assert_allclose(together.loc[second.index], alone, atol=0.02)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_table_keeps_its_index_and_precision_and_holds_the_detectors_score(dtype):
    X = make_composite_plate((40, 40), 60, random_state=315).recording.to_pixels().astype(dtype)
    transformer = tk.ConductionResiduals()
    features = transformer.fit_transform(X)
    assert features.index.equals(X.index)
    assert features.columns.tolist() == transformer.get_feature_names_out().tolist()
    assert set(features.dtypes) == {np.dtype(dtype)}
    scores = tk.DefectDetector().fit(X).decision_function(X)
    np.testing.assert_array_equal(features["score"], scores)


def test_a_fold_is_refused():
    X = make_mural((40, 40), 40, random_state=316).recording.to_pixels()
    with pytest.raises(ValueError, match="before any split"):
        tk.ConductionResiduals().fit(X.sample(frac=0.5, random_state=0))
