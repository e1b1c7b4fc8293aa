"""The exercises of notebook 02: GAE, collecting a rollout, and a hunt for a silent fault."""

from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from rl_details.core.advantages import discounted_sum
from rl_details.exercises.checking import Exercise

ONE_FLAG_EACH = (
    "`terminated[t]` holds a flag for each environment, so `if`, `or` and `not` cannot take it. "
    "Combine flags with `|`, negate them with `~`, and multiply by the result."
)


def _gae(
    rewards: Any,
    values: Any,
    next_values: Any,
    terminated: Any,
    truncated: Any,
    gamma: float,
    lam: float,
    slip: str = "",
) -> Any:
    ended = terminated | truncated
    never = np.zeros_like(ended)
    removes_future = {"one flag": ended, "no termination": never}.get(slip, terminated)
    cuts_trace = {"trace at a timeout": terminated, "no cut": never}.get(slip, ended)
    errors = rewards + gamma * next_values * ~removes_future - values
    decay = {"no lambda": gamma, "no gamma": lam, "no trace": 0}.get(slip, gamma * lam)
    advantages = discounted_sum(errors, decay * ~cuts_trace)
    return advantages + values if slip == "targets" else advantages


def _gae_case(terminated: Any, truncated: Any) -> dict[str, Any]:
    steps, envs = np.shape(terminated)
    counting = np.arange(1.0, 1 + steps * envs).reshape(steps, envs)
    return {
        "rewards": counting,
        "values": 2 * counting,
        "next_values": 10 * counting,
        "terminated": np.array(terminated, dtype=bool),
        "truncated": np.array(truncated, dtype=bool),
        "gamma": 0.5,
        "lam": 0.8,
    }


GAE_SLIPS = {
    "one flag": "You treat a timeout as a termination. Only `terminated` removes the next value.",
    "no termination": "After a termination there is no future. Remove the next value there.",
    "trace at a timeout": "Your sum runs on across a timeout. Either flag cuts it.",
    "no cut": "Your sum runs on into the next episode. Cut it at any ending.",
    "no lambda": "Later errors count gamma * lam times as much, and you leave out lam.",
    "no gamma": "Later errors count gamma * lam times as much, and you leave out gamma.",
    "no trace": "Those are the one-step errors. Go backwards in time, and add the later ones.",
    "targets": "Those are the critic's targets. Return the advantages, without adding the values.",
}
gae = Exercise(
    solution=_gae,
    cases=[
        _gae_case([[0]], [[0]]),
        _gae_case([[1]], [[0]]),
        _gae_case([[0]], [[1]]),
        _gae_case([[1]], [[1]]),
        _gae_case([[1, 0]], [[0, 0]]),
        _gae_case([[0], [0]], [[0], [0]]),
        _gae_case([[1], [0]], [[0], [0]]),
        _gae_case([[0], [0]], [[1], [0]]),
        _gae_case([[0, 0], [1, 0], [0, 0], [0, 0]], [[0, 0], [0, 0], [0, 1], [0, 0]]),
    ],
    mistakes={hint: partial(_gae, slip=slip) for slip, hint in GAE_SLIPS.items()},
    hint="Work the two formulas above on this input, from its last step to its first.",
    clues={"truth value": ONE_FLAG_EACH},
)


class _Counter(gym.Env):
    """Shows 10 times the episode's number, plus its step. It ends after ``length`` steps."""

    observation_space = gym.spaces.Discrete(1000)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, length: int, times_out: bool) -> None:
        self.length = length
        self.times_out = times_out
        self.count = 0

    def reset(self, *, seed: Any = None, options: Any = None) -> Any:
        self.count += 10 - self.count % 10
        return self.count, {}

    def step(self, action: Any) -> Any:
        self.count += 1
        ends = self.count % 10 == self.length
        return self.count, 1.0, ends and not self.times_out, ends and self.times_out, {}


class _Counters(gym.vector.SyncVectorEnv):
    def __init__(self, endings: list[tuple[int, bool]]) -> None:
        super().__init__([partial(_Counter, *ending) for ending in endings])
        self.endings = endings

    def __repr__(self) -> str:
        ends = [
            f"{'times out' if times_out else 'terminates'} after {length} steps"
            for length, times_out in self.endings
        ]
        return f"counters that show 10, 11, ... and then 20, 21, ...; one {', one '.join(ends)}"


