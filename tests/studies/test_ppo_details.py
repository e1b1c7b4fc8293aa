"""The factorial's page, on made-up runs with known effects."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rl_details.experiments import experiment
from rl_details.experiments.tabulate import analysed
from rl_details.present import prose
from rl_details.runs import identity
from rl_details.studies import Results, ppo_details, reward_scaling

STUDY = ppo_details.STUDY


@pytest.fixture(scope="module")
def made_up():
    """ReLU adds 500, a gradient clip adds 10, and half the noise triples the KL."""
    rows = []
    for name, arm in STUDY.arms.items():
        config = arm.config
        for seed in arm.seed_range():
            score = 3000 + 500 * (config.activation == "relu") + 10 * bool(config.max_grad_norm)
            kl = 0.01 * (3 if config.initial_std == 0.5 else 1) * 1.1 ** (seed % 2)
            run = {"arm": name, "seed": seed, "score": score + 400 * (seed % 2), "approx_kl": kl}
            rows.append(run | {"steps": 1, "diverged": False})
    runs = pd.DataFrame(rows)
    curves = runs.assign(step=1, episode_return=runs.score, episode_length=1000)
    arms = {name: {"config": identity.describe(arm.config)} for name, arm in STUDY.arms.items()}
    manifest = {"format_version": 2, "profile": "published", "changes": {}, "arms": arms}
    return analysed(STUDY, Results(manifest, {"summary": runs, "curves": curves}))


def test_kl_is_compared_as_a_ratio(made_up):
    ratios = ppo_details.kl_ratios(made_up).set_index("factor").difference
    expected = dict.fromkeys(ppo_details.FACTORS, 1) | {"initial_std": 1 / 3}
    assert ratios.to_dict() == pytest.approx(expected, rel=1e-3)


def test_a_policy_that_never_moved_has_no_logarithm_of_its_kl():
    curves = pd.DataFrame({"arm": "a", "seed": [0, 0, 1], "approx_kl": [math.e, 1, 0]})
    logs = ppo_details.log_kl(Results({}, {"curves": curves}))
    np.testing.assert_allclose(logs, [0.5, np.nan])


def test_the_figure_draws_each_effect_on_its_factors_line(made_up):
    left = ppo_details.effects(made_up).axes[0]
    labels = [label.get_text() for label in left.get_yticklabels()]
    dots = [line.get_xydata()[0] for line in left.lines if line.get_marker() == "o"]
    drawn = {labels[int(y)]: round(x) for x, y in dots if round(x)}
    assert drawn == {"activation: tanh or relu": -500, "max_grad_norm: 0.5 or None": 10}


def test_the_figure_stars_an_effect_that_holms_correction_removes(made_up):
    assert not ppo_details.effects(made_up).axes[0].texts
    effects = made_up.tables["effects"].assign(p_corrected=0.24)
    figure = ppo_details.effects(replace(made_up, tables=made_up.tables | {"effects": effects}))
    (star,) = figure.axes[0].texts
    assert effects.factor[star.get_position()[1]] == "activation"


def test_the_chart_marks_the_settings_that_each_cell_ran(made_up):
    chart = ppo_details.every_run(made_up).axes[1]
    labels = [label.get_text() for label in chart.get_yticklabels()]
    marked = {(f"cell_{int(x):02}", labels[int(y)]) for x, y in chart.lines[0].get_xydata()}
    assert marked == {
        (cell, f"{name} = {getattr(arm.config, name)}")
        for cell, arm in STUDY.cells.items()
        for name in ppo_details.FACTORS
        if getattr(arm.config, name) != getattr(type(arm.config)(), name)
    }


def test_the_level_that_scored_more_is_favoured(made_up):
    table = ppo_details.favoured(made_up)
    assert "| `activation = 'relu'` | clear |" in table
    assert "| `max_grad_norm = 0.5` | may be luck |" in table


def test_the_favoured_arm_has_what_the_published_cells_favour():
    config = STUDY.arms["favoured"].config
    for row in ppo_details.published().tables["effects"].itertuples():
        first, second = ppo_details.FACTORS[row.factor]
        assert getattr(config, row.factor) == (first if row.difference > 0 else second)
    assert STUDY.arms["favoured"].seed_range() == range(392, 412)


def test_the_favoured_arm_has_no_part_in_the_effects(made_up):
    without = analysed(STUDY, made_up.only(list(ppo_details.CELLS)))
    for name in ["effects", "interactions"]:
        pd.testing.assert_frame_equal(made_up.tables[name], without.tables[name])
    assert set(made_up.tables["effects"].note) == {""}
    alone = analysed(STUDY, made_up.only(["favoured"]))
    assert "none of them is here" in ppo_details.effects(alone)


def test_our_settings_are_confirmed_against_every_published_seed_of_the_defaults(made_up):
    defaults = ppo_details.published(reward_scaling.STUDY).scores("per_step")
    gain = prose.number(made_up.scores("favoured").mean() - defaults.mean(), "+")
    text = ppo_details.confirmation(made_up)
    assert f"**{gain}**" in text
    assert "20 against 140 seeds)" in text
    some = replace(made_up, tables={"summary": made_up.summary.query("seed < 404")})
    assert "12 against 140 seeds so far" in ppo_details.confirmation(some)
    wide = replace(made_up, manifest=made_up.manifest | {"changes": {"margin": 5000}})
    assert "to within the margin of ±5000" in ppo_details.confirmation(wide)


@pytest.mark.parametrize("change", [{"env_id": "Hopper-v5"}, {"stop_after": 8192}])
def test_other_settings_are_never_set_against_the_published_defaults(made_up, change):
    arms = {arm: {"config": made_up.config(arm) | change} for arm in made_up.arms}
    own = replace(made_up, manifest=made_up.manifest | {"arms": arms, "profile": "full"})
    assert "20 against 12 seeds, exploratory" in ppo_details.confirmation(own)
    assert prose.DID_NOT_RUN in ppo_details.confirmation(own.only(["favoured"]))


def test_the_brief_names_the_better_level_and_bounds_the_rest(made_up):
    _, _, clear, rest = ppo_details.in_brief(made_up).splitlines()
    assert clear == "- `activation`: `relu` rather than `tanh` is **better**, +500 [440, 560]."
    assert "activation" not in rest
    assert rest.endswith("lies within ±70.")  # the clip's 10, and a half-width of 59.5


def test_the_first_steps_of_a_schedule_favour_nothing(made_up):
    arms = {cell: {"config": {"stop_after": 8192}} for cell in made_up.arms}
    assert "stopped early" in ppo_details.favoured(replace(made_up, manifest={"arms": arms}))


def test_a_cell_without_a_score_favours_nothing(made_up):
    summary = made_up.summary.assign(score=made_up.summary.score.mask(made_up.summary.seed < 212))
    results = analysed(STUDY, replace(made_up, tables=made_up.tables | {"summary": summary}))
    assert "there is none for cell_00" in ppo_details.favoured(results)
    assert "there is none for cell_00" in ppo_details.effects_table(results)


def test_some_published_cells_do_not_get_the_effects_of_all(made_up, tmp_path, monkeypatch):
    made_up.save(tmp_path / STUDY.name)
    monkeypatch.setattr(experiment, "published_data", lambda: tmp_path)
    assert experiment.choose(STUDY).results().tables["effects"].difference.notna().all()
    some = experiment.choose(STUDY, arms="cell_00,cell_01").results()
    assert some.tables["effects"].difference.isna().all()
    assert "2 of them are here" in ppo_details.effects(some)


def test_a_study_without_published_runs_says_so_and_stores_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(experiment, "published_data", lambda: tmp_path / "figures" / "data")
    results = experiment.choose(STUDY, out=tmp_path / "out").results()
    assert prose.provenance(results) == "No runs of this study are published yet."
    assert not (tmp_path / "out").exists()


def test_a_lead_that_holms_correction_removes_is_not_called_clear(made_up):
    effects = made_up.tables["effects"].assign(p_corrected=0.24)
    assert "clear" not in ppo_details.favoured(replace(made_up, tables={"effects": effects}))
