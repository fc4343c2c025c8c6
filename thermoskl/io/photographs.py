"""Reading a photograph as upright RGB, from a picture's file or from inside a FLIR camera's JPG."""

import io
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import tifffile
from PIL import ExifTags, Image, ImageOps

from thermoskl.io.files import OpenFile
from thermoskl.io.formats.flir import embedded_photograph
from thermoskl.io.formats.jpeg import PhotographError

MAX_PIXELS = 178_000_000
MAX_BYTES = 2**31
HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
WHITE = 99.9  # the percentile of a deep picture that becomes white, so that a glint does not

# For each EXIF orientation: whether the stored picture is transposed, then mirrored in x and in y.
_ORIENTATIONS = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}


class Photograph(NamedTuple):
    """Upright ``pixels``, and the EXIF ``orientation`` that turned the stored ones."""

    name: str
    pixels: np.ndarray
    orientation: int = 1

    def readings(self, points: np.ndarray) -> list[np.ndarray]:
        """Return the upright places that some (x, y) may mean.

        Some programs show a photograph upright, and others, such as ImageJ, as it is stored.
        """
        if self.orientation not in _ORIENTATIONS:
            return [points]
        is_transposed, *is_mirrored = _ORIENTATIONS[self.orientation]
        stored = points[:, ::-1] if is_transposed else points
        last = np.subtract(self.pixels.shape[1::-1], 1)
        return [points, np.where(is_mirrored, last - stored, stored)]


def read_photograph(path: Path) -> Photograph:
    """Read a picture of any depth, or the photograph that a FLIR camera put into its JPG."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path.name} is over 2 GB. Reduce it.")
    data = path.read_bytes()
    try:
        if embedded := _embedded(data):
            return Photograph(f"the photograph in {path.name}", np.asarray(embedded))
        pixels, orientation = _decode(data)
    except Image.DecompressionBombError:
        raise ValueError(f"{path.name} has over 178 million pixels. Reduce it.") from None
    except ImportError:
        remedy = "Run pip install pillow-heif, or save it as JPEG"
        raise ValueError(f"{path.name} is in the HEIC format. {remedy}.") from None
    except (OSError, EOFError, SyntaxError, ValueError, LookupError, RuntimeError, cv2.error):
        remedy = "Save it as JPEG, PNG or TIFF"
        raise ValueError(f"{path.name} is damaged, or no picture. {remedy}.") from None
    return Photograph(path.name, as_rgb(pixels), orientation)


def as_rgb(pixels: np.ndarray) -> np.ndarray:
    """Return a grey or coloured image as 8-bit RGB. Other depths are scaled by their brightness."""
    pixels = np.atleast_3d(pixels)
    pixels = pixels[..., :3] if pixels.shape[2] >= 3 else np.repeat(pixels[..., :1], 3, axis=2)
    if pixels.dtype != np.uint8:
        pixels = np.maximum(np.nan_to_num(pixels.astype(np.float32), posinf=0), 0)
        step = max(pixels.shape) // 1000 + 1
        white = np.percentile(pixels[::step, ::step], WHITE) or pixels.max() or 1
        pixels = np.minimum(pixels * (255 / white), 255).round().astype(np.uint8)
    return np.ascontiguousarray(pixels)


def _embedded(data: bytes) -> Image.Image | None:
    if data.startswith(b"\xff\xd8"):
        with suppress(PhotographError):
            return embedded_photograph(OpenFile(io.BytesIO(data), len(data)))
    return None


def _decode(data: bytes) -> tuple[np.ndarray, int]:
    """Return upright pixels, and the orientation. Pillow has no colours of over 8 bits."""
    if data.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        with tifffile.TiffFile(io.BytesIO(data)) as file:
            page = file.pages.first
            orientation = int(page.tags.valueof("Orientation", 1))
            if page.imagewidth * page.imagelength > MAX_PIXELS:
                raise Image.DecompressionBombError
            if np.max(page.bitspersample) > 8 and page.photometric == tifffile.PHOTOMETRIC.RGB:
                return _decode_deep(data), orientation
    if data[4:8] == b"ftyp" and data[8:12] in HEIF_BRANDS:
        from pillow_heif import register_heif_opener  # optional

        register_heif_opener()
    picture = Image.open(io.BytesIO(data))
    orientation = picture.getexif().get(ExifTags.Base.Orientation, 1)
    if picture.format == "PNG" and data[24] > 8:
        return _decode_deep(data), orientation
    upright = ImageOps.exif_transpose(picture)
    return np.asarray(upright if upright.mode[0] in "IF" else upright.convert("RGB")), orientation


def _decode_deep(data: bytes) -> np.ndarray:
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR
    if (pixels := cv2.imdecode(np.frombuffer(data, np.uint8), flags)) is None:
        raise OSError("OpenCV cannot decode it.")
    return pixels[..., ::-1]
