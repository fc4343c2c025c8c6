import numpy as np
import pytest
from scipy import ndimage
from sklearn.linear_model import Ridge
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import thermoskl as tk


def specimen(seed, shape=(60, 80), n_defects=9):
    """Return a table that tells each defect by its curves, and the defects' numbers."""
    rng = np.random.default_rng(seed)
    image, (row, col) = np.zeros(shape, int), np.indices(shape)
    while image.max() < n_defects:
        (y, x), (height, width) = rng.uniform(0, shape), rng.uniform(1.5, 7, 2)
        blob = np.hypot((row - y) / height, (col - x) / width) < 1
        if not image[ndimage.binary_dilation(blob, np.ones((3, 3)))].any():
            image[blob] = image.max() + 1
    curves = rng.normal(size=(4, n_defects + 1))[:, image] + rng.normal(0, 0.01, (4, *shape))
    X = tk.Recording(curves, range(4)).to_pixels()
    return X, tk.from_image(image, X).to_numpy()


def fold_of_each_row(splits, n_rows):
    folds = np.full(n_rows, -1)
    for fold, (train, test) in enumerate(splits):
        assert (folds[test] == -1).all() and len(np.union1d(train, test)) == n_rows
        assert len(train) + len(test) == n_rows
        folds[test] = fold
    return folds


