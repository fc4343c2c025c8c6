"""The guards, the lock and the journal. Every request goes to a review that the test started."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote, urlsplit

import psutil
import pytest
from click.testing import CliRunner

import thermoskl as tk
from thermoskl.cli import main


@pytest.fixture
def review(folder):
    with tk.Review(folder) as review:
        yield review


def test_it_listens_on_the_loopback_address_alone_and_only_until_it_is_closed(folder):
    def listening():
        sockets = psutil.Process().net_connections()
        return {tuple(each.laddr) for each in sockets if each.status == psutil.CONN_LISTEN}

    before = listening()
    with tk.Review(folder) as review:
        assert listening() - before == {("127.0.0.1", urlsplit(review.url).port)}
    assert listening() == before


def test_nothing_is_shown_or_changed_without_the_token(review, folder, ask):
    root, token = review.url.rstrip("/").rsplit("/", 1)
    names = "", "state", "report.html", "static/review.js", "leaflet/leaflet.js"
    assert [ask(review.url + name)[0] for name in names] == [200] * len(names)
    for wrong in "", f"{token[:-1]}/", f"{token}0/", f"x/{token}/":
        assert [ask(f"{root}/{wrong}{name}")[0] for name in names] == [403] * len(names)
        assert ask(f"{root}/{wrong}drop", {"number": 1})[0] == 403
    assert tk.load_inspection(folder).edits == ()
    review.close()
    with tk.Review(folder) as later:
        assert token not in later.url


def test_another_origin_is_refused_even_with_the_token(review, folder, ask):
    own = urlsplit(review.url).netloc
    for headers in (
        {"Origin": "http://example.invalid"},
        {"Origin": "null"},
        {"Origin": f"http://{own}0"},
        {"Host": "example.invalid"},
        {"Sec_Fetch_Site": "cross-site"},
        {"Sec_Fetch_Site": "same-site"},
    ):
        assert ask(review.url + "state", **headers)[0] == 403
        assert ask(review.url + "drop", {"number": 1}, **headers)[0] == 403
    assert tk.load_inspection(folder).edits == ()
    assert ask(review.url + "drop", {"number": 1}, Origin=f"http://{own}")[0] == 200


def test_it_writes_only_inside_its_folder_and_serves_no_other_file(review, folder, wall, ask):
    name = quote("../../outside.png", safe="")
    assert ask(f"{review.url}photo?part=0&name={name}", wall.path.read_bytes())[0] == 200
    assert ask(review.url + "align", {"part": 0, "pairs": None})[0] == 200
    assert ask(review.url + "save", {"folder": str(folder.parent / "elsewhere")})[0] == 200
    assert list(folder.parent.iterdir()) == [folder]
    assert tk.load_inspection(folder).photos[0].name == "outside.png"
    for path in "static/../desk.py", "static/..%2Fdesk.py", "edits.json":
        assert ask(review.url + path)[0] == 404
    (points := folder / "points.csv").write_text("x,y\n5,5\n")
    assert ask(review.url + "tap", {"sound": str(points)})[0] == 422
    assert ask(review.url + "align", {"part": 0, "pairs": str(points)})[0] == 422


@pytest.mark.parametrize(
    ("action", "body", "cause"),
    [
        ("drop", {"number": 99}, "no defect with the number 99"),
        ("add", {"outline": [[1, 1], [2, 2]]}, "three or more"),
        ("undo", {}, "no edit to undo"),
        ("align", {"part": 0, "pairs": None}, "Choose a photograph"),
        ("photo?part=0&name=notes.jpg", b"no picture", "notes.jpg is damaged"),
        ("align_photo", {"photo": "wall.png"}, "no action"),
    ],
)
def test_a_refused_edit_names_its_cause_and_changes_nothing(review, ask, action, body, cause):
    before = ask(review.url + "state")
    status, answer = ask(review.url + action, body)
    assert status == 422 and cause in answer["error"]
    assert ask(review.url + "state") == before


def test_a_save_does_not_replace_a_newer_analysis(review, folder, wall, ask):
    wall.views[0].save(folder, overwrite=True)
    status, answer = ask(review.url + "save", {})
    assert status == 422 and "another result" in answer["error"]
    assert not isinstance(tk.load_inspection(folder), tk.Mosaic)


def test_a_folder_of_the_last_release_can_be_reviewed(tmp_path, ask):
    shutil.copytree(Path(__file__).parents[1] / "io/data/results_v1/after", tmp_path / "old")
    with tk.Review(tmp_path / "old") as review:
        [part] = ask(review.url + "drop", {"number": 1})[1]["parts"]
        assert [item["verdict"] == "Dropped" for item in part["items"]] == [True, False]
        assert {ask(review.url + picture["url"])[0] for picture in part["pictures"]} == {200}
        assert "holds no curves" in ask(review.url + "spot?part=0&x=5&y=5")[1]["facts"]
        assert ask(review.url + "save", {})[1]["isSaved"]


def test_a_parts_verdict_follows_its_edits(wall, tmp_path, ask):
    tk.process_batch(wall.recordings[:1], tmp_path, pixel_size=0.003, max_defect_size=0.02)
    with tk.Review(tmp_path / "view-1") as review:
        state = ask(review.url + "state")[1]
        numbers = [item["number"] for item in state["parts"][0]["items"]]
        assert state["headline"].startswith("Reject. ")
        assert "Reject" not in ask(review.url + "drop", {"number": numbers})[1]["headline"]


def test_text_that_arrives_in_pieces_is_one_edit(review, folder, ask):
    for number, note in (1, "L"), (1, "Loose"), (2, "Old"), (1, "Loose at the top"):
        ask(review.url + "annotate", {"number": number, "note": note})
    assert [edit.values["note"] for edit in tk.load_inspection(folder).edits] == [
        "Loose", "Old", "Loose at the top",
    ]  # fmt: skip


def test_what_is_undone_can_be_redone_until_the_next_edit(review, folder, ask):
    for number in 1, 2:
        both = ask(review.url + "drop", {"number": number})[1]
    for action in "undo", "undo", "redo", "redo":
        state = ask(review.url + action, {})[1]
    assert state["parts"] == both["parts"] and len(tk.load_inspection(folder).dropped) == 2
    assert ask(review.url + "undo", {})[1]["undone"] == ["Dropped no. 2."]
    assert ask(review.url + "confirm", {"number": 3})[1]["undone"] == []
    assert not list(folder.glob("edits-replaced*"))


def test_a_killed_command_loses_no_edit_and_frees_its_folder(folder, ask):
    command = [sys.executable, "-m", "thermoskl", "review", folder, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[1]
            second = CliRunner().invoke(main, ["review", str(folder), "--no-browser"])
            assert second.exit_code == 1 and "being reviewed already" in second.stderr
            assert ask(url + "drop", {"number": 2})[0] == 200
        finally:
            process.kill()
    with tk.Review(folder) as review:
        assert not review.is_saved
        state = ask(review.url + "state")[1]
        assert state["edits"] == ["Dropped no. 2."] and state["headline"] == "2 gaps were found."
        assert ask(review.url + "finish", {})[1]["isSaved"]
        review.wait()
    assert "2 gaps were found." in (folder / "report.html").read_text(encoding="utf-8")


def test_ctrl_c_ends_the_command_and_says_that_edits_are_unsaved(folder, ask, monkeypatch):
    def use(url):
        ask(url + "drop", {"number": 2})
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr("webbrowser.open", use)
    ran = CliRunner().invoke(main, ["review", str(folder)])
    assert ran.exit_code == 130 and "kept, but are not yet in the report" in ran.stdout
    tk.Review(folder).close()


def test_a_folder_without_results_and_a_port_in_use_are_named(review, wall, tmp_path):
    (empty := tmp_path / "empty").mkdir()
    ran = CliRunner().invoke(main, ["review", str(empty)])
    assert ran.exit_code == 1 and "no saved map" in ran.stderr and not list(empty.iterdir())
    other = wall.mosaic.save(tmp_path / "other").parent
    with pytest.raises(tk.ParameterError, match="Cannot listen on port"):
        tk.Review(other, port=urlsplit(review.url).port)
    tk.Review(other).close()


def test_a_missing_extra_is_named(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "filelock", None)
    with pytest.raises(ImportError, match=r"thermoskl\[review\]"):
        tk.Review(folder)
