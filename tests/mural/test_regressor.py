import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import thermoskl as tk


def hills(seed):
    """A smooth image, seen in two frames under noise that only a neighbourhood averages out."""
    rng = np.random.default_rng(seed)
    image = 15 * gaussian_filter(rng.normal(size=(40, 40)), 4)
    X = tk.Recording(image + rng.normal(size=(2, 40, 40)), [0, 1]).to_pixels()
    return X, tk.from_image(image, X)


def brief(**parameters):
    return tk.UNetRegressor(**{"width": 8, "max_epochs": 40, "random_state": 0, **parameters})


def test_depth_carries_over_to_an_unseen_wall():
    walls = [tk.datasets.make_mural((64, 64), 80, n_defects=5, random_state=n) for n in range(4)]
    X = tk.concat_recordings([wall.recording.to_pixels() for wall in walls])
    y = np.concatenate([wall.depth.ravel() for wall in walls])
    last = np.arange(len(y)) >= 3 * 64 * 64
    model = make_pipeline(tk.RiseCurves(24), tk.NormalizeCurves(), tk.UNetRegressor(random_state=0))
    depth = model.fit(X[~last], y[~last]).predict(X[last])
    assert np.nanmean(np.abs(depth / y[last] - 1)) < 0.08


@pytest.mark.parametrize(
    "parameters",
    [
        {"criterion": "squared_error", "residual": True},
        {"criterion": "absolute_error"},
        {"criterion": torch.nn.MSELoss},
        {"criterion": lambda outputs, targets: (outputs - targets).abs().mean()},
        {"module": torch.nn.LazyConv2d(1, 3, padding=1), "learning_rate": 0.05},
    ],
)
def test_it_beats_a_line_on_single_pixels(parameters):
    (X, y), test = hills(0), hills(1)
    line = LinearRegression().fit(X, y).score(*test)
    model = brief(**{"max_epochs": 80, "learning_rate": 0.02} | parameters)
    assert model.fit(X, y).score(*test) > line + 0.1


def test_the_unit_of_y_does_not_matter():
    X, y = hills(0)
    metres, millimetres = (brief(max_epochs=3).fit(X, y * k).predict(X) for k in (1e-3, 1))
    assert_allclose(1e3 * metres, millimetres, atol=1e-3)


@pytest.mark.parametrize("augment", [True, False])
def test_pixels_without_a_number_inform_their_neighbours(augment):
    """Each labelled pixel's number is found only in the unlabelled pixel beside it."""
    frames = np.random.default_rng(0).normal(size=(1, 40, 40))
    image = np.full((40, 40), np.nan)
    image[1:-1:2, 1:-1:2] = (frames[0, :-2:2, 1:-1:2] + frames[0, 2::2, 1:-1:2]) + (
        frames[0, 1:-1:2, :-2:2] + frames[0, 1:-1:2, 2::2]
    )
    X = tk.Recording(np.repeat(frames, 2, axis=0), [0, 1]).to_pixels()
    y = tk.from_image(image, X)
    model = brief(max_epochs=80, learning_rate=0.01, augment=augment, validation_fraction=0.2)
    assert model.fit(X, y).score(X, y) > 0.6


def test_a_search_scores_only_the_numbers_and_its_result_is_saved(tmp_path):
    X, y = hills(0)
    y = y.where(y > -0.5)
    search = GridSearchCV(brief(), {"max_epochs": [1, 40]}, cv=2, error_score="raise").fit(X, y)
    assert search.best_params_ == {"max_epochs": 40}
    tk.save_model(search, tmp_path / "model.skops")
    assert_array_equal(tk.load_model(tmp_path / "model.skops").predict(X), search.predict(X))


def test_bad_targets_and_criteria_are_explained():
    X, y = hills(0)
    with pytest.raises(ValueError, match="NaN on every pixel"):
        brief().fit(X, y * np.nan)
    with pytest.raises(ValueError, match="infinity"):
        brief().fit(X, y.where(y < 1, np.inf))
    with pytest.raises(ValueError, match=r"criterion must be .*huber"):
        clone(brief(criterion="dice")).fit(X, y)
