"""Editing and rerunning cells in one live kernel, as a reader does."""

import re

import psutil
import pytest

from rl_details.answers.own_runs import HOW_TO_START

SMALL = 'env_id = "Hopper-v5"; seeds = 2; total_steps = 4096; workers = 1'


@pytest.fixture(scope="module")
def scaling(open_notebook):
    with open_notebook("reward_scaling") as live:
        live.as_it_came = live.first_parts()
        assert not live.as_it_came.error
        yield live


def test_trying_the_formula_on_a_variable_with_a_parameters_name_trains_nothing(scaling):
    assert not scaling.run("for gamma in [0.5, 0.9]:\n    rd.RewardScaler(gamma)").error
    scaling.run("seeds = 3; total_steps = 10; learning_rate = 1")
    assert scaling.your_runs().text.strip() == HOW_TO_START


def test_the_readers_runs_are_drawn_as_they_are_compared_and_come_with_a_caution(scaling):
    shown = scaling.your_runs(f'{SMALL}; arms = ["units_10000_per_step", "units_10000_none"]')
    assert (shown.error, shown.stderr) == ([], "")
    assert "2 × 4,096 steps on Hopper-v5" in shown.text
    assert "<Figure: Your runs on Hopper-v5: rewards in other units>" in shown.text
    assert "`learning` needs the arm `per_step`" in shown.text
    assert re.search(r"Caution.*few seeds \(2\).*shorter than the published", shown.text)
    assert "Walker" not in shown.text
    scaling.run("dots = [line for line in units(mine).axes[0].lines if line.get_marker() == 'D']")
    assert scaling.value("units(mine).axes[0].get_ylabel()") == "Return by 4k steps"
    scaling.run("from rl_details.answers.own_runs import every_arm")
    first = scaling.value("every_arm(mine, NAMES).axes[0].get_legend().get_texts()[0].get_text()")
    assert first == "× 10,000, scaled"  # and so blue, as in `units`
    scaling.run("row = mine.comparisons.iloc[0]")
    drawn = scaling.value("[round(float(dot.get_ydata()[0]), 4) for dot in dots]")
    assert drawn == scaling.value("[round(float(x), 4) for x in (row.arm_mean, row.baseline_mean)]")


def test_deleting_a_parameters_line_brings_back_the_published_runs(scaling):
    scaling.your_runs(f'{SMALL}; arms = "units_10000_none"')
    assert scaling.value("mine.manifest['profile'], len(mine.summary)") == "quick 2"
    assert scaling.your_runs(deleted="seeds").text.strip() == HOW_TO_START


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("seeds = 0", "Bad value 0 for seeds"),
        ("sedes = 2", "sedes is not one of this notebook's parameters"),
        ("gamma = 0.9", 'changes = {"gamma": ...}'),
        ('changes = {"gama": 0.9}', "Did you mean 'gamma'"),
        ('changes = {"seeds": 0}', "Bad value 0 for seeds"),
        ('changes = {"seeds": 3}; seeds = 2', "seeds is set twice"),
        ('changes = ["gamma"]', "changes must be a dict"),
        ('arms = ["perstep"]', "Did you mean 'per_step'"),
    ],
)
def test_a_bad_parameter_gives_its_message_alone(scaling, line, message):
    shown = scaling.your_runs(line)
    assert (shown.text, shown.pictures) == ("", [])
    assert message in "\n".join(shown.error)
    assert len(shown.error) <= 2


def test_changes_may_be_none(scaling):
    assert scaling.your_runs("changes = None").text.strip() == HOW_TO_START


def test_a_call_of_the_readers_own_is_not_held_to_the_parameters(scaling):
    scaling.your_runs("margin = 1000")
    assert scaling.value("run('timeouts', 'published').manifest['changes']") == "{}"


def test_parameters_that_were_typed_anew_are_checked_as_they_now_stand(scaling):
    unset, parameters, trains = scaling.cells[-3:]
    assert "sedes is not one" in scaling.run(unset, f"{parameters}\nsedes = 2", trains).error[0]
    assert scaling.run(parameters, trains).text.strip() == HOW_TO_START
    assert "marign is not one" in scaling.run("seeds = None\nmarign = 1", trains).error[0]


def test_an_exercise_with_a_local_named_out_is_not_taken_for_the_parameters(scaling):
    scaling.your_runs()
    exercise = "def mine_too(rewards):\n    out = []\n    for _ in rewards:\n        pass\n_ = 1"
    assert scaling.run(exercise, scaling.cells[-1]).text.strip() == HOW_TO_START


def test_a_seed_that_is_not_there_gives_its_message_alone(scaling):
    example = scaling.cells[scaling.index("seed == 3")]
    (message,) = scaling.run(example.replace("seed == 3", "seed == 500")).error
    assert "no rows" in message


def test_a_margin_judges_anew_in_the_last_part_and_changes_nothing_above_it(scaling):
    shown = scaling.your_runs('margin = 1000; arms = ["per_step", "none"]')
    assert "Nothing was trained" in shown.text
    assert scaling.value("mine.comparison('per_step', 'none').verdict") == "equivalent"
    scaling.your_runs(f'{SMALL}; arms = "units_10000_none"; margin = 1000')
    assert scaling.first_parts() == scaling.as_it_came


def test_one_seed_is_a_cell_to_copy_and_a_misspelt_arm_or_series_is_named(scaling):
    example = scaling.cells[scaling.index("seed == 3")]
    assert len(scaling.run(example.replace("reward_scale", "approx_kl")).pictures) == 1
    for source, meant in [
        (example.replace("reward_scale", "reward_scal"), "reward_scale"),
        (example.replace("USUAL", "['perstep']"), "per_step"),
        ("published.scores('perstep')", "per_step"),
    ]:
        (message,) = scaling.run(source).error
        assert f"Did you mean {meant!r}" in message


def test_papermills_cell_counts_until_the_parameters_are_run_without_it(scaling):
    unset, parameters, trains = scaling.cells[-3:]
    injected = "# Parameters\ngamma = 0.9\narms = 'none'\nprofile = 'smoke'\nworkers = 1\n"
    scaling.run(unset, parameters + "\nchanges = {'gamma': 0.5}", injected, "gamma = 0.1", trains)
    assert scaling.value("mine.arms, mine.config('none')['gamma']") == "['none'] 0.9"
    assert scaling.your_runs().text.strip() == HOW_TO_START


def test_stop_reads_well_and_keeps_the_progress_of_two_workers(scaling):
    long = 'env_id = "CartPole-v1"; arms = "none,per_step"; seeds = 1; workers = 2'
    long += "; total_steps = 10**8"
    stopped = scaling.your_runs(long, stop_at=" left")
    assert stopped.error == ["Stopped. Progress is saved, and running it again resumes from there."]
    assert ("on 2 workers" in stopped.text, stopped.stderr) == (True, "")
    children = psutil.Process(scaling.manager.provisioner.pid).children()
    assert not [one for one in children if "LokyProcess" in " ".join(one.cmdline())]
    resumed = scaling.your_runs(long, stop_at="Resuming")
    assert re.search(r"Resuming 1 of them at step [1-9]", resumed.text)
