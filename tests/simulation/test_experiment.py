"""What `simulate` takes, refuses and returns."""

import pickle

import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose, assert_array_equal

import thermoskl as tk

SHAPE, PLATE, FLASH = (12, 16), [tk.Layer("cfrp", 0.004)], tk.Heating.flash(1000)
DISC, ONES = {"row": 5, "col": 7, "diameter": 0.0061}, np.ones(SHAPE)


def plate(*inclusions, **surface):
    return tk.Specimen(SHAPE, 0.001, PLATE, inclusions, **surface)


def run(specimen=None, heating=FLASH, times=(-1, 1, 2), **options):
    return tk.simulate(specimen or plate(), heating, times, **options)


IMPOSSIBLE = [
    (lambda: tk.Material(-0.7, 1e6), "conductivity must be finite and more than zero"),
    (lambda: tk.Material(None, 1e6), "conductivity must be a number"),
    (lambda: tk.Material(0.7, np.nan), "heat_capacity must be finite"),
    (lambda: tk.Material(0.7, 1e6, (1, 2, 3)), "anisotropy must be a number or a pair"),
    (lambda: tk.Layer("lime plastre", 0.01), "Choose from: lime plaster"),
    (lambda: tk.Layer(0.01, "brick"), "thickness must be a positive number"),
    (lambda: tk.Layer("brick", 0), "thickness must be a positive number"),
    (lambda: tk.Inclusion(DISC, -0.001, 1e-4), "depth must be finite and zero or more"),
    (lambda: tk.Inclusion(DISC, 0.001, 0), "thickness must be finite and more than zero"),
    (lambda: tk.Inclusion(DISC, 0.001, 1e-4, "vacuum"), "No material is named 'vacuum'"),
    (lambda: tk.Inclusion(DISC | {"radius": 1}, 0.001, 1e-4), "takes the keys.*'radius'"),
    (lambda: tk.Inclusion({"row": 1, "col": 1}, 0.001, 1e-4), "takes the keys"),
    (lambda: tk.Inclusion(DISC | {"row": "5"}, 0.001, 1e-4), "row must be a number of pixels"),
    (lambda: tk.Inclusion(DISC | {"shape": "star"}, 0.001, 1e-4), "shape must be one of"),
    (lambda: plate(tk.Inclusion(DISC | {"row": 99}, 0.001, 1e-4)), "outside the body"),
    (lambda: plate(tk.Inclusion(shapely.box(1, 1, 5, 5), 0.001, 1e-4)), "outside the body"),
    (lambda: plate(tk.Inclusion(DISC, 1, 1e-4)), "Depths are in metres"),
    (lambda: plate(tk.Inclusion(DISC, None, 1e-4)), "depth must be a number or an image"),
    (lambda: plate(tk.Inclusion(DISC, np.nan * ONES, 1e-4)), "depth must be finite"),
    (lambda: plate(tk.Inclusion(ONES.T, 0.001, 1e-4)), r"where must be .* shape \(12, 16\)"),
    (lambda: plate(tk.Inclusion("disc", 0.001, 1e-4)), "where must be a number or an image"),
    (lambda: plate(DISC), "inclusions must be a list of Inclusion"),
    (lambda: plate(absorptance=95), "absorptance is a share"),
    (lambda: plate(absorptance=None), "absorptance must be a number or an image"),
    (lambda: plate(emissivity=ONES[1:]), "emissivity must be a number or an image"),
    (lambda: plate(loss=-1), "loss must be finite and zero or more"),
    (lambda: plate(edge_loss=ONES), "edge_loss must be a number"),
    (lambda: tk.Specimen(SHAPE, 0.001, []), "at least one Layer of a solid"),
    (lambda: tk.Specimen(SHAPE, 0.001, [tk.Layer(tk.Material(0.7, 900), 1)]), "per volume"),
    (lambda: tk.Specimen(SHAPE, 0.001, [("cfrp", 0.004)]), "layers must be a list of Layer"),
    (lambda: tk.Specimen(SHAPE, 0, PLATE), "pixel_size must be a positive number"),
    (lambda: tk.Specimen((12.5, 16), 0.001, PLATE), "whole numbers"),
    (lambda: tk.Specimen((10**5, 10**5), 0.001, PLATE), "past the limit"),
    (lambda: tk.Heating(500), "use\\s+Heating.pulse"),
    (lambda: tk.Heating.flash(1, side="rear"), "side must be one of"),
    (lambda: tk.Heating.flash(None), "energy must be a number"),
    (lambda: tk.Heating.pulse(-5, 1), "power must be finite and zero or more"),
    (lambda: tk.Heating.pulse(5, 0), "duration must be a positive number"),
    (lambda: tk.Heating.pulse(5, 1, lag=-1), "lag must be"),
    (lambda: run(heating=tk.Heating(lambda t: np.inf)), "power.t. must be finite"),
    (lambda: run(heating=tk.Heating.pulse(ONES.T, 1)), "an image of shape"),
    (lambda: run(heating=lambda t: 1), "heating must be a Heating"),
    (lambda: run(times=10), "times must be a list"),
    (lambda: run(times=[1, np.nan]), "times must be a list"),
    (lambda: run(times=[2, 1]), "times must increase"),
    (lambda: run(times=np.arange(1e7)), "past the limit"),
    (lambda: run(times=[1e-9, 1e9]), "the limit"),
    (lambda: run(noise=-1), "noise must be"),
    (lambda: run(ambient="20"), "ambient must be a temperature"),
]


