"""The report on defects: what a reader needs to judge each finding."""

import io
import re
import shlex
from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw

import thermoskl as tk
from thermoskl.detection.sensitivity.result import Sensitivity
from thermoskl.report import wording
from thermoskl.report.content import Report
from thermoskl.report.marks import marks_summary, with_marks

SHAPE, ONSET, PIXEL = (64, 96), 3.0, 0.002
COMMAND = (
    "thermoskl inspect plate.h5" + " --pixel-size 2.0 --max-frames 600" * 6 + ' --title "A  b"'
)


class Told:
    """A fitted model that finds what it is told."""

    classes_ = (0, 1)

    def __init__(self, mask):
        self.mask = mask

    def predict_proba(self, X):
        probability = 0.9 * tk.from_image(self.mask, X)
        return np.column_stack([1 - probability, probability])


@pytest.fixture(scope="module")
def result():
    """A flash at 3 s, with a mask. The findings are a void, a piece of steel and a false speck."""
    defects = [
        {"row": 20, "col": 24, "diameter": 0.04, "depth": 0.003},
        {"row": 42, "col": 60, "diameter": 0.03, "depth": 0.003, "kind": "conductive"},
    ]
    wall = tk.datasets.make_mural(
        SHAPE, 160, excitation="flash", duration=80, peak_rise=15, defects=defects,
        pixel_size=PIXEL, painted=False, random_state=0,
    )  # fmt: skip
    frames, times = wall.recording.frames, wall.recording.times - wall.onset + ONSET
    frames[:, :, 86:] += 2 * (frames - frames[0])[:, :, 86:]  # hotter, outside the mask
    wall.mask[56:59, 10:13] = True
    result = tk.inspect_recording(
        tk.Recording(frames, times, unit="degC"),
        mask=np.indices(SHAPE)[1] < 84,
        model=Told(wall.mask),
        pixel_size=PIXEL,
        diffusivity=5e-7,
    )
    # A model that is told its answer finds no planted gap, which would hatch the whole map.
    result.sensitivity = Sensitivity.unmeasured(result.examined)
    result = replace(result, defects=result.defects.assign(confidence=[0.995, 0.9, 0.6]))
    result.surroundings[:8, 60:84] = True
    result.provenance.command = COMMAND
    result.inside_rise = (frames - frames[0])[:, :, :84].max()
    return result


@pytest.fixture(scope="module")
def folder(result, tmp_path_factory):
    return result.save(tmp_path_factory.mktemp("report")).parent


@pytest.fixture
def page(browser, folder):
    page = browser.new_page(viewport={"width": 1100, "height": 900}, offline=True)
    page.goto((folder / "report.html").as_uri())
    yield page
    page.close()


def column(page, name):
    return page.locator(f"#table td[data-name^='{name}']").all_text_contents()


def picture(element):
    return Image.open(io.BytesIO(element.screenshot())).convert("RGB")


def test_each_finding_states_its_confidence_and_the_doubtful_one_is_open(page):
    assert column(page, "Confidence") == ["Clear, >99%", "Probable, 90%", "Doubtful, 60%"]
    assert page.locator("#finding").get_by_text("false alarm: no. 3.").count() == 1
    assert page.locator(".mark.flagged").all_text_contents() == ["3U?"]
    assert "false alarm" in page.locator("details[open]").text_content()


def test_a_doubtful_finding_is_in_no_total(page, result):
    headline = page.locator(".headline").inner_text()
    assert headline.endswith("were found, and 1 doubtful finding.")
    sure = result.defects["area"][:2].sum()
    assert f"They cover {wording.area(sure, PIXEL)} of" in page.locator("#finding").inner_text()
    figures = dict(each.splitlines() for each in page.locator(".figures div").all_inner_texts())
    assert (figures["Findings"], figures["Doubtful, not counted"]) == ("2", "1")
    assert figures["Area affected"] == f"{100 * sure / result.examined.sum():.2g}%"


