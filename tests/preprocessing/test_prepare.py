import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from scipy import ndimage

import thermoskl as tk
from thermoskl.core.table import as_table
from thermoskl.io import stills
from thermoskl.preprocessing import decimation

TIMES = np.arange(4000) / 100


@pytest.fixture(params=["file", "memory"])
def prepare(tmp_path, request):
    def prepare(recording, **options):
        recording.save(tmp_path / "long.h5")
        source = tmp_path / "long.h5" if request.param == "file" else recording
        return tk.prepare_recording(source, max_frames=200, **options)

    return prepare


@pytest.mark.parametrize("frame_range", [None, (203, 3900)])
def test_a_flash_keeps_its_frames_its_onset_and_its_slope(record, prepare, frame_range):
    recording = record(TIMES, onset=3.073, noise=0.02)
    decimated = prepare(recording, frame_range=frame_range)
    assert decimated.X.shape[1] < 300
    assert decimated.check.excitation.onset == pytest.approx(3.073, abs=0.001)
    assert_array_equal(
        decimated.X.loc[:, "t=3.07":"t=3.2"].T, recording.frames[307:321].reshape(14, -1)
    )
    slopes = tk.TSR(degree=1).fit_transform(decimated.curves)["tsr1"]
    assert slopes.mean() == pytest.approx(-0.5, abs=0.005)
    assert decimated.check.findings == []
    assert decimated.check.noise == pytest.approx(0.02, rel=0.1)
    assert "decimated" in decimated.notes[0]


def test_a_freeze_shorter_than_a_run_is_still_repaired(record, prepare):
    recording = record(TIMES, onset=1.005, end=10.005, noise=0.02)
    sound = prepare(recording)
    recording.frames[2507:2519] = recording.frames[2506]
    recording.frames[2519:] += 0.5
    repaired = prepare(recording)
    assert repaired.check.kinds == {"shutter"}
    assert "frames 2507 to 2518" in repaired.check.findings[0].message
    assert repaired.X.iloc[:, -2].mean() == pytest.approx(sound.X.iloc[:, -2].mean(), abs=0.02)
    assert repaired.check.excitation.end == pytest.approx(10.005, abs=0.1)


def test_a_pause_of_the_camera_is_not_averaged_over(record, prepare):
    recording = record(np.r_[TIMES[:97], 60 + TIMES], onset=2, end=58, noise=0.02)
    decimated = prepare(recording)
    assert decimated.check.excitation.kind == "gap"
    times = as_table(decimated.X).times
    assert not ((times > 0.96) & (times < 60)).any()


def test_a_short_recording_is_read_as_it_is(record, prepare):
    recording = record(TIMES[:200], onset=0.205, noise=0.02)
    kept = prepare(recording)
    assert_array_equal(kept.X, recording.to_pixels())
    assert kept.notes == []


