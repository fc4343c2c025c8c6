"""Edits of a map of defects, and the folders that hold them."""

import html
import json
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import ezdxf
import numpy as np
import pandas as pd
import pytest
import roifile
import shapely
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from PIL import Image
from scipy import ndimage

import thermoskl as tk
from thermoskl.detection.measuring.doubt import Doubt
from thermoskl.placement.geometry import corners, move
from thermoskl.workflow.journal import Journal

SCRIPT, FORMULA = "<script>alert(1)</script>", "=1+1"


def square(x, y, side=8):
    """An outline that takes in side x side pixels, from this one on."""
    return np.array([(0, 0), (side, 0), (side, side), (0, side)]) + np.array([x, y]) - 0.5


def centre(result, number):
    row = result.defects.set_index("defect").loc[number]
    return row["col"], row["row"]


def assert_same(first, second):
    for name in ("found", "score", "probability", "depth", "examined", "surroundings"):
        assert_array_equal(getattr(first, name), getattr(second, name), name)
    for name in ("defects", "dropped", "curves"):
        assert_frame_equal(getattr(first, name), getattr(second, name), check_dtype=False)
    assert first.headline == second.headline and first.details == second.details
    assert first.edits == second.edits


def assert_files_agree(folder, result):
    table = pd.read_csv(folder / "defects.csv")
    areas = {n: np.sum(result.found == n) for n in np.setdiff1d(result.found, [0])}
    assert dict(zip(table["defect"], table["area"], strict=True)) == areas
    assert_array_equal(np.asarray(Image.open(folder / "defect-mask.png")), result.found > 0)
    probability = tifffile.imread(folder / "defect-probability.tif")
    assert (probability[result.found > 0] > 0.5).all()
    assert (probability[(result.found == 0) & (result.automatic.found > 0)] == 0).all()
    features = json.loads((folder / "defects.geojson").read_text())["features"]
    drawn = {each["id"]: shapely.geometry.shape(each["geometry"]).area for each in features}
    assert drawn == pytest.approx({n: a * (1e3 * result.pixel_size) ** 2 for n, a in areas.items()})
    assert html.escape(result.headline) in (folder / "report.html").read_text("utf-8")


@pytest.fixture(scope="module")
def mosaic(wall):
    return tk.stitch(wall.inspections)


@pytest.fixture(scope="module")
def mural():
    voids = [
        {"row": row, "col": col, "diameter": 0.045, "depth": 0.004, "shape": "disc"}
        for row, col in [(16, 18), (20, 58), (48, 36)]
    ]
    return tk.datasets.make_mural((64, 80), 60, defects=voids, pixel_size=0.003, random_state=1)


@pytest.fixture(scope="module")
def view(mural):
    return tk.inspect_recording(mural.recording, pixel_size=0.003, diffusivity=mural.diffusivity)


@pytest.fixture(scope="module")
def corrected(wall, mosaic):
    """The whole job: a finding dropped, one drawn, one annotated, two taps and a photograph."""
    places = corners(mosaic.found.shape) * 0.8 + 10
    to_photo = np.linalg.inv(wall.photo_pose) @ wall.poses[0] @ np.linalg.inv(mosaic.poses[0])
    x, y = centre(mosaic, 3)
    return (
        mosaic.drop(1, note="A nail.")
        .add(square(15, 85), kind="gap", name=FORMULA)
        .annotate(2, SCRIPT)
        .tap(sound=[(x - 1, y), (x + 2, y)])
        .align_photo(wall.photo, np.c_[places, move(to_photo, places)], name="wall.jpg")
        .set_details(object="North wall", summary=SCRIPT)
    )


@pytest.fixture(scope="module")
def folder(corrected, tmp_path_factory):
    return corrected.save(tmp_path_factory.mktemp("corrected")).parent


def test_numbers_never_change_and_are_never_used_again(view):
    fewer = view.drop(3).add(square(60, 45)).drop(4).add(square(4, 45)).drop(1)
    assert fewer.defects["defect"].tolist() == [2, 5]
    assert fewer.dropped["defect"].tolist() == [1, 3, 4]
    assert_array_equal(fewer.found == 2, view.found == 2)
    assert np.sum(fewer.found == 5) == 64 and set(fewer.curves["defect"]) == {2, 5}
    assert np.isnan(fewer.depth[view.found == 1]).all()
    assert view.defects["defect"].tolist() == [1, 2, 3] and not view.edits


