"""Heating in one spot, which a sample of the pixels does not show."""

import numpy as np
import pytest

import thermoskl as tk

ROWS, COLS = np.indices((72, 96))
SPOT = np.exp(-((ROWS - 20) ** 2 + (COLS - 40) ** 2) / 4.5)
TIMES = np.arange(300) / 25


def film(changes):
    return tk.Recording(
        25 + changes + np.random.default_rng(0).normal(0, 0.05, changes.shape), TIMES
    )


def wave(amplitude):
    return film(amplitude * SPOT * np.cos(2 * np.pi * TIMES)[:, None, None])


def test_a_small_hot_spot_is_measured():
    times, rng = np.arange(13.0) * 5, np.random.default_rng(0)
    frames = 24 + 150 * np.sqrt(times / 60)[:, None, None] * SPOT + rng.normal(0, 0.1, (13, 1, 1))
    recording = tk.Recording(frames + rng.normal(0, 0.15, frames.shape), times)
    check = tk.check_recording(recording)
    assert check.excitation.kind == "step" and "in one spot" in check.heating
    assert check.peak_rise == pytest.approx(150, abs=1)
    assert tk.compute_images(recording)["frames"][20, 40, -1] == pytest.approx(174, abs=1)


def test_a_local_wave_is_found_and_measured():
    images = tk.compute_images(wave(0.1))
    assert images.recording.check.excitation.frequency == pytest.approx(1, rel=0.01)
    assert images["lock-in-amplitude"][20, 40, 0] == pytest.approx(0.1, abs=0.015)
    rise = tk.check_rise(wave(0.1))
    assert (rise.row, rise.col) == pytest.approx((20, 40), abs=1)
    assert rise.hottest == pytest.approx(0.2, abs=0.04)  # from trough to crest


def test_a_wave_too_faint_to_be_named_is_measured_at_a_given_frequency():
    with pytest.raises(ValueError, match="no heating"):
        tk.compute_images(wave(0.03))
    amplitude = tk.compute_images(wave(0.03), frequencies=1)["lock-in-amplitude"]
    assert amplitude[20, 40, 0] == pytest.approx(0.03, abs=0.012)


def test_blinking_pixels_are_no_heated_spot():
    rng, changes = np.random.default_rng(1), np.zeros((300, *SPOT.shape))
    changes[:, rng.integers(72, size=9), rng.integers(96, size=9)] = (
        np.cumsum(rng.random((300, 9)) < 0.02, axis=0) % 2
    )
    assert "no_heating" in tk.check_recording(film(changes), motion=False).kinds
