"""What makes two runs the same run, and where a run came from."""

import hashlib
import json
import platform
import subprocess
import sys
from contextlib import suppress
from dataclasses import MISSING, fields
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from rl_details.envs.batched import State
from rl_details.learners.base import Config, Training
from rl_details.learners.running import OURS, home
from rl_details.results.published import checkout
from rl_details.runs import code
from rl_details.runs.environment import Environment

LIBRARIES = ("torch", "numpy", "gymnasium", "mujoco")


def describe(config: Config) -> dict[str, Any]:
    """The whole config as JSON values."""
    values = {field.name: getattr(config, field.name) for field in fields(config) if field.compare}
    return {"learner": home(type(config)).removeprefix(OURS), **json.loads(json.dumps(values))}


def completed(stored: dict[str, Any], config: Config) -> dict[str, Any]:
    """A stored description, with the fields that its config has gained since.

    A new field's default computes what was computed before the field existed.
    """
    known = [field for field in fields(config) if field.compare and field.default is not MISSING]
    return json.loads(json.dumps({field.name: field.default for field in known})) | stored


def matches(stored: dict[str, Any], config: Config) -> bool:
    return completed(stored, config) == describe(config)


@cache
def versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}


def software() -> dict[str, str]:
    """What every run of this installation is computed by."""
    return versions() | {"rl-details code": code.OUR_SOURCE}


def learner_code(config: Config, kind: type[Training]) -> code.Fingerprint:
    """The user's part of a learner, even if that is in an installed package."""
    kinds = [
        one for one in type(config).__mro__ + kind.__mro__ if issubclass(one, Config | Training)
    ]
    return code.Fingerprint(kinds, {one.__module__.partition(".")[0] for one in kinds})


def all_code(learner: code.Fingerprint, env: Environment) -> dict[str, str]:
    """What a worker must have too, to compute the same numbers."""
    return software() | {"learner's code": learner.digest, "environment's code": env.code}


def key(config: Config, made_by: dict[str, str], inputs: State) -> str:
    """Equal for two configs whose runs are interchangeable, seed for seed."""
    about = [describe(config), repr(config.env_kwargs), made_by]
    digest = hashlib.sha256(json.dumps(about, sort_keys=True).encode())
    for name, array in sorted(inputs.items()):
        digest.update(f"{name}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()[:20]


@cache
def commit(*folders: str) -> str:
    """The checkout's commit, with ``-dirty`` if the source, or these folders, differ from it."""
    if root := checkout():
        with suppress(OSError, subprocess.CalledProcessError):
            changes = git(root, "status", "--porcelain", *folders or ["src"])
            return git(root, "rev-parse", "HEAD") + ("-dirty" if changes else "")
    return f"release {version('rl-details')}"


def git(root: Path, *arguments: str | Path) -> str:
    return _output("git", "-C", root, *arguments)


@cache
def cpu_model() -> str:
    if sys.platform == "darwin":
        return _output("sysctl", "-n", "machdep.cpu.brand_string")
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    info = {name.strip(): value.strip() for name, _, value in lines}
    if "model name" not in info:
        return platform.machine()
    return f"{info['model name']} (family {info.get('cpu family')}, model {info.get('model')})"


def _output(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
