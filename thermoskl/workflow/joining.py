"""Placing views in one plane, and merging their maps and tables so each defect counts once."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.spatial.distance import cdist

from thermoskl.detection.guiding.marks import SLACK
from thermoskl.detection.measuring.defects import (
    TYPES,
    add_millimetres,
    border_of,
    geometry,
    join_curves,
)
from thermoskl.detection.network.findings import MIN_AREA, label_regions
from thermoskl.detection.sensitivity.construction import FarSide
from thermoskl.detection.sensitivity.result import Sensitivity
from thermoskl.placement.geometry import move, resizing
from thermoskl.placement.layout import Layout, place_views
from thermoskl.placement.lens import Warp
from thermoskl.placement.pictures import Picture
from thermoskl.placement.plane import Footprint, blend
from thermoskl.placement.ties import Tie
from thermoskl.workflow.draft import AUTOMATIC
from thermoskl.workflow.joined_curves import join_spot_curves
from thermoskl.workflow.saved_inspection import SavedInspection

FURTHEST = 5  # times a view's side: a point that is further out comes from a mistake


def find_poses(
    views: Sequence[SavedInspection], given: Sequence[Tie]
) -> tuple[Layout, float | None]:
    """Return the views' poses in a plane, and the size of that plane's pixels if it is known."""
    sizes = [view.pixel_size for view in views if view.pixel_size]
    pixel_size = float(np.median(sizes)) if sizes else None
    side = max(max(view.surface.shape) for view in views)
    if any(np.abs([tie.points, tie.other_points]).max() > FURTHEST * side for tie in given):
        raise ValueError("The views would lie far apart. Give their places in pixels.")
    pictures, zooms = [], []
    for view in views:
        surface = image = view.surface
        if view.pixel_size and pixel_size and (zoom := view.pixel_size / pixel_size) != 1:
            if not 0.2 < zoom < 5:
                raise ValueError(
                    f"The pixels of {view.name} differ too much in size from the others'."
                )
            image = cv2.resize(surface, None, fx=zoom, fy=zoom)
        pictures.append(Picture(image))
        zooms.append(resizing(surface.shape, image.shape))
    ties = [
        tie._replace(
            points=move(zooms[tie.first], tie.points),
            other_points=move(zooms[tie.second], tie.other_points),
        )
        for tie in given
    ]
    layout = place_views(pictures, ties)
    return layout._replace(poses=layout.poses @ zooms), pixel_size


def join_views(
    views: Sequence[SavedInspection], warps: Sequence[Warp], pixel_size: float | None
) -> SavedInspection:
    """Blend the views' maps. One that cannot be judged lends only its surface, unless none can."""
    footprints, shape = [Footprint(warp) for warp in warps], warps[0].target.shape
    surfaces = [view.surface for view in views]
    seen = [place.weights(np.isfinite(s)) for place, s in zip(footprints, surfaces, strict=True)]
    surface = blend(footprints, surfaces, seen, shape)
    surroundings, part = np.zeros((2, *shape), bool)
    for place, view in zip(footprints, views, strict=True):
        surroundings[place.box] |= place.labels(view.surroundings)
        part[place.box] |= place.labels(view.sensitivity.part)

    kept = [n for n, view in enumerate(views) if not view.unjudged] or range(len(views))
    remarks = [
        f"{view.name} cannot be judged{'' if n in kept else ' and is left out'}: "
        f"it is {view.unjudged}."
        for n, view in enumerate(views)
        if n not in kept or (view.unjudged and not views[0].doubt)
    ]
    name = f"{views[0].name} to {views[-1].name}" if len(views) > 1 else views[0].name
    spots = join_spot_curves(views, warps)
    views, footprints = [views[n] for n in kept], [footprints[n] for n in kept]
    warps = [warps[n] for n in kept]
    weights = [place.weights(view.examined) for place, view in zip(footprints, views, strict=True)]
    score = blend(footprints, [view.score for view in views], weights, shape)
    decided = _join_decisions(views, footprints, shape)
    if decided is not None:  # a person's word on one view holds against the others
        score = np.where((decided != 0) & np.isfinite(score), decided, score)
    examined, depths = np.isfinite(score), views[0].contrast_depths
    contrasts = [
        blend(footprints, [view.contrasts_at(depths[[n]])[0] for view in views], weights, shape)
        for n in range(len(depths))
    ]
    found, sources = _number_defects(score > 0, views, footprints, weights)
    # Without a finding, the tables still have their columns.
    empty = views[0].defects[:0], views[0].curves[:0]
    defects, curves = _tables(found, score, sources) if sources else empty
    known = [
        weight * place.labels(np.isfinite(view.depth))
        for view, place, weight in zip(views, footprints, weights, strict=True)
    ]
    depth, depth_error = (
        np.where(
            found > 0,
            blend(footprints, [getattr(view, name) for view in views], known, shape),
            np.nan,
        )
        for name in ("depth", "depth_error")
    )
    return SavedInspection(
        probability=None if any(v.probability is None for v in views) else (score + 1) / 2,
        score=score,
        examined=examined,
        surroundings=surroundings & ~examined,
        found=found,
        defects=add_millimetres(defects, len(found), pixel_size),
        curves=curves,
        depth=depth,
        depth_error=depth_error,
        left_out={},
        pixel_size=pixel_size,
        diffusivity=next((view.diffusivity for view in views if view.diffusivity), None),
        sensitivity=_join_sensitivity(views, footprints, weights, part, pixel_size),
        doubt=views[0].doubt,
        name=name,
        surface=surface,
        contrasts=np.nan_to_num(contrasts).astype(np.float16),
        contrast_depths=depths,
        quantity=views[0].quantity,
        method=" ".join(dict.fromkeys(view.method for view in views)),
        remarks=remarks,
        unjudged=views[0].unjudged,
        date=views[0].date,
        marks=_join_marks(views, warps),
        spot_curves=spots,
        guides=[
            guide._replace(warps=(*guide.warps, warp))
            for view, warp in zip(views, warps, strict=True)
            for guide in view.guides
        ],
        decided=decided,
    )


