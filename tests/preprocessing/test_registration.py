import cv2
import numpy as np
import pytest
from scipy import ndimage

import thermoskl as tk
from benchmarks import other_objects
from thermoskl.core.table import as_table
from thermoskl.preprocessing import tracking
from thermoskl.preprocessing.registration import measure_motion, register

N_FRAMES, N_COLD, MARGIN = 50, 3, 16
RAMP = np.clip(np.arange(N_FRAMES) - N_COLD, 0, None) / (N_FRAMES - 1 - N_COLD)


@pytest.fixture(scope="module")
def wall():
    mural = tk.datasets.make_mural(
        (112, 128), N_FRAMES, n_cold_frames=N_COLD, noise=0, random_state=3
    )
    return mural.recording.frames


def film(scene, shift=0.0, rotation=0.0, zoom=1.0, noise=0.02):
    """Film the middle of a scene with scipy's splines, from a camera that moves."""
    shift = np.broadcast_to(shift, (len(scene), 2))
    factors = np.broadcast_to(zoom * np.exp(1j * np.radians(rotation)), len(scene))
    centre = (complex(*scene.shape[:0:-1]) - (1 + 1j)) / 2
    row, col = np.indices(scene.shape[1:])[:, MARGIN:-MARGIN, MARGIN:-MARGIN]
    frames = []
    for image, (down, right), factor in zip(scene, shift, factors, strict=True):
        seen = centre + (col + 1j * row - centre - complex(right, down)) / factor
        frames.append(ndimage.map_coordinates(image, [seen.imag, seen.real], mode="mirror"))
    return frames + np.random.default_rng(0).normal(0, noise, np.shape(frames)).astype(np.float32)


def table_of(frames, mask=None):
    return as_table(tk.Recording(frames, np.arange(len(frames))).to_pixels(mask))


def handheld(wobble=1.0):
    jitter = np.random.default_rng(1).normal(0, wobble, (N_FRAMES, 2)) * (RAMP[:, None] > 0)
    return RAMP[:, None] * [6, -9] + jitter, 3 * RAMP, 1 + 0.03 * RAMP


def misplacement(motion, shift, rotation, zoom):
    """Return each hot frame's error about the mean, as a root mean square over 80 x 96 pixels."""
    errors = np.column_stack(
        [
            motion.shift - shift,
            36 * np.radians(motion.rotation - rotation),
            36 * (motion.zoom - zoom),
        ]
    )[N_COLD:]
    return np.linalg.norm(errors - errors.mean(axis=0), axis=1)


def test_shift_rotation_and_zoom_are_undone(wall):
    truth = handheld()
    registered, motion = register(table_of(film(wall, *truth)))
    assert motion.status == "registered"
    error = np.median(misplacement(motion, *truth))
    assert error < 0.15
    assert error / 2 < motion.residual < 3 * error

    def departure(table):
        return (table.values - table_of(film(wall, noise=0)).values)[motion.in_view].std()

    assert departure(registered) < departure(table_of(film(wall, shift=0.3)))
    assert measure_motion(registered).status == "still"


def test_faults_that_stay_with_the_sensor_neither_pin_nor_smear_the_scene(wall):
    truth, rng = handheld(), np.random.default_rng(2)
    frames = film(wall, *truth)
    clean, _ = register(table_of(frames))
    frames = frames + rng.normal(0, 0.03, frames.shape[2]) + rng.normal(0, 0.01, frames.shape[1:])
    frames[:, rng.random(frames.shape[1:]) < 0.003] = 0
    registered, motion = register(table_of(frames))
    assert np.median(misplacement(motion, *truth)) < 0.2
    assert np.abs(registered.values - clean.values)[motion.in_view].max() < 3  # not 21


@pytest.mark.parametrize(
    "down",
    [2 * RAMP, 12.0 * (RAMP > 0.5), 3.0 * (np.arange(N_FRAMES) == 38)],
    ids=["creep", "jolt", "knock"],
)
def test_a_tripod_that_moves_is_followed(wall, down):
    shift = np.column_stack([down, 0 * down])
    motion = measure_motion(table_of(film(wall, shift)))
    assert motion.status == "registered"
    assert misplacement(motion, shift, 0, 1).max() < 0.4
    assert motion.extent == pytest.approx(down.max(), abs=0.5)


@pytest.mark.parametrize(
    "besides",
    [lambda n: 0 * n, lambda n: 1.0 * (n > 203), lambda n: 2.0 * (n == 203), lambda n: n % 2 / 2],
    ids=["nothing", "jolt", "knock", "wobble"],
)
def test_a_long_creep_is_undone_with_whatever_happens_between_the_frames_followed(wall, besides):
    scene, frames = ndimage.zoom(wall, (6, 1, 1), order=1), np.arange(6 * N_FRAMES)
    shift = np.column_stack([frames / 100 + besides(frames), -frames / 70])
    registered, motion = register(table_of(film(scene, shift)))
    errors = (motion.shift - shift)[8 * N_COLD :]
    assert np.abs(errors - errors.mean(axis=0)).max() < 0.2
    assert measure_motion(registered).status == "still"


