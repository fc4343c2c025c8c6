"""Edits of a window's map, and the folders that hold them."""

import json

import numpy as np
import pandas as pd
import pytest
import tifffile
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import thermoskl as tk


@pytest.fixture(scope="module")
def window():
    parts = [tk.datasets.make_leaded_window((80, 100), 40, random_state=0) for _ in range(2)]
    return tk.map_materials([part.recording for part in parts], n_clusters=3, pixel_size=0.002)


def row_of(result, pane, part):
    return result.panes.set_index(["recording", "pane"]).loc[result.part_names[part], pane]


def test_a_corrected_type_reaches_every_file_and_opens_again(window, tmp_path):
    new = (int(row_of(window, 2, 1)["type"]) + 1) % 3
    result = window.set_type(2, new, part=1).annotate(2, "=1+1", part=1).set_type(3, -1).confirm(4)
    first, second = result.types.values()
    assert (second[result.regions(1) == 2] == new).all()
    assert (first[result.regions() == 3] == -1).all()
    assert result.untyped_share > window.untyped_share
    assert row_of(result, 2, 0)["type"] == row_of(window, 2, 0)["type"]

    result.save(tmp_path)
    assert_array_equal(tifffile.imread(tmp_path / "glass-types-part2.tif"), second)
    table = pd.read_csv(tmp_path / "panes.csv")
    assert table["type"].tolist() == result.panes["type"].tolist()
    assert table["user_note"].dropna().tolist() == ["'=1+1"]
    features = json.loads((tmp_path / "panes-part2.geojson").read_text())["features"]
    assert {each["id"]: each["properties"]["type"] for each in features}[2] == new

    reopened = tk.load_inspection(tmp_path)
    assert_frame_equal(reopened.panes, result.panes, check_dtype=False)
    assert reopened.headline == result.headline and not reopened.recordings
    undone = reopened.undo().undo().undo().undo()
    assert_frame_equal(undone.panes, window.panes, check_dtype=False)
    reopened.undo().undo().save(tmp_path, overwrite=True)
    first, _ = window.types.values()
    assert_array_equal(tifffile.imread(tmp_path / "glass-types-part1.tif"), first)
    with pytest.raises(ValueError, match="no defects"):
        tk.stitch([tmp_path])


def test_the_headline_follows_a_new_type(window):
    result = window.set_type(1, 3)
    assert result.n_types == 4 and "holds 4 types" in result.headline
    assert "Type 3" in result._repr_html_()
    with pytest.raises(ValueError, match="from -1 to 3"):
        window.set_type(1, 4)
    with pytest.raises(ValueError, match="no pane with the number 99"):
        window.set_type(99, 0)
    with pytest.raises(ValueError, match="from 0 to 1"):
        window.set_type(1, 0, part=2)


def test_a_type_that_is_changed_in_the_table_is_an_edit(window, tmp_path):
    changed = window.automatic
    changed.panes.loc[0, "type"] = 3
    changed.save(tmp_path)
    assert np.nanmax(tifffile.imread(tmp_path / "glass-types-part1.tif")) == 3


def test_a_spots_curve_stands_against_the_mean_of_the_glass(window):
    rise = window.recordings[1].curves
    pixel, curve = tk.to_image(rise.mean(axis=1), rise), window.curve_at(50, 30, part=1)
    glass = pixel[window.types[window.part_names[1]] >= 0].mean()
    assert curve["measured"].mean() == pytest.approx(pixel[30, 50], rel=0.1)
    assert curve["sound"].mean() == pytest.approx(glass, rel=0.1)
    assert window.layers(1)["Thermogram"].shape == window.map_colors(1).shape == (80, 100, 4)
