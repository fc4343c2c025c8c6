"""Every Python snippet of the README and the manual runs, and the API page is complete."""

import re
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import thermoskl as tk

ROOT = Path(__file__).resolve().parents[1]
SNIPPET = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = {
    page.name: snippets
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if (snippets := SNIPPET.findall(page.read_text(encoding="utf-8")))
}


@pytest.mark.parametrize("page", PAGES)
def test_snippets_run_in_order(page, tmp_path, monkeypatch, request, brief_training):
    monkeypatch.chdir(tmp_path)
    if page == "README.md":  # a file is known by its content, so this one can stand for the user's
        tk.datasets.make_mural((48, 48), 60, random_state=0).recording.save("wall.seq")
    namespace = {"__name__": "__main__"}
    for snippet in PAGES[page]:
        if "fetch_simulated_inclusion" in snippet:  # from a cache, since no test may download
            copy = request.getfixturevalue("shared_data") / "formats" / "hdf5" / "expected2.hdf5"
            (tmp_path / "simulated_inclusion").mkdir()
            shutil.copy(copy, tmp_path / "simulated_inclusion")
            monkeypatch.setenv("THERMOSKL_DATA", str(tmp_path))
        exec(compile(snippet, page, "exec"), namespace)
        plt.close("all")


def test_the_api_page_lists_every_public_name():
    listed = set((ROOT / "docs" / "api.rst").read_text(encoding="utf-8").split())
    packages = {"": tk, "datasets.": tk.datasets, "metrics.": tk.metrics, "plot.": tk.plot}
    missing = [
        name
        for prefix, package in packages.items()
        for name in package.__all__
        if callable(getattr(package, name)) and not {prefix + name, f"metrics.{name}"} & listed
    ]
    assert missing == []
