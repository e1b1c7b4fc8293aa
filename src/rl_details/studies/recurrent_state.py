"""What does it cost to lose an LSTM's state, everywhere or at each training chunk?"""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from rl_details.envs.tasks import PONG
from rl_details.experiments.study import Advice, Arm, Size, Study
from rl_details.learners import recurrent_ppo
from rl_details.present import figures, plots, prose
from rl_details.present.figures import Colors, env_name, of_arms
from rl_details.results import Results, metrics
from rl_details.results.comparisons import Comparison
from rl_details.results.store import Series
from rl_details.runs.cache import Run
from rl_details.studies import rallies

LENGTHS = (2, 4, 8, 20)
STATES = {"stored": plots.RIGHT, "zeroed": plots.FAULTY}
MARGIN = 50.0  # a tenth of the highest return


def _arm(**changes: Any) -> Arm:
    quick, smoke = Size(4, {"stop_after": 81_920}), Size(2, {"total_steps": 4096})
    return Arm(recurrent_ppo.Config(**changes), 20, quick, smoke)


def _pong_arm(chunk_state: Any) -> Arm:
    """Tuned on trial seeds of the stored arm alone."""
    arm = _arm().but(
        seeds=5, env_id=PONG, total_steps=800_000, num_envs=16, lstm_size=64, epochs=6,
        learning_rate=7e-3, entropy_coef=0.005, chunk_state=chunk_state,
    )  # fmt: skip
    quick, smoke = Size(2, {"stop_after": 102_400}), Size(2, {"total_steps": 256, "num_envs": 2})
    return replace(arm, quick=quick, smoke=smoke)


ARMS = {f"{s}_{n}": _arm(chunk_state=s, chunk_length=n) for n in LENGTHS for s in STATES}
ARMS["no_memory"] = _arm(chunk_state="none")
ARMS["dropped_20"] = _arm(chunk_state="dropped")  # RLlib's fault, at its length of chunk
ARMS |= {f"pong_{state}": _pong_arm(state) for state in ["stored", "dropped"]}
COMPARISONS = [
    Comparison(
        "stored_20", "dropped_20", "score", MARGIN, main=True,
        label="Passing the LSTM its state at all", unit="CartPole return",
    ),
    *(
        Comparison(
            f"stored_{n}", f"zeroed_{n}", "score", MARGIN, main=True,
            label=f"Stored LSTM state, chunks of {n}", unit="CartPole return",
        )
        for n in LENGTHS
    ),
    *(Comparison(f"stored_{n}", f"zeroed_{n}", "curve_mean", MARGIN) for n in LENGTHS),
    Comparison("stored_20", "no_memory", "score", MARGIN),
    Comparison("dropped_20", "no_memory", "score", MARGIN),
    Comparison(
        "pong_stored", "pong_dropped", "score", 0.1,
        label="Passing the LSTM its state, on Pong", unit="points a rally",
    ),
    Comparison("pong_stored", "pong_dropped", "episode_length", math.inf),
]  # fmt: skip
ADVICE = Advice(
    "Recurrent state",
    "The task needs memory; if only training loses it, when chunks are short",
    "Pass the state in when acting and at each chunk, and test that the first ratio is 1",
    headlines=[
        "Passing the LSTM its state at all",
        "Stored LSTM state, chunks of 2",
        "Stored LSTM state, chunks of 20",
    ],
)

COLORS = {f"{state}_{n}": color for n in LENGTHS for state, color in STATES.items()}
COLORS["no_memory"] = plots.GREY
DROPPED = {"stored_20": plots.RIGHT, "dropped_20": plots.PINK, "no_memory": plots.GREY}
PONG_COLORS = {"pong_stored": plots.RIGHT, "pong_dropped": plots.PINK}
PASS_MARK = 195  # the return at which CartPole tests usually declare success
RLLIB_MARK = 75  # the return that the test of RLlib's fix waits for


def on_cartpole(results: Results) -> bool:
    return "CartPole" in results.config(results.arms[0])["env_id"]


def passes(results: Results, arm: str, mark: float = PASS_MARK) -> int:
    """How many seeds' curves ever reach the mark."""
    return int((results.series(arm, "episode_return").max() >= mark).sum())


