import subprocess
import sys
import warnings

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter
from scipy.special import logit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import KFold

import thermoskl as tk
from thermoskl.mural.criteria import PixelLoss


def blobs(seed, shape=(57, 60), levels=(0.03,), mask=None):
    """Smooth regions, seen in two frames under noise that only a neighbourhood averages out."""
    rng = np.random.default_rng(seed)
    image = np.digitize(gaussian_filter(rng.normal(size=shape), 4), levels)
    frames = (image + rng.normal(size=(2, *shape))).astype(np.float32)
    X = tk.Recording(frames, [0, 1]).to_pixels(mask)
    return X, tk.from_image(image, X)


def brief(**parameters):
    return tk.UNetSegmenter(**{"width": 4, "max_epochs": 2, "random_state": 0, **parameters})


@pytest.fixture(scope="module")
def fitted():
    return tk.UNetSegmenter(max_epochs=80, random_state=0).fit(*blobs(0))


def test_frames_fed_directly_beat_any_rule_on_single_pixels(fitted):
    X, y = blobs(1)
    assert roc_auc_score(y, X.sum(axis=1)) < 0.87
    assert roc_auc_score(y, fitted.decision_function(X)) > 0.96


def test_blending_leaves_no_seams_and_scores_no_worse(fitted):
    X, y = blobs(1, (120, 120))
    seams, losses = {}, {}
    for blend in (False, True):
        probability = fitted.set_params(blend=blend).predict_proba(X)[:, 1]
        steps = np.abs(np.diff(tk.to_image(probability, X))).mean(axis=0)
        seams[blend], losses[blend] = steps[9::10].mean() / steps.mean(), log_loss(y, probability)
    assert seams[True] < 1.15 < 1.4 < seams[False]
    assert losses[True] < losses[False]


def test_a_bad_pixel_leaves_the_others_as_masking_it_does():
    X, _ = tk.datasets.make_mural((30, 30), 20, random_state=0, return_X_y=True)
    y = X.iloc[:, 5] > X.iloc[:, 5].median()
    spoiled, keep = X.copy(), np.arange(len(X)) != 315
    spoiled.iloc[315] = 900
    with_bad, masked = brief().fit(spoiled, y), brief().fit(X[keep], y)
    assert_allclose(with_bad.predict_proba(spoiled)[keep], masked.predict_proba(X[keep]), atol=1e-6)


def test_three_named_classes_under_an_irregular_mask():
    disc = np.hypot(*(np.mgrid[:57, :60] - 28)) < 27
    X, y = blobs(0, levels=(-0.03, 0.03), mask=disc)
    names = y.map({0: "crack", 1: "sound", 2: "void"})
    model = tk.UNetSegmenter(max_epochs=60, random_state=0).fit(X, names)
    assert model.predict_proba(X).shape == (disc.sum(), 3)
    assert model.score(X, names) > 0.8


@pytest.mark.parametrize(("size", "depth"), [(1, 1), (7, 3), (100, 2)])
def test_any_patch_size_and_depth_work(size, depth):
    X, y = blobs(0)
    X = tk.PatchSplitter(size).fit_transform(X)
    model = brief(depth=depth).fit(X, y)
    assert model.patch_size_ == min(size, 60)
    assert roc_auc_score(y, model.decision_function(X)) > 0.8


def test_rows_without_weight_count_as_absent():
    X, y = blobs(0)
    keep = np.arange(len(X)) < 2000
    weighted = brief().fit(X, y.where(keep, 1 - y), sample_weight=keep)
    assert_allclose(weighted.predict_proba(X), brief().fit(X[keep], y).predict_proba(X), atol=1e-6)


def test_the_result_depends_on_the_seed_alone():
    X, y = blobs(0)
    model, state = brief(dropout=0.5, batch_norm=True, residual=False), torch.get_rng_state()
    expected = clone(model).fit(X, y).predict_proba(X)
    assert torch.equal(torch.get_rng_state(), state)
    order = np.random.default_rng(0).permutation(len(X))
    assert_array_equal(model.fit(X.iloc[order], y).predict_proba(X.iloc[order]), expected[order])
    assert not np.allclose(model.set_params(random_state=1).fit(X, y).predict_proba(X), expected)


def test_a_share_of_the_input_map_survives_in_the_result():
    X, y = blobs(0)
    X = tk.ProbabilityMap(LogisticRegression()).fit_transform(X, y)
    model = brief(input_share=0.25).fit(X, y)
    mixed, own = model.predict_proba(X), model.set_params(input_share=0).predict_proba(X)
    assert_allclose(mixed[:, 1], 0.75 * own[:, 1] + 0.25 * X["probability_1"], atol=1e-6)


def test_early_stopping_ends_a_fit_that_only_memorises():
    X, _ = blobs(0, (30, 30))
    y = np.random.default_rng(0).random(len(X)) < 0.5
    model = brief(width=16, max_epochs=60, augment=False, validation_fraction=0.3).fit(X, y)
    assert len(model.validation_loss_curve_) < 60


@pytest.mark.parametrize("n_splits", [2, 10])
def test_folds_of_shuffled_pixels_are_reported(n_splits):
    X, y = blobs(0)
    train, _ = next(KFold(n_splits, shuffle=True, random_state=0).split(X))
    with pytest.warns(UserWarning, match="shuffled pixels"):
        brief().fit(X.iloc[train], y)


