import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal
from PIL import Image, ImageDraw
from roifile import ROI_TYPE, ImagejRoi, roiwrite

import thermoskl as tk
from thermoskl.cli import main
from thermoskl.workflow.marks import read_taps

SHAPE, POINTS = (48, 64), [(20, 21), (50, 36)]


@pytest.fixture(scope="module")
def wall():
    void = {"row": 20, "col": 20, "diameter": 0.05, "depth": 0.004}
    return tk.datasets.make_mural(SHAPE, 80, defects=[void], random_state=0)


def dots(path, mode="L", paper=0, inks=(255, 255), points=POINTS):
    picture = Image.new(mode, SHAPE[::-1], paper)
    for point, ink in zip(points, inks, strict=True):
        ImageDraw.Draw(picture).point([point], ink)
    picture.save(path)
    return path


def roi(path, kind):
    region = ImagejRoi.frompoints(POINTS)
    region.roitype = kind
    roiwrite(path, region, mode="w")
    return path


def test_every_way_to_give_two_taps_gives_the_same_pixels(tmp_path):
    expected = np.full(SHAPE, -1)
    expected[[21, 36], [20, 50]] = 1
    (tmp_path / "taps.csv").write_text("Row;Col\n21,2;19,8\n36;50\n")
    ways = [
        POINTS,
        expected > 0,
        pd.DataFrame(POINTS, columns=["x", "y"]),
        tmp_path / "taps.csv",
        dots(tmp_path / "white.png"),
        dots(tmp_path / "black.png", "L", 255, (0, 0)),
        dots(tmp_path / "red.png", "RGB", "white", ("red", "red")),
        dots(tmp_path / "layer.png", "RGBA", 0, ("blue", "blue")),
        roi(tmp_path / "points.roi", ROI_TYPE.POINT),
    ]
    for way in ways:
        assert_array_equal(read_taps(way, [], SHAPE), expected, str(way))
    line = read_taps(None, roi(tmp_path / "line.roi", ROI_TYPE.FREELINE), SHAPE) == 0
    assert line.sum() == 31 and line[21, 20] and line[36, 50]


def test_marks_that_cannot_be_meant_are_refused(tmp_path):
    mixed = dots(tmp_path / "a.png", "RGB", 0, ("red", "lime", "lime"), [*POINTS, (5, 5)])
    mistakes = {
        "2 colours": (mixed, None),
        "both mark x = 20, y = 21": (POINTS, POINTS),
        "x = 36, y = 50, outside": ([(36, 50)], None),
        "mark nothing": (np.zeros(SHAPE), None),
        "shape": (np.ones((10, 10)), None),
    }
    for message, marks in mistakes.items():
        with pytest.raises(ValueError, match=message):
            read_taps(*marks, SHAPE)
    with pytest.raises(ValueError, match="neither labels nor model"):
        tk.inspect_recording("unread.h5", sound=POINTS, labels=np.ones(SHAPE))


def test_the_command_names_a_wrong_mark_and_analyses_once(wall, tmp_path, monkeypatch, analyses):
    monkeypatch.chdir(tmp_path)
    wall.recording.save("wall.h5")
    dots("hollow.png")
    (tmp_path / "solid.csv").write_text("50,10\n8,40\n")
    command = "inspect wall.h5 --defective hollow.png --sound solid.csv"
    ran = CliRunner().invoke(main, f"{command} -o out".split(), catch_exceptions=False)
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    for text in ran.output, page:
        assert "1 gap was found" in text and "4 marks: 3 agreed with the recording" in text
        assert "contradicts 1 mark: M2, defective, at x = 50, y = 36 pixels" in text
    assert command in page and analyses.call_count == 1
    assert pd.read_csv("out/marks.csv")["held_out"].tolist() == [True, False, True, True]
    assert pd.read_csv("out/defects.csv")["marks"].tolist() == [1]


@pytest.mark.parametrize(("taps", "n_used"), [(POINTS, 1), (POINTS[1:], 0)])
def test_a_mark_outside_the_mask_is_said_to_be_unused(wall, taps, n_used):
    result = tk.inspect_recording(wall.recording, defective=taps, mask=np.indices(SHAPE)[1] < 40)
    assert len(result.marks) == n_used and "outside the examined area: 1 mark" in str(result)


def test_taps_map_a_wall_that_is_too_loose_for_the_detector_alone():
    loose = {"row": 40, "col": 62, "diameter": 0.335, "depth": 0.005, "shape": "disc"}
    wall = tk.datasets.make_mural((80, 100), 80, defects=[loose], random_state=0)
    assert wall.mask.mean() > 0.91
    hollow, sound = np.argwhere(wall.mask.T)[300::800], [(1, 1), (1, 78), (3, 4), (2, 73)]
    result = tk.inspect_recording(wall.recording, defective=hollow, sound=sound)
    assert result.doubt is None and not result.found[1, 1]
    assert np.mean((result.found > 0) == wall.mask) > 0.9


def test_each_view_of_a_mosaic_takes_its_own_marks(tmp_path):
    void = {"row": 36, "col": 20, "diameter": 0.05, "depth": 0.004}
    wall = tk.datasets.make_mural_views((1, 2), (64, 64), 60, defects=[void], random_state=0)
    mosaic = tk.stitch(wall.recordings, defective=[[(20, 36)], [(45, 20)]])
    assert mosaic.defects["marks"].tolist() == [1]
    page = mosaic.save(tmp_path).read_text("utf-8")
    assert "contradicts 1 mark" in page and "confirmed by 1 mark" in page
