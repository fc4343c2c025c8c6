"""A wall's gaps are found whatever the heating, and its analysis is that of a flash."""

from functools import cache

import numpy as np
import pytest

import thermoskl as tk
from benchmarks.heatings import make_scene, score
from thermoskl.core.table import as_table
from thermoskl.detection.physics import lamp_track
from thermoskl.detection.physics.moving_lamp import sweep_as_flash

SHAPE, TIMES = (40, 48), np.linspace(-8, 240, 110)
ROWS, COLS = np.indices(SHAPE)
PAINT = np.where((ROWS + COLS // 2) % 22 < 9, 0.55, 0.9)
GAPS = [
    tk.Inclusion({"row": 12, "col": 13, "diameter": 0.033}, 0.004, 0.001),
    tk.Inclusion({"row": 27, "col": 34, "diameter": 0.036}, 0.006, 0.001),
]


def lamp(row, col, width):
    return 900 * np.exp(-((ROWS - row) ** 2 + (COLS - col) ** 2) / width**2 / 2)


def there_and_back(t):
    return 24 - 28 * np.cos(t / 14 + t**2 / 9000)


POWERS = {
    "pulses": ("repeated", lambda t: 600.0 * (t < 20 or 70 < t < 85 or 120 < t < 150)),
    "chirp": ("irregular", lambda t: 200 - 200 * np.cos(t / 20 + t**2 / 1500)),
    "code": ("repeated", lambda t: 400.0 * int("11100010010"[min(int(t / 20), 10)])),
    "sun": ("irregular", lambda t: np.interp(t, [50, 70, 110, 150, 240], [300, 60, 90, 300, 150])),
    "hand": ("moving", lambda t: lamp(4 + t / 4, there_and_back(t), 11) * (t < 130)),
    "line": ("moving", lambda t: 4000.0 * (np.abs(COLS + 3 - t / 2) < 2)),
}


@cache
def scene(name):
    wall = tk.Specimen(SHAPE, 0.003, [tk.Layer("lime plaster", 0.04)], GAPS, PAINT)
    return tk.simulate(wall, tk.Heating(POWERS[name][1]), TIMES, noise=0.03, random_state=0)


@pytest.mark.parametrize("name", POWERS)
def test_the_gaps_are_found_under_any_heating(name):
    result = tk.inspect_recording(scene(name).recording)
    assert result.recording.check.excitation.kind == POWERS[name][0]
    assert tk.match_defects(scene(name).mask, result.found > 0)[:3] == (2, 0, 0)


def test_the_report_of_a_moving_lamp_leaves_out_what_needs_one_pulse(tmp_path):
    tk.inspect_recording(scene("line").recording).save(tmp_path)
    names = {path.stem for path in tmp_path.iterdir()}
    assert "pct-1" in names and not {"tsr", "ppt-phase"} & names
    assert "a moving lamp" in (tmp_path / "report.html").read_text("utf-8")


def test_a_flash_on_the_other_face_is_analysed_as_such():
    slab = tk.Specimen(SHAPE, 0.003, [tk.Layer("lime plaster", 0.012)], GAPS)
    test = tk.simulate(slab, tk.Heating.flash(6e4, "back"), TIMES, noise=0.03, random_state=0)
    bins = tk.Analysis(test.recording).bins
    assert bins.is_transmitted and bins.onset == pytest.approx(0, abs=2)


def test_paint_on_the_heated_back_of_a_wall_is_seldom_a_finding():
    walls = [score("behind", *make_scene("behind", "wall", seed)) for seed in (100, 102, 103)]
    assert [wall["found"] for wall in walls] == [3, 3, 3]
    assert sum(wall["false"] for wall in walls) <= len(walls)


def test_interpolated_weights_give_the_images_of_a_fit_for_each_pixel(monkeypatch):
    frames = scene("hand").recording.frames.repeat(3, axis=1).repeat(3, axis=2)
    table = as_table(tk.Recording(frames, TIMES).to_pixels())
    interpolated = sweep_as_flash(table)[1]
    monkeypatch.setattr(lamp_track, "NODE_SPACING", 1e-3)
    exact = sweep_as_flash(table)[1]
    errors = np.abs(interpolated - exact)[:, 1:].mean(axis=0) / exact[:, 1:].mean(axis=0)
    assert 0 < errors.max() < 0.01


def test_two_lamps_that_move_apart_are_refused():
    def power(t):
        return (lamp(8, there_and_back(t), 7) + lamp(32, 48 - there_and_back(t), 8)) * (t < 130)

    wall = tk.Specimen(SHAPE, 0.003, [tk.Layer("lime plaster", 0.04)])
    test = tk.simulate(wall, tk.Heating(power), TIMES[::2], noise=0.03, random_state=0)
    with pytest.raises(ValueError, match="could not be followed"):
        tk.inspect_recording(test.recording)
