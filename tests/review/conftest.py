import http.client
import json
import shutil
from urllib.parse import urlsplit

import pytest
from PIL import Image

import thermoskl as tk


@pytest.fixture(scope="session")
def wall(tmp_path_factory):
    """Two views of three plain gaps: their saved mosaic in ``folder``, and a photograph."""
    places = [(18, 22), (50, 62), (20, 96)]
    voids = [
        {"row": row, "col": col, "diameter": 0.04, "depth": 0.004, "shape": "disc"}
        for row, col in places
    ]
    wall = tk.datasets.make_mural_views(
        (1, 2), (64, 64), 50, defects=voids, pixel_size=0.003, random_state=1
    )
    wall.update(folder=tmp_path_factory.mktemp("mosaic"), path=tmp_path_factory.mktemp("photo"))
    wall.views = [tk.inspect_recording(each, pixel_size=0.003) for each in wall.recordings]
    wall.mosaic = tk.stitch(wall.views)
    wall.mosaic.save(wall.folder)
    wall.path /= "wall.png"
    Image.fromarray(wall.photo).save(wall.path)
    return wall


@pytest.fixture
def folder(wall, tmp_path):
    return shutil.copytree(wall.folder, tmp_path / "wall")


@pytest.fixture(scope="session")
def ask():
    """Send a request to a review that the test has started; return the status and the body."""

    def ask(url, body=None, **headers):
        address = urlsplit(url)
        assert address.hostname == "127.0.0.1"
        connection = http.client.HTTPConnection(address.netloc, timeout=30)
        data = json.dumps(body) if isinstance(body, dict) else body
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        target = url.removeprefix(f"http://{address.netloc}")
        connection.request("GET" if body is None else "POST", target, data, headers)
        answer = connection.getresponse()
        content = answer.read()
        connection.close()
        is_json = "json" in answer.getheader("Content-Type", "")
        return answer.status, json.loads(content) if is_json else content

    return ask
