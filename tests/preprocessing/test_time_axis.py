import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

import thermoskl as tk


def times_of(X):
    return np.array([float(label[2:]) for label in X])


def ramp(times):
    return tk.Recording(1 + 2 * np.asarray(times, float)[:, None, None], times).to_pixels()


def test_decimate_averages_or_skips(record):
    X = record(np.arange(43), 50, noise=0.1).to_pixels()  # unheated, so the means are plain
    values = X.to_numpy()
    mean = tk.Decimate(5).fit_transform(X)
    np.testing.assert_allclose(
        mean.iloc[:, :8], values[:, :40].reshape(-1, 8, 5).mean(2), rtol=1e-6
    )
    np.testing.assert_array_equal(times_of(mean), [*range(2, 40, 5), 41])
    np.testing.assert_array_equal(tk.Decimate(5, "skip").fit_transform(X), values[:, ::5])


def test_decimate_follows_uneven_times_and_stops_at_a_gap():
    decimated = tk.Decimate(2).fit_transform(ramp([0, 1, 2, 4, 5, 100, 101, 102]))
    np.testing.assert_array_equal(times_of(decimated), [0.5, 3, 5, 100.5, 102])
    np.testing.assert_allclose(decimated.iloc[0], 1 + 2 * times_of(decimated))


