"""The review as a conservator meets it, in headless Chromium."""

import json
import time
from contextlib import contextmanager
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image

import thermoskl as tk
from thermoskl.placement.geometry import move

expect = pytest.importorskip("playwright.sync_api").expect
NOTE, NAME = "<script>alert(1)</script><b id='live'>", "=1+1"
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


class Hands:
    """Works the page in the map's own pixels."""

    def __init__(self, page, shape):
        self.page, self.shape = page, shape

    def on_screen(self, x, y, sheet="#map", shape=None):
        box = self.page.locator(f"{sheet} img").first.bounding_box()
        height, width = shape or self.shape
        return (
            box["x"] + (x + 0.5) / width * box["width"],
            box["y"] + (y + 0.5) / height * box["height"],
        )

    def click(self, *place, **where):
        self.page.mouse.click(*self.on_screen(*place, **where))
        self.rest()

    def drag(self, first, *others):
        self.page.mouse.move(*self.on_screen(*first))
        self.page.mouse.down()
        for place in others:
            self.page.mouse.move(*self.on_screen(*place))
        self.page.mouse.up()
        self.rest()

    def push(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()
        self.rest()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.rest()

    def rest(self):
        self.page.wait_for_selector("body[aria-busy=false]")
        assert not self.page.locator("#trouble").text_content()


@contextmanager
def opened(browser, review, shape, **options):
    """Open the page, which must raise no error and ask nothing of any other address."""
    page, trouble = browser.new_page(**{"viewport": {"width": 1280, "height": 720}} | options), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: trouble.append(dialog))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda r: r.url.startswith((review.url, "data:")) or trouble.append(r))
    page.goto(review.url)
    page.wait_for_selector("#list li")
    yield Hands(page, shape)
    page.close()
    assert trouble == []


def number_at(wall, row, col):
    """Return the number of the finding at a place on the wall, and that place in the mosaic."""
    to_mosaic = wall.mosaic.poses[0] @ np.linalg.inv(wall.poses[0])
    x, y = move(to_mosaic, np.array([[col, row]], float))[0]
    return int(wall.mosaic.found[round(y), round(x)]), (x, y)


def check_files_agree(folder, areas, browser):
    """Check each file against ``areas``, which are in pixels by the findings' numbers."""
    table = pd.read_csv(folder / "defects.csv").set_index("defect")
    assert table["area"].to_dict() == areas
    assert table["area_mm2"].to_dict() == {number: 9 * area for number, area in areas.items()}
    mask = np.asarray(Image.open(folder / "defect-mask.png"))
    assert mask.sum() == sum(areas.values())
    features = json.loads((folder / "defects.geojson").read_text())["features"]
    shapes = {each["id"]: shapely.geometry.shape(each["geometry"]) for each in features}
    assert {number: round(shape.area / 9) for number, shape in shapes.items()} == areas
    rows, cols = np.indices(mask.shape) + 0.5
    outlined = shapely.union_all(list(shapes.values()))
    assert np.array_equal(shapely.contains_xy(outlined, 3 * cols, 3 * (len(mask) - rows)), mask)

    report = browser.new_page(offline=True)
    report.goto((folder / "report.html").as_uri())
    text = report.locator("body").text_content()
    assert report.locator("#live").count() == 0 and NOTE in text and "North aisle" in text
    assert "3 gaps were found." in text and f"{0.09 * mask.sum():.3g} cm²" in text
    labels = report.locator("#table tbody th").all_text_contents()
    assert sorted(int(label[0]) for label in labels) == list(areas)
    report.close()
    return table