def test_each_undo_gives_the_result_as_it_was(view):
    steps = [view]
    for method, *arguments in [
        ("drop", 1), ("add", square(60, 45)), ("redraw", 2, square(50, 14, 12)), ("restore", 1),
        ("set_kind", 3, "conducting"), ("confirm", 1), ("annotate", 4, "Hollow."),
        ("redraw", 3, square(4, 50)), ("tap", None, [(5, 5)]), ("drop", [2, 4]), ("restore", 4),
    ]:  # fmt: skip
        steps.append(getattr(steps[-1], method)(*arguments))
    result = steps.pop()
    assert_same(result.automatic, view)
    while steps:
        assert_same(result := result.undo(), steps.pop())
    with pytest.raises(ValueError, match="no edit to undo"):
        result.undo()


def test_a_restored_finding_is_as_it_was(view):
    again = view.drop(2).restore(2)
    assert_same(replace(again, edits=()), view)


def test_a_drawn_finding_is_measured_like_an_automatic_one(view):
    first = view.defects.iloc[0]
    drawn = view.drop(1).add(view.outline(1)).defects.iloc[-1]
    places = ["row", "col", "area_mm2", "length_mm", "x_mm", "y_mm"]
    assert_allclose(drawn[places].astype(float), first[places].astype(float))
    assert drawn["contrast"] == pytest.approx(first["contrast"], rel=0.3)
    assert (drawn["outline"], drawn["confirmed"]) == ("drawn", True)
    assert np.isnan(drawn["confidence"]) and np.isnan(drawn["depth_mm"])
    assert np.isnan(view.add(square(60, 45)).defects["contrast"].iloc[-1])  # on sound plaster


def test_an_outline_can_be_extended_and_trimmed_and_yields_to_other_findings(view):
    own, cut = view.found == 1, np.zeros_like(view.examined)
    cut[:, :18] = True
    assert_array_equal(view.redraw(1, cut, "trim").found == 1, own & ~cut)
    assert_array_equal(view.redraw(1, cut, "extend").found == 1, own | cut)
    everything = view.add(square(-10, -10, 200))
    assert_array_equal(everything.found, np.where(view.found, view.found, 4))
    assert everything.defects["touches_border"].tolist() == [False, False, False, True]
    bow_tie = view.add([(50.5, 40), (70.5, 60), (70.5, 40), (50.5, 60)])
    assert bow_tie.defects["area"].iloc[-1] == pytest.approx(200, abs=25)


