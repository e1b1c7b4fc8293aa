"""The README and the docs say what the published data says."""

import re
from pathlib import Path

import pandas as pd
import pytest

from rl_details.publishing import pages
from rl_details.runs import identity
from rl_details.runs.paths import published_data
from rl_details.studies import overview
from rl_details.studies.catalog import STUDIES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(scope="module")
def everything():
    return overview.gather()


def typed(page):
    """A page without its generated table, on one line."""
    return " ".join(pages.GENERATED.sub("", (ROOT / page).read_text(encoding="utf-8")).split())


@pytest.mark.parametrize("page", pages.BLOCKS)
def test_generated_tables_are_those_of_the_data(page, everything):
    written = pages.GENERATED.search((ROOT / page).read_text(encoding="utf-8"))[0]
    assert written == pages.BLOCKS[page](everything) + "\n"


def test_the_overview_lists_every_main_comparison(everything):
    main = sum((results.comparisons.kind == "main").sum() for results in everything.values())
    assert overview.effects(everything).count("| main |") == main


def test_every_headline_is_the_label_of_a_comparison(everything):
    for name in everything:
        labels = {comparison.label for comparison in STUDIES[name].comparisons}
        assert set() < set(STUDIES[name].advice.headlines) <= labels


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_difference_is_typed_in_by_hand(page):
    assert re.findall(r"[+−][\d.]+ \[[^]]*\]", typed(page)) == []


def test_the_method_gives_the_settings_of_the_runs(everything):
    """test_published.py holds each published arm to its definition."""

    def config(study, arm):
        return identity.describe(STUDIES[study].arms[arm].config)

    def margin(study, arm, metric="score"):
        (value,) = {
            c.margin for c in STUDIES[study].comparisons if (c.arm, c.metric) == (arm, metric)
        }
        return f"{value:g}"

    scaling, timeouts, rtg, recurrent, off_policy = everything
    a2c, short = config(scaling, "a2c_none"), config(timeouts, "bootstrap_200")
    walker, wis = config(rtg, "aligned"), config(off_policy, "wis")
    limits = [config(timeouts, f"bootstrap_{n}")["time_limit"] for n in (100, 200, 1000)]
    snapshots = pd.Series(p.stem[4:] for p in (published_data() / scaling / "snapshots").iterdir())
    per_seed = snapshots.str.partition("_")[0].value_counts()
    targets = everything[rtg].tables["targets"].query("arm == 'aligned'").target.nunique()
    later = everything[off_policy].tables["estimates"].snapshots_later.nunique()
    claims = [
        *(
            f"; {config(study, arm)['total_steps'] / 1e6:g}M steps | training return | "
            f"{margin(study, arm)} | | Timeouts{row} |"
            for study, arm, row in [
                (scaling, "per_step", ""),
                (timeouts, "bootstrap", ", by limit"),
            ]
        ),
        "limits of {}, {} and {}; ".format(*limits) + f"{short['total_steps'] / 1e3:g}k steps",
        f"on {short['eval_episodes']} episodes of up to {max(short['eval_limits'])} steps",
        f"of up to {max(config(timeouts, 'time_aware_200')['eval_limits'])} for `time_aware_200`",
        f"| {margin(timeouts, 'bootstrap_200', 'eval_1000')}; "
        f"{margin(timeouts, 'bootstrap_200', 'eval_200')} on 200-step episodes; "
        f"{margin(timeouts, 'bootstrap_100', 'eval_100')} on 100-step episodes",
        f"| {margin(rtg, 'aligned')}; {margin(rtg, 'chain_aligned')} on the chain",
        f" {config(recurrent, 'stored_2')['total_steps'] / 1e3:.0f}k steps | training return | "
        f"{margin(recurrent, 'stored_2')} |",
        f"estimating {later} CartPole snapshots from an earlier one's {wis['logged_episodes']} ",
        f"against {wis['eval_episodes']} played episodes | {margin(off_policy, 'wis')} |",
        f"divides rewards by {config(scaling, 'constant')['reward_divisor']:g},",
        f"each {a2c['num_envs']} × {a2c['rollout_steps']} samples",
        f"a learning rate of {a2c['learning_rate']},",
        f"dataset is {walker['data_episodes']} episodes",
        f"each of {per_seed.max()} snapshots of seeds 0 to {per_seed.index.max()} ",
        f"Its {targets} targets",
        f"with {walker['eval_episodes']} episodes each",
        f"data is {config(rtg, 'chain_aligned')['data_episodes']:,} episodes",
        f"`per_step`, to {STUDIES[scaling].arms['none'].seeds} seeds",
    ]
    assert [claim for claim in claims if claim not in typed("docs/method.md")] == []


def test_the_audit_page_counts_the_inputs_that_the_scoreboard_ran():
    board = pd.read_csv(published_data() / "audit" / "scoreboard.csv")
    listed = re.findall(r"`check_(\w+)` \| (\d+) \|", typed("docs/audit.md"))
    assert listed
    for check, inputs in listed:
        assert set(board.inputs[board.check == check]) == {int(inputs)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_in_the_docs_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_example_of_ask_your_own_question_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, names = (ROOT / "docs" / "own-question.md").read_text(encoding="utf-8"), {}
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names)
    answer = names["answer"]
    assert answer.difference.low < answer.difference.difference < answer.difference.high
    assert set(answer.curves.arm) == {"fast", "slow"}
    assert answer.seeds_needed(gap=1) > answer.seeds_needed(gap=100)
    assert (tmp_path / "answer.png").read_bytes().startswith(b"\x89PNG")
