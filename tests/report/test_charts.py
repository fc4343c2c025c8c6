import numpy as np
from numpy.testing import assert_allclose

from thermoskl.report.charts import make_chart


def points(path):
    return np.array([point.split(",") for point in path.split() if point != "M"], float)


def test_a_power_law_is_straight_and_passes_through_its_ticks():
    times = np.linspace(0.01, 100, 5000)
    chart = make_chart(times, [times**-0.5], log_time=True, log_value=True)
    x, y = points(chart.paths[0]).T
    assert_allclose(y, 5 + 0.9 * x, atol=0.15)
    assert (50, "1") in chart.x_ticks
    assert (50, "1") in chart.y_ticks


def test_a_one_frame_peak_survives_thinning():
    curve = np.eye(1000)[333]
    drawn = points(make_chart(np.arange(1000.0), [curve]).paths[0])
    assert len(drawn) < 110
    assert drawn[:, 1].min() == 5


def test_the_line_breaks_where_the_camera_paused():
    times = np.r_[0:5, 100:150].astype(float)
    assert make_chart(times, [times]).paths[0].count("M") == 2
