import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import thermoskl as tk
from thermoskl.detection.image_analysis import analyse_images

SHAPE = (64, 80)
TIGHT = np.hypot(*(np.indices(SHAPE) - 30)) < 8  # wholly inside the first void


@pytest.fixture(scope="module")
def wall():
    voids = [{"row": 30, "col": 30, "diameter": 0.08}, {"row": 44, "col": 64, "diameter": 0.04}]
    voids = [void | {"depth": 0.004, "shape": "disc"} for void in voids]
    wall = tk.datasets.make_mural(SHAPE, 80, defects=voids, random_state=0)
    assert wall.mask[TIGHT].all()
    wall.X = wall.recording.to_pixels()
    wall.analysis = tk.Analysis(wall.X)
    return wall


@pytest.fixture(scope="module")
def result(wall):
    return tk.inspect_recording(wall.recording, mask=TIGHT)


def test_an_analysis_gives_what_its_table_gives_and_is_not_repeated(wall, analyses):
    taps = np.full(SHAPE, -1)
    taps[30, 30], taps[5, 5] = 1, 0

    def results(X):
        detector = tk.DefectDetector().fit(X)
        yield detector.predict_proba(X)
        yield tk.GuidedDetector().fit(X, taps.ravel()).decision_function(X)
        yield tk.ConductionResiduals().fit_transform(X).to_numpy()
        yield tk.describe_defects(X, wall.mask)[["area", "contrast", "confidence"]].to_numpy()
        yield tk.find_object(X)

    shared = list(results(wall.analysis))
    assert analyses.call_count == 0
    for one, other in zip(shared, results(wall.X), strict=True):
        assert_array_equal(one, other)


def test_a_tight_mask_gives_one_answer_by_every_route(wall, result, tmp_path):
    assert_array_equal(result.found > 0, TIGHT)
    X = result.recording.X
    tk.save_model(result.model, tmp_path / "model.skops")
    for model in result.model, tk.load_model(tmp_path / "model.skops"):
        assert_array_equal(tk.to_image(model.predict_proba(X)[:, 1], X), result.probability)
    defects = tk.describe_defects(X, result.found).drop(columns="recording")
    assert_frame_equal(defects, result.defects[defects.columns])
    assert_array_equal(tk.find_object(X), result.examined)
    features = tk.ConductionResiduals().fit_transform(wall.analysis)[TIGHT.ravel()]
    assert_array_equal(tk.ConductionResiduals().fit_transform(X), features)
    assert result.model.predict(tk.Analysis(wall.recording, mask=TIGHT)).all()


def test_the_reference_outlasts_a_copy_a_shuffle_and_a_pickle(result):
    X = pickle.loads(pickle.dumps(result.recording.X.copy().sample(frac=1, random_state=0)))
    assert result.model.predict(X).all()


@pytest.mark.parametrize("kind", ["taps", "pipeline"])
def test_other_models_agree_with_their_masked_inspection(wall, kind):
    options = {"defective": [(30, 30)]}
    if kind == "pipeline":
        model = make_pipeline(tk.RepairFrames(), tk.ConductionResiduals(), LogisticRegression())
        options = {"model": model.fit(wall.X, wall.mask.ravel().astype(int))}
    result = tk.inspect_recording(wall.recording, mask=TIGHT, **options)
    assert_array_equal(result.found > 0, TIGHT)
    assert result.model.predict(result.recording.X).all()


def test_a_masked_table_that_has_changed_is_not_judged_by_the_old_values(result):
    X = result.recording.X
    stored = X.copy()
    stored.attrs = json.loads(json.dumps(X.attrs))  # as to_parquet keeps them
    for changed in X + 1, tk.ColdFrameSubtract().fit_transform(X), stored:
        with pytest.warns(UserWarning, match="changed since it was masked"):
            assert not tk.Analysis(changed).seen[44, 64]


def test_a_masked_area_is_the_object_even_if_the_network_took_it_for_surroundings(wall):
    frames = wall.recording.frames.copy()
    side = np.indices(SHAPE)[1] >= 60
    frames[:, side] = 20 + 0.05 * frames[:, side] + np.random.default_rng(0).normal(0, 0.02, 1280)
    recording = tk.Recording(frames, wall.recording.times)
    assert tk.find_object(tk.Analysis(recording))[side].mean() < 0.5
    assert tk.find_object(tk.Analysis(recording, mask=side))[side].mean() > 0.5


def test_the_binned_images_can_be_analysed_again(wall):
    analysis = wall.analysis
    again = analyse_images(analysis.images, analysis.present, analysis.bins, analysis.trained)
    np.testing.assert_allclose(again.defect, analysis.cropped.defect, atol=1e-4)


def test_several_recordings_are_refused(wall):
    with pytest.raises(ValueError, match="Analyse each alone"):
        tk.Analysis(tk.concat_recordings([wall.X, wall.X]))


def test_a_network_that_is_trained_under_a_mask_repeats_its_map(analyses, brief_training):
    wall = tk.datasets.make_mural(SHAPE, 60, depth_range=(0.003, 0.006), random_state=0)
    result = tk.inspect_recording(wall.recording, labels=wall.mask, mask=np.indices(SHAPE)[1] > 8)
    assert analyses.call_count == 1
    X = result.recording.X
    assert_array_equal(tk.to_image(result.model.predict_proba(X)[:, 1], X), result.probability)


def test_an_analysis_can_be_sent_to_another_process():
    analysis = tk.Analysis(tk.datasets.make_mural((48, 48), 60, random_state=0).recording)
    sent = pickle.loads(pickle.dumps(analysis))
    assert_array_equal(*(tk.DefectDetector().fit_predict(each) for each in (sent, analysis)))