def test_masks_gaps_and_patches_that_do_not_nest_are_not_reported():
    rows, cols = np.mgrid[:57, :60]
    dead = np.random.default_rng(0).random((57, 60)) < 0.02
    X, y = blobs(0, mask=~dead & ((rows + cols) % 23 > 1) & (cols % 15 > 0))
    train, test = next(tk.PatchGroupKFold(3, patch_size=7, gap=2).split(X, y))
    with warnings.catch_warnings(action="error", category=UserWarning):
        model = brief().fit(X.iloc[train], y)
    assert roc_auc_score(y.iloc[test], model.decision_function(X.iloc[test])) > 0.75


def test_a_plain_array_needs_its_image_width():
    X, y = blobs(0)
    with pytest.raises(ValueError, match="position"):
        brief().fit(X.to_numpy(), y.to_numpy())
    model = brief(image_width=60).fit(X.to_numpy(), y.to_numpy())
    assert_allclose(model.predict_proba(X.to_numpy()), brief().fit(X, y).predict_proba(X))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_a_model_trained_on_a_gpu_predicts_the_same_on_the_cpu():
    X, y = blobs(0)
    model = brief(device="cuda", dropout=0.2).fit(X, y)
    on_gpu = model.predict_proba(X)
    assert_allclose(model.set_params(device="cpu").predict_proba(X), on_gpu, atol=1e-5)


@pytest.mark.parametrize(
    "setting", ["backends.cudnn.benchmark = True", "backends.fp32_precision = 'tf32'"]
)
def test_a_fit_takes_the_users_settings_for_the_gpu_and_leaves_them(setting):
    script = f"""
import numpy as np, thermoskl as tk
from torch import backends
{setting}
cudnn, X = backends.cudnn, np.random.default_rng(0).random((400, 2))
before = cudnn.benchmark, cudnn.deterministic, cudnn.conv.fp32_precision
tk.UNetSegmenter(max_epochs=1, image_width=20).fit(X, X[:, 0] > 0.5)
assert (cudnn.benchmark, cudnn.deterministic, cudnn.conv.fp32_precision) == before
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_pixels_given_twice_are_refused(fitted):
    X, _ = blobs(0)
    with pytest.raises(ValueError, match="twice"):
        fitted.predict(X.iloc[[0, 1, 1]])


@pytest.mark.parametrize("levels", [(0.03,), (-0.03, 0.03)])
@pytest.mark.parametrize(
    "criterion", ["dice", "focal", "cross_entropy+dice", torch.nn.CrossEntropyLoss]
)
def test_each_criterion_learns_from_the_neighbourhood(criterion, levels):
    (X, y), test = blobs(0, (40, 40), levels), blobs(1, (40, 40), levels)
    model = brief(criterion=criterion, width=8, max_epochs=50, learning_rate=0.01).fit(X, y)
    assert model.score(*test) > LogisticRegression().fit(X, y).score(*test) + 0.05


def test_the_losses_match_their_formulas():
    chances, truth = np.array([0.9, 0.2, 0.6, 0.5]), np.array([1.0, 0, 0, 1])
    weights = np.array([1.0, 2, 1, 0])
    tiles = [torch.tensor(each)[None, None] for each in (logit(chances)[:, None], truth, weights)]
    right = np.where(truth, chances, 1 - chances)
    overlaps = [
        (2 * weights @ (p * t) + 1) / (weights @ (p + t) + 1)
        for p, t in [(chances, truth), (1 - chances, 1 - truth)]
    ]
    for criterion, expected in [
        ("dice", 1 - np.mean(overlaps)),
        ("focal", np.mean(-weights * (1 - right) ** 2 * np.log(right))),
        (torch.nn.BCEWithLogitsLoss(), -weights @ np.log(right) / 3),
    ]:
        assert PixelLoss(criterion)(tiles[0], tiles[1:]).item() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"criterion": "huber"}, "criterion must be"),
        ({"criterion": torch.nn.NLLLoss}, "cannot take outputs"),
        ({"criterion": lambda a, b: (a - b).mean(), "class_weight": "balanced"}, "one number"),
    ],
)
def test_a_criterion_that_does_not_fit_is_explained(parameters, message):
    with pytest.raises(ValueError, match=message):
        brief(**parameters).fit(*blobs(0))


@pytest.mark.parametrize("unlabelled", [-1, np.nan, "?"])
def test_unlabelled_pixels_are_neither_learnt_nor_scored(unlabelled):
    X, y = blobs(0, (40, 40))
    y = y.astype(str) if unlabelled == "?" else y
    known = np.random.default_rng(0).random(len(y)) < 0.3
    model = brief(unlabelled=unlabelled, width=8, max_epochs=50, class_weight="balanced")
    model.fit(X, y.where(known, unlabelled))
    is_right = model.predict(X) == y.to_numpy()
    assert len(model.classes_) == 2 and is_right[~known].mean() > 0.85
    assert model.score(X, y.where(known, unlabelled)) == pytest.approx(is_right[known].mean())
    with pytest.raises(ValueError, match="no label"):
        model.fit(X, y.where(np.zeros(len(y), bool), unlabelled))


def test_minus_one_is_a_class_by_default():
    X, y = blobs(0)
    assert brief().fit(X, y - 1).classes_.tolist() == [-1, 0]


@pytest.mark.parametrize("module", [None, torch.nn.LazyConv2d(1, 3, padding=1)])
def test_a_torch_device_and_a_default_of_float64_change_nothing(module, tmp_path):
    X, y = blobs(0)
    expected = brief(module=module).fit(X, y).predict_proba(X)
    torch.set_default_dtype(torch.float64)
    try:
        model = brief(module=module, device=torch.device("cpu")).fit(X, y)
        assert_allclose(model.predict_proba(X), expected, atol=1e-6)
    finally:
        torch.set_default_dtype(torch.float32)
    if module is None:
        tk.save_model(model, tmp_path / "model.skops")
        assert tk.load_model(tmp_path / "model.skops").device == "cpu"
