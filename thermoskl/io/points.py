"""Small tables of positions, as people type them or spreadsheets save them."""

import codecs
import csv
import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from thermoskl.core.errors import ParameterError

MAX_BYTES = 1_000_000
# The words that name each kind of column, and those that say that it does not hold pixels.
HEADINGS = {
    "x": {"x", "col", "column", "spalte", "colonne", "colonna", "columna"},
    "y": {"y", "row", "zeile", "ligne", "riga", "fila"},
    "view": {"view", "file", "recording"},
}
PIXELS = {"px", "pixel", "pixels"}
OTHER_UNIT = re.compile(r"[mcµμu]?m|(milli|centi)?met(re|er)s?|in|inch(es)?|ft|feet|%|percent")
# A separator of thousands that cannot be a decimal mark, as in 1,620.5 or 1'620.
GROUPED = re.compile(r"-?\d{1,2}(['\xa0\u202f]|\.(?=...,)|,(?=...\.))\d{3}([.,]\d+)?")

Rows = dict[int, list[Any]]  # by their numbers, from 1


def read_positions(given: Any, parameter: str, columns: list[str]) -> pd.DataFrame:
    """Return rows from a CSV file or from Python, with pixels in all but the columns of views.

    With a header, its headings choose the ``columns``. Without, they are in this order. No row
    of the table is passed over: one that cannot be read is an error.
    """
    try:
        return _table(_rows(given), columns)
    except (ValueError, csv.Error) as error:
        cause = str(error).replace("$", "")
        message = f"Each row of ${parameter} must hold {', '.join(columns)}; {cause}."
        raise ParameterError(message, **{parameter: ...}) from None


def _rows(given: Any) -> Rows:
    if isinstance(given, str | PathLike):
        return _read_rows(Path(given).expanduser())
    if not isinstance(given, pd.DataFrame):
        return {n: np.array(row, object).ravel().tolist() for n, row in enumerate(given, 1)}
    header = {0: list(given.columns)} if all(isinstance(name, str) for name in given) else {}
    return header | dict(enumerate(given.to_numpy().tolist(), 1))


