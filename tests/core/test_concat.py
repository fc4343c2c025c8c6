import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import thermoskl as tk
from thermoskl.core.concat import align_recordings
from thermoskl.datasets import make_composite_plate, make_mural


@pytest.fixture(scope="module")
def specimens():
    """Three plates of other sizes, rates and lengths, and a wall under a long pulse."""
    made = {
        "fine": make_composite_plate((40, 40), 300, random_state=0),
        "brief": make_composite_plate((36, 48), 150, duration=6, random_state=1),
        "coarse": make_composite_plate((44, 36), 40, duration=16, random_state=2),
        "wall": make_mural((40, 44), 200, random_state=3),
    }
    tables = {name: one.recording.to_pixels() for name, one in made.items()}
    X = tk.concat_recordings(tables)
    return made, tables, X, tk.from_image({name: one.mask for name, one in made.items()}, X)


def test_no_frame_is_lost_or_changed(specimens):
    _, tables, X, _ = specimens
    for name, table in tables.items():
        np.testing.assert_array_equal(X.loc[name].dropna(axis=1), table)


def test_the_detector_scores_each_held_out_specimen_as_it_does_alone(specimens):
    _, tables, X, y = specimens
    groups, cv = X.index.get_level_values("recording"), LeaveOneGroupOut()
    model, X = tk.DefectDetector(), pickle.loads(pickle.dumps(X))
    scores = cross_val_predict(model, X, y, groups=groups, cv=cv, method="decision_function")
    for name, table in tables.items():
        np.testing.assert_allclose(
            scores[groups == name], model.fit(table).decision_function(table), atol=1e-4
        )


def test_physics_features_are_those_of_each_specimen_alone_in_any_order_of_rows(specimens):
    _, tables, X, _ = specimens
    steps = make_pipeline(tk.RepairFrames(), tk.ConductionResiduals())
    features = steps.fit_transform(X.sample(frac=1, random_state=0)).loc[X.index]
    for name, table in tables.items():
        np.testing.assert_allclose(features.loc[name], steps.transform(table), atol=1e-3)


def test_defects_are_described_as_alone_with_each_specimens_own_scale(specimens):
    made, tables, X, y = specimens
    sizes = {name: one.pixel_size for name, one in made.items()}
    materials = {name: one.diffusivity for name, one in made.items()}
    together = tk.describe_defects(X, y, sizes, materials)
    alone = [
        tk.describe_defects(tables[name], one.mask, one.pixel_size, one.diffusivity).assign(
            recording=name
        )
        for name, one in made.items()
    ]
    pd.testing.assert_frame_equal(together, pd.concat(alone, ignore_index=True), rtol=1e-3)
    with pytest.raises(ValueError, match=r"no pixel_size for the recordings \['wall'\]"):
        tk.describe_defects(X, y, dict.fromkeys(["fine", "brief", "coarse"], 1e-3))


def test_a_masked_specimen_keeps_its_reference():
    plate = make_composite_plate((40, 40), 80, random_state=0)
    tight = tk.Analysis(plate.recording, plate.mask == 1).X
    X = tk.concat_recordings(
        [tight, make_mural((24, 24), 30, random_state=0).recording.to_pixels()]
    )
    model = tk.DefectDetector().fit(X)
    np.testing.assert_array_equal(model.predict(X.iloc[: len(tight)]), model.predict(tight))
    assert model.predict(tight).mean() > 0.5


@pytest.mark.parametrize(
    "step", [tk.ColdFrameSubtract(step=2), tk.Decimate(3), tk.TimeWindow(phase="cooling")], ids=str
)
def test_steps_on_the_time_axis_give_each_specimen_what_they_give_it_alone(specimens, step):
    _, tables, X, _ = specimens
    result = step.fit_transform(X)
    for name, table in tables.items():
        np.testing.assert_allclose(
            result.loc[name].dropna(axis=1), step.fit_transform(table), atol=1e-4
        )


@pytest.mark.parametrize("step", [tk.PCT(), tk.PPT(), tk.TSR(), tk.ThermalKMeans(2)], ids=str)
def test_a_step_that_needs_one_clock_asks_for_resample(specimens, step):
    with pytest.raises(ValueError, match=r"'fine' has \d+ frames.*Put Resample\(\) before it"):
        make_pipeline(tk.ColdFrameSubtract(), step).fit(specimens[2])


@pytest.mark.parametrize("first", ["passthrough", tk.ColdFrameSubtract()], ids=["raw", "rise"])
@pytest.mark.filterwarnings("ignore::thermoskl.UnfamiliarCurvesWarning")
def test_resample_serves_the_shortest_specimen_when_it_is_held_out(specimens, first):
    *_, X, y = specimens
    model = make_pipeline(first, tk.Resample(), tk.PCT(), StandardScaler(), LogisticRegression())
    groups = X.index.get_level_values("recording")
    scores = cross_val_score(model, X, y, groups=groups, cv=LeaveOneGroupOut(), error_score="raise")
    assert len(scores) == 4
    assert model[:2].fit_transform(X).shape[1] > 135  # the six seconds of "brief", at 25 Hz


