"""Kinds and depths on objects as they are built, and at any scale and density."""

import cv2
import numpy as np
import pytest
from sklearn.metrics import jaccard_score

import thermoskl as tk
from thermoskl.datasets import make_composite_plate, make_mural
from thermoskl.detection.measuring.contrast import MAX_DOUBT

LEAST_IOU = dict.fromkeys(["mural", "rubble", "repairs", "panel", "canvas", "honeycomb"], 0.8)
PLASTER = 5e-7  # m^2/s, for the mural, whose file gives none


def inspect_object(shared_data, name, **options):
    truth = {"diffusivity": PLASTER} | dict(np.load(shared_data / "objects" / f"{name}-truth.npz"))
    sizes = {name: float(truth[name]) for name in ("pixel_size", "diffusivity")}
    return truth, tk.inspect_recording(shared_data / "objects" / f"{name}.h5", **sizes, **options)


def of_kind(inspection, kind):
    return np.append(False, inspection.defects["kind"] == kind)[inspection.found]


def iou(truth, found):
    return jaccard_score(truth.ravel() > 0, found.ravel() > 0)


@pytest.mark.parametrize(("name", "least_iou"), (LEAST_IOU | {"stiffened": 0.7}).items())
def test_every_gap_is_a_gap_with_a_depth_and_nothing_else_is_one(shared_data, name, least_iou):
    truth, inspection = inspect_object(shared_data, name)
    gaps = of_kind(inspection, "gap")
    assert tk.match_defects(truth["mask"], gaps)[1:3] == (0, 0)
    assert iou(truth["mask"], gaps) >= least_iou
    assert inspection.examined.mean() >= 0.95
    both = gaps & (truth["mask"] > 0)
    misfit = np.abs(inspection.depth - truth["depth"])[both]
    assert np.mean(misfit < 2 * inspection.depth_error[both]) > 0.85
    assert np.isnan(inspection.depth[inspection.found == 0]).all()
    if name == "honeycomb":  # the water
        assert tk.match_defects(truth["other"], of_kind(inspection, "conducting"))[:3] == (1, 0, 0)


@pytest.mark.parametrize("n_turns", [0, 1])
def test_stringers_are_examined_and_are_no_finding(shared_data, n_turns):
    filmed = tk.read_recording(shared_data / "objects" / "stiffened-sound.h5")
    frames = np.rot90(filmed.frames, n_turns, (1, 2))
    inspection = tk.inspect_recording(tk.Recording(frames, filmed.times))
    assert inspection.defects.empty
    assert inspection.examined.mean() >= 0.95


@pytest.fixture(scope="module")
def mixed():
    """A gap and a piece of steel, in a wall."""
    common = {"diameter": 0.05, "depth": 0.004, "shape": "disc"}
    defects = [{"row": 18, "col": 18, "kind": "conductive"}, {"row": 44, "col": 46, "kind": "air"}]
    wall = make_mural((64, 64), 100, defects=[common | each for each in defects], random_state=1)
    return wall, {"pixel_size": wall.pixel_size, "diffusivity": wall.diffusivity}


def test_the_headline_the_table_and_the_files_tell_the_kinds_apart(mixed, tmp_path):
    inspection = tk.inspect_recording(mixed[0].recording, **mixed[1])
    assert inspection.defects["kind"].tolist() == ["conducting", "gap"]
    assert inspection.headline == "1 gap and 1 area of denser material were found."
    page = inspection.save(tmp_path).read_text(encoding="utf-8")
    assert ">1D</b></a>" in page and ">2G</b></a>" in page and "Map of depths" in page
    assert (tmp_path / "defects.svg").read_text().count("stroke-dasharray") == 1
    saved = cv2.imread(str(tmp_path / "defect-depth.tif"), cv2.IMREAD_UNCHANGED)
    np.testing.assert_allclose(saved, 1000 * inspection.depth, rtol=1e-6)


