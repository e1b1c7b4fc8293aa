"""The tables of the README and the docs that are written from the studies and their data."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from rl_details.answers.sentences import metric_name, verdict
from rl_details.answers.text import table
from rl_details.results import Results
from rl_details.results.comparisons import INTERIM, Comparison
from rl_details.results.locations import project_files
from rl_details.results.published import published, published_studies
from rl_details.runs import identity
from rl_details.studies.catalog import STUDIES
from rl_details.studies.plan import Factorial
from tools import claims

GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(?=<!-- end -->)", re.S)
NOT_RUN = "not run yet"


def _means(claim: claims.Claim | claims.EffectClaim) -> list[float]:
    return claim.means(published(claim.study))


def advice() -> str:
    """Each detail's advice, its evidence, and in words where it does not hold."""
    scaled, unscaled = _means(claims.SCALING)
    bootstrapped, terminal = _means(claims.BOOTSTRAPPING)
    aligned, _ = _means(claims.CURRENT_REWARD)
    with_state, without_state = _means(claims.LSTM_STATE)
    error_kept, error_dropped = _means(claims.ENDED_EPISODES)
    lines = [
        "**[Scale your rewards](notebooks/01_reward_scaling.ipynb):** with PPO, the most common "
        "policy-gradient method, divide them by a running measure of their size. A simulated "
        f"robot that learns to walk, Walker2d, then earns a return of {scaled:.0f} in place of "
        f"{unscaled:.0f}. With other settings or tasks the gain can be much smaller, and "
        "another learner, SAC, is slowed by scaling.",
        "**[Bootstrap at a time limit](notebooks/02_timeouts.ipynb):** when a limit cuts an "
        "episode short, count the rewards that would have followed. The walker then earns "
        f"{bootstrapped:.0f} in place of {terminal:.0f}. We saw no clear gain while few "
        "episodes lasted until the limit.",
        "**[Count the current reward](notebooks/03_returns_to_go.ipynb)** when you tell a Decision "
        "Transformer, a model that learns from recorded episodes, how much reward is still to "
        f"earn. A simulated taxi then earns what it is asked for in {aligned:.0%} of its episodes, "
        "and otherwise in almost none. On Walker2d, where each reward is a tiny part of the "
        "return, the fault costs little.",
        "**[Pass an LSTM its state](notebooks/04_recurrent_state.ipynb):** a policy with memory "
        "needs that memory both as it acts and as it trains. On a balancing task that takes "
        f"memory, the pole then stays up for {with_state:.0f} steps in place of "
        f"{without_state:.0f}.",
        "**[Keep ended episodes in weighted importance sampling](notebooks/05_off_policy.ipynb),** "
        "which estimates one policy's return from another's episodes. On a balancing task, "
        "which is the worst case, "
        f"dropping them raises the estimate's error from {error_kept:.0f} to {error_dropped:.0f}. "
        "Where all episodes have one length, it changes nothing.",
    ]
    return "\n".join(f"- {line}" for line in lines)


def on_v5() -> str:
    """The two findings about PPO, on the robot's newer version."""
    scaled, unscaled = _means(claims.SCALING_ON_V5)
    bootstrapped, terminal = _means(claims.BOOTSTRAPPING_ON_V5)
    return (
        "The walker above is version 4 of that robot, and its learning rate falls as it trains. "
        "We trained [version 5](notebooks/11_other_tasks.ipynb#On-Walker2d-v5) with a falling rate "
        f"and with a constant one. Over all those runs, it earns {bootstrapped:.0f} with "
        f"bootstrapping and {terminal:.0f} without. It earns {scaled:.0f} with scaling and "
        f"{unscaled:.0f} without, a gap that could be chance. Scaling gained more where the rate "
        "falls, and was not seen to help where it does not."
    )


def settings() -> str:
    """A row for each learner, task and length of training, with what its arms have in common."""
    groups = defaultdict(list)
    for name, study in STUDIES.items():
        for arm in (arm for arm in study.arms.values() if not arm.published_in):
            groups[name, type(arm.config), arm.config.env_id, arm.config.total_steps].append(arm)
    rows = []
    for (name, kind, task, steps), arms in groups.items():
        first, *others = (identity.describe(arm.config) for arm in arms)
        usual = identity.describe(kind(env_id=task, total_steps=steps))
        shared = [
            f"`{field}={value}`"
            for field, value in first.items()
            if value != usual[field] and all(other[field] == value for other in others)
        ]
        rows.append([f"`{name}`", f"`{first['learner']}`", task, f"{steps:,}", ", ".join(shared)])
    for name, study in STUDIES.items():
        for config in (arm.config for arm in study.stock_arms.values()):
            row = [f"`{name}`", config.library, config.env_id, f"{config.total_steps:,}", ""]
            if row not in rows:
                rows.append(row)
    return table(["Study", "Learner", "Task", "Steps", "Not the default, in every arm"], rows)