def test_the_whole_job_on_a_mosaic(browser, wall, folder):
    found = wall.mosaic.found
    (dropped, first), (noted, second), (_, third) = (
        number_at(wall, *place) for place in [(18, 22), (50, 62), (20, 96)]
    )
    with tk.Review(folder) as review, opened(browser, review, found.shape) as hands:
        page = hands.page
        hands.click(*first)
        expect(page.locator("#curve path.own")).to_be_visible()
        hands.push("Drop")
        expect(page.locator("#headline")).to_have_text("2 gaps were found.")

        hands.push("Draw")
        for corner in (14.5, 44.5), (30.5, 44.5), (30.5, 56.5), (14.5, 56.5), (14.5, 44.5):
            hands.click(*corner)
        expect(page.locator("#title")).to_contain_text("4. ")
        page.get_by_label("Kind").select_option("gap")

        hands.click(*second)
        expect(page.locator("#title")).to_contain_text(f"{noted}. ")
        page.get_by_label("Name").fill(NAME)
        page.get_by_label("Note").fill(NOTE)

        hands.push("Hollow tap")
        hands.click(*third)
        hands.push("Sound tap")
        hands.click(100, 55)
        expect(page.locator("#map .tag:is(.defective, .sound)")).to_have_count(2)

        hands.push("Align photo")
        page.locator("#file").set_input_files(wall.path)
        page.wait_for_selector("#photo img")
        to_photo = np.linalg.inv(
            wall.mosaic.poses[0] @ np.linalg.inv(wall.poses[0]) @ wall.photo_pose
        )
        spots = np.array([[10.0, 10], [105, 10], [105, 58], [10, 58]])
        for spot, partner in zip(spots, move(to_photo, spots), strict=True):
            hands.click(*spot)
            hands.click(*partner, sheet="#photo", shape=wall.photo.shape[:2])
        expect(page.locator("#hint")).to_contain_text("was aligned with wall.png")
        expect(page.locator("#photo path.outline")).to_be_visible()
        hands.push("Look")
        expect(page.get_by_label("Lower picture")).to_have_value("Photograph")

        hands.push("Report")
        page.get_by_label("Place", exact=True).fill("North aisle")
        expect(page.locator("#status")).to_contain_text("Save to update")
        hands.push("Save")
        expect(page.locator("#status")).to_have_text("The report is up to date")
        assert page.locator("#live").count() == 0

    areas = {n: int(np.sum(found == n)) for n in (1, 2, 3) if n != dropped} | {4: 16 * 12}
    table = check_files_agree(folder, areas, browser)
    assert table.loc[noted, ["name", "note"]].tolist() == [f"'{NAME}", NOTE]
    drawing = ElementTree.parse(folder / "defects.svg")
    assert drawing.find(f".//*[@id='defect-{noted}']").get("data-note") == NOTE
    assert pd.read_csv(folder / "marks.csv")["label"].tolist() == [1, 0]
    assert (folder / "map-on-photo.jpg").is_file()
    result = tk.load_inspection(folder)
    misses = move(np.linalg.inv(to_photo), result.photos[0].locate(spots)) - spots
    assert np.abs(misses).max() < 1.5

    with tk.Review(folder) as review, opened(browser, review, found.shape) as hands:
        expect(hands.page.locator("#headline")).to_have_text("3 gaps were found.")
        expect(hands.page.locator("#list .dropped span").first).to_have_text(str(dropped))
        expect(hands.page.get_by_label("Lower picture")).to_have_value("Photograph")
        hands.push("Report")
        with hands.page.expect_popup() as report:
            hands.page.get_by_role("link", name="Open the report").click()
        expect(report.value.locator("body")).to_contain_text("North aisle")
        hands.push("Finish")
        review.wait()
    pd.testing.assert_frame_equal(check_files_agree(folder, areas, browser), table)


def test_a_single_view_by_keyboard_alone(browser, wall, tmp_path):
    view = wall.views[0]
    view.save(tmp_path)
    with tk.Review(tmp_path) as review, opened(browser, review, view.found.shape) as hands:
        page = hands.page
        side = 48 * 64 / page.locator("#map img").first.bounding_box()["width"]  # of a long step
        titles = " ".join(page.get_by_label("Upper picture").locator("option").all_text_contents())
        assert all(title in titles for title in ("Map", "Thermogram", "PCT", "PPT", "TSR"))
        hands.press("f")
        expect(page.locator("#map img").last).to_have_css("opacity", "0")
        hands.press("Space")
        expect(page.locator("#curve path.own")).to_be_visible()

        arrows = [f"Shift+Arrow{way}" for way in ("Left", "Down", "Right")]
        hands.press("d", "Space", *(key for arrow in arrows for key in (arrow, "Space")), "Enter")
        number = len(view.defects) + 1
        expect(page.locator("#title")).to_contain_text(f"{number}. ")
        hands.press("k", "g", "Escape", "w", *"dx", "Escape", "n", "c", "x")
        for _ in range(3):  # A key that is held down acts once.
            page.keyboard.down("Control")
            page.keyboard.down("z")
        page.keyboard.up("z")
        page.keyboard.up("Control")
        expect(page.locator("#history li").first).to_have_text("Confirmed no. 1.")
        hands.press("Control+z")
        hands.press("Control+y", "0", "s", "Shift+ArrowUp", "Space")
        expect(page.locator("#map .mark")).to_have_text("M1")

        hands.press("a")
        page.locator("#file").set_input_files(wall.path)
        page.wait_for_selector("#photo img")
        hands.press("Space", "m", "Space", "m", "Shift+ArrowUp", "Space")
        expect(page.locator("#map .pair")).to_have_count(2)
        expect(page.locator("#photo .pair")).to_have_count(1)
        hands.push("Finish")
    result = tk.load_inspection(tmp_path)
    table = result.defects.set_index("defect")
    assert table.loc[number, "area"] == pytest.approx(side**2, abs=2 * side + 1)
    assert table.loc[number, ["kind", "note"]].tolist() == ["gap", "dx"]
    assert table.loc[1, "confirmed"] and result.dropped.empty and review.is_saved
    assert result.marks["label"].tolist() == [0]


