"""Does it matter whether a timeout is bootstrapped, or treated as death?"""

from typing import Any

import numpy as np
import pandas as pd

from rl_details.envs.tasks import CONSTANT_REWARD
from rl_details.experiments.study import Advice, Arm, Study
from rl_details.learners import ppo
from rl_details.present import figures, plots
from rl_details.present.figures import Colors, env_name, of_arms
from rl_details.results import Results, metrics
from rl_details.results.comparisons import Comparison
from rl_details.results.store import Series
from rl_details.studies import walker


def _short(bootstrap: bool) -> Arm:
    return walker.arm(
        10, quick_steps=98_304, bootstrap_timeouts=bootstrap,
        time_limit=200, total_steps=500_000, eval_limits=(200, 1000),
    )  # fmt: skip


ARMS = {
    "bootstrap": walker.arm(20),
    "terminal": walker.arm(20, bootstrap_timeouts=False),
    "bootstrap_200": _short(True),
    "terminal_200": _short(False),
    "bootstrap_100": _short(True).but(time_limit=100, eval_limits=(100, 1000)),
    "terminal_100": _short(False).but(time_limit=100, eval_limits=(100, 1000)),
    "bootstrap_1000": _short(True).but(time_limit=1000, eval_limits=(1000,)),
    "terminal_1000": _short(False).but(time_limit=1000, eval_limits=(1000,)),
    "time_aware_200": _short(False).but(observe_time=True, eval_limits=(200,)),
    "bootstrap_cheetah": walker.cheetah_arm(),
    "terminal_cheetah": walker.cheetah_arm(bootstrap_timeouts=False),
}


def _pair(suffix: str, metric: str, steps: int, label: str = "", **about: Any) -> Comparison:
    """Paired, as a seed's two runs are the same until its first timeout.

    The margin is in proportion to the ``steps`` of the episodes that the metric counts.
    """
    arms, margin = (f"bootstrap{suffix}", f"terminal{suffix}"), walker.MARGIN * steps / 1000
    return Comparison(*arms, metric, margin, needs="timeouts", paired=True, label=label, **about)


def _clock(baseline: str, metric: str, **about: Any) -> Comparison:
    margin = walker.MARGIN / 5
    return Comparison("time_aware_200", baseline, metric, margin, needs="timeouts", **about)


WALKER, LONG = "Walker2d return", "Walker2d return over 1000 steps"
COMPARISONS = [
    _pair("", "score", 1000, "Bootstrapping timeouts, limit 1000", unit=WALKER, main=True),
    _pair("", "curve_mean", 1000),
    _pair("_200", "eval_1000", 1000, "Bootstrapping timeouts, limit 200", unit=LONG, main=True),
    _pair("_200", "eval_200", 200),
    _pair("_200", "score", 200),
    _pair("_200", "curve_mean", 200),
    _pair(
        "_200", "timeout_surprise", 1000, "Bootstrapping and the critic's error, limit 200",
        unit="advantage at a timeout", higher_is_better=False,
    ),
    _pair("_100", "eval_1000", 1000, "Bootstrapping timeouts, limit 100", unit=LONG),
    _pair("_100", "eval_100", 100),
    _pair("_100", "curve_mean", 100),
    _pair("_1000", "eval_1000", 1000, "Bootstrapping at limit 1000, half the training", unit=LONG),
    _pair("_1000", "curve_mean", 1000),
    _pair("_cheetah", "score", 1000, "Bootstrapping on HalfCheetah", unit="HalfCheetah return"),
    _pair("_cheetah", "curve_mean", 1000),
    _clock(
        "terminal_200", "eval_200",
        label="Observing the time left, limit 200", unit="Walker2d return over 200 steps",
    ),
    _clock("terminal_200", "curve_mean"),
    _clock("bootstrap_200", "eval_200"),
    _clock("bootstrap_200", "curve_mean"),
]  # fmt: skip
ADVICE = Advice(
    "Timeouts",
    "Many episodes end at a limit that is not part of the task",
    "Bootstrap from the true last observation",
    headlines=["Bootstrapping timeouts, limit 200", "Bootstrapping timeouts, limit 1000"],
)

USUAL = {"bootstrap": plots.RIGHT, "terminal": plots.FAULTY}
SHORT = {"bootstrap_200": plots.RIGHT, "terminal_200": plots.FAULTY}
SWEEP = {
    f"{handling}_{limit}": color for limit in (100, 200, 1000) for handling, color in USUAL.items()
}
TIME_AWARE = SHORT | {"time_aware_200": plots.GREEN}
CHEETAH = {"bootstrap_cheetah": plots.RIGHT, "terminal_cheetah": plots.FAULTY}
CRITIC = ["timeout_share", "timeout_advantage", "explained_variance"]


def timeout_surprise(results: Results) -> pd.Series:
    """How far the late timeouts' mean advantage is from zero, where a right critic has it."""
    return metrics.late_mean(results, "timeout_advantage").abs()


def constant_reward_value(gamma: float, lam: float, limit: int, bootstrap: bool) -> float:
    """Where the mean advantage is zero, if every step pays 1 and looks the same."""
    if bootstrap:
        return 1 / (1 - gamma)
    weights = np.cumsum((gamma * lam) ** np.arange(limit))  # of each step's error
    return float(weights.sum() / ((1 - gamma) * weights.sum() + gamma * weights[-1]))


