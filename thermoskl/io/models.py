"""Saving and loading fitted models, without pickle.

A saved model is a skops archive with one more member, ``thermoskl.json``, which holds
``format_version`` and the versions of the libraries that wrote the file. Pandas objects and
recordings are stored as the stand-ins of `thermoskl.io.model_parts`.

From format 2 our classes go by public name (``thermoskl.PCT``), so they are free to move. Format 1
named them by module, and is renamed as it is read.
"""

import copy
import inspect
import io
import json
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import sklearn.metrics
import sklearn.model_selection
import skops.io
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

import thermoskl
from thermoskl.core.errors import ParameterError
from thermoskl.io import model_limits
from thermoskl.io.atomic import atomic_path
from thermoskl.io.model_limits import SCHEMA, TooLargeError, check_members, check_size
from thermoskl.io.model_parts import MODEL_PARTS, from_plain, replace_parts, to_plain

FORMAT_VERSION = 3

_HEADER = "thermoskl.json"
_PUBLIC = vars(thermoskl)["__all__"]
# Holders of plain values that searches, calibration and common stock estimators keep when fitted.
_PLAIN_TYPES = (
    "numpy.dtype",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.metrics._scorer._CurveScorer",
    "sklearn.metrics._scorer._MultimetricScorer",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.metrics._scorer._Scorer",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.utils._bunch.Bunch",
    "sklearn.utils._metadata_requests.MetadataRequest",
    "sklearn.utils._metadata_requests.MethodMetadataRequest",
)


def save_model(model: BaseEstimator, path: str | PathLike[str]) -> None:
    """Store a fitted estimator or Pipeline in a file that can be shared safely.

    The file appears whole or not at all, and only after it has been shown to load.

    Parameters
    ----------
    model : estimator
        Fitted. It may hold estimators of thermoskl and scikit-learn, and searches over them.
    path : str or path
        Replaced if it exists. The usual suffix is ``.skops``.

    Warns
    -----
    UserWarning
        If the model holds types that `load_model` accepts only through its `trusted` argument.

    See Also
    --------
    load_model : Opens the file.

    Examples
    --------
    >>> import pathlib, tempfile, thermoskl as tk
    >>> from sklearn.linear_model import LogisticRegression
    >>> model = LogisticRegression().fit([[0], [1]], ["sound", "defect"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     tk.save_model(model, pathlib.Path(folder, "model.skops"))
    ...     tk.load_model(pathlib.Path(folder, "model.skops")).predict([[1]]).tolist()
    ['defect']
    """
    if not isinstance(model, BaseEstimator):
        raise TypeError(
            f"save_model(model, path) takes a fitted estimator first; got {type(model).__name__}."
        )
    check_is_fitted(model)
    try:
        plain = replace_parts(copy.deepcopy(model), to_plain)
        data = _with_public_names(skops.io.dumps(plain), zipfile.ZIP_DEFLATED)
        types = skops.io.get_untrusted_types(data=data)
        _restore(data, types, FORMAT_VERSION)
    except Exception as error:
        raise TypeError(
            f"This model cannot be stored without pickle ({error}). Replace any lambda or local "
            "class in it with one that can be imported, or use joblib.dump."
        ) from error

    header = {
        "format_version": FORMAT_VERSION,
        "thermoskl": thermoskl.__version__,
        "scikit-learn": sklearn.__version__,
        "skops": skops.__version__,
    }
    try:
        check_size(data)
    except TooLargeError:  # perhaps only because it packs so well
        data = _with_public_names(data, zipfile.ZIP_STORED)
        with _explained(path, "cannot be saved"):
            check_size(data)
    with atomic_path(path) as partial:
        partial.write_bytes(data)
        with zipfile.ZipFile(partial, "a") as archive:
            archive.writestr(_HEADER, json.dumps(header))
    if unknown := _unknown(types):
        warnings.warn(
            "The model is saved, but holds types that are not trusted by default. Open it with "
            f"load_model(path, trusted={unknown}).",
            stacklevel=2,
        )


