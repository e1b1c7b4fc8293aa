"""A trained feed-forward policy, together with the observation statistics that it needs."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import numpy as np
import torch
from gymnasium.spaces import Discrete
from numpy.typing import ArrayLike

from rl_details.core.checks import count, finite
from rl_details.core.normalization import RunningMoments
from rl_details.envs.batched import State, as_rows
from rl_details.envs.registry import make_from_random_seeds
from rl_details.learners.base import Result, Stream, one_thread, random_stream, section
from rl_details.learners.distributions import Array, distribution_for
from rl_details.learners.episodes import Episode, play
from rl_details.learners.networks import Activation, mlp

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Policy:
    """A copy that is frozen in time: using it changes neither it nor the training it came from."""

    env_id: str
    time_limit: int | None
    observe_time: bool
    step: int
    discrete: bool
    layers: list[Array]  # weight, bias, weight, bias, ...
    log_std: Array
    moments: RunningMoments | None
    activation: Activation = "tanh"
    squash_mean: bool = False
    first_action: int = 0  # the ``start`` of a Discrete space
    states: tuple[int, int] | None = None  # the ``start`` and ``n`` of Discrete observations

    def outputs(self, observations: ArrayLike) -> Array:
        """Action means or logits for raw observations, ``[..., observation]``.

        Discrete observations are integers, or the one-hot rows of floats that a batch gives.
        """
        if self.states and np.issubdtype(np.asarray(observations).dtype, np.integer):
            start, n = self.states
            rows = as_rows(observations, Discrete(n, start=start))
            observations = rows.reshape(*np.shape(observations), n)
        observations = finite("observations", observations)
        if observations.shape[-1] != (size := self.layers[0].shape[1]):
            raise ValueError(f"observations has shape {observations.shape}, expected n × {size}")
        if self.moments:
            observations = self.moments.normalize(observations)
        inputs = torch.tensor(observations, dtype=torch.float32).reshape(1, -1, size)
        layers = [torch.from_numpy(layer)[None] for layer in self.layers]
        outputs = mlp(layers, inputs, self.activation, self.squash_mean)
        return outputs.numpy().reshape(*observations.shape[:-1], -1)

    def act(self, observations: ArrayLike, rng: np.random.Generator | None = None) -> Array:
        """The likeliest actions or, given ``rng``, sampled ones. They are not clipped."""
        return self._choose(observations, rng) + self.first_action

    def _choose(self, observations: ArrayLike, rng: np.random.Generator | None) -> Array:
        """With discrete actions counted from 0, as a batch of environments takes them."""
        outputs, distribution = self.outputs(observations), distribution_for(self.discrete)
        noise = distribution.noise(rng, outputs.shape) if rng else np.zeros_like(outputs)
        return distribution.sample(outputs, self.log_std, noise)

    def play(self, episodes: int, *, seed: int = 0, time_limit: int | None = None) -> list[Episode]:
        """Episodes with sampled actions, in environments of their own."""
        rng = random_stream(seed, Stream.EVALUATION)
        envs = make_from_random_seeds(
            self.env_id,
            rng.integers(2**31, size=count("episodes", episodes)),
            time_limit=time_limit or self.time_limit,
            observe_time=self.observe_time,
        )
        with one_thread():
            return play(envs, lambda observations, _: self._choose(observations, rng))

    def evaluate(
        self, episodes: int = 20, *, seed: int = 0, time_limit: int | None = None
    ) -> float:
        """The mean raw return of `play`."""
        played = self.play(episodes, seed=seed, time_limit=time_limit)
        return float(np.mean([episode.rewards.sum() for episode in played]))

    def arrays(self) -> State:
        names = ["env_id", "time_limit", "observe_time", "step", "discrete"]
        version = 1  # the oldest format that holds this policy, so that more releases can read it
        if self.activation != "tanh" or self.squash_mean or self.first_action or self.states:
            version, names = 2, [*names, "activation", "squash_mean", "first_action", "states"]
        about = {"format_version": version} | {name: getattr(self, name) for name in names}
        arrays = {"about": np.array(json.dumps(about)), "log_std": self.log_std}
        if self.moments:
            arrays |= {"mean": self.moments.mean, "var": self.moments.var}
        return arrays | {f"layer/{i}": layer for i, layer in enumerate(self.layers)}

    @classmethod
    def from_arrays(cls, arrays: State) -> Self:
        about = json.loads(arrays["about"].item())
        if (version := about.pop("format_version")) > FORMAT_VERSION:
            raise ValueError(f"format_version {version} needs a newer release of rl-details")
        layers = [arrays[f"layer/{i}"] for i in range(len(section("layer", arrays)))]
        moments = None
        if "mean" in arrays:
            moments = RunningMoments()
            moments.mean, moments.var = arrays["mean"], arrays["var"]
        return cls(**about, layers=layers, log_std=arrays["log_std"], moments=moments)

    def save(self, path: str | Path) -> None:
        """Write a NumPy ``.npz`` file."""
        with Path(path).open("wb") as file:
            np.savez(file, allow_pickle=False, **self.arrays())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        try:
            with np.load(path, allow_pickle=False) as file:
                return cls.from_arrays(dict(file))
        except (ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
            raise ValueError(f"Cannot read {path} as a saved policy: {error}") from None


def snapshots(result: Result) -> list[Policy]:
    """The policies kept along a PPO or A2C run, in order. The last is the final policy."""
    steps = sorted({int(name.split("/")[0]) for name in result.arrays})
    return [Policy.from_arrays(section(str(step), result.arrays)) for step in steps]