def test_the_pixels_that_leave_the_image_or_the_mask_are_told(wall):
    frames = film(wall, RAMP[:, None] * [0, 5])
    mask = np.ones(frames.shape[1:], bool)
    mask[:, 80:] = mask[30, 30] = False
    table = table_of(frames, mask)
    in_view, row, col = measure_motion(table).in_view, table.positions.row, table.positions.col
    assert in_view[(col < 74) & (col > 0) & (row > 0) & (row < 79)].all()
    assert not in_view[col > 75].any()


def test_a_pan_across_the_whole_view_is_left_as_recorded(wall):
    frames = np.array([np.roll(frame, 3 * n, axis=1)[:, :64] for n, frame in enumerate(wall)])
    table = table_of(frames)
    registered, motion = register(table)
    assert registered is table
    assert (motion.status, motion.in_view.all()) == ("unsteady", True)
    X = tk.Recording(frames, np.arange(N_FRAMES)).to_pixels()
    with pytest.warns(UserWarning, match="too unsteady"):
        assert len(tk.DefectDetector().fit(X).predict(X)) == len(X)


def test_a_scene_that_is_lost_is_called_unsteady(wall):
    rng = np.random.default_rng(0)
    frames = film(wall, rotation=rng.uniform(-180, 180, N_FRAMES))
    assert measure_motion(table_of(frames)).status == "unsteady"
    with pytest.warns(UserWarning, match="too unsteady"):
        tk.Register().fit_transform(tk.Recording(frames, np.arange(N_FRAMES)).to_pixels())


@pytest.mark.parametrize(
    "make",
    [
        lambda: tk.datasets.make_mural((64, 64), 60, random_state=0),
        lambda: tk.datasets.make_mural((48, 48), 60, painted=False, n_defects=1, random_state=1),
        lambda: tk.datasets.make_composite_plate((64, 64), 60, n_defects=1, random_state=2),
        lambda: tk.datasets.make_composite_plate((48, 64), 60, noise=0, random_state=3),
        lambda: tk.datasets.make_leaded_window((80, 100), 60, random_state=4),
    ],
)
@pytest.mark.parametrize("convert", [np.asarray, np.round], ids=["as is", "whole degrees"])
def test_changing_heat_is_not_taken_for_motion(make, convert):
    table = table_of(convert(make().recording.frames))
    registered, motion = register(table)
    assert registered is table
    assert (motion.status, motion.extent, motion.in_view.all()) == ("still", 0, True)


ROW, COL = np.indices((96, 112))


def ribbed(*defects):
    ribs = tk.Inclusion((COL + 0.1 * ROW) % 50 > 32, 0.0015, 0.003, "cfrp")
    layers = [tk.Layer("cfrp", 0.0015), tk.Layer("air", 0.003)]
    return tk.Specimen(ROW.shape, 0.001, layers, [ribs, *defects])


def impact():
    """Delaminations that turn from ply to ply, so that their outline turns as it emerges."""
    lobes = [(COL - 66 + 1j * (ROW - 56)) * np.exp(0.6j * ply) for ply in range(4)]
    outlines = [np.hypot(lobe.real, 2.2 * lobe.imag) < 9 for lobe in lobes]
    return [tk.Inclusion(where, 0.0003 * ply, 5e-5) for ply, where in enumerate(outlines, 1)]


def slanted():
    depth = 0.0004 + 0.001 * np.clip((ROW - 26) / 20, 0, 2)
    gap = tk.Inclusion(np.hypot(ROW - 46, COL - 56) < 20, depth, 1e-4)
    return tk.Specimen(ROW.shape, 0.001, [tk.Layer("cfrp", 0.004)], [gap])


def moving_lamp(distance):
    steps = np.linspace(0, 20, 81)[1:].tolist()
    return tk.Heating(lambda t: 3e3 * np.exp(-(distance(t) ** 2)) * (t < 20), switches=steps)


def heated(specimen, heating):
    times = np.linspace(-1.5, 30, N_FRAMES)
    return tk.simulate(specimen, heating, times, refinement=0.4).recording.frames


FLASH = tk.Heating.flash(8e3)
BUILT = {
    "impact": lambda: heated(ribbed(*impact()), FLASH),
    "rear flash": lambda: heated(ribbed(), tk.Heating.flash(8e3, "back")),
    "slanted gap": lambda: heated(slanted(), FLASH),
    "line scan": lambda: heated(ribbed(), moving_lamp(lambda t: (ROW - 5 * t) / 4)),
    "swept lamp": lambda: heated(
        slanted(), moving_lamp(lambda t: abs(COL - 56 + 1j * (ROW - 48) - 25 * 1j**t) / 14)
    ),
}


@pytest.mark.parametrize("name", BUILT)
def test_heat_that_emerges_or_travels_is_no_motion_but_a_shake_is(name):
    scene = BUILT[name]()
    assert measure_motion(table_of(film(scene))).status == "still"
    assert measure_motion(table_of(film(scene, *handheld()))).status != "still"


