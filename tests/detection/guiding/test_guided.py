from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage
from sklearn.metrics import jaccard_score

import thermoskl as tk
from thermoskl.detection.guiding.guidance import Guide, GuideImages
from thermoskl.detection.guiding.marks import Marks


def iou(wall, found):
    return jaccard_score(wall.mask.ravel(), np.ravel(found) > 0)


def ten_taps(wall, seed):
    """Five on the defects in turn and five on sound material, none at an edge."""
    rng, taps = np.random.default_rng(seed), np.full(wall.mask.shape, -1)
    for number in range(5):
        defect = wall.defect_labels == 1 + number % len(wall.defects)
        for label, area in (1, defect), (0, ~wall.mask):
            taps[tuple(rng.choice(np.argwhere(ndimage.binary_erosion(area, iterations=3))))] = label
    return taps


def with_taps(taps, label, *places):
    taps = taps.copy()
    taps[tuple(np.transpose(places))] = label
    return taps


def make_wall(shape=(72, 90), **options):
    wall = tk.datasets.make_mural(shape, 80, **options)
    wall.X = wall.recording.to_pixels()
    wall.analysis = tk.Analysis(wall.X)
    wall.cropped = wall.analysis.cropped
    wall.blank = np.full(shape, -1)
    return wall


def guided(cropped, taps, **changes):
    """The map, where the network's logits may be changed to stage one of its mistakes."""
    staged = replace(cropped, **changes)
    return Guide(GuideImages.of(staged), staged.weighed(5.5)).logits(Marks.of(taps)) > 0


@pytest.fixture(scope="module")
def wall():
    disc = {"diameter": 0.05, "shape": "disc"}
    defects = [{"row": 20, "col": 20, "depth": 0.004}, {"row": 48, "col": 62, "depth": 0.007}]
    return make_wall(defects=[disc | defect for defect in defects], random_state=40)


@pytest.mark.parametrize("seed", [41, 42, 43])
def test_ten_taps_give_a_good_map_and_a_wrong_one_is_reported_and_harmless(seed):
    wall = make_wall(depth_range=(0.003, 0.008), diameter_range=(0.03, 0.06), random_state=seed)
    X, analysis, taps = wall.X, wall.analysis, ten_taps(wall, seed)
    found = tk.GuidedDetector().fit_predict(analysis, tk.from_image(taps, X))
    assert iou(wall, found) >= max(0.85, iou(wall, tk.DefectDetector().fit_predict(analysis)))
    for label, area in (1, ~wall.mask), (0, wall.mask):
        depth = ndimage.distance_transform_edt(np.pad(area & (taps < 0), 1))[1:-1, 1:-1]
        place = np.unravel_index(depth.argmax(), depth.shape)
        detector = tk.GuidedDetector().fit(
            analysis, tk.from_image(with_taps(taps, label, place), X)
        )
        assert_array_equal(detector.predict(analysis), found)
        wrong = detector.marks_.query("verdict == 'contradicted'")
        assert wrong[["row", "col", "label"]].to_numpy().tolist() == [[*place, label]]
        assert not wrong["held_out"].any()


def test_a_tap_outlines_a_defect_that_the_detector_missed(wall):
    deep = ndimage.binary_dilation(wall.defect_labels == 2, iterations=6)
    logits = np.where(deep, np.minimum(wall.cropped.defect, -1), wall.cropped.defect)
    assert iou(wall, guided(wall.cropped, wall.blank, defect=logits)) < 0.55
    for taps in [(50, 59)], [(48, col) for col in range(54, 78)]:  # the scribble runs past it
        assert iou(wall, guided(wall.cropped, with_taps(wall.blank, 1, *taps), defect=logits)) > 0.8


def test_taps_find_more_of_the_deepest_defects_and_are_not_scored_on_themselves():
    options = {"depth_range": (0.011, 0.015), "diameter_range": (0.03, 0.045), "noise": 0.08}
    wall = make_wall(n_defects=4, random_state=44, **options)
    taps = with_taps(wall.blank, 1, *wall.defects[["row", "col"]].round().astype(int).to_numpy())
    detector = tk.GuidedDetector(threshold=11).fit(wall.X, tk.from_image(taps, wall.X))
    assert iou(wall, detector.predict(wall.X)) > iou(wall, wall.cropped.weighed(11)) + 0.15
    followed = detector.marks_.query("verdict == 'followed'")
    assert len(followed) and not followed["held_out"].any()
    assert detector.held_out_score_ == np.mean(detector.marks_["verdict"] == "agrees")


@pytest.mark.parametrize(("confidence", "n_needed"), [(1.5, 1), (9, 2)])
def test_one_sound_tap_drops_a_doubtful_finding_and_two_a_sure_one(wall, confidence, n_needed):
    logits = wall.cropped.defect.copy()
    logits[52:64, 10:24] = confidence
    staged = {"defect": logits, "calibration": np.array([0.0, 1, 0, 0, 1])}
    maps = [guided(wall.cropped, wall.blank, **staged)]
    maps += [guided(wall.cropped, with_taps(wall.blank, 0, *taps), **staged) for taps in (
        [(57, 14)], [(57, 14), (59, 19)]
    )]  # fmt: skip
    assert [found[52:64, 10:24].any() for found in maps] == [n < n_needed for n in range(3)]
    assert_array_equal(maps[2][:50], maps[0][:50])


def test_taps_turn_a_mostly_loose_wall_the_right_way_round():
    loose = {"row": 30, "col": 44, "diameter": 0.22, "depth": 0.007, "shape": "blob"}
    wall = make_wall((64, 80), defects=[loose], random_state=45)
    assert wall.mask.mean() > 0.6
    inverted, taps = np.where(wall.mask, -5, 5).astype(np.float32), ten_taps(wall, 0)
    assert iou(wall, guided(wall.cropped, taps, defect=inverted)) > 0.85
    taps[30, 44] = 0
    assert iou(wall, guided(wall.cropped, taps, defect=inverted)) > 0.85


def test_unmarked_pixels_are_unknown_and_a_fat_dot_is_one_mark(wall):
    rows, cols = np.indices(wall.mask.shape)
    unguided = tk.DefectDetector().fit(wall.X).predict_proba(wall.X)
    for taps, n_marks in (wall.blank, 0), (np.where(np.hypot(rows - 20, cols - 27) < 5, 1, -1), 1):
        detector = tk.GuidedDetector().fit(wall.X, tk.from_image(taps, wall.X))
        assert detector.marks_["verdict"].tolist() == n_marks * ["agrees"]
        assert_array_equal(detector.predict_proba(wall.X), unguided)


def test_marks_stay_with_their_recording_also_when_saved(wall, tmp_path):
    taps = with_taps(wall.blank, 0, (18, 18), (22, 22))
    tk.save_model(tk.GuidedDetector().fit(wall.X, tk.from_image(taps, wall.X)), tmp_path / "m")
    detector = tk.load_model(tmp_path / "m")
    assert not tk.to_image(detector.predict(wall.X), wall.X)[20, 20]
    other = make_wall(defects=wall.defects, random_state=46).X
    with pytest.warns(UserWarning, match="no marks were used"):
        assert tk.to_image(detector.predict(other), other)[20, 20]


def test_other_labels_are_refused(wall):
    with pytest.raises(ValueError, match="-1 where nothing is known"):
        tk.GuidedDetector().fit(wall.X, tk.from_image(wall.defect_labels, wall.X))