def test_a_doubtful_finding_keeps_its_question_mark_in_pictures_and_comparisons(result, tmp_path):
    write = ImageDraw.ImageDraw.text
    result = replace(result, score=np.where(result.found == 3, 2 * 0.6 - 1, result.score))
    for name, each, label in (
        ("a", result, "3U?"),
        ("b", tk.compare_inspections(result, result), "3?"),
    ):
        with mock.patch.object(
            ImageDraw.ImageDraw, "text", autospec=True, side_effect=write
        ) as text:
            page = each.save(tmp_path / name).read_text("utf-8")
        assert {label, "?  Doubtful"} <= {call.args[2] for call in text.call_args_list}
    assert page.count("<b>3?</b>") == 3  # on the map of changes, and before and after


def test_a_tap_that_removes_a_false_alarm_is_not_called_wrong():
    tap = {"mark": 1, "row": 9, "col": 9, "label": 0, "verdict": "followed", "held_out": False}
    marks = pd.DataFrame([tap])
    assert marks_summary(marks) == "1 mark: 1 corrected the map."
    report = with_marks(Report("defects", "", [], {}, [], marks, None, ""), marks)
    assert report.evidence[0].table[1][3:] == ["Corrected: a finding was dropped", "Different"]
    assert not re.search("wrong|right|0 of 1", f"{report.evidence} {report.figures}", re.I)


def test_a_close_up_enlarges_the_same_spot_of_every_picture(page):
    page.locator("summary").nth(1).click()
    crops = page.locator("details").nth(1).locator(".crops figure")
    titles = [title.split()[0].strip(",") for title in crops.all_text_contents()]
    assert titles == ["The", "Rise", "Contrast", "The", *3 * ["PCT"], "PPT", "PPT", "TSR"]
    crop = crops.nth(5).locator("svg")
    left, top, width, height = map(int, crop.get_attribute("viewBox").split())
    assert (left + width / 2, top + height / 2) == pytest.approx((60, 42), abs=1.5)

    whole = picture(page.locator("#comparison .stage").nth(1))
    zoom = whole.width / SHAPE[1]
    box = zoom * np.array([left, top, left + width, top + height])
    expected = np.asarray(whole.resize((12, 12), box=tuple(box)), float)
    assert (
        np.abs(np.asarray(picture(crop).resize((12, 12))) - expected).mean() < 0.3 * expected.std()
    )
    assert crop.bounding_box()["width"] / width > 2 * zoom


def test_the_real_contrast_leaves_the_noise_and_the_false_one_does_not(page):
    def swing(path):
        return np.ptp([float(y) for y in re.findall(r",([\d.]+)", path.get_attribute("d"))])

    charts = page.locator("details .curves figure:first-child .chart").all()
    real, _, false = (swing(c.locator(".own")) / swing(c.locator(".band")) for c in charts)
    assert real > 3 and false < 1


def test_no_number_and_no_scale_bar_hides_a_small_finding(page):
    stage = page.locator(".map .stage").bounding_box()
    speck_top = stage["y"] + 56 / SHAPE[0] * stage["height"]
    badge = page.locator(".mark.flagged").bounding_box()
    assert speck_top - 10 < badge["y"] + badge["height"] <= speck_top + 1
    assert page.locator(".map .ruler").bounding_box()["y"] >= stage["y"] + stage["height"]


