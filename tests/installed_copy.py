"""The package as users install it. Slow, so `make test-install` runs it by name."""

import os
import runpy
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

import thermoskl as tk

ROOT = Path(__file__).resolve().parents[1]


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT, cwd=folder)
    return folder


def test_the_archives_hold_the_package_alone(dist):
    names = zipfile.ZipFile(next(dist.glob("*.whl"))).namelist()
    assert {name.split("/")[0] for name in names if ".dist-info" not in name} == {"thermoskl"}
    assert {"thermoskl/py.typed", "thermoskl/__init__.pyi"} <= set(names)
    for folder in "report/templates", "review/static":
        files = (ROOT / "thermoskl" / folder).iterdir()
        assert {f"thermoskl/{folder}/{file.name}" for file in files} <= set(names)
    with tarfile.open(next(dist.glob("*.tar.gz"))) as sdist:
        assert any(name.endswith("/LICENSE") for name in sdist.getnames())


@pytest.fixture(scope="module")
def camera_file(tmp_path_factory):
    """A simulated mural with three defects, written as a FLIR sequence."""
    mural = tk.datasets.make_mural((70, 80), 100, n_defects=3, random_state=0)
    counts = np.round(3300 + 60 * (mural.recording.frames - 20)).astype(np.uint16)
    write_seq = runpy.run_path(str(ROOT / "tests" / "io" / "conftest.py"))["seq"]
    path = tmp_path_factory.mktemp("camera") / "wall.seq"
    path.write_bytes(write_seq(counts, mural.recording.times).data)
    return path


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_fresh_install_runs_the_commands(source, dist, camera_file, tmp_path):
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    scripts = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    package = next(dist.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    run(scripts / "pip", "install", "-c", ROOT / "constraints.txt", package, cwd=tmp_path)

    run(scripts / "thermoskl", "demo", "-o", "demo", cwd=tmp_path)
    assert len(list((tmp_path / "demo").rglob("report.html"))) >= 2
    said = run(scripts / "thermoskl", "inspect", camera_file, "-o", "result", cwd=tmp_path)
    assert "3 gaps" in said
    assert (tmp_path / "result" / "report.html").stat().st_size > 10_000
    command = [scripts / "thermoskl", "review", "result"]
    bare = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert bare.returncode == 1 and 'pip install "thermoskl[review]"' in bare.stderr
