import numpy as np
import pytest
from scipy.stats import zscore

import thermoskl as tk

MODES = ["pixel", "frame", None]
ERROR = {"covariance": 0.002, "lanczos": 0.005}  # as a share of the weakest score's spread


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


@pytest.fixture(params=["covariance", "lanczos"])
def solver(request):
    return request.param


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("standardize", MODES)
def test_float32_near_295_k_agrees_with_float64(solver, standardize, order):
    curves = np.asarray(decays(6000, 150), order=order)
    scores, variances, total = reference(curves, standardize, 3)
    step = tk.PCT(3, standardize, solver)
    np.testing.assert_allclose(
        step.fit_transform(curves), scores, atol=ERROR[solver] * scores[:, 2].std()
    )
    np.testing.assert_allclose(step.explained_variance_, variances, rtol=2e-3)
    np.testing.assert_allclose(step.explained_variance_ratio_, variances / total, rtol=2e-3)


@pytest.mark.parametrize(("solver", "decay"), [("auto", 0), ("lanczos", 0.2), ("lanczos", 0.5)])
def test_full_rank_data_is_not_taken_for_low_rank(solver, decay):
    curves = np.random.default_rng(0).standard_normal((8000, 120)) * np.arange(1, 121) ** -decay
    scores = tk.PCT(5, None, solver).fit_transform(curves)
    np.testing.assert_allclose(
        scores.var(axis=0, ddof=1), reference(curves, None, 5)[1], rtol=0.005
    )


def test_a_small_defect_that_the_sample_misses_still_gets_its_component(solver):
    curves = decays(20000, 150)
    curves[7001:7009] += np.sin(np.linspace(0, 12, 150)).astype(np.float32) * 0.2
    expected = reference(curves, None, 5)[0]
    found = tk.PCT(5, None, solver).fit_transform(curves)
    assert min(np.corrcoef(a, b)[0, 1] for a, b in zip(found.T, expected.T, strict=True)) > 0.999


@pytest.mark.parametrize("standardize", MODES)
def test_bad_pixels_do_not_change_the_others(solver, standardize):
    curves = decays(3000, 150)
    curves[10], curves[500] = 0, 400
    curves[900] = 295 + np.random.default_rng(1).normal(0, 0.01, 150)
    curves[1500, 140] += 20
    good = np.delete(np.arange(3000), [10, 500, 900, 1500])
    expected = reference(curves[good], standardize, 3)[0]
    found = tk.PCT(3, standardize, solver).fit_transform(curves)[good]
    np.testing.assert_allclose(found, expected, atol=ERROR[solver] * expected[:, 2].std())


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


@pytest.mark.parametrize("weakest", [1, 0.2, 0.04])
@pytest.mark.parametrize("standardize", ["pixel", None])
def test_lanczos_gives_the_exact_components_down_to_weak_ones(standardize, weakest):
    curves = plates(320, 8000, [8, 3, weakest])
    scores, variances, total = reference(curves, standardize, 3)
    step = tk.PCT(3, standardize, "lanczos")
    found = step.fit_transform(curves)
    assert step.solver_ == "lanczos"
    np.testing.assert_allclose(step.explained_variance_, variances, rtol=2e-3)
    np.testing.assert_allclose(step.explained_variance_ratio_, variances / total, rtol=2e-3)
    assert ((found - scores).std(axis=0) < 0.03 * scores.std(axis=0)).all()
    np.testing.assert_allclose(step.transform(curves), found, atol=0.002 * scores[:, 2].std())
    np.testing.assert_allclose(step.components_ @ step.components_.T, np.eye(3), atol=1e-9)


def test_a_weak_flicker_is_not_smoothed_away():
    curves = plates(320, 20000, [8, 3])
    rng = np.random.default_rng(1)
    curves += np.outer(rng.normal(0, 0.001, len(curves)), rng.standard_normal(320))
    found = tk.PCT(3, None, "lanczos").fit_transform(curves)
    assert abs(np.corrcoef(found[:, 2], reference(curves, None, 3)[0][:, 2])[0, 1]) > 0.995