def _read_rows(path: Path) -> Rows:
    """Split a file at the separator that gives the most rows with a pair of numbers."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path.name} is over 1 MB, which is too large")
    data = path.read_bytes()
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    lines = data.decode("utf-16" if is_wide else "utf-8-sig", "replace").splitlines()
    # numpy.savetxt writes its header as a comment, whose mark must not count as a cell.
    lines = [re.sub("^# (?=[a-z])", "#", line) for line in lines]

    def split(separator: str) -> Rows:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        cells = ([cell.strip() for cell in row] for row in rows)
        return {number: row for number, row in enumerate(cells, 1) if any(row)}

    def merit(rows: Rows) -> tuple[int, int, bool]:
        numbers = [sum(map(_is_number, row)) for row in rows.values()]
        is_split = any(len(row) > 1 for row in rows.values())
        return sum(count > 1 for count in numbers), sum(map(bool, numbers)), is_split

    return max(map(split, ";\t|, "), key=merit)  # the comma comes late, as it may be a decimal mark


def _table(rows: Rows, columns: list[str]) -> pd.DataFrame:
    numeric = [name for name in columns if not name.endswith("view")]
    header, places, start = _find_header(rows, columns)
    records = []
    for number, row in rows.items():
        if number <= start:
            continue
        filled = [cell for cell in row if cell != ""]
        if header:
            record = {name: row[at] if at < len(row) else "" for name, at in places.items()}
            fits = not any(cell != "" for cell in row[len(header) :])
        else:
            record, fits = dict(zip(columns, filled, strict=False)), len(filled) == len(columns)
        if fits and all(_is_number(record[name]) for name in numeric):
            records.append(record)
        elif not _is_comment(row) and (header or records or not _is_title(filled)):
            problem = f"row {number} holds {', '.join(map(repr, row))[:100]}"
            if not (header or records or any(map(_is_number, filled))):
                problem += ", which are neither numbers nor those headings"
            raise ValueError(problem)
    if not records:
        raise ValueError("there are no rows")
    table = pd.DataFrame(records, dtype=object)[columns]
    if any("\ufffd" in str(cell) for cell in table.to_numpy().flat):
        raise ValueError("a view's name is not in UTF-8. Save the file as CSV UTF-8")
    _require_one_decimal_mark([c for c in table[numeric].to_numpy().flat if isinstance(c, str)])
    table[numeric] = table[numeric].map(_number)
    return table


def _find_header(rows: Rows, columns: list[str]) -> tuple[list[Any], dict[str, int], int]:
    """Return the header, each column's place in it and its row's number; or none of them."""
    for number, row in rows.items():
        if sum(map(_is_number, row)) > 1:
            break
        if places := _places([str(cell) for cell in row], columns):
            return row, places, number
    return [], {}, -1


def _places(header: list[str], columns: list[str]) -> dict[str, int]:
    """Give each column the heading that names it best. Equal ones are taken in their order."""
    words = [_words(heading) for heading in header]
    qualifiers = {name.split("_")[0] for name in columns if "_" in name}
    places: dict[str, int] = {}
    for kind, synonyms in HEADINGS.items():
        names = [name for name in columns if name.split("_")[-1] == kind]
        free = [at for at in range(len(header)) if at not in places.values() and header[at]]
        named = [at for at in free if words[at] & synonyms]
        if kind == "view" and not named and len(free) == len(names):
            named = free
        if len(named) < len(names):
            return {}
        extras = {at: len(words[at] - synonyms - qualifiers - PIXELS) for at in named}
        ranked = sorted(named, key=extras.__getitem__)
        best, rest = ranked[: len(names)], ranked[len(names) :]
        if best and rest and extras[rest[0]] == extras[best[-1]]:
            raise ValueError(f"both {header[best[-1]]!r} and {header[rest[0]]!r} could be {kind}")
        best.sort(key=lambda at: (bool(words[at] & qualifiers), "thermal" not in words[at], at))
        places |= dict(zip(names, best, strict=True))
    for at in places.values():
        if not words[at] & PIXELS and any(map(OTHER_UNIT.fullmatch, words[at])):
            raise ValueError(
                f"{header[at]!r} is not in pixels. Count pixels from the top left corner"
            )
    return places


def _words(heading: str) -> set[str]:
    """Split "Photo X (px)", "photo_x" or "photoX" into words."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", heading).lower()
    return {word.replace("foto", "photo") for word in re.findall(r"[^\W\d_]+|%", spaced)}


def _is_comment(row: list[Any]) -> bool:
    """A spreadsheet's errors, such as #REF!, are not comments."""
    return bool(re.match(r"#(\s|$|[A-Z]?[a-z])", str(row[0]))) if row else False


def _is_title(cells: list[Any]) -> bool:
    """A title is one cell that starts with a word, and does not end in a pair of numbers."""
    title = r"(?!.*\d[;,|\s]+-?[\d.]+$)[^\W\d]{2}"
    return len(cells) == 1 and bool(re.match(title, str(cells[0])))


def _require_one_decimal_mark(cells: Sequence[str]) -> None:
    """Refuse a number such as 1,234, unless other cells show that its mark is the decimal one."""
    is_open = [bool(re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", cell)) for cell in cells]
    clear = "".join(cell for cell, doubt in zip(cells, is_open, strict=True) if not doubt)
    for cell, doubt in zip(cells, is_open, strict=True):
        if doubt and ("," in cell) != ("," in clear):
            raise ValueError(f"{cell!r} may be in thousands. Write it without that separator")


def _number(cell: Any) -> float:
    if isinstance(cell, str):
        if grouped := GROUPED.fullmatch(cell):
            cell = cell.replace(grouped[1], "")
        cell = cell.replace(",", ".").replace("\N{MINUS SIGN}", "-").removesuffix("px")
    return float(cell)


def _is_number(cell: Any) -> bool:
    try:
        return bool(np.isfinite(_number(cell)))
    except (ValueError, TypeError):
        return False
