"""What an inspection says that it would have seen, against gaps from the 3-D solver."""

import gc
import re
import weakref

import numpy as np
import pytest
from scipy import ndimage
from sklearn.base import BaseEstimator, ClassifierMixin

import thermoskl as tk
from thermoskl.datasets import make_composite_plate, make_mural
from thermoskl.detection.measuring.doubt import Doubt
from thermoskl.detection.sensitivity import gaps
from thermoskl.detection.sensitivity.gaps import Gap, Planter
from thermoskl.detection.sensitivity.staircase import Staircase
from thermoskl.detection.sensitivity.trials import Trials

SHAPE, SIDE = (56, 64), 0.004
SIZES = {"pixel_size": SIDE, "diffusivity": 5e-7}


def wall(rise=4.0, seed=330, **settings):
    settings = {"n_defects": 0} if "defects" not in settings else settings
    return make_mural(SHAPE, 100, pixel_size=SIDE, peak_rise=rise, random_state=seed, **settings)


def is_found(gap, rise):
    test = wall(rise, defects=[gap], defect_thickness=0.0005)
    X = test.recording.to_pixels()
    return tk.match_defects(test.mask, tk.to_image(tk.DefectDetector().fit_predict(X), X))[0] == 1


@pytest.fixture(scope="module")
def sound():
    return tk.inspect_recording(wall().recording, **SIZES)


@pytest.mark.filterwarnings("ignore::thermoskl.DoubtfulRecordingWarning")
def test_the_depth_that_is_seen_falls_with_the_heat_and_holds_for_true_gaps():
    depths = []
    for rise in (10, 1.5):
        depth = float(tk.inspect_recording(wall(rise).recording, **SIZES).seen_depth[28, 32])
        gap = {"row": 28, "col": 32, "shape": "disc", "diameter": max(4 * depth, 5 * SIDE)}
        assert is_found(gap | {"depth": depth}, rise)
        assert not is_found(gap | {"depth": 2 * depth}, rise)
        depths.append(depth)
    assert depths[1] < 0.85 * depths[0]


def test_the_depth_that_is_seen_holds_in_the_wood_of_a_panel_painting():
    paint = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=SHAPE), 3) > 0
    layers = [tk.Layer("gesso", 0.0015), tk.Layer("hardwood", 0.02)]

    def film(inclusions):
        panel = tk.Specimen(SHAPE, 0.001, layers, inclusions, absorptance=np.where(paint, 0.9, 0.5))
        heating, times = tk.Heating.pulse(3000, 4, lag=0.15), np.arange(-1.4, 28, 0.3)
        return tk.simulate(panel, heating, times, noise=0.03, random_state=0)

    seen = tk.inspect_recording(
        film([]).recording, pixel_size=0.001, diffusivity="gesso"
    ).seen_depth
    depth = float(seen[28, 32])
    assert depth > 0.0015
    test = film([tk.Inclusion({"row": 28, "col": 32, "diameter": 4 * depth}, depth, 0.0002)])
    assert tk.match_defects(test.mask, tk.inspect_recording(test.recording).found > 0)[0] == 1


def test_a_model_that_is_keener_in_a_crowd_promises_what_it_finds_alone():
    analysis = tk.Analysis(wall(10, painted=False).recording)

    def find(planted):
        """Flag what adds over a set contrast, and less than that if there are over three gaps."""
        added = np.abs(planted.images - analysis.images).max(axis=0)
        peaks = (added == ndimage.maximum_filter(added, 9)) & (added > 0.01)
        return added > (0.2 if peaks.sum() <= 3 else 0.2 / keenness)

    depths = []
    for keenness in (1, 2):  # noqa: B007
        trials = Trials(analysis, find, analysis.seen, 5e-7**0.5 / SIDE, sideways=1)
        depths.append(trials.measure(analysis.seen).halfway[0])
    assert depths[1] == pytest.approx(depths[0], rel=0.15)


def test_an_all_clear_names_pairs_of_size_and_depth(sound):
    assert sound.headline.startswith("No defects were found. A gap 20 mm across would have shown")
    assert sound.headline.count(" mm across") == sound.headline.count("down to") == 2
    rates = sound.detection_rates.pivot(index="width_mm", columns="rate", values="depth_mm")
    assert (rates[0.9] <= rates[0.5]).all() and rates[0.9].iloc[0] < rates[0.9].iloc[-1]


