"""Opening a folder of results again, without its recordings."""

import os
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from thermoskl.detection.guiding.guidance import GuideImages
from thermoskl.detection.measuring.doubt import Doubt
from thermoskl.detection.measuring.spot_curves import SpotCurves
from thermoskl.detection.sensitivity.construction import FarSide
from thermoskl.detection.sensitivity.result import Sensitivity
from thermoskl.io.archives import decode, read_facts
from thermoskl.io.atomic import written_files
from thermoskl.mural.protocol_result import ProtocolResult
from thermoskl.placement.alignment import Alignment
from thermoskl.placement.lens import Lens, Warp
from thermoskl.report.content import Provenance
from thermoskl.report.photo import AlignedPhoto
from thermoskl.report.recording import RecordingSummary, StandardImage
from thermoskl.workflow.acceptance import Limits
from thermoskl.workflow.correctable import FORMAT
from thermoskl.workflow.inspection_result import Inspection
from thermoskl.workflow.journal import FILE, OLD_WINDOW, Journal
from thermoskl.workflow.material_result import MaterialMap
from thermoskl.workflow.mosaic_result import Mosaic
from thermoskl.workflow.old_folders import EARLIER, open_old_inspection, open_old_window
from thermoskl.workflow.tapping import PlacedGuide

# The only classes that an archive can name. Their fields are the stored format.
CLASSES = (
    AlignedPhoto, Alignment, Doubt, FarSide, GuideImages, Inspection, Lens, Limits, MaterialMap,
    Mosaic, PlacedGuide, ProtocolResult, Provenance, RecordingSummary, Sensitivity,
    SpotCurves, StandardImage, Warp,
)  # fmt: skip
DAMAGE = (
    ValueError,
    TypeError,
    LookupError,
    EOFError,
    FileNotFoundError,
    zipfile.BadZipFile,
    zlib.error,
)


def load_inspection(folder: str | os.PathLike[str]) -> Any:
    """Open a saved result again, to look at it, correct it and save it anew.

    The recording is not needed. Nothing in the folder is run as code. See :doc:`/corrections`.

    Parameters
    ----------
    folder : path
        As written by ``save``, or by ``thermoskl inspect`` or ``thermoskl materials``.

    Returns
    -------
    Inspection, Mosaic or MaterialMap
        With all the edits that the folder holds, and without its recording and its model.

    Examples
    --------
    >>> import tempfile, thermoskl as tk
    >>> wall = tk.datasets.make_mural((64, 64), 100, random_state=0).recording
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     page = tk.inspect_recording(wall).drop(2).save(folder)
    ...     tk.load_inspection(folder).defects["defect"].tolist()
    [1, 3]
    """
    journal = Journal(folder)
    paths = [journal.folder / name for name in (FILE, OLD_WINDOW)]
    if not (path := next(filter(Path.is_file, paths), None)):
        if not journal.folder.is_dir():
            raise FileNotFoundError(f"{journal.folder} is no folder.")
        raise ValueError(
            f"{journal.folder} holds no {FILE}, so it is no saved map of defects or of glass. For "
            "a batch, give the folder of one of its recordings."
        )
    try:
        result = _read(path, journal)
    except DAMAGE as error:
        message = f"{path} cannot be used ({error}). Inspect the recording again."
        raise ValueError(message) from error
    names = {"model.skops", *EARLIER} & set(written_files(journal.folder))
    kept = {name: (journal.folder / name).read_bytes() for name in sorted(names)}
    result = replace(result, _attachments=kept | result._attachments)
    edits = journal.edits(result.identity)
    try:
        return result._with(edits)
    except (*DAMAGE, OSError, MemoryError) as error:
        raise journal.damaged(error) from error


def _read(path: Path, journal: Journal) -> Any:
    if path.name == OLD_WINDOW:
        return open_old_window(journal)
    with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
        facts = read_facts(archive)
        if facts["format"] == 1:
            return open_old_inspection(facts, dict(archive), journal)
        if facts["format"] != FORMAT:
            raise ValueError("a later version of thermoskl wrote it")
        return decode(facts["content"], archive, CLASSES)
