"""The code that makes the shipped weights."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from thermoskl.detection.image_analysis import WEIGHTS
from thermoskl.detection.network.outputs import KINDS
from training import specimens
from training.__main__ import train
from training.calibration import FEATURES, fit_calibration
from training.constructions import cover
from training.fitting import Recipe
from training.patterns import Dice


def test_a_plain_slab_has_its_closed_form_response(monkeypatch):
    class Plain(Dice):
        def chance(self, probability):
            return False

        def choose(self, chances):
            return "none" if "none" in chances else next(iter(chances))

        def scale(self, low, high):
            return 1e-6 if (low, high) == (0.3, 3) else low  # the first is the loss

    monkeypatch.setattr(specimens, "CONSTRUCTIONS", {lambda body: cover(body, 0.5): (1, 0)})
    response = specimens.draw_sample(Plain((0,), (16, 16))).response.mean(axis=(1, 2))
    echoes = np.exp(-((np.arange(1, 20)[:, None] * 0.5) ** 2) / specimens.DELAYS)
    np.testing.assert_allclose(response / response[0], 1 + 2 * echoes.sum(axis=0), rtol=0.02)


def test_training_resumes_from_its_checkpoint_to_the_same_weights(tmp_path, monkeypatch):
    for module in "scenes", "fitting":
        monkeypatch.setattr(f"training.{module}.SHAPES", [(64, 64)])
    monkeypatch.setattr("training.scenes.N_SPECIMENS", 1)
    monkeypatch.setattr("training.fitting.CHECKPOINT_STEPS", 2)
    monkeypatch.setattr("training.__main__.fit_calibration", lambda *_: np.zeros(5))
    recipe = Recipe(n_steps=3, n_batches=2, n_kept=2, pixels_per_step=8000)
    with ThreadPoolExecutor(1) as workers:
        for name in ("whole.npz", "resumed.npz"):
            train(tmp_path, tmp_path / name, recipe, 1, workers)
    whole, resumed = (np.load(tmp_path / name) for name in ("whole.npz", "resumed.npz"))
    with WEIGHTS.open("rb") as file:
        assert set(whole) == set(np.load(file))
    for name in whole:
        assert resumed[name] == pytest.approx(whole[name], abs=1e-6)


def test_the_calibration_recovers_the_odds_that_findings_were_drawn_with():
    rng = np.random.default_rng(0)
    features, logits = rng.normal(size=(2, 20_000, 4))
    features[:, 0], coefficients = 1, [0.5, 1.5, 0, -0.7]
    is_real = features @ coefficients + rng.logistic(size=20_000) > 0
    kinds = (2 * logits + rng.gumbel(size=logits.shape)).argmax(axis=1) + 1
    table = pd.DataFrame(np.hstack([features, np.exp(logits)]), columns=[*FEATURES, *KINDS])
    fitted = fit_calibration([table.assign(truth=kinds * is_real, of=1)])
    np.testing.assert_allclose(fitted, [*coefficients, 2], atol=0.1)


def test_the_weights_are_small():
    assert len(WEIGHTS.read_bytes()) < 3e6
