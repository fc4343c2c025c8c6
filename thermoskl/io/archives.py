"""Nested records and arrays in one ``.npz`` file, which is read without running code from it.

The member ``facts`` is JSON. What JSON lacks is an object with a ``type``: an array by its
member's name, a table, a tuple, a dict, or one of the classes that the caller lists.
"""

import json
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

MAX_BYTES = 4 * 2**30


def write_archive(path: Path, content: Any, version: int, stamp: str) -> None:
    """Write dataclasses, named tuples, enums, tables and arrays.

    The ``stamp`` becomes the zip's comment, which is read without opening any member.
    """
    arrays: dict[str, Any] = {}

    def encode(value: Any) -> Any:
        kind = {"type": type(value).__name__}
        if isinstance(value, Enum):
            return kind | {"name": value.name}
        if isinstance(value, np.ndarray):
            arrays[name := f"array_{len(arrays)}"] = value
            return {"type": "array", "name": name}
        if isinstance(value, pd.DataFrame):
            parts = _split_table(value) | {"attrs": value.attrs}
            return kind | {"fields": {name: encode(part) for name, part in parts.items()}}
        if is_dataclass(value) or hasattr(value, "_fields"):
            names = getattr(value, "_fields", None) or [f.name for f in fields(value) if f.init]
            return kind | {"fields": {name: encode(getattr(value, name)) for name in names}}
        if isinstance(value, dict | tuple):
            items = value.items() if isinstance(value, dict) else value
            return kind | {"items": [encode(item) for item in items]}
        if isinstance(value, list):
            return [encode(item) for item in value]
        return value.item() if isinstance(value, np.generic) else value

    text = json.dumps({"format": version, "content": encode(content)})
    np.savez(path, facts=np.frombuffer(text.encode(), np.uint8), **arrays)
    with zipfile.ZipFile(path, "a") as archive:
        archive.comment = stamp.encode()


def read_facts(archive: Any) -> dict[str, Any]:
    """Return the JSON of a file that `numpy.load` has opened, unless the file is too large."""
    if sum(entry.file_size for entry in archive.zip.infolist()) > MAX_BYTES:
        raise ValueError("it unpacks to over 4 GB")
    return json.loads(archive["facts"].tobytes())


def decode(content: Any, arrays: Mapping[str, np.ndarray], classes: Iterable[type]) -> Any:
    """Build what `write_archive` was given, from the ``content`` of its facts."""
    builders: dict[str, Any] = {each.__name__: each for each in (*classes, dict, tuple)}
    builders["DataFrame"] = _join_table

    def build(value: Any) -> Any:
        if isinstance(value, list):
            return [build(item) for item in value]
        if not isinstance(value, dict):
            return value
        if value["type"] == "array":
            return arrays[value["name"]]
        builder = builders[value["type"]]
        if "fields" in value:
            return builder(**{name: build(item) for name, item in value["fields"].items()})
        if "items" in value:
            return builder(build(value["items"]))
        return builder[value["name"]]

    return build(content)


def _split_table(table: pd.DataFrame) -> dict[str, list]:
    def plain(column: Any) -> Any:
        if column.dtype.kind in "biuf":
            return column.to_numpy()
        return column.tolist() or np.array([], str)

    index = table.index
    return {
        "columns": [(name, plain(column)) for name, column in table.items()],
        "index": [(name, plain(index.get_level_values(n))) for n, name in enumerate(index.names)],
    }


def _join_table(columns: list, index: list, attrs: dict) -> pd.DataFrame:
    table = pd.DataFrame(dict(columns))
    names, levels = zip(*index, strict=True)
    rows = pd.MultiIndex.from_arrays(levels, names=names)
    table.index, table.attrs = rows if len(names) > 1 else rows.get_level_values(0), attrs
    return table