@pytest.mark.parametrize("share", [0.02, 0.2, 1])
@pytest.mark.parametrize("strength", [0.03, 0.1, 0.3])
def test_a_rough_pattern_outranks_a_smooth_one_that_is_a_little_weaker(strength, share):
    curves, rng = plates(320, 20000, [8, 3, 1.2 * strength]), np.random.default_rng(1)
    part = rng.normal(0, strength / share**0.5, len(curves)) * (rng.random(len(curves)) < share)
    curves += np.outer(part, rng.standard_normal(320) / 320**0.5)
    found = tk.PCT(3, None, "lanczos").fit_transform(curves)
    assert abs(np.corrcoef(found[:, 2], reference(curves, None, 3)[0][:, 2])[0, 1]) > 0.99


def test_the_fitted_step_names_its_solver():
    assert tk.PCT().fit(plates(100, 2000, [8])).solver_ == "covariance"
    assert tk.PCT().fit(plates(1000, 5000, [8])).solver_ == "lanczos"
    with pytest.raises(ValueError, match="solver"):
        tk.PCT(solver="strips").fit(np.eye(6))


def test_one_late_nan_is_refused(solver):
    curves = plates(100, 5000, [8])
    curves[4321, 90] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        tk.PCT(solver=solver).fit(curves)


def flawed_plate(seed):
    """Draw a table's shape, its noise, and a defect's size, place, course in time and strength."""
    rng = np.random.default_rng(seed)
    n_frames, height, width = [(60, 128, 160), (320, 96, 100), (500, 20, 400), (900, 48, 64)][
        seed % 4
    ]
    size = np.minimum([(1, 1), (2, 3), (5, 5), (3, width), (16, 20)][seed % 5], (height, width))
    top, left = (rng.choice([0, room, rng.integers(room + 1)]) for room in (height, width) - size)
    defect = np.zeros((height, width), bool)
    defect[top : top + size[0], left : left + size[1]] = True
    defect, times = defect.ravel(), (np.arange(n_frames) + 0.5) * 12 / n_frames
    course = np.exp(-rng.uniform(0.2, 8) / times) / np.sqrt(times)
    noise = rng.choice([0.003, 0.02, 0.1])
    # From where noise just hides the defect's component, to a hundred times that.
    strength = (n_frames * defect.size) ** 0.25 / np.sqrt(defect.sum()) * 10 ** rng.uniform(0, 2)
    if seed % 3 == 0 and defect.sum() > 1:  # rough in time, which in a lone pixel is a fault
        course, strength = rng.standard_normal(n_frames), min(strength, 3 * np.sqrt(n_frames))
    gains = 1 + 0.2 * np.sin(np.arange(defect.size) / 900) + rng.normal(0, 0.03, defect.size)
    curves = np.outer(gains, 3 / np.sqrt(times)) + rng.normal(0, noise, (defect.size, n_frames))
    curves[defect] += strength * noise * course / np.linalg.norm(course)
    return np.asarray(curves + rng.choice([0, 295]), np.float32, "CF"[seed % 2]), defect


def contrast_to_noise(images, defect):
    return np.abs(images[defect].mean(axis=0) - images[~defect].mean(axis=0)) / images[~defect].std(
        axis=0
    )


@pytest.mark.parametrize("seed", range(20))
def test_a_defect_of_any_size_and_place_has_the_contrast_of_exact_pca(seed):
    curves, defect = flawed_plate(seed)
    standardize = MODES[seed // 3 % 3]
    scores, variances, _ = reference(curves, standardize, 5)
    exact = contrast_to_noise(scores, defect)
    # The last component is noise, and noise alone gives a lone pixel a ratio of up to 4.
    stands_out = (exact > 4) & (variances > 1.05 * variances[-1])
    for solver in "covariance", "lanczos":
        found = contrast_to_noise(tk.PCT(5, standardize, solver).fit_transform(curves), defect)
        assert (found > 0.95 * exact)[stands_out].all()
