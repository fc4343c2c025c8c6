"""The real pooch path, against a loopback server with small archives of the hosts' layout."""

import hashlib
import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from thermoskl.datasets import (
    _registry,
    fetch_cfrp_plate,
    fetch_peek_panel,
    fetch_simulated_inclusion,
    fetch_steel_plate,
    get_data_home,
)

REAL = {name: getattr(_registry, name) for name in ("PEEK_PANEL", "CFRP_PLATE", "STEEL_PLATE")}
INCLUSION = _registry.SIMULATED_INCLUSION
NUMBERS = np.array([3, 4, 5, 9, 10, 11, 100])
GREY = np.random.default_rng(0).integers(0, 256, (7, 6, 8), dtype=np.uint8)
MASKS = np.zeros_like(GREY)
MASKS[1, 1, 2] = MASKS[5, 4, 6] = 255
CELSIUS = np.random.default_rng(1).uniform(20, 30, (12, 6, 8)).round(2)


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in sorted(members):  # 10 before 3, as archivers order them
            archive.writestr(name, members[name])
    return buffer.getvalue()


def png_bytes(frame):
    buffer = io.BytesIO()
    Image.fromarray(frame).save(buffer, "PNG")
    return buffer.getvalue()


def png_archive(folder, frames):
    images = map(png_bytes, frames)
    return zipped({f"{folder}/{n}.png": png for n, png in zip(NUMBERS, images, strict=True)})


