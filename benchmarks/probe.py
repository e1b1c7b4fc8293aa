"""How often the probe is right: 50 right agents and 60 with one fault, from Stable-Baselines3.

Usage: ``python benchmarks/probe.py [--first-seed N] [--only ALGORITHM] [--out FILE]``. It needs
sb3-contrib. The probe's thresholds were chosen on seeds below 100.
"""

import argparse
import time
from collections.abc import Iterator
from functools import partial
from itertools import cycle
from pathlib import Path

import pandas as pd
from probe_agents import train

from rl_details import audit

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


def trials() -> Iterator[dict]:
    usual = cycle(USUAL)
    for algorithm, faults in FAULTS.items():
        right = [("", setting) for setting in USUAL + EXTREME]
        faulty = [(fault, next(usual)) for fault in faults * 2]
        for fault, setting in right + faulty:
            named = dict(zip(("gamma", "reward_scale", "normalize"), setting, strict=True))
            yield {"algorithm": algorithm, "fault": fault, **named}


def run(trial: dict) -> dict:
    actions = "continuous" if trial["algorithm"] == "SAC" else "discrete"
    start = time.process_time()
    report = audit.probe(partial(train, **trial), actions, trial["algorithm"] == "RecurrentPPO")
    verdict = "undecided" if report.undecided else " ".join(report.faults) or "passed"
    seconds = round(time.process_time() - start, 1)
    return trial | {"verdict": verdict, "steps": report.n_inputs, "cpu_seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description="Probe right and faulty agents.")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--only", choices=FAULTS)
    parser.add_argument("--out", type=Path, help="a CSV file with a row for each run")
    arguments = parser.parse_args()
    rows = []
    for i, trial in enumerate(trials()):
        if arguments.only in (None, trial["algorithm"]):
            # A run's environments take the seeds that follow its own.
            rows.append(run(trial | {"seed": arguments.first_seed + 100 * i}))
            print(*rows[-1].values(), flush=True)
    table = pd.DataFrame(rows)
    if arguments.out:
        table.to_csv(arguments.out, index=False)
    table["outcome"] = "another verdict"
    table.loc[table.verdict == table.fault.replace("", "passed"), "outcome"] = "as it should"
    table.loc[table.verdict == "undecided", "outcome"] = "undecided"
    agent = table.fault.map(lambda fault: "faulty" if fault else "right")
    print(pd.crosstab([agent, table.algorithm], table.outcome))
    print(table.groupby("algorithm")[["steps", "cpu_seconds"]].agg(["median", "max"]))


if __name__ == "__main__":
    main()
