"""What became of the user's taps and scribbles."""

from dataclasses import replace
from typing import Any

import pandas as pd

from thermoskl.detection.guiding.guided import AGREES, CONTRADICTED, FOLLOWED
from thermoskl.report import wording
from thermoskl.report.content import Evidence, Pin, Report

MAX_NAMED, MAX_LISTED = 10, 100  # marks in a sentence, and in the page
KINDS = ("sound", "defective")  # by label
OUTCOMES = {
    AGREES: "agreed with the recording",
    FOLLOWED: "corrected the map",
    CONTRADICTED: "contradicted by the recording",
}
VERDICTS = {
    CONTRADICTED: ("Contradicted: it shows a defect", "Contradicted: it shows no defect"),
    FOLLOWED: ("Corrected: a finding was dropped", "Corrected: a defect was added"),
    AGREES: ("Agrees", "Agrees"),
}


def marks_summary(marks: pd.DataFrame) -> str:
    """Say in a line what became of the marks."""
    counts = marks["verdict"].value_counts()
    outcomes = [f"{counts[key]:,} {words}" for key, words in OUTCOMES.items() if key in counts]
    return f"{wording.count(len(marks), 'mark')}: {', '.join(outcomes)}."


def contradictions(marks: pd.DataFrame | None) -> list[str]:
    """Return a sentence that names the contradicted marks, if there are any."""
    if marks is None or (wrong := marks[marks["verdict"] == CONTRADICTED]).empty:
        return []
    names = [
        f"M{mark.mark}, {KINDS[mark.label]}, at x = {mark.col}, y = {mark.row} pixels"
        for mark in wrong.head(MAX_NAMED).itertuples()
    ]
    more = f"; and {len(wrong) - MAX_NAMED} more" if len(wrong) > MAX_NAMED else ""
    return [
        f"The recording contradicts {wording.count(len(wrong), 'mark')}: {'; '.join(names)}{more}."
    ]


def with_marks(report: Report, marks: pd.DataFrame) -> Report:
    """Put the marks on the map, and add their table and their score."""
    if marks.empty:
        return report
    order = marks["verdict"].map(list(VERDICTS).index).argsort(kind="stable")
    listed = list(marks.iloc[order].head(MAX_LISTED).itertuples())
    pins = [
        Pin(f"M{mark.mark}", mark.row, mark.col, KINDS[mark.label], mark.verdict == CONTRADICTED)
        for mark in listed
    ]
    evidence = Evidence(
        "The marks",
        f"{marks_summary(marks)} A contradicted mark changes nothing, so check that spot again: "
        "the mark may be misplaced, or the defect too deep or small for the recording. The last "
        "column tests the map, and not the mark: it says whether a map that was made without that "
        "mark already shows the same there. The table is in marks.csv.",
        [
            ["Mark", "x, y (px)", "Given as", "The recording", "The map without it"],
            *map(_cells, listed),
        ],
        {},
    )
    return replace(
        report,
        panels=[replace(panel, pins=pins) for panel in report.panels],
        evidence=[evidence, *report.evidence],
        figures=report.figures | {"Marks": f"{len(marks):,}"},
    )


def _cells(mark: Any) -> list[str]:
    return [
        f"M{mark.mark}",
        f"{mark.col:.0f}, {mark.row:.0f}",
        KINDS[mark.label].capitalize(),
        VERDICTS[mark.verdict][mark.label],
        "The same" if mark.held_out else "Different",
    ]
