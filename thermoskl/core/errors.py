"""Errors and warnings that name parameters as data, so that each interface can spell them."""

import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # the command's help imports this module, and must not wait for numpy
    import numpy as np

    from thermoskl.heating.excitation import Excitation


def as_keyword(name: str, value: Any) -> str:
    """Spell a parameter as Python does."""
    return name if value is ... else f"{name}={value!r}"


class ParameterMessage(Exception):
    """A message in which ``$name`` stands for a parameter; see `ParameterError`."""

    def __init__(self, template: str, /, *, in_python: Any = "", **parameters: Any) -> None:
        self.template, self.in_python, self.parameters = template, in_python, parameters
        super().__init__(f"{self.spell(as_keyword)} {in_python}".rstrip())

    def spell(self, spelling: Callable[[str, Any], str]) -> str:
        """Return the message, with ``spelling(name, value)`` for each parameter."""
        text = self.template
        for name in sorted(self.parameters, key=len, reverse=True):
            text = text.replace(f"${name}", spelling(name, self.parameters[name]))
        return text


class ParameterError(ParameterMessage, ValueError):
    """A ValueError that a parameter causes or cures. The command line spells it as its option.

    Parameters
    ----------
    template : str
        The message, with ``$name`` for each keyword below.
    in_python : str, default=""
        Closing advice that only a programmer can follow.
    **parameters
        The value to show for each, or ``...`` for the bare name. Kept as the dict ``parameters``.

    Examples
    --------
    >>> print(ParameterError("No times. Pass $frame_rate or $times.", frame_rate=25, times=...))
    No times. Pass frame_rate=25 or times.
    """


class ParameterWarning(ParameterMessage, UserWarning):
    """A warning that a parameter causes or cures. It is made as a `ParameterError` is."""


def not_one_pulse(heating: "Excitation", times: "np.ndarray") -> ValueError:
    """Return the error for an analysis that needs one pulse, with the way out."""
    if heating.is_repeated:
        first, *later = heating.frame_ranges(times)
        return ParameterError(
            f"The recording shows {heating}, and this analysis needs one. Read it with "
            f"$frame_range for the first, or with {' or '.join(map(str, later[:3]))} for another.",
            in_python="TimeWindow(start, stop) picks one from a table.",
            frame_range=first,
        )
    in_python = f"Use LockIn(frequency={heating.frequency:.4g})." if heating.frequency else ""
    return ParameterError(
        f"This analysis needs one pulse on the face that is filmed, and the heating is "
        f"{heating}. The defect detector and PCT take any heating.",
        in_python=in_python,
    )


def in_context(context: str, error: Exception) -> ValueError:
    """Return the error with ``context`` before its message, and its parameters kept."""
    if isinstance(error, ParameterMessage):
        template = context + error.template
        return ParameterError(template, in_python=error.in_python, **error.parameters)
    return ValueError(f"{context}{error}")


def is_our_warning() -> bool:
    """Tell, inside a `warnings.showwarning`, whether thermoskl called ``warn``.

    Other libraries' warnings are about their own workings, and mean nothing in a report.
    """
    frame, is_past_hook = inspect.currentframe(), False
    while frame is not None:
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package in ("warnings", "_py_warnings"):
            is_past_hook = True
        elif is_past_hook:
            return package == "thermoskl"
        frame = frame.f_back
    return False


@contextmanager
def collected_warnings() -> Iterator[dict[str, Warning]]:
    """Yield a dict of the block's warnings of ours, by their text. Other libraries' pass on."""
    ours: dict[str, Warning] = {}
    show = warnings.showwarning

    def collect(message: Any, *origin: Any) -> None:
        if is_our_warning():
            ours[str(message)] = message
        else:
            show(message, *origin)

    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = collect  # type: ignore[assignment]
        yield ours
