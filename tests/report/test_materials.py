import html
import itertools
import re

import numpy as np
import pytest
from PIL import Image

import thermoskl as tk
from thermoskl.glass.panes import DOUBTFUL
from thermoskl.report.close_ups import CONFIDENCES
from thermoskl.report.materials import UNTYPED_RGBA
from thermoskl.report.pictures import hatch_types


def test_odd_and_doubtful_panes_are_named_and_marked():
    options = {"n_types": 1, "n_replaced": 1, "painted": 0.2, "pane_size": 0.07}
    window = tk.datasets.make_leaded_window(
        (104, 130), 30, small_panes=False, random_state=5, **options
    )
    result = tk.map_materials(window.recording, panes=window.panes)
    page = html.unescape(result._repr_html_())
    (odd,) = np.unique(window.panes[window.material == 1])
    uneven = result.panes.query("note == 'not uniform'")["pane"].tolist()
    assert uneven and f"badly outlined: panes {', '.join(map(str, uneven))}." in page
    assert f"perhaps replaced: pane {odd}." in page
    marked = re.findall(r'class="mark flagged[^>]*><b>(\d+.)<', page)
    assert set(marked) == {f"{odd}!", *(f"{number}?" for number in uneven)}
    assert f'<th scope="row">{odd}!</th>' in page


def test_glass_without_a_type_is_stated_and_shown(tmp_path):
    window = tk.datasets.make_leaded_window(
        (112, 140), 30, n_lights=1, random_state=2, layout="irregular"
    )
    result = tk.map_materials(window.recording)
    assert result.untyped_share == pytest.approx(np.mean(result.types[window.mask] < 0), abs=0.05)
    assert result.headline.endswith(f" {result.untyped_share:.0%} of the glass has no type.")
    assert result.untyped[window.stone].mean() < 0.02
    result.save(tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "No type: " in page and "Surroundings" in page
    picture = np.asarray(Image.open(tmp_path / "glass-map.png").convert("RGBA"))
    assert np.all(picture == UNTYPED_RGBA, axis=2).mean() > 0.005  # more than the legend's swatch


def test_types_that_could_be_one_glass_get_no_chance_and_the_columns_are_explained():
    options = {"n_types": 2, "small_panes": False, "random_state": 0}
    pages = {}
    for differ_in in "thickness", "absorption":
        window = tk.datasets.make_leaded_window((112, 140), 30, differ_in=differ_in, **options)
        pages[differ_in] = html.unescape(tk.map_materials(window.recording)._repr_html_())
    assert "2 types of glass, or fewer in several thicknesses" in pages["thickness"]
    assert "May be the same glass as type 1" in pages["thickness"]
    assert re.search("Clear, .*99%", pages["absorption"]) and "Clear, " not in pages["thickness"]
    assert "clear from 95%, probable from 80%" in pages["absorption"]
    assert "As a share of the median pane" in pages["absorption"]
    assert min(CONFIDENCES.values()) == DOUBTFUL


def test_types_differ_in_pattern_whatever_their_colour():
    tiles = [
        hatch_types(np.full((1, 1), number), 60)[5:-5, 5:-5, :3].sum(axis=2) for number in range(10)
    ]
    inks = [tile < 0.8 * tile.max() for tile in tiles]
    assert min(np.mean(one != two) for one, two in itertools.combinations(inks, 2)) > 0.03


@pytest.mark.parametrize("name", ["recordings/step-heating.npz", "scenes/wall-close-up.npz"])
def test_an_object_without_cames_is_no_window(name, shared_data):
    with np.load(shared_data / name) as file:
        recording = tk.Recording(file["frames"], file["times"])
    with pytest.raises(ValueError, match="No leaded window"):
        tk.map_materials(recording)


def test_the_thin_parts_of_a_canvas_are_no_window(shared_data):
    with pytest.raises(ValueError, match="No leaded window"):
        tk.map_materials(shared_data / "objects" / "canvas.h5")


def test_a_plate_is_no_window():
    plate = tk.datasets.make_composite_plate((48, 60), 40, random_state=0)
    with pytest.raises(ValueError, match="No leaded window"):
        tk.map_materials(plate.recording)
