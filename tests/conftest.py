import shutil
import signal
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import thermoskl as tk

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
OFFLINE = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
]  # fmt: skip


@pytest.fixture(scope="session", autouse=True)
def usual_ctrl_c():
    """Tests that run in the background are started with Ctrl-C ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def brief_training(monkeypatch):
    """Train U-Nets for a few steps only, for a test of what is done with a trained one."""
    monkeypatch.setattr("thermoskl.mural.unet_estimator.AUTO_STEPS", 10)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of third-party recordings, which is kept beside the repository."""
    if not SHARED_DATA.is_dir():
        pytest.skip("../shared/data is absent: these files belong to others and are not shipped")
    return SHARED_DATA


@pytest.fixture(scope="session")
def record():
    """Make a recording of thick sound material from the closed-form solutions.

    Pixels differ in gain by a factor of two. ``end`` is when the lamps go off; None is a flash.
    """

    def record(times, onset, end=None, shape=(24, 30), noise=0.0, ambient=20.0, seed=0):
        rng = np.random.default_rng(seed)
        times = np.asarray(times, float)
        delay = np.maximum(times - onset, 0)
        if end is None:
            rise = np.where(delay > 0, 3 / np.sqrt(delay + 1e-300), 0)
        else:
            rise = np.sqrt(delay) - np.sqrt(np.maximum(times - end, 0))
        frames = ambient + rise[:, None, None] * rng.uniform(0.7, 1.4, shape)
        frames += rng.normal(0, noise, frames.shape)
        return tk.Recording(frames.astype(np.float32), times)

    return record


@pytest.fixture
def analyses():
    """A mock whose ``call_count`` is the number of `Analysis` objects that have been made."""
    make = tk.Analysis.__init__
    with mock.patch.object(tk.Analysis, "__init__", autospec=True, side_effect=make) as made:
        yield made


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=OFFLINE)
        yield browser
        browser.close()
