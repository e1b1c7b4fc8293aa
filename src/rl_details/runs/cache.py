"""The run cache: a folder per config, holding a file per finished seed or unfinished stack."""

import json
import os
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import BaseFileLock, FileLock

from rl_details.envs.batched import State
from rl_details.learners.base import Config, Result, prefixed, section
from rl_details.results.store import NewerFormatError, check_format
from rl_details.runs import environment, identity, progress

FORMAT_VERSION = 1  # of the cache's own files


@dataclass(frozen=True)
class Run:
    """A result, with the commit, versions, CPU model and CPU-seconds that made it."""

    result: Result
    origin: dict[str, Any]


def write(path: Path, about: dict[str, Any], arrays: State) -> None:
    """Write the whole file or none of it."""
    partial = path.with_name(f"{uuid.uuid4().hex}.partial")
    header = np.array(json.dumps({"format_version": FORMAT_VERSION, "holds": [*arrays]} | about))
    try:
        with partial.open("wb") as file:
            np.savez(file, allow_pickle=False, header=header, **arrays)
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


def read(path: Path) -> tuple[dict[str, Any], State] | None:
    """What `write` wrote. A damaged file, which fails its checksums, is reported and removed."""
    try:
        with path.open("rb") as stream, np.load(stream, allow_pickle=False) as file:
            arrays = dict(file)
        about = json.loads(arrays.pop("header").item())
        check_format(about, path, FORMAT_VERSION)
        if set(about.get("holds", arrays)) != set(arrays):  # no checksum covers the list of them
            raise ValueError("it lacks some of its arrays")
    except FileNotFoundError:
        return None
    except (NewerFormatError, PermissionError):
        raise
    except Exception as error:  # damage surfaces as any of a dozen kinds
        progress.say(f"The cache entry {path} is damaged ({error}); recomputing it.")
        path.unlink(missing_ok=True)
        return None
    return about, arrays


class Entry:
    """Everything cached for one config."""

    def __init__(self, root: Path, config: Config, env: environment.Environment) -> None:
        self.config, self.env_spec, self.inputs = config, env.spec, config.inputs()
        key, self.doubt = identity.key(config, env, self.inputs)
        self.folder, self.software = root / key, identity.software(config, env)
        self.about = {
            "config": identity.describe(config),
            "software": self.software,
            "sources": identity.sources([*identity.learner_modules(config), *env.modules]),
            "doubt": self.doubt,
        }

    @classmethod
    def each(cls, root: Path, configs: list[Config]) -> "list[Entry]":
        """Each environment is played once, however many configs name it."""
        envs = {name: environment.identify(name) for name in {config.env_id for config in configs}}
        return [cls(root, config, envs[config.env_id]) for config in configs]

    def holds(self, seed: int) -> bool:
        return (self.folder / f"seed-{seed}.npz").exists()

    def lock(self) -> BaseFileLock:
        return lock_of(self.folder)

    def load(self, seed: int) -> Run | None:
        if (stored := read(self.folder / f"seed-{seed}.npz")) is None:
            return None
        about, arrays = stored
        curve, own = pd.DataFrame(section("curve", arrays)), section("arrays", arrays)
        return Run(Result(**about["result"], curve=curve, arrays=own), about["origin"])

    def save(self, run: Run) -> None:
        fields = dict(vars(run.result))
        curve = {name: column.to_numpy() for name, column in fields.pop("curve").items()}
        arrays = prefixed("curve", curve) | prefixed("arrays", fields.pop("arrays"))
        about = self.about | {"result": fields, "origin": run.origin}
        write(self.folder / f"seed-{run.result.seed}.npz", about, arrays)

    def checkpoints(self) -> list[dict[str, Any]]:
        """The ``seeds`` and ``steps`` of each stack that was left unfinished."""
        stored = (read(path) for path in sorted(self.folder.glob("checkpoint-*.npz")))
        return [about for about, _ in filter(None, stored)]

    def checkpoint_path(self, seeds: list[int]) -> Path:
        return self.folder / f"checkpoint-{uuid.uuid5(uuid.NAMESPACE_OID, str(seeds)).hex[:8]}.npz"

    def save_checkpoint(self, seeds: list[int], steps: int, state: State) -> None:
        write(self.checkpoint_path(seeds), self.about | {"seeds": seeds, "steps": steps}, state)

    def load_checkpoint(self, seeds: list[int]) -> State | None:
        stored = read(self.checkpoint_path(seeds))
        return stored[1] if stored else None


def lock_of(folder: Path) -> BaseFileLock:
    """Held by the command that works in ``folder``. The system frees it if that one is killed."""
    return FileLock(folder.with_suffix(".lock"))
