"""The page's pictures and outlines."""

import base64
import io
import re

import numpy as np
import pytest
from matplotlib import colormaps
from PIL import Image
from scipy import ndimage

from thermoskl.plot.panels import borders
from thermoskl.report.labels import HEIGHT, WIDTHS, label_regions
from thermoskl.report.pictures import Scale, data_uri, outline_path, paint

SCALE = Scale("inferno", (-0.1, 0.1), "")


def blotches(shape=(200, 300)):
    return ndimage.gaussian_filter(np.random.default_rng(0).standard_normal(shape), 4)


@pytest.mark.parametrize("has_hole", [False, True])
def test_a_picture_over_its_budget_keeps_its_colours_and_its_holes(has_hole):
    image = blotches()
    image[50:60, 50:60] = np.nan if has_hole else 0
    colors = paint(image, SCALE)
    data = base64.b64decode(data_uri(colors, 40_000).partition(",")[2])
    shown = np.asarray(Image.open(io.BytesIO(data)).convert("RGBA"), int)
    assert len(data) <= 40_000
    np.testing.assert_array_equal(shown[..., 3], colors[..., 3])
    assert np.abs(shown - colors)[np.isfinite(image)].mean() < 6


def test_the_outline_runs_along_every_border_once():
    regions, steps = np.random.default_rng(0).integers(0, 3, (9, 14)), []
    for x, y, way, length in re.findall(r"M(\d+) (\d+)([hv])(\d+)", outline_path(regions)):
        step = np.array([way == "h", way == "v"], int)
        steps += [np.outer([n, n + 1], step) + np.array([x, y], int) for n in range(int(length))]
    assert sorted(np.array(steps).tolist()) == sorted((borders(regions) + 0.5).tolist())


@pytest.mark.parametrize("cmap", ["inferno", "viridis", "plasma", "viridis_r", "gray"])
def test_the_colours_are_those_of_the_plots(cmap):
    image = np.array([[-1, *np.linspace(0.001, 0.999, 97), 2, np.nan]])
    expected = colormaps[cmap](image, bytes=True)
    colors = paint(image, Scale(cmap, (0, 1), "")).astype(int)
    np.testing.assert_allclose(colors[:, :-1], expected[:, :-1], atol=1)
    assert colors[0, -1, 3] == 0


def test_no_number_hides_another_at_any_size_and_all_show_in_the_end():
    regions = ndimage.label(blotches() > 0.07)[0]
    regions[regions == 3] = 0  # a number that was dropped
    names = {number: f"{number}G?" for number in range(1, regions.max() + 1)}
    labels = label_regions(regions, names)
    assert set(labels) == set(names) - {3} and len(labels) > 50
    for number, label in labels.items():
        row, col = int(label.y), int(label.x)
        assert number in regions[max(row - 1, 0) : row + 1, max(col - 1, 0) : col + 1]
    for width in WIDTHS[0], 27, 60, WIDTHS[-1]:
        shown = [label for label in labels.values() if label.least_width <= width]
        sizes = np.array([(label.width, HEIGHT) for label in shown])
        centres = np.array([label[1:3] for label in shown]) * width / regions.shape[1]
        centres += sizes / 2 * [label[3:5] for label in shown]
        hits = np.abs(centres - centres[:, None]) < (sizes + sizes[:, None]) / 2 - 1e-9
        assert hits.all(axis=2).sum() == len(shown) > 1