@pytest.mark.parametrize(("call", "message"), IMPOSSIBLE, ids=[text for _, text in IMPOSSIBLE])
def test_impossible_input_is_refused_with_its_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_a_dict_a_geometry_and_an_image_of_one_outline_give_one_recording():
    rows, cols = np.indices(SHAPE)
    image = np.hypot(rows - 5, cols - 7) <= 3
    outlines = image, 255 * np.uint8(image), DISC, shapely.Point(0.007, 0.005).buffer(0.00305)
    first, *others = (run(plate(tk.Inclusion(each, 0.001, 1e-4))) for each in outlines)
    assert_array_equal(first.mask, image)
    assert first.recording.frames[-1, 5, 7] > first.recording.frames[-1, 0, 0] + 0.02
    for other in others:
        assert_array_equal(other.recording.frames, first.recording.frames)


def test_the_truth_lists_defects_and_leaves_out_the_structure():
    def strip(col):
        return np.indices(SHAPE)[1] // 2 == col

    slope = np.where(strip(0), np.linspace(0.001, 0.002, 12)[:, None], np.nan)
    test = run(
        plate(
            tk.Inclusion(strip(0), slope, 1e-4),
            tk.Inclusion(strip(1), 0, 0.001, "epoxy"),
            tk.Inclusion(strip(2), 0.001, 0.001, "softwood"),
            tk.Inclusion(strip(3), 0.002, 0.001, "steel"),
            tk.Inclusion(strip(3), 0.0035, 1e-4),
            tk.Inclusion(strip(5), 0.002, 0.002, "steel", is_structure=True),
            absorptance=0.5,
        )
    )
    assert list(test.defects["kind"]) == ["gap", "fill", "insulating", "conducting", "gap"]
    assert_allclose(test.defects["depth"], [0.0015, 0, 0.001, 0.002, 0.0035])
    assert_allclose(test.defects["col"], [0.5, 2.5, 4.5, 6.5, 6.5])
    assert_array_equal(test.defect_labels[0, ::2], [1, 2, 3, 4, 0, 0, 0, 0])
    assert_allclose(test.depth[-1, :10:2], [0.002, 0, 0.001, 0.002, np.nan])
    assert_array_equal(test.structure, strip(5))
    assert_allclose(test.absorbed, 500)


