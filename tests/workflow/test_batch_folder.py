"""A batch's folder never mixes two runs, and a batch stops when it is told to."""

import gc
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest
from click.testing import CliRunner

import thermoskl as tk
from thermoskl.cli import main

PARTS = ["p1.h5", "p2.h5", "p3.h5"]
LIMITS = {"pixel_size": 0.0026, "max_defect_size": 0.03, "n_jobs": 1}


@pytest.fixture(scope="module")
def monday(tmp_path_factory):
    folder = tmp_path_factory.mktemp("monday")
    sound = tk.datasets.make_mural((32, 32), 60, n_defects=0, random_state=0).recording
    for name in PARTS:
        sound.save(folder / name)
    batch = tk.process_batch([folder / name for name in PARTS], folder / "out", **LIMITS)
    assert batch.verdict == "accept"
    return folder


@pytest.fixture
def out(monday, tmp_path, monkeypatch):
    """The results of an earlier batch, beside its recordings in the working directory."""
    monkeypatch.chdir(shutil.copytree(monday, tmp_path / "copy"))
    return Path("out")


def listing(folder):
    return sorted(path.name for path in folder.iterdir())


def before_part(monkeypatch, name, action):
    inspect_recording = tk.inspect_recording

    def inspect(source, **options):
        if Path(source).name == name:
            action()
        return inspect_recording(source, **options)

    monkeypatch.setattr(tk, "inspect_recording", inspect)


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


def test_an_interrupted_batch_keeps_nothing_of_the_earlier_one(out, monkeypatch):
    before_part(monkeypatch, "p2.h5", ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        tk.process_batch(PARTS, out, overwrite=True, **LIMITS)
    table = pd.read_csv(out / "summary.csv")
    assert table["verdict"].tolist() == ["accept", "cannot tell", "cannot tell"]
    assert "interrupted" in table["error"][2]
    assert listing(out) == [".thermoskl-files.json", "index.html", "p1", "summary.csv"]


def test_the_earlier_batch_stays_whole_until_there_is_a_new_result(out, monkeypatch):
    before = {path: path.is_file() and path.read_bytes() for path in out.rglob("*")}
    before_part(monkeypatch, "p1.h5", ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        tk.process_batch(PARTS, out, overwrite=True, **LIMITS)
    assert {path: path.is_file() and path.read_bytes() for path in out.rglob("*")} == before


def test_parts_that_fail_or_are_left_out_lose_their_earlier_reports(out):
    Path("p2.h5").write_bytes(b"damaged")
    batch = tk.process_batch(PARTS[:2], out, overwrite=True, **LIMITS)
    assert batch.summary["status"].tolist() == ["done", "failed"]
    assert [page.parent.name for page in out.rglob("report.html")] == ["p1"]


def test_overwrite_spares_all_that_is_not_the_earlier_batchs(out):
    shutil.copytree(out / "p2", out / "p2-kept")
    shutil.copytree(out / "p2", out / "single", ignore=shutil.ignore_patterns(".thermoskl-batch"))
    (out / "p2/defects.csv").write_text("annotated")
    (out / "p2/notes.txt").write_text("mine")
    command = "inspect p1.h5 p2.h5 -o out --overwrite --jobs 1 --model out/p3/inspection.npz"
    assert CliRunner().invoke(main, command).exit_code == 1
    assert listing(out / "p2") == [".thermoskl-files.json", "defects.csv", "notes.txt"]
    assert listing(out / "p3") == [".thermoskl-files.json", "inspection.npz"]
    assert (out / "p2-kept/report.html").exists() and (out / "single/report.html").exists()


def in_a_finalizer(number):
    class Cycle:
        def __del__(self):
            signal.raise_signal(number)

    cycle = Cycle()
    cycle.itself = cycle
    del cycle
    gc.collect(0)


def as_another_error(number):
    try:
        signal.raise_signal(number)
    except BaseException:
        raise ImportError("initialization failed") from None


@pytest.mark.parametrize("lose", [in_a_finalizer, as_another_error])
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
@pytest.mark.parametrize("files", [PARTS, PARTS[:1]], ids=["batch", "single"])
def test_an_interrupt_that_is_swallowed_still_stops(out, monkeypatch, lose, number, status, files):
    dropped = []
    monkeypatch.setattr(sys, "unraisablehook", dropped.append)
    before_part(monkeypatch, "p1.h5", lambda: lose(number))
    result = CliRunner().invoke(main, ["inspect", *files, "-o", "new", "--jobs", "1"])
    assert result.exit_code == status and "Error" not in result.output
    assert not dropped and not Path("new").exists()


def test_a_swallowed_interrupt_stops_a_batch_in_python_too(out, monkeypatch):
    before_part(monkeypatch, "p1.h5", lambda: as_another_error(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        tk.process_batch(PARTS, "new", **LIMITS)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_workers_end_when_their_batch_is_killed():
    script = """
import time
from thermoskl.workflow.workers import map_workers
for _ in map_workers(time.sleep, [0, 60], 2):
    print(flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as batch:
        batch.stdout.readline()
        children = psutil.Process(batch.pid).children(recursive=True)
        batch.kill()
        try:
            batch.communicate(timeout=30)  # the pipe stays open for as long as any child lives
        except subprocess.TimeoutExpired:
            for child in children:
                child.kill()
            raise
    assert len(children) >= 2


@pytest.mark.skipif(os.name == "nt", reason="Windows has no setgid folders.")
def test_a_parallel_batchs_files_get_the_group_and_rights_of_a_plain_write(out):
    groups = {12345} if os.getuid() == 0 else set(os.getgroups()) - {os.getgid()}
    if not groups:
        pytest.skip("This user has only one group.")
    (shared := Path("shared")).mkdir()
    os.chown(shared, -1, group := groups.pop())
    shared.chmod(0o2775)
    (plain := shared / "plain").touch()
    tk.process_batch(PARTS[:2], shared, "images", methods=["pct"], n_jobs=2)
    files = [path.stat() for path in shared.rglob("*") if path.is_file()]
    assert (shared / "p2/images.csv").exists()
    assert {(file.st_gid, file.st_mode) for file in files} == {(group, plain.stat().st_mode)}
