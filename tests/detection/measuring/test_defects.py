import numpy as np
import pandas as pd
import pytest

import thermoskl as tk
from thermoskl.datasets import make_composite_plate, make_mural

DISCS = [
    {"row": 18, "col": 18, "diameter": 0.04, "depth": 0.004, "shape": "disc"},
    {"row": 44, "col": 46, "diameter": 0.05, "depth": 0.008, "shape": "disc"},
]


def wall(**settings):
    return make_mural((64, 64), 200, **{"defects": DISCS, "random_state": 320} | settings)


def describe(specimen, mask=None, X=None, **options):
    X = specimen.recording.to_pixels() if X is None else X
    mask = specimen.mask if mask is None else mask
    return tk.describe_defects(X, mask, specimen.pixel_size, specimen.diffusivity, **options)


@pytest.fixture(scope="module")
def mural():
    return wall()


def test_positions_and_sizes_are_those_of_the_discs(mural):
    table = describe(mural)
    assert table["defect"].tolist() == [1, 2]
    np.testing.assert_allclose(table[["row", "col"]], [[18, 18], [44, 46]], atol=0.1)
    np.testing.assert_allclose(table["diameter_mm"], [40, 50], rtol=0.03)
    np.testing.assert_allclose(table["area_mm2"], np.pi * np.array([20, 25]) ** 2, rtol=0.06)
    assert table["area"].sum() == mural.mask.sum()


def test_a_deeper_defect_is_fainter_and_later(mural):
    shallow, deep = describe(mural).itertuples()
    assert shallow.contrast > deep.contrast > 0
    assert shallow.cnr > deep.cnr > 3
    assert shallow.time < deep.time


@pytest.mark.parametrize(
    "settings",
    [{}, {"excitation": "step"}, {"excitation": "flash", "peak_rise": 12}, {"n_cold_frames": 0}],
)
def test_depths_are_right_within_their_errors(settings):
    table = describe(wall(**settings))
    np.testing.assert_allclose(table["depth_mm"], [4, 8], rtol=0.15)
    assert (abs(table["depth_mm"] - [4, 8]) < 3 * table["depth_error_mm"]).all()
    assert (table["depth_note"] == "").all()


def test_a_conducting_insert_is_cool_and_has_a_depth():
    insert = {"row": 24, "col": 24, "diameter": 0.015, "depth": 0.0008, "kind": "conductive"}
    plate = make_composite_plate((48, 48), 200, defects=[insert], random_state=321)
    (defect,) = describe(plate).itertuples()
    assert defect.contrast < 0
    assert defect.depth_mm == pytest.approx(0.8, rel=0.15)


def test_the_sound_curve_is_what_the_same_wall_shows_without_its_defects(mural):
    _, curves = describe(mural, return_curves=True)
    _, twin = describe(wall(defects=None, n_defects=0), mural.mask, return_curves=True)
    excess = (curves["measured"] - twin["measured"]).abs().max()
    assert (curves["sound"] - twin["measured"]).abs().max() < 0.25 * excess


def test_sound_material_gets_no_depth(mural):
    nothing = np.zeros_like(mural.mask)
    nothing[8:16, 44:52] = True
    table = describe(mural, mural.mask | nothing).set_index("row")
    assert np.isnan(table.loc[11.5, ["depth_mm", "depth_error_mm"]].astype(float)).all()
    assert table.loc[11.5, "depth_note"] == "the contrast is too faint"


def test_there_is_no_depth_if_the_heating_was_not_recorded(mural):
    frames, times = mural.recording.frames[70:], mural.recording.times[70:]
    table = describe(mural, X=tk.Recording(frames, times).to_pixels())
    assert table["depth_mm"].isna().all()
    assert (table["depth_note"] != "").all()


def test_without_a_scale_or_a_diffusivity_there_are_no_millimetres(mural):
    table = tk.describe_defects(mural.recording.to_pixels(), mural.mask)
    assert table.filter(like="_mm").isna().all(axis=None)
    assert set(table["depth_note"]) == {"no diffusivity was given"}