def test_without_a_diffusivity_no_depth_is_in_millimetres():
    result = tk.inspect_recording(wall().recording)
    assert "the depth that heat reaches in" in result.headline and " mm" not in result.headline
    assert result.detection_rates["depth_mm"].isna().all()


def test_a_sound_wall_that_is_hardly_heated_is_too_weakly_heated():
    recording = wall(0.3).recording
    result = tk.inspect_recording(recording, **SIZES)
    assert result.doubt is Doubt.SHORT and "too weakly heated" in result.headline


def test_a_wall_that_is_loose_everywhere_gets_bounds_that_hold_and_is_not_told_to_wait():
    gap = {"row": 28, "col": 32, "shape": "disc", "diameter": 1, "depth": 0.003}
    result = tk.inspect_recording(wall(defects=[gap], painted=False).recording, **SIZES)
    depths = re.search(r"held back everywhere at ([\d.]+)(?: to ([\d.]+))? mm", result.headline)
    assert float(depths[1]) < 3.3 and float(depths[2] or depths[1]) > 2.7
    assert "too short" not in result.headline


def test_gaps_are_planted_alike_in_pixels_that_the_detector_bins():
    recording, effects = wall(10).recording, []
    for zoom in (1, 3):
        frames = recording.frames.repeat(zoom, axis=1).repeat(zoom, axis=2)
        analysis = tk.Analysis(tk.Recording(frames, recording.times))
        assert (analysis.cropped.binning > 1) == (zoom > 1)
        planter = Planter(analysis, analysis.seen, zoom * 5e-7**0.5 / SIDE, sideways=1)
        planted = planter.plant([Gap(28 * zoom + zoom // 2, 32 * zoom + zoom // 2, 12 * zoom, 7)])
        added = planted.images - analysis.images
        effects.append([added.max(), np.mean(planted.cropped.defect > 0), added[-1].mean()])
    assert effects[1] == pytest.approx(effects[0], rel=0.25)


def test_a_large_view_finds_its_planted_gaps_in_tiles_as_it_does_whole(monkeypatch):
    recording = make_mural((100, 150), 80, n_defects=0, pixel_size=SIDE, random_state=1).recording
    analysis = tk.Analysis(recording)
    planter = Planter(analysis, analysis.is_object[analysis.box], 5e-7**0.5 / SIDE, 1)
    places = [(50, 50), (15, 100), (80, 20), (85, 135)]  # the first two lie on seams
    monkeypatch.setattr(gaps, "TILE", 64)
    planted = planter.plant([Gap(*place, 12, 0.004 / 5e-7**0.5) for place in places])
    tiled, whole = planted.maps.weighed() > 0, planted.cropped.weighed() > 0
    assert planted.maps is not planted.cropped
    assert all(tiled[place] for place in places)
    assert (tiled & whole).sum() > 0.9 * (tiled | whole).sum()


def test_an_inspection_frees_its_model_without_the_garbage_collector(monkeypatch):
    """The command seldom collects, so a cycle would keep each recording of a batch in memory."""
    models, analyse = [], tk.Analysis._analyse

    def watched(analysis, *arguments):
        analyse(analysis, *arguments)
        models.append(weakref.ref(analysis.cropped.model))

    monkeypatch.setattr(tk.Analysis, "_analyse", watched)
    gc.disable()
    try:
        assert len(tk.inspect_recording(make_mural(SHAPE, 100, random_state=0).recording).defects)
        assert [model() for model in models] == [None]
    finally:
        gc.enable()


def test_the_estimator_warns_if_it_finds_nothing_and_misses_planted_gaps():
    with pytest.warns(tk.DoubtfulRecordingWarning, match="missed the gaps"):
        tk.DefectDetector(threshold=500).fit_predict(wall().recording.to_pixels())


def test_a_recording_of_a_few_frames_is_not_called_sound():
    recording = wall().recording
    short = tk.Recording(recording.frames[:10], recording.times[:10])
    assert tk.inspect_recording(short).doubt is Doubt.SHORT


def test_nothing_is_seen_under_a_small_label_of_foil():
    recording = wall().recording
    label, cold = np.s_[:, 20:24, 40:45], recording.frames[0, 20:24, 40:45].mean()
    noise = np.random.default_rng(0).normal(0, 0.05, recording.frames[label].shape)
    recording.frames[label] = cold + 0.08 * (recording.frames[label] - cold) + noise
    seen = tk.inspect_recording(recording, **SIZES).seen_depth
    assert not seen[21:23, 41:44].any() and np.mean(seen > 0) > 0.9


def test_nothing_is_seen_outside_the_mask():
    mask = np.zeros(SHAPE, bool)
    mask[:, :40] = True
    result = tk.inspect_recording(wall().recording, mask=mask, **SIZES)
    assert not result.seen_depth[~mask].any() and np.mean(result.seen_depth[mask] > 0) > 0.95
    assert "except" not in result.headline


class LateWarmth(ClassifierMixin, BaseEstimator):
    """A user's own model, which reads frames: it flags what ends warm, against its first rise."""

    def __init__(self, excess):
        self.excess = excess

    def fit(self, X, y=None):
        self.classes_ = np.array([0, 1])
        return self

    def decision_function(self, X):
        rise = X.to_numpy() - X.to_numpy()[:, :1]
        ratio = rise[:, 15:].mean(axis=1) / rise[:, 4:8].mean(axis=1)
        return ratio / np.median(ratio) - 1 - self.excess


def test_a_users_own_model_gets_its_own_depth():
    plate = make_composite_plate((40, 48), 100, n_defects=0, noise=0.005, random_state=3)
    sizes = {"pixel_size": plate.pixel_size, "diffusivity": plate.diffusivity}
    keen, dull = (
        tk.inspect_recording(plate.recording, model=LateWarmth(excess), **sizes)
        for excess in (0.08, 0.25)
    )
    assert 0 < dull.detection_rates["depth_mm"].max() < 0.8 * keen.detection_rates["depth_mm"].max()


@pytest.mark.parametrize(
    ("depth", "words"),
    [(0.0025, "reaches 2.5 mm over (9|10)"), (0.02, "20 mm nowhere. Record for at least 1,200 s")],
)
def test_the_depth_that_matters_is_reached_or_the_remedy_is_named(depth, words):
    assert re.search(words, str(tk.inspect_recording(wall().recording, depth=depth, **SIZES)))
    with pytest.raises(ValueError, match="needs diffusivity"):
        tk.inspect_recording("unread.h5", depth=depth)


def test_the_report_and_the_saved_result_hold_what_was_seen(sound, tmp_path):
    assert "What would have shown" in sound.save(tmp_path).read_text("utf-8")
    saved = tk.load_inspection(tmp_path)
    np.testing.assert_array_equal(saved.seen_depth, sound.seen_depth)
    assert saved.sensitivity.far_side == sound.sensitivity.far_side


def test_a_mosaic_sees_as_deep_as_each_of_its_views():
    views = tk.datasets.make_mural_views((1, 2), (56, 64), 80, n_defects=0, random_state=0)
    each = [tk.inspect_recording(view, diffusivity=5e-7) for view in views.recordings]
    mosaic = tk.stitch(each)
    low, high = sorted(np.median(view.seen_depth) for view in each)
    assert 0.85 * low < np.median(mosaic.seen_depth[mosaic.examined]) < 1.15 * high
    assert "would have shown" in mosaic.headline


@pytest.mark.parametrize("softness", [0.03, 0.1])
def test_a_staircase_promises_a_depth_at_which_nine_in_ten_are_found(softness):
    rng, rates = np.random.default_rng(0), []

    halfway = np.array([2, 2.8, 3])

    def chance(number, depth):
        return 1 / (1 + (depth / halfway[number]) ** (1 / softness))

    for guess in np.geomspace(1.5, 6, 15):
        stairs = Staircase(np.array([5, 10, 20]), np.geomspace(0.3, 9, 40), guess)
        for number in 4 * [2, 1, 0]:
            for depth in stairs.propose(number, 3):
                stairs.record(number, depth, float(rng.random() < chance(number, depth)))
        rates += [chance(n, np.array([1, 1.5]) * stairs.depth_at(n, 0.9)) for n in range(3)]
    at_depth, deeper = np.mean(rates, axis=0)
    assert at_depth > 0.88 and deeper < 0.5
