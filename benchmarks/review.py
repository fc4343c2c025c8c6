"""How soon the review's page answers, on a mosaic of 50 views with 300 findings.

    python -m benchmarks.review [--view HEIGHT WIDTH] [--folder DIR]

It drives Chromium, and times each action in the page: from the click until the frame that shows
the answer. The coloured map is fetched after that, and has its own column. A copy of an existing
``--folder`` is used in place of the mosaic of `benchmarks.corrections`.

The processor time is that of the server and of all Chromium's threads together, the colours
included. Other programs disturb it little.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import sync_playwright

import thermoskl as tk
from benchmarks.corrections import make_mosaic
from benchmarks.timing import print_table
from tests.conftest import OFFLINE

N_REPEATS = 10
# The clock starts with the first click. It stops after the frame that follows a change of an
# element, once the page no longer waits for the server.
STOPWATCH = """selector => { window.timing = new Promise(resolve => {
    let start;
    addEventListener("click", event => start = event.timeStamp, {capture: true, once: true});
    const watch = new MutationObserver(() => {
        if (start === undefined || document.body.ariaBusy === "true") return;
        watch.disconnect();
        requestAnimationFrame(() => setTimeout(() => resolve([start, performance.now()])));
    });
    watch.observe(document.querySelector(selector), {childList: true});
})}"""
PICTURE = """async () => {
    await document.querySelector("#map img:last-child").decode();
    return performance.now();
}"""


def processor_time():
    browser = [each for each in psutil.Process().children(True) if "chrom" in each.name()]
    return time.process_time() + sum(sum(each.cpu_times()[:2]) for each in browser)


def measure(page):
    times = {}

    def timed(name, click, changing="#history"):
        page.evaluate(STOPWATCH, changing)
        used = processor_time()
        click()
        start, shown = page.evaluate("timing")
        waits = np.subtract([shown, page.evaluate(PICTURE)], start) / 1000
        times.setdefault(name, []).append([*waits, processor_time() - used])

    def push(name, selector, changing="#history"):
        page.hover(selector)
        page.wait_for_timeout(100)
        timed(name, lambda: (page.mouse.down(), page.mouse.up()), changing)

    for step in range(N_REPEATS):
        page.click("#whole")
        box = page.locator("#map img").first.bounding_box()
        x, y = box["x"] + box["width"] * (step + 0.5) / N_REPEATS, box["y"] + box["height"] * 0.4
        timed("A spot's curve", lambda x=x, y=y: page.mouse.click(x, y), "#curve")
        push("Go to a finding", f"#list li:nth-child({20 * step + 1}) button", "#curve")
        push("Confirm", "#confirm")
        push("Drop", "#drop")
        box = page.locator("#map path.chosen").bounding_box()
        left, top, width, height = (box[key] for key in ("x", "y", "width", "height"))
        page.click("[data-tool=add]")
        for across, down in (0, 0), (1, 0), (1, 1), (0, 1):
            page.mouse.click(left + across * width, top + down * height)
        push("Draw", "#close-outline")
        page.wait_for_timeout(300)  # for the new finding's curve
        page.click("[data-tool=defective]")
        timed("Tap", lambda x=left - 20, y=top: page.mouse.click(x, y))
        push("Undo", "#undo")
        page.click("[data-tool=look]")
        if step % 3 == 0:
            push("Save", "#save")
        assert not page.text_content("#trouble"), page.text_content("#trouble")
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--view", type=int, nargs=2, default=(120, 160))
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        if options.folder:
            shutil.copytree(options.folder, folder, dirs_exist_ok=True)
        else:
            make_mosaic(tuple(options.view)).save(folder)
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page, start = browser.new_page(viewport={"width": 1366, "height": 768}), time.perf_counter()
        with tk.Review(folder) as review:
            page.goto(review.url)
            page.wait_for_selector("#list li")
            print(f"{page.text_content('#tally')}, open in {time.perf_counter() - start:.1f} s")
            times = measure(page)
    print(f"Load average {psutil.getloadavg()[0]:.1f}, on {psutil.cpu_count()} cores\n")
    columns = "Answer (s)", "With colours (s)", "Processor (s)"
    print_table(
        [
            {"Action": name, **dict(zip(columns, np.median(rows, 0), strict=True))}
            | {"Slowest answer (s)": max(rows)[0]}
            for name, rows in times.items()
        ]
    )


if __name__ == "__main__":
    main()