def load_model(path: str | PathLike[str], trusted: Iterable[str] = ()) -> Any:
    """Open a model stored by `save_model`, running no code from the file.

    Every type that the file names is checked before anything is built. Accepted are plain values,
    arrays, the estimators and splitters of thermoskl and scikit-learn, and scikit-learn's scores.

    Parameters
    ----------
    path : str or path
        The file. Unpacked, it may be 64 MiB plus 200 times its size, and at most 2 GiB.
    trusted : list of str, default=()
        Full names of further types to accept, such as your own estimator or
        ``"sklearn.tree._tree.Tree"``. Give them only for a file whose source you trust.

    Returns
    -------
    estimator
        Fitted, and giving the predictions that it gave when it was saved. Networks saved with
        ``device="cuda"`` come back with ``"auto"``, so that they need no GPU.

    Raises
    ------
    ValueError
        If the file is not a saved model, is damaged, is of a newer format, or holds other types.

    See Also
    --------
    save_model : Writes the file, and has an example.
    """
    allowed = set(map(_public_name, [trusted] if isinstance(trusted, str) else trusted))
    if Path(path).stat().st_size > model_limits.MAX_BYTES:
        raise ValueError(f"{path} is past the limit for a model, {model_limits.MAX_BYTES:,} bytes.")
    data = Path(path).read_bytes()  # once, so that the bytes that are checked are those loaded
    header = _read_header(path, data)
    if header["format_version"] > FORMAT_VERSION:
        raise ValueError(
            f"{path} was saved in format version {header['format_version']}, and this thermoskl "
            f"reads up to version {FORMAT_VERSION}. Upgrade thermoskl."
        )

    cause = f"is damaged, or needs newer libraries (it was written by {header})"
    with _explained(path, cause):
        check_size(data)
        if header["format_version"] == 1:
            data = _with_public_names(data, zipfile.ZIP_STORED)
        types = skops.io.get_untrusted_types(data=data)
    if unknown := [name for name in _unknown(types) if name not in allowed]:
        raise ParameterError(
            f"{path} holds types that are not trusted by default, so it was not loaded. If you "
            "trust its source, pass $trusted.",
            trusted=unknown,
        )
    with _explained(path, cause):
        return _restore(data, types, header["format_version"])


def _restore(data: bytes, types: list[str], version: int) -> Any:
    def adapt(part: Any) -> Any:
        if type(part).__module__.startswith("thermoskl."):
            if version < FORMAT_VERSION and hasattr(part, "_upgrade"):
                part._upgrade(version)
            if str(getattr(part, "device", "")).startswith("cuda"):
                part.device = "auto"  # so that it runs on whatever this machine has
        return part

    return replace_parts(replace_parts(skops.io.loads(data, trusted=types), from_plain), adapt)


def _public_name(name: str) -> str:
    """Shorten ``thermoskl.any.module.PCT`` to ``thermoskl.PCT``; leave other names alone."""
    short = name.rpartition(".")[2]
    is_public = name.startswith("thermoskl.") and short in _PUBLIC
    return f"thermoskl.{short}" if is_public else name


def _with_public_names(data: bytes, compression: int) -> bytes:
    """Return a skops archive in which our types go by their public names."""

    def rename(node: dict[str, Any]) -> dict[str, Any]:
        if isinstance(node.get("__module__"), str):
            name = f"{node['__module__']}.{node.get('__class__')}"
            if _public_name(name) != name:
                node["__module__"] = "thermoskl"
        return node

    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(result, "w", compression) as new:
        for name in old.namelist():
            content = old.read(name)
            if name == SCHEMA:
                content = json.dumps(json.loads(content, object_hook=rename)).encode()
            new.writestr(name, content)
    return result.getvalue()


def _read_header(path: str | PathLike[str], data: bytes) -> dict[str, Any]:
    cause = "is damaged, or was not written by save_model (pickle and joblib files are not opened)"
    with _explained(path, cause), zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_members(archive, len(data))
        header = json.loads(archive.read(_HEADER))
        return header | {"format_version": int(header["format_version"])}


@contextmanager
def _explained(path: str | PathLike[str], cause: str) -> Iterator[None]:
    """Give one error for the many that zipfile, zlib, json, numpy and skops raise on bad bytes."""
    try:
        yield
    except TooLargeError as error:
        raise ValueError(f"{path}: {error}") from None
    except Exception as error:
        raise ValueError(f"{path} {cause}: {error}") from error


def _unknown(names: Iterable[str]) -> list[str]:
    """Of the types that skops does not vouch for, those that we do not vouch for either."""
    return [name for name in names if name not in _PLAIN_TYPES and not _is_model_part(name)]


def _is_model_part(name: str) -> bool:
    module, _, short_name = name.rpartition(".")
    if module == "thermoskl" and short_name in _PUBLIC:
        found = getattr(thermoskl, short_name)
        return inspect.isclass(found) and issubclass(found, MODEL_PARTS)
    if short_name in sklearn.model_selection.__all__:
        found = vars(sklearn.model_selection).get(short_name)
        is_safe = inspect.isclass(found) and hasattr(found, "get_n_splits")
    else:
        found = vars(sklearn.metrics).get(short_name)
        is_safe = inspect.isfunction(found) and short_name.endswith(("_score", "_loss", "_error"))
    return is_safe and name == f"{found.__module__}.{short_name}"
