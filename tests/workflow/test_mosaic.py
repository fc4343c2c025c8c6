import gc
import json
import weakref
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from skimage import transform

import thermoskl as tk
from thermoskl.detection.measuring.doubt import Doubt
from thermoskl.placement.geometry import corners, move


@pytest.fixture(scope="module")
def mosaic(wall):
    return tk.stitch(wall.inspections, photo=wall.photo)


@pytest.fixture(scope="module")
def folder(mosaic, tmp_path_factory):
    return mosaic.save(tmp_path_factory.mktemp("mosaic")).parent


def to_wall(mosaic, wall):
    return wall.poses[0] @ np.linalg.inv(mosaic.poses[0])


def test_each_defect_is_counted_once_in_its_place(wall, mosaic):
    assert sum(len(each.defects) for each in wall.inspections) > 4
    assert isinstance(mosaic, tk.Inspection) and mosaic.headline == "4 gaps were found."
    truth = transform.warp(wall.wall.mask, to_wall(mosaic, wall), output_shape=mosaic.found.shape)
    assert tk.match_defects(truth, mosaic.found > 0)[:3] == (4, 0, 0)
    assert mosaic.defects["area_mm2"].sum() == pytest.approx(9 * wall.wall.mask.sum(), rel=0.1)
    assert mosaic.defects["area"].tolist() == np.bincount(mosaic.found.ravel())[1:].tolist()
    assert not mosaic.defects["touches_border"].any()
    assert np.array_equal(np.isfinite(mosaic.probability), mosaic.examined)
    for pose, true in zip(to_wall(mosaic, wall) @ mosaic.poses, wall.poses, strict=True):
        assert np.abs(move(pose, corners((64, 64))) - move(true, corners((64, 64)))).max() < 1


def test_the_photograph_is_aligned_within_two_pixels(wall, mosaic):
    outline, (photo,) = corners(mosaic.found.shape), mosaic.photos
    misses = move(wall.photo_pose @ photo.matrix, outline) - move(to_wall(mosaic, wall), outline)
    assert np.linalg.norm(misses, axis=1).max() < min(2, 3 * photo.error)
    assert np.nanmax(photo.alignment.errors) < 2 and np.max(photo.alignment.hidden) < 2.5


def test_the_folder_holds_the_outlines_and_can_be_stitched_again(mosaic, folder):
    features = json.loads((folder / "defects.geojson").read_text())["features"]
    table = pd.read_csv(folder / "defects.csv")
    assert [list(feature["properties"]) for feature in features] == [list(table)] * 4
    assert "view-3" in (folder / "report.html").read_text(encoding="utf-8")
    again = tk.stitch([folder])
    assert np.array_equal(again.found, mosaic.found)
    pd.testing.assert_frame_equal(again.defects.iloc[:, 1:], mosaic.defects.iloc[:, 1:])
    with pytest.raises(OSError, match="an input of this run"):
        again.save(folder, overwrite=True)
    with pytest.raises(ValueError, match="threshold is for recordings"):
        tk.stitch([folder], threshold=3)


def test_a_damaged_result_is_named(folder, tmp_path):
    (tmp_path / "inspection.npz").write_bytes((folder / "inspection.npz").read_bytes()[:999])
    with pytest.raises(ValueError, match=r"inspection\.npz cannot be used"):
        tk.stitch([tmp_path])


def test_no_recording_outlives_its_turn(wall):
    earlier = []

    def inspections():
        for inspection in wall.inspections[:3]:
            gc.collect()
            assert all(recording() is None for recording in earlier)
            fresh = [replace(inspection, recording=replace(inspection.recording))]
            earlier.append(weakref.ref(fresh[0].recording))
            yield fresh.pop()

    mosaic = tk.stitch(inspections())
    gc.collect()
    assert len(mosaic.views) == 3 and all(recording() is None for recording in earlier)


def test_views_that_only_touch_are_refused_by_name(wall):
    with pytest.raises(ValueError, match="place of view-4 is in doubt"):
        tk.stitch([wall.inspections[0], wall.inspections[3]])


def without_paint(inspection):
    return replace(inspection, surface=np.ones((64, 64)))