def pass_table(results: Results) -> prose.Text:
    arms = [arm for arm in results.arms if arm not in PONG_COLORS]
    if not on_cartpole(results):  # the marks mean nothing elsewhere
        return prose.arms_table(results, arms)
    rows, marks = [], [RLLIB_MARK, PASS_MARK]
    for arm in arms:
        own = results.scores(arm)
        counts = [f"{passes(results, arm, mark)} of {len(own)}" for mark in marks]
        rows.append([f"`{arm}`", prose.number(own.mean()), *counts])
    return prose.paragraphs(
        f"RLlib's test passes once the return reaches {RLLIB_MARK}, and many others on CartPole "
        f"wait for {PASS_MARK}. A `zeroed` or `dropped` seed that is counted here would have "
        "passed such a test with its fault in place.",
        prose.table(["Arm", "Mean score", *(f"Seeds that ever reach {m}" for m in marks)], rows),
    )


@of_arms(DROPPED, beside=["stored_20", "no_memory"])
def dropped(results: Results, colors: Colors) -> plots.Sheet:
    title = f"An LSTM that is given its state, or never is: {env_name(results, colors)}"
    return figures.learning(results, colors, title)


@of_arms(COLORS)
def learning(results: Results, colors: Colors) -> plots.Sheet:
    lengths = [n for n in LENGTHS if {f"{state}_{n}" for state in STATES} & set(colors)] or [0]
    title = f"Chunks from a stored or a zeroed state: {env_name(results, colors)}"
    note = figures.curves_note(results, colors)
    figure, axes = plots.sheet(title, note, (1, len(lengths)), sharey=True)
    for ax, n in zip(axes, lengths, strict=True):
        own = {arm: c for arm, c in colors.items() if arm.endswith((f"_{n}", "no_memory"))}
        figures.curves_panel(ax, results, own, "episode_return")
        ax.set_title(f"Chunks of {n}" if n else "")
        ax.label_outer()
        ax.legend(loc="upper left")
    axes[0].set_ylim(top=1.25 * axes[0].get_ylim()[1])  # room for the legends
    return figure


@of_arms(COLORS)
def scores(results: Results, colors: Colors) -> plots.Sheet:
    title = f"Score by chunk length and starting state: {env_name(results, colors)}"
    note = f"{figures.seed_count(results, colors)} {figures.DOTS}"
    note += f" Dashed: a return of {PASS_MARK}." if on_cartpole(results) else ""
    figure, (ax,) = plots.sheet(title, note, (1, 1))
    figures.scores_panel(ax, results, colors, "Score: return in the last tenth")
    if on_cartpole(results):
        ax.axhline(PASS_MARK, color=plots.INK, linestyle="--", linewidth=1)
    return figure


@of_arms(PONG_COLORS)
def pong(results: Results, colors: Colors) -> plots.Sheet:
    title = f"The same fault on another task: {env_name(results, colors)}"
    return figures.learning(results, colors, title)


def attach(arm: str, runs: list[Run], folder: Path) -> None:
    config = ARMS[arm].config
    if arm in PONG_COLORS and isinstance(config, recurrent_ppo.Config):
        rallies.record(config, runs, folder / "rallies" / f"{arm}.csv")


def draw_rallies(folder: Path, figures: Path) -> None:
    if all((folder / "rallies" / f"{arm}.csv").exists() for arm in PONG_COLORS):
        rallies.draw(folder / "rallies", PONG_COLORS, figures / "recurrent_state_rallies.gif")


STUDY = Study(
    name="recurrent_state",
    arms=ARMS,
    comparisons=COMPARISONS,
    advice=ADVICE,
    telling=[Series("approx_kl"), Series("explained_variance")],
    quick_arms=["stored_2", "zeroed_2", "stored_4", "zeroed_4", "stored_20", "dropped_20"],
    figures={"dropped": dropped, "learning": learning, "scores": scores, "pong": pong},
    metrics={"episode_length": metrics.episode_length},
    attach=attach,
    draw_attached=draw_rallies,
)