def learned_constant_value(gamma: float, lam: float, limit: int, bootstrap: bool) -> float:
    """What PPO's critic learns on that task, in about a second."""
    config = ppo.Config(
        env_id=CONSTANT_REWARD, time_limit=limit, bootstrap_timeouts=bootstrap,
        gamma=gamma, lam=lam, reward_scaling="none", num_envs=1, rollout_steps=2 * limit,
        total_steps=400 * limit, epochs=1, minibatches=1, learning_rate=0.2, hidden_sizes=(),
    )  # fmt: skip
    return float(ppo.train(config)[0].curve.value_mean.iloc[-1])


def _setting(results: Results, colors: Colors) -> str:
    limit = results.config(next(iter(colors)))["time_limit"]
    return f"{env_name(results, colors)}, " + (f"limit {limit}" if limit else "usual limit")


def _learning(results: Results, colors: Colors) -> plots.Sheet:
    title = f"Timeouts bootstrapped or treated as terminal: {_setting(results, colors)}"
    return figures.learning(results, colors, title)


def _critic(results: Results, colors: Colors) -> plots.Sheet:
    title = f"What a timeout does to the critic: {_setting(results, colors)}"
    return figures.diagnostics(results, colors, title, CRITIC)


learning, learning_200 = of_arms(USUAL)(_learning), of_arms(SHORT)(_learning)
cheetah = of_arms(CHEETAH)(_learning)
critic, critic_200 = of_arms(USUAL)(_critic), of_arms(SHORT)(_critic)


@of_arms(SHORT)
def evaluation(results: Results, colors: Colors) -> plots.Sheet:
    config = results.config(next(iter(colors)))
    note = (
        f"{figures.seed_count(results, colors)} Each final policy plays {config['eval_episodes']} "
        f"episodes with sampled actions. {figures.DOTS} Grey lines join the two runs of a seed."
    )
    title = f"Final policies on short and long episodes: trained on {_setting(results, colors)}"
    figure, axes = plots.sheet(title, note, (1, max(1, len(config["eval_limits"]))))
    for ax, limit in zip(axes, config["eval_limits"], strict=False):
        pairs = pd.concat([results.scores(arm, f"eval_{limit}") for arm in colors], axis=1)
        for offset, scores in zip(plots.offsets(len(pairs)), pairs.to_numpy(), strict=True):
            ax.plot(np.arange(len(scores)) + offset, scores, color="#CCCCCC", lw=0.6, zorder=0.9)
        figures.scores_panel(ax, results, colors, "Mean return (raw reward)", f"eval_{limit}")
        ax.set_title(f"Episodes of up to {limit} steps")
    return figure


@of_arms(SWEEP, beside=SHORT)
def sweep(results: Results, colors: Colors) -> plots.Sheet:
    note = (
        f"{figures.seed_count(results, colors)} Each final policy plays episodes of up to 1000 "
        "steps. Left: paired differences with 95% intervals; the share is the mean over training "
        f"and over both arms. {figures.DOTS}"
    )
    title = f"What bootstrapping gains at each time limit: {env_name(results, colors)}"
    figure, (left, right) = plots.sheet(title, note, (1, 2), height=4)
    right.set_title("Every seed")
    left.set_title("Bootstrapped minus terminal")
    for arm, baseline in zip(list(SWEEP)[::2], list(SWEEP)[1::2], strict=True):
        if (row := results.comparison(arm, baseline, "eval_1000")) is not None:
            curves = results.curves[results.curves.arm.isin([arm, baseline])]
            share, label = curves.timeout_share.mean(), results.config(arm)["time_limit"]
            left.plot([share] * 2, [row.low, row.high], color=plots.RIGHT)
            left.plot(share, row.difference, "D", color=plots.RIGHT)
            left.annotate(
                f"limit {label}", (share, row.difference), (8, -3), textcoords="offset points"
            )
    plots.say_if_empty(left, "No pair of arms met a timeout")
    left.axhline(0, color=plots.INK, linewidth=0.8, linestyle="--")
    left.set(xlim=(-0.03, 1.03), xlabel=figures.LABELS["timeout_share"])
    left.set_ylabel("Gain in return (raw reward)")
    figures.scores_panel(right, results, colors, "Mean return (raw reward)", "eval_1000")
    right.set_xticks(range(len(colors)), [arm.replace("_", "\n") for arm in colors])
    return figure


@of_arms(TIME_AWARE, beside=SHORT)
def time_aware(results: Results, colors: Colors) -> plots.Sheet:
    title = f"Telling the agent how much time is left: {_setting(results, colors)}"
    return figures.learning(results, colors, title, "eval_200")


STUDY = Study(
    name="timeouts",
    arms=ARMS,
    comparisons=COMPARISONS,
    advice=ADVICE,
    metrics={"timeout_surprise": timeout_surprise},
    telling=[Series("timeout_advantage"), Series("explained_variance")],
    quick_arms=list(SHORT),
    figures={
        "learning": learning,
        "critic": critic,
        "learning_200": learning_200,
        "critic_200": critic_200,
        "evaluation": evaluation,
        "sweep": sweep,
        "time_aware": time_aware,
        "cheetah": cheetah,
    },
)
