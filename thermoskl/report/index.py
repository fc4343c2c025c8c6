"""A batch's page: a row for each recording, with a link to its report."""

from collections import Counter
from typing import Any
from urllib.parse import quote

import numpy as np

from thermoskl.report import wording
from thermoskl.report.page import render
from thermoskl.report.pictures import data_uri

VERDICTS = ACCEPT, CANNOT_TELL, REJECT = "accept", "cannot tell", "reject"  # from best to worst
OUTCOMES = {ACCEPT: "accepted", REJECT: "rejected", CANNOT_TELL: "could not be judged"}
SKETCH_SIDE = 160  # pixels
SKETCH_COLORS = np.array([(255, 255, 255), (201, 205, 211), (213, 94, 0)], np.uint8)

Rows = list[dict[str, Any]]


def batch_headline(rows: Rows) -> str:
    """Count the outcomes, in one sentence."""
    verdicts = Counter(row.get("verdict") for row in rows)
    n_failed = sum(row["status"] == "failed" for row in rows)
    counts = [f"{verdicts[key]:,} {words}" for key, words in OUTCOMES.items() if verdicts[key]]
    failed = f" ({n_failed:,} failed)" if counts else f", {n_failed:,} failed"
    outcomes = ", ".join(counts) or f"{len(rows) - n_failed:,} done"
    return f"{wording.count(len(rows), 'recording')}: {outcomes}{failed if n_failed else ''}."


def render_index(
    rows: Rows, sketches: list[str], limits: dict[str, str], table: str, title: str | None
) -> str:
    """Return the page. ``table`` is the name of the CSV file beside it."""
    links = [quote(row.get("report", ""), errors="surrogateescape") for row in rows]
    return render(
        "index.html",
        title=title or "Summary of a batch",
        headline=batch_headline(rows),
        entries=list(zip(rows, links, sketches, strict=True)),
        limits=limits,
        table=table,
    )


def sketch(examined: np.ndarray, found: np.ndarray) -> str:
    """Return a small picture of the findings on the examined area, as a data URI."""
    kinds = np.where(found > 0, 2, examined)
    step = -(-max(kinds.shape) // SKETCH_SIDE)
    for axis, size in enumerate(kinds.shape):  # a maximum, so that no small finding drops out
        kinds = np.maximum.reduceat(kinds, np.arange(0, size, step), axis)
    return data_uri(SKETCH_COLORS[kinds], 20_000)
