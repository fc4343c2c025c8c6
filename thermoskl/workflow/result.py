"""What every result can do: show its report, and write its folder whole or not at all."""

import csv
import html
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from thermoskl.io.atomic import write_files
from thermoskl.io.maps import write_map
from thermoskl.report.content import BLIND, Provenance, Report, Writers, part_suffix
from thermoskl.report.page import render_page
from thermoskl.report.pictures import png_bytes
from thermoskl.workflow.acceptance import Limits
from thermoskl.workflow.edits import check_texts

PAGE = "report.html"


@dataclass(kw_only=True, eq=False, repr=False)
class Result:
    """A job's result, with what is needed to repeat it."""

    provenance: Provenance
    photos: list[Any] = field(default_factory=list)  # an AlignedPhoto or None for each map
    details: dict[str, str] = field(default_factory=dict)
    # A batch sets these: the part's limits, and the address of the page that lists it.
    _limits: Limits | None = None
    _index: str = ""

    @property
    def headline(self) -> str:
        """The finding in one sentence."""
        raise NotImplementedError

    def _report(self) -> Report:
        raise NotImplementedError

    def set_details(
        self,
        *,
        object: str | None = None,
        place: str | None = None,
        author: str | None = None,
        date: str | None = None,
        summary: str | None = None,
    ) -> Self:
        """Return the result with your own words, with which its report starts.

        Those that are not given stay as they were, and an empty string removes one.
        """
        words = {"object": object, "place": place, "author": author, "date": date}
        return self._with_details(check_texts(**words, summary=summary))

    def _with_details(self, details: dict[str, str]) -> Self:
        return replace(
            self, details={k: text for k, text in (self.details | details).items() if text}
        )

    def save(
        self, folder: str | os.PathLike[str], *, title: str | None = None, overwrite: bool = False
    ) -> Path:
        """Write ``report.html``, the maps and the table to a folder; return the page's path.

        Earlier results in the folder are replaced only with ``overwrite``, and then as a whole.
        The run's inputs and your own files never are.
        """
        folder = Path(folder).expanduser()
        page, files = self._render(title)
        write_files({PAGE: page_writer(page), **files}, folder, overwrite, self.provenance.inputs)
        return folder / PAGE

    def _render(self, title: str | None = None) -> tuple[Callable[[], str], Writers]:
        """Return what makes the page, and what writes each of the other files."""
        verdict = self._limits.verdict(self) if self._limits else None
        report = replace(self._report(), verdict=verdict, index=self._index, details=self.details)
        if verdict and verdict.blind is not None:
            report.panels[0].gaps[BLIND] = verdict.blind
        files: Writers = {f"{report.subject}.csv": partial(write_csv, report.table), **report.files}
        panels, finding = list(report.panels), list(report.finding)
        for index, panel in enumerate(report.panels):
            suffix = part_suffix(index + 1, len(panels))
            # A mosaic's standard images are coarser than its map, so they are only shown.
            own = [each for each in report.recordings[index : index + 1] if not each.is_joined]
            standard = own[0].images if own else []
            for image in (panel.map, *report.unshown, *standard):
                stem = f"{image.stem}{suffix}"
                files[f"{stem}.tif"] = partial(write_map, image.values, report.pixel_size)
                files[f"{stem}.png"] = partial(_write_png, image.colors)
            files[f"surface{suffix}.png"] = partial(_write_png, panel.background.colors)
            for photo in filter(None, self.photos[index : index + 1]):
                files[f"map-on-photo{suffix}.jpg"] = partial(photo.save_under, panel)
                background = photo.background(np.isfinite(panel.map.values))
                panels[index] = replace(panel, background=background)
                sentence = photo.describe(report.pixel_size)
                finding.append(f"{panel.name}: {sentence}" if len(panels) > 1 else sentence)
        # Of a folder that version 0.2.0 saved, the frames and the peak rise are unknown.
        filmed = [each for each in report.recordings if len(each.times)]
        figures = {name: text for name, text in report.figures.items() if text}
        report = replace(report, panels=panels, finding=finding, recordings=filmed, figures=figures)
        return partial(render_page, report, self.provenance, sorted(files), title), files

    def _repr_html_(self) -> str:
        page = html.escape(self._render()[0]())
        return (
            f'<iframe sandbox="allow-scripts" width="100%" height="800" srcdoc="{page}"></iframe>'
        )

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.headline}>"


def page_writer(make_page: Callable[[], str]) -> Callable[[Path], object]:
    # A file name that is not valid Unicode must not cost the user the report.
    return lambda path: path.write_text(make_page(), encoding="utf-8", errors="replace")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table whose text a spreadsheet cannot take for a formula."""

    def tidy(cell: object) -> object:
        if isinstance(cell, float):
            return float(f"{cell:.6g}")
        is_risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if is_risky else cell

    table.map(tidy).to_csv(
        path,
        index=False,
        quoting=csv.QUOTE_NONNUMERIC,
        encoding="utf-8-sig",  # without the mark, Excel reads a legacy code page
        errors="replace",
    )


def _write_png(colors: np.ndarray, path: Path) -> None:
    path.write_bytes(png_bytes(colors))
