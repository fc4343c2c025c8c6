"""A run owns the files that it wrote, and no others."""

import errno
import html
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.pipeline import make_pipeline

import thermoskl as tk
from thermoskl.preprocessing import decimation


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def first_run(run, mural, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    assert run("inspect", mural.path, "-o", folder).exit_code == 0
    return folder


@pytest.fixture
def out(first_run, here):
    return shutil.copytree(first_run, Path("out"))


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_a_result_that_is_an_input_is_not_replaced(run, mural, out, brief_training):
    before = contents(out)
    result = run(
        "inspect", mural.path, "--labels", out / "defect-mask.png", "-o", out, "--overwrite"
    )
    assert result.exit_code == 1 and "defect-mask.png is an input" in result.output
    assert contents(out) == before


def test_a_recording_named_like_a_result_is_not_replaced(run, mural, here):
    tifffile.imwrite("tsr.tif", mural.recording.frames)
    before = contents(here)
    result = run("inspect", "tsr.tif", "--frame-rate", 0.5, "-o", here, "--overwrite")
    assert result.exit_code == 1 and "tsr.tif is an input" in result.output
    assert contents(here) == before


def test_the_users_report_is_not_taken_for_an_earlier_runs(run, mural, here):
    assert run("images", mural.path, "-o", "out", "--method", "pct").exit_code == 0
    for name in "report.html", "defects.csv":
        Path("out", name).write_text("mine")
    before = contents("out")
    result = run("inspect", mural.path, "-o", "out", "--overwrite")
    assert result.exit_code == 1 and "report.html is not an earlier result" in result.output
    assert contents("out") == before


def test_another_kind_of_run_leaves_nothing_stale_and_spares_the_users_files(run, out):
    tk.datasets.make_leaded_window((80, 100), 40, random_state=0).recording.save("window.h5")
    mine = {"notes.txt": b"mine", "defects.csv": b"annotated"}
    for name, content in mine.items():
        (out / name).write_bytes(content)
    assert run("materials", "window.h5", "-o", out, "--overwrite").exit_code == 0
    assert run("materials", "window.h5", "-o", "fresh").exit_code == 0
    assert contents(out).keys() == contents("fresh").keys() | mine.keys()
    assert mine.items() <= contents(out).items()


def test_results_inside_a_folder_of_frames_are_not_read_as_frames(run, mural, here):
    for number, frame in enumerate(mural.recording.frames):
        tifffile.imwrite(f"frame{number}.tif", frame)
    seen = set()
    for folder in ("results", "results", ".", "."):
        result = run("inspect", ".", "--frame-rate", 0.5, "-o", folder, "--overwrite")
        assert result.exit_code == 0, result.output
        [checksum] = re.findall(
            "[0-9a-f]{64}(?=</dd>)", Path(folder, "report.html").read_text("utf-8")
        )
        seen.add((checksum, Path(folder, "defects.csv").read_bytes()))
    assert len(seen) == 1


def test_the_reports_command_tells_files_of_one_name_apart(run, here):
    for part in ("upper", "lower"):
        Path(f"{part} half").mkdir()
        window = tk.datasets.make_leaded_window((80, 100), 40, part=part, random_state=0)
        window.recording.save(f"{part} half/rec.h5")
    paths = here / "upper half/rec.h5", "lower half/rec.h5"
    assert run("materials", *paths, "--title", "St Mary's & co", "-o", "a").exit_code == 0
    page = Path("a/report.html").read_text("utf-8")
    command = html.unescape(re.search("<pre>(.*)</pre>", page)[1])
    assert command.startswith('thermoskl materials "upper half/rec.h5" "lower half/rec.h5"')
    assert '"St Mary\'s & co"' in command  # cmd knows no single quotes
    assert run(*shlex.split(command)[1:]).exit_code == 0
    assert Path("results/panes.csv").read_bytes() == Path("a/panes.csv").read_bytes()


def test_a_full_disk_is_blamed_on_the_output_and_nothing_stays(run, mural, here, monkeypatch):
    def fail(path, *data, **options):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tifffile, "imwrite", fail)
    result = run("inspect", mural.path, "-o", "new/out")
    assert result.output == f"Error: Cannot write {Path('new/out')}: {os.strerror(errno.ENOSPC)}.\n"
    assert list(here.iterdir()) == []


def test_sigterm_while_writing_leaves_the_folder_as_it_was(run, mural, out, monkeypatch):
    def terminate(path, *data, **options):
        path.write_bytes(b"half")
        assert callable(signal.getsignal(signal.SIGTERM))  # or this would end the tests
        signal.raise_signal(signal.SIGTERM)

    before = contents(out)
    monkeypatch.setattr(tifffile, "imwrite", terminate)
    assert run("inspect", mural.path, "-o", out, "--overwrite").exit_code == 143
    assert contents(out) == before


def test_a_name_prints_in_any_code_page(mural, here):
    shutil.copy(mural.path, "Łódź 壁画.h5")
    command = [sys.executable, "-m", "thermoskl", "info", "Łódź 壁画.h5"]
    legacy = os.environ | {"PYTHONIOENCODING": "cp1252"}
    result = subprocess.run(command, env=legacy, capture_output=True, check=True)
    assert result.stdout.startswith(b"\\u0141\xf3d") and b"100 of 80 x 64" in result.stdout


@pytest.mark.filterwarnings("ignore:The model is saved")
def test_the_advice_on_a_boosted_model_can_be_followed(run, mural, here):
    X = mural.recording.to_pixels()
    model = make_pipeline(tk.ConductionResiduals(), GradientBoostingClassifier(n_estimators=20))
    tk.save_model(model.fit(X, tk.from_image(mural.mask, X).astype(int)), "trees.skops")
    command = ("inspect", mural.path, "--model", "trees.skops", "-o", "out")
    advice = run(*command).output.rstrip(".\n").partition("pass ")[2].split()
    assert advice[0] == "--trust"
    assert "3 gaps" in run(*command, *advice).output


def test_a_report_on_whole_degrees_is_in_plain_words(run, here, monkeypatch):
    def grumble(*args, **options):
        warnings.warn("A library's own worry, np.float64(0.0)", stacklevel=2)
        return check(*args, **options)

    check = decimation.check_recording
    monkeypatch.setattr(decimation, "check_recording", grumble)
    wall = tk.datasets.make_mural(
        (32, 32), 60, peak_rise=2, painted=False, random_state=0
    ).recording
    np.savez("coarse.npz", frames=wall.frames.round(), times=wall.times)
    result = run("inspect", "coarse.npz", "-o", "out")
    assert result.exit_code == 0
    text = re.sub(r"data:image[^\"]*", "", Path("out/report.html").read_text("utf-8"))
    assert not re.search(r"np\.|float\d\d|Warning", text + result.output)


def test_red_and_green_dots_are_not_merged(run, mural, here):
    picture = np.zeros((64, 80, 3), np.uint8)
    for row, col in mural.defects[["row", "col"]].to_numpy(int):
        picture[row - 1 : row + 2, col - 1 : col + 2, 0] = 255
    picture[1:4, 1:4, 1] = picture[-4:-1, 1:4, 1] = 255
    Image.fromarray(picture).save("taps.png")
    result = run("inspect", mural.path, "--labels", "taps.png", "-o", "out")
    assert result.exit_code == 1 and "--labels has 2 colours" in result.output
