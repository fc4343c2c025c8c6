"""The list of edits in a folder of results."""

import hashlib
import itertools
import json
import os
import shutil
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from thermoskl.io.atomic import atomic_path
from thermoskl.io.checksums import file_checksum
from thermoskl.workflow.edits import SENTENCES, Edit

FILE, EDITS = "inspection.npz", "edits.json"
OLD_WINDOW = "panes.csv"  # version 0.2.0 wrote no archive for a window


class Journal:
    """A folder's ``edits.json``, which is written far more quickly than its other files.

    `load_inspection` applies the edits that are recorded, whether or not a save has followed.
    The file is the user's own work, so a new analysis never removes it.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser()
        self.path = self.folder / EDITS

    def record(self, result: Any) -> None:
        """Keep a result's edits, so that they outlast this process and a loss of power."""
        if not self.holds(result.identity):
            raise ValueError(f"{self.folder} holds another result, so the edits cannot go there.")
        self.write(result, is_saved=False)

    @property
    def is_saved(self) -> bool:
        """Whether the folder's files show the edits that are recorded."""
        stored = self._read()
        is_own = stored and self.holds(stored["result"])
        return not is_own or stored["digest"] == stored["saved"]

    @property
    def is_current(self) -> bool:
        """Whether the folder's archive is of today's format."""
        return self._stamp() is not None

    def holds(self, identity: str) -> bool:
        """Tell whether the folder's automatic result is this one."""
        return identity == (self._stamp() or self.old_identity)

    @property
    def old_identity(self) -> str | None:
        """What tells a result of version 0.2.0 from others, also once it is saved again."""
        paths = [self.folder / name for name in (FILE, OLD_WINDOW)]
        return next((file_checksum(path) for path in paths if path.is_file()), None)

    def _stamp(self) -> str | None:
        with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(self.folder / FILE) as archive:
            return archive.comment.decode(errors="replace") or None
        return None

    def edits(self, identity: str) -> list[Edit]:
        """Return the edits of a result, which are none if the file holds those of another."""
        if not (stored := self._read()) or stored["result"] != identity:
            return []
        try:
            return [Edit(**each | {"numbers": tuple(each["numbers"])}) for each in stored["edits"]]
        except (TypeError, KeyError) as error:
            raise self.damaged(error) from error

    def write(self, result: Any, is_saved: bool) -> None:
        """Replace the list. If it has edits that the result has never had, it is set aside."""
        stored, identity, edits = self._read(), result.identity, result.edits
        is_known = {json.dumps(entry) for entry in stored.get("edits", [])} <= result._known_edits
        if stored and not (stored["result"] == identity and is_known):
            if stored["edits"]:
                names = (self.folder / f"edits-replaced-{n}.json" for n in itertools.count(1))
                shutil.copyfile(self.path, next(name for name in names if not name.exists()))
            stored["saved"] = stored["saved"] if stored["result"] == identity else ""
        if not (edits or stored):
            return
        lines = ",\n".join(edit.json for edit in edits)
        digest = hashlib.sha256(lines.encode()).hexdigest() if edits else ""
        saved = digest if is_saved else stored.get("saved", "")
        head = json.dumps({"format": 1, "result": identity, "digest": digest, "saved": saved})
        with atomic_path(self.path) as partial, partial.open("w") as file:
            file.write(f'{head[:-1]}, "edits": [\n{lines}\n]}}\n')
            file.flush()
            os.fsync(file.fileno())

    def _read(self) -> dict[str, Any]:
        if not self.path.exists():
            return {}
        try:
            stored = json.loads(self.path.read_bytes())
            actions = {entry["action"] for entry in stored["edits"]}
            if stored["format"] != 1 or not actions <= set(SENTENCES):
                raise ValueError("a later version of thermoskl wrote it")
            return {name: stored[name] for name in ("result", "digest", "saved", "edits")}
        except (ValueError, TypeError, KeyError) as error:
            raise self.damaged(error) from error

    def damaged(self, cause: Exception) -> ValueError:
        return ValueError(
            f"{self.path} cannot be used ({cause}). Move it away to have the automatic result."
        )