def test_resample_counts_from_each_onset_also_in_a_later_recording(record):
    def flash(rate, n_frames, onset):
        return record(np.arange(n_frames) / rate, onset, shape=(6, 5)).to_pixels()

    X = tk.concat_recordings([flash(50, 300, 0.51), flash(5, 40, 2.1)])
    step = tk.Resample(8, "log", start=0.4).fit(X)
    for table in (X, flash(20, 200, 3.33)):
        rise = step.transform(table).to_numpy() - 20
        np.testing.assert_allclose((rise * step.times_**0.5).T / rise[:, 0], 0.4**0.5, rtol=0.01)


@pytest.mark.parametrize("end", [None, 3.0])
def test_resample_keeps_a_slow_cameras_heat_out_of_the_cold_frames(record, end):
    def one(rate, onset):
        times = np.arange(8 * rate) / rate
        return record(times, onset, end and onset + end, shape=(6, 5)).to_pixels()

    steps = make_pipeline(tk.Resample(), tk.ColdFrameSubtract(), tk.Decimate())
    rise = steps.fit_transform(tk.concat_recordings([one(40, 1.01), one(5, 1.5)]))
    np.testing.assert_allclose(rise.iloc[30:, 10:], rise.iloc[:30, 10:], rtol=0.03)


def test_a_pipeline_names_the_columns_that_it_gives_unlike_specimens(specimens):
    steps = make_pipeline(tk.ColdFrameSubtract(), tk.Decimate(), tk.Resample(9))
    assert list(steps.fit_transform(specimens[2])) == list(steps.get_feature_names_out())


def test_unlike_heatings_on_one_grid_are_refused_by_a_step_that_models_the_heating(specimens):
    curves = make_pipeline(tk.ColdFrameSubtract(), tk.Resample(30)).fit_transform(specimens[2])
    with pytest.raises(ValueError, match="heated differently"):
        tk.TSR().fit(curves)
    assert tk.TSR().fit_transform(curves.drop(index="wall")).notna().all(axis=None)


@pytest.mark.filterwarnings("ignore:invalid value")
def test_stock_steps_never_compare_frames_of_different_moments(record):
    X = tk.concat_recordings([record(np.arange(50) / rate, 1.1).to_pixels() for rate in (5, 20)])
    with pytest.raises(ValueError, match="NaN"):
        LogisticRegression().fit(X, np.arange(len(X)) % 2)
    with pytest.raises(ValueError, match=r"Put Resample\(\) before any stock step"):
        tk.PCT().fit(StandardScaler().set_output(transform="pandas").fit_transform(X))


def test_counts_and_degrees_are_joined_but_never_compared(record):
    tables = [record(np.arange(50) / 5, 1.1) for _ in range(2)]
    tables[0].unit, tables[1].unit = "degC", "counts"
    X = tk.concat_recordings([recording.to_pixels() for recording in tables])
    with pytest.raises(ValueError, match="different units"):
        make_pipeline(tk.Resample(), tk.PCT()).fit(X)


def test_one_cold_image_is_not_subtracted_from_several_specimens(record):
    X = tk.concat_recordings([record(np.arange(50) / rate, 1.1).to_pixels() for rate in (5, 20)])
    with pytest.raises(ValueError, match="cannot serve several"):
        tk.ColdFrameSubtract(reference=np.full((24, 30), 20.0)).fit_transform(X)


@pytest.mark.parametrize("duration", [None, 6.0])
def test_like_recordings_are_aligned_on_their_onsets(record, duration):
    def one(times, onset, shape):
        return record(times, onset, duration and onset + duration, shape).to_pixels()

    first, second = one(np.arange(200) / 10, 1.04, (6, 5)), one(np.arange(256) / 16, 2.52, (4, 9))
    X = tk.concat_recordings([first, second])
    assert X.index.unique("recording").tolist() == ["recording", "recording-2"]
    rise = tk.ColdFrameSubtract().fit_transform(X)
    assert float(rise.columns[-1][2:]) == pytest.approx(13.4, abs=0.11)
    shapes = rise.div(rise.mean(axis=1), axis=0).groupby("recording").mean().to_numpy()
    np.testing.assert_allclose(shapes[0, 1:], shapes[1, 1:], rtol=0.02)


def test_equal_axes_are_joined_untouched(record):
    X = record(np.arange(50) / 5, 1.1, 5, noise=0.02).to_pixels()
    joined = tk.concat_recordings({"left": X, "right": X})
    np.testing.assert_array_equal(joined.loc["right"], X)
    assert list(joined.columns) == list(X.columns)


@pytest.mark.parametrize("other_end", [None, 9.0])
def test_parts_of_one_object_must_be_heated_alike(record, other_end):
    tables = [record(np.arange(100) / 5, 1.1, end).to_pixels() for end in (5.0, other_end)]
    with pytest.raises(ValueError, match="heated differently"):
        align_recordings(tables)


def test_tables_stacked_without_alignment_are_refused(record):
    recordings = [record(np.arange(100) / 5, onset) for onset in (1.1, 4.1)]
    recordings[1].name = "later"
    with pytest.raises(ValueError, match="concat_recordings"):
        tk.ColdFrameSubtract().fit(pd.concat([r.to_pixels() for r in recordings]))