def test_a_kind_that_a_person_sets_has_no_probability(view):
    row = view.set_kind(1, "insulating").defects.iloc[0]
    assert (row["kind"], row["automatic_kind"]) == ("insulating", "gap")
    assert np.isnan(row["kind_confidence"])
    assert_frame_equal(view.set_kind(1, "insulating").set_kind(1, "gap").defects, view.defects)


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("drop", [9], "no defect with the number 9"),
        ("drop", ["2"], "no defect with the number '2'"),
        ("drop", [1], "has been dropped"),
        ("restore", [2], "has not been dropped"),
        ("add", [square(200, 200)], "leaves no pixel"),
        ("add", [[(1, 1), (5, 5)]], "three or more rows"),
        ("add", [[(1, 1), (5, 5), (np.nan, 3)]], "three or more rows"),
        ("add", [square(3, 50), "void"], "kind must be"),
        ("redraw", [2, square(0, 0, 100), "trim"], "leaves no pixel"),
        ("annotate", [2, 5], "must be text"),
        ("annotate", [2, "x" * 10_001], "at most 10,000"),
        ("tap", [], "rows of x, y"),
        ("tap", [[(500, 3)]], "outside the image"),
        ("tap", [[(5, 5)], [(5, 5)]], "mark at x = 5, y = 5 already"),
        ("remove_tap", [1], "no mark"),
        ("align_photo", [], "no photograph yet"),
    ],
)
def test_a_bad_edit_names_its_cause(view, method, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(view.drop(1), method)(*arguments)


def test_taps_do_to_a_finished_map_what_they_do_in_the_analysis(mural):
    # So high a threshold hides every void, which taps then bring out.
    options = {"pixel_size": 0.003, "threshold": 1e4}
    taps = {"defective": [(18, 16), (70, 55)], "sound": [(5, 58)]}
    blank = tk.inspect_recording(mural.recording, **options)
    guided, tapped = tk.inspect_recording(mural.recording, **options, **taps), blank.tap(**taps)
    assert not blank.found.any() and tapped.defects["outline"].tolist() == ["taps"]
    assert_array_equal(tapped.found, guided.found)
    columns = ["row", "col", "label", "verdict"]
    assert_frame_equal(tapped.marks[columns], guided.marks[columns], check_dtype=False)
    assert tapped.caveats == guided.caveats and tapped.defects["marks"].tolist() == [1]
    assert not tapped.remove_tap(1).found.any()


def test_taps_one_at_a_time_map_a_wall_that_is_mostly_loose():
    loose = {"row": 40, "col": 62, "diameter": 0.335, "depth": 0.005, "shape": "disc"}
    wall = tk.datasets.make_mural((80, 100), 80, defects=[loose], random_state=0)
    result = tk.inspect_recording(wall.recording).tap(sound=[(1, 1), (1, 78), (3, 4), (2, 73)])
    for hollow in np.argwhere(wall.mask.T)[300::800]:
        result = result.tap(defective=[hollow])
    assert np.mean((result.found > 0) == wall.mask) > 0.9 and not result.found[1, 1]


def test_taps_of_both_kinds_settle_a_doubt_of_the_recording(view):
    doubted = replace(view, doubt=Doubt.UNFAMILIAR).tap([centre(view, 1), centre(view, 2)])
    assert "cannot be judged" in doubted.headline
    settled = doubted.tap(sound=[(5, 58), (70, 55)])
    assert settled.headline == view.headline and not settled.view().unjudged
    assert "cannot be judged" in settled.remove_tap(4).headline


def test_two_sound_taps_drop_a_finding_that_spans_views_unless_it_is_confirmed(mosaic):
    number = int(mosaic.found[61, 61])
    x, y = centre(mosaic, number)
    once = mosaic.tap(sound=[(x - 2, y)])
    assert_array_equal(once.found, mosaic.found)
    assert once.marks["verdict"].tolist() == ["contradicted"] and "contradicts" in str(once)
    assert "contradicts" in once._report().finding[-1] and "contradicts" not in once.headline
    twice = once.tap(sound=[(x + 2, y + 1)])
    assert_array_equal(twice.found, np.where(mosaic.found == number, 0, mosaic.found))
    assert twice.edits[-1].numbers == (number,) and "contradicts" not in str(twice)
    assert_array_equal(twice.remove_tap(2).found, mosaic.found)
    assert_array_equal(once.confirm(number).tap(sound=[(x + 2, y + 1)]).found, mosaic.found)


def test_a_tap_on_a_mosaic_outlines_a_missed_void_in_its_place(wall, mosaic, tmp_path):
    tk.stitch(wall.recordings, pixel_size=0.003, threshold=1e4).save(tmp_path)
    blank = tk.load_inspection(tmp_path)
    tapped = blank.tap(defective=[centre(mosaic, 4)])
    assert not blank.found.any()
    assert centre(tapped, 1) == pytest.approx(centre(mosaic, 4), abs=1.5)
    assert not tapped.drop(1).tap(defective=[np.add(centre(mosaic, 4), 2)]).found.any()


@pytest.mark.parametrize("name", ["view", "mosaic"])
def test_any_spot_has_its_curve_against_sound_material(request, name):
    result = request.getfixturevalue(name)
    own = result.curves[result.curves["defect"] == 1]
    on, beside = result.curve_at(*centre(result, 1)), result.curve_at(8, 58)
    assert_allclose(on["time"], own["time"] - own["zero"], atol=1e-6)
    assert_allclose(on["measured"], own["measured"], atol=0.2 * own["measured"].max())
    excess = (on["measured"] - on["sound"]).max()
    assert excess == pytest.approx(result.defects["contrast"][0], rel=0.4)
    assert ((beside["measured"] - beside["sound"]).abs() < 5 * beside["noise"]).all()
    assert result.curve_at(-3, 5).empty and result.curve_at(5, np.nan).empty
    small = result.spot_curves[0].reduced(30_000)
    coarse = small.at(*centre(result, 1))
    assert 2 * small.excess.size <= 30_000
    assert (coarse["measured"] - coarse["sound"]).max() == pytest.approx(excess, rel=0.25)


def test_a_spot_on_a_shallow_gap_is_never_cool():
    void = {"row": 24, "col": 30, "diameter": 0.05, "depth": 0.0015}
    wall = tk.datasets.make_mural((48, 64), 60, defects=[void], random_state=0)
    result = tk.inspect_recording(wall.recording)
    curve, own = result.curve_at(30, 24), result.curves
    excess = curve["measured"] - curve["sound"]
    assert excess.min() > -0.05 * excess.max()
    assert_allclose(excess, own["measured"] - own["sound"], atol=0.25 * excess.max())


def test_a_spots_curve_is_in_its_place_under_a_mask_and_in_large_cells(mural, view, monkeypatch):
    monkeypatch.setattr("thermoskl.detection.measuring.spot_curves.MAX_CELLS", 600)
    frames = mural.recording.frames.copy()
    frames[:, :7], frames[:, :, :10] = np.nan, np.nan
    result = tk.inspect_recording(tk.Recording(frames, times=mural.recording.times))

    def third_void(spots):
        excess = np.nan_to_num(spots.curves(spots.excess)[-8:].mean(axis=0))
        excess[: 36 // spots.step] = 0
        cell = ndimage.center_of_mass((excess - excess.max() / 4).clip(0))
        return (np.array(cell) + 0.5) * spots.step

    assert result.spot_curves[0].step == 3 and result.curve_at(2, 30).empty
    assert_allclose(third_void(*result.spot_curves), third_void(*view.spot_curves), atol=0.6)


def test_all_files_agree_and_agree_again_after_reopening(corrected, folder, tmp_path):
    assert corrected.defects["defect"].tolist() == [2, 4, 5]
    assert_files_agree(folder, corrected)
    assert pd.read_csv(folder / "dropped.csv")["defect"].tolist() == [1, 3]
    assert pd.read_csv(folder / "edits.csv")["edit"][0] == "Dropped no. 1."

    reopened = tk.load_inspection(folder)
    assert isinstance(reopened, tk.Mosaic) and reopened.recording is None
    assert_same(reopened, corrected)
    assert_same(reopened.automatic, corrected.automatic)
    assert set(reopened.layers()) >= {"Thermogram", "Surface", "PCT, component 1", "Photograph"}
    reopened.save(tmp_path)
    assert {file.name for file in tmp_path.iterdir()} == {file.name for file in folder.iterdir()}
    for name in ("defects.csv", "defects.geojson", "defect-map.png", "map-on-photo.jpg"):
        assert (tmp_path / name).read_bytes() == (folder / name).read_bytes()


def test_four_clicks_align_a_photograph(wall, mosaic, corrected):
    outline, (photo,) = corners(mosaic.found.shape), corrected.photos
    to_wall = wall.poses[0] @ np.linalg.inv(mosaic.poses[0])
    assert np.abs(move(wall.photo_pose, photo.locate(outline)) - move(to_wall, outline)).max() < 2
    again = corrected.align_photo()
    assert again.photos[0].name == "wall.jpg" and "jpeg" not in again.edits[-1].values


def test_notes_stay_text_in_every_file(folder):
    table = pd.read_csv(folder / "defects.csv").set_index("defect")
    assert (table["note"][2], table["name"][5]) == (SCRIPT, f"'{FORMULA}")
    assert SCRIPT not in (folder / "report.html").read_text("utf-8")
    features = json.loads((folder / "defects.geojson").read_text())["features"]
    assert features[0]["properties"]["note"] == SCRIPT
    drawing = ElementTree.parse(folder / "defects.svg")
    assert drawing.find(".//*[@id='defect-2']").get("data-note") == SCRIPT
    assert drawing.find(".//{*}script") is None
    line = ezdxf.readfile(folder / "defects.dxf").query("LWPOLYLINE")[0]
    assert (1000, f"note={SCRIPT}") in line.get_xdata("THERMOSKL")
    assert f"note: {SCRIPT}\n" in roifile.roiread(folder / "defects-RoiSet.zip")[0].props


def test_a_save_in_place_leaves_no_file_of_an_undone_edit(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    result, archive = tk.load_inspection(copy), (copy / "inspection.npz").stat()
    while len(result.edits) > 1:
        result = result.undo()
    result.save(copy, overwrite=True)
    assert_files_agree(copy, result)
    assert not (copy / "marks.csv").exists() and not (copy / "map-on-photo.jpg").exists()
    assert (copy / "inspection.npz").stat().st_ino == archive.st_ino
    assert (copy / "surface.png").exists() and len(tk.load_inspection(copy).edits) == 1


def test_a_recorded_edit_outlasts_the_process_without_a_save(view, folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    journal, result = Journal(copy), tk.load_inspection(copy).drop(4)
    assert journal.is_saved
    journal.record(result)
    assert not Journal(copy).is_saved
    assert_same(tk.load_inspection(copy), result)
    journal.record(result.undo())
    assert journal.is_saved
    with pytest.raises(ValueError, match="another result"):
        journal.record(view)


def test_a_new_analysis_does_not_destroy_the_edits_of_the_last(view, folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    view.save(copy, overwrite=True, title="Bay 3")
    assert (copy / "edits-replaced-1.json").read_bytes() == (folder / "edits.json").read_bytes()
    reopened = tk.load_inspection(copy)
    assert_same(reopened, view)
    page = reopened.drop(1).save(copy, overwrite=True).read_text("utf-8")
    assert "Bay 3" in page and "PPT phase at" in page and "No faults were found" in page


def test_a_save_from_an_older_state_does_not_destroy_edits_made_meanwhile(view, tmp_path):
    view.save(tmp_path)
    tk.load_inspection(tmp_path).annotate(1, "Elsewhere.").save(tmp_path, overwrite=True)
    view.drop(2).save(tmp_path, overwrite=True)
    assert "Elsewhere." in (tmp_path / "edits-replaced-1.json").read_text()
    tk.load_inspection(tmp_path).undo().save(tmp_path, overwrite=True)
    assert not (tmp_path / "edits-replaced-2.json").exists()


@pytest.mark.parametrize("name", ["inspection.npz", "edits.json"])
def test_a_damaged_folder_is_named(folder, tmp_path, name):
    file = shutil.copytree(folder, tmp_path / "copy") / name
    file.write_bytes(file.read_bytes()[:900])
    with pytest.raises(ValueError, match=f"{name} cannot be used"):
        tk.load_inspection(file.parent)
    with pytest.raises(ValueError, match=r"holds no inspection\.npz"):
        tk.load_inspection(tmp_path)


def test_a_name_in_the_archive_cannot_lead_out_of_the_folder(view, tmp_path):
    [summary] = view.summaries
    astray = replace(summary, standard=[summary.standard[0]._replace(stem="../../astray")])
    with pytest.raises(OSError, match="would lie outside"):
        replace(view, _summaries=[astray]).save(tmp_path / "results")
    assert not list(tmp_path.iterdir())


def test_changes_to_the_table_by_hand_become_edits(view, tmp_path):
    changed = view.automatic
    changed.defects = changed.defects.drop(index=0)
    changed.defects.loc[1, ["kind", "note"]] = "insulating", "A fill."
    changed.defects["urgency"] = ["high", "low"]
    changed.save(tmp_path)
    reopened = tk.load_inspection(tmp_path)
    assert [edit.action for edit in reopened.edits] == ["drop", "set_kind", "annotate"]
    assert_files_agree(tmp_path, reopened)
    assert pd.read_csv(tmp_path / "defects.csv")["urgency"].tolist() == ["high", "low"]
    assert changed.add(square(60, 45)).defects["urgency"].tolist()[:2] == ["high", "low"]
    assert len(reopened.automatic.defects) == 3 and not np.any(changed.view().found == 1)
    changed.defects.loc[1, "area"] = 5
    with pytest.raises(ValueError, match=r"defects\['area'\] was changed by hand"):
        changed.save(tmp_path, overwrite=True)


def test_stitch_follows_the_edits_of_one_view_against_the_others(wall, mosaic):
    first, *others = wall.inspections
    shared = first.found[28, 60]  # the second view shows more of it
    joined = tk.stitch([first.add(square(40, 42), note="Hollow."), *others])
    [drawn] = joined.defects.query("outline == 'drawn'").itertuples()
    assert (drawn.note, len(joined.defects)) == ("Hollow.", 5) and 56 <= drawn.area <= 72
    assert "A person corrected its map, in 1 edit." in joined.views["remarks"][0]
    second = others[0].drop(others[0].found[28, 14])
    assert shared and mosaic.found[28, 60]
    assert len(tk.stitch([first, second, *others[1:]]).defects) == 3


def test_compare_uses_the_corrected_maps_and_their_numbers(view, tmp_path):
    view.drop(1).save(tmp_path)
    changes = tk.compare_inspections(tmp_path, view.drop(1)).changes
    assert changes[["defect", "change"]].to_numpy().tolist() == [[2, "unchanged"], [3, "unchanged"]]
    assert tk.compare_inspections(view.drop(3), view).changes["defect"].tolist() == [1, 2, 4]


def test_a_parts_verdict_is_judged_again(mural, tmp_path):
    options = {"pixel_size": 0.003, "max_defect_size": 0.035}
    assert tk.process_batch([mural.recording], tmp_path, **options).verdict == "reject"
    [part] = (path.parent for path in tmp_path.glob("*/report.html"))
    before = {file.name for file in part.iterdir()}
    result = tk.load_inspection(part).drop([1, 2, 3])
    assert "over the limit" in (part / "report.html").read_text("utf-8")
    assert "over the limit" not in result.save(part, overwrite=True).read_text("utf-8")
    assert before <= {file.name for file in part.iterdir()}