def test_a_save_waits_for_a_note_that_is_slow_to_arrive(browser, wall, folder):
    with tk.Review(folder) as review, opened(browser, review, wall.mosaic.found.shape) as hands:
        held = []
        hands.page.route("**/annotate", lambda route: held.append(route))
        hands.press("n")
        hands.page.get_by_label("Note").fill("Late")
        hands.page.keyboard.press("Control+s")
        hands.page.wait_for_timeout(300)
        held.pop().continue_()
        hands.rest()
        assert review.is_saved
    assert pd.read_csv(folder / "defects.csv")["note"][0] == "Late"


def test_reshaping_by_dragging_and_a_tab_that_closes_while_a_note_is_typed(browser, wall, folder):
    found, (number, (x, y)) = wall.mosaic.found, number_at(wall, 50, 62)
    x, y = round(x) + 0.5, round(y) + 0.5
    with tk.Review(folder) as review, opened(browser, review, found.shape) as hands:
        hands.click(x, y)
        hands.push("Trim")
        hands.drag((x, y - 12), (x + 14, y - 12), (x + 14, y + 12), (x, y + 12))
        expect(hands.page.locator("#history li")).to_have_count(1)
        hands.push("Extend")
        hands.drag((x - 20, y - 2), (x - 2, y - 2), (x - 2, y + 2), (x - 20, y + 2))
        expect(hands.page.locator("#history li")).to_have_count(2)
        hands.page.get_by_label("Note").fill("Half a sent")
        hands.page.close(run_before_unload=True)
        deadline = time.monotonic() + 10
        while len(tk.load_inspection(folder).edits) < 3 and time.monotonic() < deadline:
            time.sleep(0.1)
    expected, (left, top) = found == number, (int(x + 0.5), int(y + 0.5))
    expected[:, left:], expected[top - 2 : top + 2, left - 20 : left - 2] = False, True
    result = tk.load_inspection(folder)
    assert np.array_equal(result.found == number, expected)
    assert result.defects.set_index("defect").loc[number, "note"] == "Half a sent"


def test_a_window_in_two_parts_on_a_phone(browser, tmp_path):
    parts = [tk.datasets.make_leaded_window((80, 100), 40, random_state=0) for _ in range(2)]
    window = tk.map_materials([part.recording for part in parts])
    window.save(tmp_path)
    panes = window.panes[window.panes["recording"] == window.part_names[1]]
    pane = panes.loc[panes["area"].idxmax()]
    with tk.Review(tmp_path) as review, opened(browser, review, (80, 100), **PHONE) as hands:
        page = hands.page
        page.get_by_label("Part of the window").select_option(index=1)
        page.touchscreen.tap(*hands.on_screen(pane["col"], pane["row"]))
        expect(page.locator("#title")).to_have_text(f"{pane['pane']}. Type {pane['type']}")
        expect(page.locator("#curve path.own")).to_be_visible()
        page.get_by_label("Kind").select_option(label="A new type")
        expect(page.locator("#list .chosen")).to_contain_text("Set by hand")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        hands.push("Save")
    changed = pd.read_csv(tmp_path / "panes.csv").query("type != automatic_type")
    expected = [window.part_names[1], pane["pane"], window.n_types]
    assert changed[["recording", "pane", "type"]].to_numpy().tolist() == [expected]