def _collector(envs: Any, steps: int, slip: str = "") -> Any:
    observations, _ = envs.reset()
    is_filler = np.zeros(envs.num_envs, dtype=bool)
    rollout: dict[str, list[Any]] = {}
    for _ in range(steps):
        reached, rewards, terminated, truncated, _ = envs.step(envs.action_space.sample())
        ended = terminated | truncated
        masks = {"no mask": True | ended, "last step": ~ended, "inverted": is_filler}
        row = {
            "observations": reached if slip == "after the step" else observations,
            "rewards": rewards,
            "next_observations": reached,
            "terminated": terminated,
            "truncated": truncated,
            "mask": masks.get(slip, ~is_filler),
        }
        for name, value in row.items():
            rollout.setdefault(name, []).append(value)
        if slip != "stale":
            observations = reached
        is_filler = terminated if slip == "not after a timeout" else ended
    return rollout


def _trained_rows(rollout: Any) -> Any:
    """Keep the mask, and hide the rows that it leaves out, as those may hold anything."""
    mask = np.array(rollout["mask"], dtype=bool)
    kept = {"mask": mask}
    for name in ["observations", "rewards", "next_observations", "terminated", "truncated"]:
        rows = np.array(rollout[name])
        if rows.shape != mask.shape:
            raise ValueError(f"{name} has the shape {rows.shape}, and mask has {mask.shape}")
        kept[name] = np.ma.array(np.where(mask, rows, False), mask=~mask)
    return kept


COLLECTOR_SLIPS = {
    "stale": "Your observations never change. After each step, move on to the one that it reached.",
    "after the step": "Store the observation that the action was chosen on, before you replace it.",
    "no mask": "The step after an ending only resets. Its mask must be False.",
    "last step": "You mask an episode's last step, which is real. The filler is the step after it.",
    "inverted": "Your mask is the wrong way round. It is True on the rows to train on.",
    "not after a timeout": "A filler step follows a timeout too.",
}
collector = Exercise(
    solution=_collector,
    cases=[
        {"envs": _Counters([(2, False)]), "steps": 4},
        {"envs": _Counters([(2, True)]), "steps": 4},
        {"envs": _Counters([(2, False), (3, True)]), "steps": 8},
    ],
    mistakes={hint: partial(_collector, slip=slip) for slip, hint in COLLECTOR_SLIPS.items()},
    hint="Reset once, at the start: the environments then reset themselves. Store a row for every "
    "step, and mask the one that follows each ending.",
    clues={
        "truth value": ONE_FLAG_EACH,
        "KeyError|indices must be": "Return a dict that has all six names of the exercise.",
        "has the shape": "Each needs a row for every step, and a column for every environment.",
        "inhomogeneous": "`reset` returns the observations and an info. Store only the first.",
    },
    tidy=_trained_rows,
)


class _TwoEpisodes(gym.Env):
    """Takes turns between an episode that times out and one that terminates."""

    observation_space = gym.spaces.Discrete(4)
    action_space = gym.spaces.Discrete(1)

    def __init__(self, pay: float) -> None:
        self.pay = pay
        self.start = 3

    def reset(self, *, seed: Any = None, options: Any = None) -> Any:
        self.start = 3 - self.start
        self.state = self.start
        self.steps = 0
        return self.state, {}

    def step(self, action: Any) -> Any:
        reward = 0.0 if self.state == 0 else self.pay
        terminated = self.state == 3
        self.state = 2 if self.state == 1 else 1
        self.steps += 1
        return self.state, reward, terminated, self.steps == 3, {}

    def __repr__(self) -> str:
        return (
            "by turns, the states 0 → 1 → 2 → 1 and then a timeout, or 3 → 1 and a termination. "
            f"A step from 0 pays nothing, and any other pays {self.pay:g}"
        )


def _learned_values(env: Any, gamma: float, slip: str = "") -> Any:
    values = np.zeros(env.observation_space.n)
    state, _ = env.reset()
    for _ in range(1000):
        reached, reward, terminated, truncated, _ = env.step(0)
        ended = terminated if slip == "no reset" else terminated or truncated
        start = env.reset()[0] if ended else reached
        future = start if slip == "reset first" else reached
        is_over = ended if slip == "one flag" else terminated and slip != "no termination"
        target = reward + gamma * (not is_over) * values[future]
        values[state] += 0.2 * (target - values[state])
        state = reached if slip == "start dropped" else start
    return values


HUNT_SLIPS = {
    "reset first": "The fault is still there. At a timeout, which state's value is in the target?",
    "one flag": "Now a timeout counts as a termination. Keep the future that was cut off.",
    "no termination": "After a termination there is no future. Leave it out of the target.",
    "start dropped": "You drop the state that `reset` returns. The next episode starts from it.",
    "no reset": "An episode that timed out is over too, and needs a reset.",
}
hunt = Exercise(
    solution=_learned_values,
    cases=[{"env": _TwoEpisodes(1.0), "gamma": 0.5}, {"env": _TwoEpisodes(-2.0), "gamma": 0.8}],
    mistakes={hint: partial(_learned_values, slip=slip) for slip, hint in HUNT_SLIPS.items()},
    hint="Learn from the state that the step really reached. Only then reset, if it ended.",
)