def test_an_image_predictions_and_a_shuffled_series_agree(mural):
    X = mural.recording.to_pixels(mask=np.indices((64, 64))[0] > 2)
    y = tk.from_image(mural.mask, X)
    expected = describe(mural, X=X)
    assert expected["row"].round().tolist() == [18, 44]
    for mask in (y.to_numpy().astype(int), y.sample(frac=1, random_state=0), tk.to_image(y, X)):
        pd.testing.assert_frame_equal(describe(mural, mask, X), expected)


def test_each_recording_numbers_its_own_defects(mural):
    X = tk.concat_recordings([mural.recording.to_pixels()] * 2)
    names = X.index.unique("recording").tolist()
    table = describe(mural, dict.fromkeys(names, mural.mask), X)
    assert table["recording"].tolist() == np.repeat(names, 2).tolist()
    assert table["defect"].tolist() == [1, 2, 1, 2]


def test_an_empty_mask_gives_empty_tables_with_the_same_columns(mural):
    empty = describe(mural, np.zeros_like(mural.mask), return_curves=True)
    for table, full in zip(empty, describe(mural, return_curves=True), strict=True):
        assert table.empty
        assert table.columns.equals(full.columns)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"pixel_size": 2.6}, "metres"),
        ({"diffusivity": 0.5}, "m.2/s"),
        ({"diffusivity": -1}, "positive"),
        ({"mask": np.ones((64, 64))}, "no sound material"),
        ({"mask": np.full(64 * 64, 0.3)}, "threshold"),
        ({"mask": np.ones((10, 10))}, "shape"),
    ],
)
def test_bad_arguments_are_refused(mural, arguments, message):
    with pytest.raises(ValueError, match=message):
        tk.describe_defects(mural.recording.to_pixels(), **{"mask": mural.mask} | arguments)


@pytest.mark.parametrize("depth", [0.0002, 0.0004])
def test_an_echo_that_peaks_in_the_first_frames_is_not_taken_for_a_deep_one(depth):
    gap = {"row": 24, "col": 24, "diameter": 0.008, "depth": depth}
    plate = make_composite_plate((48, 48), 150, duration=40, defects=[gap], random_state=322)
    (defect,) = describe(plate).itertuples()
    assert defect.contrast > 0
    assert defect.depth_note or defect.depth_mm == pytest.approx(1e3 * depth, rel=0.3)


@pytest.mark.parametrize("degrees", [0, 20, 45, -60, 89])
def test_length_width_and_orientation_are_those_of_an_ellipse(mural, degrees):
    row, col = np.indices((64, 64))
    upright = ((col - 31.3) + 1j * (31.6 - row)) * np.exp(-1j * np.radians(degrees))
    [found] = describe(mural, np.hypot(upright.real / 20, upright.imag / 7) < 1).itertuples()
    assert (found.length, found.width) == pytest.approx((40, 14), abs=1)
    assert found.length_mm == pytest.approx(1e3 * mural.pixel_size * found.length)
    assert found.orientation == pytest.approx(degrees, abs=1)


@pytest.mark.parametrize("diameter", [0.21, 0.235])
def test_a_gap_under_most_of_the_view_is_warm_and_has_its_depth(diameter):
    gap = {"row": 32, "col": 40, "diameter": diameter, "depth": 0.005, "shape": "disc"}
    (defect,) = describe(make_mural((64, 80), 80, defects=[gap], random_state=0)).itertuples()
    assert defect.contrast > 0
    assert defect.depth_mm == pytest.approx(5, rel=0.15)


def test_a_defect_that_the_border_cuts_is_marked():
    gaps = [{"row": 28, "col": col, "depth": 0.005, "diameter": 0.05} for col in (0, 40)]
    wall = tk.datasets.make_mural((56, 64), 120, defects=gaps, random_state=333)
    defects = tk.inspect_recording(wall.recording).defects
    assert defects.sort_values("col")["touches_border"].tolist() == [True, False]
    assert np.all(defects["confidence"] > 0.9)


def test_the_length_is_never_less_than_the_width(mural):
    mask = np.zeros_like(mural.mask)
    mask[20:31, 15:31] = mask[15:36, 23] = True  # a block that lies, with a spike that stands
    found = tk.describe_defects(mural.recording.to_pixels(), mask).iloc[0]
    assert (found.length, found.width, abs(found.orientation)) == pytest.approx((21, 16, 90))
