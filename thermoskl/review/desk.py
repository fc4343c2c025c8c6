"""The result under review, and the library's call behind each action of the page."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import urlencode

import numpy as np
from PIL import Image

from thermoskl.core.errors import ParameterError
from thermoskl.io.atomic import staging_folder
from thermoskl.report.pictures import png_bytes
from thermoskl.review.display import MAP, Findings, Panes
from thermoskl.workflow.edits import Edit
from thermoskl.workflow.journal import Journal
from thermoskl.workflow.material_result import MaterialMap
from thermoskl.workflow.photo import Photo
from thermoskl.workflow.reopening import load_inspection

# The methods of a result that the page may call. The rest of its actions are the desk's own.
EDITS = (
    "add", "annotate", "confirm", "drop", "redraw", "remove_tap", "restore", "set_details",
    "set_kind", "set_type", "tap",
)  # fmt: skip
WRITING = ("annotate", "set_details")
NO_NEW_MAP = (*WRITING, "align_photo", "set_kind")
POINTS = ("defective", "sound", "pairs")  # The library would take text there for a file's path.
LEAST_PAIRS = 4
NOT_FOUND = "The map cannot be found in the photograph beyond doubt. Click four pairs of points."
PHOTOGRAPH, UPLOAD = "Photograph", "Upload"


@dataclass
class Picking:
    """A photograph, and the rows of (x, y, photo_x, photo_y) that are picked in it so far."""

    name: str
    pixels: np.ndarray
    pairs: list[list[float]] = field(default_factory=list)
    is_aligned: bool = False


class Desk:
    """Holds a folder's result. Every edit is in the folder's journal before it is shown."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.journal = folder, Journal(folder)
        self.result: Any = load_inspection(folder)
        self.display = Panes() if isinstance(self.result, MaterialMap) else Findings()
        self.revision = 0
        self._parts = range(len(self.result.part_names))
        self._layers = [self.result.layers(part) for part in self._parts]
        self._scales = [self.display.scales(self.result, part) for part in self._parts]
        self._pickings = [self._picking(part) for part in self._parts]
        self._writing: tuple[object, Any] = None, None  # a field, and the result before its text
        self._undone: list[Edit] = []  # the last one first

    def act(self, action: str, values: dict[str, Any]) -> dict[str, Any]:
        """Do what the page asks, and return what it should then show."""
        if any(isinstance(values.get(name), str) for name in POINTS):
            raise ValueError("Points must be rows of numbers.")
        own: dict[str, Callable[..., None]] = {"photo": self._open_photo, "align": self._align}
        if action in EDITS:
            self._edit(action, values)
        elif action in own:
            own[action](**values)
        elif action == "undo":
            self._keep(self.result.undo(), [*self.result.edits[-1:], *self._undone])
        elif action == "redo":
            self._keep(self.result._with(self._undone[:1]), self._undone[1:])
        elif action in ("save", "finish"):
            self.journal.record(self.result)  # This fails if a new analysis has taken the folder.
            if action == "save" or not self.journal.is_saved:
                self.result.save(self.folder, overwrite=True)
        else:
            raise ValueError(f"There is no action {action!r}.")
        self.revision += 1
        return self.state()

    def state(self) -> dict[str, Any]:
        result = self.result
        return self.display.whole(result) | {
            "revision": self.revision,
            "undone": list(map(str, self._undone)),
            "isSaved": self.journal.is_saved,
            "parts": [self.display.part(result, n) | self._pictures(n) for n in self._parts],
        }

    def spot(self, part: str, x: str, y: str) -> dict[str, Any]:
        return self.display.spot(self.result, int(part), float(x), float(y))

    def on_photo(self, part: str) -> dict[str, Any]:
        picking = self._pickings[int(part)]
        is_aligned = picking and picking.is_aligned
        return {"rings": self.display.on_photo(self.result, int(part)) if is_aligned else []}

    def picture(self, part: str, title: str, version: str) -> tuple[str, bytes]:
        """Return a picture's type and its bytes. The ``version`` is for the browser's cache."""
        if title == MAP:
            pixels = self.result.map_colors(int(part))
        elif title == UPLOAD and (picking := self._pickings[int(part)]):
            pixels = picking.pixels
        else:
            pixels = self._layers[int(part)][title]
        if pixels.shape[2] == 4:
            return "image/png", png_bytes(pixels)
        Image.fromarray(pixels).save(buffer := io.BytesIO(), "jpeg", quality=92)
        return "image/jpeg", buffer.getvalue()

    def _edit(self, action: str, values: dict[str, Any]) -> None:
        # Text arrives as it is typed, and all that goes into one field in a row is one edit.
        place = action, sorted(values), [values.get(key) for key in ("number", "pane", "part")]
        is_continued = action in WRITING and place == self._writing[0]
        before = self._writing[1] if is_continued else self.result
        self._keep(getattr(before, action)(**values))
        self._writing = place, before if action in WRITING else None

    def _keep(self, result: Any, undone: Sequence[Edit] = ()) -> None:
        self.journal.record(result)
        old, self.result = self.result, result
        self._writing, self._undone = (None, None), list(undone)
        for part in self._parts:
            if _photo(result, part) is not _photo(old, part):
                self._layers[part] = result.layers(part)
                self._pickings[part] = self._picking(part)

    def _open_photo(self, part: str, name: str, data: bytes) -> None:
        name = PurePath(name).name
        with staging_folder(self.folder) as staging:
            (path := staging / "photograph").write_bytes(data)
            try:
                photo = Photo.open(path, None)
            except ValueError as error:
                raise ValueError(str(error).replace(path.name, name, 1)) from None
        assert photo is not None
        self._pickings[int(part)] = Picking(name, photo.pixels)

    def _align(self, part: int, pairs: list[list[float]] | None) -> None:
        if (picking := self._pickings[part]) is None:
            raise ValueError("Choose a photograph first.")
        # Pairs that are refused stay, so that the wrong one can be moved.
        picking.pairs, picking.is_aligned = pairs or [], False
        if pairs is None or len(pairs) >= LEAST_PAIRS:
            try:
                self._keep(self.result.align_photo(picking.pixels, pairs, part, picking.name))
            except ParameterError as error:
                # The library's own remedy names options, which the page does not have.
                raise error if pairs else ValueError(NOT_FOUND) from None

    def _picking(self, part: int) -> Picking | None:
        if (photo := _photo(self.result, part)) is None:
            return None
        latest = [e.values for e in reversed(self.result.edits) if e.action == "align_photo"]
        pairs: Any = next((values["points"] for values in latest if values["part"] == part), [])
        return Picking(photo.name, photo.pixels, pairs, is_aligned=True)

    def _pictures(self, part: int) -> dict[str, Any]:
        """Return the pictures' addresses, each of which changes when its picture does."""

        def url(title: str, version: object) -> str:
            return f"picture?{urlencode({'part': part, 'title': title, 'version': version})}"

        result, scales = self.result, self._scales[part]
        versions = dict.fromkeys([MAP, *self._layers[part]], 0)
        versions[MAP] = hash(tuple(e.json for e in result.edits if e.action not in NO_NEW_MAP))
        if aligned := _photo(result, part):
            versions[PHOTOGRAPH] = hash(aligned.matrix.tobytes())
        pictures = [
            {"title": title, "url": url(title, version), "scale": scales.get(title)}
            for title, version in versions.items()
        ]
        if (picking := self._pickings[part]) is None:
            return {"pictures": pictures, "photo": None}
        height, width = picking.pixels.shape[:2]
        sample = picking.pixels[:: height // 50 + 1].tobytes()
        photo = {"url": url(UPLOAD, hash(sample)), "width": width, "height": height}
        verdict = aligned.describe(result.pixel_size) if picking.is_aligned else ""
        return {"pictures": pictures, "photo": photo | {"pairs": picking.pairs, "verdict": verdict}}


def _photo(result: Any, part: int) -> Any:
    return result.photos[part] if result.photos else None
