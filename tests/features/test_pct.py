from itertools import pairwise

import numpy as np
import pytest
from scipy.stats import zscore

import thermoskl as tk
from thermoskl.features import components
from thermoskl.features.standard_curves import StandardCurves

MODES = ["pixel", "frame", None]


def reference(curves, standardize, n):
    curves = curves.astype(np.float64)
    if standardize:
        curves = zscore(curves, axis=1 if standardize == "pixel" else 0)
    centred = curves - curves.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / (len(curves) - 1))
    axes = axes[:, ::-1][:, :n]
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(n)])
    return centred @ axes, variances[::-1][:n], variances.sum()


def decays(n_pixels, n_frames, noise=0.01):
    rng = np.random.default_rng(0)
    shapes = np.exp(-np.outer([0.3, 2, 8, 40], np.linspace(0, 1, n_frames)))
    curves = 295 + rng.uniform(0.5, 2, (n_pixels, 4)) @ shapes
    return (curves + rng.normal(0, noise, curves.shape)).astype(np.float32)


@pytest.fixture(params=["exact", "sketched"])
def route(request, monkeypatch):
    """Take either route, and give its largest error as a share of the weakest score's spread."""
    if request.param == "exact":
        return 0.002
    monkeypatch.setattr(components, "EXACT_COST", 0)
    return 0.025


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("standardize", MODES)
def test_float32_near_295_k_agrees_with_float64(route, standardize, order):
    curves = np.asarray(decays(6000, 150), order=order)
    scores, variances, total = reference(curves, standardize, 3)
    step = tk.PCT(3, standardize)
    np.testing.assert_allclose(step.fit_transform(curves), scores, atol=route * scores[:, 2].std())
    np.testing.assert_allclose(step.explained_variance_, variances, rtol=2e-3)
    np.testing.assert_allclose(step.explained_variance_ratio_, variances / total, rtol=2e-3)


@pytest.mark.parametrize("decay", [0.0, 0.2, 0.5])
def test_full_rank_data_is_not_taken_for_low_rank(route, decay):
    curves = np.random.default_rng(0).standard_normal((8000, 120)) * np.arange(1, 121) ** -decay
    scores = tk.PCT(5, None).fit_transform(curves)
    np.testing.assert_allclose(
        scores.var(axis=0, ddof=1), reference(curves, None, 5)[1], rtol=0.005
    )


def test_a_small_defect_that_the_sample_misses_still_gets_its_component(route):
    curves = decays(20000, 150)
    curves[7001:7009] += np.sin(np.linspace(0, 12, 150)).astype(np.float32) * 0.2
    expected = reference(curves, None, 5)[0]
    found = tk.PCT(5, None).fit_transform(curves)
    assert min(np.corrcoef(a, b)[0, 1] for a, b in zip(found.T, expected.T, strict=True)) > 0.999


@pytest.mark.parametrize("standardize", MODES)
def test_bad_pixels_do_not_change_the_others(route, standardize):
    curves = decays(3000, 150)
    curves[10], curves[500] = 0, 400
    curves[900] = 295 + np.random.default_rng(1).normal(0, 0.01, 150)
    curves[1500, 140] += 20
    good = np.delete(np.arange(3000), [10, 500, 900, 1500])
    expected = reference(curves[good], standardize, 3)[0]
    found = tk.PCT(3, standardize).fit_transform(curves)[good]
    np.testing.assert_allclose(found, expected, atol=route * expected[:, 2].std())


def test_pixel_standardising_cancels_gain_and_offset():
    curves = decays(500, 60).astype(np.float64) - 295
    gains = np.random.default_rng(1).uniform(0.5, 2, (500, 1))
    step = tk.PCT(3).fit(curves)
    np.testing.assert_allclose(
        step.transform(curves * gains + 20), step.transform(curves), atol=1e-9
    )


def plates(n_frames, n_pixels, sizes, noise=0.02):
    """A flash at frame 10, with smooth patterns of given sizes in the image and uneven noise."""
    rng = np.random.default_rng(0)
    ages = np.maximum(np.arange(n_frames) - 9.7, 0) + 1e9 * (np.arange(n_frames) < 10)
    shapes = np.cos(np.outer(np.arange(n_frames) / n_frames, 1 + 5 * np.arange(len(sizes))))
    shapes[10:13] += 3
    shapes /= np.linalg.norm(shapes, axis=0)
    places = np.linspace(0, 1, n_pixels)
    patterns = np.sin(np.outer(17 + 23 * np.arange(len(sizes)), places)) * np.c_[sizes]
    cube = rng.standard_normal((n_frames, n_pixels), np.float32) * np.float32(noise)
    cube *= 0.7 + 0.6 * places.astype(np.float32)
    cube += shapes.astype(np.float32) @ patterns.astype(np.float32)
    cube += (295 + 10 / np.sqrt(ages))[:, None].astype(np.float32)
    return cube.T


