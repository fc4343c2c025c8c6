"""Each format is read back by a library that had no part in writing it."""

import json

import dxfgrabber
import numpy as np
import pandas as pd
import pytest
import read_roi
import roifile
import svgelements
from matplotlib.path import Path

import thermoskl as tk
from thermoskl.io.outlines import Outlines

NAME = '<b>"Ściana" & 墙\n\udcff'
SHOWN = '<b>"Ściana" & 墙 ?'
SHAPE = (20, 30)


@pytest.fixture(scope="module")
def regions():
    """A ring, two squares that meet at a corner, and an L on the border. Number 3 is not used."""
    image = np.zeros(SHAPE, int)
    image[2:9, 3:12] = 1
    image[4:6, 5:8] = 0
    image[11:14, 14:17] = image[14:17, 17:20] = 2
    image[12:, 28:] = image[18:, 24:] = 4
    return image


def write(regions, folder, pixel_size=0.0025, numbers=(1, 2, 4)):
    areas = [np.sum(regions == number) for number in numbers]
    table = pd.DataFrame({"recording": NAME, "defect": numbers, "area": areas, "depth_mm": np.nan})
    for name, writer in Outlines(regions, table, "defect", pixel_size).writers("defects").items():
        writer(folder / name)
    return folder


@pytest.fixture(scope="module")
def folder(regions, tmp_path_factory):
    return write(regions, tmp_path_factory.mktemp("outlines"))


def fill(rings, scale=2.5, is_y_up=False):
    centres = (np.indices(SHAPE)[::-1].reshape(2, -1).T + 0.5) * scale
    inside = sum(Path(np.array(ring)[:, :2]).contains_points(centres) for ring in rings) % 2
    return inside.reshape(SHAPE)[:: -1 if is_y_up else 1] > 0


def test_geojson_holds_each_region_in_millimetres(regions, folder):
    collection = json.loads((folder / "defects.geojson").read_text())
    assert collection["units"] == "mm"
    assert [feature["id"] for feature in collection["features"]] == [1, 2, 4]
    for feature in collection["features"]:
        geometry, truth = feature["geometry"], regions == feature["id"]
        polygons = geometry["coordinates"]
        polygons = [polygons] if geometry["type"] == "Polygon" else polygons
        rings = [np.array(ring) for polygon in polygons for ring in polygon]
        assert np.array_equal(fill(rings, is_y_up=True), truth)
        # Outlines run anticlockwise and holes clockwise, as RFC 7946 asks.
        signed = sum(x[:-1] @ y[1:] - x[1:] @ y[:-1] for x, y in map(np.transpose, rings)) / 2
        assert signed == pytest.approx(truth.sum() * 2.5**2)
        row = {"recording": SHOWN, "defect": feature["id"], "area": truth.sum(), "depth_mm": None}
        assert feature["properties"] == row


def test_dxf_holds_closed_outlines_with_their_numbers(regions, folder):
    drawing = dxfgrabber.readfile(folder / "defects.dxf")
    assert drawing.header["$INSUNITS"] == 4  # millimetres
    lines = [entity for entity in drawing.entities if entity.dxftype == "LWPOLYLINE"]
    assert all(line.is_closed for line in lines)
    assert [line.layer for line in lines] == ["DEFECTS", "HOLES", *["DEFECTS"] * 3]
    assert np.array_equal(fill([line.points for line in lines], is_y_up=True), regions > 0)
    assert [text.text for text in drawing.entities if text.dxftype == "TEXT"] == ["1", "2", "4"]
    columns = f"1001\nTHERMOSKL\n1000\nrecording={SHOWN}\n1000\ndefect=1\n1000\narea=57\n"
    assert columns in (folder / "defects.dxf").read_text(encoding="utf-8")


def test_svg_is_at_full_scale(regions, folder):
    drawing = svgelements.SVG.parse(folder / "defects.svg", ppi=25.4)
    assert (drawing.width, drawing.height) == pytest.approx((75, 50), rel=1e-4)
    for number in (1, 2, 4):
        path = drawing.get_element_by_id(f"defect-{number}")
        rings = [[tuple(step.end) for step in ring] for ring in path.as_subpaths()]
        assert np.array_equal(fill(rings), regions == number)
        assert path.values["data-recording"] == SHOWN


def test_text_in_a_region_is_escaped_as_java_reads_it(folder):
    line = roifile.roiread(folder / "defects-RoiSet.zip")[0].props.splitlines()[0]
    assert line.encode("ascii").decode("unicode_escape") == f"recording: {SHOWN}"


def test_roi_set_is_in_pixels_and_serves_as_a_mask(regions, folder):
    found = read_roi.read_roi_zip(folder / "defects-RoiSet.zip")
    assert list(found) == ["defect-1", "defect-2", "defect-4"]
    for number, region in zip((1, 2, 4), found.values(), strict=True):
        rings = region.get("paths") or [np.c_[region["x"], region["y"]]]
        assert np.array_equal(fill(rings, scale=1), regions == number)
    assert np.array_equal(tk.read_mask(folder / "defects-RoiSet.zip", SHAPE) > 0, regions > 0)


def test_without_a_pixel_size_lengths_are_pixels(regions, tmp_path):
    collection = json.loads((write(regions, tmp_path, None) / "defects.geojson").read_text())
    rings = collection["features"][0]["geometry"]["coordinates"]
    assert collection["units"] == "px"
    assert np.array_equal(fill(rings, 1, is_y_up=True), regions == 1)


def test_no_regions_give_empty_files(tmp_path):
    write(np.zeros(SHAPE, int), tmp_path, numbers=())
    assert json.loads((tmp_path / "defects.geojson").read_text())["features"] == []
    assert read_roi.read_roi_zip(tmp_path / "defects-RoiSet.zip") == {}
    assert {e.layer for e in dxfgrabber.readfile(tmp_path / "defects.dxf").entities} == {"FRAME"}
