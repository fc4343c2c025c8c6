import numpy as np
import pytest

import thermoskl as tk
from thermoskl.simulation.echoes import DISTANCES, Host, Stratum, disc_echo, inclusion_echo

WALL = [tk.Layer("lime plaster", 0.1)]
ON_STONE = [tk.Layer("lime plaster", 0.008), tk.Layer("sandstone", 0.1)]
PLATE = [tk.Layer("cfrp", 0.003)]
LONG, SHORT = np.arange(-19, 400, 4.0), np.arange(-0.45, 15, 0.1)
PULSE, FLASH = tk.Heating.pulse(800, 100), tk.Heating.flash(5000)
THREE_PULSES = tk.Heating(lambda t: 800 * (t // 40 in (0, 3, 5)), switches=(40, 120, 160, 200, 240))
SLOPE = np.tile(np.linspace(0.002, 0.01, 32), (32, 1))

# The layers, pixel size, heating and times; the inclusion's width, depth, thickness and material.
CASES = {
    "gap in a wall": (WALL, 0.003, PULSE, LONG, 0.04, 0.01, 0.001, "air"),
    "narrow gap": (WALL, 0.003, PULSE, LONG, 0.018, 0.008, 0.001, "air"),
    "gap on stone": (ON_STONE, 0.003, THREE_PULSES, LONG, 0.04, 0.007, 0.001, "air"),
    "sloping gap": (WALL, 0.003, PULSE, LONG, 0.04, SLOPE, 0.001, "air"),
    "stone in a wall": (WALL, 0.003, PULSE, LONG, 0.05, 0.005, 0.01, "granite"),
    "wood in a wall": (WALL, 0.003, PULSE, LONG, 0.05, 0.005, 0.01, "hardwood"),
    "delamination": (PLATE, 0.001, FLASH, SHORT, 0.01, 0.001, 1e-4, "air"),
    "near the back face": (PLATE, 0.001, FLASH, SHORT, 0.014, 0.0024, 1e-4, "air"),
    "from behind": (PLATE, 0.001, tk.Heating.flash(5e3, "back"), SHORT, 0.01, 0.001, 1e-4, "air"),
}


def contrasts(layers, side, heating, times, width, *details):
    """Return the contrast that is planted, and the one that the 3-D solver gives."""
    inclusions = [tk.Inclusion({"row": 16, "col": 15, "diameter": width}, *details)]
    sound, true = (
        tk.simulate(tk.Specimen((32, 32), side, layers, each), heating, times, refinement=2)
        for each in ([], inclusions)
    )
    settings = {"layers": layers, "pixel_size": side, "side": heating.side}
    planted = tk.plant_defects(sound.recording, inclusions, **settings)
    np.testing.assert_array_equal(planted.mask, true.mask)
    return (each.recording.frames - sound.recording.frames for each in (planted, true))


@pytest.mark.parametrize("case", CASES)
def test_a_planted_defect_has_the_contrast_of_a_simulated_one(case):
    planted, true = contrasts(*CASES[case])
    most = 1.1 if case == "from behind" else 1.04
    assert 0.85 < np.abs(planted).max() / np.abs(true).max() < most
    assert np.linalg.norm(planted - true) < 0.25 * np.linalg.norm(true)


@pytest.mark.parametrize("is_transmitted", [False, True])
@pytest.mark.parametrize("depth", [0.3, 1.5])
def test_a_disc_is_solved_as_on_a_fine_grid(depth, is_transmitted):
    radius, roots = 16, np.array([0.2, 0.5, 1])
    host = Host([Stratum(1), Stratum(1.5, 0.6)], loss=0.02).spreading(8)
    gap = host, (depth, depth), Stratum(3e-3, 1e-3), roots, is_transmitted
    # The grid's edges are mirrors, so a quarter of the disc lies in its corner.
    distances = np.hypot(*np.indices((112, 112)) + 0.5)
    on_grid = inclusion_echo(np.clip(radius - distances + 0.5, 0, 1), *gap)[:, 0]
    for profile, row in zip(disc_echo(radius, *gap), on_grid, strict=True):
        along = np.interp(distances[0] / radius, DISTANCES, profile)
        assert np.abs(along - row).max() < 0.1 * np.abs(row).max()


def test_the_recording_is_kept_and_its_lost_pixels_stay_lost():
    wall = tk.datasets.make_mural((24, 24), 40, n_defects=0, random_state=0).recording
    wall.frames[:, 12, 12] = np.nan
    before = wall.frames.copy()
    gap = tk.Inclusion({"row": 12, "col": 12, "diameter": 0.03}, 0.004, 0.001)
    with pytest.warns(UserWarning):
        planted = tk.plant_defects(wall, [gap], layers=WALL, pixel_size=0.003).recording
    np.testing.assert_array_equal(wall.frames, before)
    np.testing.assert_array_equal(np.isnan(planted.frames), np.isnan(before))


def test_a_recording_that_missed_the_heating_is_refused():
    test = tk.simulate(tk.Specimen((16, 16), 0.001, PLATE), FLASH, SHORT[10:], noise=0.01)
    gap = tk.Inclusion({"row": 8, "col": 8, "diameter": 0.005}, 0.001, 1e-4)
    with pytest.raises(ValueError, match="starts before the lamps"):
        tk.plant_defects(test.recording, [gap], layers=PLATE, pixel_size=0.001)
