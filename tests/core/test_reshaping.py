import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.preprocessing import StandardScaler

import thermoskl as tk


def table(shape, mask=None, name=None):
    return tk.Recording(np.ones((3, *shape)), [0, 1, 2], name=name).to_pixels(mask)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(1, 9), st.integers(1, 9), st.integers(0, 999))
def test_to_image_inverts_from_image_in_any_row_order(height, width, seed):
    rng = np.random.default_rng(seed)
    image, mask = rng.random((height, width)), rng.random((height, width)) < 0.7
    mask[0, 0] = True
    X = table(image.shape, mask).sample(frac=1, random_state=seed)
    y = tk.from_image(image, X)
    for values in (y.to_numpy(), y.sample(frac=1, random_state=seed + 1)):
        np.testing.assert_array_equal(tk.to_image(values, X), np.where(mask, image, np.nan))


def test_the_full_shape_survives_a_stock_step_and_a_split():
    X = StandardScaler().set_output(transform="pandas").fit_transform(table((5, 7)).iloc[:3])
    assert tk.to_image(X, X).shape == (5, 7, 3)


def test_text_labels_go_there_and_back():
    X = table((1, 2))
    assert tk.to_image(tk.from_image([["sound", "void"]], X), X).tolist() == [["sound", "void"]]


def test_each_recording_has_its_own_image():
    X = tk.concat_recordings([table((2, 3), name="a"), table((4, 1), name="b")])
    y = tk.from_image({"a": np.zeros((2, 3)), "b": np.ones((4, 1))}, X)
    np.testing.assert_array_equal(tk.to_image(y, X, recording="b"), np.ones((4, 1)))
    with pytest.raises(ValueError, match="choose one with recording="):
        tk.to_image(y, X)
    with pytest.raises(ValueError, match="dict"):
        tk.from_image(np.zeros((2, 3)), X)


def test_mismatches_are_named():
    X = table((2, 3))
    with pytest.raises(ValueError, match="transposed"):
        tk.from_image(np.zeros((3, 2)), X)
    with pytest.raises(ValueError, match=r"shape \(6,\)"):
        tk.to_image(np.zeros(5), X)
    with pytest.raises(ValueError, match="lacks 1 of"):
        tk.to_image(pd.Series(0.0, X.index[1:]), X)
    with pytest.raises(ValueError, match="to_pixels"):
        tk.to_image(np.zeros(6), X.to_numpy())


def test_from_image_reads_the_cube_that_to_image_gives():
    X = tk.Recording(np.arange(24.0).reshape(4, 2, 3), range(4)).to_pixels(mask=np.eye(2, 3))
    values = tk.from_image(tk.to_image(X, X), X)
    assert values.index.equals(X.index)
    np.testing.assert_array_equal(values, X)