def plan() -> str:
    """Every main comparison, whether or not it has been run."""
    rows = []
    for study in STUDIES.values():
        results = published(study.name) if study.name in published_studies() else None
        for main in [comparison for comparison in study.comparisons if comparison.main]:
            arms = [study.every_arm[main.arm], study.every_arm[main.baseline]]
            seeds = [[s for s in arm.seed_range() if s >= main.first_seed] for arm in arms]
            spans = " against ".join(dict.fromkeys(f"{own[0]} to {own[-1]}" for own in seeds))
            names = f"`{main.arm}` − `{main.baseline}`"
            margin = f"{main.margin:g}".replace("inf", "a tenth")
            metric = metric_name(main.metric)
            outcome = [main.predicted or "", _verdict(results, main)]
            rows.append([f"`{study.name}`", names, metric, spans, margin, *outcome])
        for factorial in study.factorials:
            seeds_in_all = [s for arm in factorial.cells for s in study.arms[arm].seed_range()]
            effects = f"the effect of each of {len(factorial.factors)} factors"
            spans = f"{min(seeds_in_all)} to {max(seeds_in_all)}, in {len(factorial.cells)} arms"
            rows.append([f"`{study.name}`", effects, "score", spans, "a tenth", "", ""])
            for factor, predicted in factorial.predicted.items():
                outcome = [predicted, _effect_verdict(results, factorial, factor)]
                named = f"of those, `{factor}`"
                rows.append([f"`{study.name}`", named, "score", spans, "a tenth", *outcome])
    header = ["Study", "Difference", "Metric", "Seeds", "Margin, at most", "Predicted", "Found"]
    return table(header, rows)


def _verdict(results: Results | None, main: Comparison) -> str:
    if results is None:
        return NOT_RUN
    row = results.comparison(main.arm, main.baseline, main.metric, main.first_seed)
    return NOT_RUN if row is None else _verdict_so_far(row)


def _effect_verdict(results: Results | None, factorial: Factorial, factor: str) -> str:
    table = factorial.prefix + ("interactions" if "×" in factor else "effects")
    if results is None or table not in results.tables:
        return NOT_RUN
    return _verdict_so_far(results.tables[table].set_index("factor").loc[factor])


def _verdict_so_far(row: pd.Series) -> str:
    if INTERIM in str(row.note):
        return f"{verdict(row)}, so far"
    return verdict(row)


def costs() -> str:
    """What each study's own runs took."""
    rows = []
    for name, study in STUDIES.items():
        planned = {key: arm.seeds for key, arm in study.every_arm.items() if not arm.published_in}
        runs, seconds = 0, 0.0
        if name in published_studies():
            results = published(name)
            for arm in (arm for arm in results.arms if arm in planned):
                runs += results.manifest["arms"][arm]["seeds"]
                seconds += results.manifest["arms"][arm]["cpu_seconds"]
        counts = f"{runs} of {sum(planned.values())}"
        rows.append([f"`{name}`", counts, f"{seconds / 60:.0f}"])
    return table(["Study", "Runs published", "CPU minutes"], rows)


Tables = dict[str, Callable[[], str]]
TABLES: Tables = {
    write.__name__: write for write in [advice, on_v5, settings, plan, costs, claims.claims]
}


def paths() -> list[Path]:
    return [project_files() / "README.md", *sorted((project_files() / "docs").glob("*.md"))]


def refreshed(page: Path, tables: Tables = TABLES) -> str:
    """A page's text, with each table written anew under its ``<!-- generated: name -->``."""
    text = page.read_text(encoding="utf-8")
    return GENERATED.sub(lambda match: f"{match[1]}{tables[match[2]]()}\n", text)


def main() -> None:
    for page in paths():
        page.write_text(refreshed(page), encoding="utf-8")


if __name__ == "__main__":
    main()