def _join_decisions(
    views: Sequence[SavedInspection], footprints: list[Footprint], shape: tuple[int, ...]
) -> np.ndarray | None:
    """Carry over what edits decided. Where they disagree, the finding stands."""
    if all(view.decided is None for view in views):
        return None
    decided = np.zeros(shape, np.int8)
    for view, place in zip(views, footprints, strict=True):
        if view.decided is not None:
            own, others = place.labels(view.decided), decided[place.box]
            decided[place.box] = np.where((own != 0) & (others <= 0), own, others)
    return decided


def _join_marks(views: Sequence[SavedInspection], warps: Sequence[Warp]) -> pd.DataFrame | None:
    """Return the views' marks in the map. One that several views were given counts once."""
    tables: list[pd.DataFrame] = []
    last = np.array(warps[0].target.shape[::-1]) - 1
    for view, warp in zip(views, warps, strict=True):
        if view.marks is not None and len(view.marks):
            places = warp(view.marks[["col", "row"]].to_numpy(float)).round().clip(0, last)
            table = view.marks.assign(recording=view.name)
            table[["col", "row"]] = places.astype(int)
            for earlier in tables:
                gaps = cdist(table[["col", "row"]], earlier[["col", "row"]], "chebyshev")
                is_alike = table[["label"]].to_numpy() == earlier["label"].to_numpy()
                table = table[~((gaps <= SLACK) & is_alike).any(axis=1)]
            tables.append(table)
    if not tables:
        return None
    marks = pd.concat(tables, ignore_index=True)
    return marks.assign(mark=marks.index + 1)


