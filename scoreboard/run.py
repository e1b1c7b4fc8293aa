"""Audit real libraries, each in an environment that suits it, and store the verdicts.

Usage: ``python scoreboard/run.py [ADAPTER ...] [--out FOLDER]``. It imports no package.
"""

import argparse
import csv
import json
import os
import platform
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
ENVIRONMENTS = ROOT / ".scoreboard"
PUBLISHED = ROOT / "figures" / "data" / "audit"
GRADED_CODE = ["scoreboard", "src/rl_details"]
OWN = "own"  # the environment that runs this script, in which the package is installed

# Each adapter, with the environments that it runs in.
ADAPTERS = {
    "stable_baselines3": ["on-policy"],
    "torchrl": ["on-policy"],
    "tianshou": ["on-policy"],
    "gymnasium": ["on-policy"],
    "rllib": ["rllib"],
    "d3rlpy": ["d3rlpy-2.5.0", "d3rlpy-latest"],
    "ours": [OWN],
}


def build(name: str) -> Path:
    """An environment's Python, installed from its pins unless it already is.

    Every environment also sees the packages of ``base``, so torch is installed only once.
    """
    base = None if name == "base" else build("base")
    folder, pins = ENVIRONMENTS / name, HERE / "requirements" / f"{name}.txt"
    python, stamp = folder / "bin" / "python", folder / "installed.txt"
    wanted = f"{ENVIRONMENTS}\n{pins.read_text()}"  # a moved environment has to be built again
    if python.exists() and stamp.exists() and stamp.read_text() == wanted:
        return python
    print(f"Building the {name} environment", flush=True)
    venv.create(folder, clear=True, symlinks=True, with_pip=base is None)
    if base is not None:
        (site_packages(python) / "base.pth").write_text(f"{site_packages(base)}\n")
    subprocess.run([python, "-m", "pip", "install", "-q", "--no-compile", "-r", pins], check=True)
    stamp.write_text(wanted)
    return python


def site_packages(python: Path) -> Path:
    return Path(output(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"))


def output(*command: str | Path) -> str:
    done = subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True)
    return done.stdout.strip()


def grade(adapter: str, environment: str) -> dict:
    python = sys.executable if environment == OWN else build(environment)
    variables = os.environ | {"PYTHONPATH": str(ROOT / "src"), "OMP_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder) / "result.json"
        command = [python, HERE / "grade.py", adapter, result]
        subprocess.run(command, cwd=folder, env=variables, check=True)
        return json.loads(result.read_text())


def commit() -> str | None:
    """The commit that is being run, marked if the package or the adapters differ from it."""
    try:
        changed = output("git", "status", "--porcelain", "--", *GRADED_CODE)
        return output("git", "rev-parse", "HEAD") + ("-modified" if changed else "")
    except (OSError, subprocess.CalledProcessError):
        return None  # not a git checkout


def main() -> None:
    parser = argparse.ArgumentParser(description="Audit real libraries and store the verdicts.")
    parser.add_argument("adapters", nargs="*", help=f"some of {', '.join(ADAPTERS)}; default: all")
    parser.add_argument("--out", type=Path, help="default: figures/data/audit, if all adapters run")
    arguments = parser.parse_args()
    if unknown := set(arguments.adapters) - set(ADAPTERS):
        parser.error(f"unknown adapter {min(unknown)}; choose from {', '.join(ADAPTERS)}")

    rows, versions, source = [], {}, commit()
    for adapter in arguments.adapters or ADAPTERS:
        for environment in ADAPTERS[adapter]:
            graded = grade(adapter, environment)
            rows += graded["rows"]
            versions[environment] = versions.get(environment, {}) | graded["versions"]

    out = arguments.out or (None if arguments.adapters else PUBLISHED)
    if out is None:
        return
    out.mkdir(parents=True, exist_ok=True)
    with (out / "scoreboard.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    manifest = {
        "format_version": 1,
        "commit": source,
        "platform": f"{platform.system()} {platform.machine()}",
        "environments": versions,
    }
    (out / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")
    print(f"Stored {len(rows)} verdicts in {out}")


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"No verdict was stored, because this failed: {' '.join(map(str, error.cmd))}")
