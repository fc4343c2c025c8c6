from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

import thermoskl as tk
from thermoskl.detection.measuring.doubt import Doubt


def void(row, col, diameter, depth=0.004):
    return {"row": row, "col": col, "diameter": diameter, "depth": depth, "shape": "disc"}


STAYS, FILLED, NEW = void(22, 22, 0.04), void(22, 80, 0.045), void(48, 52, 0.035)
EARLIER = [STAYS, FILLED, void(76, 26, 0.035), void(76, 78, 0.07)]
LATER = [STAYS, NEW, void(76, 26, 0.065), void(76, 84, 0.035)]


def inspect(voids, visit, **options):
    wall = tk.datasets.make_mural_views(
        (1, 1),
        (92, 92),
        50,
        defects=voids,
        pixel_size=0.003,
        visit=visit,
        random_state=2,
        **options,
    )
    return tk.inspect_recording(wall.recordings[0], pixel_size=0.003)


def named(result):
    """Return the changes that it names. The detector's false alarms must never be among them."""
    return sorted(result.changes.query("change in ('new', 'gone', 'grown', 'shrunk')")["change"])


def assert_sums_close(result):
    before, after, gained, lost = result.changes.filter(regex=r"^area_[a-z]+$").to_numpy().T
    np.testing.assert_array_equal(before + gained - lost, after)
    assert (gained.sum(), lost.sum()) == tuple(np.sum(result.change_map == n) for n in (1, -1))


@pytest.fixture(scope="module")
def before():
    return inspect(EARLIER, 0)


@pytest.fixture(scope="module")
def after():
    return inspect(LATER, 1)


def test_every_kind_of_change_is_found_and_defects_keep_their_numbers(before, after, tmp_path):
    result = tk.compare_inspections(before, after)
    assert result.headline == "1 defect is new, 1 has grown, 1 is gone and 1 has shrunk."
    changes = result.changes.set_index("defect")
    for kind, place in (
        ("unchanged", (14, 16)),
        ("gone", (15, 75)),
        ("grown", (68, 18)),
        ("shrunk", (70, 70)),
    ):
        assert changes.loc[before.found[place], "change"] == kind
    new = changes.loc[result.found_after[41, 46]]
    assert new["change"] == "new" and new.name > before.found.max()
    assert new["area_after_mm2"] == pytest.approx(np.pi * 17.5**2, rel=0.25)
    assert result.change_map[[14, 15, 41], [16, 75, 46]].tolist() == [0, -1, 1]

    assert_sums_close(result)
    result.save(tmp_path)
    assert pd.read_csv(tmp_path / "changes.csv")["change"].tolist() == list(changes["change"])


def test_the_same_wall_under_other_heating_shows_no_change(before):
    again = inspect(EARLIER, 2, heating_duration=25, noise=0.1)
    result = tk.compare_inspections(before, again)
    assert result.headline.startswith("No change was found")
    assert all(words in result.headline for words in ("Growth by", "A new gap", "the whole view"))
    assert list(result.changes["change"]).count("unchanged") >= len(EARLIER)
    assert not named(result) and np.nanmax(np.abs(result.change_map)) == 0


def test_a_defect_that_one_map_misses_is_no_change(before):
    is_missed = before.found == 1
    missed = replace(
        before, found=before.found * ~is_missed, score=np.where(is_missed, -1, before.score)
    )
    result = tk.compare_inspections(before, missed)
    assert result.changes["change"].tolist() == [
        "uncertain",
        *["unchanged"] * (before.found.max() - 1),
    ]


def test_a_recording_that_is_too_short_to_see_a_defect_calls_it_neither_gone_nor_new():
    deep = [void(48, 48, 0.07, depth=0.009)]
    shallow = [void(22, 80, 0.04, depth=0.002)]
    long, short = inspect(deep + shallow, 0), inspect(deep, 1, duration=45, heating_duration=15)
    assert long.found[41, 41] and not short.found[41, 41]
    for pair, kind in ((long, short), "gone"), ((short, long), "new"):
        result = tk.compare_inspections(*pair)
        assert named(result) == [kind] and not result.change_map[41, 41]


@pytest.mark.parametrize("kind", ["plate", "wall"])
def test_a_gap_under_the_whole_view_is_a_change_and_cures_no_other(kind, tmp_path):
    make, depth = tk.datasets.make_composite_plate, 0.001
    if kind == "wall":
        make, depth = tk.datasets.make_mural, 0.003
    small, whole = (
        tk.inspect_recording(make((48, 56), 100, defects=[gap], random_state=0).recording)
        for gap in (void(20, 20, 12 * depth, depth), void(24, 28, 1.0, depth))
    )
    for pair, change in ((small, whole), "new"), ((whole, small), "gone"):
        result = tk.compare_inspections(*pair, offset=(0, 0))
        assert named(result) == [change] and "the whole view has parted" in result.headline
        assert np.mean(np.abs(result.change_map) == 1) > 0.9
        assert_sums_close(result)
    assert "the whole view has parted" in result.save(tmp_path).read_text("utf-8")


