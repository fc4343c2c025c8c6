import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.base import clone
from sklearn.metrics import jaccard_score
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut

import thermoskl as tk
from benchmarks.odd_walls import PIXEL_SIZE, hollow_blocks, odd_wall
from thermoskl.detection.tuning.examples import TRUTH, examples_of


def brief(**parameters):
    return tk.TunedDetector(**{"n_steps": 3, "rehearsal": 0, "random_state": 0, **parameters})


def table(*specimens):
    X = tk.concat_recordings([each.recording.to_pixels() for each in specimens])
    return X, np.concatenate([each.mask.ravel() for each in specimens]).astype(int)


@pytest.fixture(scope="module")
def walls():
    """Walls of hollow blocks, whose cells the shipped network takes for gaps."""
    return [odd_wall(hollow_blocks, seed) for seed in range(3)]


@pytest.fixture(scope="module")
def tuned(walls):
    return tk.TunedDetector(n_steps=80, random_state=0).fit(*table(*walls[:2]))


@pytest.fixture(scope="module")
def small():
    return tk.datasets.make_mural((40, 48), 60, depth_range=(0.003, 0.006), random_state=0)


def test_two_walls_teach_it_the_third(walls, tuned):
    X, y = table(walls[2])
    found = tuned.predict(X)
    assert jaccard_score(y, found) > 0.9 > jaccard_score(y, tk.DefectDetector().fit_predict(X))
    assert tk.match_defects(walls[2].mask, tk.to_image(found, X))[:3] == (4, 0, 0)


@pytest.mark.parametrize("make", [tk.datasets.make_mural, tk.datasets.make_composite_plate])
def test_it_keeps_what_it_knew(make, tuned):
    X, y = table(*(make((80, 96), 100, random_state=seed) for seed in (900, 901, 902)))
    before = jaccard_score(y, tk.DefectDetector().fit_predict(X))
    assert jaccard_score(y, tuned.predict(X)) > before - 0.03


def test_it_rehearses_none_of_the_shipped_networks_false_findings(walls):
    analysis = tk.Analysis(walls[0].recording)
    [example] = examples_of(analysis, walls[0].mask, is_rehearsed=True)
    wanted, is_found = example[-1][TRUTH], analysis.cropped.defect > 0
    assert np.sum(is_found & ~walls[0].mask) > 100 and not wanted[~walls[0].mask].any()
    assert_array_equal(wanted > 0.5, is_found & walls[0].mask)


def test_a_saved_one_inspects_and_plants_with_its_own_network(walls, tuned, tmp_path):
    wall, path = walls[2], tmp_path / "model.skops"
    tk.save_model(tuned, path)
    result = tk.inspect_recording(
        wall.recording, model=path, pixel_size=PIXEL_SIZE, diffusivity=wall.diffusivity
    )
    X = wall.recording.to_pixels()
    shipped = tk.describe_defects(X, result.found.ravel() > 0, diffusivity=wall.diffusivity)
    assert_allclose(result.probability.ravel(), tuned.predict_proba(X)[:, 1], atol=0.01)
    assert result.defects["kind"].tolist() == ["gap"] * 4 and result.doubt is None
    assert_allclose(result.defects["depth_mm"], shipped["depth_mm"], rtol=0.1)
    mapped = ndimage.median(result.depth, result.found, shipped["defect"])
    assert_allclose(1000 * mapped, shipped["depth_mm"], rtol=0.1)
    assert "trained further" in result.method and np.median(result.seen_depth) > 0.003

    blind = tk.load_model(path)
    blind.weights_["outputs.bias"][0] += 100  # for sound material
    result = tk.inspect_recording(wall.recording, model=blind)
    assert result.doubt is not None and not result.seen_depth.any()


@pytest.mark.filterwarnings("ignore::thermoskl.DoubtfulRecordingWarning")  # of the spoilt network
def test_a_search_by_specimen_takes_any_sizes_and_clocks(small):
    X, y = table(small, tk.datasets.make_composite_plate((33, 70), 90, random_state=0))
    grid, groups = {"learning_rate": [3e-2, 1e-4]}, X.index.get_level_values("recording")
    search = GridSearchCV(brief(planting=0), grid, cv=LeaveOneGroupOut(), error_score="raise")
    assert search.fit(X, y, groups=groups).best_params_ == {"learning_rate": 1e-4}


