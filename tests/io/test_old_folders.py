"""Folders that earlier versions saved can be opened, corrected and saved again."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from numpy.testing import assert_array_equal

import thermoskl as tk
from thermoskl.workflow.journal import Journal

OLD = Path(__file__).parent / "data/results_v1"
TRIANGLE = [(30, 30), (42, 30), (42, 42)]


@pytest.fixture
def folder(request, tmp_path):
    return shutil.copytree(OLD / request.param, tmp_path / "results")


@pytest.mark.parametrize("folder", ["tapped"], indirect=True)
def test_a_view_keeps_its_marks_and_its_standard_images(folder):
    pct, result = tifffile.imread(folder / "pct-1.tif"), tk.load_inspection(folder)
    assert result.marks["verdict"].tolist() == ["contradicted", "agrees", "agrees"]
    assert list(result.layers()) == ["Thermogram", "Surface", "PCT, component 1"]
    assert result.curve_at(16, 24).empty

    Journal(folder).record(result.add(TRIANGLE, note="Hollow."))
    tk.load_inspection(folder).tap(sound=[(40, 20)]).save(folder, overwrite=True)
    assert pd.read_csv(folder / "defects.csv")["outline"].tolist() == ["automatic", "drawn"]
    assert pd.read_csv(folder / "marks.csv")["mark"].tolist() == [1, 2, 3, 4]
    assert_array_equal(tifffile.imread(folder / "pct-1.tif"), pct)
    assert_array_equal(tk.load_inspection(folder).undo().undo().found, result.found)


@pytest.mark.parametrize("folder", ["mosaic"], indirect=True)
def test_a_mosaic_follows_taps_and_keeps_its_earlier_report(folder, tmp_path):
    page, result = (folder / "report.html").read_bytes(), tk.load_inspection(folder)
    x, y = result.defects.loc[0, ["col", "row"]]
    result.tap(sound=[(x - 1, y), (x + 1, y)]).save(folder, overwrite=True)
    assert pd.read_csv(folder / "defects.csv")["defect"].tolist() == [2]
    tk.load_inspection(folder).save(tmp_path / "elsewhere")
    for each in folder, tmp_path / "elsewhere":
        assert (each / "earlier-report.html").read_bytes() == page
        assert len(pd.read_csv(each / "views.csv")) == 2


@pytest.mark.parametrize("folder", ["window"], indirect=True)
def test_a_window_is_read_from_its_outlines(folder):
    table, result = pd.read_csv(folder / "panes.csv"), tk.load_inspection(folder)
    assert result.pixel_size == 0.002
    assert np.bincount(result.regions().ravel())[1:].tolist() == table["area"].tolist()
    pane = table.loc[table["area"].idxmax()]
    assert (result.types[result.regions() == pane["pane"]] == pane["type"]).all()

    result.set_type(pane["pane"], 3).save(folder, overwrite=True)
    assert np.sum(tifffile.imread(folder / "glass-types.tif") == 3) == pane["area"]
    assert tk.load_inspection(folder).undo().panes["type"].tolist() == table["type"].tolist()


@pytest.mark.parametrize(("name", "table"), [("mosaic", "defects"), ("window", "panes")])
def test_the_edits_of_format_2_give_the_table_that_was_saved(name, table, tmp_path):
    kept = OLD.with_name("results_v2") / name
    result = tk.load_inspection(kept)
    result.save(tmp_path)
    saved, again = (pd.read_csv(each / f"{table}.csv") for each in (kept, tmp_path))
    pd.testing.assert_frame_equal(again[saved.columns], saved, rtol=1e-4)
    assert len(result.edits) >= 3 and not getattr(result, table).equals(
        getattr(result.automatic, table)
    )
    assert not result.curve_at(20, 20).empty
