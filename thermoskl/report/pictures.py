"""Images in colour and as bytes, each within a budget so that the page stays small.

Nothing here needs matplotlib, whose import takes longer than drawing a whole report.
"""

import base64
import io
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from PIL import Image, ImageColor

from thermoskl.plot.colors import FEATURE, HEAT, PALETTE, SCORE

GREY, DIVERGING, DEPTH = "gray", "diverging", "viridis_r"
BUILT_IN = {HEAT: cv2.COLORMAP_INFERNO, FEATURE: cv2.COLORMAP_VIRIDIS, SCORE: cv2.COLORMAP_PLASMA}
STOPS = {
    GREY: ["black", "white"],
    DIVERGING: ["#0b3c6f", "#56a0d3", "#f7f7f7", "#e8845f", "#7a0c20"],
}
TILE = 12  # pixels, after which a hatching repeats
MOST_PIXELS_PER_BYTE = 8  # the best compression to expect of JPEG or WebP
LONGEST_SIDE = 16_000  # pixels, about the most that WebP holds


@dataclass(frozen=True)
class Scale:
    """A colour bar."""

    cmap: str
    limits: tuple[float, float]
    label: str

    @property
    def ends(self) -> list[str]:
        """The limits, with enough digits to tell them apart."""
        low, high = self.limits
        decimals = max(0, 1 - int(np.floor(np.log10(high - low))))
        return [f"{limit:z.{decimals}f}" for limit in self.limits]


@cache
def color_table(cmap: str) -> np.ndarray:
    """Return a colour map's 256 colours as RGB bytes."""
    if cmap in STOPS:
        stops = np.array([ImageColor.getrgb(stop) for stop in STOPS[cmap]])
        steps = np.linspace(0, len(stops) - 1, 256)
        channels = [np.interp(steps, range(len(stops)), each) for each in stops.T]
        return np.column_stack(channels).round().astype(np.uint8)
    table = cv2.applyColorMap(np.arange(256, dtype=np.uint8), BUILT_IN[cmap.removesuffix("_r")])
    return table.reshape(-1, 3)[:: -1 if cmap.endswith("_r") else 1, ::-1]


def paint(image: np.ndarray, scale: Scale, fade: bool = False) -> np.ndarray:
    """Colour an image as RGBA bytes. NaN is transparent, and with ``fade`` so are low values."""
    low, high = scale.limits
    levels = np.subtract(image, low + (high - low) / 512, dtype=np.float32)
    is_known = (levels == levels).view(np.uint8) * np.uint8(255)  # as NaN is not
    np.clip(levels, 0, high - low, out=levels)
    levels = cv2.convertScaleAbs(levels, alpha=256 / (high - low)) & is_known
    alpha = cv2.add(levels, levels) if fade else is_known
    table = np.ascontiguousarray(color_table(scale.cmap).T)
    return cv2.merge([*(cv2.LUT(levels, channel) for channel in table), alpha])


def paint_types(labels: np.ndarray) -> np.ndarray:
    """Colour an integer image as RGBA bytes, transparent where it is negative."""
    return _look_up(_tiles()[:, 0, 0], _tile_numbers(labels))


def hatch_types(labels: np.ndarray, side: int = 1000) -> np.ndarray:
    """Return `paint_types` with hatchings, which need no colour, resized to a longer ``side``."""
    numbers = resized(_tile_numbers(labels), side / max(labels.shape))
    rows, cols = (np.arange(size, dtype=np.uint16) % TILE for size in numbers.shape)
    return _look_up(_tiles().reshape(-1, 4), (numbers * TILE + rows[:, None]) * TILE + cols)


def resized(labels: np.ndarray, zoom: float) -> np.ndarray:
    """Resize an image of whole numbers without mixing them."""
    rows, cols = (
        ((np.arange(n) + 0.5) * size / n).astype(int)
        for size in labels.shape
        for n in [max(1, round(zoom * size))]
    )
    return labels.take(rows, 0).take(cols, 1)


def swatch(number: int) -> np.ndarray:
    """Return a type's colour and hatching, for a key."""
    return hatch_types(np.full((1, 1), number), 2 * TILE)


def png_bytes(colors: np.ndarray) -> bytes:
    """Encode grey, RGB or RGBA bytes. OpenCV's fast compression takes half of Pillow's time."""
    if colors.ndim == 3:
        order = cv2.COLOR_RGBA2BGRA if colors.shape[2] == 4 else cv2.COLOR_RGB2BGR
        colors = cv2.cvtColor(colors, order)
    return cv2.imencode(".png", colors)[1].tobytes()


