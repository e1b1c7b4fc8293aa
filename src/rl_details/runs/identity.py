"""What makes two runs the same run, and where a run came from."""

import hashlib
import json
import platform
import subprocess
import sys
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import MISSING, fields
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from rl_details.envs.batched import State
from rl_details.learners.base import Config, Training
from rl_details.learners.running import OURS, home, training_class
from rl_details.results.published import checkout
from rl_details.runs import code
from rl_details.runs.environment import Environment

LIBRARIES = ("torch", "numpy", "gymnasium", "mujoco")


def learner_modules(config: Config) -> list[str]:
    """Where the config, its training and the classes that they extend are defined."""
    kinds = [*type(config).__mro__, *training_class(config).__mro__]
    return sorted({home(kind) for kind in kinds if issubclass(kind, Config | Training)})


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


def sources(modules: Iterable[str]) -> dict[str, str]:
    """A digest of each module's files, which is empty if it has none that can be found."""
    return {name: code.of_source(name) for name in modules}


def software(config: Config, environment: Environment) -> dict[str, str]:
    """What a worker must have too, to compute the same numbers."""
    return {
        **versions(),
        "learner's code": code.digest(map(str.encode, sources(learner_modules(config)).values())),
        "environment's code": code.digest(map(str.encode, sources(environment.modules).values())),
        "environment's play": environment.rough_play,
    }


def key(config: Config, environment: Environment, inputs: State) -> tuple[str, str]:
    """Equal for two configs whose runs are interchangeable, seed for seed.

    Where that cannot be known, the key is one that never comes again, and is given with the reason.
    """
    doubt = (
        environment.doubt and f"the environment {config.env_id} is in doubt: {environment.doubt}"
    )
    try:
        learner = code.of_objects(type(config), training_class(config))
    except code.UnreadableError as error:
        doubt = f"the learner's code refers to {error}, whose state cannot be read"
    if doubt:
        return uuid.uuid4().hex[:20], doubt
    about = [describe(config), software(config, environment), learner]
    about += [environment.objects, environment.play]
    digest = hashlib.sha256(json.dumps(about, sort_keys=True).encode())
    for name, array in sorted(inputs.items()):
        digest.update(f"{name}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()[:20], ""


@cache
def commit(*folders: str) -> str:
    """The checkout's commit, with ``-dirty`` if the source, or these folders, differ from it."""
    if root := checkout():
        with suppress(OSError, subprocess.CalledProcessError):
            changes = git(root, "status", "--porcelain", *folders or ["src"])
            return git(root, "rev-parse", "HEAD") + "-dirty" * bool(changes)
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
