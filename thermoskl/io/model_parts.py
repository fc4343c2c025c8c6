"""Exchanging the parts of a model that skops cannot store for plain values, and back.

Models hold pandas objects more often than it seems: a FeatureUnion keeps its tables' column labels,
and ColdFrameSubtract may keep a table or a Recording as its reference.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.model_selection import BaseCrossValidator, BaseShuffleSplit

from thermoskl.core.recording import Recording

MODEL_PARTS = (BaseEstimator, BaseCrossValidator, BaseShuffleSplit)
_TAG = "thermoskl.stand_in"


def replace_parts(model: Any, replace: Callable[[Any], Any]) -> Any:
    """Pass every part of a model once through `replace`, innermost first. Modifies the model."""
    seen: dict[int, tuple[Any, Any]] = {}  # holds on to each part, so that its id stays its own

    def visit(part: Any) -> Any:
        # Through attributes, as get_params does not reach fitted copies such as best_estimator_.
        content = vars(part) if isinstance(part, MODEL_PARTS) else part
        if type(part) is tuple:
            return tuple(map(visit, part))
        if not isinstance(content, dict | list):
            return replace(part)
        if id(part) not in seen:
            seen[id(part)] = part, part
            for key in list(content) if isinstance(content, dict) else range(len(content)):
                content[key] = visit(content[key])
            seen[id(part)] = part, replace(part)
        return seen[id(part)][1]

    return visit(model)


def to_plain(part: Any) -> Any:
    """Return a tagged dict for a pandas object or a Recording, and a torch device's name."""
    if (type(part).__module__, type(part).__name__) == ("torch", "device"):
        return str(part)
    if isinstance(part, pd.MultiIndex):
        levels = [to_plain(level) for level in part.levels]
        return _tagged("multi_index", levels, list(map(np.array, part.codes)), list(part.names))
    if isinstance(part, pd.Index):
        return _tagged("index", part.to_numpy(), str(part.dtype), part.name)
    if isinstance(part, pd.Series):
        return _tagged("series", part.to_numpy(), to_plain(part.index), str(part.dtype), part.name)
    if isinstance(part, pd.DataFrame):
        columns = [(column.to_numpy(), str(column.dtype)) for _, column in part.items()]
        return _tagged("frame", columns, to_plain(part.index), to_plain(part.columns))
    if isinstance(part, Recording):
        return _tagged("recording", np.asarray(part.frames), part.times, part.unit, part.name)
    return part


def from_plain(part: Any) -> Any:
    """Undo `to_plain`, once the stand-ins inside `part` have been undone."""
    if not (isinstance(part, dict) and _TAG in part):
        return part
    return _BUILDERS[part[_TAG]](*part["arguments"])


def _array(values: Any, dtype: str = "O") -> np.ndarray:
    """Return stored values, unless they or the dtype asked of them could stand for far more."""
    kind = pd.api.types.pandas_dtype(dtype)
    if not isinstance(values, np.ndarray) or (kind.kind in "SUV" and kind != values.dtype):
        raise ValueError(f"it holds a table whose values are not of their type, {dtype!s:.40}")
    return values


def _tagged(kind: str, *arguments: Any) -> dict[str, Any]:
    return {_TAG: kind, "arguments": list(arguments)}


def _multi_index(levels: list[pd.Index], codes: list[np.ndarray], names: list[Any]) -> Any:
    return pd.MultiIndex(levels, list(map(_array, codes)), names=names)


def _series(values: np.ndarray, index: pd.Index, dtype: str, name: Any = None) -> pd.Series:
    return pd.Series(_array(values, dtype), dtype=dtype, name=name).set_axis(index)


def _frame(columns: list[tuple[np.ndarray, str]], index: pd.Index, labels: pd.Index) -> Any:
    rows = pd.RangeIndex(len(index))
    data = {number: _series(values, rows, kind) for number, (values, kind) in enumerate(columns)}
    return pd.DataFrame(data, index=rows).set_axis(index, axis=0).set_axis(labels, axis=1)


_BUILDERS: dict[str, Callable[..., Any]] = {
    "multi_index": _multi_index,
    "index": lambda values, dtype, name: pd.Index(_array(values, dtype), dtype=dtype, name=name),
    "series": _series,
    "frame": _frame,
    "recording": lambda frames, times, *labels: Recording(_array(frames), _array(times), *labels),
}
