"""Loading the views to stitch or compare, from inspections, saved results or recordings."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from thermoskl.core.errors import ParameterError, in_context
from thermoskl.detection.measuring.defects import check_pixel_size
from thermoskl.io.atomic import written_files
from thermoskl.io.checksums import file_checksum
from thermoskl.preprocessing.decimation import source_name
from thermoskl.report.content import Provenance
from thermoskl.workflow.inspection import inspect_recording
from thermoskl.workflow.inspection_result import Inspection
from thermoskl.workflow.journal import EDITS, FILE
from thermoskl.workflow.provenance import trace
from thermoskl.workflow.reopening import load_inspection
from thermoskl.workflow.saved_inspection import SavedInspection

FOR_ANY = {"pixel_size", "random_state", "max_frames"}  # the options that suit a finished result


class ViewLoader:
    """Loads views one at a time, so that only one recording is ever in memory.

    ``options`` are for `inspect_recording`. ``given`` are the paths, or else the views.
    """

    def __init__(self, items: Iterable[Any], options: dict[str, Any]) -> None:
        self.options = options
        self.views: list[SavedInspection] = []
        self.given: list[Any] = []
        self._checksums: dict[str, str] = {}
        self._inputs: list[Path] = []
        self._saved: list[Path] = []
        self._has_inspected = False
        for item in items:
            view = self._view(item)
            taken, name, number = {view.name for view in self.views}, view.name, 1
            while name in taken:
                number += 1
                name = f"{view.name} ({number})"
            self.views.append(replace(view, name=name))
            self.given.append(item if isinstance(item, str | PathLike) else self.views[-1])
            del item  # before a generator makes the next
        for name, value in options.items():
            if is_per_view(name, value) and len(value) != len(self.views):
                raise _uneven(name)
            if name not in FOR_ANY and not self._has_inspected:
                message = f"${name} is for recordings, and these are finished results."
                raise ParameterError(message, **{name: ...})

    def trace(self, function: str, arguments: dict[str, Any]) -> Provenance:
        """Describe the call, with the files that the inspections came from."""
        provenance = trace(function, arguments)
        provenance.checksums = self._checksums | provenance.checksums
        provenance.inputs += self._inputs
        for folder in self._saved:
            name, place = provenance.names[folder], folder.expanduser()
            provenance.checksums[name] = file_checksum(place / FILE)
            if (place / EDITS).is_file():
                provenance.checksums[f"{name}/{EDITS}"] = file_checksum(place / EDITS)
        return provenance

    def _view(self, item: Any) -> SavedInspection:
        folder = Path(item).expanduser() if isinstance(item, str | PathLike) else None
        if isinstance(item, Inspection):
            view = item.view()
            self._checksums |= item.provenance.checksums
            self._inputs += item.provenance.inputs
        elif folder and (folder / FILE).is_file():
            if not isinstance(saved := load_inspection(folder), Inspection):
                raise ValueError(f"{folder} holds the types of a window's glass, and no defects.")
            view = replace(saved.view(), name=source_name(folder))
            self._saved.append(Path(item))
            self._inputs += [folder / name for name in {FILE, *written_files(folder)}]
        elif folder and (folder / "defects.csv").is_file():
            raise ValueError(f"{folder} holds results without {FILE}. Inspect the recording again.")
        else:
            self._has_inspected = True
            return self.inspect(item, len(self.views)).view()
        if (size := self.options.get("pixel_size")) is not None:
            view = replace(view, pixel_size=check_pixel_size(size))
        return view

    def inspect(self, source: Any, index: int, **more: Any) -> Inspection:
        """Inspect a recording with the options of the view that has this index, and any more."""
        own = self.options | more
        for name, value in self.options.items():
            if is_per_view(name, value):
                if len(value) <= index:
                    raise _uneven(name)
                own[name] = value[index]
        try:
            return inspect_recording(source, **own)
        except ValueError as error:
            if (name := source_name(source)) in str(error):
                raise
            raise in_context(f"{name}: ", error) from error


def is_finished(item: Any) -> bool:
    """Whether a view is given as a result, and not as a recording."""
    is_path = isinstance(item, str | PathLike)
    return isinstance(item, Inspection) or (is_path and Path(item, FILE).expanduser().is_file())


def is_per_view(name: str, value: Any) -> bool:
    """Whether an option's value is a list with one for each view."""
    if not isinstance(value, list | tuple) or not value:
        return False
    if name in ("defective", "sound"):  # a list may also be one view's points
        return all(np.ndim(each) != 1 for each in value)
    return name in ("mask", "labels") or all(isinstance(each, PathLike) for each in value)


def _uneven(name: str) -> ParameterError:
    return ParameterError(f"Give ${name} once, or once for each recording.", **{name: ...})
