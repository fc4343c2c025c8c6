import numpy as np
import pandas as pd
import pytest
import tifffile
from click.testing import CliRunner

import thermoskl as tk
from thermoskl.cli import main
from thermoskl.workflow.acceptance import Limits

STEEL = 4e-6
PIT = np.hypot(*(np.mgrid[:48, :60] - np.array([20, 40])[:, None, None])) < 7


def flashed(thickness, pit, seconds=3.0, n_frames=150):
    """Film a plate with a pit, in which no heat flows sideways."""
    rng, times = np.random.default_rng(0), np.linspace(0, seconds, n_frames)
    ages = times[8:] - times[8] + times[1] / 2
    frames = rng.normal(20, 0.02, (n_frames, *PIT.shape))
    lamp = np.linspace(0.8, 1.2, 60) * np.ones(PIT.shape)
    for pixels, wall in (~PIT, thickness), (PIT, pit):
        echoes = np.exp(-((np.arange(1, 200)[:, None] * wall) ** 2) / (STEEL * ages))
        frames[8:, pixels] += np.outer((1 + 2 * echoes.sum(axis=0)) / np.sqrt(ages), lamp[pixels])
    return tk.Recording(frames, times, "degC")


@pytest.mark.parametrize("known", [{"diffusivity": STEEL}, {"nominal": 0.003}])
def test_a_pit_is_measured_from_the_diffusivity_or_from_the_plate_around_it(known):
    result = tk.map_thickness(flashed(0.003, 0.0018), pixel_size=0.002, **known)
    assert result.diffusivity == pytest.approx(STEEL, rel=0.02)
    assert result.least_thickness == pytest.approx(0.0018, rel=0.02)
    np.testing.assert_array_equal(result.found, PIT)
    (area,) = result.thinning.itertuples()
    assert (area.x_mm, area.y_mm, area.area_mm2) == (81, 2 * len(PIT) - 41, 4 * PIT.sum())
    assert area.loss == pytest.approx(0.4, abs=0.02) and not area.is_upper_bound
    assert result.is_judged and area.lower_bound_mm < 1.8 < area.upper_bound_mm
    verdicts = [result.is_at_least(limit) for limit in (0.0014, 0.00179, 0.002)]
    assert verdicts == ([True, None, False] if "diffusivity" in known else 3 * [None])


def test_a_plate_whose_back_face_is_not_reached_has_only_a_lower_bound():
    recording = flashed(0.02, 0.02)
    result = tk.map_thickness(recording, diffusivity=STEEL, nominal=0.02)
    assert np.isnan(result.least_thickness) and "at least" in result.headline
    assert result.is_at_least(0.004) is True and result.is_at_least(0.015) is None
    assert "longer recording" in result._repr_html_() and result.thinning.empty
    with pytest.raises(ValueError, match="record for longer"):
        tk.map_thickness(flashed(0.02, 0.002), nominal=0.02)


def test_a_wall_too_thin_to_measure_is_listed_and_never_passes():
    result = tk.map_thickness(flashed(0.003, 0.0003), diffusivity=STEEL, nominal=0.003)
    assert np.isnan(result.thickness[PIT]).all() and not result.is_judged
    assert result.is_at_least(0.002) is False and result.is_at_least(0.0001) is None
    assert "is under" in result.headline and result.thinning["is_upper_bound"].tolist() == [True]


def test_the_command_gives_the_librarys_answer_in_millimetres(tmp_path):
    flashed(0.003, 0.0018).save(source := tmp_path / "plate.h5")
    words = ["thickness", str(source), "-o", str(folder := tmp_path / "out")]
    assert CliRunner().invoke(main, words).exit_code == 2
    done = CliRunner().invoke(main, [*words, "--diffusivity", "4", "--nominal", "3"])
    assert done.exit_code == 0 and "% under the nominal 3 mm" in done.output
    assert "mm (between 1." in done.output
    result = tk.map_thickness(source, diffusivity=STEEL, nominal=0.003)
    saved = tifffile.imread(folder / "thickness.tif")
    np.testing.assert_allclose(saved, 1000 * result.thickness, rtol=1e-6)
    loss = tifffile.imread(folder / "thickness-loss.tif")
    assert np.median(loss[PIT]) == pytest.approx(40, abs=1)
    assert pd.read_csv(folder / "thinning.csv")["area"].tolist() == [PIT.sum()]
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "Map of thickness" in page and "--nominal 3" in page and "glass" not in page
    low, high = (f"{1e3 * bound:.3g}" for bound in result.least_thickness_bounds)
    assert f"(between {low} mm and {high} mm)" in page and 'data-name="Bounds"' in page


PLATE = tk.Material(15, 15 / STEEL)
LAMPS = tk.Heating.pulse(4e4, 2, lag=0.15)
TIMES = np.arange(-0.3, 6, 0.03)


def filmed(*inclusions, shape=(32, 32), **options):
    """Solve 5 mm of steel in three dimensions, in pixels of 1 mm, under lamps that lag."""
    plate = tk.Specimen(shape, 0.001, [tk.Layer(PLATE, 0.005)], inclusions, **options)
    return tk.simulate(plate, LAMPS, TIMES, noise=0.02, random_state=0).recording


def pit(width, leaves):
    return tk.Inclusion({"row": 16, "col": 16, "diameter": width}, leaves, 0.005 - leaves)


