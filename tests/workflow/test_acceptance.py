"""Parts that must not be accepted, although nothing is found in them, and some that must."""

import re

import numpy as np
import pytest
from scipy import ndimage
from sklearn.dummy import DummyClassifier

import thermoskl as tk
from benchmarks.promises import KINDS, Part
from thermoskl.workflow.acceptance import Limits

SHAPE, N_FRAMES = (48, 64), 100
SIZES = {"pixel_size": 0.001, "diffusivity": 4.2e-7}
ROWS, COLS = np.indices(SHAPE)


def plate(*defects, **settings):
    settings |= {"defects": list(defects)} if defects else {"n_defects": 0}
    make = tk.datasets.make_composite_plate
    return make(SHAPE, N_FRAMES, pixel_size=0.001, random_state=0, **settings).recording


def disc(col, diameter, depth):
    return {"row": 24, "col": col, "diameter": diameter, "depth": depth, "shape": "disc"}


def judge(recording, **options):
    return Limits(0.012).judge(tk.inspect_recording(recording, **SIZES | options))


def test_a_sound_plate_is_accepted_down_to_a_depth_at_which_a_gap_is_rejected():
    verdict, reason = judge(plate())
    depth = 1e-3 * float(re.search(r"everywhere down to ([\d.]+) mm", reason)[1])
    assert verdict == "accept" and 0.001 < depth < 0.004
    assert judge(plate(disc(32, 0.016, depth)))[0] == "reject"


def test_a_depth_that_matters_must_be_reached():
    assert judge(plate(), depth=0.001)[0] == "accept"
    verdict, reason = judge(plate(), depth=0.0038)
    assert verdict == "cannot tell" and "could be missed at 3.8 mm" in reason


def test_no_verdict_rests_on_a_named_materials_diffusivity():
    assert "usual diffusivity" in judge(plate(), diffusivity="cfrp")[1]
    thin = plate(thickness=0.0015)
    for recording, stated in (plate(), "depth"), (thin, "thickness"):
        for length in (0.0015, 0.003):
            verdict, reason = judge(recording, diffusivity="cfrp", **{stated: length})
            assert verdict == "cannot tell" and "own diffusivity" in reason


def test_gaps_of_every_width_are_planted_where_little_of_the_view_is_of_use():
    result = tk.inspect_recording(plate(), mask=COLS < 30, pixel_size=0.001)
    assert result.detection_rates["n_planted"].min() >= 3


def test_a_model_or_a_threshold_that_finds_nothing_accepts_nothing():
    always_sound = DummyClassifier().fit(np.zeros((3, N_FRAMES)), [0, 0, 1])
    for options in {"model": always_sound}, {"threshold": 500}:
        result = tk.inspect_recording(plate(), **SIZES, **options)
        assert Limits(0.012).judge(result)[0] == "cannot tell" and not result.seen_depth.any()
        assert "missed the gaps that were planted" in result.headline


@pytest.mark.parametrize(
    "gain",
    [np.where(COLS > 34, 0.03, 1), np.where((abs(COLS - 48) < 11) & (abs(ROWS - 24) < 11), 0.1, 1)],
    ids=["shadow", "foil"],
)
def test_what_is_blind_is_named_and_may_be_masked(gain):
    recording = plate(disc(48, 0.016, 0.001))
    cold, frames = recording.frames[:2].mean(axis=0), recording.frames
    noise = np.random.default_rng(0).normal(0, 0.03, frames.shape) * np.sqrt(1 - gain**2)
    frames[:] = cold + (frames - cold) * gain + noise
    result = tk.inspect_recording(recording, **SIZES)
    verdict, reason = Limits(0.012).judge(result)
    assert not result.seen_depth[ndimage.binary_erosion(gain < 1, iterations=2)].any()
    assert verdict == "reject" or (verdict == "cannot tell" and "right" in reason)
    assert judge(recording, mask=COLS < 30)[0] == "accept"


