"""The table of claims: for each number in the README, its runs and the command that trains them."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from rl_details.answers.sentences import gap, metric_name, verdict
from rl_details.answers.text import number, table
from rl_details.results import Results
from rl_details.results.published import published
from rl_details.studies import returns_to_go, reward_scaling
from rl_details.studies.catalog import STUDIES


class Claim(NamedTuple):
    """It rests on one comparison."""

    words: str
    study: str
    arm: str
    baseline: str
    metric: str = "score"
    first_seed: int = 0

    def row(self, results: Results) -> pd.Series:
        found = results.comparison(self.arm, self.baseline, self.metric, self.first_seed)
        assert found is not None
        return found

    def arms(self) -> list[str]:
        return [self.arm, self.baseline]

    def means(self, results: Results) -> list[float]:
        row = self.row(results)
        return [row.arm_mean, row.baseline_mean]


class EffectClaim(NamedTuple):
    """It rests on the effect of one factor, over the cells whose names begin with ``cells``."""

    words: str
    study: str
    cells: str
    factor: str
    table: str = "effects"

    def row(self, results: Results) -> pd.Series:
        rows = results.tables[self.table]
        if "task" in rows:
            rows = rows[rows.task == results.config(self.arms()[0])["env_id"]]
        return rows.set_index("factor").loc[self.factor]

    def arms(self) -> list[str]:
        return [arm for arm in STUDIES[self.study].arms if arm.startswith(self.cells)]

    def means(self, results: Results) -> list[float]:
        """Those of the cells at the factor's first level, and of the others."""
        row = self.row(results)
        overall = pd.Series([results.scores(arm).mean() for arm in self.arms()]).mean()
        return [overall + row.difference / 2, overall - row.difference / 2]


class InteractionClaim(EffectClaim):
    """It rests on how one factor's gain depends on another. Its ``factor`` is "one × other"."""

    def means(self, results: Results) -> list[float]:
        """The one's gains: at the other's first level, and at its second."""
        one, _ = self.factor.split(" × ")
        effects = results.tables[self.table.replace("interactions", "effects")]
        gain = effects.set_index("factor").difference[one]
        extra = self.row(results).difference
        return [gain + extra / 2, gain - extra / 2]


def _on_task(words: str, task: str, factor: str) -> EffectClaim:
    return EffectClaim(words, "other_tasks", f"{task}_cell", factor, "task_effects")


def _on_v5(words: str, factor: str) -> EffectClaim:
    return EffectClaim(words, "other_tasks", "v5_cell", factor, "v5_effects")


def _in_sac(words: str, task: str) -> Claim:
    return Claim(words, "libraries", f"sac_{task}_scaled", f"sac_{task}_plain", "curve_mean")


# The README's findings quote these.
SCALING = Claim(
    "Scaling, on Walker2d", "reward_scaling", "per_step", "none", first_seed=reward_scaling.FRESH
)
BOOTSTRAPPING = Claim("Bootstrapping, on Walker2d", "timeouts", "bootstrap", "terminal")
SCALING_ON_V5 = _on_v5("Scaling, on Walker2d-v5", "reward_scaling")
BOOTSTRAPPING_ON_V5 = _on_v5("Bootstrapping, on Walker2d-v5", "bootstrap_timeouts")
CURRENT_REWARD = Claim(
    "Counting the current reward, on Taxi",
    "returns_to_go",
    "taxi_fair_aligned",
    "taxi_fair_shifted",
    "on_target",
)
LSTM_STATE = Claim("Passing an LSTM its state", "recurrent_state", "stored_20", "dropped_20")
ENDED_EPISODES = Claim(
    "Keeping ended episodes, in the estimate's error", "off_policy", "wis", "wis_rllib"
)

