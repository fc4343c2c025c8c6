import html
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import thermoskl as tk
from thermoskl.cli import main


@pytest.fixture(scope="module")
def mural():
    return tk.datasets.make_mural((64, 80), 100, depth_range=(0.003, 0.006), random_state=0)


def assert_same_files(command, result, folder, names):
    ran = CliRunner().invoke(main, [*map(str, command), "-o", str(folder / "command")])
    assert ran.exit_code == 0, ran.output
    result.save(folder / "python")
    for name in names:
        assert (folder / "python" / name).read_bytes() == (folder / "command" / name).read_bytes()


def test_python_and_the_command_write_the_same_defects(shared_data, tmp_path):
    path = shared_data / "scenes" / "wall.npz"
    result = tk.inspect_recording(path, pixel_size=0.002, diffusivity=5e-7)
    assert len(result.defects)
    command = ["inspect", path, "--pixel-size", 2, "--diffusivity", 0.5]
    assert_same_files(command, result, tmp_path, ["defects.csv", "defect-mask.png"])


def test_python_and_the_command_write_the_same_panes(tmp_path):
    window = tk.datasets.make_leaded_window((80, 100), 40, random_state=0)
    window.recording.save(path := tmp_path / "window.h5")
    result = tk.map_materials(path)
    assert result.types.shape == (80, 100) and result.panes["type"].max() == 2
    assert_same_files(
        ["materials", path], result, tmp_path, ["panes.csv", "glass-types.tif", "pane-outlines.png"]
    )


def test_an_unsteady_window_is_not_given_a_confident_headline(tmp_path):
    result = tk.map_materials(
        tk.datasets.make_leaded_window((80, 100), 40, random_state=0).recording
    )
    [part] = result.recordings
    part.motion = replace(part.motion, status="unsteady")
    assert "too unsteady" in str(result)
    assert "too unsteady" in result.save(tmp_path).read_text("utf-8")


def test_a_part_that_cannot_be_used_is_left_out_with_a_warning(tmp_path):
    window = tk.datasets.make_leaded_window((80, 100), 40, random_state=0).recording
    with pytest.warns(UserWarning, match=r"absent\.h5 is left out"):
        result = tk.map_materials([window, tmp_path / "absent.h5", window])
    assert result.left_out == ["absent.h5"]
    assert len(result.types) == 2 and list(result.types) == list(result.panes["recording"].unique())


def test_the_images_the_table_and_the_notebook_view_agree(mural):
    mask = np.indices((64, 80))[0] > 1
    result = tk.inspect_recording(mural.recording, mask=mask)
    assert_array_equal(result.examined, mask)
    assert tk.match_defects(mural.mask, result.found)[:3] == (3, 0, 0)
    assert_array_equal(np.bincount(result.found.ravel())[1:], result.defects["area"])
    assert result.headline in html.unescape(result._repr_html_())


@pytest.mark.parametrize("is_trained", [False, True])
def test_any_model_shares_one_analysis_with_the_table(mural, is_trained, analyses):
    model, X = tk.DefectDetector(), mural.recording.to_pixels()
    if is_trained:
        model = make_pipeline(tk.RepairFrames(), tk.ConductionResiduals(), LogisticRegression())
        model.fit(X, tk.from_image(mural.mask, X).astype(int))
    analyses.reset_mock()
    result = tk.inspect_recording(mural.recording, model=model)
    assert (len(result.defects), analyses.call_count, bool(result.caveats)) == (3, 1, is_trained)


def test_an_error_carries_its_parameters(mural):
    with pytest.raises(ValueError, match="only one of labels") as caught:
        tk.inspect_recording(mural.recording, labels=mural.mask, threshold=3)
    assert "threshold" in caught.value.parameters
    with pytest.raises(ValueError, match="frame_rate=5 is for a file"):
        tk.inspect_recording(mural.recording, frame_rate=5)


@pytest.mark.parametrize("case", ["curves", "physics", "fitted"])
def test_an_outlier_detector_serves_as_the_model(case, tmp_path):
    plate = tk.datasets.make_composite_plate((48, 48), 80, random_state=0)
    model = IsolationForest(n_estimators=20, contamination=plate.mask.mean(), random_state=0)
    if case != "curves":
        model = make_pipeline(tk.ConductionResiduals(), model)
    if case == "fitted":
        model.fit(plate.recording.to_pixels())
    result = tk.inspect_recording(plate.recording, model=model)
    assert (result.model is model) == (case == "fitted") and result.probability is None
    assert result.score[plate.mask].mean() > result.score[~plate.mask].mean() + 0.03
    assert result.save(tmp_path / "result").is_file()