def data_uri(colors: np.ndarray, max_bytes: float) -> str:
    """Encode as PNG if that fits the budget, or else with loss, and smaller until it fits.

    JPEG takes a sixth of WebP's time, but has no transparency.
    """
    kind, data = "png", png_bytes(colors) if _may_fit(colors, max_bytes) else b""
    if not 0 < len(data) <= max_bytes:
        is_opaque = colors.shape[2:] != (4,) or colors[..., 3].min() == 255
        kind = "jpeg" if is_opaque else "webp"
        data = _encode_within(colors, kind, max_bytes)
    return f"data:image/{kind};base64,{base64.b64encode(data).decode('ascii')}"


def gradient(cmap: str) -> str:
    """Return a colour map as the stops of a CSS gradient."""
    stops = color_table(cmap)[np.linspace(0, 255, 9).astype(int)]
    return ", ".join(f"#{stop.tobytes().hex()}" for stop in stops)


def outline_path(regions: np.ndarray) -> str:
    """Return the regions' borders as an SVG path, in pixels from the image's corner."""
    padded = np.pad(regions, 1)
    level, upright = padded[1:] != padded[:-1], padded[:, 1:] != padded[:, :-1]
    runs = list[str]()
    for is_edge, template in (level, "M{1} {0}h{2}"), (upright.T, "M{0} {1}v{2}"):
        changes = np.flatnonzero(is_edge[:, 1:] != is_edge[:, :-1])  # a run's start, then its stop
        lines, ends = np.divmod(changes, is_edge.shape[1] - 1)
        numbers = lines[::2], ends[::2], ends[1::2] - ends[::2]
        runs += map(template.format, *(each.tolist() for each in numbers))
    return "".join(runs)


def _look_up(table: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Index a table of RGBA, as whole words, which is several times as fast as by rows."""
    words = np.ascontiguousarray(table, np.uint8).view(np.uint32).ravel()
    return words.take(indices)[..., None].view(np.uint8)


def _tile_numbers(labels: np.ndarray) -> np.ndarray:
    return np.where(labels < 0, len(PALETTE), labels % len(PALETTE)).astype(np.uint16)


@cache
def _tiles() -> np.ndarray:
    """Return a hatched tile of each of the palette's colours, and last a transparent one."""
    y, x = np.mgrid[:TILE, :TILE] - TILE // 2
    radius, slant = np.hypot(x, y), np.sqrt(2)
    rising, falling = (np.abs((n + TILE + 3) % TILE - TILE // 2) / slant for n in (x + y, x - y))
    # Each pixel's distance from the ink, in the order of `thermoskl.plot`'s hatchings.
    distances = [
        radius + TILE, rising, radius - 1, abs(y), np.minimum(rising, falling), abs(x),
        abs(radius - 3), falling, np.minimum(abs(x), abs(y)), abs(x) + abs(y) - 3,
    ]  # fmt: skip
    colors = np.array([ImageColor.getcolor(color, "RGBA") for color in PALETTE])[:, None, None]
    ink = np.clip(1 - np.array(distances), 0, 1)[..., None] * [0.8, 0.8, 0.8, 0]
    return np.array([*(colors * (1 - ink)), np.zeros((TILE, TILE, 4))], np.uint8)


def _may_fit(colors: np.ndarray, max_bytes: float) -> bool:
    """Estimate from some of its rows whether a picture's PNG could fit the budget."""
    if colors.size < max_bytes:
        return True
    rows = colors[:: max(16, len(colors) // 16)]
    return len(png_bytes(rows)) * len(colors) / len(rows) < 1.2 * max_bytes


def _encode_within(colors: np.ndarray, kind: str, max_bytes: float) -> bytes:
    shape = colors.shape[1::-1]
    shrink = min(1, (MOST_PIXELS_PER_BYTE * max_bytes / np.prod(shape)) ** 0.5)
    shrink = min(shrink, LONGEST_SIDE / max(shape))
    while True:
        size, buffer = [max(1, round(shrink * side)) for side in shape], io.BytesIO()
        method = cv2.INTER_AREA if shrink < 0.5 else cv2.INTER_LINEAR  # which is far quicker
        picture = Image.fromarray(cv2.resize(colors, size, interpolation=method))
        picture = picture.convert("RGB") if kind == "jpeg" else picture
        picture.save(buffer, kind, quality=80, method=0)
        if buffer.tell() <= max_bytes or max(size) <= 32:
            return buffer.getvalue()
        shrink *= 0.9 * (max_bytes / buffer.tell()) ** 0.5