TARGETS = {
    "flags": lambda numbers: numbers > 0,
    "names": lambda numbers: np.where(numbers > 0, "gap", "sound"),
    "one for sound": lambda numbers: (numbers == 0).astype(int),
    "kinds": lambda numbers: np.where(numbers > 0, 1 + numbers % 2, 0),
    "depth or NaN": lambda numbers: np.where(numbers > 0, numbers / 1000, np.nan),
    "millimetres or 0": lambda numbers: numbers.astype(float),
    "sloping": lambda numbers: np.where(numbers > 0, np.linspace(1, 2, len(numbers)), np.nan),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("target", TARGETS)
def test_no_defect_is_cut_and_every_fold_has_both_classes(target, seed):
    X, numbers = specimen(seed)
    folds = fold_of_each_row(tk.DefectGroupKFold(4).split(X, TARGETS[target](numbers)), len(X))
    assert all(np.ptp(folds[numbers == number]) == 0 for number in range(1, 10))
    assert set(folds[numbers > 0]) == set(folds[numbers == 0]) == {0, 1, 2, 3}


@pytest.mark.parametrize("rim", [2, 5])
def test_the_rim_goes_with_its_defect(rim):
    X = tk.Recording(np.ones((2, 40, 80)), [0, 1]).to_pixels()
    mask = np.zeros((40, 80), bool)
    mask[12:19, 11:19] = mask[21:29, 51:58] = True
    folds = fold_of_each_row(tk.DefectGroupKFold(2, 1, rim=rim).split(X, mask.ravel()), len(X))
    image = tk.to_image(folds, X)
    assert np.ptp(image[12 - rim : 19 + rim, 11 - rim : 19 + rim]) == 0
    assert np.ptp(image[11 - rim : 20 + rim, 10 - rim : 20 + rim]) == 1


@pytest.mark.parametrize("defects_alone", [False, True])
def test_a_label_that_is_random_for_each_defect_scores_as_chance(defects_alone):
    scores = {tk.DefectGroupKFold(3): [], tk.PatchGroupKFold(3, 3): []}
    for seed in range(6):
        X, numbers = specimen(seed, n_defects=20)
        labels = np.r_[-1, np.random.default_rng(seed).permutation(20) % 2][numbers]
        if defects_alone:
            X, labels = X[numbers > 0], labels[numbers > 0]
        for cv, found in scores.items():
            guessed = cross_val_predict(KNeighborsClassifier(1), X, labels, cv=cv)
            is_called = (labels >= 0) & (guessed >= 0)
            found.append(balanced_accuracy_score(labels[is_called], guessed[is_called]))
    by_defect, by_patch = map(np.mean, scores.values())
    assert by_defect == pytest.approx(0.5, abs=0.12) and by_patch > 0.95


@pytest.mark.parametrize(
    "cv", [tk.PatchGroupKFold(3), tk.PatchShuffleSplit(3, random_state=0), tk.DefectGroupKFold(3)]
)
@pytest.mark.parametrize("target", ["flags", "depth or NaN", "millimetres or 0"])
def test_the_defects_numbers_serve_as_groups(cv, target):
    X, numbers = specimen(3)
    for sides in cv.split(X, TARGETS[target](numbers), numbers):
        train, test = (set(numbers[rows]) for rows in sides)
        assert train & test == {0} and min(len(train), len(test)) > 1
        assert 0.15 < len(sides[1]) / len(X) < 0.5


def test_recordings_as_groups_stay_whole():
    X = tk.concat_recordings([specimen(seed)[0] for seed in range(3)])
    groups = X.index.get_level_values("recording")
    for _, test in tk.PatchGroupKFold(3).split(X, groups=groups):
        assert groups[test].nunique() == 1


def test_defects_of_several_specimens_are_told_apart_in_any_order_of_rows():
    X, numbers = specimen(4, n_defects=2)
    X, numbers = tk.concat_recordings([X, X]), np.r_[numbers, np.where(numbers, numbers + 2, 0)]
    order = np.random.default_rng(0).permutation(len(X))
    cv = tk.DefectGroupKFold(4)
    folds = fold_of_each_row(cv.split(X, numbers > 0), len(X))
    assert sorted(np.unique(folds[numbers == n]).item() for n in range(1, 5)) == [0, 1, 2, 3]
    shuffled = fold_of_each_row(cv.split(X.iloc[order], numbers[order] > 0), len(X))
    np.testing.assert_array_equal(shuffled, folds[order])


def test_a_nested_search_over_depths_needs_no_groups_and_saves(tmp_path):
    X, numbers = specimen(5)
    X, depth = X[numbers > 0], X.iloc[numbers > 0, 0]
    search = GridSearchCV(Ridge(), {"alpha": [1e-3, 1e5]}, cv=tk.DefectGroupKFold(2))
    assert cross_val_score(search, X, depth, cv=tk.DefectGroupKFold(3)).min() > 0.9
    tk.save_model(search.fit(X, depth), tmp_path / "search.skops")
    assert repr(tk.load_model(tmp_path / "search.skops").cv) == repr(search.cv)


def test_inner_folds_keep_the_remaining_defects_whole():
    X, numbers = specimen(6, n_defects=12)
    for train, _ in tk.DefectGroupKFold(2).split(X, numbers > 0):
        kept = numbers[train]
        for inner, test in tk.DefectGroupKFold(2).split(X.iloc[train], kept > 0):
            assert set(kept[inner]) & set(kept[test]) == {0}


def test_sound_material_that_surrounds_nothing_can_be_named():
    X = tk.Recording(np.ones((2, 20, 90)), [0, 1]).to_pixels()
    stripes = np.tile(np.arange(90) // 15 % 2, 20)
    with pytest.raises(ValueError, match=r"finds 1\..*sound="):
        next(tk.DefectGroupKFold(3).split(X, stripes))
    for _, test in tk.DefectGroupKFold(3, sound=0).split(X, stripes):
        assert stripes[test].sum() == 300


def test_too_few_defects_and_a_rare_kind_are_named():
    X, numbers = specimen(7, n_defects=4)
    with pytest.raises(ValueError, match="each of 5 sets, and finds 4"):
        next(tk.DefectGroupKFold().split(X, numbers > 0))
    with pytest.raises(ValueError, match="pass y"):
        next(tk.DefectGroupKFold().split(X))
    with pytest.warns(UserWarning, match="Class 1 lies in only 1"):
        next(tk.DefectGroupKFold(2).split(X, np.minimum(numbers, 2)))
