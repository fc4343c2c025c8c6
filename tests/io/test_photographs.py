import io
import struct
import sys

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image
from skimage import data

from thermoskl.io.photographs import read_photograph

PHOTO = data.astronaut()[:384:4, ::4]


def assert_shows_the_photo(path, tolerance=2):
    assert np.abs(read_photograph(path).pixels - PHOTO.astype(int)).mean() < tolerance


@pytest.mark.parametrize("name", ["float.tif", "12-bit.tif", "12-bit.png"])
def test_deep_colours_keep_their_brightness_beside_a_glint(tmp_path, name):
    deep = PHOTO / np.float32(255) if "float" in name else PHOTO * np.uint16(16)
    deep[0, 0] = 60_000
    if name.endswith("tif"):
        tifffile.imwrite(tmp_path / name, deep, photometric="rgb")
    else:
        cv2.imwrite(str(tmp_path / name), deep[..., ::-1])
    assert_shows_the_photo(tmp_path / name)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.png", "8-bit.tif", "deep.tif"])
def test_one_reading_of_a_stored_point_is_its_upright_place(tmp_path, name, orientation):
    stored = np.full((20, 30, 3), 100, np.uint8)
    stored[:10, :10], stored[3, 7] = 200, 0
    if name == "a.png":
        exif = Image.Exif()
        exif[0x0112] = orientation
        Image.fromarray(stored).save(tmp_path / name, exif=exif)
    else:
        stored = stored * np.uint16(16) if name == "deep.tif" else stored
        tags = [(274, "H", 1, orientation)]
        tifffile.imwrite(tmp_path / name, stored, photometric="rgb", extratags=tags)
    photograph = read_photograph(tmp_path / name)
    ((x, y),) = photograph.readings(np.array([[7, 3]]))[-1]
    assert photograph.pixels.shape[:2] == ((20, 30) if orientation < 5 else (30, 20))
    assert photograph.pixels[y, x].max() == 0


def encoded(picture, kind):
    picture.save(stream := io.BytesIO(), kind)
    return stream.getvalue()


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_a_flir_jpg_gives_its_photograph_and_not_its_false_colours(tmp_path, kind):
    picture = Image.fromarray(PHOTO)
    if kind == "PNG":
        picture = Image.merge("RGB", picture.convert("YCbCr").split())
    record = struct.pack("<3H26x", 3, *picture.size) + encoded(picture, kind)
    block = struct.pack(">4s16xIII32x", b"FFF\0", 100, 64, 1)
    block += struct.pack(">HHIIII12x", 14, 1, 100, 1, 96, len(record)) + record
    segment = b"\xff\xe1" + struct.pack(">H", len(block) + 10) + b"FLIR\0\1\0\0" + block
    shown = encoded(Image.new("RGB", (40, 30), "purple"), "JPEG")
    (tmp_path / "flir.jpg").write_bytes(shown[:2] + segment + shown[2:])
    assert_shows_the_photo(tmp_path / "flir.jpg", tolerance=8)


def test_heic_is_read_upright_and_called_damaged_if_cut_short(tmp_path):
    stored, exif = Image.fromarray(np.rot90(PHOTO)), Image.Exif()
    exif[0x0112] = 6
    pillow_heif.from_pillow(stored).save(path := tmp_path / "IMG_1.HEIC", exif=exif.tobytes())
    assert_shows_the_photo(path, tolerance=8)
    for size in path.stat().st_size - 100, 30:
        path.write_bytes(path.read_bytes()[:size])
        with pytest.raises(ValueError, match="is damaged"):
            read_photograph(path)


def test_heic_without_its_library_is_named_as_the_cause(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    (tmp_path / "IMG_1.jpg").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(99))
    with pytest.raises(ValueError, match=r"IMG_1\.jpg is in the HEIC format"):
        read_photograph(tmp_path / "IMG_1.jpg")


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
@pytest.mark.parametrize("size", [0, 3, 12, 300])
def test_a_file_that_was_cut_short_is_called_damaged(tmp_path, name, size):
    Image.fromarray(PHOTO).save(path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(ValueError, match="is damaged"):
        read_photograph(path)
