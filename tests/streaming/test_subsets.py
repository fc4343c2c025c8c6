import tracemalloc
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest

import thermoskl as tk
from thermoskl._streaming import subsets

TIMES = np.arange(400) / 10
SHAPE = (160, 200)
MASK = np.ones(SHAPE, bool)
MASK[:9, :30] = False


def peak_and_result(call):
    tracemalloc.start()
    with warnings.catch_warnings(action="ignore"):
        result = call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak, result


@pytest.fixture(scope="module")
def frames():
    rng = np.random.default_rng(0)
    rise = np.where(TIMES > 2.05, 5 / np.sqrt(np.abs(TIMES - 2.05)), 0).astype(np.float32)
    gains = np.linspace(0.8, 1.2, SHAPE[1], dtype=np.float32)
    noise = 0.02 * rng.standard_normal((len(TIMES), *SHAPE), np.float32)
    return 20 + rise[:, None, None] * gains + noise


@pytest.fixture(params=["mask", "NaN pixel", "blank frame and mask"])
def case(request, frames, tmp_path, monkeypatch):
    """A recording in memory, the same mapped from a file, and a mask."""
    monkeypatch.setattr(subsets, "SPOOL_SIZE", 2**24)
    monkeypatch.setattr(subsets, "PIECE_SIZE", 2**20)
    cube = frames.copy()
    cube[:, 50, 60] = 0
    if request.param == "NaN pixel":
        cube[77, 5, 6] = np.nan
    if "blank" in request.param:
        cube[100] = np.nan
    np.save(tmp_path / "cube.npy", cube)
    mapped = tk.Recording(np.load(tmp_path / "cube.npy", mmap_mode="r"), TIMES)
    return tk.Recording(cube, TIMES), mapped, MASK if "mask" in request.param else None


def test_the_table_of_a_memory_map_stays_out_of_memory(case):
    loaded, mapped, mask = case
    peak, X = peak_and_result(lambda: mapped.to_pixels(mask))
    assert peak < 0.2 * loaded.frames.nbytes
    expected = peak_and_result(lambda: loaded.to_pixels(mask))[1]
    assert np.array_equal(X, expected)
    pd.testing.assert_index_equal(X.index, expected.index)
    if mask is None:
        (seen,) = joblib.Parallel(n_jobs=2)([joblib.delayed(pd.DataFrame.sum)(X)])
        np.testing.assert_allclose(seen, X.sum(), rtol=1e-5)


def test_a_check_copies_no_cube(case):
    loaded, mapped, mask = case
    peak, check = peak_and_result(lambda: tk.check_recording(mapped, mask, motion=False))
    assert peak < 0.6 * loaded.frames.nbytes
    assert check.bad_pixels[50, 60]
    assert check.bad_pixels.sum() == 1 + (mask is None)
    assert check.excitation.onset == pytest.approx(2.05, abs=0.02)
    assert str(check) == str(tk.check_recording(loaded, mask))


def test_select_kurtosis_copies_no_cube(frames):
    X, step = tk.Recording(frames, TIMES).to_pixels(), tk.SelectKurtosis()
    assert peak_and_result(lambda: step.fit(X))[0] < 0.3 * frames.nbytes


def test_joining_recordings_takes_little_more_than_the_result(frames):
    X = tk.Recording(frames, TIMES).to_pixels()
    peak, joined = peak_and_result(lambda: tk.concat_recordings([X, X]))
    assert peak < 1.2 * joined.to_numpy().nbytes
    np.testing.assert_allclose(joined.to_numpy()[len(X) :: 97], X.to_numpy()[::97], rtol=1e-5)
