"""Windows in their setting: in stone, seen askew, in a draught, and with bright lead."""

import numpy as np
import pytest
from scipy import ndimage
from sklearn.metrics import adjusted_rand_score

import thermoskl as tk
from thermoskl.glass.thick_bodies import find_thick_bodies

SETTINGS = [
    {"n_lights": 2},
    {"n_lights": 1, "n_types": 1, "record_heating": True},
    {"view_angle": 40},
    {"bright_lead": 1.0},
]


def window(**options):
    usual = {"pane_size": 0.08, "small_panes": False, "lamp_unevenness": 0.5, "layout": "irregular"}
    return tk.datasets.make_leaded_window((112, 140), 30, random_state=7, **usual | options)


def assert_mapped(result, kinds, glass, stone):
    is_typed = result.types >= 0
    assert np.nanmax(result.types) == kinds[glass].max()
    assert adjusted_rand_score(kinds[glass & is_typed], result.types[glass & is_typed]) > 0.95
    assert is_typed[glass].mean() > 0.9
    assert is_typed[stone].sum() <= 0.05 * stone.sum()


@pytest.mark.parametrize("options", SETTINGS, ids=str)
def test_the_glass_is_typed_and_the_stone_is_not(options):
    specimen = window(**options)
    result = tk.map_materials(specimen.recording)
    assert_mapped(result, specimen.material, specimen.mask, specimen.stone)


@pytest.mark.parametrize("name", ["window-tracery-one-glass", "window-new-lead"])
def test_windows_from_another_solver(name, shared_data):
    result = tk.map_materials(shared_data / "objects" / f"{name}.h5")
    with np.load(shared_data / "objects" / f"{name}-truth.npz") as truth:
        assert_mapped(result, truth["kind"], truth["glass"], truth["stone"])


@pytest.mark.parametrize("change", ["much stone", "speckled stone", "out of focus"])
def test_another_solvers_window_in_other_conditions(change, shared_data):
    path = shared_data / "objects" / "window-tracery-one-glass"
    recording, rng = tk.read_recording(f"{path}.h5"), np.random.default_rng(0)
    with np.load(f"{path}-truth.npz") as file:
        truth = [file[key] for key in ("kind", "glass", "stone")]
    rise = recording.frames - recording.frames[0]
    if change == "much stone":
        margins = (40, 0), (70, 70)
        rise = np.pad(rise, [(0, 0), *margins], "edge")
        truth = [np.pad(image, margins, "edge") for image in truth]
    elif change == "speckled stone":
        rise *= np.exp(truth[2] * ndimage.gaussian_filter(rng.normal(size=truth[2].shape), 1.5))
    else:
        rise = ndimage.gaussian_filter(rise, (0, 1.3, 1.3))
    frames = rise + rng.normal(20, 0.02, rise.shape)
    result = tk.map_materials(tk.Recording(frames, recording.times))
    assert_mapped(result, *truth)
    assert result.untyped_share < 0.1


def test_narrow_panes_get_their_type_as_a_doubtful_one():
    specimen = tk.datasets.make_leaded_window((160, 200), 30, random_state=1)
    table = tk.map_materials(specimen.recording).panes
    truth = specimen.material[table["row"].astype(int), table["col"].astype(int)]
    assert adjusted_rand_score(truth, table["type"]) == 1
    is_narrow = table["area"] < 200
    assert is_narrow.sum() > 5
    assert (is_narrow == (table["note"] == "narrow")).all()
    assert (is_narrow == (table["confidence"] <= 0.5)).all()


def test_a_draught_changes_neither_the_types_nor_the_thickness():
    specimen = window(draught=0.6, differ_in="absorption", frame=False)
    result = tk.map_materials(specimen.recording)
    assert_mapped(result, specimen.material, specimen.mask, specimen.stone)
    typed = result.panes.query("type >= 0")
    # All panes are equally thick. Taken at face value, their cooling would spread by about 13%.
    assert np.log(typed["thickness"]).std() < 0.05


def test_glass_that_is_thicker_in_one_half_is_not_taken_for_a_draught():
    rows, cols = np.mgrid[:90, :120]
    delay = np.arange(0.0, 160, 4)[:, None, None]
    rise = 3 * np.exp(-delay / np.where(rows < 45, 200, 280))
    rise = np.where((rows % 22.5 < 2) | (cols % 24 < 2), 5 * np.exp(-delay / 150), rise)
    frames = np.concatenate([np.zeros((8, 90, 120)), rise])
    frames += np.random.default_rng(0).normal(20, 0.02, frames.shape)
    recording = tk.Recording(frames, np.r_[np.arange(8), 120 + delay.ravel()])
    table = tk.map_materials(recording).panes
    upper, lower = table.groupby(table["row"] > 45)["thickness"].median()
    assert lower / upper == pytest.approx(280 / 200, rel=0.05)


@pytest.mark.parametrize("body", ["solid", "slab"])
def test_a_thick_body_is_found_by_its_curve_if_it_reaches_the_edge(body):
    times = np.array([10.0, 27, 65, 135])
    solid = np.sqrt(times + 120) - np.sqrt(times)
    curve = solid / solid[0] if body == "solid" else np.exp(-times / 1500)
    frame, island = np.zeros((2, 60, 80), bool)
    frame[:, :25], island[20:40, 45:65] = True, True
    images = np.where(frame | island, curve[:, None, None], np.exp(-times / 250)[:, None, None])
    found = find_thick_bodies(images, times, solid, True, np.ones((60, 80), bool))
    assert found[ndimage.binary_erosion(frame, iterations=5, border_value=1)].all()
    assert not found[~frame].any()


@pytest.mark.parametrize("pixel_size", [0.005, 0.0058])
def test_a_came_of_one_pixel_between_small_panes_is_no_pane(pixel_size):
    specimen = tk.datasets.make_leaded_window(
        (112, 140), 24, pixel_size=pixel_size, pane_size=0.07, lamp_unevenness=0.5, random_state=0
    )
    found = tk.make_material_map(random_state=0).fit_predict(specimen.recording.to_pixels())
    is_typed = found >= 0
    assert is_typed.mean() > 0.2
    assert adjusted_rand_score(specimen.material.ravel()[is_typed], found[is_typed]) > 0.95