def test_the_table_gives_the_probability_that_the_map_does(mixed):
    inspection = tk.inspect_recording(mixed[0].recording)
    peaks = [inspection.probability[inspection.found == n].max() for n in (1, 2)]
    np.testing.assert_allclose(inspection.defects["confidence"], peaks, rtol=1e-5)
    assert (inspection.defects["kind_confidence"] <= inspection.defects["confidence"]).all()


@pytest.mark.parametrize("kinds", [["gap"], "gap, unknown"])
def test_kinds_narrows_what_counts_and_says_what_it_left_out(mixed, kinds, tmp_path):
    inspection = tk.inspect_recording(mixed[0].recording, kinds=kinds, **mixed[1])
    assert inspection.headline == "1 gap was found."
    assert inspection.found[44, 46] == 1 and inspection.found[18, 18] == 0
    assert inspection.curves["defect"].unique().tolist() == [1]
    assert "1 area of denser material" in inspection.save(tmp_path).read_text(encoding="utf-8")


def test_an_unknown_kind_is_refused(mixed):
    with pytest.raises(ValueError, match="kinds must be some of"):
        tk.inspect_recording(mixed[0].recording, kinds=["void"])


@pytest.mark.parametrize("zoom", [2, 7])
def test_more_pixels_and_a_wandering_sensor_pattern_give_the_same_map(zoom):
    wall = make_mural((48, 56), 40, noise=0, depth_range=(0.003, 0.007), random_state=2)
    frames = np.array([cv2.resize(f, None, fx=zoom, fy=zoom) for f in wall.recording.frames])
    rng = np.random.default_rng(0)
    frames += rng.normal(0, 0.04, frames.shape)
    for order in (1, 2, 3):
        pattern = rng.normal(size=frames.shape[1:]) + rng.normal(size=frames.shape[2])
        frames += 0.015 * np.cos(order * np.linspace(0, np.pi, 40))[:, None, None] * pattern
    X = tk.Recording(frames, wall.recording.times).to_pixels()
    found, truth = tk.DefectDetector().fit_predict(X), np.kron(wall.mask, np.ones((zoom, zoom)))
    assert tk.match_defects(truth, tk.to_image(found, X))[1:3] == (0, 0)
    assert iou(truth, found) > 0.8


def test_a_plate_that_is_riddled_with_gaps_has_their_area():
    places = [{"row": row, "col": col} for row in range(6, 76, 8) for col in range(6, 76, 8)]
    gaps = [place | {"diameter": 0.005, "depth": 0.0007, "shape": "disc"} for place in places]
    plate = make_composite_plate((80, 80), 120, defects=gaps, random_state=0)
    found = tk.DefectDetector().fit_predict(plate.recording.to_pixels()).reshape(80, 80)
    assert tk.match_defects(plate.mask, found).hits == 81
    assert found.sum() == pytest.approx(plate.mask.sum(), rel=0.2)


def test_a_gap_over_a_near_back_face_has_its_depth():
    plate = make_composite_plate((64, 80), 150, thickness=0.003, n_defects=5, random_state=3)
    table = tk.describe_defects(plate.recording.to_pixels(), plate.mask, 0.001, plate.diffusivity)
    true = plate.depth[table["row"].round().astype(int), table["col"].round().astype(int)]
    np.testing.assert_allclose(table["depth_mm"], 1000 * true, rtol=0.2)


@pytest.mark.parametrize(
    ("behind", "depth"), [("air", 0.0007), (tk.Material(45, 3.6e6), 0.001)], ids=["air", "steel"]
)
def test_a_gap_that_hides_what_is_behind_a_thin_skin_has_its_depth(behind, depth):
    gap = tk.Inclusion({"row": 24, "col": 26, "diameter": 0.022}, depth, 0.0001)
    layers = [tk.Layer("cfrp", 0.001), tk.Layer(behind, 0.005)]
    part, times = tk.Specimen((48, 56), 0.001, layers, [gap]), np.arange(-0.29, 8, 0.04)
    test = tk.simulate(part, tk.Heating.flash(8e3), times, noise=0.02, random_state=0)
    table = tk.describe_defects(test.recording.to_pixels(), test.mask, 0.001, test.diffusivity)
    assert table["depth_mm"].item() == pytest.approx(1000 * depth, rel=0.1)


