"""Reading and writing Minari datasets."""

import inspect
import json
import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Tuple
from gymnasium.vector.utils import batch_space, iterate

from rl_details.envs.arguments import Arguments
from rl_details.envs.batched import Episode, State
from rl_details.envs.registry import make_one
from rl_details.envs.spaces import as_rows, can_flatten, describe
from rl_details.learners.datasets import flatten

RENDERING = ("render_mode", "width", "height", "camera_id", "camera_name", "default_camera_config")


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
        if isinstance(space, Box):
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


def load(
    dataset: str,
    root: str | None,
    env_id: str,
    time_limit: int | None,
    env_kwargs: Arguments | None = None,
) -> State:
    """A Minari dataset of ``env_id``, by its folder or by its id under ``root``.

    It must be of the very task that ``env_id`` makes, and of its limit if ``time_limit`` is None.
    """
    home = Path(root or os.environ.get("MINARI_DATASETS_PATH") or "~/.minari/datasets")
    for folder in (place.expanduser() for place in [home / dataset, Path(dataset)]):
        for data in [folder / "data", folder]:
            if (data / "metadata.json").is_file():
                stamp = max(path.stat().st_mtime_ns for path in data.iterdir())
                stored, arrays = _read(dataset, data.resolve(), stamp)
                with make_one(env_id, env_kwargs) as env:
                    _refuse_other_task(dataset, stored, env, time_limit)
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
    if not can_flatten(observed) or not isinstance(acted, Box | Discrete | MultiDiscrete):
        raise ValueError(
            f"The dataset {name!r} observes {observed} and acts in {acted}, which no learner takes"
        )
    flat = []
    for episode in episodes:
        seen = episode.observations
        if isinstance(observed, Dict | Tuple):  # Minari keeps an array for each part
            seen = list(iterate(batch_space(observed, 1), seen))
        flat.append(Episode(as_rows(seen, observed), episode.actions, episode.rewards, False))
    data = flatten(flat, acted)
    for column, array in data.items():
        if not np.isfinite(array).all():
            raise ValueError(f"The dataset {name!r} holds NaN or infinity in its {column}")
    return dataset, data


def _refuse_other_task(name: str, dataset: Any, env: gym.Env, time_limit: int | None) -> None:
    """A model is scored in ``env``, so its data must come from there."""
    assert env.spec is not None
    env_id, recorded = env.spec.id, dataset.env_spec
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
                f"{other} than {env_id}: it was made with {listed}. Give the dataset's arguments "
                "as env_kwargs. If it has wrappers, register an id with them, and give that."
            )
        limit = recorded.max_episode_steps
        if time_limit is None and limit not in (None, env.spec.max_episode_steps):
            raise ValueError(
                f"{other} than {env_id}: its time limit is {limit}, not "
                f"{env.spec.max_episode_steps}. To use it, set time_limit={limit}."
            )
    spaces = dataset.observation_space, env.observation_space
    same_observations = spaces[0].shape == spaces[1].shape
    if not all(isinstance(space, Box) for space in spaces):
        same_observations = describe(spaces[0]) == describe(spaces[1])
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