@pytest.mark.parametrize("fill", [np.nan, 0])
@pytest.mark.parametrize("n_frames", [200, 4000])
def test_blank_frames_are_reported_and_left_out(record, prepare, n_frames, fill):
    recording = record(TIMES[:n_frames], onset=0.805, noise=0.02)
    blank = (10, 11, 150, *range(n_frames * 4 // 5, n_frames))
    recording.frames[list(blank)] = fill
    kept = prepare(recording)
    assert [(each.kind, each.frames) for each in kept.check.findings] == [("blank_frames", blank)]
    assert "left out" in str(kept)
    assert kept.X.min(axis=None) > 19.8
    assert len(kept.X) == 24 * 30
    assert_array_equal(kept.X["t=0.81"], recording.frames[81].ravel())


@pytest.mark.parametrize("frame_range", [None, (203, 3900)])
def test_each_of_two_flashes_can_be_picked_by_the_files_frames(record, prepare, frame_range):
    recording = record(TIMES, onset=3.073, noise=0.02)
    recording.frames[:] += record(TIMES, onset=25.073, ambient=0).frames
    with pytest.raises(ValueError, match=r"2 pulses.* range 250[34] to (39|40)00") as error:
        prepare(recording, frame_range=frame_range).require_one_pulse()
    start, stop = error.value.parameters["frame_range"]
    assert start == (frame_range or [0])[0] and 2500 < stop <= 2508
    first = prepare(recording, frame_range=(start, stop))
    assert first.check.excitation.onset == pytest.approx(3.073, abs=0.001)


def test_a_fast_modulation_is_not_averaged_away(prepare):
    gains = np.random.default_rng(0).uniform(0.7, 1.4, (24, 30))
    noise = np.random.default_rng(1).normal(0, 0.02, (4000, 24, 30))
    frames = 20 + np.sin(2 * np.pi * 4 * TIMES)[:, None, None] * gains + noise
    kept = prepare(tk.Recording(frames.astype(np.float32), TIMES))
    assert "periodic, at 4 Hz" in str(kept)
    assert kept.X.std(axis=1).to_numpy() == pytest.approx(gains.ravel() / np.sqrt(2), rel=0.04)


def test_a_flash_on_a_clocks_times_keeps_its_frames(record):
    recording = record(TIMES, onset=3.073, noise=0.02)
    kept = tk.prepare_recording(tk.Recording(recording.frames, TIMES + 50_000))
    assert_array_equal(kept.X.max(axis=1), recording.frames[308].ravel())


@pytest.fixture(scope="module")
def wall():
    return tk.datasets.make_mural((70, 80), 60, random_state=0).recording


def test_a_mask_limits_the_table_and_its_peak_but_not_the_whole(wall):
    mask = np.zeros(wall.image_shape, bool)
    mask[10:20, 10:30] = True
    frames = wall.frames[0] + (wall.frames - wall.frames[0]) * np.where(mask, 1, 3)
    prepared = tk.prepare_recording(tk.Recording(frames, wall.times), mask=mask)
    assert prepared.motion.status == "still"
    assert_array_equal(prepared.whole.T, frames.reshape(60, -1))
    assert_array_equal(prepared.X.T, frames[:, mask])
    assert prepared.check.peak_rise == pytest.approx((frames - frames[0])[:, mask].max(), rel=0.03)


def test_motion_is_measured_outside_a_tight_mask_and_no_value_is_invented(wall):
    frames = np.concatenate([wall.frames[:35, :-4, :-3], wall.frames[35:, 4:, 3:]])
    mask = np.zeros(frames.shape[1:], bool)
    mask[:12, :12] = True
    prepared = tk.prepare_recording(tk.Recording(frames, wall.times), mask=mask)
    assert prepared.motion.status == "registered"
    assert prepared.check.drift == pytest.approx(5, abs=0.4)
    assert "were aligned" in str(prepared)
    assert len(prepared.whole) == len(prepared.motion.in_view) == (66 - 4) * (77 - 3)
    assert prepared.X.T.to_numpy() == pytest.approx(
        wall.frames[:, 4:12, 3:12].reshape(60, -1), abs=0.15
    )


def test_a_recording_that_could_not_be_aligned_is_not_said_to_be(wall):
    turns = np.random.default_rng(0).uniform(-180, 180, 60)
    frames = [
        ndimage.rotate(frame, turn, reshape=False, order=1)[12:-12, 17:-17]
        for frame, turn in zip(wall.frames, turns, strict=True)
    ]
    with pytest.warns(UserWarning, match="moves too much"):
        prepared = tk.prepare_recording(tk.Recording(frames, wall.times))
    assert prepared.motion.status == "unsteady"
    assert "unsteady" in prepared.check.kinds
    assert "were aligned" not in str(prepared)


@pytest.mark.parametrize("seed", range(4))
def test_a_plain_still_object_is_not_called_unsteady_after_decimation(seed):
    rise = np.sqrt(np.maximum(np.arange(120) - 9.5, 0))[:, None, None]
    frames = 20 + rise + np.random.default_rng(seed).normal(0, 0.03, (120, 24, 32))
    prepared = tk.prepare_recording(tk.Recording(frames, np.arange(120) / 10), max_frames=50)
    assert prepared.motion.status == "still"


def test_a_long_folder_of_frames_is_decoded_once(tmp_path, monkeypatch):
    wall = tk.datasets.make_mural((12, 16), 120, n_defects=0, random_state=0).recording
    for number, frame in enumerate(wall.frames):
        tifffile.imwrite(tmp_path / f"frame{number}.tif", frame)
    decoded, check = [], stills._check_alike
    monkeypatch.setattr(stills, "_check_alike", lambda *a: decoded.append(1) or check(*a))
    read = tk.prepare_recording(tmp_path, frame_rate=1, max_frames=50)
    direct = tk.prepare_recording(tk.Recording(wall.frames, range(120)), max_frames=50)
    assert read.X.shape[1] < 80 and len(decoded) < 130
    np.testing.assert_array_equal(read.X, direct.X)


@pytest.fixture(scope="module")
def faulty():
    """A wall with a dead pixel and a shutter's freeze, which drifts by three pixels."""
    wall = tk.datasets.make_mural((64, 80), 200, random_state=0).recording
    shifts = np.linspace(0, 3, wall.n_frames)
    frames = [
        ndimage.shift(f, (0, x), order=1, mode="nearest")
        for f, x in zip(wall.frames, shifts, strict=True)
    ]
    frames = np.array(frames)
    frames[150:158], frames[158:] = frames[149], frames[158:] + 0.4
    frames[:, 9, 11] = 0
    return tk.Recording(frames, wall.times, "degC")


def test_a_files_frames_are_repaired_in_place_and_a_users_never(faulty, tmp_path, monkeypatch):
    before, read, cubes = faulty.frames.copy(), decimation.read_recording, []
    monkeypatch.setattr(
        decimation, "read_recording", lambda *a, **k: cubes.append(read(*a, **k)) or cubes[-1]
    )
    faulty.save(tmp_path / "wall.h5")
    of_file, of_array = tk.prepare_recording(tmp_path / "wall.h5"), tk.prepare_recording(faulty)
    assert {"bad_pixels", "shutter", "drift"} <= of_file.check.kinds
    assert np.shares_memory(of_file.X.to_numpy(), cubes[0].frames)
    np.testing.assert_array_equal(of_file.X, of_array.X)
    np.testing.assert_array_equal(faulty.frames, before)


def test_the_rise_in_parts_is_that_of_the_whole_table(faulty):
    prepared = tk.prepare_recording(faulty)
    rise, curves = prepared.rise, prepared.curves
    assert np.shares_memory(rise.heated.to_numpy(), prepared.X.to_numpy())
    regions = np.full((64, 80), -1)
    regions[20:30, 20:30] = 5
    inside = tk.from_image(regions, curves) == 5
    np.testing.assert_allclose(rise.means(regions)[1][5], curves[inside].mean(), atol=2e-5)
