import numpy as np
import pandas as pd
import pytest
import scipy.stats

from rl_details import plots

VALUES = [1.0, 2.0, 6.0]
RUNS = pd.DataFrame(
    {"arm": arm, "seed": seed, "step": step, "y": value + shift}
    for arm, shift in [("a", 0), ("_b", 10)]
    for seed, value in enumerate(VALUES)
    for step in [1, 2]
)
LOW, HIGH = scipy.stats.ttest_1samp(VALUES, 0).confidence_interval()


@pytest.fixture
def ax():
    return plots.sheet("A title")[1][0]


def test_curves_draw_each_arms_mean_and_students_interval_under_its_name(ax):
    assert plots.curves(RUNS, "y", {"_b": "_second", "a": "first"}, seeds=False, ax=ax) is ax
    assert [line.get_ydata()[0] for line in ax.lines] == [13, 3]
    assert [line.get_color() for line in ax.lines] == [plots.RIGHT, plots.FAULTY]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["_second", "first"]
    band = ax.collections[1].get_paths()[0].vertices[:, 1]
    assert [band.min(), band.max()] == pytest.approx([LOW, HIGH])


def test_scores_show_every_run_beside_the_interval(ax):
    plots.scores(RUNS.query("step == 1"), "y", ["a"], ax=ax)
    np.testing.assert_array_equal(ax.collections[0].get_offsets()[:, 1], VALUES)
    assert list(ax.lines[0].get_ydata()) == pytest.approx([LOW, HIGH])


@pytest.mark.parametrize("name", ["a", "no bootstrap", "cheetah, bootstrap only"])
@pytest.mark.parametrize("count", [2, 4, 5, 8])
def test_the_names_of_scores_never_overlap(name, count):
    figure, (_, ax) = plots.sheet("A title", shape=(1, 2))
    runs = pd.DataFrame({"arm": range(count), "score": 1000.0})
    plots.scores(runs, arms=dict.fromkeys(range(count), name), ax=ax)
    figure.draw_without_rendering()
    first, second, *_ = ax.get_xticklabels()
    assert first.get_window_extent().x1 < second.get_window_extent().x0
    assert first.get_rotation() == 0 or count > 2


@pytest.mark.parametrize("arms", [None, [0.1], {0.1: "0.1"}])
def test_an_arm_may_be_a_number(arms, ax):
    runs = RUNS.assign(arm=RUNS.arm.map({"a": 0.1, "_b": 1}))
    plots.curves(runs, "y", arms, seeds=False, ax=ax)
    assert (ax.get_legend().get_texts()[0].get_text(), ax.lines[0].get_ydata()[0]) == ("0.1", 3)


def test_a_difference_is_coloured_by_its_verdict(ax):
    rows = pd.DataFrame({"difference": [2, -2, 0], "verdict": ["better", "worse", "incomplete"]})
    plots.differences(rows.assign(low=rows.difference - 1, high=rows.difference + 1), "xyz", ax=ax)
    dots = [line for line in ax.lines if line.get_marker() == "o"]
    assert [(dot.get_xdata()[0], dot.get_color()) for dot in dots] == [
        (2, plots.RIGHT),
        (-2, plots.FAULTY),
        (0, plots.GREY),
    ]


def test_a_table_that_a_misspelt_query_has_emptied_is_refused(ax):
    with pytest.raises(ValueError, match="no rows"):
        plots.curves(RUNS.query("arm == 'c'"), "y", ax=ax)
