"""Between images and values per pixel."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from thermoskl.core import _layout
from thermoskl.core.recording import check_image


def from_image(image: ArrayLike | Mapping[Hashable, ArrayLike], X: pd.DataFrame) -> Any:
    """Read an image, such as a defect mask, at the pixels of a table.

    Parameters
    ----------
    image : array-like of shape (height, width) or (height, width, k), or dict of them
        With several recordings in X, a dict from each one's name to its image.
    X : DataFrame
        A pixel table.

    Returns
    -------
    Series of shape (n_pixels,), or DataFrame of shape (n_pixels, k)
        The image's values, on X's index.

    Examples
    --------
    >>> import numpy as np, thermoskl as tk
    >>> X = tk.Recording(np.ones((3, 2, 2)), [0, 1, 2]).to_pixels(mask=[[1, 1], [0, 1]])
    >>> tk.from_image([[5, 6], [7, 8]], X).tolist()
    [5, 6, 8]
    """
    positions = _layout.read_positions(getattr(X, "index", None), "from_image")
    names = positions.names
    if not isinstance(image, Mapping):
        if len(names) > 1:
            raise ValueError(f"X holds the recordings {names}: pass a dict of an image for each.")
        image = {names[0]: image}
    if missing := [name for name in names if name not in image]:
        raise ValueError(f"There is no image for the recordings {missing}; got {list(image)}.")
    images = [np.asarray(image[name]) for name in names]
    for array, shape in zip(images, positions.shapes, strict=True):
        is_stack = array.ndim == 3 and array.shape[:2] == shape
        check_image(array[..., 0] if is_stack else array, shape, "image")
    if len({array.shape[2:] for array in images}) > 1:
        raise ValueError(f"The images differ in their layers: {[one.shape for one in images]}.")
    values = np.empty((len(X), *images[0].shape[2:]), np.result_type(*images))
    for number, array in enumerate(images):
        here = positions.recording == number
        values[here] = array[positions.row[here], positions.col[here]]
    return pd.Series(values, index=X.index) if values.ndim == 1 else pd.DataFrame(values, X.index)


def to_image(values: ArrayLike, X: pd.DataFrame, recording: Hashable = None) -> np.ndarray:
    """Put values per pixel back in their places.

    Parameters
    ----------
    values : array-like of shape (n_pixels,) or (n_pixels, k)
        In the order of X's rows, or a Series or DataFrame on a pixel index in any order.
    X : DataFrame
        The pixel table that the values belong to.
    recording : str, optional
        Which recording to draw, if X holds several.

    Returns
    -------
    ndarray of shape (height, width) or (height, width, k)
        Floats (objects for text labels), NaN where a pixel is masked.

    Examples
    --------
    >>> import numpy as np, thermoskl as tk
    >>> X = tk.Recording(np.ones((3, 2, 2)), [0, 1, 2]).to_pixels(mask=[[1, 1], [0, 1]])
    >>> tk.to_image([5, 6, 8], X)
    array([[ 5.,  6.],
           [nan,  8.]])
    """
    positions = _layout.read_positions(getattr(X, "index", None), "to_image")
    array = _layout.in_row_order(np.asarray(values), values, X.index, "values")
    if array.ndim not in (1, 2) or len(array) != len(X):
        raise ValueError(
            f"values must have shape ({len(X)},) or ({len(X)}, k), a row for each pixel of X; "
            f"got {array.shape}."
        )
    if recording is None and len(positions.names) == 1:
        recording = positions.names[0]
    if recording not in positions.names:
        raise ValueError(
            f"X holds the recordings {positions.names}: choose one with recording=; "
            f"got {recording!r}."
        )
    number = positions.names.index(recording)
    here = positions.recording == number if len(positions.names) > 1 else slice(None)
    dtype = np.promote_types(array.dtype, np.float32) if array.dtype.kind in "biuf" else object
    image = np.full(positions.shapes[number] + array.shape[1:], np.nan, dtype)
    image[positions.row[here], positions.col[here]] = array[here]
    return image