def test_a_small_shadow_is_blind_although_heat_flows_into_it():
    part, (rows, cols) = Part(KINDS["laminate"], [0]), np.indices((64, 80))
    is_shaded = np.maximum(abs(rows - 26), abs(cols - 52)) < 8
    recording = part.film(part.heat([], np.where(is_shaded, 0.08, 1)), 6)
    assert not part.inspect(recording).seen_depth[23:30, 49:56].any()
    assert part.judge(recording, thickness=0.004)[0] == "cannot tell"


def test_what_drifts_out_of_view_is_not_accepted():
    recording = plate(painted=True)
    for frame, shift in zip(recording.frames, np.linspace(0, -10, N_FRAMES), strict=True):
        frame[:] = ndimage.shift(frame, (0, shift), order=1, mode="nearest")
    result = tk.inspect_recording(recording, **SIZES)
    assert result.recording.motion.status == "registered" and not result.seen_depth[:, :5].any()
    verdict, reason = Limits(0.012).judge(result)
    assert verdict == "cannot tell" and "left" in reason


@pytest.mark.parametrize("depth", [0.0005, 0.001, 0.002])
def test_a_laminate_that_has_parted_everywhere_is_not_accepted(depth):
    recording = plate(disc(32, 0.3, depth))
    verdict, reason = judge(recording)
    assert verdict == "cannot tell" and "State the thickness" in reason
    assert judge(recording, diffusivity=None)[0] == "cannot tell"
    # A deep one cannot be told from a backing of another material.
    allowed = ["reject"] if depth < 0.002 else ["reject", "cannot tell"]
    assert judge(recording, thickness=0.004)[0] in allowed


def test_only_its_thickness_tells_that_a_thin_plate_is_sound():
    recording = plate(thickness=0.0015)
    result = tk.inspect_recording(recording, **SIZES)
    assert result.doubt is None and "the far side, or else" in result.headline
    assert judge(recording)[0] == "cannot tell"
    assert judge(recording, thickness=0.0015)[0] == "accept"
    assert judge(recording, thickness=0.003)[0] == "reject"


@pytest.mark.parametrize(
    "stack",
    [[("gesso", 1.2), ("softwood", 20)], [("oil paint", 0.3), ("canvas", 0.7)]],
    ids=["panel", "canvas"],
)
def test_a_sound_painting_is_judged(stack):
    paint = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=SHAPE), 3) > 0
    layers = [tk.Layer(material, 1e-3 * thickness) for material, thickness in stack]
    painting = tk.Specimen(SHAPE, 0.001, layers, absorptance=np.where(paint, 0.9, 0.5))
    heating, times = tk.Heating.pulse(1000, 4), np.arange(-1.4, 25, 0.25)
    test = tk.simulate(painting, heating, times, noise=0.03, random_state=0)
    result = tk.inspect_recording(test.recording)
    assert result.doubt is None and np.mean(result.seen_depth > 0) > 0.9


def test_a_wall_that_is_loose_all_over_is_not_called_sound():
    gap = {"row": 28, "col": 32, "depth": 0.004, "diameter": 1.0}
    wall = tk.datasets.make_mural((56, 64), 120, defects=[gap], random_state=331)
    assert "loose" in tk.inspect_recording(wall.recording).headline


def test_a_parts_own_report_has_its_verdict_its_limits_and_a_link_to_the_batch(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    batch = tk.process_batch(
        [plate(disc(32, 0.02, 0.001))], tmp_path, max_defect_size=0.012, **SIZES
    )
    row = batch.summary.iloc[0]
    page = (tmp_path / row["report"]).read_text("utf-8")
    assert ">Reject<" in page and row["reason"] in page and "at most 12 mm" in page
    assert f'href="../{batch.page.name}"' in page and batch.page.name == "index-2.html"
    length = re.search(r"longest defect is ([\d.]+ mm)", row["reason"])[1]
    assert f"about {length} long" in page and f'data-name="Length">{length}<' in page
    assert re.search(r"<pre>thermoskl.process_batch\(sources=.*max_defect_size=0.012\)<", page)
