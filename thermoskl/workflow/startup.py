"""Shortening the start of a process that runs nothing but our jobs."""

import gc
import sys
from importlib import import_module
from types import ModuleType
from typing import Any


def spare_the_collector() -> None:
    """Keep the garbage collector from scanning, again and again, all that imports create.

    With its default settings, that takes a quarter of a short run.
    """
    gc.set_threshold(200_000)


def import_scikit_learn() -> None:
    """Import scikit-learn without ``scipy.stats``, which takes as long as a small inspection.

    Its base imports that module for later use only, and scipy loads it when that use comes.
    """

    def load(attribute: str) -> Any:
        forget()
        return getattr(import_module(stand_in.__name__), attribute)

    def forget() -> None:
        if sys.modules.get(stand_in.__name__) is stand_in:
            del sys.modules[stand_in.__name__]

    stand_in = ModuleType("scipy.stats")
    vars(stand_in)["__getattr__"] = load
    sys.modules.setdefault(stand_in.__name__, stand_in)
    try:
        import_module("sklearn")
    finally:
        forget()
