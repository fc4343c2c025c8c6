"""A batch's summary: a row for every input, as a table and as a page."""

import itertools
import os
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from thermoskl.io.atomic import write_files, written_files
from thermoskl.report.index import Rows, batch_headline, render_index
from thermoskl.workflow.acceptance import Limits, worst
from thermoskl.workflow.result import page_writer, write_csv

PAGE, TABLE = "index{}.html", "summary{}.csv"
FIRST, LAST = ["recording", "status"], ["finding", "remarks", "error", "report"]


@dataclass(eq=False, repr=False)
class Batch:
    """The result of `process_batch`.

    Attributes
    ----------
    summary : DataFrame
        A row for each source, in their order, as in ``summary.csv``.
    verdict : {"accept", "reject", "cannot tell"} or None
        The worst of the parts' verdicts, or None without limits.
    page : Path
        Of ``index.html``.
    """

    limits: Limits
    rows: Rows = field(default_factory=list)
    sketches: list[str] = field(default_factory=list)
    page: Path = field(init=False)

    @property
    def summary(self) -> pd.DataFrame:
        table = pd.DataFrame(self.rows)
        first = [*FIRST, "verdict", "reason"] if self.limits else FIRST
        figures = [name for name in table if name not in first + LAST]
        table = table.reindex(columns=first + figures + LAST)
        return table.assign(**{name: table[name].astype("string").fillna("") for name in LAST})

    @property
    def verdict(self) -> str | None:
        return worst([row["verdict"] for row in self.rows]) if self.limits else None

    def __str__(self) -> str:
        return batch_headline(self.rows)

    def __repr__(self) -> str:
        return f"<Batch: {self}>"

    def _write(self, folder: Path, title: str | None) -> None:
        """Write the page and the table, under numbered names if their own are taken."""
        page, table = free_names(folder, overwrite=False)
        text = render_index(self.rows, self.sketches, self.limits.describe(), table, title)
        write_table = partial(write_csv, self.summary)
        write_files({page: page_writer(lambda: text), table: write_table}, folder, overwrite=False)
        self.page = folder / page


def free_names(folder: Path, overwrite: bool) -> tuple[str, str]:
    """Return the first names for the page and the table that are free, or will be."""
    replaced = written_files(folder) if overwrite else ()
    for suffix in itertools.chain([""], (f"-{number}" for number in itertools.count(2))):
        names = PAGE.format(suffix), TABLE.format(suffix)
        if not any(os.path.lexists(folder / name) for name in names if name not in replaced):
            break
    return names


def figures(result: Any) -> dict[str, float]:
    """Return a result's main figures, named as the summary's columns."""
    if hasattr(result, "defects"):
        defects, side = result.defects, 1e3 * (result.pixel_size or float("nan"))
        longest, area = max(defects["length"], default=0.0), defects["area"].sum()
        return {
            "n_defects": len(defects),
            "longest_defect": longest,
            "total_area": area,
            "longest_defect_mm": longest * side,
            "total_area_mm2": area * side**2,
            "share_examined": result.examined.mean(),
            "share_blind": result.sensitivity.is_blind[result.sensitivity.part].mean(),
        }
    if hasattr(result, "thinning"):
        low, high = result.least_thickness_bounds
        return {
            "least_thickness_mm": 1e3 * result.least_thickness,
            "lower_bound_mm": 1e3 * low,
            "upper_bound_mm": 1e3 * high,
            "n_thin_areas": len(result.thinning),
            "share_examined": result.examined.mean(),
        }
    return {"n_panes": len(result.panes)} if hasattr(result, "panes") else {}