CLAIMS: list[Claim | EffectClaim] = [
    SCALING,
    Claim(
        "The same, with Stable-Baselines3's settings in our PPO",
        "libraries",
        "like_sb3_scaled",
        "like_sb3_unscaled",
    ),
    SCALING_ON_V5,
    InteractionClaim(
        "Its gain there with a falling learning rate, against a constant one",
        "other_tasks",
        "v5_cell",
        "reward_scaling × decay_learning_rate",
        "v5_interactions",
    ),
    _on_task("Scaling, on Hopper", "hopper", "reward_scaling"),
    Claim(
        "The same in Stable-Baselines3's PPO, after 300k steps",
        "libraries",
        "sb3_scaled",
        "sb3_unscaled",
    ),
    Claim("Its whole `VecNormalize`, against no wrapper", "libraries", "sb3_scaled", "sb3_bare"),
    _on_task("Scaling, on Reacher", "reacher", "reward_scaling"),
    _in_sac("Scaling in Stable-Baselines3's SAC, on Reacher", "reacher"),
    _in_sac("The same, on Pendulum", "pendulum"),
    _in_sac("The same with rewards × 1000, where neither arm learned", "pendulum_1000"),
    Claim(
        "Subtracting the mean reward, on Reacher",
        "reward_scaling",
        "shortcut_reacher_centered",
        "shortcut_reacher_default",
    ),
    Claim(
        "The same, on Hopper", "why_scaling", "shortcut_hopper_centered", "hopper_reach_per_step"
    ),
    BOOTSTRAPPING,
    EffectClaim("The same, in other runs", "ppo_details", "cell_", "bootstrap_timeouts"),
    Claim(
        "The same, in a shorter training",
        "timeouts",
        "bootstrap_1000",
        "terminal_1000",
        "eval_1000",
    ),
    BOOTSTRAPPING_ON_V5,
    _on_task("Bootstrapping, on Reacher after 300k steps", "reacher", "bootstrap_timeouts"),
    Claim("The same, after 1M steps", "timeouts", "reacher_bootstrap", "reacher_terminal"),
    Claim(
        "The same in Stable-Baselines3's PPO, after 150k steps",
        "libraries",
        "sb3_bootstrap",
        "sb3_terminal",
    ),
    Claim(
        "The same in its SAC, after 15k steps",
        "libraries",
        "sac_reacher_plain",
        "sac_reacher_terminal",
    ),
    Claim(
        "Bootstrapping from the state before, on Reacher",
        "timeouts",
        "shortcut_reacher_current",
        "shortcut_reacher_default",
    ),
    Claim(
        "The same, on Walker2d at a limit of 200",
        "timeouts",
        "shortcut_200_current",
        "shortcut_200_default",
        "eval_1000",
    ),
    CURRENT_REWARD,
    Claim(
        "The same, seeing 20 steps",
        "returns_to_go",
        "taxi_fair_long_aligned",
        "taxi_fair_long_shifted",
        "on_target",
    ),
    Claim(
        "The same, in d3rlpy",
        "libraries",
        "d3rlpy_fair_aligned",
        "d3rlpy_fair_shifted",
        "on_target",
    ),
    Claim(
        "Counting the current reward, on Walker2d",
        "returns_to_go",
        "aligned",
        "shifted",
        "low_miss",
        returns_to_go.FRESH,
    ),
    LSTM_STATE,
    Claim("Starting sequences of 20 from it", "recurrent_state", "stored_20", "zeroed_20"),
    ENDED_EPISODES,
    EffectClaim(
        "Decay, at half the learning rate",
        "ppo_details",
        "slow_",
        "decay_learning_rate",
        "slow_effects",
    ),
    EffectClaim(
        "tanh, at half the learning rate", "ppo_details", "slow_", "activation", "slow_effects"
    ),
]


def seeds_of(claim: Claim | EffectClaim, results: Results) -> dict[str, list[int]]:
    first_seed = claim.first_seed if isinstance(claim, Claim) else 0
    return {arm: list(results.scores(arm).loc[first_seed:].index) for arm in claim.arms()}


def is_stock(claim: Claim | EffectClaim) -> bool:
    """Say whether another library trained its arms."""
    return claim.arms()[0] in STUDIES[claim.study].stock_arms


def _span(seeds: Sequence[int]) -> str:
    return f"{min(seeds)}-{max(seeds)}"


def command(claim: Claim | EffectClaim, results: Results) -> str:
    """Name the seeds where the arms share them, and otherwise count each arm's own."""
    seeds = list(seeds_of(claim, results).values())
    are_shared = all(own == seeds[0] for own in seeds)
    which = _span(seeds[0]) if are_shared else len(seeds[0])
    arms = ",".join(claim.arms())
    if is_stock(claim):
        return f"make stock ARMS={arms}"
    if claim.study == "libraries":  # its notebook takes no parameters
        call = f"run('libraries', 'full', arms='{arms}', seeds={which}).save('claim')"
        return f'.venv/bin/python -c "from rl_details.studies import run; {call}"'
    return f'make reproduce STUDY={claim.study} PROFILE=full ARMS={arms} SET="seeds={which}"'


def claims() -> str:
    studies = {study: published(study) for study in {claim.study for claim in CLAIMS}}
    rows = []
    for claim in CLAIMS:
        results = studies[claim.study]
        row = claim.row(results)
        seeds = seeds_of(claim, results)
        spans = list(dict.fromkeys(map(_span, seeds.values())))
        if len(spans) > 2:
            every_seed = [seed for own in seeds.values() for seed in own]
            spans = [f"{len(every_seed)} within {_span(every_seed)}"]
        seconds = 0.0
        for arm, own in seeds.items():
            about = results.manifest["arms"][arm]
            seconds += about["cpu_seconds"] * len(own) / about["seeds"]
        rows.append(
            [
                f"{claim.words}: {metric_name(row.metric)}",
                " against ".join(map(number, claim.means(results))),
                f"{gap(row)}, {verdict(row)}",
                " against ".join(spans),
                f"{max(1, seconds / 60):.0f}",
                f"`{command(claim, results)}`",
            ]
        )
    return table(["Claim", "Means", "Difference [95%]", "Seeds", "CPU minutes", "Command"], rows)
