"""Folders of results that earlier releases wrote can still be joined, compared and replaced."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

import thermoskl as tk

FOLDERS = sorted((Path(__file__).parent / "data").glob("results_v*"))
pytestmark = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


def test_a_kept_result_opens_with_its_maps_and_its_table(folder):
    joined, table = tk.stitch([folder / "after"]), pd.read_csv(folder / "after/defects.csv")
    with np.load(folder / "outputs.npz") as kept:
        assert_array_equal(joined.found, kept["found"])
        assert_allclose(joined.probability, kept["probability"], atol=1e-5)
    assert_allclose(joined.score, tifffile.imread(folder / "after/defect-score.tif"), atol=1e-3)
    columns = ["row", "col", "area_mm2", "confidence"]
    assert len(table) == 2
    assert_allclose(joined.defects[columns], table[columns], rtol=1e-4)


def test_kept_positions_count_from_the_lower_left(folder):
    kept = tk.load_inspection(folder / "after")
    centres = [np.argwhere(kept.found[::-1] == n).mean(axis=0) + 0.5 for n in (1, 2)]
    assert_allclose(kept.defects[["y_mm", "x_mm"]], np.multiply(centres, 1e3 * kept.pixel_size))


def test_kept_results_compare_as_they_did(folder):
    comparison = tk.compare_inspections(folder / "before", folder / "after")
    with np.load(folder / "outputs.npz") as kept:
        assert_array_equal(comparison.change_map, kept["change_map"])
        assert comparison.changes["change"].tolist() == kept["changes"].tolist()
    assert comparison.headline == "1 defect is new."


def test_a_kept_result_is_replaced_by_overwrite(folder, tmp_path):
    copy = shutil.copytree(folder / "before", tmp_path / "results")
    tk.stitch([folder / "after"]).save(copy, overwrite=True)
    assert len(pd.read_csv(copy / "defects.csv")) == 2


def test_joined_and_compared_maps_are_saved_as_images(folder, tmp_path):
    joined = tk.stitch([folder / "after"])
    comparison = tk.compare_inspections(folder / "before", folder / "after")
    for result, stem, values in (
        (joined, "defect-probability", joined.probability),
        (comparison, "change", comparison.change_map),
    ):
        result.save(tmp_path / stem)
        assert_allclose(tifffile.imread(tmp_path / stem / f"{stem}.tif"), values, rtol=1e-6)
