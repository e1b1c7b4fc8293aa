"""What makes two runs the same run, and where a run came from."""

import ast
import hashlib
import json
import platform
import subprocess
import sys
from contextlib import suppress
from dataclasses import MISSING, fields
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

import cloudpickle
import joblib

from rl_details.envs.registry import make_one
from rl_details.learners.base import Config
from rl_details.runs.paths import checkout

LIBRARIES = ("torch", "numpy", "gymnasium", "mujoco")


def learner(config: Config) -> str:
    """The module, directly under `learners`, that holds the config's `Training`."""
    return ".".join(type(config).__module__.split(".")[:3])


def describe(config: Config) -> dict[str, Any]:
    """The whole config as JSON values."""
    values = {field.name: getattr(config, field.name) for field in fields(config) if field.compare}
    return {"learner": learner(config).rpartition(".")[2], **json.loads(json.dumps(values))}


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


def software(learner_module: str, env_id: str) -> dict[str, str]:
    """The code that a run executes: library versions, and digests of everything else."""
    code = {"learner's code": _source_digest(learner_module), "environment's code": _env(env_id)}
    return versions() | code


def key(config: Config) -> str:
    """Equal for two configs whose runs are interchangeable, seed for seed."""
    about = [describe(config), software(learner(config), config.env_id)]
    digest = hashlib.sha256(json.dumps(about, sort_keys=True).encode())
    for name, array in sorted(config.inputs().items()):
        digest.update(f"{name}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()[:20]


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


def _env(env_id: str) -> str:
    """Covers the modules that register and define an environment, and its registered arguments."""
    with make_one(env_id) as env:
        defining, spec = type(env.unwrapped), env.spec
    assert spec is not None
    entry = spec.entry_point
    maker = entry.partition(":")[0] if isinstance(entry, str) else entry.__module__
    parts = [json.dumps([spec.kwargs, spec.max_episode_steps], default=joblib.hash).encode()]
    for name in sorted({env_id.rpartition(":")[0], maker, defining.__module__} - {""}):
        if name == "__main__":  # a script, or a notebook, which has no file to read
            script = getattr(sys.modules[name], "__file__", None)
            parts.append(Path(script).read_bytes() if script else cloudpickle.dumps(defining))
        elif not name.startswith("gymnasium."):
            parts.append(_source_digest(name).encode())
    return hashlib.sha256(b"".join(parts)).hexdigest()[:12]


@cache
def _source_digest(module: str) -> str:
    """Covers a module and all that it imports, but for other installed packages."""
    package = module.partition(".")[0]
    sources: dict[str, bytes] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in sources and (path := _own_file(name, package)):
            sources[name] = path.read_bytes()
            parent = name if path.stem == "__init__" else name.rpartition(".")[0]
            waiting += _imports(sources[name], parent)
    return hashlib.sha256(b"".join(sources[name] for name in sorted(sources))).hexdigest()[:12]


def _own_file(name: str, package: str) -> Path | None:
    top = name.partition(".")[0]
    with suppress(ImportError, ValueError):
        if top != package:
            origin = getattr(find_spec(top), "origin", None) or ""
            installed = "-packages" in origin or top in sys.stdlib_module_names
            if installed or top == "rl_details":
                return None
        if (spec := find_spec(name)) and spec.origin and spec.origin.endswith(".py"):
            return Path(spec.origin)
    return None


def _imports(source: bytes, parent: str) -> list[str]:
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), parent)
            names += [origin, *(f"{origin}.{alias.name}" for alias in node.names)]
    return names
