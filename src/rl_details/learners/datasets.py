"""Offline episodes: reading and writing Minari datasets, as flat arrays for a learner."""

import inspect
import json
import os
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from rl_details.envs.batched import State, as_rows
from rl_details.envs.registry import make_from_random_seeds, make_one
from rl_details.learners.base import Stream, random_stream
from rl_details.learners.episodes import Episode, play

RENDERING = ("render_mode", "width", "height", "camera_id", "camera_name", "default_camera_config")


def flatten(episodes: Iterable[Any], space: Any) -> State:
    """Episodes end to end. Discrete actions become one-hot, and others are clipped to ``space``."""
    episodes = [episode for episode in episodes if len(episode.rewards)]
    actions = np.concatenate([episode.actions for episode in episodes])
    if isinstance(space, gym.spaces.Discrete):
        actions = np.eye(space.n)[actions.ravel() - space.start]
    else:
        actions = actions.reshape(-1, *space.shape).clip(space.low, space.high)
    observations = np.concatenate([episode.observations[:-1] for episode in episodes])
    return {
        "observations": observations.reshape(len(observations), -1).astype(np.float32),
        "actions": actions.reshape(len(actions), -1).astype(np.float32),
        "rewards": np.concatenate([episode.rewards for episode in episodes]).astype(np.float64),
        "lengths": np.array([len(episode.rewards) for episode in episodes]),
    }


def random_episodes(env_id: str, time_limit: int | None, episodes: int) -> State:
    """Episodes of uniformly random actions, the same on every call."""
    rng = random_stream(0, Stream.DATA)
    envs = make_from_random_seeds(env_id, rng.integers(2**31, size=episodes), time_limit=time_limit)
    space: Any = envs.action_space
    if envs.discrete:
        played = play(envs, lambda seen, _: rng.integers(space.n, size=len(seen)))
        return flatten(played, gym.spaces.Discrete(space.n))
    low, high = space.low.ravel(), space.high.ravel()
    return flatten(play(envs, lambda seen, _: rng.uniform(low, high, (len(seen), len(low)))), space)


def save(folder: Path, name: str, env_id: str, episodes: Sequence[Episode], about: str) -> None:
    """Write a Minari dataset, which ``MinariDataset(folder / "data")`` opens."""
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    env = make_one(env_id)
    space, buffers = env.action_space, []
    for episode in episodes:
        last = np.arange(len(episode.rewards)) == len(episode.rewards) - 1
        actions = episode.actions
        if isinstance(space, gym.spaces.Box):
            actions = actions.clip(space.low, space.high)
        columns: dict[str, Any] = {
            "observations": episode.observations,
            "actions": actions,
            "rewards": episode.rewards,
            "terminations": last & episode.terminated,
            "truncations": last & (not episode.terminated),
        }
        buffers.append(EpisodeBuffer(**columns))
    folder.mkdir(parents=True)
    storage = MinariStorage.new(folder / "data", env.observation_space, space, env.spec)
    storage.update_metadata(
        {"dataset_id": name, "minari_version": minari.__version__, "description": about}
    )
    storage.update_episodes(buffers)


def load(dataset: str, root: str | None, env_id: str, time_limit: int | None) -> State:
    """A Minari dataset of ``env_id``, by its folder or by its id under ``root``.

    It must be of the very task that ``env_id`` makes, and of its limit if ``time_limit`` is None.
    """
    home = Path(root or os.environ.get("MINARI_DATASETS_PATH") or "~/.minari/datasets")
    for folder in (place.expanduser() for place in [home / dataset, Path(dataset)]):
        for data in [folder / "data", folder]:
            if (data / "metadata.json").is_file():
                stamp = max(path.stat().st_mtime_ns for path in data.iterdir())
                stored, arrays = _read(dataset, data.resolve(), stamp)
                _refuse_other_task(dataset, stored, env_id, time_limit)
                return arrays
    raise ValueError(
        f"The dataset {dataset!r} is missing: it is neither a Minari folder nor an id under "
        f"{home}. To fetch a published one: pip install 'minari[hf]', then minari download ID."
    )


@lru_cache(maxsize=2)
def _read(name: str, folder: Path, stamp: int) -> tuple[Any, State]:
    from minari import MinariDataset

    try:
        dataset = MinariDataset(folder)
        episodes = list(dataset.iterate_episodes()) if dataset.total_steps else []
    except (OSError, KeyError, ValueError, AssertionError) as error:
        raise ValueError(f"The dataset {name!r} cannot be read: {error!r}") from None
    if not episodes:
        raise ValueError(f"The dataset {name!r} is empty: it holds no steps")

    observed, acted = dataset.observation_space, dataset.action_space
    if observed.shape is None or not isinstance(acted, gym.spaces.Box | gym.spaces.Discrete):
        raise ValueError(
            f"The dataset {name!r} observes {observed} and acts in {acted}, but only "
            "arrays are supported"
        )
    data = flatten(episodes, acted)
    data["observations"] = as_rows(data["observations"], observed).astype(np.float32)
    for column, array in data.items():
        if not np.isfinite(array).all():
            raise ValueError(f"The dataset {name!r} holds NaN or infinity in its {column}")
    return dataset, data


def _refuse_other_task(name: str, dataset: Any, env_id: str, time_limit: int | None) -> None:
    """A model is scored in ``env_id``, so its data must come from there."""
    env, recorded = make_one(env_id), dataset.env_spec
    assert env.spec is not None
    other = f"The dataset {name!r} is of another environment"
    if recorded and recorded.id != env.spec.id and recorded.entry_point != env.spec.entry_point:
        raise ValueError(
            f"{other}: {recorded.id}, not {env.spec.id}. To use it, set env_id={recorded.id}."
        )
    if recorded:
        theirs, ours = _settings(recorded, env), _settings(env.spec, env)
        if differing := [key for key in theirs | ours if theirs.get(key) != ours.get(key)]:
            listed = ", ".join(
                f"{k}={theirs.get(k)!r} in place of {ours.get(k)!r}" for k in differing
            )
            raise ValueError(
                f"{other} than {env_id}: it was made with {listed}. Register an id with the "
                "dataset's settings, and give that as env_id."
            )
        limit = recorded.max_episode_steps
        if time_limit is None and limit not in (None, env.spec.max_episode_steps):
            raise ValueError(
                f"{other} than {env_id}: its time limit is {limit}, not "
                f"{env.spec.max_episode_steps}. To use it, set time_limit={limit}."
            )
    spaces = dataset.observation_space, env.observation_space
    same_observations = spaces[0].shape == spaces[1].shape
    if any(isinstance(space, gym.spaces.Discrete) for space in spaces):
        same_observations = spaces[0] == spaces[1]
    if not same_observations or dataset.action_space != env.action_space:
        raise ValueError(
            f"{other}: it observes {dataset.observation_space} and acts in "
            f"{dataset.action_space}, unlike {env_id}"
        )


def _settings(spec: EnvSpec, env: gym.Env) -> dict[str, Any]:
    """The arguments and wrappers that shape a task, as JSON values, like Minari's."""
    declared = inspect.signature(type(env.unwrapped)).parameters.values()
    defaults = {one.name: one.default for one in declared if one.default is not one.empty}
    wrappers = [(w.name, w.kwargs) for w in spec.additional_wrappers if "Record" not in w.name]
    settings = defaults | spec.kwargs | {"wrappers": wrappers}
    shaping = {name: value for name, value in settings.items() if name not in RENDERING}
    return json.loads(json.dumps(shaping, default=repr))