@pytest.fixture
def n_passes(monkeypatch):
    """Take the route of large tables, and list the pixels that each pass reads."""
    monkeypatch.setattr(components, "EXACT_COST", 0)
    monkeypatch.setattr(components, "STRIP_SIZE", 128)
    monkeypatch.setattr(components, "_exact_components", None)
    passes = []

    def counted(method):
        return lambda self, *args: passes.append(len(self.rows)) or method(self, *args)

    for name in "project", "weigh":
        monkeypatch.setattr(StandardCurves, name, counted(getattr(StandardCurves, name)))
    return passes


@pytest.mark.parametrize("weakest", [1, 0.2, 0.08])
@pytest.mark.parametrize("standardize", MODES)
def test_strips_stand_for_a_large_table_down_to_weak_components(n_passes, standardize, weakest):
    curves = plates(320, 20000, [8, 3, weakest])
    scores, variances, total = reference(curves, standardize, 3)
    step = tk.PCT(3, standardize)
    found = step.fit_transform(curves)
    if (standardize, weakest) in [("pixel", 1), (None, 1), (None, 0.2)]:
        assert n_passes.count(len(curves)) == 1
    np.testing.assert_allclose(step.explained_variance_, variances, rtol=2e-3)
    np.testing.assert_allclose(step.explained_variance_ratio_, variances / total, rtol=2e-3)
    assert (np.abs(found - scores).max(axis=0) < 0.025 * scores.std(axis=0)).all()
    np.testing.assert_allclose(step.transform(curves), found, atol=0.002 * scores[:, 2].std())


def test_a_component_that_is_fainter_than_the_noise_still_shows(n_passes):
    curves = plates(320, 40000, [8, 3])
    rng, shape = np.random.default_rng(1), np.sin(np.linspace(0, 25, 320)) / np.sqrt(160)
    curves += np.outer(rng.normal(0, 0.7 * 0.02, len(curves)), shape)
    exact = reference(curves, None, 3)[0][:, 2]
    found = tk.PCT(3, None).fit_transform(curves)[:, 2]
    assert abs(np.corrcoef(found, exact)[0, 1]) > 0.8  # the strips alone give 0.44
    assert n_passes.count(len(curves)) == 1


@pytest.mark.parametrize("k", [2, 9])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("level", [0, 295])
def test_products_with_z_scores_are_those_of_the_formed_ones(level, order, k):
    curves = np.asarray(decays(9000, 300) - 295.5 + level, order=order)
    rng, z = np.random.default_rng(0), zscore(curves.astype(float), axis=1)
    centre = z[:50].mean(axis=0)
    directions, weights = rng.standard_normal((300, k)), rng.standard_normal((k, 9000))
    standard = StandardCurves(curves, centre, per_pixel=True)
    for _ in range(2):  # the first also measures the curves
        np.testing.assert_allclose(
            standard.project(directions).T, (z - centre) @ directions, atol=1e-4
        )
    assert standard.needs_shift == bool(level)
    np.testing.assert_allclose(standard.weigh(weights).T, weights @ (z - centre), atol=1e-3)


def test_a_weak_flicker_is_not_smoothed_away(n_passes):
    curves = plates(320, 20000, [8, 3])
    rng = np.random.default_rng(1)
    curves += np.outer(rng.normal(0, 0.007, len(curves)), rng.standard_normal(320))
    scores = reference(curves, None, 3)[0]
    found = tk.PCT(3, None).fit_transform(curves)
    np.testing.assert_allclose(found, scores, atol=0.025 * scores[:, 2].std())


def test_a_defect_and_bad_pixels_between_the_strips_are_told_apart(n_passes):
    curves = plates(320, 20000, [8, 3, 1])
    strips = components._strips(*curves.shape)
    first = next(a.stop for a, b in pairwise(strips) if b.start - a.stop > 100)
    curves[first : first + 12] += np.sin(np.linspace(0, 12, 320)).astype(np.float32) * 0.4
    curves[first + 50], curves[first + 70, 200] = 0, 900
    good = np.delete(np.arange(len(curves)), [first + 50, first + 70])
    scores = reference(curves[good], None, 4)[0]
    found = tk.PCT(4, None).fit_transform(curves)[good]
    assert min(abs(np.corrcoef(a, b)[0, 1]) for a, b in zip(found.T, scores.T, strict=True)) > 0.999
    curves[first + 90, 300] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        tk.PCT(4).fit(curves)


@pytest.mark.parametrize("n_components", [1, 5, 6, 12])
def test_asking_for_components_of_noise_costs_few_passes(n_passes, n_components):
    curves = plates(600, 2000, [8, 3, 1, 0.2])
    step = tk.PCT(n_components).fit(curves)
    assert 3 <= n_passes.count(len(curves)) <= 9
    variances = reference(curves, "pixel", n_components)[1]
    np.testing.assert_allclose(step.explained_variance_[:4], variances[:4], rtol=2e-3)
    np.testing.assert_allclose(
        step.components_ @ step.components_.T, np.eye(n_components), atol=1e-9
    )


@pytest.mark.parametrize("decay", [0.2, 0.5])
def test_long_curves_of_full_rank_need_no_full_covariance(n_passes, decay):
    curves = np.random.default_rng(0).standard_normal((6000, 500)) * np.arange(1, 501) ** -decay
    found = tk.PCT(5, None).fit(curves).explained_variance_
    np.testing.assert_allclose(found, reference(curves, None, 5)[1], rtol=0.005)
