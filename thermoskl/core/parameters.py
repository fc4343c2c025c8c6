"""Checks on parameters, with errors that name the parameter and its value."""

import math
from collections.abc import Hashable
from numbers import Integral, Real
from typing import Any

from thermoskl.core.errors import ParameterError


def require(is_valid: bool, name: str, value: Any, wanted: str) -> None:
    """Raise unless a parameter is valid, saying what is ``wanted`` of it."""
    if not is_valid:
        raise ParameterError(f"${name} must be {wanted}; got {value!r}.", **{name: ...})


def check_integer(name: str, value: Any, minimum: int = 1, maximum: float = math.inf) -> int:
    """Return a parameter that must be a whole number from ``minimum`` to ``maximum``."""
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    require(is_whole and value >= minimum, name, value, f"an integer of at least {minimum}")
    require(value <= maximum, name, value, f"at most {maximum}")
    return int(value)


def check_positive(name: str, value: Any) -> float:
    """Return a parameter that must be a finite number above zero."""
    require(
        isinstance(value, Real) and 0 < float(value) < math.inf, name, value, "a positive number"
    )
    return float(value)


def check_number(name: str, value: Any, below: float = math.inf) -> None:
    """Raise unless a parameter is zero or more, and less than ``below``."""
    is_valid = isinstance(value, Real) and 0 <= float(value) < below
    require(is_valid, name, value, f"a number in [0, {below:g})")


def check_option(name: str, value: Any, options: tuple[str | bool | None, ...]) -> None:
    """Raise unless a parameter is one of ``options``."""
    require(isinstance(value, Hashable) and value in options, name, value, f"one of {options}")


def check_cluster_count(n_clusters: Any, n_items: int, items: str) -> int | None:
    """Return ``n_clusters`` if there are enough items for it, and None for "auto"."""
    if isinstance(n_clusters, str):
        require(n_clusters == "auto", "n_clusters", n_clusters, 'an integer or "auto"')
        return None
    if check_integer("n_clusters", n_clusters) > n_items:
        raise ParameterError(
            f"{items}={n_items} should be >= $n_clusters. Ask for fewer clusters.",
            n_clusters=int(n_clusters),
        )
    return int(n_clusters)