@pytest.mark.filterwarnings("ignore::thermoskl.DoubtfulRecordingWarning")  # taught to miss gaps
def test_unknown_pixels_teach_nothing_and_are_not_scored(small):
    X, y = table(small)
    hidden = ndimage.binary_dilation(small.defect_labels == 1, iterations=3).ravel()
    settings = {"n_steps": 40, "planting": 0, "learning_rate": 1e-3}
    told, untold = (brief(**settings).fit(X, np.where(hidden, label, y)) for label in (0, -1))
    gap = hidden & (y == 1)
    assert told.predict(X)[gap].mean() < 0.25 and untold.predict(X)[gap].mean() > 0.5
    expected = np.mean((untold.predict(X) == y)[~hidden])
    assert untold.score(X, np.where(hidden, -1, y)) == pytest.approx(expected)


def test_the_seed_alone_decides_and_nothing_else_changes(small):
    X, y = table(small)
    shipped, state = tk.DefectDetector().fit(X).predict_proba(X), torch.get_rng_state()
    first = brief().fit(X, y)
    torch.set_default_dtype(torch.float64)
    try:
        with torch.no_grad():
            again = clone(first).set_params(device=torch.device("cpu")).fit(X, y)
    finally:
        torch.set_default_dtype(torch.float32)
    assert_array_equal(again.predict_proba(X), first.predict_proba(X))
    assert_allclose(first.predict_proba(tk.Analysis(X)), first.predict_proba(X), atol=1e-3)
    assert not np.array_equal(first.predict_proba(X), shipped)
    assert_array_equal(tk.DefectDetector().fit(X).predict_proba(X), shipped)
    assert torch.equal(torch.get_rng_state(), state)


def test_the_protocol_hides_the_labels_of_each_test_fold(small):
    X, y = table(small)
    names, cv = np.array(["sound", "defect"])[y], tk.PatchGroupKFold(2, random_state=0)
    result = tk.run_protocol(brief(planting=0), X, names, cv=cv, random_state=0)
    is_test = result.maps[0]["test"].to_numpy()
    assert result.summary.loc[("model", "test"), ("auc", "mean")] > 0.95

    # With other labels on the test pixels, the map stays the same.
    names[is_test & (np.arange(len(y)) % 7 == 0)] = "sound"
    split = [(np.flatnonzero(~is_test), np.flatnonzero(is_test))]
    again = tk.run_protocol(brief(planting=0), X, names, cv=split, random_state=0)
    assert_array_equal(again.maps[0]["model"], result.maps[0]["model"])


def test_bad_labels_are_explained(small):
    X, y = table(small)
    for labels, message in (2 * y, "must be 1 on a defect"), (np.full(len(y), -1), "no pixel"):
        with pytest.raises(ValueError, match=message):
            brief().fit(X, labels)
    with pytest.raises(ValueError, match="fitted classifier"):
        tk.inspect_recording(small.recording, model=brief())


def test_labels_that_overrule_the_detector_can_tune_it(walls, tmp_path, monkeypatch):
    quick = {"n_steps": 20, "planting": 0, "rehearsal": 0, "learning_rate": 1e-3}
    for name, value in quick.items():
        monkeypatch.setitem(tk.TunedDetector.__init__.__kwdefaults__, name, value)
    wall = walls[1]
    result = tk.inspect_recording(wall.recording, labels=wall.mask, tune=True)
    assert jaccard_score(wall.mask.ravel(), result.found.ravel() > 0) > 0.85
    assert result.held_out.summary.loc[("model", "test"), ("auc", "mean")] > 0.97
    result.save(tmp_path / "result")
    assert "Tuned detector" in (tmp_path / "result/report.html").read_text()
    assert isinstance(tk.load_model(tmp_path / "result/model.skops"), tk.TunedDetector)

    dots = wall.mask & (np.indices(wall.mask.shape) % 4 == 0).all(axis=0)
    with pytest.raises(ValueError, match="partial marks"):
        tk.inspect_recording(wall.recording, labels=dots, tune=True)
    with pytest.raises(ValueError, match="needs labels"):
        tk.inspect_recording(wall.recording, tune=True)