def test_the_camera_sees_the_ambient_the_emissivity_and_the_noise():
    true = run(ambient=0).recording.frames
    seen = run(plate(emissivity=0.5), ambient=7).recording.frames
    assert_allclose(seen, 7 + true / 2, 1e-6)
    noisy = [run(ambient=0, noise=0.1, random_state=1).recording.frames for _ in range(2)]
    assert_array_equal(*noisy)
    assert np.std(noisy[0] - true) == pytest.approx(0.1, rel=0.1)
    assert not run(times=[-2, -1], ambient=0).recording.frames.any()


def test_switches_may_be_an_array():
    heating = tk.Heating(lambda t: 100 * (0.5 < t < 0.501), switches=np.array([0.5, 0.501]))
    assert_allclose(run(heating=heating).absorbed, 0.1)


def slab_after_a_flash(material, thickness, times, sign=1):
    orders, material = np.arange(1, 200), tk.Material.named(material)
    decays = np.exp(-np.outer(times, (orders * np.pi / thickness) ** 2) * material.diffusivity)
    return (1 + 2 * decays @ float(sign) ** orders) / (material.heat_capacity * thickness)


@pytest.mark.parametrize("metal", ["steel", "aluminium", "copper"])
def test_metals_follow_the_slabs_curve(metal):
    times, sheet = np.geomspace(0.002, 2, 30), tk.Specimen((2, 2), 5e-4, [tk.Layer(metal, 0.005)])
    frames = run(sheet, tk.Heating.flash(1), times, ambient=0).recording.frames
    assert_allclose(frames[:, 0, 0], slab_after_a_flash(metal, 0.005, times), 0.02)


@pytest.mark.parametrize("left", [0.0004, 0.0013, 0.003])
@pytest.mark.parametrize("pitted", ["front", "back"])
@pytest.mark.parametrize("heated", ["front", "back"])
def test_a_wide_pit_acts_as_a_slab_of_what_is_left(left, pitted, heated):
    pit = tk.Inclusion(np.array([[1, 0]]), left if pitted == "back" else 0, 0.004 - left)
    times = np.linspace(0.05, 1, 40) * left**2 / PLATE[0].material.diffusivity
    specimen = tk.Specimen((1, 2), 1.0, PLATE, [pit], loss=0)
    frames = run(specimen, tk.Heating.flash(1, heated), times, ambient=0).recording.frames
    expected = slab_after_a_flash("cfrp", left, times, 1 if heated == "front" else -1)
    assert_allclose(frames[:, 0, 0], expected, atol=0.03 * expected.max())


@pytest.mark.parametrize("side", ["front", "back"])
def test_a_through_hole_takes_no_heat_and_shows_the_room(side):
    specimen = plate(tk.Inclusion(DISC, 0, 0.004), loss=0)
    test = run(specimen, tk.Heating.flash(1000, side), [1, 200], ambient=0)
    assert not test.absorbed[test.mask].any()
    assert_allclose(test.recording.frames[:, test.mask], 0, atol=1e-3)
    assert_allclose(test.recording.frames[-1, ~test.mask], 1000 / (1550 * 929 * 0.004), 0.01)


def test_thick_air_behind_a_sheet_changes_nothing():
    framed = tk.Specimen(SHAPE, 0.001, [*PLATE, tk.Layer("air", 0.5)])
    frames = [run(each, times=[1, 10, 300], ambient=0).recording.frames for each in (framed, None)]
    assert_allclose(*frames, 0.02)


@pytest.mark.parametrize("make", [tk.datasets.make_composite_plate, tk.datasets.make_mural])
def test_a_flashs_energy_does_not_depend_on_the_frame_rate(make):
    options = {"excitation": "flash", "energy": 2e4, "noise": 0, "drift": 0, "n_defects": 0}
    slow, fast = (make((8, 8), n, random_state=0, **options) for n in (100, 800))
    assert_allclose(slow.absorbed, fast.absorbed)
    assert_allclose(
        *(np.ptp(each.recording.frames[[0, -1]], axis=0) for each in (slow, fast)), 0.02
    )


def test_a_pulse_can_be_sent_to_another_process():
    heating = pickle.loads(pickle.dumps(tk.Heating.pulse(800, 30)))
    assert [heating.power(time) for time in (-1, 10, 30)] == [0, 800, 0]
