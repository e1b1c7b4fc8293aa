"""The run cache: a folder per config, holding a file per finished seed or unfinished stack."""

import io
import json
import os
import uuid
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import BaseFileLock, FileLock

from rl_details.core.checks import FloatArray
from rl_details.envs.batched import State
from rl_details.learners.base import Config, Result, prefixed, section
from rl_details.learners.running import training_class
from rl_details.results.store import check_format
from rl_details.runs import environment, identity, progress, recipe, sample

FORMAT_VERSION = 1  # of the cache's own files


class DamagedError(ValueError):
    """A file of the cache does not hold what was written."""


@dataclass(frozen=True)
class Run:
    """A result, with the commit, versions, CPU model and CPU-seconds that made it."""

    result: Result
    origin: dict[str, Any]


def write(path: Path, about: dict[str, Any], arrays: State) -> None:
    """Write the whole file or none of it."""
    for name, array in arrays.items():
        if np.asarray(array).dtype.hasobject:  # NumPy would pickle it, and `read` unpickles nothing
            raise ValueError(f"The array {name} holds Python objects, which cannot be cached")
    partial = path.with_name(f"{uuid.uuid4().hex}.partial")
    header = np.array(json.dumps({"format_version": FORMAT_VERSION, "holds": [*arrays]} | about))
    try:
        with partial.open("wb") as file:
            np.savez(file, header=header, **arrays)  # type: ignore[arg-type]
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(
            f"Cannot write to the run cache {path.parent}: {error.strerror or error}. "
            "Earlier work is kept: mend the cause and run the same command again."
        ) from error
    finally:
        partial.unlink(missing_ok=True)


def read(path: Path) -> tuple[dict[str, Any], State]:
    """What `write` wrote. Only bytes that were read, and are wrong, count as damage."""
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        raise
    except OSError as error:
        raise OSError(
            f"Cannot read {path} in the run cache: {error.strerror or error}. "
            "It is kept: mend the cause and run the same command again."
        ) from error
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as file:
            arrays = dict(file)
        about = json.loads(arrays.pop("header").item())
    except Exception as error:  # damage surfaces as any of a dozen kinds
        if isinstance(error, MemoryError | ImportError) or getattr(error, "errno", None):
            raise
        raise DamagedError(error) from error
    check_format(about, path, FORMAT_VERSION)
    if set(about.get("holds", arrays)) != set(arrays):  # no checksum covers the list of them
        raise DamagedError("it lacks some of its arrays")
    return about, arrays


def _read_if_sound(path: Path) -> tuple[dict[str, Any], State] | None:
    try:
        return read(path)
    except DamagedError as error:
        progress.say(f"The cache entry {path} is damaged ({error}); recomputing it.")
        path.unlink(missing_ok=True)
    except FileNotFoundError:
        pass
    return None


class Entry:
    """Everything cached for one config. If there is a `doubt`, nothing reaches the disk."""

    def __init__(
        self, root: Path, config: Config, env: environment.Environment, our_code: dict[str, str]
    ) -> None:
        self.config = config
        self.env_spec = env.spec
        self.inputs = config.inputs()
        self.kind = training_class(config)
        self.recipe = recipe.of(config, self.kind, env, our_code)
        self.doubt = self.recipe.doubt
        self.resumes = self.recipe.resumes
        self.about = {"config": identity.describe(config), "software": self.recipe.software}
        arrays = prefixed("inputs", self.inputs) | {"sample": self.recipe.sample}
        key = identity.key(config, self.recipe.software, arrays)
        self.folder = root / (uuid.uuid4().hex if self.doubt else key)
        self.in_memory: dict[int, Run] = {}

    @classmethod
    def each(cls, root: Path, configs: list[Config]) -> "list[Entry]":
        """Each environment is made once, and equal configs share an entry, even under a doubt."""
        our_code = recipe.our_code_now()
        envs = {}
        entries = {}
        names = [(type(config), repr(vars(config))) for config in configs]
        for name, config in dict(zip(names, configs, strict=True)).items():
            task = repr((config.env_id, config.env_kwargs))
            if task not in envs:
                envs[task] = environment.identify(config)
            entries[name] = cls(root, config, envs[task], our_code)
        return [entries[name] for name in names]

    @cached_property
    def brief_sample(self) -> FloatArray:
        """By this a worker on another processor tells its rounding from other code."""
        return sample.take_in_brief_episodes(self.config, self.kind)

    def holds(self, seed: int) -> bool:
        return (self.folder / f"seed-{seed}.npz").exists()

    def lock(self) -> BaseFileLock:
        return lock_of(self.folder)

    def load(self, seed: int) -> Run | None:
        if self.doubt:
            return self.in_memory.get(seed)
        if (stored := _read_if_sound(self.folder / f"seed-{seed}.npz")) is None:
            return None
        about, arrays = stored
        curve, own = pd.DataFrame(section("curve", arrays)), section("arrays", arrays)
        return Run(Result(**about["result"], curve=curve, arrays=own), about["origin"])

    def save(self, run: Run) -> None:
        if self.doubt:
            self.in_memory[run.result.seed] = Run(run.result, run.origin | {"cached": False})
            return
        fields = dict(vars(run.result))
        curve = {name: column.to_numpy() for name, column in fields.pop("curve").items()}
        arrays = prefixed("curve", curve) | prefixed("arrays", fields.pop("arrays"))
        about = self.about | {"result": fields, "origin": run.origin}
        write(self.folder / f"seed-{run.result.seed}.npz", about, arrays)

    def checkpoints(self) -> list[dict[str, Any]]:
        """The ``seeds`` and ``steps`` of each stack that was left unfinished."""
        paths = sorted(self.folder.glob("checkpoint-*.npz")) if self.resumes else []
        stored = map(_read_if_sound, paths)
        return [about for about, _ in filter(None, stored)]

    def checkpoint_path(self, seeds: list[int]) -> Path:
        return self.folder / f"checkpoint-{uuid.uuid5(uuid.NAMESPACE_OID, str(seeds)).hex[:8]}.npz"

    def save_checkpoint(self, seeds: list[int], steps: int, state: State) -> None:
        write(self.checkpoint_path(seeds), self.about | {"seeds": seeds, "steps": steps}, state)

    def load_checkpoint(self, seeds: list[int]) -> State | None:
        stored = _read_if_sound(self.checkpoint_path(seeds)) if self.resumes else None
        return stored[1] if stored else None


def lock_of(folder: Path) -> BaseFileLock:
    """Held by the command that works in ``folder``. The system frees it if that one is killed."""
    return FileLock(folder.with_suffix(".lock"))
