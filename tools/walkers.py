"""The median seed's walker under each arm, as a stick figure: no renderer is needed."""

from pathlib import Path

import mujoco
import numpy as np
import pandas as pd
from matplotlib.ticker import MultipleLocator

from rl_details import plots
from rl_details.envs.locomotion import LocomotionEnvs
from rl_details.envs.registry import make_envs
from rl_details.learners import ppo
from rl_details.learners.base import Result
from rl_details.runs.cache import Run
from rl_details.sheet import style
from tools import gif

STEPS, STRIDE = 500, 5  # four seconds of Walker2d, at 25 frames a second


def median(runs: list[Run]) -> Result:
    """The run with the middle score, of those that have one."""
    ranked = sorted((run.result for run in runs if not run.result.diverged), key=lambda r: r.score)
    return ranked[len(ranked) // 2]


def record(runs: list[Run], path: Path) -> None:
    """Store both ends of every limb in each frame of one episode, played with mean actions."""
    result = median(runs)
    policy = ppo.snapshots(result)[-1]
    envs = make_envs(policy.env_id, [0])
    assert isinstance(envs, LocomotionEnvs)
    model, data, rows = envs.model, mujoco.MjData(envs.model), []
    for step in range(STEPS):
        if step % STRIDE == 0:
            data.qpos[:] = envs.physics[0, : model.nq]
            mujoco.mj_kinematics(model, data)
            for limb in range(1, model.ngeom):
                centre = data.geom_xpos[limb, ::2]
                half = data.geom_xmat[limb, [2, 8]] * model.geom_size[limb, 1]
                rows.append([result.seed, step * envs.dt, *(centre - half), *(centre + half)])
        if envs.step(policy.act(envs.observations)).terminated[0]:
            break
    path.parent.mkdir(exist_ok=True)
    table = pd.DataFrame(rows, columns=["seed", "time", "x0", "z0", "x1", "z1"])
    table.to_csv(path, index=False, float_format="%.3f")


def draw(walks: Path, arms: dict[str, tuple[str, str]], target: Path) -> None:
    """A GIF of the walks that `record` stored. A walker that has fallen stays where it fell."""
    tables = {arm: pd.read_csv(walks / f"{arm}.csv") for arm in arms}
    note = (
        "The median of each arm's first seeds, playing its mean actions in real time. Axis: metres."
    )
    frames = []
    with style():
        title = "Published runs on Walker2d: the final walker under each kind of scaling"
        figure, axes = plots.sheet(title, note, (1, len(arms)), height=0.7 + 7 / len(arms))
        bodies = []
        for ax, (arm, table) in zip(axes, tables.items(), strict=True):
            ax.set(ylim=(-0.05, 1.9), xlim=(-1.4, 1.4), yticks=[], aspect="equal")
            name, color = arms[arm]
            ax.set_title(f"{name}\nseed {table.seed[0]}")
            ax.spines.left.set_visible(False)
            ax.xaxis.set_major_locator(MultipleLocator(1))
            limbs = range((table.time == 0).sum())
            bodies.append([ax.plot([], color=color, linewidth=8)[0] for _ in limbs])
            for i, line in enumerate(bodies[-1]):
                line.set(solid_capstyle="round", alpha=1 if i < 4 else 0.5)  # the far leg is paler
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
        for time in np.unique(pd.concat(tables.values()).time):
            for ax, table, body in zip(axes, tables.values(), bodies, strict=True):
                pose = table[table.time == min(time, table.time.max())]
                for line, limb in zip(body, pose.itertuples(), strict=True):
                    line.set_data([limb.x0, limb.x1], [limb.z0, limb.z1])
                ax.set_xlim(pose.x0.iloc[0] - 1.4, pose.x0.iloc[0] + 1.4)
            frames.append(figure.png(dpi=80))
    gif.save(frames, target, milliseconds=40)