def test_thin_gaps_are_found_as_surely_where_the_paint_reflects_the_lamps():
    paints = np.kron(np.random.default_rng(0).random((2, 4, 5)), np.ones((16, 16)))
    gaps = [
        tk.Inclusion({"row": row, "col": col, "diameter": 0.055}, 0.008, 0.00008)
        for row, col in [(18, 20), (44, 58)]
    ]
    layers = [tk.Layer("lime plaster", 0.04)]
    wall = tk.Specimen((64, 80), 0.0026, layers, gaps, 0.4 + 0.5 * paints[0])
    times = np.arange(-9.0, 200, 2)
    test = tk.simulate(wall, tk.Heating.pulse(650, 54), times, noise=0.03, random_state=0)
    reflected = 0.6 * np.multiply.outer((times > 0) & (times < 54), paints[1])
    scores = []
    for frames in test.recording.frames, test.recording.frames + reflected:
        X = tk.Recording(frames, times).to_pixels()
        scores.append(tk.ConductionResiduals().fit_transform(X)["score"][test.mask.ravel()].mean())
    assert scores[1] > max(0.8 * scores[0], 0)


@pytest.mark.parametrize("n_cut", [0, 20, 50])
@pytest.mark.parametrize("make", [make_composite_plate, make_mural])
def test_the_contrast_is_what_the_frames_show_with_or_without_cold_frames(make, n_cut):
    wide, deep = (0.014, 0.0012) if make is make_composite_plate else (0.055, 0.006)
    gap = {"row": 24, "col": 26, "diameter": wide, "depth": deep, "shape": "disc"}
    flawed, twin = (make((48, 52), 150, defects=d, random_state=4) for d in ([gap], []))
    frames, times = flawed.recording.frames[n_cut:], flawed.recording.times[n_cut:]
    [found] = tk.describe_defects(tk.Recording(frames, times).to_pixels(), flawed.mask).itertuples()
    true = (frames - twin.recording.frames[n_cut:])[:, 22:27, 24:29].mean(axis=(1, 2))
    # Under paint, and with no frame of the heating, it is only as sure as a given contrast must be.
    tolerance = 2 * MAX_DOUBT if make is make_mural and n_cut == 50 else 0.2
    assert found.contrast == pytest.approx(true.max(), rel=tolerance)
    assert np.interp(found.time, times, true) > 0.85 * true.max()


def test_a_gap_that_is_too_shallow_for_the_frames_is_warm_and_not_called_deep():
    layers = [tk.Layer("gesso", 0.001), tk.Layer("softwood", 0.01)]
    gap = tk.Inclusion({"row": 24, "col": 24, "diameter": 0.016}, 0.0005, 0.0002)
    paint = np.where(np.indices((48, 48))[1] < 36, 0.8, 0.5)
    panel = tk.Specimen((48, 48), 0.001, layers, [gap], paint)
    test = tk.simulate(
        panel, tk.Heating.pulse(600, 10), np.arange(-2.7, 60, 0.5), noise=0.03, random_state=0
    )
    [found] = tk.inspect_recording(
        test.recording, diffusivity=test.diffusivity
    ).defects.itertuples()
    assert found.kind == "gap" and found.contrast > 0
    assert found.depth_note.startswith("shallower") or found.depth_mm == pytest.approx(0.5, rel=0.3)


def test_a_sound_block_under_a_narrow_beam_has_no_finding():
    beam = np.exp(
        -((np.hypot(*(np.indices((48, 64)) - np.array([22, 30])[:, None, None]))) ** 2) / 18
    )
    block = tk.Specimen((48, 64), 0.002, [tk.Layer("limestone", 0.05)])
    test = tk.simulate(
        block,
        tk.Heating.pulse(2e4 * (beam + 0.005), np.inf),
        np.arange(-5.0, 55, 2),
        noise=0.1,
        random_state=0,
    )
    assert tk.inspect_recording(test.recording).defects.empty
