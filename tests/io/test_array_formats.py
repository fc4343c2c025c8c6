"""NumPy, MATLAB, HDF5 and TIFF files."""

import struct
import warnings
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import thermoskl as tk

TIMES = np.arange(12) / 10


def last(cube):
    return np.ascontiguousarray(np.moveaxis(cube, 0, -1))


def cells(cube):
    array = np.empty((1, len(cube)), object)
    for index, frame in enumerate(cube):
        array[0, index] = frame
    return array


def numbered(cube, prefix="Frame", start=0):
    return {f"{prefix}{index}": frame for index, frame in enumerate(cube, start)}


def save_h5(path, variables, **options):
    with h5py.File(path, "w") as file:
        for name, value in variables.items():
            file.create_dataset(name, data=value, **(options if np.ndim(value) == 3 else {}))


def save_v73(path, variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            if value.dtype == object:
                items = enumerate(value.ravel())
                links = [[file.create_dataset(f"#refs#/{n}", data=item.T).ref] for n, item in items]
                file.create_dataset(name, data=links, dtype=h5py.ref_dtype)
            else:
                file[name] = np.atleast_2d(value).T
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def save_pages(path, cube, **options):
    first, *others = map(Image.fromarray, cube)
    first.save(path, save_all=True, append_images=others, **options)


def save_page_by_page(path, cube):
    for frame in cube:
        tifffile.imwrite(path, frame, append=True)


WRITERS = {
    "plain.npy": np.save,
    "fortran.npy": lambda path, cube: np.save(path, np.asfortranarray(cube)),
    "big-endian.npy": lambda path, cube: np.save(path, cube.astype(">f4")),
    "channel.npy": lambda path, cube: np.save(path, cube[..., None]),
    "packed.npz": lambda path, cube: np.savez_compressed(path, cube, note="a", mask=cube[0] > 0),
    "time-last.npz": lambda path, cube: np.savez(path, data=last(cube), t=TIMES),
    "frame-by-frame.npz": lambda path, cube: np.savez(path, *cube),
    "cube.mat": lambda path, cube: scipy.io.savemat(path, {"T": last(cube), "note": "wall"}),
    "time-first.mat": lambda path, cube: scipy.io.savemat(path, {"T": cube, "time": TIMES}),
    "struct.mat": lambda path, cube: scipy.io.savemat(path, {"s": {"a": {"T": last(cube)}}}),
    "cells.mat": lambda path, cube: scipy.io.savemat(path, {"c": cells(cube)}, do_compression=True),
    "structs.mat": lambda path, cube: scipy.io.savemat(
        path, {"s": np.array([(frame, 1) for frame in cube], [("image", "O"), ("gain", "O")])}
    ),
    "numbered.mat": lambda path, cube: scipy.io.savemat(path, numbered(cube, start=5)),
    "cube-7.3.mat": lambda path, cube: save_v73(path, {"s/T": last(cube), "s/t": TIMES}),
    "cells-7.3.mat": lambda path, cube: save_v73(path, {"c": cells(cube)}),
    "numbered-7.3.mat": lambda path, cube: save_v73(path, numbered(cube)),
    "plain.h5": lambda path, cube: save_h5(path, {"run/ir": cube}),
    "time-last.h5": lambda path, cube: save_h5(path, {"ir": last(cube), "meta/times": TIMES}),
    "chunked.h5": lambda path, cube: save_h5(
        path, {"ir": last(cube), "t": TIMES}, chunks=(4, 5, 7)
    ),
    "numbered.h5": lambda path, cube: save_h5(path, numbered(cube, "frames/")),
    "saved.h5": lambda path, cube: tk.Recording(cube, TIMES).save(path),
    "stack.tif": tifffile.imwrite,
    "big.tif": lambda path, cube: tifffile.imwrite(path, cube, bigtiff=True, byteorder=">"),
    "packed.tif": lambda path, cube: tifffile.imwrite(path, cube, compression="zlib"),
    "imagej.tif": lambda path, cube: tifffile.imwrite(path, cube, imagej=True),
    "imagej-one-page.tif": lambda path, cube: tifffile.imwrite(
        path, cube, imagej=True, truncate=True, byteorder=">"
    ),
    "bands.tif": lambda path, cube: tifffile.imwrite(
        path, last(cube), photometric="minisblack", planarconfig="contig"
    ),
    "appended.tif": save_page_by_page,
    "pillow.tif": save_pages,
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_layout_gives_the_cube_whole_or_in_part(cube, tmp_path, name):
    WRITERS[name](tmp_path / name, cube)
    recording = tk.read_recording(tmp_path / name, frame_rate=10)
    assert recording.frames.dtype == np.float32
    assert_array_equal(recording.frames, cube)
    assert_allclose(recording.times, TIMES)

    part = tk.read_recording(tmp_path / name, 10, 3, frame_range=(2, 11), crop=np.s_[3:8, 1:-1])
    assert_allclose(part.frames, cube[2:11, 3:8, 1:-1].reshape(3, 3, 5, 12).mean(axis=1), rtol=1e-6)
    info = tk.probe_recording(tmp_path / name)
    assert (info.n_frames, info.image_shape) == (12, (9, 14))


@pytest.mark.parametrize("name", WRITERS)
def test_a_cut_file_gives_its_first_frames_or_names_itself(cube, tmp_path, name, recwarn):
    path = tmp_path / name
    WRITERS[name](path, cube)
    data = path.read_bytes()
    warnings.simplefilter("always")
    for size in np.random.default_rng(0).integers(0, len(data) - 200, 6):
        path.write_bytes(data[:size])
        recwarn.clear()
        try:
            frames = tk.read_recording(path, frame_rate=10).frames
        except ValueError as error:
            assert str(error).startswith(name)
        else:
            assert_array_equal(frames, cube[: len(frames)])
            assert len(frames) == 12 or "truncated" in str(recwarn.pop().message)


@pytest.mark.parametrize("name", ["plain.npy", "imagej-one-page.tif", "pillow.tif", "appended.tif"])
def test_a_cut_last_frame_leaves_the_whole_ones(cube, tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path, cube)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.warns(UserWarning, match="11 whole frames"):
        assert_array_equal(tk.read_recording(path, 10).frames, cube[:11])


@pytest.mark.parametrize("name", ["plain.npy", "plain.h5", "stack.tif", "cube.mat"])
def test_a_cube_with_time_at_the_wrong_end_is_caught(cube, tmp_path, name):
    is_matlab = name.endswith("mat")
    WRITERS[name](tmp_path / name, np.moveaxis(cube, -1, 0) if is_matlab else last(cube))
    axis = 0 if is_matlab else 2
    with pytest.raises(ValueError, match=f"Say which axis is time: time_axis={axis}"):
        tk.read_recording(tmp_path / name, 10)
    assert_array_equal(tk.read_recording(tmp_path / name, 10, time_axis=axis).frames, cube)


def test_a_strong_gradient_across_the_scene_is_not_taken_for_time(cube, tmp_path):
    np.save(tmp_path / "a.npy", cube + np.linspace(0, 60, 14))
    assert tk.read_recording(tmp_path / "a.npy", 10).n_frames == 12


def test_several_cubes_need_a_name(cube, tmp_path):
    save_h5(tmp_path / "a.h5", {"front/ir": cube, "back/ir": cube + 1, "back/t": 2 * TIMES})
    with pytest.raises(ValueError, match=r"'back/ir' \(12, 9, 14\).*variable"):
        tk.read_recording(tmp_path / "a.h5", 10)
    with pytest.raises(ValueError, match=r"No frames are named 'side'.*'front/ir'"):
        tk.read_recording(tmp_path / "a.h5", 10, variable="side")
    back = tk.read_recording(tmp_path / "a.h5", variable="back.ir")
    assert_array_equal(back.frames, cube + 1)
    assert_array_equal(back.times, 2 * TIMES)
    with pytest.raises(ValueError, match="pass frame_rate"):  # the back's times are not the front's
        tk.read_recording(tmp_path / "a.h5", variable="front/ir")


def test_stated_units_and_rates_are_used(cube, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["ir"] = cube + np.float32(273.15)
        file["ir"].attrs["units"] = np.bytes_("Kelvin")
        file.attrs["frame_rate"] = 25
    recording = tk.read_recording(tmp_path / "a.h5")
    assert recording.unit == "degC"
    assert_allclose(recording.frames, cube, atol=1e-4)
    assert_allclose(recording.times, np.arange(12) / 25)
    with h5py.File(tmp_path / "a.h5", "a") as file:
        file["time"] = 40 * np.arange(12) ** 2
        file["time"].attrs["unit"] = "ms"
    assert_allclose(tk.read_recording(tmp_path / "a.h5").times, 0.04 * np.arange(12) ** 2)


def test_flirs_matlab_export_is_timed_by_its_dates(cube, tmp_path):
    dates = {f"Frame{n}_DateTime": [2024, 5, 1, 9, 30, n // 4, n % 4 * 250.0] for n in range(12)}
    scipy.io.savemat(tmp_path / "a.mat", numbered(cube) | dates)
    assert_allclose(tk.read_recording(tmp_path / "a.mat").times, np.arange(12) / 4)
    with pytest.warns(UserWarning, match="suggests 4 Hz"):
        assert_allclose(tk.read_recording(tmp_path / "a.mat", 10).times, TIMES)


def test_frames_of_different_sizes_are_refused(cube, tmp_path):
    frames = [*cube[:3], cube[3, :5], *cube[4:]]
    scipy.io.savemat(tmp_path / "a.mat", {"c": cells(frames)})
    save_pages(tmp_path / "a.tif", frames)
    for name in ("a.mat", "a.tif"):
        with pytest.raises(ValueError, match="3 is 5 x 14, but the first is 9 x 14"):
            tk.read_recording(tmp_path / name, 10)


def test_pickled_arrays_are_never_loaded(cube, tmp_path):
    np.save(tmp_path / "a.npy", cells(cube))
    with pytest.raises(ValueError, match="3-D array of real numbers"):
        tk.read_recording(tmp_path / "a.npy", 10)


def test_imagej_states_its_frame_interval(cube, tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif", cube, imagej=True, metadata={"axes": "TYX", "finterval": 2}
    )
    assert_allclose(tk.read_recording(tmp_path / "a.tif").times, 2 * np.arange(12))


def test_a_saved_recording_comes_back_unchanged(cube, tmp_path):
    counts, metadata = (cube * 100).astype(np.uint16), {"mask": cube[3] > 25, "lamp": [1, 2]}
    tk.Recording(counts, 1.7e9 + TIMES**2, metadata=metadata).save(tmp_path / "a.h5")
    recording = tk.read_recording(tmp_path / "a.h5")
    assert (recording.name, recording.unit, recording.frames.dtype) == (None, None, np.uint16)
    assert_array_equal(recording.frames, counts)
    assert_array_equal(recording.times, 1.7e9 + TIMES**2)
    np.testing.assert_equal(recording.metadata, metadata)
    cropped = tk.read_recording(tmp_path / "a.h5", crop=((1, 4), (2, 6)))
    assert_array_equal(cropped.metadata["mask"], metadata["mask"][1:4, 2:6])


def test_version_1_opens_for_good():
    recording = tk.read_recording(Path(__file__).parent / "data" / "recording-v1.h5")
    assert_array_equal(recording.frames, np.arange(24).reshape(4, 2, 3) / 4 + 293)
    assert_array_equal(recording.times, [0, 0.5, 1, 2])
    assert (recording.unit, recording.name, recording.metadata["camera"]) == ("K", "wall", "none")
    assert_array_equal(recording.metadata["mask"], np.eye(2, 3))


def test_a_newer_version_says_to_upgrade(cube, tmp_path):
    tk.Recording(cube, TIMES).save(tmp_path / "a.h5")
    with h5py.File(tmp_path / "a.h5", "a") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(ValueError, match="Upgrade"):
        tk.read_recording(tmp_path / "a.h5")


FOUR_AXES = {
    "imagej.tif": lambda path, both: tifffile.imwrite(
        path, both, imagej=True, metadata={"axes": "TCYX"}
    ),
    "slices.tif": lambda path, both: tifffile.imwrite(
        path, both, imagej=True, truncate=True, metadata={"axes": "TZYX"}
    ),
    "plain.tif": tifffile.imwrite,
    "channel-first.tif": lambda path, both: tifffile.imwrite(path, both.swapaxes(0, 1)),
    "samples.tif": lambda path, both: tifffile.imwrite(
        path, np.moveaxis(both, 1, -1), photometric="minisblack", planarconfig="contig"
    ),
    "a.ome.tif": lambda path, both: tifffile.imwrite(path, both, metadata={"axes": "TCYX"}),
    "a.npy": lambda path, both: np.save(path, np.moveaxis(both, 1, -1)),
    "a.h5": lambda path, both: save_h5(path, {"ir": both, "mask": both[0, 0]}),
    "a.mat": lambda path, both: scipy.io.savemat(path, {"T": both.transpose(2, 3, 1, 0)}),
}


@pytest.mark.parametrize("name", FOUR_AXES)
def test_channels_are_never_frames(cube, tmp_path, name):
    FOUR_AXES[name](tmp_path / name, np.stack([cube * 0 + 7, cube], axis=1))
    for options in ({}, {"channel": 2}):
        with pytest.raises(ValueError, match=r"2 channels.*channel, from 0 to 1"):
            tk.read_recording(tmp_path / name, 10, **options)
    part = tk.read_recording(tmp_path / name, 10, channel=1, frame_range=(1, None))
    assert_array_equal(part.frames, cube[1:])


def test_channels_that_a_tiff_stores_as_columns_are_refused(cube, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.stack([cube, cube], axis=-1))
    with pytest.raises(ValueError, match="channels last"):
        tk.read_recording(tmp_path / "a.tif", 10)


def test_a_colour_picture_is_not_three_frames(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"photo": np.ones((30, 40, 3), np.uint8)})
    with pytest.raises(ValueError, match="colour picture"):
        tk.read_recording(tmp_path / "a.mat", 10)


def test_matlab_objects_beside_the_frames_are_passed_over(cube, tmp_path):
    def element(kind, data):
        return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)

    parts = [element(1, text) for text in (b"operator", b"MCOS", b"string")]
    string = element(14, element(6, struct.pack("<II", 17, 0)) + b"".join(parts))
    scipy.io.savemat(tmp_path / "a.mat", {"T": last(cube)}, do_compression=True)
    data = (tmp_path / "a.mat").read_bytes()
    (tmp_path / "a.mat").write_bytes(data[:128] + string + data[128:])
    assert_array_equal(tk.read_recording(tmp_path / "a.mat", 10).frames, cube)


@pytest.mark.parametrize(
    "name", ["cube.mat", "structs.mat", "stack.tif", "imagej.tif", "plain.npy"]
)
def test_a_wrong_byte_in_a_header_is_at_worst_an_error_that_names_the_file(cube, tmp_path, name):
    WRITERS[name](tmp_path / name, cube)
    sound, rng = (tmp_path / name).read_bytes(), np.random.default_rng(0)
    n_refused = 0
    for position in rng.permutation(200)[:80] + 128 * name.endswith("mat"):
        data = bytearray(sound)
        data[position] = rng.choice([0, 0x40, 0xFF])
        (tmp_path / name).write_bytes(data)
        try:
            with warnings.catch_warnings(action="ignore"):
                tk.read_recording(tmp_path / name, 10, max_bytes=2**24)
        except ValueError as error:
            assert str(error).startswith(name)
            n_refused += 1
    assert n_refused > 0


@pytest.mark.parametrize("layout", ["user block", "big-endian", "12 bits in 16", "never written"])
def test_an_hdf5_cube_in_one_piece_reads_as_h5py_reads_it(tmp_path, layout):
    curve = 100 + 500 / np.sqrt(np.arange(1, 31))[:, None, None]
    frames = (curve + np.random.default_rng(0).integers(0, 9, (30, 6, 8))).astype(np.uint16)
    kind = (h5py.h5t.STD_U16BE if layout == "big-endian" else h5py.h5t.STD_U16LE).copy()
    if layout == "12 bits in 16":
        kind.set_precision(12)
        kind.set_offset(4)
    block = 512 if layout in ("user block", "never written") else None
    with h5py.File(tmp_path / "cube.h5", "w", userblock_size=block) as file:
        h5py.h5d.create(file.id, b"frames", kind, h5py.h5s.create_simple(frames.shape))
        if layout != "never written":
            file["frames"][...] = frames
        expected = file["frames"][...]
    np.testing.assert_array_equal(tk.read_recording(tmp_path / "cube.h5", 10).frames, expected)