def _join_sensitivity(
    views: Sequence[SavedInspection],
    footprints: list[Footprint],
    weights: list[np.ndarray],
    part: np.ndarray,
    pixel_size: float | None,
) -> Sensitivity:
    """Blend the depths that the views saw as their scores are, and keep the worst of the rest."""
    each = [view.sensitivity for view in views]
    if not all(own.is_measured for own in each):
        return Sensitivity.unmeasured(part)
    zooms = [(v.pixel_size / pixel_size if v.pixel_size and pixel_size else 1) for v in views]
    ladders = [own.widths * zoom for own, zoom in zip(each, zooms, strict=True)]
    ends = max(ladder[0] for ladder in ladders), max(ladder[-1] for ladder in ladders)
    widths = np.unique(np.geomspace(*ends, max(map(len, ladders))))
    depths = [
        blend(
            footprints,
            [own.depth_for(width / zoom) for own, zoom in zip(each, zooms, strict=True)],
            weights,
            part.shape,
        )
        for width in widths
    ]
    nearest = np.abs(np.log(np.concatenate(ladders)[:, None] / widths)).argmin(axis=1)

    def summed(name: str) -> np.ndarray:
        counts = np.concatenate([getattr(own, name) for own in each])
        return np.bincount(nearest, counts, len(widths)).astype(int)

    halfway = [
        np.interp(widths, ladder, own.halfway) for ladder, own in zip(ladders, each, strict=True)
    ]
    least, best, most = zip(*(own.far_side for own in each), strict=True)
    return replace(
        each[0],
        widths=widths,
        depths=np.nan_to_num(depths),
        part=part,
        halfway=np.median(halfway, axis=0),
        n_planted=summed("n_planted"),
        n_found=summed("n_found"),
        resistance=max(own.resistance for own in each),
        sizing=min(own.sizing for own in each),
        scale=float(np.median([own.scale * zoom for own, zoom in zip(each, zooms, strict=True)])),
        is_scaled=all(own.is_scaled for own in each),
        far_side=FarSide(min(least), min(best), max(most)),
        duration=min(own.duration for own in each),
    )


def _number_defects(
    flagged: np.ndarray,
    views: Sequence[SavedInspection],
    footprints: list[Footprint],
    weights: list[np.ndarray],
) -> tuple[np.ndarray, list[tuple[SavedInspection, int]]]:
    """Return the numbered defects, and for each the view that shows it best and its number."""
    regions = label_regions(flagged)
    best: dict[int, tuple[tuple[bool, float], SavedInspection, int]] = {}
    for view, place, weight in zip(views, footprints, weights, strict=True):
        own, whole = place.labels(view.found), regions[place.box]
        both = (own > 0) & (whole > 0)
        shares = pd.Series(weight[both]).groupby([whole[both], own[both]]).sum()
        edited = _edited_numbers(view.defects)
        for (region, number), share in shares.items():
            if share and (merit := (number in edited, share)) > best.get(region, [(False, 0)])[0]:
                best[region] = merit, view, number
    areas = np.bincount(regions.ravel())
    kept = sorted(region for region in best if areas[region] >= MIN_AREA)
    numbers = np.zeros(len(areas), regions.dtype)
    numbers[kept] = np.arange(len(kept)) + 1
    return numbers[regions], [best[region][1:] for region in kept]


def _edited_numbers(defects: pd.DataFrame) -> set[int]:
    """Return the numbers of the findings that a person has changed or written on."""
    is_edited = defects["confirmed"] | (defects["kind"] != defects["automatic_kind"])
    is_edited |= (defects["outline"] != AUTOMATIC) | (defects["name"] + defects["note"] != "")
    return set(defects["defect"][is_edited].tolist())


def _tables(
    found: np.ndarray, score: np.ndarray, sources: list[tuple[SavedInspection, int]]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    at_border = set(found[border_of(np.isfinite(score))])
    pixels = ndimage.value_indices(found, ignore_value=0)
    rows, curves = [], []
    for number, (view, own) in enumerate(sources, 1):
        identity = {"recording": view.name, "defect": number}
        measures = view.defects[view.defects["defect"] == own].to_dict("records")[0]
        place = geometry(*pixels[number]) | {"touches_border": number in at_border}
        # A view that sees nothing there counts against a finding, in the table as in the map.
        kept = (1 + score[pixels[number]].max()) / (1 + view.score[view.found == own].max())
        chances = {
            name: measures[name] * min(kept, 1) for name in ("confidence", "kind_confidence")
        }
        rows.append(measures | identity | place | chances)
        curves.append(view.curves[view.curves["defect"] == own].assign(**identity))
    table = pd.DataFrame(rows, columns=list(rows[0] | TYPES)).astype(TYPES)
    if "marks" in table:  # only some of the views may have had any
        table["marks"] = table["marks"].fillna(0).astype(int)
    return table, join_curves(curves)