def test_plain_views_are_placed_by_points_or_offsets(wall, tmp_path):
    views = [without_paint(each) for each in wall.inspections[:2]]
    with pytest.raises(ValueError, match="give offsets or points"):
        tk.stitch(views)
    matrix = np.linalg.inv(wall.poses[1]) @ wall.poses[0]
    spots = np.array([[55.0, 5], [57, 60]])
    rows = [("view-1", *spot, 2, *move(matrix, spot)) for spot in spots]
    poses = tk.stitch(views, points=rows).poses
    assert np.allclose(np.linalg.inv(poses[1]) @ poses[0], matrix, atol=0.3)

    (tmp_path / "offsets.csv").write_text("view,x,y\nview-2,48,-3\nview-1,0,0\n")
    for offsets in tmp_path / "offsets.csv", [(0, 0), (48, -3)]:
        mosaic = tk.stitch(views, offsets=offsets)
        assert mosaic.found.shape == (67, 112)
        assert np.array_equal(mosaic.found[3:, :40] > 0, views[0].found[:, :40] > 0)
    with pytest.raises(ValueError, match="names a view 3, which is none of view-1, view-2"):
        tk.stitch(views, offsets=[(0, 0), (48, 0), (96, 0)])
    with pytest.raises(ValueError, match="far apart"):
        tk.stitch(views, offsets=[(0, 0), (1e6, 1e6)])


def test_a_view_from_another_distance_is_scaled_by_its_pixel_size(wall):
    near = wall.recordings[1]
    frames = transform.rescale(near.frames, (1, 1.25, 1.25), order=1, mode="edge")
    near = tk.inspect_recording(tk.Recording(frames, near.times), pixel_size=0.003 / 1.25)
    mosaic, expected = tk.stitch([wall.inspections[0], near]), tk.stitch(wall.inspections[:2])
    assert mosaic.defects["area_mm2"].sum() == pytest.approx(
        expected.defects["area_mm2"].sum(), rel=0.1
    )


def test_a_view_that_cannot_be_judged_is_not_shown_as_sound(wall, mosaic):
    *others, last = wall.inspections
    partly = tk.stitch([*others, replace(last, doubt=Doubt.UNSTEADY)])
    assert "view-4 cannot be judged and is left out: it is too unsteady" in partly.headline
    assert mosaic.examined[-20, -20] and not partly.examined[-20, -20]


def test_views_through_a_wide_lens_give_true_areas(tmp_path):
    voids = [{"row": 24, "col": col, "diameter": 0.05, "depth": 0.004} for col in (24, 104)]
    wall = tk.datasets.make_mural_views(
        (1, 2), (64, 64), 40, barrel=0.08, defects=voids, pixel_size=0.003, random_state=1
    )
    mosaic = tk.stitch(wall.recordings)
    assert mosaic.barrel == pytest.approx(0.08 / 1.08, abs=0.01)
    truth = transform.warp(wall.wall.mask, to_wall(mosaic, wall), output_shape=mosaic.found.shape)
    assert np.sum(truth & (mosaic.found > 0)) > 0.85 * np.sum(truth | (mosaic.found > 0))
    assert "barrel distortion of 7" in mosaic.save(tmp_path).read_text(encoding="utf-8")


def test_a_sound_wall_has_a_report(tmp_path):
    wall = tk.datasets.make_mural_views((1, 2), (64, 64), 40, n_defects=0, random_state=1)
    mosaic = tk.stitch(wall.recordings, threshold=1e3)
    assert mosaic.defects.empty and mosaic.save(tmp_path).exists()


def test_offsets_in_millimetres_are_refused_by_the_paint(wall):
    with pytest.raises(ValueError, match="refutes the places that were given"):
        tk.stitch(wall.inspections, offsets=3 * wall.poses[:, :2, 2])


def test_taps_that_are_given_once_are_in_the_mosaics_coordinates(wall):
    plain = tk.stitch(wall.inspections[:2])
    # The second view's own pixel of this number lies on sound material.
    (defect,) = plain.defects[plain.defects["col"] < 32].itertuples()
    tapped = tk.stitch(wall.recordings[:2], defective=[(defect.col, defect.row)], sound=[(95, 20)])
    assert np.array_equal(tapped.found, plain.found)
    assert tapped.defects["marks"].fillna(0).tolist() == [
        number == defect.defect for number in plain.defects["defect"]
    ]
    assert not "".join(tapped.views["remarks"])
    with pytest.raises(ValueError, match="view-1 is a finished result"):
        tk.stitch(wall.inspections[:2], sound=[(20, 50)])
