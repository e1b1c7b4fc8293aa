"""How often the probe is right, on agents that are right or have one fault.

Stable-Baselines3's agents are probed as functions, and `probe_script.py` as a command.

Usage: ``python benchmarks/probe.py --old-gym PYTHON [--first-seed N] [--only GROUP] [--out FILE]``.
It needs sb3-contrib, and an interpreter with gym 0.22 to 0.25. The probe's thresholds were chosen
on seeds below 100, and its rule for crowded observations on seeds below 20,000.
"""

import argparse
import os
import sys
from collections.abc import Iterator
from functools import partial
from itertools import cycle, product
from pathlib import Path

import pandas as pd
from probe_agents import train

from rl_details import audit
from rl_details.audit.probing.script import probe_script

ENDINGS = [
    "timeout_as_terminal",
    "bootstrap_from_reset",
    "bootstrap_from_current",
    "bootstrap_after_termination",
    "filler_step_trained",
]
TRACE, MEMORY = ["trace_crosses_episodes"], ["acts_without_memory", "state_crosses_episodes"]
FAULTS = {
    "PPO": ENDINGS + TRACE,
    "A2C": ENDINGS + TRACE,
    "DQN": ENDINGS,
    "SAC": ENDINGS,
    "RecurrentPPO": ENDINGS + TRACE + MEMORY,
}
# Gamma, a factor on the rewards, and whether VecNormalize scales observations and rewards.
USUAL = [
    (0.99, 1, False),
    (0.9, 1, False),
    (1.0, 1, False),
    (0.99, 1, True),
    (0.95, 10, False),
    (0.9, 10, True),
    (0.99, 0.1, False),
]
EXTREME = [(1.0, 0.1, True), (0.99, 0.01, False), (0.99, 100, False)]
SCRIPTS = {
    "typed in": [],
    "typed in, counts steps": ["--count-steps"],
    "old gym": ["--library", "gym"],
    "old gym, counts steps": ["--library", "gym", "--count-steps"],
}
TASKS = ["cartpole", "pendulum", "acrobot"]
SCRIPT_FAULTS = {"DQN": [*ENDINGS[:4], "timeout_ignored"], "PPO": ENDINGS[:4] + TRACE}
SLOW = "slow critic"


def trials() -> Iterator[dict]:
    usual = cycle(USUAL)
    for algorithm, faults in FAULTS.items():
        right = [("", setting) for setting in USUAL + EXTREME]
        faulty = [(fault, next(usual)) for fault in faults * 2]
        for fault, setting in right + faulty:
            named = dict(zip(("gamma", "reward_scale", "normalize"), setting, strict=True))
            yield {"group": algorithm, "algorithm": algorithm, "fault": fault, **named}
    tasks = cycle(TASKS)
    for group, (algorithm, faults) in product(SCRIPTS, SCRIPT_FAULTS.items()):
        for fault in [""] * len(TASKS) + faults:
            yield {"group": group, "algorithm": algorithm, "fault": fault, "task": next(tasks)}
    for task, rate in zip(TASKS * 2, [0, 1e-6] * 3, strict=True):
        yield {"group": SLOW, "algorithm": "PPO", "fault": "", "task": task, "critic_rate": rate}


def probe(group: str, old_gym: str, **settings: object) -> audit.ProbeReport:
    if group in FAULTS:
        actions = "continuous" if group == "SAC" else "discrete"
        return audit.probe(partial(train, **settings), actions, group == "RecurrentPPO")
    options = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    python = old_gym if group.startswith("old gym") else sys.executable
    script = str(Path(__file__).with_name("probe_script.py"))
    return probe_script([python, script, *SCRIPTS.get(group, []), *options])


def run(trial: dict, old_gym: str) -> dict:
    start = sum(os.times()[:4])  # with child processes
    report = probe(old_gym=old_gym, **trial)
    verdict = "undecided" if report.undecided else " ".join(report.faults) or "passed"
    seconds = round(sum(os.times()[:4]) - start, 1)
    return trial | {"verdict": verdict, "steps": report.n_inputs, "cpu_seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description="Probe right and faulty agents.")
    parser.add_argument("--old-gym", default=sys.executable, help="a Python that has gym")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--only", choices=[*FAULTS, *SCRIPTS, SLOW])
    parser.add_argument("--out", type=Path, help="a CSV file with a row for each run")
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"  # for the scripts
    rows = []
    for i, trial in enumerate(trials()):
        if arguments.only in (None, trial["group"]):
            # A run's environments take the seeds that follow its own.
            seed = arguments.first_seed + 100 * i + (0 if trial["group"] in FAULTS else 20_000)
            rows.append(run(trial | {"seed": seed}, arguments.old_gym))
            print(*rows[-1].values(), flush=True)
    table = pd.DataFrame(rows)
    if arguments.out:
        table.to_csv(arguments.out, index=False)
    table["outcome"] = "another verdict"
    table.loc[table.verdict == table.fault.replace("", "passed"), "outcome"] = "as it should"
    table.loc[table.verdict == "undecided", "outcome"] = "undecided"
    agent = table.fault.map(lambda fault: "faulty" if fault else "right")
    print(pd.crosstab([agent, table.group], table.outcome))
    print(pd.crosstab(agent, table.outcome, margins=True))
    print(table.groupby("group")[["steps", "cpu_seconds"]].agg(["median", "max"]))


if __name__ == "__main__":
    main()
