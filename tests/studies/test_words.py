"""Under another task, a page says nothing of the published runs without saying so."""

import ast

import nbformat
import pytest

from rl_details.experiments import experiment
from rl_details.present import prose
from rl_details.present.plots import Sheet
from rl_details.studies import reward_scaling
from rl_details.studies.catalog import STUDIES, notebooks

OWN = {
    "reward_scaling": 'env_id = "Acrobot-v1"; time_limit = 20; arms = "none,per_step,a2c_none"',
    "timeouts": 'env_id = "Acrobot-v1"; time_limit = 20; arms = "bootstrap_200,terminal_200"',
    "returns_to_go": 'env_id = "Acrobot-v1"; time_limit = 9; dataset = "random"; arms = "aligned"',
    "recurrent_state": 'env_id = "Acrobot-v1"; time_limit = 20; arms = "stored_2,zeroed_2"',
    "off_policy": 'env_id = "Acrobot-v1"; time_limit = 20; arms = "wis"',
    "ppo_details": 'env_id = "Pendulum-v1"; time_limit = 20',
}


def words(shown):
    if isinstance(shown, Sheet):
        texts = [shown.get_suptitle(), shown.get_supxlabel()]
        return " ".join([*texts, *(ax.get_title(loc="left") for ax in shown.axes)])
    if isinstance(shown, prose.Section):
        return "\n".join(map(words, shown))
    return shown if isinstance(shown, str) else ""


@pytest.mark.parametrize("name", OWN)
def test_what_follows_the_users_runs_is_about_them(name):
    cells = nbformat.read(notebooks()[name], as_version=4).cells
    cells[1].source += f'\nprofile = "smoke"; workers = 1; {OWN[name]}'
    trains = next(i for i, cell in enumerate(cells) if "plan.results()" in cell.source)
    names, page = {"In": [""]}, []
    for cell in [cells[1], cells[2], *cells[trains - 1 :]]:
        if cell.cell_type == "markdown":
            page += [text for text in cell.source.split("\n\n") if not text.startswith(ASIDES)]
        elif not any(fixed in cell.source for fixed in FIXED):
            names["In"].append(cell.source)
            *statements, last = ast.parse(cell.source).body
            exec(ast.unparse(statements), names)
            run = eval if isinstance(last, ast.Expr) else exec
            page.append(words(run(ast.unparse(last), names)))
    text = "\n".join(page)
    assert names["env_id"] in text
    for word in ["Walker2d", "walker", "CartPole", "HalfCheetah", "published runs", ".gif"]:
        assert word not in text


# Examples that no parameter changes.
FIXED = ["first_log_ratio", "both_ways", "ridge_policy(", "libraries("]
# Paragraphs that say which runs or which fixed example they are about.
ASIDES = ("**Limits.**", "**Things to try.**", "**Published scores", "Before the first gradient")


def test_a_section_without_its_arms_is_one_line_whose_advice_works():
    results = experiment.choose(STUDIES["reward_scaling"], arms="none,per_step").results()
    arms, beside = reward_scaling.APART, reward_scaling.COLORS
    (line,) = prose.section(results, arms, "Text.", beside=beside, reading="A reading.")
    names = {}
    exec(line.split("`")[1], names)
    results = experiment.choose(STUDIES["reward_scaling"], arms=names["arms"]).results()
    shown = prose.section(results, arms, "Text.", beside=beside, reading="A reading.")
    assert shown == ["Text.", "A reading."]