AVERAGERS = {
    "Decimate": lambda step: [tk.ColdFrameSubtract(), tk.Decimate(step)],
    "step": lambda step: [tk.ColdFrameSubtract(step=step)],
    "Resample": lambda step: [tk.ColdFrameSubtract(), tk.Resample(600 // step, average=True)],
}


@pytest.mark.parametrize("averager", AVERAGERS)
@pytest.mark.parametrize("step", [2, 3, 25, 60])
@pytest.mark.parametrize(
    ("onset", "end"), [(0.5, None), (0.508, None), (0.518, None), (0.51, np.inf)]
)
def test_averaged_frames_keep_the_law_of_a_thick_body(record, averager, step, onset, end):
    X = record(np.arange(626) / 50, onset + 0.001, end, shape=(10, 12)).to_pixels()
    rise = make_pipeline(*AVERAGERS[averager](step)).fit_transform(X)
    slopes = tk.TSR(output="first_derivative").fit_transform(rise)
    np.testing.assert_allclose(slopes, 0.5 if end else -0.5, atol=0.005)
    assert np.abs(tk.DAC().fit_transform(rise) / rise).max(axis=None) < 0.002


@pytest.fixture(params=["Decimate", "read_recording", "in tiles"])
def average_raw(request, tmp_path, monkeypatch):
    """Average a recording's frames, cold ones included, by a step or while it is read."""

    def average(recording, step):
        if request.param == "Decimate":
            return tk.Decimate(step).fit_transform(recording.to_pixels())
        if request.param == "in tiles":
            monkeypatch.setattr("thermoskl.io.arrays.BAND_SIZE", 100)
            np.save(tmp_path / "plate.npy", np.asfortranarray(recording.frames))
            return tk.read_recording(tmp_path / "plate.npy", 50, step).to_pixels()
        recording.save(tmp_path / "plate.h5")
        return tk.read_recording(tmp_path / "plate.h5", step=step).to_pixels()

    return average


@pytest.mark.parametrize("step", [2, 3, 10, 25])
@pytest.mark.parametrize("onset", [1.501, 1.509, 1.733, 1.913])
def test_a_flash_keeps_its_slope_if_frames_are_averaged_first(record, average_raw, step, onset):
    X = average_raw(record(np.arange(900) / 50, onset, shape=(10, 12)), step)
    slopes = tk.TSR(output="first_derivative").fit_transform(
        tk.ColdFrameSubtract().fit_transform(X)
    )
    np.testing.assert_allclose(slopes, -0.5, atol=0.01)


@pytest.mark.parametrize("end", [5.61, 5.77, 5.93])
def test_runs_across_the_switches_of_a_pulse_give_the_value_at_their_time(record, average_raw, end):
    X = average_raw(record(np.arange(750) / 50, 1.63, end, shape=(10, 12)), 25)
    sampled = record(times_of(X), 1.63, end, shape=(10, 12)).to_pixels()
    np.testing.assert_allclose(X, sampled, atol=0.01)  # of a rise of 2


@pytest.mark.parametrize("averager", AVERAGERS)
@pytest.mark.parametrize("end", [5.61, 5.77, 5.93])
def test_so_does_a_run_of_the_rise_across_the_end_of_a_pulse(record, averager, end):
    X = record(np.arange(750) / 50, 1.51, end, shape=(10, 12)).to_pixels()
    rise = make_pipeline(*AVERAGERS[averager](25)).fit_transform(X)
    sampled = record(times_of(rise), 0, end - 1.51, shape=(10, 12), ambient=0).to_pixels()
    np.testing.assert_allclose(rise, sampled, atol=0.01)


@pytest.mark.parametrize("max_frames", [60, 300])
def test_the_decimation_of_a_long_file_keeps_that_law_too(record, max_frames):
    recording = record(np.arange(3000) / 50, 0.51, shape=(10, 12), noise=1e-4)
    rise = tk.prepare_recording(recording, max_frames=max_frames).curves
    assert rise.shape[1] < 2 * max_frames + 30
    slopes = tk.TSR(output="first_derivative").fit_transform(rise)
    np.testing.assert_allclose(slopes, -0.5, atol=0.005)


def test_weighted_means_still_divide_the_noise_by_the_root_of_the_step(record):
    times = np.arange(1, 501) / 50
    quiet, noisy = (record(times, 0, noise=noise).to_pixels() for noise in (0, 0.02))
    step = tk.Decimate(25).fit(noisy)
    assert step.averaging_power_ == -0.5
    spread = (step.transform(noisy) - step.transform(quiet)).std()
    np.testing.assert_allclose(spread, 0.02 / 5, rtol=0.15)


@pytest.mark.parametrize("reflection", [0.0, 0.5])
def test_phases_meet_where_the_lamps_go_off(record, reflection):
    recording = record(np.arange(300) / 10, 1.03, 11.03, noise=0.05)
    recording.frames[11:111] += reflection
    X = recording.to_pixels()
    heating, cooling = (tk.TimeWindow(phase=p).fit_transform(X) for p in ("heating", "cooling"))
    assert (heating.columns[0], heating.columns[-1], cooling.columns[0]) == (
        "t=1.1",
        "t=11",
        "t=11.1",
    )
    assert np.shares_memory(cooling.to_numpy(), recording.frames)


def test_a_missing_phase_or_span_is_an_error(record):
    X = record(np.arange(40), 3.5, np.inf).to_pixels()
    for window in (tk.TimeWindow(phase="cooling"), tk.TimeWindow(start=50)):
        with pytest.raises(ValueError, match="keeps no frame"):
            window.fit(X)


@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize(("spacing", "space"), [("linear", np.linspace), ("log", np.geomspace)])
def test_resample_puts_any_axis_on_the_fitted_grid(spacing, space, average):
    step = tk.Resample(7, spacing, average=average).fit(ramp(np.arange(1, 101)))
    other = step.transform(ramp(np.cumsum(np.random.default_rng(0).uniform(0.1, 0.9, 300))))
    np.testing.assert_allclose(times_of(other), space(1, 100, 7), atol=1e-6)
    np.testing.assert_allclose(other.iloc[0], 1 + 2 * space(1, 100, 7), atol=1e-5)


def test_averaging_lowers_the_noise():
    noise = np.random.default_rng(0).standard_normal((500, 1001))
    averaged = tk.Resample(11, average=True, frame_rate=1).fit_transform(noise)
    assert averaged[:, 1:-1].std() == pytest.approx(0.1, rel=0.05)


@pytest.mark.parametrize("times", [np.arange(90), np.arange(5, 100)])
def test_resample_never_extrapolates(times):
    with pytest.raises(ValueError, match="does not extrapolate"):
        tk.Resample().fit(ramp(np.arange(100))).transform(ramp(times))


@pytest.mark.parametrize("features", [tk.PPT(3), tk.PCT(1, None), tk.TSR(2)], ids=repr)
def test_another_frame_rate_works_through_resample_or_names_it(record, features):
    first = record(np.arange(400) / 20, 0.97, np.inf).to_pixels()
    second = record(np.arange(330) / 15, 2.01, np.inf).to_pixels()
    model = make_pipeline(tk.ColdFrameSubtract(), tk.Resample(50, start=0.2), features)
    expected = model.fit_transform(first)
    np.testing.assert_allclose(model.transform(second), expected, atol=0.01)
    with pytest.raises(ValueError, match="Resample"):
        make_pipeline(tk.ColdFrameSubtract(), features).fit(first).transform(second)


@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize("end", [20.3, 21.4, 22.6, 23.7])
def test_resampling_after_decimation_follows_the_cusp_at_a_long_pulses_end(record, end, average):
    X = record(np.arange(80), 4.5, end, shape=(4, 4)).to_pixels()
    steps = [tk.ColdFrameSubtract(), tk.Decimate(4), tk.Resample(100, average=average)]
    for step in steps:
        X = step.fit_transform(X)
    ages = steps[-1].times_
    ratio = X.iloc[0] / (np.sqrt(ages) - np.sqrt(np.maximum(ages - (end - 4.5), 0)))
    np.testing.assert_allclose(ratio, ratio.median(), rtol=0.025)
