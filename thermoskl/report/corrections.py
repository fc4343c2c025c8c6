"""Which findings a person changed, and how."""

from dataclasses import replace
from textwrap import shorten
from typing import Any

from thermoskl.report import wording
from thermoskl.report.content import CHANGED, Evidence, Report
from thermoskl.report.kinds import NAMES, WORDS

OUTLINES = {"drawn": "Drawn by hand", "redrawn": "Redrawn by hand", "taps": "Outlined by taps"}
MAX_LISTED = 100  # edits, and dropped findings, in the page


def changes_to_defect(defect: Any) -> dict[str, str]:
    """Return what was done to a row of the defects, each with what the analysis had said."""
    changes = {OUTLINES[defect.outline]: ""} if defect.outline in OUTLINES else {}
    if defect.automatic_kind not in ("", defect.kind):
        changes["Kind set by hand"] = WORDS[defect.automatic_kind].one
    if defect.confirmed and defect.outline not in ("drawn", "redrawn"):
        changes["Confirmed"] = ""
    return changes


def changes_to_pane(pane: Any) -> dict[str, str]:
    """Return the same for a row of the panes."""
    if pane.type == pane.automatic_type:
        return {"Confirmed": ""} if pane.confirmed else {}
    was = f"type {pane.automatic_type}" if pane.automatic_type >= 0 else "no type"
    return {"Type set by hand": was}


def with_corrections(report: Report) -> Report:
    """Name the changed findings under the headline, and list the edits in a section."""
    sentences = []
    for panel in report.panels:
        where = f" in {panel.name}" if len(report.panels) > 1 else ""
        for change in dict.fromkeys(change for row in panel.rows for change in row.changes):
            numbers = sorted(row.number for row in panel.rows if change in row.changes)
            sentences.append(f"{change}{where}: {wording.numbers(numbers)}.")
    if sentences:
        sentences.append(f"Each has a {CHANGED} on the map and in the table.")
    table = []
    if (dropped := report.dropped) is not None and len(dropped):
        sentences.append(f"Dropped, and in no total: {wording.numbers(dropped['defect'])}.")
        table = [["Dropped", "Kind", wording.position_heading(report.pixel_size), "Area", "Note"]]
        table += [_cells(row, report) for row in dropped.head(MAX_LISTED).itertuples()]
    if not sentences:
        return report
    edits = " ".join(shorten(edit, 200) for edit in report.edits[-MAX_LISTED:])
    which = f"The last {MAX_LISTED} edits" if len(report.edits) > MAX_LISTED else "The edits"
    text = f"The automatic result is kept beside this report. {which}, in order: {edits}"
    return replace(
        report,
        finding=[" ".join(["A person corrected this map.", *sentences]), *report.finding],
        evidence=[Evidence("Corrections", text, table, {}), *report.evidence],
    )


def _cells(defect: Any, report: Report) -> list[str]:
    height = len(report.panels[0].regions)
    return [
        f"No. {defect.defect}",
        NAMES[defect.kind],
        wording.position(defect.row, defect.col, height, report.pixel_size),
        wording.area(defect.area, report.pixel_size),
        shorten(": ".join(filter(None, [defect.name, defect.note])), 1000),
    ]
