"""A map over its background as one picture, with its numbers, its axes and its key."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from thermoskl.report.charts import round_ticks
from thermoskl.report.content import MapPanel, signs
from thermoskl.report.labels import HEIGHT, label_regions
from thermoskl.report.pictures import color_table, png_bytes, resized

SIDES = (1000, 4000)  # pixels along the longer side of a saved map, at least and at most
INK, BLANK = "#1d2430", "#c9cdd3"


def save_panel(
    panel: MapPanel,
    pixel_size: float | None,
    path: Path,
    key: Mapping[str, np.ndarray] | None = None,
    letters: Mapping[str, str] | None = None,
) -> None:
    """Draw a map. ``key`` has each legend entry's swatch, and ``letters`` what each stands for."""
    shape = panel.regions.shape
    zoom = np.clip(max(*shape, 10 * _crowding(panel)), *SIDES) / max(shape)
    regions = resized(panel.regions.astype(np.uint16), zoom)
    ground, colors = (
        Image.fromarray(cv2.resize(image, regions.shape[::-1])).convert("RGBA")
        for image in (panel.background.colors, panel.colors)
    )
    picture = Image.new("RGB", ground.size, BLANK)
    picture.paste(ground, mask=ground)
    em, n_numbered = draw_findings(picture, colors, 1, regions, panel)

    meanings = {**(letters or {}), **signs(panel.rows)}
    texts = [f"{sign}  {meaning}" for sign, meaning in meanings.items()]
    if n_numbered < len(panel.rows):
        texts.append(f"{n_numbered:,} of {len(panel.rows):,} have room for their numbers")
    sheet = _with_legend(
        picture, em, panel, [*(key or {}).items(), *((text, None) for text in texts)]
    )
    _draw_axes(ImageDraw.Draw(sheet), picture.size, em, shape, pixel_size)
    path.write_bytes(png_bytes(np.asarray(sheet)))


def draw_findings(
    picture: Image.Image, colors: Image.Image, opacity: float, regions: np.ndarray, panel: MapPanel
) -> tuple[int, int]:
    """Lay colours, outlines and numbers over a picture of their size.

    Return the size of the type in pixels, and how many regions had room for their numbers.
    """
    picture.paste(colors, mask=colors.getchannel("A").point(lambda alpha: round(opacity * alpha)))
    em = round(max(picture.size) / _crowding(panel))
    draw_outlines(picture, regions, max(2, em // 8))
    names = {row.number: row.label for row in panel.rows}
    labels = label_regions(regions, names, [picture.width / em], small=panel.small)
    draw = ImageDraw.Draw(picture)
    for row in panel.rows:
        if label := labels.get(row.number):
            half = em / 2 * np.array([label.width, HEIGHT])
            centre = np.add((label.x, label.y), half * (label.across, label.down))
            ink, ground = ("black", "white") if row.flag else ("white", "#222222")
            box = [*(centre - 0.9 * half), *(centre + 0.9 * half)]
            draw.rounded_rectangle(box, em / 2, ground, "black")
            draw.text(tuple(centre), label.text, ink, _font(em), "mm")
    return em, len(labels)


def draw_outlines(picture: Image.Image, regions: np.ndarray, width: int) -> None:
    """Draw the regions' borders in white on a dark halo, which shows on any ground."""
    for color, side in ("black", width + 2), ("white", width):
        steps = cv2.morphologyEx(regions, cv2.MORPH_GRADIENT, np.ones((side, side), np.uint8))
        picture.paste(color, mask=Image.fromarray(steps > 0))


def _crowding(panel: MapPanel) -> float:
    """Return the longer side of a map in ems, so that its numbers are small enough to fit."""
    return max(
        64, 7 * np.sqrt(len(panel.rows) * max(panel.regions.shape) / min(panel.regions.shape))
    )


@cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)


def _with_legend(
    picture: Image.Image, em: int, panel: MapPanel, entries: list[tuple[str, np.ndarray | None]]
) -> Image.Image:
    """Return a sheet with room for the axes, and under them the colour bar and the entries."""
    font, scale, left = _font(em), panel.map.scale, 5 * em
    right, top = left + max(picture.width, 26 * em), picture.height + 6 * em
    x, y, places = left, top + (4 * em if scale else 0), []
    for text, swatch in entries:
        width = round(font.getlength(text)) + (2 * em if swatch is None else 4 * em)
        x, y = (left, y + 2 * em) if x > left and x + width > right else (x, y)
        places.append((x, y))
        x += width
    sheet = Image.new("RGB", (right + 2 * em, y + 2 * em), "white")
    sheet.paste(picture, (left, 3 * em))
    draw = ImageDraw.Draw(sheet)
    for (text, swatch), (x, y) in zip(entries, places, strict=True):
        if swatch is not None:
            sheet.paste(Image.fromarray(swatch).resize((3 * em // 2,) * 2), (x, y - em // 6))
        draw.text((x if swatch is None else x + 2 * em, y), text, INK, font)
    if scale:
        ramp = Image.fromarray(color_table(scale.cmap)[None]).resize((26 * em, em))
        sheet.paste(ramp, (left, top))
        for step, text in enumerate([scale.ends[0], scale.label, scale.ends[1]]):
            draw.text((left + 13 * em * step, top + 1.2 * em), text, INK, font, "lmr"[step] + "a")
    return sheet


def _draw_axes(
    draw: ImageDraw.ImageDraw,
    size: tuple[int, int],
    em: int,
    shape: tuple[int, ...],
    pixel_size: float | None,
) -> None:
    """Count millimetres from the bottom left corner, or pixels from the top left one's centre."""
    font, (left, top), bottom = _font(em), (5 * em, 3 * em), 3 * em + size[1]
    unit, side, start = ("mm", 1000 * pixel_size, 0) if pixel_size else ("px", 1, -0.5)
    for axis, length in enumerate(size):
        span = side * shape[1 - axis]
        for tick in round_ticks(start, start + span, max(2, length // (8 * em))):
            along = length * (tick - start) / span
            x, y = (
                (left, bottom - along if pixel_size else top + along)
                if axis
                else (left + along, bottom)
            )
            end = (x - em / 3, y) if axis else (x, y + em / 3)
            draw.line([(x, y), end], INK, max(1, em // 12))
            at, anchor = ((x - em / 2, y), "rm") if axis else ((x, y + em / 2), "ma")
            draw.text(at, f"{tick:zg}", INK, font, anchor)
    draw.text((left + size[0], bottom + 1.7 * em), f"x ({unit})", INK, font, "ra")
    draw.text((left - em / 2, top - 1.2 * em), f"y ({unit})", INK, font, "rs")