def test_the_table_the_curves_and_the_slider_count_from_the_flash(page, folder):
    table = pd.read_csv(folder / "defects.csv")
    assert table["time"].isna().tolist() == [False, False, True]  # the speck has no contrast
    table = table[:2]
    np.testing.assert_allclose(table["time"] - table["time_from_onset"], ONSET, atol=0.1)
    clearest = [float(cell.removesuffix(" s")) for cell in column(page, "Clearest")[:2]]
    np.testing.assert_allclose(clearest, table["time_from_onset"], rtol=0.01)

    chart = page.locator("details .chart:has(.band)").first
    ticks = [
        (float(re.search(r"[\d.]+", x.get_attribute("style"))[0]), np.log(float(x.text_content())))
        for x in chart.locator(".x").all()
    ]
    points = re.findall(r"([\d.]+),([\d.]+)", chart.locator(".own").get_attribute("d"))
    peak = float(min(points, key=lambda point: float(point[1]))[0])
    line = np.polyfit(*np.transpose(ticks), 1)
    assert np.exp(np.polyval(line, peak)) == pytest.approx(clearest[0], rel=0.03)
    axes = set(page.locator("details figure:first-child .chart + .axis").all_text_contents())
    assert axes == {"Time from the start of heating (s), logarithmic"}
    assert 0 < float(page.locator(".thermograms output").text_content().split()[0]) < 1


def test_the_table_is_consistent_and_explained(page, folder):
    assert {cell.split()[1] for cell in column(page, "Area")} == {"cm²"}
    assert wording.area(1, 0.0005).endswith("mm²") and wording.area(10**5, 0.0005).endswith("mm²")
    assert column(page, "Sign")[:2] == ["Warm", "Cool"]
    places = pd.read_csv(folder / "defects.csv")[["x_mm", "y_mm"]].to_numpy()
    assert column(page, "Centre") == [f"{x:.0f}, {y:.0f}" for x, y in places]
    assert places[0] == pytest.approx([49, 2 * SHAPE[0] - 41], abs=2)
    glossary = page.locator(".glossary").text_content()
    assert "largest come first" in glossary and "± is one standard deviation" in glossary


def test_the_mask_and_the_surroundings_have_a_key_and_the_peak_is_from_inside(page, result):
    entries = page.locator(".key li").all_text_contents()
    assert entries == ["Outside the mask", "Surroundings, not examined"]
    stage = np.asarray(picture(page.locator(".map .stage")).resize(SHAPE[::-1], Image.BOX), float)
    for swatch, area in zip(
        page.locator(".swatch").all(), (np.s_[:, 86:], np.s_[:7, 62:82]), strict=True
    ):
        key, shown = np.asarray(picture(swatch), float).mean((0, 1)), stage[area].mean((0, 1))
        assert shown - shown.mean() == pytest.approx(key - key.mean(), abs=8)
    peak = page.locator(".figures div", has_text="Peak").locator("dd").text_content()
    assert float(re.search(r"[\d.]+", peak)[0]) == pytest.approx(result.inside_rise, rel=0.06)


def test_in_print_nothing_is_cut_off_and_the_command_is_one_line(page):
    page.set_viewport_size({"width": round((210 - 32) / 25.4 * 96), "height": 1000})
    page.locator(".opacity").press("Home")
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator(".crops:visible").count() == 3
    assert page.locator(".overlay").evaluate("e => getComputedStyle(e).opacity") == "0.8"
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    line = page.locator("svg.one-line text")
    assert shlex.split(line.text_content()) == shlex.split(COMMAND)
    box = line.bounding_box()
    assert box["height"] < 15 and box["x"] + box["width"] <= page.viewport_size["width"] + 1


def test_with_marks_and_all_evidence_open_it_fits_a_phone(browser, tmp_path):
    void = {"row": 20, "col": 20, "diameter": 0.05, "depth": 0.004}
    wall = tk.datasets.make_mural((48, 64), 80, defects=[void], random_state=0)
    taps = {"defective": [(20, 20), (50, 36)], "sound": [(63, 14), (0, 47)]}
    result = tk.inspect_recording(wall.recording, pixel_size=0.004, diffusivity=5e-7, **taps)
    page = browser.new_page(viewport={"width": 360, "height": 800}, offline=True)
    page.goto(result.save(tmp_path).as_uri())
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator(".stage .pin").count() == 4
    assert page.locator(".stage .pin.contradicted").get_attribute("title") == "M2"
    assert "Contradicted" in page.locator(".evidence tr", has_text="50, 36").text_content()
    page.close()