def measure(recording, **options):
    return tk.map_thickness(recording, diffusivity=STEEL, pixel_size=0.001, **options)


@pytest.fixture(scope="module")
def sound():
    return filmed(absorptance=np.linspace(0.7, 1, 32) * np.ones((32, 1)))


@pytest.mark.parametrize(("width", "leaves"), [(4.1, 3), (2.9, 2), (6.1, 3), (14, 1.5)])
def test_the_bounds_allow_for_heat_that_flows_around_a_pit(width, leaves):
    result = measure(filmed(pit(width / 1000, leaves / 1000)))
    low, high = 1000 * np.array(result.least_thickness_bounds)
    assert 0.55 * leaves < low < leaves < high < 1.4 * leaves
    assert result.found[16, 16] and result.is_at_least(0.0035) is not True


def test_the_bounds_hold_for_a_pit_from_the_plate_generator():
    void = {"row": 24, "col": 24, "diameter": 0.004, "depth": 0.003, "shape": "disc"}
    plate = tk.datasets.make_composite_plate(
        (48, 48), 300, defects=[void], defect_thickness=0.00199, duration=5, thickness=0.005,
        diffusivity=STEEL, anisotropy=1, pixel_size=0.001, excitation="pulse", heating_duration=2,
        random_state=0,
    )  # fmt: skip
    low, high = tk.map_thickness(plate.recording, diffusivity=STEEL).least_thickness_bounds
    assert low < 0.003 < high


def test_a_sound_plate_passes_and_a_pit_of_the_width_that_is_named_does_not(sound):
    result = measure(sound)
    low, high = result.least_thickness_bounds
    assert 0.0045 < low < 0.005 < high and result.thinning.empty
    verdict, reason = Limits(min_thickness=0.004).judge(result)
    width = result.narrowest_pit(0.004)
    assert verdict == "accept" and f"from {1000 * width:.2g} mm across" in reason
    assert 0.002 < width < 0.012
    assert measure(filmed(pit(width, 0.00395))).is_at_least(0.004) is not True


def test_noise_widens_the_narrowest_pit(sound):
    noisy = tk.Recording(np.random.default_rng(0).normal(sound.frames, 0.15), sound.times)
    assert measure(noisy).narrowest_pit(0.003) > 1.2 * measure(sound).narrowest_pit(0.003)


@pytest.mark.parametrize("known", [{"nominal": 0.01}, {"diffusivity": "stainless steel"}])
def test_no_verdict_rests_on_an_assumed_diffusivity(sound, known):
    result = tk.map_thickness(sound, **known)
    assert [result.is_at_least(limit) for limit in (0.002, 0.02)] == [None, None]
    assert Limits(min_thickness=0.002).judge(result)[0] == "cannot tell"
    assert result.headline.startswith(("If most of the plate is 10 mm", "At the material's usual"))


def pasted(recording, where, rise):
    """Show something else in a part of the view."""
    frames = recording.frames.copy()
    other = 20 + rise[:, None] + np.random.default_rng(1).normal(0, 0.02, frames[:, where].shape)
    frames[:, where] = other
    return tk.Recording(frames, recording.times)


def wall(share):
    """Return the rise of a thick body that takes up a share of the lamps' power."""
    body = tk.Specimen((8, 8), 0.01, [tk.Layer(PLATE, 0.05)])
    return share * tk.simulate(body, LAMPS, TIMES, ambient=0).recording.frames[:, 0, 0]


DOWN, ACROSS = np.indices((32, 32))


@pytest.mark.parametrize("background", [0.05, 0.85, 2])
def test_a_through_hole_never_passes_whatever_shows_through_it(sound, background):
    hole = np.hypot(DOWN - 16, ACROSS - 16) < 4
    result = measure(pasted(sound, hole, wall(background)))
    assert result.holes[16, 16] and result.least_thickness_bounds[0] == 0
    verdict, reason = Limits(min_thickness=0.003).judge(result)
    assert verdict == "cannot tell" and "hole" in reason


def test_a_clamp_and_the_background_are_left_out_but_a_thinned_edge_is_not(sound):
    clamp, background = (DOWN < 7) & (abs(ACROSS - 12) < 4), ACROSS > 26
    view = pasted(pasted(sound, clamp, TIMES.clip(0, 2)), background, wall(0.1))
    result = measure(view)
    assert result.surroundings[clamp | background].all() and result.surroundings.mean() < 0.4
    assert result.is_at_least(0.004) and "left out" in result._repr_html_()
    assert not measure(view, mask=np.ones((32, 32))).is_at_least(0.004)
    edge = measure(filmed(tk.Inclusion(DOWN < 6, 0.001, 0.004)))
    assert not edge.surroundings.any() and edge.is_at_least(0.002) is False


def test_a_taper_and_a_clamped_plate_from_another_solver(shared_data):
    def load(name):
        scene = np.load(shared_data / "scenes" / f"{name}.npz")
        recording = tk.Recording(scene["frames"], scene["times"])
        return scene, tk.map_thickness(recording, diffusivity=float(scene["diffusivity"]))

    low, high = load("plate-taper")[1].least_thickness_bounds
    assert 0.0013 < low < 0.0015 < high
    scene, result = load("plate-clamps")
    assert result.surroundings[~scene["object"]].all() and result.examined[scene["mask"]].all()
