"""Folders that version 0.2.0 saved, as today's results."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
import tifffile
from PIL import Image
from shapely.affinity import affine_transform

from thermoskl.core.millimetres import to_millimetres
from thermoskl.detection.guiding.guidance import GuideImages
from thermoskl.detection.measuring.defects import TYPES
from thermoskl.detection.measuring.doubt import Doubt
from thermoskl.detection.sensitivity.result import Sensitivity
from thermoskl.report.content import Provenance, part_suffix
from thermoskl.report.recording import RecordingSummary, StandardImage
from thermoskl.workflow import draft, material_result
from thermoskl.workflow.areas import Area
from thermoskl.workflow.inspection_result import Inspection
from thermoskl.workflow.journal import Journal
from thermoskl.workflow.material_result import MaterialMap
from thermoskl.workflow.summarising import without_frames
from thermoskl.workflow.tapping import PlacedGuide

# The names under which the files are kept that hold what format 1 does not, such as the frames.
EARLIER = {
    "earlier-report.html": "report.html",
    "earlier-map-on-photo.jpg": "map-on-photo.jpg",
    "views.csv": "views.csv",
    "scores.csv": "scores.csv",
}
STANDARD = {
    "lock-in-amplitude": ("Lock-in amplitude", "amplitude"),
    "lock-in-phase": ("Lock-in phase", "rad"),
    **{f"pct-{n}": (f"PCT, component {n}", "score") for n in (1, 2, 3)},
    "ppt-amplitude": ("PPT amplitude", "amplitude"),
    "ppt-phase": ("PPT phase", "rad"),
    "tsr": ("TSR first derivative", "d ln T / d ln t"),
}
COMMAND = "# The command and the inputs' checksums are in earlier-report.html."


def open_old_inspection(
    facts: dict[str, Any], images: dict[str, Any], journal: Journal
) -> Inspection:
    """Add what format 1 lacks: kinds, a depth for each pixel, and a measured sensitivity."""
    found, score, examined = images["found"], images["score"], images["examined"]
    unknown = {"kind": "unknown", "kind_confidence": np.nan, "diffusion_time": np.nan}
    defects = pd.DataFrame(facts["defects"]).assign(**unknown)
    # Its y_mm ran downwards.
    defects["x_mm"], defects["y_mm"] = to_millimetres(
        defects["row"], defects["col"], len(found), facts["pixel_size"] or np.nan
    )
    depths: Any = {
        name: np.array([np.nan, *defects[f"{name}_mm"]], "f4")[found] / 1000
        for name in ("depth", "depth_error")
    }
    # Of what taps are weighed against, the score and the contrasts at some depths are left.
    contrasts, evidence = images["contrasts"], np.nan_to_num(score, nan=-1).astype(np.float32)
    guide = GuideImages(evidence, examined, contrasts, contrasts, examined + np.float16(1e-3), 1)
    marks = journal.folder / "marks.csv"
    words = "name", "pixel_size", "diffusivity", "quantity", "method", "remarks", "unjudged"
    return Inspection(
        **{name: facts[name] for name in words},
        **{
            name: images[name] for name in ("score", "examined", "surroundings", "found", "surface")
        },
        **depths,
        probability=images.get("probability"),
        contrasts=contrasts,
        contrast_depths=images["depths"],
        defects=draft.with_edit_columns(defects.astype(TYPES)),
        curves=pd.DataFrame(facts["curves"]),
        left_out={},
        sensitivity=Sensitivity.unmeasured(examined),
        doubt=facts["doubt"] and Doubt[facts["doubt"]],
        caveats=facts["remarks"],
        is_unfamiliar=bool(facts["unjudged"] and not facts["doubt"]),
        marks=pd.read_csv(marks) if marks.is_file() else None,
        guides=[PlacedGuide.cropped(guide, np.s_[0:, 0:], found.shape)],
        _summaries=_summaries(journal.folder, facts["name"], facts["quantity"], found.shape),
        **_common(journal),
    )


def open_old_window(journal: Journal) -> MaterialMap:
    """Read a window from its maps and outlines. Its curves and its evidence were not kept."""
    folder, rows, pixel_size = journal.folder, [], None
    n_parts = len(list(folder.glob("glass-types*.tif")))
    types, panes, summaries = {}, {}, []
    for suffix in (part_suffix(number + 1, n_parts) for number in range(max(n_parts, 1))):
        features = json.loads((folder / f"panes{suffix}.geojson").read_bytes())["features"]
        rows += [feature["properties"] for feature in features]
        if "area_mm2" in rows[0]:
            pixel_size = float(f"{np.sqrt(rows[0]['area_mm2'] / rows[0]['area']) / 1000:.5g}")
        name, side = rows[-1]["recording"], 1000 * pixel_size if pixel_size else 1
        types[name] = image = tifffile.imread(folder / f"glass-types{suffix}.tif")
        panes[name] = np.zeros(image.shape, int)
        to_pixels = 1 / side, 0, 0, -1 / side, -0.5, len(image) - 0.5
        for feature in features:
            shape = affine_transform(shapely.geometry.shape(feature["geometry"]), to_pixels)
            pixels = Area.drawn(shape, image.shape).pixels
            # Its image left out each pane's rim.
            panes[name][pixels], image[pixels] = feature["id"], feature["properties"]["type"]
        [summary] = _summaries(folder, name, "", image.shape, suffix) or [
            without_frames(name, np.zeros(image.shape), "")
        ]
        summaries.append(summary)
    measures = dict.fromkeys(["confidence", "rise", "decay", "thickness"], float)
    table = pd.DataFrame(rows).astype(measures)
    untyped = {name: (types[name] == -1) & (panes[name] > 0) for name in types}
    glazing = {name: np.isfinite(image) for name, image in types.items()}
    sorting = {"n_clusters_": int(table["type"].max()) + 1, "panes_": panes, "glazing_": glazing}
    return MaterialMap(
        types=types if n_parts > 1 else types[name],
        untyped=untyped if n_parts > 1 else untyped[name],
        panes=material_result.with_edit_columns(table),
        left_out=[],
        pixel_size=pixel_size,
        quantity="",
        _names=list(types),
        _sorting=dict.fromkeys(material_result.KEPT) | sorting,
        _curves=[pd.DataFrame()] * n_parts,
        _summaries=summaries,
        **_common(journal),
    )


def _common(journal: Journal) -> dict[str, Any]:
    files = {new: journal.folder / old for new, old in EARLIER.items()}
    return {
        "identity": journal.old_identity,
        "provenance": Provenance(COMMAND, {}, {}, []),
        "_attachments": {name: file.read_bytes() for name, file in files.items() if file.is_file()},
    }


def _summaries(
    folder: Path, name: str, quantity: str, shape: tuple[int, ...], suffix: str = ""
) -> list[RecordingSummary]:
    """Read a recording's hottest frame and standard images. A mosaic has none."""
    files = {stem: folder / f"{stem}{suffix}.tif" for stem in STANDARD}
    standard = [
        StandardImage(stem, *STANDARD[stem], tifffile.imread(file))
        for stem, file in files.items()
        if file.is_file()
    ]
    if not (standard and (picture := folder / f"surface{suffix}.png").is_file()):
        return []
    with Image.open(picture) as image:
        grey, alpha = np.moveaxis(np.asarray(image.convert("LA"), np.float32), -1, 0)
    hottest = np.where(alpha > 0, grey, np.nan)
    is_whole = all(image.shape == shape for image in (hottest, *(each.values for each in standard)))
    return [without_frames(name, hottest, quantity, standard)] if is_whole else []