def test_what_cannot_be_compared_is_refused(before):
    plain = replace(before, surface=np.ones((92, 92)))
    with pytest.raises(ValueError, match="no examined area in common"):
        tk.compare_inspections(plain, plain, offset=(200, 0))
    assert set(tk.compare_inspections(plain, plain, offset=(0, 0)).changes["change"]) == {
        "unchanged"
    }
    with pytest.raises(ValueError, match="cannot be aligned"):
        tk.compare_inspections(plain, plain)
    with pytest.raises(ValueError, match="cannot be compared: it is too unsteady"):
        tk.compare_inspections(before, replace(before, doubt=Doubt.UNSTEADY))


def test_the_paint_refuses_a_wrong_offset_and_points_on_another_wall(before):
    moved = replace(before, surface=np.roll(before.surface, (-14, -24), (0, 1)))
    with pytest.raises(ValueError, match="refutes offset"):
        tk.compare_inspections(before, moved, offset=(0, 0))
    other = replace(before, surface=before.surface.T[::-1, ::-1] * before.surface.T)
    spots = np.array([[10, 10], [80, 80], [10, 80], [80, 10], [45, 50]])
    with pytest.raises(ValueError, match="refutes the point pairs"):
        tk.compare_inspections(before, other, points=np.hstack([spots, spots]))


def test_a_side_on_which_the_paint_disagrees_is_not_compared(before):
    surface = before.surface.copy()
    surface[:, :24] = before.surface[::-1, -24:]
    result = tk.compare_inspections(before, replace(before, surface=surface))
    assert np.isnan(result.change_map[:, :8]).all() and result.error > 5
    assert np.isfinite(result.change_map[4:-4, 36:-4]).all()  # a part further in
    assert "left" in result.remarks[0]


@pytest.mark.parametrize(("first", "then"), [(0.06, 0.16), (0, 0.25)])
def test_a_change_over_much_of_the_view(first, then):
    small = inspect([void(52, 52, first)] if first else [], 0)
    large = inspect([void(52, 52, then)], 1)
    pairs = zip(
        ((small, large), (large, small)),
        ("grown", "shrunk") if first else ("new", "gone"),
        strict=True,
    )
    for pair, kind in pairs:
        result = tk.compare_inspections(*pair)
        assert named(result) == [kind]
        moved = result.changes[["area_gained_mm2", "area_lost_mm2"]].sum(axis=None)
        assert moved == pytest.approx(1e6 * np.pi * (then**2 - first**2) / 4, rel=0.15)
        assert_sums_close(result)


@pytest.mark.parametrize("radius", [6, 12])
def test_a_doubtful_finding_does_not_hide_a_sure_one(before, after, radius):
    paint = np.hypot(*(np.indices((92, 92)) - np.array([41, 46])[:, None, None])) < radius
    number = before.found.max() + 1
    found, score = np.where(paint, number, before.found), np.where(paint, 0.1, before.score)
    misled = replace(before, found=found, score=score)
    result = tk.compare_inspections(misled, after)
    rows = result.changes.set_index("defect").loc[[number, result.found_after[41, 46]]]
    rows = rows[["change", "is_doubtful"]]
    assert rows.to_numpy().tolist() == [["uncertain", True], ["new", False]]
    assert_sums_close(result)
    assert "1 is gone" in tk.compare_inspections(after, misled).headline


def test_growth_by_as_much_as_is_promised_is_found(before):
    growth = tk.compare_inspections(before, inspect(EARLIER, 2)).changes["least_growth"].max()
    assert 2 <= growth <= 6
    grown = [each | {"diameter": each["diameter"] + 2 * 0.003 * growth} for each in EARLIER]
    assert named(tk.compare_inspections(before, inspect(grown, 2))) == ["grown"] * len(EARLIER)


def test_growth_by_a_pixel_all_round_is_named_and_a_blurred_edge_is_not(before):
    wider = inspect([*EARLIER[:3], void(76, 78, 0.077)], 2)
    assert named(tk.compare_inspections(before, wider)) == ["grown"]
    assert_sums_close(result := tk.compare_inspections(wider, before))
    assert named(result) == ["shrunk"]
    blurred = replace(
        before,
        found=ndimage.grey_dilation(before.found, 3),
        contrasts=ndimage.gaussian_filter(before.contrasts.astype("f4"), 1.5, axes=(1, 2)),
    )
    assert not named(tk.compare_inspections(before, blurred))


def test_the_report_has_dates_and_a_glossary_and_does_not_speak_of_losses(before, after, tmp_path):
    replace(before, date="2025-04-01T10:00").set_details(object="Nave").save(tmp_path)
    result = tk.compare_inspections(tmp_path, after.set_details(date="2 May 2026", author="Us"))
    page = result._repr_html_()
    assert "(2025-04-01)" in page and "(2 May 2026)" in page
    assert result.details == {"object": "Nave"}
    assert "A void that has been filled" in page and "wrong way round" not in page
    assert "Clearly lost" not in page and "is removed" not in page