def test_a_track_that_follows_the_lamp_is_not_called_registered():
    assert measure_motion(table_of(film(BUILT["line scan"](), *handheld()))).status == "unsteady"


def test_a_thin_plate_whose_detail_fades_early_is_still():
    plate = tk.datasets.make_composite_plate(
        (40, 40), 300, thickness=0.002, n_defects=0, duration=200, random_state=0
    )
    assert measure_motion(as_table(plate.recording.to_pixels())).status == "still"


@pytest.mark.parametrize(("rotation", "zoom"), [(2 * RAMP, 1), (0, 1 + 0.08 * RAMP)])
def test_a_turn_or_a_zoom_alone_is_followed(wall, rotation, zoom):
    motion = measure_motion(table_of(film(wall, 0, rotation, zoom)))
    assert motion.status == "registered"
    assert np.median(misplacement(motion, 0, rotation, zoom)) < 0.2


@pytest.mark.parametrize("shape", [(2, 40, 40), (9, 1, 1), (9, 20, 21), (9, 22, 900)])
@pytest.mark.parametrize("noise", [0, 1])
def test_featureless_and_tiny_recordings_are_still(shape, noise):
    frames = np.random.default_rng(0).normal(20, noise, shape)
    assert measure_motion(table_of(frames)).status == "still"


@pytest.mark.parametrize(
    "convert",
    [lambda f: f + np.float32(273.15), lambda f: (1000 * f).astype(">u2"), lambda f: 1e-9 * f],
)
def test_units_dtypes_and_the_order_of_rows_do_not_matter(wall, convert):
    frames = film(wall, *handheld())[:20]
    expected, _ = register(table_of(frames))
    order = np.random.default_rng(0).permutation(frames[0].size)
    registered, _ = register(table_of(convert(frames)).take(order))
    wanted = convert(expected.values[order]).astype(float)
    assert np.abs(registered.values - wanted).mean() < 1e-3 * np.ptp(wanted)


def test_a_fold_is_refused(wall):
    X = tk.Recording(wall, np.arange(N_FRAMES)).to_pixels()
    with pytest.raises(ValueError, match="whole recordings"):
        tk.Register().fit_transform(X.iloc[next(tk.PatchGroupKFold(3).split(X))[1]])


def test_of_the_shared_recordings_only_those_that_move_are_registered(shared_data):
    paths = [*shared_data.glob("scenes/*.npz"), *shared_data.glob("recordings/*.npz")]
    tables = {path.stem: table_of(np.load(path)["frames"]) for path in paths}
    for path in [
        *shared_data.glob("formats/hdf5/expected?.hdf5"),
        *shared_data.glob("objects/*.h5"),
    ]:
        tables[path.stem] = as_table(tk.read_recording(path).to_pixels())
    results = {name: register(table) for name, table in tables.items()}
    moved = {
        name: motion.status for name, (_, motion) in results.items() if motion.status != "still"
    }
    assert moved == {"wall-handheld": "registered", "step-heating": "registered"}
    assert 2 < results["step-heating"][1].extent < 7
    for name in moved:
        assert measure_motion(results[name][0]).status == "still"


def test_a_lone_edge_that_widens_is_no_zoom():
    widths = np.linspace(0.7, 4, 60)[:, None, None]
    frames = 20 + np.tanh((np.arange(64) - 17.5) / widths) * np.ones((56, 1))
    frames += np.random.default_rng(0).normal(0, 0.005, frames.shape)
    assert measure_motion(table_of(frames)).status == "still"


@pytest.mark.parametrize("seed", range(2))
def test_the_warm_ring_that_closes_over_a_round_scarf_repair_is_no_zoom(seed):
    rng = np.random.default_rng([6, seed])
    recording, _ = other_objects.film(other_objects.scarf_repair(rng), rng)
    assert measure_motion(as_table(recording.to_pixels())).status == "still"


def test_a_wall_that_warps_as_it_warms_is_followed(wall):
    motion = measure_motion(table_of(film(wall, np.outer(np.sqrt(RAMP), [0, 3]))))
    assert motion.status == "registered" and motion.extent == pytest.approx(3, abs=0.7)


@pytest.mark.parametrize("seed", range(3))
def test_a_framed_window_in_a_large_image_is_still(seed):
    window = tk.datasets.make_leaded_window((128, 160), 60, noise=0, random_state=seed).recording
    frames = np.array([cv2.resize(frame, (640, 512)) for frame in window.frames])
    frames += np.random.default_rng(0).normal(0, 0.03, frames.shape)
    table = as_table(tk.Recording(frames, window.times).to_pixels())
    assert measure_motion(table).status == "still"


@pytest.mark.parametrize("seed", range(5))
def test_the_probes_of_a_long_flash_leave_no_wide_gap_in_its_age(seed):
    ages = np.arange(1, 580)
    curves = np.r_[np.zeros(20), 10 / np.sqrt(ages)] + np.random.default_rng(seed).normal(
        0, 0.03, (200, 599)
    )
    probed = tracking.choose_probes(curves) - 19
    probed = probed[probed > 0]
    assert len(probed) < 18 and (probed[1:] / probed[:-1]).max() < 4
