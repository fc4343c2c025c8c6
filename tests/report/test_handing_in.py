"""A corrected mosaic's report, as it is handed to a client: on a screen, a phone and paper."""

import io
import re
import subprocess
import sys

import numpy as np
import pypdfium2
import pytest
from PIL import Image

import thermoskl as tk

PIXEL, N_DRAWN = 0.003, 26
NOTE = "<script>document.title = 'run'</script> =1+1"
NAME = 'Nave "north" \\ </style> wall'


def square(x, y):
    return np.add([(-2.5, -2.5), (2.5, -2.5), (2.5, 2.5), (-2.5, 2.5)], (x, y))


@pytest.fixture(scope="module")
def mosaic():
    """Two voids, of which no. 1 is annotated and no. 2 dropped, and rows of drawn findings."""
    voids = [
        {"row": 20, "col": 30, "diameter": 0.045, "depth": 0.004},
        {"row": 26, "col": 90, "diameter": 0.04, "depth": 0.004},
    ]
    wall = tk.datasets.make_mural_views(
        (1, 2), (72, 72), 60, defects=voids, pixel_size=PIXEL, random_state=0
    )
    mosaic = tk.stitch(wall.recordings, pixel_size=PIXEL, diffusivity=5e-7)
    assert len(mosaic.defects) == 2
    mosaic = mosaic.tap(sound=[(60, 12)]).drop(2, "a nail").set_kind(1, "conducting")
    for n in range(N_DRAWN):
        mosaic = mosaic.add(square(9 + 9 * (n % 13), 46 + 16 * (n // 13)), "gap")
    return mosaic.annotate(1, NOTE, "Halo").set_details(
        object=NAME, place="St Mary", author="The workshop", date="May", summary=f"Sound.\n{NOTE}"
    )


@pytest.fixture(scope="module")
def path(mosaic, tmp_path_factory):
    return mosaic.save(tmp_path_factory.mktemp("mosaic"))


@pytest.fixture
def page(browser, path):
    page, errors = browser.new_page(viewport={"width": 1200, "height": 900}, offline=True), []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert errors == []


def read_off(chart, line):
    """Return a drawn line's values, by the chart's own ticks."""
    ticks = [
        (
            float(re.search(r"top: ([\d.]+)", tick.get_attribute("style"))[1]),
            float(tick.inner_text()),
        )
        for tick in chart.locator(".y").all()
    ]
    downs = re.findall(r",(-?[\d.]+)", chart.locator(line).get_attribute("d"))
    return np.polyval(np.polyfit(*np.transpose(ticks), 1), np.array(downs, float))


def test_it_starts_with_the_users_words_and_they_stay_text(page):
    lines = [line for line in page.locator("header").inner_text().splitlines() if line]
    assert lines[2:9] == [NAME, "Place", "St Mary", "Author", "The workshop", "Date", "May"]
    assert lines[-2:] == ["Sound.", NOTE] and page.title().startswith(NAME)
    assert page.locator("#row-1-1 + .remark").inner_text().split()[:2] == ["Halo", NOTE.split()[0]]
    assert page.locator("script").count() == 1


def test_it_says_which_findings_a_person_changed(page):
    said = page.locator("#finding p").first.inner_text()
    assert "Kind set by hand: no. 1." in said and "Dropped, and in no total: no. 2." in said
    assert f"Drawn by hand: no. {', '.join(map(str, range(3, 3 + N_DRAWN)))}." in said
    assert page.locator("#row-1-1 th").inner_text() == "1D*"
    assert "the analysis gave: gap" in page.locator("#row-1-1 + .remark").inner_text()
    assert page.locator("#row-1-3 td[data-name=Confidence]").inner_text() == "Confirmed"
    assert page.locator("#row-1-2").count() == 0
    assert "a nail" in page.locator(".evidence tr", has_text="No. 2").inner_text()


def test_a_mosaic_draws_its_taps_and_keeps_its_views(page, mosaic):
    stage, pin = (page.locator(f".map {name}").bounding_box() for name in (".stage", ".stage .pin"))
    zoom = stage["width"] / mosaic.found.shape[1]
    place = (pin["x"] + pin["width"] / 2 - stage["x"], pin["y"] + pin["height"] / 2 - stage["y"])
    assert np.divide(place, zoom) == pytest.approx((60.5, 12.5), abs=0.5)
    assert {"The marks", "The views"} <= set(page.locator("h2").all_inner_texts())


@pytest.mark.parametrize("on_void", [True, False])
def test_a_click_on_any_spot_draws_the_curves_that_the_library_gives(page, mosaic, on_void):
    void = mosaic.defects.iloc[0]
    x, y = (round(void["col"]) + 3, round(void["row"]) + 3) if on_void else (70, 34)
    stage = page.locator(".map .stage")
    zoom = stage.bounding_box()["width"] / mosaic.found.shape[1]
    stage.click(position={"x": zoom * (x - 0.5), "y": zoom * (y + 0.5)})
    for _ in range(step := mosaic.spot_curves[0].step):
        stage.press("ArrowRight")
    curve = mosaic.curve_at(x - 1 + step**2, y)
    contrast, rise = page.locator(".spot-curves .chart").all()
    excess, noise = curve["measured"] - curve["sound"], curve["noise"].max()
    np.testing.assert_allclose(read_off(contrast, ".own"), excess, atol=noise)
    np.testing.assert_allclose(read_off(rise, ".own"), curve["measured"], atol=noise)
    np.testing.assert_allclose(read_off(rise, ".other"), curve["sound"], atol=noise)
    assert (np.abs(excess).max() > 4 * noise) == on_void


def test_a_mosaics_close_up_has_a_scale_and_thermal_pictures_of_the_stated_moment(page, mosaic):
    page.locator("summary").first.click()
    moment = page.locator("#row-1-1 td[data-name^=Clearest]").inner_text()
    crops, void = page.locator(".crops").first, mosaic.defects.iloc[0]
    rise, contrast = crops.locator(".moment").all()
    assert rise.locator("figcaption").inner_text() == f"Rise at {moment}"
    assert contrast.locator("figcaption").inner_text() == f"Contrast at {moment}"
    assert float(contrast.locator(".high").inner_text()) == pytest.approx(void["contrast"], rel=0.4)
    picture = Image.open(io.BytesIO(contrast.locator("svg").screenshot())).convert("RGB")
    red, _, blue = np.asarray(picture.resize((9, 9), Image.Resampling.BOX), int).T
    assert (red - blue)[4, 4] > 50 > 20 > np.abs(red - blue)[0, 0]

    crop, ruler = crops.locator("svg").first, crops.locator(".ruler")
    millimetres = 1000 * PIXEL * int(crop.get_attribute("viewBox").split()[2])
    share = ruler.bounding_box()["width"] / crop.bounding_box()["width"]
    assert share * millimetres == pytest.approx(float(ruler.inner_text().split()[0]), rel=0.03)


def test_on_a_phone_the_numbers_are_large_targets_that_never_collide(page):
    page.set_viewport_size({"width": 360, "height": 700})
    counts, ruler = [], page.locator(".map .ruler")
    length = float(ruler.inner_text().split()[0])
    for _ in range(3):
        boxes = page.locator(".mark:visible").evaluate_all(
            "all => all.map(e => e.getBoundingClientRect()).map(b => [b.x, b.y, b.right, b.bottom])"
        )
        starts, ends = np.hsplit(np.array(boxes), 2)
        assert (ends - starts).min() >= 23.9
        overlaps = np.minimum(ends, ends[:, None]) - np.maximum(starts, starts[:, None])
        assert (overlaps > 0.5).all(axis=2).sum() == len(boxes)
        assert page.locator(".crowding p").is_visible() == (not counts)
        counts.append(len(boxes))
        page.locator(".zoom").press("ArrowRight")
    assert counts[0] < counts[-1] == N_DRAWN + 1
    assert float(ruler.inner_text().split()[0]) == length / 10
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_in_print_the_table_takes_one_page_and_every_page_has_the_name(page):
    def printed():
        pdf = pypdfium2.PdfDocument(page.pdf(format="A4"))
        return [each.get_textpage().get_text_range() for each in pdf]

    page.locator("summary").first.click()
    pages = printed()
    assert len(pages) <= 8 and all(NAME in text and "view-1" in text for text in pages)
    assert [n for text in pages if (n := text.count("Gap Confirmed"))] == [N_DRAWN]
    assert "".join(pages).count("Evidence for no.") == 1
    assert "Signature (The workshop)" in pages[0]
    page.locator(".print-all").check()
    assert "".join(printed()).count("Evidence for no.") == N_DRAWN + 1
    assert page.locator("#table details").count() == N_DRAWN + 1

    page.set_viewport_size({"width": round((210 - 32) / 25.4 * 96), "height": 1000})
    page.emulate_media(media="print")
    assert page.locator(".crops svg").first.bounding_box()["width"] * 25.4 / 96 > 40
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_saving_needs_neither_matplotlib_nor_torch(path, tmp_path):
    program = (
        "import sys, thermoskl as tk, thermoskl.cli.jobs; tk.inspect_recording;"
        "tk.load_inspection(sys.argv[1]).save(sys.argv[2]);"
        "sys.exit(', '.join({'torch', 'matplotlib'} & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", program, path.parent, tmp_path], check=True)