def csv_archive(pattern):
    texts = (pd.DataFrame(frame).to_csv(header=False, index=False) for frame in CELSIUS)
    return zipped({pattern.format(n): text for n, text in enumerate(texts)})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.server.agent = self.headers["User-Agent"]
        body = self.server.files.get(self.path.rpartition("/")[2])
        if body is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: self.server.cut_after])

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def host(monkeypatch, tmp_path):
    """Point every dataset at a loopback server, so that no test can reach a real host."""
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.requests, server.cut_after = [], None
    server.files = {
        "originalData.zip": png_archive("originalData", GREY),
        "annotatedData.zip": png_archive("annotatedData", MASKS),
        REAL["CFRP_PLATE"].archives[0].name: csv_archive("CFRP-006/frame_{}.csv"),
        REAL["STEEL_PLATE"].archives[0].name: csv_archive("MS-facq-50Hz-air-cir-1_{}.csv"),
    }
    for name, dataset in REAL.items():
        archives = [
            replace(
                archive,
                url=f"{server.url}/host/{archive.name}",
                sha256=hashlib.sha256(server.files[archive.name]).hexdigest(),
            )
            for archive in dataset.archives
        ]
        monkeypatch.setattr(_registry, name, replace(dataset, archives=tuple(archives)))
    local = replace(INCLUSION.archives[0], url=f"{server.url}/host/expected2.hdf5")
    monkeypatch.setattr(_registry, "SIMULATED_INCLUSION", replace(INCLUSION, archives=(local,)))
    monkeypatch.setenv("THERMOSKL_DATA", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("THERMOSKL_MIRROR", raising=False)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_the_inclusions_real_bytes_pass_their_checksum_and_are_fetched_once(host, shared_data):
    original = shared_data / "formats" / "hdf5" / "expected2.hdf5"
    host.files["expected2.hdf5"] = original.read_bytes()
    plate = fetch_simulated_inclusion()
    with h5py.File(original) as file:
        kelvin = file["MetaData/LookUpTable"][()][file["Data/Tdata"][..., 100]]
        assert_allclose(plate.recording.frames[100], kelvin - 273.15, atol=1e-4)
        assert_allclose(plate.recording.times, file["MetaData/DomainValues"])
        assert_array_equal(plate.mask, file["GroundTruth/DefectMask"][()] > 0)
    X, y = fetch_simulated_inclusion(download_if_missing=False, return_X_y=True)
    assert (X.shape, y.sum(), plate.licence) == ((10_000, 1000), 1435, "Apache-2.0")
    assert len(host.requests) == 1

    manifest = (shared_data / "formats" / "MANIFEST.md").read_text("utf-8")
    owner, project, commit, path = INCLUSION.archives[0].url.split("/", 6)[3:]
    assert f"{owner}/{project} @ {commit} : `{path}`" in manifest


def test_other_bytes_in_the_inclusions_place_are_discarded(host, tmp_path):
    host.files["expected2.hdf5"] = b"<html>Not found</html>"
    with pytest.raises(OSError, match="wrong checksum"):
        fetch_simulated_inclusion()
    assert not list(tmp_path.rglob("*.hdf5"))


def test_panel_times_come_from_file_numbers_and_its_mask_is_the_union():
    panel = fetch_peek_panel()
    assert_array_equal(panel.recording.frames, GREY)
    assert_allclose(panel.recording.times, (NUMBERS - 3) / 55)
    assert panel.mask.dtype == bool
    assert np.argwhere(panel.mask).tolist() == [[1, 2], [4, 6]]
    assert panel.licence == "CC BY 4.0"
    assert "10.17632/jrsb4b9yy5.1" in panel.citation
    assert panel.citation in panel.DESCR

    X, y = fetch_peek_panel(return_X_y=True)
    assert X.index.equals(y.index)
    assert_array_equal(y.to_numpy().reshape(6, 8), panel.mask)


@pytest.mark.parametrize(("fetch", "rate"), [(fetch_cfrp_plate, 145), (fetch_steel_plate, 50)])
def test_text_frames_come_in_natural_order(fetch, rate, host):
    plate = fetch()
    assert_allclose(plate.recording.frames, CELSIUS, rtol=1e-6)
    assert_allclose(plate.recording.times, np.arange(12) / rate)
    assert (plate.recording.unit, plate.mask) == ("degC", None)
    X, y = fetch(return_X_y=True, step=3)
    assert_allclose(X.to_numpy().T, CELSIUS.reshape(4, 3, -1).mean(axis=1), rtol=1e-6)
    assert y is None
    assert len(host.requests) == 1


@pytest.mark.parametrize("fetch", [fetch_peek_panel, fetch_cfrp_plate])
def test_the_host_is_told_who_asks(fetch, host):
    fetch()
    assert host.agent.startswith("thermoskl/")


def test_a_second_call_needs_neither_host_nor_archives(host, tmp_path):
    first = fetch_peek_panel()
    for archive in tmp_path.rglob("*.zip"):
        archive.unlink()
    second = fetch_peek_panel(download_if_missing=False)
    assert len(host.requests) == 2
    assert_array_equal(second.recording.frames, first.recording.frames)
    assert_array_equal(second.mask, first.mask)


def test_a_damaged_cache_or_archive_is_made_again(host, tmp_path):
    fetch_peek_panel()
    for name in "recording.h5", "annotatedData.zip":
        path = tmp_path / "peek_panel" / name
        path.write_bytes(path.read_bytes()[:500])
    assert_array_equal(fetch_peek_panel().recording.frames, GREY)
    assert host.requests[2:] == ["/host/annotatedData.zip"]


def test_a_wrong_checksum_is_refused_and_nothing_is_kept(host, tmp_path):
    host.files["originalData.zip"] = png_archive("originalData", GREY[::-1])
    with pytest.raises(OSError, match="wrong checksum"):
        fetch_peek_panel()
    assert not list((tmp_path / "peek_panel").iterdir())


def test_a_broken_transfer_leaves_nothing_and_can_be_repeated(host, tmp_path):
    host.cut_after = 100
    with pytest.raises(OSError, match="by hand"):
        fetch_cfrp_plate()
    assert not list((tmp_path / "cfrp_plate").iterdir())
    host.cut_after = None
    assert_allclose(fetch_cfrp_plate().recording.frames, CELSIUS, rtol=1e-6)


def test_a_file_that_the_host_no_longer_has(host):
    host.files.clear()
    with pytest.raises(OSError, match="404"):
        fetch_steel_plate()


@pytest.mark.parametrize("download", [True, False])
def test_offline_the_error_says_which_files_to_put_where(download, host, tmp_path):
    host.shutdown()
    host.server_close()
    with pytest.raises(OSError, match="by hand") as caught:
        fetch_peek_panel(download_if_missing=download)
    (tmp_path / "peek_panel").mkdir(exist_ok=True)
    for name in "originalData.zip", "annotatedData.zip":
        path = tmp_path.resolve() / "peek_panel" / name
        assert f"save {host.url}/host/{name} as {path}" in str(caught.value)
        path.write_bytes(host.files[name])
    assert_array_equal(fetch_peek_panel(download_if_missing=download).recording.frames, GREY)


def test_mirror_and_cache_can_be_overridden(host, monkeypatch, tmp_path):
    monkeypatch.setenv("THERMOSKL_MIRROR", f"{host.url}/mirror/")
    fetch_peek_panel(data_home=tmp_path / "elsewhere")
    assert host.requests[0] == "/mirror/peek_panel/originalData.zip"
    assert (tmp_path / "elsewhere" / "peek_panel" / "originalData.zip").is_file()
    assert get_data_home() == tmp_path.resolve()


def test_progress_shows_on_a_terminal_only(monkeypatch, capsys):
    fetch_cfrp_plate()
    assert "B/s" not in capsys.readouterr().err
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    fetch_steel_plate()
    assert "B/s" in capsys.readouterr().err


@pytest.mark.parametrize("dataset", [*REAL.values(), INCLUSION], ids=lambda one: one.name)
def test_each_card_agrees_with_the_registry(dataset):
    card = (Path(__file__).parents[2] / "datasets" / f"{dataset.name}.md").read_text("utf-8")
    assert dataset.licence in card
    for archive in dataset.archives:
        assert all(fact in card for fact in (archive.name, archive.url, archive.sha256))


def test_the_steel_plates_citation_names_its_authors():
    assert _registry.STEEL_PLATE.citation.startswith("Yu, Chung, Lau, Lai, Sham and Ho (2025)")


def test_the_registry_agrees_with_the_published_listing(shared_data):
    listing = (shared_data / "README.md").read_text("utf-8")
    listing += (shared_data / "public-datasets" / "source_archives.csv").read_text("utf-8")
    for archive in (archive for dataset in REAL.values() for archive in dataset.archives):
        [line] = [line for line in listing.splitlines() if archive.sha256 in line]
        assert archive.name in line
        assert archive.url in line
